"""The arrays and named tuples of `entry` and `inlined` functions, which are addresses and no more.

Numba copies every array of a tuple, shape and strides too, into each function that takes the tuple. For a tuple of
fifty arrays, that is most of what there is to compile.

A bare array is C-ordered. It has `len` and `.shape`, and takes whole numbers as indices: one for each axis to read or
write an entry, or fewer for a view. It has no slices, and an index is never negative.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr, lower_builtin, lower_getattr, lower_getattr_generic, models, register_model


class BareArray(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim, self.words = dtype, ndim, 1 + ndim
        super().__init__(f"array({dtype}, {ndim}d, C)")


class BareTuple(types.Type):
    """A row of 64-bit words: one for a number; for an array, its address and its shape; and a tuple's own row."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields, self.offsets, self.words = fields, {}, 0
        for field_name, field in fields.items():
            self.offsets[field_name] = self.words
            self.words += getattr(field, "words", 1)
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, *self.fields.items()


@register_model(BareArray)
class _ArrayModel(models.StructModel):
    def __init__(self, manager: Any, array: BareArray) -> None:
        super().__init__(manager, array, [("data", types.CPointer(array.dtype)), ("shape", types.CPointer(types.intp))])


@register_model(BareTuple)
class _TupleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, record: BareTuple) -> None:
        super().__init__(manager, record, cgutils.intp_t.as_pointer())

    def from_argument(self, builder: Any, argument: Any) -> Any:
        # Knowing that any word may be read, the optimiser moves reads out of loops even from behind an `if`.
        argument.attributes.dereferenceable, argument.attributes.align = 8 * self.fe_type.words, 8
        return argument


def _constant(builder: Any, address: Any) -> Any:
    """Load what no compiled code changes, and say so: it can then be kept out of loops."""
    value = builder.load(address)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _size(builder: Any, array: Any, axis: int) -> Any:
    return _constant(builder, builder.gep(builder.extract_value(array, 1), [cgutils.intp_t(axis)], inbounds=True))


def _index_types(index_type: Any) -> list[Any]:
    return list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]


def address(context: Any, builder: Any, signature: Any, values: Any, entries: int = 1) -> Any:
    """Where `array[index]` starts, given as a call's first two arguments. A bounds check covers so many `entries`."""
    (array_type, index_type), (array, index) = signature.args[:2], values[:2]
    given = cgutils.unpack_tuple(builder, index) if isinstance(index_type, types.BaseTuple) else [index]
    offset = cgutils.intp_t(0)
    for axis in range(array_type.ndim):
        if axis:
            offset = builder.mul(offset, _size(builder, array, axis), flags=["nsw"])
        if axis < len(given):
            place = context.cast(builder, given[axis], _index_types(index_type)[axis], types.intp)
            offset = builder.add(offset, place, flags=["nsw"])
            if context.enable_boundscheck:
                last = builder.add(place, place.type(entries - 1 if axis == array_type.ndim - 1 else 0))
                for end in (place, last):
                    with builder.if_then(builder.icmp_unsigned(">=", end, _size(builder, array, axis)), likely=False):
                        context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(builder.extract_value(array, 0), [offset], inbounds=True)


def _item_type(array: Any, index: Any) -> Any:
    """The type of `array[index]`, or None if that is no index into a bare array."""
    if not isinstance(array, BareArray) or not all(isinstance(each, types.Integer) for each in _index_types(index)):
        return None
    axes_left = array.ndim - len(_index_types(index))
    if axes_left < 0:
        return None
    return BareArray(array.dtype, axes_left) if axes_left else array.dtype


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        item = _item_type(*arguments)
        return None if item is None else item(*arguments)


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        item = _item_type(*arguments[:2])
        return types.void(*arguments[:2], item) if isinstance(item, types.Number | types.Boolean) else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        return types.intp(*arguments) if isinstance(arguments[0], BareArray) else None


@infer_getattr
class _ArrayAttributes(AttributeTemplate):
    key = BareArray

    def resolve_shape(self, array: BareArray) -> Any:
        return types.UniTuple(types.intp, array.ndim)


@infer_getattr
class _TupleAttributes(AttributeTemplate):
    key = BareTuple

    def generic_resolve(self, record: BareTuple, name: str) -> Any:
        return record.fields.get(name)


@lower_builtin(operator.getitem, BareArray, types.Any)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start, item = address(context, builder, signature, values), signature.return_type
    if not isinstance(item, BareArray):
        return context.unpack_value(builder, item, start)
    shape = builder.gep(builder.extract_value(values[0], 1), [cgutils.intp_t(signature.args[0].ndim - item.ndim)])
    return cgutils.make_anonymous_struct(builder, [start, shape])


@lower_builtin(operator.setitem, BareArray, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    context.pack_value(builder, signature.args[2], values[2], address(context, builder, signature, values))


@lower_builtin(len, BareArray)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _size(builder, values[0], 0)


@lower_getattr(BareArray, "shape")
def _shape(context: Any, builder: Any, array_type: BareArray, array: Any) -> Any:
    return cgutils.pack_array(builder, [_size(builder, array, axis) for axis in range(array_type.ndim)])


def field_address(builder: Any, record_type: BareTuple, record: Any, name: str) -> Any:
    return builder.gep(record, [cgutils.intp_t(record_type.offsets[name])], inbounds=True)


@lower_getattr_generic(BareTuple)
def _field(context: Any, builder: Any, record_type: BareTuple, record: Any, name: str) -> Any:
    field_type, field = record_type.fields[name], field_address(builder, record_type, record, name)
    if isinstance(field_type, BareTuple):
        return field
    value_type = context.get_value_type(field_type)
    if not isinstance(field_type, BareArray):
        return _constant(builder, builder.bitcast(field, value_type.as_pointer()))
    data = _constant(builder, builder.bitcast(field, value_type.elements[0].as_pointer()))
    return cgutils.make_anonymous_struct(builder, [data, builder.gep(field, [cgutils.intp_t(1)], inbounds=True)])
