"""The ground truth that the principal never sees: who responds how, and which schedule is best."""

import threading
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.engine import build, kernel
from incentive_env.engine.optimum import Optimum, find_optimum
from incentive_env.engine.state import COST_FACTOR, Markets
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import named, real_number, whole_number


class Market:
    """One market at one moment. It never changes: an env hands out a new one after each reset or shift.

    `Market(seed=s, **arguments)` is the market that an env with those arguments faces after `reset(seed=s)`.

    >>> market = Market(costs=np.outer([0.1, 0.3, 0.6], np.linspace(0, 1, 7)))
    >>> market.optimum().schedule
    array([-0.5, -0.5, -0.5,  0. ,  0. ,  0. ,  0.1])
    >>> market.respond(market.optimum().schedule)
    array([6, 6, 6])

    A schedule has one incentive per outcome, never falls, and stays within `incentive_range`. It need not lie on
    the grid.
    """

    def __init__(self, seed: int | None = None, **arguments: Any) -> None:
        checked = Arguments.parse(arguments)
        generator = np.random.default_rng(None if seed is None else named("seed", whole_number, seed, 0))
        markets = build.build_markets(checked, 1)
        markets.keys[0] = build.episode_key(generator)
        kernel.reset(markets, np.zeros(1, np.int64))
        self._take(checked, markets, {})

    @classmethod
    def of(cls, arguments: Arguments, markets: Markets, index: int) -> Self:
        """A copy of one market of a batch, as it stands now."""
        market = cls.__new__(cls)
        market._take(arguments, build.snapshot(markets, index), {})
        return market

    @property
    def costs(self) -> np.ndarray:
        """Providers x efforts."""
        return self._markets.traits[0, COST_FACTOR] * build.cost_table(self._markets)

    @property
    def outcome_probs(self) -> np.ndarray:
        """Efforts x outcomes; with more than one provider type, types x efforts x outcomes."""
        probs = self._markets.chance[0, :, :, : self.arguments.efforts].transpose(0, 2, 1).copy()
        return probs[0] if len(probs) == 1 else probs

    @property
    def provider_types(self) -> np.ndarray:
        return build.provider_types(self.arguments).copy()

    @property
    def traits(self) -> dict[str, float]:
        """What drift has made of the market: the factors on costs and on effectiveness, and the shift of `offset`."""
        return dict(zip(("costs", "effectiveness", "offset"), self._markets.traits[0].tolist(), strict=True))

    def respond(self, schedule: ArrayLike) -> np.ndarray:
        """Each provider's effort index, or -1 where it declines."""
        checked = self.arguments.grid.checked(schedule, (1,))
        with self._scratch_lock:
            kernel.assess(self._markets, checked, np.empty(1))
            efforts = self._markets.scratch.efforts[build.seat_of_provider(self._markets.rules)].astype(np.int64)
        return np.where(efforts == self.arguments.efforts, -1, efforts)

    @overload
    def expected_reward(self, schedule: list[float] | tuple[float, ...]) -> float: ...
    @overload
    def expected_reward(self, schedule: ArrayLike) -> Any: ...
    def expected_reward(self, schedule: ArrayLike) -> Any:
        """The exact mean reward of a schedule, or an array of them for a table with a schedule in each row."""
        checked = self.arguments.grid.checked(schedule, (1, 2))
        rewards = np.empty(len(checked))
        with self._scratch_lock:
            kernel.assess(self._markets, checked, rewards)
        return rewards if np.ndim(schedule) == 2 else float(rewards[0])

    def optimum(self, tolerance: float = 0) -> Optimum:
        """The best schedule on the grid. Among rewards within 1e-12, the least incentive in all wins, then the first.

        Its `lowest` and `highest` give each outcome's range over all schedules within `tolerance` of the best.
        A grid that is too large to search raises `GridTooLargeError`, a `ValueError`, at once.
        """
        tolerance = named("tolerance", real_number, tolerance, 0)
        with self._scratch_lock:
            if tolerance not in self._optima:
                self._optima[tolerance] = find_optimum(self._markets, tolerance)
        kept = self._optima[tolerance]
        return Optimum(kept.schedule.copy(), kept.reward, kept.lowest.copy(), kept.highest.copy())

    def _take(self, arguments: Arguments, markets: Markets, optima: dict[float, Optimum]) -> None:
        self.arguments, self._markets, self._optima = arguments, markets, optima
        self._scratch_lock = threading.Lock()  # The kernel releases the GIL.

    def __getstate__(self) -> tuple[Arguments, Markets, dict[float, Optimum]]:
        return self.arguments, self._markets, self._optima

    def __setstate__(self, state: tuple[Arguments, Markets, dict[float, Optimum]]) -> None:
        self._take(*map(build.owned, state))

    def __copy__(self) -> Self:
        return self
