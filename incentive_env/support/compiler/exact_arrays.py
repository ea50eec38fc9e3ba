"""An array argument that machine code checks as it takes it, for a few loads.

Called without its dispatcher, Numba's machine code compares only the size of an array's items with what it was
compiled for, and so reads integers as floats.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, lower_cast, models, register_model, unbox
from numba.np.numpy_support import as_dtype

_BYTE, _INT, _POINTER = ir.IntType(8), ir.IntType(32), cgutils.voidptr_t
_OBJECT_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)

# From NumPy's ndarraytypes.h. All of this is the same in NumPy 1 and 2.
_DTYPE = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, _BYTE, _BYTE, _BYTE])
_KIND, _BYTE_ORDER = 2, 4
_ARRAY = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, _INT, _POINTER, _POINTER, _POINTER, _DTYPE.as_pointer(), _INT])
_DIMENSIONS, _DESCRIPTOR, _FLAGS = 2, 6, 7
_LAYOUT_FLAGS = {"A": 0, "C": 1, "F": 2}
_MOST_DIMENSIONS = 64
_SWAPPED = as_dtype(types.float64).newbyteorder().byteorder


class _ExactArray(types.Array):
    pass


register_model(_ExactArray)(models.ArrayModel)
lower_cast(_ExactArray, types.Array)(lambda context, builder, from_type, to_type, array: array)


def exact(numba_type: Any) -> Any:
    """The checked form of an array's type. Any other type stays as it is."""
    if not isinstance(numba_type, types.Array):
        return numba_type
    return _ExactArray(numba_type.dtype, numba_type.ndim, numba_type.layout, readonly=not numba_type.mutable)


def _matches(builder: Any, array_type: Any, python_array: Any, item_size: Any) -> Any:
    def field(pointer: Any, index: int) -> Any:
        return builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))

    array = builder.bitcast(python_array, _ARRAY.as_pointer())
    descriptor = field(array, _DESCRIPTOR)
    dtype, layout = as_dtype(array_type.dtype), _LAYOUT_FLAGS[array_type.layout]
    matches = builder.icmp_unsigned("!=", field(descriptor, _BYTE_ORDER), _BYTE(ord(_SWAPPED)))
    for found, expected in [
        (field(descriptor, _KIND), ord(dtype.kind)),
        (item_size, dtype.itemsize),
        (field(array, _DIMENSIONS), array_type.ndim),
        (builder.and_(field(array, _FLAGS), _INT(layout)), layout),
    ]:
        matches = builder.and_(matches, builder.icmp_unsigned("==", found, found.type(expected)))
    return matches


@unbox(_ExactArray)
def _take(array_type: Any, python_array: Any, unboxing: Any) -> Any:
    builder, context = unboxing.builder, unboxing.context
    # Numba copies the shape and strides of whatever array it is given, so there must be room for any.
    copy = context.make_array(array_type.copy(ndim=_MOST_DIMENSIONS))(context, builder)
    failure = unboxing.pyapi.numba_array_adaptor(python_array, builder.bitcast(copy._getpointer(), _POINTER))
    matches = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with builder.if_then(cgutils.is_null(builder, failure), likely=True):
        builder.store(_matches(builder, array_type, python_array, copy.itemsize), matches)
    refused = builder.not_(builder.load(matches))
    with builder.if_then(refused, likely=False):
        unboxing.pyapi.err_set_string("PyExc_TypeError", f"this function was compiled for an {array_type}")
    array = builder.bitcast(copy._getpointer(), context.get_value_type(array_type).as_pointer())
    return NativeValue(builder.load(array), is_error=refused)
