"""How the machine code of an `entry` takes its arguments from Python.

Called without its dispatcher, Numba's machine code compares only the size of an array's items with what it was
compiled for, and so reads integers as floats. Here an array argument is checked as it is taken, for a few loads.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, unbox
from numba.np.numpy_support import as_dtype

from incentive_env.support.compiler.bare_arrays import BareArray, BareTuple, field_address

_BYTE, _INT, _POINTER = ir.IntType(8), ir.IntType(32), cgutils.voidptr_t
_OBJECT_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)

# From NumPy's ndarraytypes.h. All of this is the same in NumPy 1 and 2.
_DTYPE = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, _BYTE, _BYTE, _BYTE])
_KIND, _BYTE_ORDER = 2, 4
_ARRAY = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, _INT, _POINTER, _POINTER, _POINTER, _DTYPE.as_pointer(), _INT])
_DATA, _DIMENSIONS, _SHAPE, _DESCRIPTOR, _FLAGS = 1, 2, 3, 6, 7
_C_ORDERED = 1
_MOST_DIMENSIONS = 64
_SWAPPED = as_dtype(types.float64).newbyteorder().byteorder


def bare(numba_type: Any) -> Any:
    """The bare form of an array's type, or of a named tuple's. Any other type stays as it is."""
    if isinstance(numba_type, types.BaseNamedTuple):
        fields = dict(zip(numba_type.fields, map(bare, numba_type), strict=True))
        return BareTuple(numba_type.instance_class.__name__, fields)
    if not isinstance(numba_type, types.Array):
        return numba_type
    if numba_type.layout != "C":
        raise TypeError(f"an entry takes C-ordered arrays only, not an {numba_type}")
    return BareArray(numba_type.dtype, numba_type.ndim)


def _member(builder: Any, python_array: Any, index: int) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, builder.bitcast(python_array, _ARRAY.as_pointer()), 0, index))


def _as_bare_array(array_type: BareArray, python_array: Any, unboxing: Any) -> Any:
    builder, pointers = unboxing.builder, unboxing.context.get_value_type(array_type).elements
    data, shape = (_member(builder, python_array, index) for index in (_DATA, _SHAPE))
    return cgutils.make_anonymous_struct(builder, list(map(builder.bitcast, (data, shape), pointers)))


def _matches(builder: Any, array_type: BareArray, python_array: Any, item_size: Any) -> Any:
    descriptor, dtype = _member(builder, python_array, _DESCRIPTOR), as_dtype(array_type.dtype)
    kind, byte_order = (builder.load(cgutils.gep_inbounds(builder, descriptor, 0, at)) for at in (_KIND, _BYTE_ORDER))
    matches = builder.icmp_unsigned("!=", byte_order, _BYTE(ord(_SWAPPED)))
    for found, expected in [
        (kind, ord(dtype.kind)),
        (item_size, dtype.itemsize),
        (_member(builder, python_array, _DIMENSIONS), array_type.ndim),
        (builder.and_(_member(builder, python_array, _FLAGS), _INT(_C_ORDERED)), _C_ORDERED),
    ]:
        matches = builder.and_(matches, builder.icmp_unsigned("==", found, found.type(expected)))
    return matches


@unbox(BareArray)
def _take_array(array_type: BareArray, python_array: Any, unboxing: Any) -> Any:
    builder, context = unboxing.builder, unboxing.context
    # Numba copies the shape and strides of whatever array it is given, so there must be room for any.
    copy = context.make_array(types.Array(array_type.dtype, _MOST_DIMENSIONS, "C"))(context, builder)
    failure = unboxing.pyapi.numba_array_adaptor(python_array, builder.bitcast(copy._getpointer(), _POINTER))
    matches = cgutils.alloca_once_value(builder, cgutils.false_bit)
    array = cgutils.alloca_once(builder, context.get_value_type(array_type))
    with builder.if_then(cgutils.is_null(builder, failure), likely=True):
        builder.store(_matches(builder, array_type, python_array, copy.itemsize), matches)
        builder.store(_as_bare_array(array_type, python_array, unboxing), array)
    refused = builder.not_(builder.load(matches))
    with builder.if_then(refused, likely=False):
        unboxing.pyapi.err_set_string("PyExc_TypeError", f"this function was compiled for an {array_type}")
    return NativeValue(builder.load(array), is_error=refused)


@unbox(BareTuple)
def _take_tuple(record_type: BareTuple, python_tuple: Any, unboxing: Any) -> Any:
    record = cgutils.alloca_once(unboxing.builder, cgutils.intp_t, size=record_type.words)
    _fill(record, record_type, python_tuple, unboxing)
    return NativeValue(record, is_error=unboxing.pyapi.c_api_error())


def _fill(start: Any, numba_type: Any, python_value: Any, unboxing: Any) -> None:
    """Write a value where a bare tuple keeps it."""
    builder, python = unboxing.builder, unboxing.pyapi
    if isinstance(numba_type, BareTuple):
        items = builder.gep(builder.bitcast(python_value, _POINTER), [_INT(tuple.__basicsize__)])
        items = builder.bitcast(items, python.pyobj.as_pointer())
        for index, (name, field_type) in enumerate(numba_type.fields.items()):
            item = builder.load(builder.gep(items, [_INT(index)]))
            _fill(field_address(builder, numba_type, start, name), field_type, item, unboxing)
        return
    if isinstance(numba_type, BareArray):
        data, shape = cgutils.unpack_tuple(builder, _as_bare_array(numba_type, python_value, unboxing), 2)
        words = [data, *(builder.load(builder.gep(shape, [_INT(axis)])) for axis in range(numba_type.ndim))]
    elif numba_type == types.int64:  # Numba's own way with numbers has several calls and branches for each.
        words = [python.long_as_longlong(python_value)]
    elif numba_type == types.float64:
        words = [python.float_as_double(python_value)]
    else:
        words = [unboxing.unbox(numba_type, python_value).value]
    for index, word in enumerate(words):
        builder.store(word, builder.bitcast(builder.gep(start, [_INT(index)]), word.type.as_pointer()))
