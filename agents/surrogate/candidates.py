"""The schedules that a plan tries, as indices into the grid: where it starts, and the moves that it makes."""

from functools import lru_cache

import numpy as np

from incentive_env.model.schedules import Grid

_STOCK = 4096  # Drawing takes longer than judging, so a plan takes a random slice of what was drawn once for the grid.
_PAIRS, _RUNS = 30, 56  # how many pairs of moves each climb tries, and about how many short runs of outcomes


class Candidates:
    """`unit` is the largest incentive that is worth starting from."""

    def __init__(self, grid: Grid, unit: float) -> None:
        rng, reach = np.random.default_rng(0), max(round(unit / grid.resolution), 1)
        self._grid, self._thresholds = grid, _thresholds(grid, reach, rng)
        runs = _runs(grid.outcomes)
        self._steps = np.vstack([runs, -runs])
        # Half of the moves in a pair are of one index, and the others of up to a quarter of the grid.
        lengths = np.ceil(max(min(grid.top, 2 * reach) / 4, 1) ** rng.uniform(-1, 1, (2, _STOCK, 1))).astype(np.int64)
        self._pairs = (lengths * rng.choice(self._steps, (2, _STOCK))).sum(axis=0)

    def starts(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """The zero schedule, and random thresholds."""
        starts = _slice(self._thresholds, rng, count).copy()
        starts[0] = self._grid.zero
        return starts

    def near(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each run of outcomes moved one index either way, and random pairs of such moves."""
        moved = indices + np.concatenate([self._steps, _slice(self._pairs, rng, _PAIRS)])
        return self._grid.ordered(np.minimum(np.maximum(moved, 0), self._grid.top))


candidates_of = lru_cache(maxsize=8)(Candidates)


def _slice(stock: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    first = int(rng.random() * (len(stock) - count))
    return stock[first : first + count]


def _thresholds(grid: Grid, reach: int, rng: np.random.Generator) -> np.ndarray:
    """Random schedules that fine the low outcomes, reward the high ones and leave the rest at 0."""
    outcomes = np.arange(grid.outcomes)
    ends = np.sort(rng.integers(grid.outcomes + 1, size=(_STOCK, 2)))
    fines = np.rint(rng.random((_STOCK, 1)) * min(grid.zero, reach))
    bonuses = np.rint(rng.random((_STOCK, 1)) ** 2 * min(grid.top - grid.zero, reach))
    rewarded = outcomes >= ends[:, 1:]
    if not grid.monotone:  # A middle outcome may be the best sign of effort, so some bonuses stop short of the top.
        rewarded &= outcomes <= ends[:, 1:] + rng.integers(grid.outcomes, size=(_STOCK, 1))
    return (grid.zero - fines * (outcomes < ends[:, :1]) + bonuses * rewarded).astype(np.int64)


def _runs(outcomes: int) -> np.ndarray:
    """A row of ones for each run of outcomes; among many outcomes, for the short runs and those that reach an end."""
    first, last = np.triu_indices(outcomes)
    kept = (last - first < max(_RUNS // outcomes, 1)) | (first == 0) | (last == outcomes - 1)
    return ((first[kept, None] <= np.arange(outcomes)) & (np.arange(outcomes) <= last[kept, None])).astype(np.int64)
