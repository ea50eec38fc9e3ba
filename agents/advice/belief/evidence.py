"""The rounds that are kept, and the same as the rows that an account is fitted to."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

RECENT_ROUNDS = 200  # have a row each
EARLIER_SCHEDULES = 50  # have a row each for all their rounds before those: the most played, then the latest
_SLACK_ROWS = 30  # so that pooling is not done anew at every round
LEAST_FLOOR = 0.001  # added to a share under the root, whose slope at 0 would be endless


class Log(NamedTuple):
    """Oldest first, in a space that does not grow with the number of rounds."""

    schedules: np.ndarray  # (rows, outcomes)
    counts: np.ndarray  # (rows, outcomes + 1), with those who declined last
    rounds: np.ndarray  # (rows,) how many each stands for
    times: np.ndarray  # (rows,) the mean of their numbers

    @classmethod
    def of(cls, schedules: np.ndarray, counts: np.ndarray, first: int) -> "Log":
        """Rounds that follow one another, from the one numbered `first`."""
        return cls(schedules, counts, np.ones(len(counts)), first + np.arange(len(counts), dtype=np.float64))

    @classmethod
    def empty(cls, outcomes: int) -> "Log":
        return cls.of(np.empty((0, outcomes)), np.empty((0, outcomes + 1)), 0)

    def rows(self, kept: np.ndarray | slice) -> "Log":
        return Log(*(part[kept] for part in self))

    def followed_by(self, later: "Log") -> "Log":
        log = Log(*map(np.concatenate, zip(self, later, strict=True)))
        if len(log.rounds) <= RECENT_ROUNDS + EARLIER_SCHEDULES + _SLACK_ROWS:
            return log
        earlier = log.rows(slice(-RECENT_ROUNDS)).by_schedule()[0]
        kept = np.sort(np.lexsort((earlier.times, earlier.rounds))[-EARLIER_SCHEDULES:])
        return earlier.rows(kept).followed_by(log.rows(slice(-RECENT_ROUNDS, None)))

    def by_schedule(self) -> tuple["Log", np.ndarray]:
        """A row for each distinct schedule, oldest first; and which of those each row went into."""
        distinct, groups = np.unique(self.schedules, axis=0, return_inverse=True)
        sums = np.zeros((len(distinct), self.counts.shape[1] + 2))
        np.add.at(sums, groups.ravel(), np.column_stack([self.counts, self.rounds, self.rounds * self.times]))
        pooled = Log(distinct, sums[:, :-2], sums[:, -2], sums[:, -1] / sums[:, -2])
        order = np.argsort(pooled.times, kind="stable")
        return pooled.rows(order), np.argsort(order)[groups.ravel()]


@dataclass(frozen=True)
class Evidence:
    """Twice the root of a share has a sampling variance near 1 / providers, whatever the share: that is its scale."""

    schedules: np.ndarray  # (rows, outcomes), in units of the largest incentive
    providers: np.ndarray  # (rows,) summed over the row's rounds
    rounds: np.ndarray  # (rows,) how many it stands for
    ages: np.ndarray  # (rows,) how many rounds have come since, on average
    usual: np.ndarray  # (rows, outcomes + 1), the shares over all rounds of the row's schedule
    floors: np.ndarray  # (rows, 1), what is added under the root
    roots: np.ndarray  # (rows, outcomes + 1)

    @classmethod
    def of(cls, log: Log, unit: float) -> Self:
        pooled, groups = log.by_schedule()
        providers, in_all = log.counts.sum(axis=1), pooled.counts[groups].sum(axis=1, keepdims=True)
        usual = pooled.counts[groups] / in_all
        floors = LEAST_FLOOR + 0.4 / in_all  # Anscombe's offset keeps the root of a small count nearly unbiased.
        # Along the tangent at the usual shares, many small rounds average to what one large round would give.
        usual_roots = np.sqrt(usual + floors)
        roots = 2 * usual_roots + (log.counts / providers[:, None] - usual) / usual_roots
        return cls(
            log.schedules / unit, providers, log.rounds, log.times.max(initial=0) - log.times, usual, floors, roots
        )

    def __len__(self) -> int:
        return len(self.ages)

    def rows(self, kept: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[kept] for field in fields(self)))

    @property
    def has_declines(self) -> bool:
        return bool(self.usual[:, -1].any())

    @property
    def cells(self) -> float:
        """About how many of a row's shares are free to vary. They sum to 1, and one that nobody reaches stays at 0."""
        reached = (self.usual / (self.usual + self.floors)).sum()
        return max(float(reached) / max(len(self), 1) - 0.5, 1)
