"""Noticing that the market has shifted, by cumulative sums of how far rounds fall from what was expected."""

import numpy as np

from incentive_env.support.compiler.jit import jit

_RISE_SLACK, _CHANGE_SLACK, _ALARM = 0.8, 1.3, 8.0  # in standard deviations
_SPREAD_FLOOR = 0.25  # over the number of providers: what a round's outcomes are taken to vary by, at the least
ANSCOMBE = 0.4  # added to a count, it keeps the root of a small one nearly unbiased
_LEAST_TRUSTED = 0.8  # dispersion: steady providers vary less than fresh ones, but in jumps
SUMS = 3  # for a rise in performance, a fall, and any change in the shares


@jit
def has_shifted(sums: np.ndarray, rise: float, change: float, dispersion: float) -> bool:
    """Add a round's `surprise` to `sums`, and say whether one of them has passed the alarm."""
    rise, change = rise / max(dispersion, _LEAST_TRUSTED) ** 0.5, change / max(dispersion, 1)
    for which, excess in enumerate((rise - _RISE_SLACK, -rise - _RISE_SLACK, change - _CHANGE_SLACK)):
        sums[which] = max(sums[which] + excess, 0.0)
    return max(sums[0], sums[1], sums[2]) > _ALARM


@jit
def surprise(counts: np.ndarray, expected: np.ndarray, evidence: float) -> tuple[float, float]:
    """Two-sample scores of the performance and of the shares. Each has a variance of about 1 or less, if no shift.

    The `expected` shares are as sure as if they came from `evidence` providers.
    """
    total, top = counts.sum(), len(counts) - 2
    variance = 1 / total + 1 / evidence
    offset = ANSCOMBE * variance
    gap = mean = square = distance = cells = 0.0
    for k in range(len(counts)):
        outcome, share = (k / top if k <= top else 0.0), counts[k] / total
        pooled = (counts[k] + evidence * expected[k]) / (total + evidence)
        gap += outcome * (share - expected[k])
        mean += outcome * pooled
        square += outcome**2 * pooled
        # The root and its offset keep one provider at a rare outcome from raising an alarm.
        distance += 4 * (np.sqrt(share + offset) - np.sqrt(expected[k] + offset)) ** 2 / variance
        cells += min(pooled / variance, 1.0)
    freedom = max(cells - 1, 1.0)
    spread = max(square - mean**2, 0.0) + _SPREAD_FLOOR * variance
    return gap / np.sqrt(spread * variance), (distance - freedom) / np.sqrt(2 * freedom)
