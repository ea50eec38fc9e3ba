"""The rounds since the market last shifted, pooled by schedule."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from incentive_env.support.compiler.jit import jit

CAPACITY = 100
_OFTEN = 1000  # rounds: with more than a shift in so many, the market shifts often
_RECENT_ROUNDS, _RECENT_REPEATS = 20, 100  # that the number of providers, and the dispersion, are averaged over


@jit
def _row_of(schedules: np.ndarray, schedule: np.ndarray) -> int | None:
    for row in range(len(schedules)):
        equal = 0
        for k in range(len(schedule)):
            equal += schedules[row, k] == schedule[k]
        if equal == len(schedule):
            return row
    return None


@dataclass
class Memory:
    """A row for each of at most `CAPACITY` schedules."""

    schedules: np.ndarray  # (rows, outcomes)
    counts: np.ndarray  # (rows, outcomes + 1), with those who declined last
    last_rounds: np.ndarray  # (rows,) when each was last played
    rounds: int = 0  # in all
    stretch: int = 0  # rounds since the last shift
    shifts: int = 0
    providers: float = 100.0  # in a typical round
    seen_declines: bool = False
    repeats: int = 0  # rounds whose schedule was already in memory
    dispersion: float = 1.0  # the variance of performance over repeats, against that of providers drawn afresh

    @classmethod
    def empty(cls, outcomes: int) -> Self:
        return cls(np.empty((0, outcomes)), np.empty((0, outcomes + 1)), np.empty(0))

    @property
    def ages(self) -> np.ndarray:
        return self.rounds - self.last_rounds

    @property
    def shifts_often(self) -> bool:
        return self.shifts > self.rounds / _OFTEN

    def row_of(self, schedule: np.ndarray) -> int | None:
        return _row_of(self.schedules, schedule)

    def add(self, schedule: np.ndarray, counts: np.ndarray) -> None:
        self.rounds += 1
        self.stretch += 1
        self.providers += (float(counts.sum()) - self.providers) / min(self.stretch, _RECENT_ROUNDS)
        self.seen_declines |= bool(counts[-1])
        if (row := self.row_of(schedule)) is not None:
            self.counts[row] += counts
            self.last_rounds[row] = self.rounds
            return
        if len(self.counts) == CAPACITY:
            self._keep(np.arange(CAPACITY) != np.argmin(self.counts.sum(axis=1) / self.ages))
        self.schedules, self.counts = np.vstack([self.schedules, schedule]), np.vstack([self.counts, counts])
        self.last_rounds = np.append(self.last_rounds, self.rounds)

    def note_repeat(self, surprise: float) -> None:
        """`surprise` is a repeated schedule's change of performance, in standard deviations of fresh providers."""
        self.repeats += 1
        # The cap keeps a shift that is not yet noticed from passing for noise.
        squared = min(surprise**2, 9 * max(self.dispersion, 0.5))
        self.dispersion += (squared - self.dispersion) / min(self.repeats + 3, _RECENT_REPEATS)

    def forget(self) -> None:
        self._keep(np.zeros(len(self.counts), bool))
        self.stretch = 0

    def _keep(self, rows: np.ndarray) -> None:
        self.schedules, self.counts, self.last_rounds = self.schedules[rows], self.counts[rows], self.last_rounds[rows]
