"""The planner's picture of one round: a crowd of prototype providers, every part of which is learned.

A prototype picks among efforts, or declines, by a softmax of

    keenness * expected utility / hardship  -  cost,

where *hardship* is the hidden factor on all costs. A table gives each effort's outcomes.
The utility of no incentive is 0, and so is the cost of the least effort. What the best choice is worth is a *surplus*,
and a prototype is content if that makes up for a fixed cost, which is log-logistic.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from incentive_env.model.schedules import Grid

PROTOTYPES, EFFORTS = 48, 7

# A *response* is the share of those present at each outcome, and then the share who are content.
OUTCOMES, CONTENT = slice(-1), -1

_KNOTS_A_SIDE = 14
_FIXED_COST_SHAPE = 2.5
_LEAST_SURPLUS = 0.02  # so that it has a logarithm
_NEGLIGIBLE = -30  # a logarithm; far below it, floats turn slow


class Providers(NamedTuple):
    """What must be positive is held as its logarithm, and what must sum to 1 as its logits."""

    slopes: np.ndarray  # of the utility, on each piece
    outside: np.ndarray  # the utility of declining
    table: np.ndarray  # efforts x outcomes
    cost_steps: np.ndarray  # (efforts - 1) x prototypes: what each effort costs more than the one below
    # The rest have an entry for each prototype.
    keenness: np.ndarray
    reluctance: np.ndarray  # what taking part at all costs, against declining
    fixed_cost: np.ndarray  # its median, as a utility
    weights: np.ndarray

    @classmethod
    def first_guess(cls, grid: Grid, rng: np.random.Generator) -> "Providers":
        """More money matters less and less, more effort gives better outcomes, and costs are of all shapes."""
        knots, efforts = _knots(grid), np.linspace(0, 1, EFFORTS)
        misses = np.linspace(0, 1, grid.outcomes) - efforts[:, None]
        width = 0.15 + 0.3 / grid.outcomes**2
        costs = efforts[:, None] ** np.exp(rng.uniform(-0.7, 1.4, PROTOTYPES))
        return cls(
            slopes=-np.log(0.6 + 1.5 * np.abs(knots[1:] + knots[:-1])),
            outside=np.array([-0.5]),
            table=-0.5 * (misses / width) ** 2,
            cost_steps=np.log(12 * np.diff(costs, axis=0) + 0.4),
            keenness=rng.normal(4, 0.8, PROTOTYPES),
            reluctance=rng.normal(2.5, 1, PROTOTYPES),
            fixed_cost=rng.normal(-1.5, 0.5, PROTOTYPES),
            weights=np.zeros(PROTOTYPES),
        )

    @property
    def mix(self) -> np.ndarray:
        """Each prototype's share of the crowd."""
        return softmax(self.weights)


class Responses:
    """How the crowd responds in some cases, each a schedule (a row of grid indices) and a log hardship.

    The large arrays are choices x prototypes x cases. The last choice is to decline.
    """

    def __init__(
        self, providers: Providers, grid: Grid, schedules: np.ndarray, hardship: np.ndarray, may_decline: bool
    ) -> None:
        self._of = of = Providers(*(part.astype(np.float32) for part in providers))
        self._pieces, self._schedules = _pieces(grid), schedules.T
        self._table, self._mix, self._ease = softmax(of.table, axis=1), of.mix, np.exp(-hardship, dtype=np.float32)
        self._felt = (np.exp(of.slopes) @ self._pieces)[self._schedules] * self._ease
        self._worth = np.vstack([self._table @ self._felt, of.outside * self._ease])

        values = np.exp(of.keenness)[:, None] * self._worth[:, None]
        values[1:-1] -= np.exp(of.cost_steps).cumsum(axis=0)[..., None]
        values[-1] += np.exp(of.reluctance)[:, None] if may_decline else -np.inf
        best = values.max(axis=0)
        values -= best
        self._choices = np.exp(np.maximum(values, _NEGLIGIBLE, out=values), out=values)
        total = self._choices.sum(axis=0)
        self._choices /= total
        self._efforts = self._mix @ self._choices[:-1]

        self._surplus = np.maximum(best + np.log(total), _LEAST_SURPLUS)
        log_odds = _FIXED_COST_SHAPE * (np.log(self._surplus) - (of.keenness + of.fixed_cost)[:, None])
        self._pleased = (1 + np.tanh(log_odds / 2)) / 2
        self._content = self._pleased * (1 - self._choices[-1])

    def mean(self) -> np.ndarray:
        """Cases x response, over the whole crowd."""
        return np.column_stack([self._efforts.T @ self._table, self._mix @ self._content]).astype(np.float64)

    def of_each(self) -> np.ndarray:
        """Cases x response x prototypes."""
        shares = np.tensordot(self._table, self._choices[:-1], (0, 0))
        return np.concatenate([shares, self._content[None]]).transpose(2, 0, 1)

    def gradient(self, by_mean: np.ndarray) -> tuple[Providers, np.ndarray]:
        """From a gradient by `mean()`, that by the providers and that by each case's log hardship.

        It retraces `__init__` backwards. Each `by_x` is the gradient by x.
        """
        of, choices, table, mix = self._of, self._choices, self._table, self._mix
        by_shares, by_content = by_mean[:, OUTCOMES].astype(np.float32), by_mean[:, CONTENT].astype(np.float32)
        by_log_surplus = _FIXED_COST_SHAPE * mix[:, None] * by_content * self._content * (1 - self._pleased)
        by_fixed_cost = -by_log_surplus.sum(axis=1)

        by_values = np.empty_like(choices)  # At first, by the choices of a prototype that made up the whole crowd.
        by_values[:-1], by_values[-1] = (table @ by_shares.T)[:, None], -self._pleased * by_content
        average = np.einsum("epc,epc->pc", choices, by_values)
        by_mix = (average + self._pleased * by_content).sum(axis=1)
        by_values -= average
        by_values *= mix[:, None]
        by_values += by_log_surplus / self._surplus * (self._surplus > _LEAST_SURPLUS)
        by_values *= choices

        by_costs, by_worth = -np.einsum("epc->ep", by_values), np.exp(of.keenness) @ by_values
        by_table = self._efforts @ by_shares + by_worth[:-1] @ self._felt.T
        by_felt = table.T @ by_worth[:-1]
        by_utility = np.bincount(self._schedules.ravel(), (by_felt * self._ease).ravel(), self._pieces.shape[1])
        by_providers = Providers(
            slopes=np.exp(of.slopes) * (self._pieces @ by_utility),
            outside=by_worth[-1:] @ self._ease,
            table=table * (by_table - (table * by_table).sum(axis=1, keepdims=True)),
            cost_steps=np.exp(of.cost_steps) * by_costs[-2:0:-1].cumsum(axis=0)[::-1],
            keenness=np.exp(of.keenness) * (by_values @ self._worth[..., None]).sum(axis=(0, 2)) + by_fixed_cost,
            reluctance=-np.exp(of.reluctance) * by_costs[-1],
            fixed_cost=by_fixed_cost,
            weights=mix * (by_mix - mix @ by_mix),
        )
        return by_providers, -(by_worth * self._worth).sum(axis=0)


def _knots(grid: Grid) -> np.ndarray:
    """Where the utility may bend, in units of the largest incentive: densest near 0, where cheap schedules differ."""
    spread = np.linspace(-1, 1, 2 * _KNOTS_A_SIDE + 1)
    return grid.incentives[np.unique(grid.indices_of(grid.largest * spread * np.abs(spread)))] / grid.largest


@lru_cache(maxsize=8)
def _pieces(grid: Grid) -> np.ndarray:
    """Pieces x grid points: how much of each piece lies between 0 and the point, with the point's sign."""
    starts, ends = _knots(grid)[:-1, None], _knots(grid)[1:, None]
    return (np.clip(grid.incentives / grid.largest, starts, ends) - np.clip(0, starts, ends)).astype(np.float32)
