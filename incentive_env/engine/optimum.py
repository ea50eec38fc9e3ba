"""The best schedule on the grid, found exactly: first what it earns, and then which of the ties it is."""

import math
from dataclasses import dataclass

import numpy as np

from incentive_env.engine.bounds import HIGH, LOW, Bounding, bounding_for
from incentive_env.engine.search import (
    BEST,
    FLOOR,
    HULL_EARNS,
    MILDEST,
    NEARLY,
    RANGE,
    ROUNDING,
    STACKED,
    WINNER_EARNS,
    Search,
    explore,
)
from incentive_env.engine.state import Markets
from incentive_env.model.arguments import Arguments
from incentive_env.model.ladders import FATIGUE, TURNOUT
from incentive_env.support.compiler.lanes import LANES

# A grid within both of these is searched to the end, however long that takes.
MAX_SCHEDULES = 300_000_000
MAX_RESPONSES = 10**13  # schedules x providers x efforts
# In any other, the work of one call, in units of under a nanosecond. It is counted, so it is alike on every machine.
MAX_WORK = 8 * 10**9

_WORK_BETWEEN_RETURNS = 10**8
# The outcomes of the efforts that the principal wants are cut first; and responses matter more than pay.
_WANTED_EFFORT_FAVOUR, _UTILITY_OVER_PAY = 12.0, 2.0


class GridTooLargeError(ValueError):
    """The search for the exact optimum would take too long."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best schedule and its reward, with each outcome's range over all schedules that are nearly as good."""

    schedule: np.ndarray
    reward: float
    lowest: np.ndarray
    highest: np.ndarray


def is_always_solved(arguments: Arguments) -> bool:
    """Whether the grid is small enough that no limit is set on the search's work."""
    return arguments.grid.size <= min(MAX_SCHEDULES, MAX_RESPONSES // (arguments.providers * arguments.efforts))


class Solver:
    """Searches a batch of one in whatever state it is, and overwrites its scratch. All its searches share one limit."""

    def __init__(self, arguments: Arguments, markets: Markets) -> None:
        self._markets, self._grid = markets, arguments.grid
        outcomes, blocks = arguments.outcomes, markets.costs.shape[1]
        bounding = bounding_for(markets)
        self._work_left = math.inf if is_always_solved(arguments) else MAX_WORK
        # No value or bound is off by more than this, for each unit of what a provider can earn.
        self._rounding = np.finfo(float).eps * (outcomes + blocks)
        self._stakes = arguments.stakes
        self._whole_grid = np.array([[0] * outcomes, [self._grid.top] * outcomes])
        self._search = Search(
            bounding=bounding,
            boxes=np.zeros((64, 2, outcomes), np.int64),
            bounds=np.zeros(64),
            counts=np.zeros(2, np.int64),
            marks=np.zeros(5),
            winner=np.zeros(outcomes, np.int64),
            hull=np.zeros((2, outcomes), np.int64),
            leverage=np.zeros((outcomes, self._grid.top + 1)),
        )

    def best(self, prices: np.ndarray, guess: np.ndarray | None = None, tolerance: float = 0) -> np.ndarray:
        """The indices of a schedule that earns the most, with the ladders' drivers at these `prices`.

        A good `guess` shortens the search. `mildest` and `range` may follow.
        """
        search, marks = self._search, self._search.marks
        search.bounding.prices[:], search.leverage[:] = prices, _leverage(self._markets, prices[FATIGUE])
        marks[ROUNDING] = self._rounding * (self._stakes + np.abs(prices).sum())
        marks[NEARLY] = tolerance + self._grid.tie + marks[ROUNDING]
        marks[[FLOOR, WINNER_EARNS, HULL_EARNS]] = -np.inf
        if guess is not None:
            self._explore(BEST, np.array([guess, guess]))
        self._explore(BEST, self._whole_grid)
        self._most, self._near = float(marks[WINNER_EARNS]), self._search.hull.copy()
        return search.winner.copy()

    @property
    def rounding(self) -> float:
        """How far off what a schedule earns may be, at the last prices."""
        return float(self._search.marks[ROUNDING])

    def mildest(self) -> tuple[np.ndarray, float]:
        """Of the schedules that tie with the best, the one with the least incentive in all; and what it earns."""
        self._search.marks[FLOOR] = self._most - self._grid.tie
        self._explore(MILDEST, self._near)
        return self._search.winner.copy(), float(self._search.marks[WINNER_EARNS])

    def range(self, tolerance: float) -> np.ndarray:
        """The smallest box that holds every schedule within `tolerance` of the best."""
        self._search.marks[FLOOR] = self._most - tolerance - self._grid.tie
        self._search.hull[:] = self._search.winner
        self._explore(RANGE, self._near)
        return self._search.hull.copy()

    def _explore(self, goal: int, box: np.ndarray) -> None:
        self._search.boxes[0], self._search.counts[:] = box, (1, 0)
        work_per_box = _work_per_box(self._markets, self._search.bounding)
        while stacked := self._search.counts[STACKED]:
            if self._work_left < 0:
                raise GridTooLargeError(
                    f"the grid holds about 10^{math.log10(self._grid.size):.1f} schedules, and the search for the "
                    "optimum passed its limit: use fewer outcomes, a coarser resolution or a narrower incentive_range"
                )
            if stacked == len(self._search.boxes):
                boxes, bounds = (np.concatenate([each, each]) for each in (self._search.boxes, self._search.bounds))
                self._search = self._search._replace(boxes=boxes, bounds=bounds)
            most = max(_WORK_BETWEEN_RETURNS // work_per_box, 1)
            self._work_left -= work_per_box * explore(self._markets, self._search, goal, most)


def find_optimum(arguments: Arguments, markets: Markets, tolerance: float) -> Optimum:
    """The best schedule for one round, in a batch of one."""
    solver, incentives = Solver(arguments, markets), arguments.incentives
    solver.best(np.zeros(2), tolerance=tolerance)
    box = solver.range(tolerance)
    indices, reward = solver.mildest()
    return Optimum(incentives[indices], reward, incentives[box[LOW]], incentives[box[HIGH]])


def _work_per_box(markets: Markets, bounding: Bounding) -> int:
    """A fixed part, a part for the tables of the box, and a part for each block that has a provider present."""
    rules, (_, efforts, outcomes) = markets.rules, markets.rules.outcome_probs.shape
    blocks = np.count_nonzero(rules.seated[::LANES] < rules.present[markets.rungs[0, TURNOUT]])
    return int(100 + outcomes * (20 + bounding.leads.size // LANES) + blocks * efforts * (4 + len(bounding.rivals)))


def _leverage(markets: Markets, effort_price: float) -> np.ndarray:
    """Outcomes x points: how much an incentive matters, to providers and in what it costs. It only guides the cuts."""
    rules, utility = markets.rules, markets.utility[0].mean(axis=0)
    felt = (utility - utility[0]) / (utility[-1] - utility[0] or 1)
    efforts = rules.effort_values[:-1]
    chance = markets.chance[0, :, :, : len(efforts)].mean(axis=0)
    per_provider = rules.providers / rules.present[markets.rungs[0, TURNOUT]]
    wanted = rules.outcome_weight * rules.outcome_values @ chance + effort_price * per_provider * efforts
    favour = _WANTED_EFFORT_FAVOUR ** ((wanted - wanted.min()) / (np.ptp(wanted) or 1))
    return np.outer(chance @ favour + np.finfo(float).eps, _UTILITY_OVER_PAY * felt + np.linspace(0, 1, len(utility)))
