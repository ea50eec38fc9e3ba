"""The kinds of value that a market's arguments take: one per type, a range, or a table that may be a file."""

import reprlib
from collections.abc import Callable
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from incentive_env.support.checks import LARGEST, real_array, real_number, unwrapped
from incentive_env.support.spreadsheet import read_table


def per_type(lowest: float = -LARGEST) -> PlainValidator:
    def check(value: Any) -> float | tuple[float, ...]:
        array = real_array(value, "a number, or a list with one per provider type", (0, 1))
        real_number(array.min(), lowest)
        return tuple(array.tolist()) if array.ndim else float(array)

    return PlainValidator(check)


def span(lowest: float, highest: float = LARGEST, can_be_off: bool = False) -> PlainValidator:
    """A range [low, high]. One number stands for a range that holds it alone."""

    def check(value: Any) -> tuple[float, float] | bool:
        if can_be_off and (value is None or unwrapped(value) is False):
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


def switch(value: Any) -> bool:
    if not isinstance(unwrapped(value), bool):
        raise ValueError(f"must be True or False, not {reprlib.repr(value)}")
    return bool(value)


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
