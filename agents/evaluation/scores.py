"""How an agent did on held-out markets: regret and score, and intervals for them."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

CONFIDENCE = 0.95
LEAST_MARKETS = 5  # for an interval: fewer tell too little of how markets differ

# The figures of a row of results, in order.
FIGURES = ("score", "final_score", "regret", "reward", "performance", "final_performance", "incentive_cost")


def score_of(regret: np.ndarray | float, zero_regret: np.ndarray | float) -> np.ndarray:
    """1 - regret / the zero schedule's regret. It is NaN where the zero schedule is itself optimal."""
    return 1 - share_of(regret, zero_regret)


def share_of(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """`part` / `whole`, or NaN where `whole` is not above 0."""
    return part / np.where(np.asarray(whole) > 0, whole, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """An agent's play on held-out markets. Its properties sum up the arrays, and are NaN where they have no meaning."""

    # One entry per market. "Final" is the last tenth of the steps. Regrets are totals; the others are means per step.
    market_seeds: np.ndarray
    regrets: np.ndarray
    zero_regrets: np.ndarray
    final_regrets: np.ndarray
    final_zero_regrets: np.ndarray
    rewards: np.ndarray
    performances: np.ndarray
    final_performances: np.ndarray
    incentive_costs: np.ndarray
    # One row per entry of `steps`: every step, or evenly spaced ones in a long episode.
    steps: np.ndarray
    regret_curve: np.ndarray  # the regret so far, averaged over all markets
    performance_curve: np.ndarray  # averaged over the first ten markets
    schedule_curve: np.ndarray  # likewise, with a column per outcome
    first_schedules: np.ndarray  # those played in the first market
    market: str = ""  # the env's id, and the arguments that differ from its own; "" in a result of format version 1
    # Likewise a row per entry of `steps`. A result of format version 1 lacks them.
    first_rungs: np.ndarray = field(default_factory=lambda: np.empty(0))  # of turnout and fatigue, in the first market
    regret_curve_deviation: np.ndarray = field(default_factory=lambda: np.empty(0))  # over markets; NaN for one

    def __post_init__(self) -> None:
        object.__setattr__(self, "market", str(self.market))  # `arrays` gives it as an array.
        if not len(self.first_rungs):  # Version 1 had no ladders.
            object.__setattr__(self, "first_rungs", np.zeros((len(self.steps), 2), np.int64))
        if not len(self.regret_curve_deviation):
            object.__setattr__(self, "regret_curve_deviation", np.full(len(self.steps), np.nan))

    @property
    def has_regrets(self) -> bool:
        """Whether the markets' optima were found. If not, there are rewards, and regrets and scores are NaN."""
        return not np.isnan(self.regrets).any()

    @property
    def score(self) -> float:
        """0 for doing nothing, and 1 for the optimum at every step."""
        return float(score_of(self.regrets.sum(), self.zero_regrets.sum()))

    @property
    def final_score(self) -> float:
        return float(score_of(self.final_regrets.sum(), self.final_zero_regrets.sum()))

    @property
    def regret(self) -> float:
        return float(self.regrets.mean())

    @property
    def reward(self) -> float:
        return float(self.rewards.mean())

    @property
    def performance(self) -> float:
        return float(self.performances.mean())

    @property
    def final_performance(self) -> float:
        return float(self.final_performances.mean())

    @property
    def incentive_cost(self) -> float:
        return float(self.incentive_costs.mean())

    def score_interval(self) -> tuple[float, float]:
        """A 95% interval over the markets. It is NaN with under five of them."""
        low, high = ratio_interval(self.zero_regrets - self.regrets[None], self.zero_regrets)
        return low, float(np.minimum(high, 1))

    def by_market(self) -> dict[str, np.ndarray]:
        """Each of `FIGURES`, for each market."""
        scores = score_of(self.regrets, self.zero_regrets), score_of(self.final_regrets, self.final_zero_regrets)
        return dict(zip(FIGURES, (*scores, *(getattr(self, f"{name}s") for name in FIGURES[2:])), strict=True))

    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={getattr(self, name):.4g}" for name in FIGURES)
        return f"Evaluation({figures}, market={self.market!r})"


def ratio_interval(values: np.ndarray, scale: np.ndarray) -> tuple[Any, Any]:
    """An interval for mean(values) / mean(scale), with `values` (seeds, markets) and `scale` (markets,).

    With further axes in front of `values`, the ends are arrays of that shape.

    Every seed plays the same markets, so the error has two parts: which markets were drawn, and which seeds. Each is
    a Student's t interval for the ratio's linear part, and their widths add as the sides of a right angle do.
    """
    from scipy.special import stdtrit  # slow to import

    seeds, markets = values.shape[-2:]
    ratio = share_of(values.mean(axis=(-2, -1)), scale.mean())
    width = np.nan * ratio
    if markets >= LEAST_MARKETS:
        level = (1 + CONFIDENCE) / 2
        errors = share_of(values - ratio[..., None, None] * scale, scale.mean())
        by_market, by_seed = errors.mean(axis=-2, keepdims=True), errors.mean(axis=-1, keepdims=True)
        # Regrets are skewed, so a few markets often lack the worst kind, and plain t then holds only 90% of the time.
        allowance = 1 + 2 / markets
        width = allowance * stdtrit(markets - 1, level) * np.sqrt(by_market.var(axis=(-2, -1), ddof=1) / markets)
        if seeds > 1:
            # Luck in single episodes makes seeds differ too, and the markets' part has counted that.
            luck = ((errors - by_market - by_seed) ** 2).sum(axis=(-2, -1)) / ((seeds - 1) * (markets - 1))
            variance = np.maximum(by_seed.var(axis=(-2, -1), ddof=1) - luck / markets, 0)
            width = np.hypot(width, stdtrit(seeds - 1, level) * np.sqrt(variance / seeds))
    low, high = ratio - width, ratio + width
    return (low, high) if values.ndim > 2 else (float(low), float(high))
