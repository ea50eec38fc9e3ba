"""What each of a run's pictures shows, as numbers. The pictures and `curves.csv` are both made from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from incentive_env.agents.episodes import has_optimum, stretches
from incentive_env.agents.evaluation.play import AVERAGED_RUNS
from incentive_env.agents.reporting.entries import Labels, Variant
from incentive_env.agents.reporting.summary import Summary, ranked
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.model.ladders import LADDERS

NEARLY_BEST = 0.005  # of the best outcome's value: the schedules that the optimum's range takes in
MOST_DRAWN = 20  # entries in one picture: there are no more colours that can be told apart
IN_TRAINING = "in training"

_MOST_FEATURED = 3  # entries whose play is shown
_POINTS_IF_NOT_DRAWN = 100
_POINTS_WITH_LADDERS = 200  # of an episode: schedules change with every rung, and more would run together
_LEAST_ARRIVALS = 40  # behind a point of performance, in each market


class Owner(NamedTuple):
    """The entry that a curve belongs to."""

    agent: str
    labels: Labels
    title: str
    colour: int | None  # its place among those that are drawn, if it is


@dataclass(frozen=True)
class Curve:
    owner: Owner
    name: str
    steps: np.ndarray
    values: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    outcome: int | None = None

    def since(self, step: int) -> "Curve":
        kept = self.steps >= step
        band = self.band and (self.band[0][kept], self.band[1][kept])
        return replace(self, steps=self.steps[kept], values=self.values[kept], band=band)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    variant: Variant
    curves: list[Curve]
    shifts: list[int] = field(default_factory=list)  # the steps after which the market changed
    first_step: int = 1  # that is drawn


def pictures_of(variant: Variant, group: list[Summary], split: str) -> Iterator[Picture]:
    featured, papers = _featured(group), _featured(group, "tabular")
    yardsticks = [summary for summary in group if not summary.is_learner][: MOST_DRAWN // 2]
    chosen = list(dict.fromkeys([*featured, *papers, *yardsticks, *ranked(group)]))[:MOST_DRAWN]
    colours = {summary: place for place, summary in enumerate(sorted(chosen, key=group.index))}
    owners = {s: Owner(s.entry.agent, s.entry.labels, s.entry.title, colours.get(s)) for s in group}
    left_out = f" The best {len(chosen)} of {len(group)} are drawn." if len(chosen) < len(group) else ""

    curves = [curve for summary in group for curve in _learning(summary, owners[summary], split)]
    caption = "Results, with 95% intervals."
    if any(curve.name.endswith(IN_TRAINING) for curve in curves):
        caption = f"Left: learning curves, with the range of the seeds. Right: {caption.lower()}"
    yield Picture("learning_curves", caption + left_out, variant, curves)

    if group[0].has_regrets:
        curves = [_regret(summary, owners[summary]) for summary in group]
        yield Picture("regret", f"Regret over an episode, on the {split} markets.{left_out}", variant, curves)

    curves = [curve for summary in papers for curve in _mean_play(summary, owners[summary])]
    runs = min(AVERAGED_RUNS, len(group[0].first.rewards))
    yield Picture("figure2", f"Performance and incentives: the mean of {runs} {split} market(s).", variant, curves)

    optimum = _Optimum(variant.arguments, group[0])
    curves = [curve for summary in featured for curve in _episode(summary, owners[summary], optimum)]
    caption, first_step = f"The first {split} market, step by step.", 1
    if variant.arguments.has_ladders and len(optimum.steps) > _POINTS_WITH_LADDERS:
        first_step = int(optimum.steps[-_POINTS_WITH_LADDERS])
        caption += f" Only steps {first_step:,} to {optimum.steps[-1]:,} are drawn; curves.csv has the rest."
    yield Picture("episode", caption, variant, curves, optimum.shifts, first_step)


def nearly_best(arguments: Arguments) -> float:
    return NEARLY_BEST * float(np.abs(arguments.values).max())


def _featured(group: list[Summary], preferred: str = "") -> list[Summary]:
    """The user's own agents, each in its best setting, and one learner of ours: `preferred`, or else the best."""
    own: dict[str, Summary] = {}
    for summary in ranked(group):
        if summary.entry.is_users_own:
            own.setdefault(summary.entry.agent, summary)
    learners = [summary for summary in ranked(group) if summary.is_learner and not summary.entry.is_users_own]
    learners.sort(key=lambda summary: summary.entry.agent != preferred)
    return [*own.values(), *learners[:1]][:_MOST_FEATURED] or ranked(group)[:1]


def _learning(summary: Summary, owner: Owner, split: str) -> Iterator[Curve]:
    curves = [result.learning_curve for result in summary.results.values()]
    if points := min(map(len, curves)):
        steps, scores, rewards = np.array([curve[:points] for curve in curves]).transpose(2, 0, 1)
        # The validation markets may have no score though the scored ones do.
        name, runs = ("reward", rewards) if np.isnan(scores).any() else ("score", scores)
        band = runs.min(axis=0), runs.max(axis=0)
        yield Curve(owner, f"validation {name} {IN_TRAINING}", steps[0].astype(int), runs.mean(axis=0), band)
    name = "reward" if np.isnan(summary.score.value) else "score"
    value, low, high = np.array(getattr(summary, name))[:, None]
    yield Curve(owner, f"{split} {name}", np.array([summary.train_steps]), value, (low, high))


def _regret(summary: Summary, owner: Owner) -> Curve:
    """The mean, and the standard deviation over every seed's every market."""
    by_seed, markets = summary.stacked("regret_curve"), len(summary.first.regrets)
    mean, episodes = by_seed.mean(axis=0), len(by_seed) * markets
    within = (markets - 1) * summary.stacked("regret_curve_deviation") ** 2 if markets > 1 else 0
    squares = (within + markets * (by_seed - mean) ** 2).sum(axis=0)
    deviation = np.sqrt(squares / (episodes - 1 or np.nan))
    kept: slice | np.ndarray = slice(None)
    if owner.colour is None:
        kept = np.unique(np.linspace(0, len(mean) - 1, _POINTS_IF_NOT_DRAWN).round().astype(int))
    band = np.maximum(mean - deviation, 0)[kept], (mean + deviation)[kept]
    return Curve(owner, "regret so far", summary.first.steps[kept], mean[kept], band)


def _mean_play(summary: Summary, owner: Owner) -> Iterator[Curve]:
    played = summary.first
    # With a few arrivals a round, single rounds would show nothing but luck.
    size = max(_LEAST_ARRIVALS // (summary.entry.variant.arguments.arrivals or _LEAST_ARRIVALS), 1)
    starts = np.arange(0, len(played.steps), size)
    ends = np.r_[starts[1:], len(played.steps)]
    means = np.add.reduceat(played.performance_curve, starts) / (ends - starts)
    yield Curve(
        owner, "performance" if size == 1 else f"performance, in means of {size}", played.steps[ends - 1], means
    )
    for outcome, incentives in enumerate(played.schedule_curve.T):
        yield Curve(owner, "incentive", played.steps, incentives, outcome=outcome)


class _Optimum:
    """The optimum of the first held-out market, at the steps that results keep."""

    def __init__(self, arguments: Arguments, summary: Summary) -> None:
        self.arguments, self.steps, self.is_known = arguments, summary.first.steps, summary.has_regrets
        self.env, self.seed = IncentiveEnv.of(arguments), int(summary.first.market_seeds[0])
        self.markets, lengths = zip(*stretches(self.env, self.seed, stride=int(self.steps[0])), strict=True)
        self.shifts = np.cumsum(lengths)[:-1].tolist()

    def schedules(self, rungs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Steps x outcomes, for a play that stood on these rungs; and the ends of the nearly best, if known."""
        if self.arguments.has_ladders:
            return self.markets[0].long_run_optimum().schedules[tuple(rungs.T)], None
        # On a large grid the range could take longer than the search may.
        tolerance = nearly_best(self.arguments) if has_optimum(self.arguments) else 0
        optima = [market.optimum(tolerance) for market in self.markets]
        by_stretch = np.array([(optimum.schedule, optimum.lowest, optimum.highest) for optimum in optima])
        by_step = by_stretch[np.searchsorted(self.shifts, self.steps)]
        return by_step[:, 0], by_step[:, 1:] if tolerance else None

    def own_rungs(self) -> np.ndarray:
        """Steps x 2: where the ladders stand if the optimum plays throughout, with the same luck."""
        env = IncentiveEnv.of(self.arguments.with_modes("schedule", "level"))
        env.reset(seed=self.seed)
        schedules, rungs = self.markets[0].long_run_optimum().schedules, np.empty((self.arguments.horizon, 2), int)
        for step in range(self.arguments.horizon):
            rungs[step] = env.rungs
            env.step(schedules[tuple(rungs[step])])
        return rungs[self.steps - 1]


def _episode(summary: Summary, owner: Owner, optimum: _Optimum) -> Iterator[Curve]:
    played, arguments = summary.first, optimum.arguments
    own_rungs = optimum.own_rungs() if optimum.is_known and arguments.has_ladders else None
    for place, ladder in enumerate(LADDERS):
        if getattr(arguments, ladder):
            yield Curve(owner, f"{ladder} rung", played.steps, played.first_rungs[:, place])
            if own_rungs is not None:
                yield Curve(owner, f"optimum's {ladder} rung", played.steps, own_rungs[:, place])
    best, ends = optimum.schedules(played.first_rungs) if optimum.is_known else (None, None)
    for outcome, incentives in enumerate(played.first_schedules.T):
        curve = Curve(owner, "incentive", played.steps, incentives, outcome=outcome)
        yield curve
        if best is not None:
            band = None if ends is None else (ends[:, 0, outcome], ends[:, 1, outcome])
            yield replace(curve, name="optimum's incentive", values=best[:, outcome], band=band)
