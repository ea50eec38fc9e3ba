"""What a schedule may be: one incentive for each outcome, within a range, on a grid, and usually never falling."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from incentive_env.support.checks import named, real_array
from incentive_env.support.compiler.entry import entry, inlined

MAX_POINTS = 2001

_TIE = 1e-12
# How far rounding may move a value, relative to its size, with room to spare.
_FLOAT32_ROUNDING, _FLOAT64_ROUNDING = 1e-6, 1e-14


def even_outcomes(outcomes: int) -> np.ndarray:
    """Each outcome's place between the worst, 0, and the best, 1."""
    return np.arange(outcomes) / (outcomes - 1)


@inlined
def adjust(indices: np.ndarray, row: int, move: int, top: int, monotone: bool) -> None:
    """Make a move of the "adjust" mode on one row of grid indices.

    Move 0 does nothing, 2k + 1 raises entry k and 2k + 2 lowers it. If the schedule is `monotone`, an entry that it
    would pass is pushed along.
    """
    if move > 0:
        moved = (move - 1) >> 1
        index = min(max(indices[row, moved] + 2 * (move & 1) - 1, 0), top)
        indices[row, moved] = index
        for outcome in range(indices.shape[1] if monotone else 0):
            floor, ceiling = index if outcome >= moved else 0, index if outcome <= moved else top
            indices[row, outcome] = min(max(indices[row, outcome], floor), ceiling)


@entry
def _make_every_move(indices: np.ndarray, top: int, monotone: bool) -> None:
    for move in range(len(indices)):
        adjust(indices, move, move, top, monotone)


@dataclass(frozen=True)
class Grid:
    """The schedules that can be played. A schedule's *indices* say where its incentives stand in `incentives`."""

    outcomes: int
    incentive_range: tuple[float, float]
    resolution: float
    monotone: bool = True

    def __post_init__(self) -> None:
        low, high = self.incentive_range
        if not low <= 0 <= high or low == high:
            raise ValueError(f"incentive_range must hold 0 and another incentive, not [{low:g}, {high:g}]")
        if (points := round((high - low) / self.resolution) + 1) > MAX_POINTS:
            raise ValueError(
                f"resolution {self.resolution:g} cuts incentive_range [{low:g}, {high:g}] into {points:,} points, past "
                f"the limit of {MAX_POINTS:,}: use a resolution of {(high - low) / (MAX_POINTS - 1):g} or more"
            )
        if self.top == 0 or np.abs(self.incentives[[0, -1]] - self.incentive_range).max() > self._slack:
            raise ValueError(
                f"incentive_range must end on multiples of resolution ({self.resolution:g}), not [{low:g}, {high:g}]: "
                "change one of the two"
            )

    @cached_property
    def steps_per_unit(self) -> float:
        """1 / `resolution`, which is a whole number where only rounding keeps it from being one."""
        steps = 1 / self.resolution
        return float(round(steps)) if math.isclose(steps, round(steps), rel_tol=_FLOAT32_ROUNDING) else steps

    @cached_property
    def incentives(self) -> np.ndarray:
        """Every incentive that can be played, from the lowest to the highest."""
        low, high = (round(end * self.steps_per_unit) for end in self.incentive_range)
        incentives = np.arange(low, high + 1) / self.steps_per_unit
        if not self.steps_per_unit.is_integer():  # Three steps of 0.3 should be 0.9, and not 0.8999999999999999.
            incentives = np.array([float(f"{incentive:.15g}") for incentive in incentives])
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

    @cached_property
    def largest(self) -> float:
        """The size of the largest incentive, be it a fine or a bonus."""
        return float(max(-self.incentives[0], self.incentives[-1]))

    @property
    def bound(self) -> float:
        """Spaces hold incentives from -`bound` to `bound`."""
        return max(self.largest, 1.0)

    @property
    def tie(self) -> float:
        """Values this close count as equal. It grows with the incentives, so that the unit of money changes nothing."""
        return _TIE * self.bound

    @property
    def size(self) -> int:
        """The number of schedules."""
        points = len(self.incentives)
        return math.comb(points + self.outcomes - 1, self.outcomes) if self.monotone else points**self.outcomes

    def action_space(self, action_mode: str) -> spaces.Space:
        if action_mode == "adjust":
            return spaces.Discrete(2 * self.outcomes + 1)
        return spaces.Box(-self.bound, self.bound, (self.outcomes,), np.float32)

    def as_action(self, schedule: ArrayLike) -> np.ndarray:
        """Any numbers as the "schedule" mode's action space holds them."""
        return np.clip(schedule, -self.bound, self.bound).astype(np.float32)

    def indices_of(self, schedules: ArrayLike) -> np.ndarray:
        """The index that is nearest each incentive."""
        steps = np.rint(np.asarray(schedules, np.float64) * self.steps_per_unit)
        return np.minimum(np.maximum(steps + self.zero, 0), self.top).astype(np.int64)

    def ordered(self, schedules: np.ndarray) -> np.ndarray:
        """Incentives or indices, in the order that an env would play them."""
        return np.sort(schedules) if self.monotone else schedules

    def moved(self, indices: ArrayLike) -> np.ndarray:
        """The neighbours of a schedule: for each action of the "adjust" mode, the indices that it leads to."""
        moved = np.full((2 * self.outcomes + 1, self.outcomes), indices, np.int64)
        _make_every_move(moved, self.top, self.monotone)
        return moved

    def snapped(self, schedules: np.ndarray) -> np.ndarray:
        """With each incentive that only rounding keeps off the grid put on it. One that is merely near it stays."""
        nearest = self.incentives[self.indices_of(schedules)]
        if not np.count_nonzero(nearest != schedules):
            return nearest
        # Rounding is relative to the incentive: in a range of a million, a pay of 1 is no rounded 0.
        near = np.maximum(_FLOAT32_ROUNDING, 2 * np.spacing(np.abs(nearest).astype(np.float32))).clip(max=self._slack)
        slack = np.where(schedules.astype(np.float32) == schedules, near, _FLOAT64_ROUNDING * self.largest)
        slack = np.where(np.abs(schedules) > self.largest, self._slack, slack)
        return np.where(np.abs(schedules - nearest) <= slack, nearest, schedules)

    def checked(self, schedules: Any, dimensions: tuple[int, ...] = (1,)) -> np.ndarray:
        """A user's schedule, or a table of them, as rows. They may lie off the grid."""
        form = f"{self.outcomes} incentives, one per outcome"
        rows = self.snapped(np.atleast_2d(named("schedule", real_array, schedules, form, dimensions)))
        if rows.shape[1] != self.outcomes:
            raise ValueError(f"schedule must be {form}, not {rows.shape[1]}")
        low, high = self.incentives[0], self.incentives[-1]
        if np.count_nonzero(outside := (rows < low) | (rows > high)):
            first = rows[outside.any(axis=1)][0].tolist()
            raise ValueError(f"schedule must stay within incentive_range, [{low:g}, {high:g}]: {first}")
        if self.monotone and np.count_nonzero(falls := rows[:, 1:] < rows[:, :-1]):
            first = rows[falls.any(axis=1)][0].tolist()
            raise ValueError(f"schedule must never fall, unless the market has monotone=False: {first}")
        return rows

    @cached_property
    def _slack(self) -> float:
        """How far from the grid a float32 may lie, and still be on it."""
        return min(_FLOAT32_ROUNDING * self.bound, self.resolution / 1000)
