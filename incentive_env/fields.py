"""Field types for pydantic models that take arrays and their JSON forms alike, and errors that fit on one line."""

import difflib
import math
import reprlib
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import PlainValidator, ValidationError, ValidationInfo

from incentive_env.rom.spreadsheet import read_table

Value = TypeVar("Value")

LARGEST = 1e12  # Far above any cost or weight in use, and far below where a sum over providers could overflow.


def whole_number(value: Any, lowest: int, highest: float = math.inf) -> int:
    value = _unwrapped(value)
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not lowest <= value <= highest:
        span = f"of {lowest:,} or more" if highest == math.inf else f"from {lowest:,} to {highest:,}"
        raise ValueError(f"must be a whole number {span}, not {reprlib.repr(value)}")
    return int(value)


def real_number(value: Any, lowest: float = -LARGEST, highest: float = LARGEST) -> float:
    value = _unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= value <= highest:  # type: ignore[operator]
        raise ValueError(f"must be a number from {lowest:g} to {highest:g}, not {reprlib.repr(value)}")
    return float(value)


def real_array(value: Any, form: str, dimensions: Iterable[int]) -> np.ndarray:
    """A read-only float64 copy of `value`. `form` says in words what it should be."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"must be {form}, but it is ragged: its rows differ in length") from None
    if array.dtype.kind not in "iuf" or np.ma.is_masked(value) or (array.size < 100 and _holds_bool(value)):
        raise ValueError(f"must be {form}, not {reprlib.repr(value)}")
    if array.ndim not in dimensions or array.size == 0:
        raise ValueError(f"must be {form}, not of shape {array.shape}")
    array = array.astype(np.float64, order="C")
    if not -LARGEST <= array.min() <= array.max() <= LARGEST:
        place = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        where = f" at {place.tolist()}" if array.ndim else ""
        raise ValueError(f"must be finite, within ±{LARGEST:g}, but is {array[tuple(place)]}{where}")
    array.setflags(write=False)
    return array


def named(name: str, check: Callable[..., Value], *arguments: Any) -> Value:
    """Run one of the checks above on an argument that no model declares."""
    try:
        return check(*arguments)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def count(lowest: int, highest: float = math.inf) -> PlainValidator:
    return PlainValidator(lambda value: whole_number(value, lowest, highest))


def number(lowest: float = -LARGEST, highest: float = LARGEST) -> PlainValidator:
    return PlainValidator(lambda value: real_number(value, lowest, highest))


def optional(validator: PlainValidator) -> PlainValidator:
    check: Any = validator.func
    return PlainValidator(lambda value: None if value is None else check(value))


def per_type(lowest: float = -LARGEST) -> PlainValidator:
    def check(value: Any) -> float | tuple[float, ...]:
        array = real_array(value, "a number, or a list with one per provider type", (0, 1))
        real_number(array.min(), lowest)
        return tuple(array.tolist()) if array.ndim else float(array)

    return PlainValidator(check)


def span(lowest: float, highest: float = LARGEST, can_be_off: bool = False) -> PlainValidator:
    """A range [low, high]. One number stands for a range that holds it alone."""

    def check(value: Any) -> tuple[float, float] | bool:
        if can_be_off and (value is None or _unwrapped(value) is False):
            return False
        form = "a range [low, high] or one number" + ", or False for off" * can_be_off
        array = real_array(value, form, (0, 1))
        if array.shape not in ((), (2,)):
            raise ValueError(f"must be {form}, not {reprlib.repr(value)}")
        low, high = np.broadcast_to(array, 2).tolist()
        if low > high:
            raise ValueError(f"is reversed: write [{high:g}, {low:g}]")
        if low < lowest or high > highest:
            raise ValueError(f"must lie within [{lowest:g}, {highest:g}], not [{low:g}, {high:g}]")
        return low, high

    return PlainValidator(check)


def located(path: str | PathLike[str], info: ValidationInfo) -> Path:
    """A path as it was meant: relative to the config file that gave it, if one did."""
    return (info.context or {}).get("folder", Path()) / expanduser(path)


def table_or_file(value: Any, info: ValidationInfo) -> tuple[Any, Callable[[int], str]]:
    """A table, read first if `value` names a file, and how to point to one of its rows in an error."""
    if not isinstance(value, str | PathLike):
        return value, lambda row: f"row {row} (counting from 0)"
    try:
        table = read_table(located(value, info))
    except (OSError, ValueError) as error:
        raise ValueError(f"names a file that cannot be read: {error}") from None
    return table.values, lambda row: f"line {table.lines[row]} of {value}"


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


def _unwrapped(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value


def _holds_bool(value: Any) -> bool:
    return any(map(_holds_bool, value)) if isinstance(value, list | tuple) else isinstance(value, bool | np.bool_)
