"""The kinds of history and market on which `Advisor` is judged, and their exact answers.

Providers here are simulated apart from the env, since many of them break its rules: they choose with noise, work for
nothing, or respond late.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from incentive_env.model.tables import beta_table

SHIRKERS_TABLE = np.array([[0.5, 0.3, 0.15, 0.05], [0.2, 0.3, 0.3, 0.2], [0.05, 0.15, 0.3, 0.5]])
MONEY = {"outcome_values": (0, 60, 100, 120), "incentive_range": (0, 60), "resolution": 5}

Schedules = Callable[[np.random.Generator, int], np.ndarray]


def scattered(rounds: int, low: float, high: float) -> Schedules:
    """A new random schedule in every round."""
    return lambda rng, outcomes: np.sort(rng.uniform(low, high, (rounds, outcomes)))


def on_grid(rounds: int, low: float, high: float) -> Schedules:
    return lambda rng, outcomes: scattered(rounds, low, high)(rng, outcomes).round(1)


def kept(schedules: int, rounds: int, low: float, high: float) -> Schedules:
    """A few random schedules, each kept for some rounds."""
    return lambda rng, outcomes: on_grid(schedules, low, high)(rng, outcomes).repeat(rounds, axis=0)


def raised(tops: tuple[float, ...], rounds: int, step: float) -> Schedules:
    """One shape of bonus, raised now and then, as a real scheme's is."""

    def schedules(rng: np.random.Generator, outcomes: int) -> np.ndarray:
        shape = np.linspace(0, 1, outcomes) ** rng.uniform(0.8, 2)
        return (np.rint(np.outer(tops, shape) / step) * step).repeat(rounds, axis=0)

    return schedules


@dataclass(frozen=True)
class Kind:
    """By default, the market is that of `IncentiveStandards-v0`, and the advisor has its default rules."""

    schedules: Schedules
    rules: dict[str, Any] = field(default_factory=dict)
    providers: int = 100
    table: np.ndarray = field(default_factory=lambda: beta_table(7, 7, 20))
    utility: Callable[[np.ndarray], np.ndarray] = lambda pay: expit(10 * pay)
    cost_scale: float = 1
    outside_option: float = -np.inf
    choice_noise: float = 0  # the temperature of a logit choice
    zeal: float = 0  # the most that a provider values the top outcome for its own sake
    habit: float = 0  # the weight of the past in the schedule that providers respond to
    laggards: float = 0  # the share who respond to the round before
    shocks: float = 0  # the deviation of each round's own logarithm of costs
    earlier_costs: float = 1  # a factor on costs in the first half of the rounds
    first_costs: float = 1  # and one in the first round, which fades evenly


_RANDOM, _BONUSES = scattered(24, -0.2, 0.3), scattered(24, 0, 0.3)
_SHIRKERS = Kind(_BONUSES, table=SHIRKERS_TABLE, cost_scale=0.5)
_MONEY = Kind(raised((15, 30, 40), 8, 5), MONEY, 60, SHIRKERS_TABLE, lambda pay: pay, cost_scale=60)

KINDS = {
    "24 rounds of bonuses": Kind(_BONUSES),
    "12 random schedules": Kind(scattered(12, -0.2, 0.3)),
    "50 random schedules": Kind(scattered(50, -0.2, 0.3)),
    "200 random schedules": Kind(scattered(200, -0.2, 0.3)),
    "50 on the grid, any fine allowed": Kind(on_grid(50, -0.2, 0.3), {"incentive_range": (-1, 1)}),
    "24 off the grid, within a given range": Kind(_RANDOM, {"incentive_range": (-0.2, 0.3)}),
    "one schedule, never changed": Kind(raised((0.2,), 12, 0.1)),
    "4 schedules, 6 rounds each": Kind(kept(4, 6, 0, 0.4)),
    "rounds outside the range": Kind(scattered(24, -0.6, 0.8), {"incentive_range": (0, 0.2), "resolution": 0.05}),
    "rounds a little outside it": Kind(scattered(24, -0.2, 0.5), {"incentive_range": (0, 0.2), "resolution": 0.05}),
    "15 providers": Kind(_RANDOM, providers=15),
    "1,000 providers": Kind(_RANDOM, providers=1000),
    "an outside option": Kind(_BONUSES, outside_option=0.3),
    "shirkers do fairly well": _SHIRKERS,
    "money": _MONEY,
    "money, with a budget": replace(_MONEY, rules=MONEY | {"budget": 1000}),
    "money, the first cent counts most": replace(_MONEY, utility=lambda pay: 40 * (pay / 40) ** 0.3),
    "costs tripled halfway": Kind(scattered(40, -0.2, 0.3), earlier_costs=1 / 3),
    "costs creep up": Kind(kept(10, 3, 0, 0.4), first_costs=0.6),
    "good and bad weeks": Kind(kept(4, 6, 0, 0.4), shocks=0.3),
    "choice with noise": Kind(_RANDOM, choice_noise=0.08),
    "choice with noise, 4 schedules": Kind(kept(4, 6, 0, 0.4), choice_noise=0.04),
    "work for nothing": Kind(_BONUSES, zeal=0.4),
    "work for nothing, 3 schedules": Kind(raised((0.1, 0.2, 0.3), 8, 0.05), zeal=0.25),
    "habits fade slowly": Kind(_RANDOM, habit=0.5),
    "half respond a round late": Kind(_RANDOM, laggards=0.5),
    "habits, 4 schedules": Kind(kept(4, 6, 0, 0.4), habit=0.6),
}


class Scheme:
    """One market of a kind, and its history."""

    def __init__(self, kind: Kind, seed: int) -> None:
        self.kind, self.rng = kind, np.random.default_rng(seed)
        efforts, self.outcomes = kind.table.shape
        scale, fixed, curvature = self.rng.uniform((0, 0, 0.2), (kind.cost_scale, 1, 2), (kind.providers, 3)).T[
            ..., None
        ]
        self.costs = scale * (fixed + (1 - fixed) * np.linspace(0, 1, efforts) ** (1 / curvature))
        self.zeal = self.rng.uniform(0, kind.zeal, (kind.providers, 1))
        self.values = np.array(kind.rules.get("outcome_values", np.linspace(0, 1, self.outcomes)))
        self.schedules = kind.schedules(self.rng, self.outcomes)
        self.counts = self._play()

    def shares(self, schedule: np.ndarray) -> np.ndarray:
        """In today's market, once providers are used to the schedule. Those who decline come last."""
        factors = np.exp(self.kind.shocks * np.array([-1.28, -0.52, 0, 0.52, 1.28])) if self.kind.shocks else [1]
        return np.mean([self._chances(schedule, factor) for factor in factors], axis=(0, 1))

    def reward(self, schedule: np.ndarray) -> float:
        cost_weight = 1 if "outcome_values" in self.kind.rules else 0.5
        return float(self.shares(schedule)[:-1] @ (self.values - cost_weight * np.abs(schedule)))

    def spend(self, schedule: np.ndarray) -> float:
        return float(self.kind.providers * self.shares(schedule)[:-1] @ schedule.clip(0))

    def _chances(self, schedule: np.ndarray, cost_factor: float) -> np.ndarray:
        """Providers x (outcomes + 1)."""
        kind = self.kind
        worth = kind.table @ kind.utility(schedule) + self.zeal * (kind.table @ np.linspace(0, 1, self.outcomes))
        worth = worth - cost_factor * self.costs
        choices = softmax(worth / (kind.choice_noise or 1e-12), axis=1)
        declines = worth.max(axis=1, keepdims=True) < kind.outside_option
        return np.hstack([choices @ kind.table * ~declines, declines])

    def _play(self) -> np.ndarray:
        kind, rounds = self.kind, len(self.schedules)
        factors = np.geomspace(kind.first_costs, 1, rounds) * np.exp(self.rng.normal(0, kind.shocks, rounds))
        factors[: rounds // 2] *= kind.earlier_costs
        late = np.arange(kind.providers)[:, None] < kind.laggards * kind.providers
        felt, counts = self.schedules[0], []
        for schedule, factor in zip(self.schedules, factors, strict=True):
            before, felt = felt, kind.habit * felt + (1 - kind.habit) * schedule
            chances = np.where(late, self._chances(before, factor), self._chances(felt, factor))
            counts.append(self.rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).sum(axis=0))
        return np.array(counts)
