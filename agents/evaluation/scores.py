"""How an agent did on held-out markets: regret and score, and bootstrap intervals for them."""

from dataclasses import dataclass, fields

import numpy as np

from incentive_env.engine.kernel import TIE

CONFIDENCE = 0.95
_RESAMPLES = 4000

# The figures of a row of results, in order.
FIGURES = ("score", "final_score", "regret", "reward", "performance", "final_performance", "incentive_cost")


def score_of(regret: np.ndarray | float, zero_regret: np.ndarray | float) -> np.ndarray:
    """1 - regret / the zero schedule's regret. It is NaN where the zero schedule is itself optimal."""
    return 1 - share_of(regret, zero_regret)


def share_of(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """`part` / `whole`, or NaN where `whole` is not above 0."""
    return part / np.where(np.asarray(whole) > 0, whole, np.nan)


def shortfall(best: np.ndarray, earned: np.ndarray) -> np.ndarray:
    """Each step's regret. A reward that ties with the optimum's has none."""
    return np.where(best - earned <= TIE, 0, best - earned)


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
        """A 95% bootstrap interval over the markets."""
        return ratio_interval(self.zero_regrets - self.regrets[None], self.zero_regrets)

    def by_market(self) -> dict[str, np.ndarray]:
        """Each of `FIGURES`, for each market."""
        scores = score_of(self.regrets, self.zero_regrets), score_of(self.final_regrets, self.final_zero_regrets)
        return dict(zip(FIGURES, (*scores, *(getattr(self, f"{name}s") for name in FIGURES[2:])), strict=True))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{name}={getattr(self, name):.4g}' for name in FIGURES)})"


def ratio_interval(values: np.ndarray, scale: np.ndarray) -> tuple[float, float]:
    """A bootstrap interval for mean(values) / mean(scale), with `values` seeds x markets and `scale` one per market.

    Every seed plays the same markets, so rows and columns are resampled, each on their own, and never single cells.
    """
    from scipy.stats import bootstrap  # slow to import

    seeds, markets = values.shape
    if values.size == 1 or np.isnan(values).any() or not scale.sum() > 0:
        return np.nan, np.nan

    def ratio(rows: np.ndarray, columns: np.ndarray, axis: int) -> np.ndarray:
        by_market = np.take_along_axis(values[rows].mean(axis=-2), columns, axis=-1)
        return share_of(by_market.sum(axis=-1), scale[columns].sum(axis=-1))

    # SciPy wants two observations or more, and resampling one that is given twice changes nothing.
    indices = [np.arange(max(size, 2)) % size for size in (seeds, markets)]
    batch = max(4_000_000 // values.size, 1)
    ratios = bootstrap(
        indices, ratio, n_resamples=_RESAMPLES, batch=batch, vectorized=True, method="percentile", rng=0
    ).bootstrap_distribution
    # A resample may hold only markets on which doing nothing is optimal; it has no score.
    low, high = np.nanquantile(ratios, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
