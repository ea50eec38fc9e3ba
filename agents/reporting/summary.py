"""An entry's seeds taken together, and the differences between entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.evaluation.scores import Evaluation, ratio_interval, share_of
from incentive_env.agents.reporting.entries import Entry, Variant

_NUMBERS_AT_ONCE = 10**6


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
        learns_online = self.entry.recipe.kind.learn is not Agent.learn
        return self.is_learner and learns_online and self.train_steps == 0

    @property
    def first(self) -> Evaluation:
        """The first seed's play."""
        return next(iter(self.results.values())).evaluation

    @property
    def has_regrets(self) -> bool:
        return self.first.has_regrets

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
        value, low, high = _estimate(self.stacked("regrets"))
        return Estimate(value, float(np.maximum(low, 0)), high)  # No regret is below 0.

    @cached_property
    def reward(self) -> Estimate:
        return _estimate(self.stacked("rewards"))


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


def leads(group: Sequence[Summary], pairs: Sequence[tuple[int, int]]) -> dict[str, np.ndarray]:
    """How much higher the first's score and reward are than the second's, for pairs of places in `group`.

    Each is paired by market and by the seeds that both have finished, and has a row per pair: value, low, high.
    """
    seeds, markets = group[0].entry.seeds, len(group[0].first.rewards)
    regrets, rewards = np.zeros((2, len(group), seeds, markets))
    for place, summary in enumerate(group):
        regrets[place, list(summary.results)] = summary.stacked("regrets")
        rewards[place, list(summary.results)] = summary.stacked("rewards")
    finished = [frozenset(summary.results) for summary in group]
    rows_by_seeds: dict[frozenset[int], list[int]] = {}
    for row, (one, other) in enumerate(pairs):
        rows_by_seeds.setdefault(finished[one] & finished[other], []).append(row)
    rows_by_seeds.pop(frozenset(), None)

    found = {name: np.full((len(pairs), 3), np.nan) for name in ("score", "reward")}
    figures = {"score": (-regrets, group[0].first.zero_regrets), "reward": (rewards, np.ones(markets))}
    size = max(_NUMBERS_AT_ONCE // (seeds * markets), 1)
    for shared, rows in rows_by_seeds.items():
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            ones, others = np.array([pairs[row] for row in batch]).T
            for name, (values, scale) in figures.items():
                gaps = (values[ones] - values[others])[:, sorted(shared)]
                lead = share_of(gaps.mean(axis=(1, 2)), scale.mean())
                found[name][batch] = np.transpose([lead, *ratio_interval(gaps, scale)])
    return found


def _estimate(values: np.ndarray, scale: np.ndarray | None = None) -> Estimate:
    scale = np.ones(values.shape[1]) if scale is None else scale
    value = share_of(values.mean(axis=0).sum(), scale.sum())
    return Estimate(float(value), *ratio_interval(values, scale))
