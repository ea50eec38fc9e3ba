"""What a schedule may be: one incentive for each outcome, in order, within a range, and on a grid when it is played."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from incentive_env.support.checks import named, real_array
from incentive_env.support.compiler.entry import entry, inlined

# How far from the grid a value may lie and still be on it: float32 rounding is less.
_SLACK = 1e-6


def even_outcomes(outcomes: int) -> np.ndarray:
    """Each outcome's place between the worst, 0, and the best, 1."""
    return np.arange(outcomes) / (outcomes - 1)


@inlined
def adjust(indices: np.ndarray, row: int, move: int, top: int) -> None:
    """Make a move of the "adjust" mode on one row of grid indices.

    Move 0 does nothing, 2k + 1 raises entry k and 2k + 2 lowers it. An entry that it would pass is pushed along.
    """
    if move > 0:
        moved = (move - 1) >> 1
        index = min(max(indices[row, moved] + 2 * (move & 1) - 1, 0), top)
        for outcome in range(indices.shape[1]):
            floor, ceiling = index if outcome >= moved else 0, index if outcome <= moved else top
            indices[row, outcome] = min(max(indices[row, outcome], floor), ceiling)


@entry
def _make_every_move(indices: np.ndarray, top: int) -> None:
    for move in range(len(indices)):
        adjust(indices, move, move, top)


@dataclass(frozen=True)
class Grid:
    """The schedules that can be played. A schedule's *indices* say where its incentives stand in `incentives`."""

    outcomes: int
    incentive_range: tuple[float, float]
    resolution: float

    def __post_init__(self) -> None:
        low, high = self.incentive_range
        if not math.isclose(self.resolution * self.steps_per_unit, 1, abs_tol=_SLACK):
            raise ValueError(f"resolution must be 1 / a whole number, such as 0.1 or 0.05, not {self.resolution:g}")
        if not low <= 0 <= high or len(self.incentives) < 2:
            raise ValueError(f"incentive_range must hold 0 and another incentive, not [{low:g}, {high:g}]")
        if np.abs(self.incentives[[0, -1]] - self.incentive_range).max() > _SLACK:
            raise ValueError(
                f"incentive_range must end on multiples of resolution ({self.resolution:g}), not [{low:g}, {high:g}]"
            )

    @cached_property
    def steps_per_unit(self) -> float:
        return float(round(1 / self.resolution))

    @cached_property
    def incentives(self) -> np.ndarray:
        """Every incentive that can be played, from the lowest to the highest."""
        low, high = (round(end * self.steps_per_unit) for end in self.incentive_range)
        incentives = np.arange(low, high + 1) / self.steps_per_unit
        incentives.setflags(write=False)
        return incentives

    @cached_property
    def zero(self) -> int:
        """The index of no incentive."""
        return int(np.searchsorted(self.incentives, 0))

    @property
    def top(self) -> int:
        """The index of the highest incentive."""
        return len(self.incentives) - 1

    @property
    def largest(self) -> float:
        """The size of the largest incentive, be it a fine or a bonus."""
        return max(-self.incentive_range[0], self.incentive_range[1])

    @property
    def bound(self) -> float:
        """Spaces hold incentives from -`bound` to `bound`."""
        return max(self.largest, 1.0)

    def action_space(self, action_mode: str) -> spaces.Space:
        if action_mode == "adjust":
            return spaces.Discrete(2 * self.outcomes + 1)
        return spaces.Box(-self.bound, self.bound, (self.outcomes,), np.float32)

    def as_action(self, schedule: ArrayLike) -> np.ndarray:
        """Any numbers as the "schedule" mode's action space holds them."""
        return np.clip(schedule, -self.bound, self.bound).astype(np.float32)

    def indices_of(self, schedules: ArrayLike) -> np.ndarray:
        """The index that is nearest each incentive."""
        steps = np.rint(np.asarray(schedules, np.float64) * self.steps_per_unit).astype(np.int64)
        return (steps + self.zero).clip(0, self.top)

    def ordered(self, schedules: np.ndarray) -> np.ndarray:
        """Incentives or indices, in the order that an env would play them."""
        return np.sort(schedules)

    def moved(self, indices: ArrayLike) -> np.ndarray:
        """The neighbours of a schedule: for each action of the "adjust" mode, the indices that it leads to."""
        moved = np.full((2 * self.outcomes + 1, self.outcomes), indices, np.int64)
        _make_every_move(moved, self.top)
        return moved

    def snapped(self, schedules: np.ndarray) -> np.ndarray:
        """With each incentive that only rounding keeps off the grid put on it."""
        on_grid = np.rint(schedules * self.steps_per_unit) / self.steps_per_unit
        return np.where(np.abs(schedules - on_grid) <= _SLACK, on_grid, schedules)

    def checked(self, schedules: Any, dimensions: tuple[int, ...] = (1,)) -> np.ndarray:
        """A user's schedule, or a table of them, as rows. They may lie off the grid."""
        form = f"{self.outcomes} incentives, one per outcome"
        rows = self.snapped(np.atleast_2d(named("schedule", real_array, schedules, form, dimensions)))
        if rows.shape[1] != self.outcomes:
            raise ValueError(f"schedule must be {form}, not {rows.shape[1]}")
        low, high = self.incentives[[0, -1]]
        wrong = (rows[:, 1:] < rows[:, :-1]).any(axis=1) | (rows[:, 0] < low) | (rows[:, -1] > high)
        if wrong.any():
            first = rows[wrong][0].tolist()
            raise ValueError(f"schedule must never fall, and stay within [{low:g}, {high:g}]: {first}")
        return rows
