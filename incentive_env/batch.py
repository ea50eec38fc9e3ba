"""A batch of markets behind checked calls. Each environment is a thin layer over one."""

import math
import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from incentive_env.engine import build
from incentive_env.engine.crew import Crew
from incentive_env.engine.state import SHIFTS, STEPS
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments
from incentive_env.model.observations import observation_space


class Batch:
    """Markets under the same arguments. `shape` is `(count,)`, or `()` for one whose actions have no leading axis."""

    def __init__(
        self, arguments: Arguments, shape: tuple[int, ...], threads: int = 1, providers_are_agents: bool = False
    ) -> None:
        count = math.prod(shape)
        self.arguments = arguments
        self.markets = build.build_markets(arguments, count)
        if providers_are_agents:
            self.markets = build.with_agents(self.markets)
        self.action_space = arguments.grid.action_space(arguments.action_mode)
        self.observation_space = observation_space(arguments.grid, arguments.levels, arguments.observation_mode)
        self.observes_level = arguments.observation_mode == "level"
        self.everyone = np.ones(count, bool)
        self.started = False
        self._threads = threads
        self._adjusts = arguments.action_mode == "adjust"
        self._action_shape = shape + (() if self._adjusts else (arguments.outcomes,))
        self._ground_truth: dict[int, tuple[int, Market]] = {}
        self._take_views()

    def _take_views(self) -> None:
        """Make all that looks at the markets' arrays. A copy of that would not look at the copies of the arrays."""
        self._crew = Crew(self.markets, self._threads)
        self._actions_as_given = self._crew.actions.reshape(self._action_shape)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_crew": None}  # Threads cannot be copied.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: build.owned(value) for name, value in state.items()})
        self._take_views()

    def reset(self, chosen: np.ndarray, generators: Iterable[np.random.Generator]) -> None:
        """Start an episode in each of the markets whose indices are `chosen`, with a key from its generator."""
        keys = [build.episode_key(generator) for generator in generators]
        self.started = False  # in case Ctrl-C comes
        self._ground_truth.clear()
        self.markets.keys[chosen] = keys
        self._crew.restart(chosen)
        self.started = True

    def step(self, actions: Any, playing: np.ndarray | None = None) -> None:
        """Play `actions`, everywhere or where `playing` is true. A bad one raises `ValueError`, and none is played."""
        if not self.started:
            raise ResetNeeded("call reset() before step()")
        try:
            array = np.asarray(actions)
        except ValueError:
            raise self._refusal(actions) from None
        if array.shape != self._action_shape or array.dtype.kind not in "fiu":
            raise self._refusal(actions, f"{array.dtype} of shape {array.shape}: ")
        self._actions_as_given[...] = array
        try:
            invalid = self._crew.step(playing)
        except BaseException:
            self.started = self._crew.cut_short is None
            raise
        if invalid >= 0:
            where = f" in market {invalid}" if len(self.everyone) > 1 else ""
            raise self._refusal(self._crew.actions[invalid].squeeze().tolist(), after=where)

    def close(self) -> None:
        """End any threads. Another step would start them again."""
        self._crew.close()

    def observations(self) -> np.ndarray:
        return (self.markets.performance_level if self.observes_level else self.markets.history).copy()

    def market(self, index: int) -> Market:
        """What market `index` will face next. Until a shift, its optima are worked out once."""
        if not self.started:
            raise ResetNeeded("call reset() first: it draws the market")
        shifts = self.markets.clock.item(index, SHIFTS)
        shifts_then, market = self._ground_truth.get(index, (None, None))
        if market is None or shifts != shifts_then:
            market = Market.of(self.arguments, self.markets, index)
        elif (rungs := self.markets.rungs[index].tolist()) != list(market.state.values()):
            market = market.in_state(*rungs)
        self._ground_truth[index] = shifts, market
        return market

    def _refusal(self, actions: Any, before: str = "", after: str = "") -> ValueError:
        if self._adjusts:
            allowed = f"a whole number from 0 to {2 * self.arguments.outcomes}"
        else:
            allowed = f"{self.arguments.outcomes} numbers with no NaN"
        if self._action_shape:
            allowed += f" (shape {self._action_shape} in all)"
        return ValueError(f"an action must be {allowed}, not {before}{reprlib.repr(actions)}{after}")


class Single(Batch):
    """A batch of one, whose results are plain values."""

    def __init__(self, arguments: Arguments, providers_are_agents: bool = False) -> None:
        super().__init__(arguments, (), providers_are_agents=providers_are_agents)

    def _take_views(self) -> None:
        super()._take_views()
        markets = self.markets
        self._history, self._schedule, self._results = markets.history[0], markets.schedules[0], markets.results[:, 0]
        self._clock, self._horizon = markets.clock[0], self.arguments.horizon

    def start(self, generator: np.random.Generator) -> None:
        self.reset(np.zeros(1, np.int64), [generator])

    def result(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The last round, as Gymnasium's `step` returns it."""
        observation = self.markets.performance_level[0] if self.observes_level else self._history.copy()
        reward, performance, incentive_cost, expected_reward, mean_effort = self._results.tolist()
        info = {
            "schedule": self._schedule.copy(),
            "performance": performance,
            "incentive_cost": incentive_cost,
            "expected_reward": expected_reward,
            "mean_effort": mean_effort,
        }
        return observation, reward, False, self._clock.item(STEPS) >= self._horizon, info
