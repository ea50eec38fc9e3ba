"""A check on the user's own records: each schedule that was tried, forecast from the rounds of the others."""

from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.belief.outlook import Outlook
from incentive_env.agents.advice.forecast import Forecaster, interval

_MOST_FITS = 8  # Past this many schedules, several are left out at a time.
_LEAST_SHARE = 1e-3  # of late providers, below which an earlier schedule is passed over


class Trial(NamedTuple):
    """Rewards are for each provider."""

    schedule: np.ndarray
    rounds: int
    earned: float  # in those rounds
    forecast: float
    interval: tuple[float, float]  # for what those rounds earn, so it includes their luck

    @property
    def held(self) -> bool:
        return self.interval[0] <= self.earned <= self.interval[1]


def trials(forecaster: Forecaster, confidence: float) -> list[Trial]:
    """Oldest first, and none unless two schedules were tried."""
    tried, groups = forecaster.outlook.log.by_schedule()
    count = len(tried.rounds) if len(tried.rounds) > 1 else 0
    found = {}
    for fit in range(min(count, _MOST_FITS)):
        others = forecaster.outlook.rows(groups % _MOST_FITS != fit)
        for group in range(fit, count, _MOST_FITS):
            found[group] = _trial(forecaster, others, groups == group, confidence)
    return [found[group] for group in range(count)]


def _trial(forecaster: Forecaster, others: Outlook, rows: np.ndarray, confidence: float) -> Trial:
    outlook = forecaster.outlook
    log, exposure = outlook.log.rows(rows), outlook.exposure.rows(rows)
    payoffs, shares = forecaster.payoffs(log.schedules[:1])[0], log.counts.sum(axis=0) / log.counts.sum()
    row_weights = log.counts.sum(axis=1) / log.counts.sum()

    # Where providers respond late, these rounds owe something to the schedules before them.
    owed = row_weights if exposure.mixing is None else row_weights @ exposure.mixing
    counted = owed >= _LEAST_SHARE * owed.max()
    weights = np.outer(owed[counted] / owed[counted].sum(), payoffs)[:, None]
    law = others.sums(exposure.schedules[counted] * outlook.unit, weights)

    earned = float(shares @ payoffs)
    luck = shares @ (payoffs - earned) ** 2 * (row_weights @ outlook.noise[rows][:, rows] @ row_weights)
    mean, deviation = float(law.means.sum()), float(np.sqrt(max(law.covariance.sum(), 0) + luck))
    ends = interval(mean, deviation, confidence).clip(payoffs.min(), payoffs.max())
    return Trial(log.schedules[0].copy(), int(log.rounds.sum()), earned, mean, tuple(ends.tolist()))
