"""The limits on paths of quality, and the checks that hold them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from incentive_env.rom.cases import SEARCHERS
from incentive_env.support.checks import named, numeric_array, whole_number

MAX_PATHS = 10_000_000
MAX_EFFORTS = 1_000
MAX_VALUES = 400_000_000  # paths × efforts: 3.2 GB
MAX_FITTED_VALUES = 100_000_000  # Fitting holds a few copies of the paths.
MIN_FITTED_PATHS = 20

Seed = int | np.random.SeedSequence | np.random.Generator | None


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
    if not isinstance(seed, np.random.SeedSequence | np.random.Generator | None):
        seed = named("seed", whole_number, seed, 0)
    return np.random.default_rng(seed)


def checked_paths(paths: Any, fewest: int = MIN_FITTED_PATHS, lines: Sequence[int] | None = None) -> np.ndarray:
    """A float64 copy of paths that can be fitted. Errors name a row, or its entry in `lines` if it is from a file."""
    array = named("paths", numeric_array, paths, "a 2-d array of numbers", (2,))
    count, efforts = array.shape
    if count < fewest:
        raise ValueError(f"too few paths: {count}, where at least {fewest} are needed, one in each row")
    named("the number of efforts (columns of paths)", whole_number, efforts, 1, MAX_EFFORTS)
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
