"""An entry's seeds taken together, and the differences between entries."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from incentive_env.agents.evaluation.scores import Evaluation, ratio_interval, share_of
from incentive_env.agents.reporting.entries import Entry, Variant


class Result(NamedTuple):
    """What one job found."""

    train_steps: int
    train_seconds: float
    learning_curve: np.ndarray  # (points, 3) training steps, score, reward
    evaluation: Evaluation


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Summary:
    entry: Entry
    results: dict[int, Result]  # by seed; only those that have finished

    @property
    def is_learner(self) -> bool:
        return self.entry.recipe.kind.is_learner

    @property
    def train_steps(self) -> int:
        return max(result.train_steps for result in self.results.values())

    @property
    def started_cold(self) -> bool:
        return self.is_learner and self.train_steps == 0

    def stacked(self, name: str) -> np.ndarray:
        """One of `Evaluation`'s attributes, with a row per seed."""
        return np.array([getattr(result.evaluation, name) for result in self.results.values()])

    @cached_property
    def score(self) -> Estimate:
        zero = self.stacked("zero_regrets")[0]
        value, low, high = _estimate(zero - self.stacked("regrets"), zero)
        return Estimate(value, low, float(np.minimum(high, 1)))  # No score is above 1.

    @cached_property
    def regret(self) -> Estimate:
        return _estimate(self.stacked("regrets"))

    @cached_property
    def reward(self) -> Estimate:
        return _estimate(self.stacked("rewards"))

    def lead_over(self, other: "Summary") -> dict[str, Estimate]:
        """How much higher its score and its reward are than the other's, paired by market and by seed."""
        seeds = sorted(self.results.keys() & other.results.keys())
        if not seeds:
            return dict.fromkeys(("score", "reward"), Estimate(np.nan, np.nan, np.nan))
        pairs = [(self.results[seed].evaluation, other.results[seed].evaluation) for seed in seeds]
        return {
            "score": _estimate(
                np.array([theirs.regrets - own.regrets for own, theirs in pairs]), pairs[0][0].zero_regrets
            ),
            "reward": _estimate(np.array([own.rewards - theirs.rewards for own, theirs in pairs])),
        }


Summaries = dict[Variant, list[Summary]]


def summarise(entries: list[Entry], results: Mapping[str, Result]) -> Summaries:
    """The finished jobs, by variant and then by entry, in the entries' order."""
    summaries: Summaries = {}
    for entry in entries:
        if finished := {seed: results[job] for seed, job in enumerate(entry.jobs) if job in results}:
            summaries.setdefault(entry.variant, []).append(Summary(entry, finished))
    return summaries


def ranked(summaries: list[Summary]) -> list[Summary]:
    """The best first: by regret, or by reward where there is no optimum."""
    return sorted(summaries, key=lambda s: (np.nan_to_num(s.stacked("regret").mean()), -s.stacked("reward").mean()))


def _estimate(values: np.ndarray, scale: np.ndarray | None = None) -> Estimate:
    scale = np.ones(values.shape[1]) if scale is None else scale
    value = share_of(values.mean(axis=0).sum(), scale.sum())
    return Estimate(float(value), *ratio_interval(values, scale))
