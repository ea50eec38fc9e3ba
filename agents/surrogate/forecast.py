"""A schedule's expected shares and reward, and how sure they are."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.fit import Fit
from incentive_env.agents.surrogate.offers import payoffs_of, unit_of


@dataclass(frozen=True, eq=False)
class Forecast:
    """Intervals are for the mean over many rounds. A single round also has its own luck."""

    schedule: np.ndarray  # (outcomes,)
    shares: np.ndarray  # (outcomes + 1,) of providers at each outcome, with those who decline last
    share_deviations: np.ndarray  # (outcomes + 1,)
    share_intervals: np.ndarray  # (outcomes + 1, 2)
    reward: float
    reward_deviation: float
    reward_interval: tuple[float, float]
    confidence: float


def forecast(problem: Problem, fit: Fit, schedule: np.ndarray, confidence: float) -> Forecast:
    scaled, payoffs = schedule[None] / unit_of(problem), payoffs_of(problem, schedule[None])[0]
    shares = fit.shares(scaled)[0]
    deviations = fit.deviations(scaled, np.vstack([np.eye(len(shares)), payoffs])[None], calibrated=True)[0]
    margins = NormalDist().inv_cdf((1 + confidence) / 2) * np.outer(deviations, (-1, 1))
    reward = float(shares @ payoffs)
    low, high = (reward + margins[-1]).clip(payoffs.min(), payoffs.max()).tolist()
    share_intervals = (shares[:, None] + margins[:-1]).clip(0, 1)
    return Forecast(
        schedule.copy(),
        shares,
        deviations[:-1],
        share_intervals,
        reward,
        float(deviations[-1]),
        (low, high),
        confidence,
    )
