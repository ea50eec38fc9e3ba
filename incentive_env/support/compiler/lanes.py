"""Eight float64 values that compiled code treats as one, so that the CPU works on all eight at once.

Numba vectorises long loops only, and the market's loops are short: seven efforts, seven outcomes. Lanes support
`+`, `-` and `*` with each other and with numbers. Each lane gets the IEEE result that a lone float64 would, on any CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

Lanes = Any  # for annotations: the type exists in compiled code only

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
_PREFETCH_BYTES = 6144  # about the costs of one default market


class _LanesType(types.Type):
    pass


_lanes = _LanesType("incentive_env.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call, with each number copied to every lane."""

    def widen(value: Any, numba_type: Any) -> Any:
        if numba_type == _lanes:
            return value
        number = context.cast(builder, value, numba_type, types.float64)
        first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return list(map(widen, values, signature.args))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point to the eight entries that start at `array[index]`, given as a call's first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, numba_type, types.intp)
        for value, numba_type in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    checked = context.enable_boundscheck
    if checked:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, array_type, array, index, boundscheck=checked)
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), LANES).as_pointer())


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(number), lambda *call: _as_lanes(*call)[0]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The eight entries along the last axis of a C-ordered float64 array, from `array[index]` on."""
    return _lanes(array, index), lambda *call: call[1].load(_address(*call), align=8)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write where `load` reads. The array may hold integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, value = _address(context, builder, signature, values), values[2]
        if isinstance(array.dtype, types.Integer):
            value = builder.fptosi(value, ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES))
        builder.store(value, address, align=array.dtype.bitwidth // 8)

    return types.void(array, index, lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the CPU to start fetching the memory some way past `array[index]`. Past the array's end, that is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        address = builder.gep(address, [_INDEX(_PREFETCH_BYTES)])
        form = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        for_reading, second_level, data_cache = _INDEX(0), _INDEX(2), _INDEX(1)
        function = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, second_level, data_cache])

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


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda *call: getattr(call[1], instruction)(*_as_lanes(*call))

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    @overload(python_operator, jit_options={"forceinline": True})
    def on_lanes(left: Any, right: Any) -> Any:
        return implementation if _lanes in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
