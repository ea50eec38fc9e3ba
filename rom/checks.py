"""Checks of arguments, whose errors name the argument, and the limits that they hold."""

from collections.abc import Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from incentive_env.rom.cases import SEARCHERS

MAX_PATHS = 10_000_000
MAX_EFFORTS = 1_000
MAX_VALUES = 400_000_000  # paths × efforts: 3.2 GB
MAX_FITTED_VALUES = 100_000_000  # Fitting holds a few copies of the paths.
MIN_FITTED_PATHS = 20

Seed = int | np.random.SeedSequence | np.random.Generator | None


def checked_count(name: str, value: Any, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}")
    return int(value)


def checked_number(name: str, value: Any, lowest: float, highest: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise ValueError(f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}")
    return float(value)


def checked_share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a share above 0 and at most 1 (0.9 for 90%), not {value!r}")
    return float(value)


def checked_array(name: str, value: Any, dimensions: int) -> np.ndarray:
    """`value` as an array of real numbers, not copied if it is one."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} is ragged: its rows differ in length") from None
    if array.dtype.kind not in "iuf" or array.ndim != dimensions:
        raise ValueError(f"{name} must be a {dimensions}-d array of numbers, not {array.dtype} of shape {array.shape}")
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values")
    return array


def checked_path(path: Any) -> Path:
    if not isinstance(path, str | PathLike):
        raise ValueError(f"path must be a file's name, not {path!r}")
    return Path(path)


def check_searcher(searcher: Any) -> None:
    if not isinstance(searcher, str) or searcher not in SEARCHERS:
        raise ValueError(f"searcher must be {' or '.join(map(repr, SEARCHERS))}, not {searcher!r}")


def check_size(name: str, paths: int, efforts: int, limit: int = MAX_VALUES) -> None:
    if paths * efforts > limit:
        raise ValueError(f"{name} × efforts is {paths:,} × {efforts:,}, past the limit of {limit:,} values")


def generator(seed: Any) -> np.random.Generator:
    natural = isinstance(seed, Integral) and not isinstance(seed, bool) and int(seed) >= 0
    if not (natural or isinstance(seed, np.random.SeedSequence | np.random.Generator | None)):
        raise ValueError(f"seed must be a whole number of 0 or more, a NumPy generator or None, not {seed!r}")
    return np.random.default_rng(seed)


def checked_paths(paths: Any, fewest: int = MIN_FITTED_PATHS, lines: Sequence[int] | None = None) -> np.ndarray:
    """A float64 copy of paths that can be fitted. Errors name a row, or its entry in `lines` if it is from a file."""
    array = checked_array("paths", paths, 2)
    count, efforts = array.shape
    if count < fewest:
        raise ValueError(f"too few paths: {count}, where at least {fewest} are needed, one in each row")
    checked_count("the number of efforts (columns of paths)", efforts, 1, MAX_EFFORTS)
    check_size("paths", count, efforts, MAX_FITTED_VALUES)
    array = array.astype(np.float64, order="C")

    def place(row: int) -> str:
        return f"row {row} of paths (counting from 0)" if lines is None else f"line {lines[row]}"

    unusable = ~(np.abs(array) <= 1e100)  # Variances must not overflow.
    if unusable.any():
        row, column = divmod(int(unusable.argmax()), efforts)
        value = "NaN" if np.isnan(array[row, column]) else array[row, column]
        raise ValueError(f"{place(row)} holds {value} at effort {column + 1}: quality must be finite, within ±1e100")
    falls = array[:, 1:] < array[:, :-1]
    if falls.any():
        row, column = divmod(int(falls.argmax()), efforts - 1)
        transposed = (array[1:] >= array[:-1]).all()
        raise ValueError(
            f"{place(row)} falls from {array[row, column]} to {array[row, column + 1]} at effort {column + 2}: "
            + ("each path must be a row, but these seem to be columns" if transposed else "a path is the best so far")
        )
    return array
