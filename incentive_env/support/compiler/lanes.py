"""Eight float64 values that compiled code treats as one, so that the CPU works on all eight at once.

Numba vectorises long loops only, and the market's loops are short: seven efforts, seven outcomes. Lanes support `abs`,
and `+`, `-` and `*` with each other and with numbers. Each lane gets the IEEE result that a lone float64 would, on any
CPU. *Words* are eight uint64 values, for counting and hashing. They support `+`, `*`, `^` and `>>`.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from incentive_env.support.compiler.bare_arrays import address

LANES = 8

Lanes = Any  # for annotations: the type exists in compiled code only

_INDEX = ir.IntType(32)
_VECTOR, _WORDS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
_PREFETCH_BYTES = 6144  # about the costs of one default market


class _LanesType(types.Type):
    pass


class _WordsType(types.Type):
    pass


_lanes, _words = _LanesType("incentive_env.Lanes"), _WordsType("incentive_env.Words")


@register_model(_LanesType)
@register_model(_WordsType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR if numba_type == _lanes else _WORDS)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any, kind: Any = _lanes) -> list[Any]:
    """The arguments of a call, with each number copied to every lane."""

    def widen(value: Any, numba_type: Any) -> Any:
        if numba_type in (_lanes, _words):
            return value
        number = context.cast(builder, value, numba_type, types.float64 if kind == _lanes else types.uint64)
        first = builder.insert_element(context.get_value_type(kind)(None), number, _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return list(map(widen, values, signature.args))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point to the eight entries that start at `array[index]`, given as a call's first two arguments."""
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(address(context, builder, signature, values, LANES), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, values: Any) -> Any:
    """Call one of LLVM's own functions."""
    form = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, form, f"llvm.{name}"), values)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(number), lambda *call: _as_lanes(*call)[0]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The eight entries along the last axis of an array, from `array[index]` on: words of uint64, or else lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = builder.load(_address(context, builder, signature, values), align=array.dtype.bitwidth // 8)
        return builder.sitofp(entries, _VECTOR) if array.dtype in types.signed_domain else entries

    return (_words if array.dtype == types.uint64 else _lanes)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes where `load` reads. The array may also hold float32, or signed integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value, entries = values[2], ir.VectorType(context.get_data_type(array.dtype), LANES)
        if isinstance(array.dtype, types.Integer):
            value = builder.fptosi(value, entries)
        elif array.dtype == types.float32:
            value = builder.fptrunc(value, entries)
        builder.store(value, _address(context, builder, signature, values), align=array.dtype.bitwidth // 8)

    return types.void(array, index, _lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the CPU to start fetching the memory some way past `array[index]`. Past the array's end, that is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        here = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
        ahead = builder.gep(here, [_INDEX(_PREFETCH_BYTES)])
        for_reading, second_level, data_cache = _INDEX(0), _INDEX(2), _INDEX(1)
        _call(builder, "prefetch.p0", ir.VoidType(), [ahead, for_reading, second_level, data_cache])

    return types.void(array, index), generate


@intrinsic
def if_at_least(_: Any, value: Any, threshold: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if value >= threshold else otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _as_lanes(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">=", left, right), *choices)

    return _lanes(value, threshold, then, otherwise), generate


def _picking(comparison: str) -> Any:
    @intrinsic
    def pick(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pair = _as_lanes(context, builder, signature, values)
            return builder.select(builder.fcmp_ordered(comparison, *pair), *pair)

        return _lanes(left, right), generate

    return pick


# In each lane, the larger or the smaller of two values.
larger, smaller = _picking(">"), _picking("<")


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the eight lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [builder.extract_element(values[0], _INDEX(lane)) for lane in range(LANES)]
        while len(terms) > 1:
            terms = list(map(builder.fadd, terms[::2], terms[1::2]))
        return terms[0]

    return types.float64(lanes), generate


@intrinsic
def add_in_order(_: Any, start: Any, lanes: Any) -> Any:
    """`start` plus one lane after another, which rounds as a plain loop does. `total` is quicker."""
    name = f"vector.reduce.fadd.v{LANES}f64"
    return types.float64(types.float64, lanes), lambda *call: _call(call[1], name, ir.DoubleType(), call[3])


@intrinsic
def rounded(_: Any, lanes: Any) -> Any:
    """`np.rint` of each lane."""
    return _lanes(lanes), lambda *call: _call(call[1], f"rint.v{LANES}f64", _VECTOR, call[3])


@intrinsic
def no_counts(_: Any) -> Any:
    return _words(), lambda *_: _WORDS(None)


@intrinsic
def count_below(_: Any, counts: Any, value: Any, threshold: Any) -> Any:
    """`counts`, and one more in each lane where `value < threshold`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        so_far, *pair = _as_lanes(context, builder, signature, values)
        return builder.add(so_far, builder.zext(builder.fcmp_ordered("<", *pair), _WORDS))

    return _words(counts, value, threshold), generate


@intrinsic
def counted(_: Any, counts: Any) -> Any:
    """What `as_float` gives for words below 2**52, but quickly on any CPU."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # AVX2 has no instruction for this. But from 2**52 on, the low bits of a float count its units.
        start = _VECTOR([2.0**52] * LANES)
        return builder.fsub(builder.bitcast(builder.add(values[0], builder.bitcast(start, _WORDS)), _VECTOR), start)

    return _lanes(counts), generate


@intrinsic
def as_float(_: Any, bits: Any) -> Any:
    """The value of a word below 2**63, or of each of eight."""
    result = _lanes if bits == _words else types.float64
    return result(bits), lambda context, builder, _, values: builder.sitofp(values[0], context.get_value_type(result))


@cache
def multiplies_words_at_once() -> bool:
    """Whether the CPU that code is compiled for has an instruction for `*` on words."""
    return "+avx512dq" in cpu_target.target_context.codegen().magic_tuple()[2]


def _define(function: Callable[..., Any], kind: Any, emit: Callable[..., Any]) -> None:
    """Let a `function` of Python's take this `kind` of vector: alone, with another, or with a number."""

    @infer_global(function)
    class OnVectors(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            return kind(*arguments) if kind in arguments else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_lanes(context, builder, signature, values, kind))

    for form in ((kind,), (kind, kind), (kind, types.Number), (types.Number, kind)):
        lower_builtin(function, *form)(generate)


_define(abs, _lanes, lambda builder, lanes: _call(builder, f"fabs.v{LANES}f64", _VECTOR, [lanes]))
_define(operator.add, _lanes, ir.IRBuilder.fadd)
_define(operator.sub, _lanes, ir.IRBuilder.fsub)
_define(operator.mul, _lanes, ir.IRBuilder.fmul)
_define(operator.add, _words, ir.IRBuilder.add)
_define(operator.mul, _words, ir.IRBuilder.mul)
_define(operator.xor, _words, ir.IRBuilder.xor)
_define(operator.rshift, _words, ir.IRBuilder.lshr)
