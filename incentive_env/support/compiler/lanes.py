"""Eight float64 values that compiled code treats as one, so that the CPU works on all eight at once.

Numba vectorises long loops only, and the market's loops are short: seven efforts, seven outcomes. Lanes support `abs`,
and `+`, `-` and `*` with each other and with numbers. Each lane gets the IEEE result that a lone float64 would, on any
CPU. *Counts* are eight integers, which can only be counted up and turned into lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from incentive_env.support.compiler.bare_arrays import address

LANES = 8

Lanes = Any  # for annotations: the type exists in compiled code only

_INDEX = ir.IntType(32)
_VECTOR, _COUNTS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
_PREFETCH_BYTES = 6144  # about the costs of one default market


class _LanesType(types.Type):
    pass


class _CountsType(types.Type):
    pass


_lanes, _counts = _LanesType("incentive_env.Lanes"), _CountsType("incentive_env.Counts")


@register_model(_LanesType)
@register_model(_CountsType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR if numba_type == _lanes else _COUNTS)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call, with each number copied to every lane."""

    def widen(value: Any, numba_type: Any) -> Any:
        if numba_type in (_lanes, _counts):
            return value
        number = context.cast(builder, value, numba_type, types.float64)
        first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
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
    """The eight entries along the last axis of an array of float64 or of integers, from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = builder.load(_address(context, builder, signature, values), align=array.dtype.bitwidth // 8)
        return builder.sitofp(entries, _VECTOR) if isinstance(array.dtype, types.Integer) else entries

    return _lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write where `load` reads. The array may also hold float32."""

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
    return _counts(), lambda *_: _COUNTS(None)


@intrinsic
def count_below(_: Any, counts: Any, value: Any, threshold: Any) -> Any:
    """`counts`, and one more in each lane where `value < threshold`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        so_far, *pair = _as_lanes(context, builder, signature, values)
        return builder.add(so_far, builder.zext(builder.fcmp_ordered("<", *pair), _COUNTS))

    return _counts(counts, value, threshold), generate


@intrinsic
def counted(_: Any, counts: Any) -> Any:
    """The counts as lanes. They must be below 2**52."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # AVX2 has no instruction for this. But from 2**52 on, the low bits of a float count its units.
        start = _VECTOR([2.0**52] * LANES)
        return builder.fsub(builder.bitcast(builder.add(values[0], builder.bitcast(start, _COUNTS)), _VECTOR), start)

    return _lanes(counts), generate


def _define(function: Callable[..., Any], emit: Callable[..., Any], *forms: tuple[Any, ...]) -> None:
    """Let a `function` of Python's take lanes, in each of these `forms`."""

    @infer_global(function)
    class OnLanes(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            return _lanes(*arguments) if _lanes in arguments else None

    for form in forms:
        lower_builtin(function, *form)(lambda *call: emit(call[1], *_as_lanes(*call)))


_PAIRS = (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)
_define(operator.add, ir.IRBuilder.fadd, *_PAIRS)
_define(operator.sub, ir.IRBuilder.fsub, *_PAIRS)
_define(operator.mul, ir.IRBuilder.fmul, *_PAIRS)
_define(abs, lambda builder, lanes: _call(builder, f"fabs.v{LANES}f64", _VECTOR, [lanes]), (_LanesType,))
