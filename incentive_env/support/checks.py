"""Checks of numbers, arrays and names, for pydantic fields and plain arguments alike. Each error fits on one line."""

import difflib
import reprlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field, PlainValidator, TypeAdapter, ValidationError

Value = TypeVar("Value")

LARGEST = 1e12  # Far above any cost or weight in use, and far below where a sum over providers could overflow.


def whole_number(value: Any, lowest: int, highest: int | None = None) -> int:
    span = f"of {lowest:,} or more" if highest is None else f"from {lowest:,} to {highest:,}"
    return _validated(value, _bounded(int, lowest, highest), f"a whole number {span}")


def real_number(value: Any, lowest: float = -LARGEST, highest: float = LARGEST) -> float:
    return _validated(value, _bounded(float, lowest, highest), f"a number from {lowest:g} to {highest:g}")


def positive_share(value: Any) -> float:
    return _validated(value, _bounded(float, 1e-300, 1), "a share above 0 and at most 1 (0.9 for 90%)")


def real_array(value: Any, form: str, dimensions: Iterable[int]) -> np.ndarray:
    """A read-only float64 copy of `value`, which must be finite. `form` says in words what it should be."""
    array = numeric_array(value, form, dimensions).astype(np.float64, order="C")
    if array.size == 0:
        raise ValueError(f"must be {form}, not of shape {array.shape}")
    if not -LARGEST <= array.min() <= array.max() <= LARGEST:
        place = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        where = f" at {place.tolist()}" if array.ndim else ""
        raise ValueError(f"must be finite, within ±{LARGEST:g}, but is {array[tuple(place)]}{where}")
    array.setflags(write=False)
    return array


def numeric_array(value: Any, form: str, dimensions: Iterable[int]) -> np.ndarray:
    """`value` as an array of numbers, not copied if it is one."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"must be {form}, but it is ragged: its rows differ in length") from None
    if np.ma.is_masked(value):
        raise ValueError(f"must be {form}, but it has masked values")
    if array.dtype.kind not in "iuf" or (array.size < 100 and _holds_bool(value)):
        raise ValueError(f"must be {form}, not {reprlib.repr(value)}")
    if array.ndim not in dimensions:
        raise ValueError(f"must be {form}, not of shape {array.shape}")
    return array


def named(name: str, check: Callable[..., Value], *arguments: Any) -> Value:
    """Run one of the checks above on an argument that no pydantic model declares."""
    try:
        return check(*arguments)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def count(lowest: int, highest: int | None = None) -> PlainValidator:
    """For a field, as in `Annotated[int, count(1)]`."""
    return PlainValidator(lambda value: whole_number(value, lowest, highest))


def number(lowest: float = -LARGEST, highest: float = LARGEST) -> PlainValidator:
    return PlainValidator(lambda value: real_number(value, lowest, highest))


def optional(validator: PlainValidator) -> PlainValidator:
    check: Any = validator.func
    return PlainValidator(lambda value: None if value is None else check(value))


def unknown_name(what: str, name: Any, known: Iterable[str]) -> str:
    """The message for a misspelt name: the nearest that would work, then all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {what} {name!r}{hint}; " + (f"choose from {', '.join(names)}" if names else "there are none")


def one_line(error: ValidationError, what: str, known: Iterable[str]) -> str:
    """Pydantic's first complaint, as a sentence that starts with the field's name."""
    problem = error.errors()[0]
    name = problem["loc"][0] if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        return unknown_name(what, name, known)
    if problem["type"] == "value_error":
        return f"{name} {problem['ctx']['error']}".strip()
    if problem["type"] == "missing":
        return f"{name} is required"
    return f"{name} {problem['msg'].replace('Input should', 'must')}, not {reprlib.repr(problem['input'])}"


def unwrapped(value: Any) -> Any:
    """One of NumPy's scalars as Python's."""
    return value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value


@cache
def _bounded(kind: type, lowest: float, highest: float | None) -> TypeAdapter:
    bounded: Any = Annotated[kind, Field(ge=lowest, le=highest)]
    return TypeAdapter(bounded)


def _validated(value: Any, adapter: TypeAdapter, allowed: str) -> Any:
    value = unwrapped(value)
    if not isinstance(value, bool | str | bytes | np.ndarray):  # Pydantic would convert these.
        with suppress(ValidationError):
            return adapter.validate_python(value)
    raise ValueError(f"must be {allowed}, not {reprlib.repr(value)}")


def _holds_bool(value: Any) -> bool:
    return any(map(_holds_bool, value)) if isinstance(value, list | tuple) else isinstance(value, bool | np.bool_)
