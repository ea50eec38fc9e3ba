"""What a schedule is expected to bring and to cost, and how sure that is."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.belief.outlook import Outlook
from incentive_env.agents.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Intervals are for the mean over many rounds. A single round also has its own luck."""

    schedule: np.ndarray  # (outcomes,)
    shares: np.ndarray  # (outcomes + 1,) of providers at each outcome, with those who decline last
    share_deviations: np.ndarray  # (outcomes + 1,)
    share_intervals: np.ndarray  # (outcomes + 1, 2)
    reward: float  # for each provider
    reward_deviation: float
    reward_interval: tuple[float, float]
    confidence: float
    # A round's total pay. Forecasts that the first release pickled have none.
    spend: float = np.nan
    spend_interval: tuple[float, float] = (np.nan, np.nan)

    def __repr__(self) -> str:
        def estimate(mean: float, interval: tuple[float, float]) -> str:
            return f"{figure(mean)} ({figure(interval[0])} to {figure(interval[1])})"

        return (
            f"Forecast(schedule [{', '.join(f'{amount:g}' for amount in self.schedule)}]: "
            f"reward {estimate(self.reward, self.reward_interval)}, spend {estimate(self.spend, self.spend_interval)}, "
            f"{100 * self.confidence:g}% intervals)"
        )


class Gain(NamedTuple):
    """How much more one schedule earns than another, for each provider."""

    reward: float
    interval: tuple[float, float]
    chance: float  # that it earns more at all


class Findings(NamedTuple):
    """What was made of the rounds since the market last shifted."""

    rounds: int  # that are used
    providers: int  # in the last round
    tried: np.ndarray  # their distinct schedules
    declines: bool  # whether any provider declined
    lags: bool  # whether providers respond late
    drifts: bool  # whether results creep up or down
    swings: bool  # whether rounds differ by more than their providers' luck


@dataclass(frozen=True)
class Forecaster:
    """An outlook on shares, in the terms of a scheme that has this many `providers` in a round."""

    outlook: Outlook
    problem: Problem
    providers: float

    def payoffs(self, schedules: np.ndarray) -> np.ndarray:
        """What each outcome earns, and a last 0 for those who decline."""
        return np.pad(self.problem.payoffs(schedules), ((0, 0), (0, 1)))

    def outlays(self, schedules: np.ndarray) -> np.ndarray:
        """What a round would pay out if all reached each outcome. Fines count against that only if they are income."""
        return self.providers * np.pad(
            schedules if self.problem.signed_payment else schedules.clip(0), ((0, 0), (0, 1))
        )

    def findings(self) -> Findings:
        log, timing = self.outlook.log, self.outlook.timing
        return Findings(
            rounds=int(log.rounds.sum()),
            providers=int(self.providers),
            tried=log.by_schedule()[0].schedules,
            declines=self.outlook.evidence.has_declines,
            lags=timing.lag.weight > 0,
            drifts=timing.drift > 0,
            swings=timing.shocks > 0,
        )

    def forecast(self, schedule: np.ndarray, confidence: float) -> Forecast:
        schedules = schedule[None]
        weights = np.vstack([np.eye(len(schedule) + 1), self.payoffs(schedules), self.outlays(schedules)])
        law = self.outlook.sums(schedules, weights[None])
        intervals = interval(law.means, law.deviations, confidence)
        intervals = intervals.clip(weights.min(axis=1, keepdims=True), weights.max(axis=1, keepdims=True))
        (reward, spend), (rewards, spends) = law.means[-2:].tolist(), intervals[-2:].tolist()
        return Forecast(
            schedule=schedule.copy(),
            shares=law.means[:-2],
            share_deviations=law.deviations[:-2],
            share_intervals=intervals[:-2],
            reward=reward,
            reward_deviation=float(law.deviations[-2]),
            reward_interval=tuple(rewards),
            confidence=confidence,
            spend=spend,
            spend_interval=tuple(spends),
        )

    def gain(self, schedule: np.ndarray, other: np.ndarray, confidence: float) -> Gain:
        """Surer than the two forecasts would suggest, since what is unknown about providers moves both."""
        if np.array_equal(schedule, other):
            return Gain(0.0, (0.0, 0.0), 0.0)
        schedules = np.array([schedule, other])
        law, signs = self.outlook.sums(schedules, self.payoffs(schedules)[:, None]), np.array([1, -1])
        mean, deviation = float(law.means @ signs), float(max(signs @ law.covariance @ signs, 1e-300) ** 0.5)
        return Gain(mean, tuple(interval(mean, deviation, confidence).tolist()), NormalDist().cdf(mean / deviation))


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def interval(means: np.ndarray | float, deviations: np.ndarray | float, confidence: float) -> np.ndarray:
    """Of a normal law, with the two ends on a last axis."""
    margins = NormalDist().inv_cdf((1 + confidence) / 2) * deviations
    return np.stack([means - margins, means + margins], axis=-1)
