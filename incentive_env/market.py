"""The ground truth that the principal never sees: who responds how, and which schedule is best."""

import copy
import dataclasses
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.contracts import solve
from incentive_env.contracts.setting import Contract, Setting
from incentive_env.engine import build, long_run
from incentive_env.engine.crew import Crew
from incentive_env.engine.long_run import LongRunOptimum, Solution
from incentive_env.engine.optimum import Optimum, find_optimum
from incentive_env.engine.state import ASSESSED_REWARD, Markets
from incentive_env.explaining.explanation import Explanation, explain
from incentive_env.model.arguments import Arguments
from incentive_env.model.describing import described, takes_arguments
from incentive_env.model.ladders import LADDERS, TURNOUT
from incentive_env.support.checks import named, real_number, whole_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rungs = tuple[int, int]


@dataclasses.dataclass
class _Shared:
    """What a market has in common in all its states: its arrays, and what has been worked out from them."""

    markets: Markets  # a batch of one, whose rungs each call sets
    optima: dict[tuple[Rungs, float], Optimum] = dataclasses.field(default_factory=dict)
    solution: Solution | None = None
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)  # The kernel releases the GIL.

    def __reduce__(self) -> tuple[Any, ...]:
        return _owned, (self.markets, self.optima, self.solution)


def _owned(markets: Markets, optima: dict[tuple[Rungs, float], Optimum], solution: Solution | None) -> _Shared:
    return _Shared(build.owned(markets), optima, solution)


@takes_arguments
class Market:
    """One market at one moment. It never changes: an env hands out a new one whenever its own market does.

    `Market(seed=s, **arguments)` is the market that an env with those arguments faces after `reset(seed=s)`.

    >>> market = Market(costs=np.outer([0.1, 0.3, 0.6], np.linspace(0, 1, 7)))
    >>> market.optimum().schedule
    array([-0.5, -0.5, -0.5,  0. ,  0. ,  0. ,  0.1])
    >>> market.respond(market.optimum().schedule)
    array([6, 6, 6])

    A schedule has one incentive per outcome, stays within `incentive_range`, and never falls unless `monotone` is
    False. It need not lie on the grid.
    """

    def __init__(self, seed: int | None = None, **arguments: Any) -> None:
        checked = Arguments.parse(arguments)
        generator = np.random.default_rng(None if seed is None else named("seed", whole_number, seed, 0))
        markets = build.build_markets(checked, 1)
        markets.keys[0] = build.episode_key(generator)
        Crew(markets).restart(np.zeros(1, np.int64))
        self._take(checked, _Shared(markets), markets.rungs[0].tolist())

    @classmethod
    def of(cls, arguments: Arguments, markets: Markets, index: int) -> Self:
        """A copy of one market of a batch, as it stands now."""
        return cls.__new__(cls)._take(arguments, _Shared(build.snapshot(markets, index)), markets.rungs[index].tolist())

    @property
    def costs(self) -> np.ndarray:
        """Providers x efforts, with drift and fatigue as they stand."""
        with self._in_state() as markets:
            return build.cost_factor(markets) * build.cost_table(markets)

    @property
    def outcome_probs(self) -> np.ndarray:
        """Efforts x outcomes; with more than one provider type, types x efforts x outcomes."""
        return _by_type(self._shared.markets.chance[0, :, :, : self.arguments.efforts].transpose(0, 2, 1))

    @property
    def quality_edges(self) -> np.ndarray | None:
        """The qualities that part the outcomes, with a row for each type if there are several; or None."""
        edges = self.arguments.edges
        return None if edges is None else _by_type(edges)

    @property
    def provider_types(self) -> np.ndarray:
        return build.provider_types(self.arguments).copy()

    @property
    def traits(self) -> dict[str, float]:
        """What drift has made of the market: the factors on costs and on effectiveness, and the shift of `offset`."""
        return dict(zip(("costs", "effectiveness", "offset"), self._shared.markets.traits[0].tolist(), strict=True))

    @property
    def state(self) -> dict[str, int]:
        """The rung of each ladder. One that is off has the one rung 0."""
        return dict(zip(LADDERS, self._rungs, strict=True))

    def in_state(self, turnout: int, fatigue: int) -> Self:
        """The same market on other rungs."""
        tops = (self.arguments.rungs - 1 if getattr(self.arguments, ladder) else 0 for ladder in LADDERS)
        asked = zip(LADDERS, (turnout, fatigue), tops, strict=True)
        rungs = [named(ladder, whole_number, rung, 0, top) for ladder, rung, top in asked]
        return type(self).__new__(type(self))._take(self.arguments, self._shared, rungs)

    def respond(self, schedule: ArrayLike) -> np.ndarray:
        """Each provider's effort index, or -1 where it declines or is absent."""
        rows = self.arguments.grid.checked(schedule)
        with self._in_state() as markets:
            long_run.assess(markets, rows)
            return _efforts(markets)

    @overload
    def expected_reward(self, schedule: list[float] | tuple[float, ...]) -> float: ...
    @overload
    def expected_reward(self, schedule: ArrayLike) -> Any: ...
    def expected_reward(self, schedule: ArrayLike) -> Any:
        """The exact mean reward of a schedule in this round, or one for each row of a table of schedules."""
        return _one_or_all(self._assess(schedule)[:, ASSESSED_REWARD].copy(), schedule)

    def long_run_reward(self, schedule: ArrayLike) -> Any:
        """What a schedule earns per step if it is played for ever and nothing shifts; or each row of a table."""
        if not self.arguments.has_ladders:
            return self.expected_reward(schedule)
        rows = self.arguments.grid.checked(schedule, (1, 2))
        with self._in_state() as markets:
            return _one_or_all(long_run.States(markets).steady_rewards(rows), schedule)

    def optimum(self, tolerance: float = 0) -> Optimum:
        """The best schedule on the grid for this round. Among tied rewards, the least incentive wins, then the first.

        Its `lowest` and `highest` give each outcome's range over all schedules within `tolerance` of the best.
        A search that would take too long raises `GridTooLargeError`, a `ValueError`.
        """
        key = self._rungs, named("tolerance", real_number, tolerance, 0)
        with self._in_state() as markets:
            if key not in self._shared.optima:
                self._shared.optima[key] = find_optimum(self.arguments, markets, key[1])
        return copy.deepcopy(self._shared.optima[key])

    def long_run_optimum(self) -> LongRunOptimum:
        """The policy that earns the most per step in the long run: a schedule for each state of the ladders."""
        return copy.deepcopy(self._solution().optimum)

    def regret(self, schedule: ArrayLike) -> Any:
        """What playing a schedule now loses against the long-run optimum, or one for each row of a table.

        That counts the state which it leaves behind. It is never negative for a schedule on the grid.
        """
        found, solution = self._assess(schedule), self._solution()
        regrets = solution.most[self._rungs] - long_run.earnings(found, solution.prices[self._rungs])
        return _one_or_all(np.where(np.abs(regrets) <= solution.tie, 0.0, regrets), schedule)

    def explain(self, schedule: ArrayLike) -> Explanation:
        """The efforts, outcomes and earnings that a schedule should give in this round. It prints as a table."""
        (checked,) = self.arguments.grid.checked(schedule)
        with self._in_state() as markets:
            return explain(markets, checked)

    def plot(self, schedule: ArrayLike | None = None) -> "Figure":
        """A picture of what `explain` gives for a schedule, beside the same for the optimum.

        With a ladder, that is the long-run optimum's schedule for this state, wherever there is one.
        """
        from incentive_env.explaining.picture import draw_explanations  # Only drawing imports matplotlib.

        shown = {} if schedule is None else {"your schedule": self.explain(schedule)}
        if self.arguments.has_ladders and not self.arguments.shift_rate:
            shown["long-run optimum"] = self.explain(self.long_run_optimum().schedules[self._rungs])
        else:
            shown["optimum"] = self.explain(self.optimum().schedule)
        return draw_explanations(shown)

    def best_contract(self, kind: str = "any") -> Contract:
        """The best schedule of a kind, on the grid or off it, under linear utility and with ties for the principal.

        "any" and "monotone" are for one provider. "linear" pays a share of the outcome's value, and "threshold" one
        bonus from some outcome up; these two are for any number. Among equally good contracts, the least pay wins.
        """
        return solve.best_contract(self._setting(), kind)

    def cheapest_contract(self, effort: int, kind: str = "any", minimise: str = "pay") -> Contract:
        """For one provider under linear utility, the "any" or "monotone" schedule that makes `effort` its best choice.

        It has the least expected "pay", or the least "budget", which is its largest payment. A tie goes to `effort`.
        """
        return solve.cheapest_contract(self._setting(), effort, kind, minimise)

    def _setting(self) -> Setting:
        def outcome(schedule: np.ndarray) -> Contract:
            with self._in_state() as markets:
                for_principal = markets._replace(rules=markets.rules._replace(principal_wins_ties=True))
                reward = long_run.assess(for_principal, schedule[None])[0, ASSESSED_REWARD]
                return Contract(schedule, float(reward), _efforts(markets))

        present = self._shared.markets.rules.present[self._rungs[TURNOUT]]
        probs = np.array(self.outcome_probs, ndmin=3)
        return Setting(self.arguments, self.costs[:present], probs, self.provider_types[:present], outcome)

    def _take(self, arguments: Arguments, shared: _Shared, rungs: list[int]) -> Self:
        self.arguments, self._shared, self._rungs = arguments, shared, (rungs[0], rungs[1])
        return self

    @contextmanager
    def _in_state(self) -> Iterator[Markets]:
        with self._shared.lock:
            self._shared.markets.rungs[0] = self._rungs
            yield self._shared.markets

    def _assess(self, schedule: ArrayLike) -> np.ndarray:
        rows = self.arguments.grid.checked(schedule, (1, 2))
        with self._in_state() as markets:
            return long_run.assess(markets, rows)

    def _solution(self) -> Solution:
        if not self.arguments.has_ladders:
            return long_run.without_ladders(self.optimum(), self.arguments.grid.tie)
        if self.arguments.shift_rate > 0:
            raise ValueError(
                "a market with a ladder and a shift_rate above 0 has no exact optimum, and so no regret: "
                "set shift_rate=0, or compare rewards"
            )
        with self._in_state() as markets:
            if self._shared.solution is None:
                self._shared.solution = long_run.solve(self.arguments, markets)
        return self._shared.solution

    def __repr__(self) -> str:
        return described(self, self.arguments, **({"state": self.state} if self.arguments.has_ladders else {}))

    def __copy__(self) -> Self:
        return self


def _efforts(markets: Markets) -> np.ndarray:
    """Each provider's response to the schedule that was last assessed."""
    efforts = markets.scratch.efforts[markets.rules.seats].astype(np.int64)
    return np.where(efforts == markets.rules.outcome_probs.shape[1], -1, efforts)


def _by_type(tables: np.ndarray) -> np.ndarray:
    return (tables[0] if len(tables) == 1 else tables).copy()


def _one_or_all(values: np.ndarray, schedule: ArrayLike) -> Any:
    return values if np.ndim(schedule) == 2 else float(values[0])
