"""A batch of markets behind checked calls. Each environment is a thin layer over one."""

import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from incentive_env import build, kernel
from incentive_env.config import Arguments
from incentive_env.market import Market
from incentive_env.state import SHIFTS, STEPS

RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


def make_action_space(outcomes: int, action_mode: str) -> spaces.Space:
    if action_mode == "adjust":
        return spaces.Discrete(2 * outcomes + 1)
    return spaces.Box(-1, 1, (outcomes,), np.float32)


def make_observation_space(outcomes: int, levels: int, observation_mode: str) -> spaces.Space:
    if observation_mode == "level":
        return spaces.Discrete(levels)
    low = np.append(np.repeat([0, -1, 0, -1], outcomes), 0).astype(np.float32)
    return spaces.Box(low, np.ones_like(low), dtype=np.float32)


def checked_render_mode(render_mode: Any) -> str | None:
    if render_mode is not None and render_mode not in RENDER_METADATA["render_modes"]:
        raise ValueError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
    return render_mode


class Batch:
    """`count` markets. With no count it is a single market, whose actions have no leading axis."""

    def __init__(self, arguments: Arguments, count: int | None = None) -> None:
        self.arguments = arguments
        self.markets = build.build_markets(arguments, count or 1)
        self.action_space = make_action_space(arguments.outcomes, arguments.action_mode)
        self.observation_space = make_observation_space(
            arguments.outcomes, arguments.levels, arguments.observation_mode
        )
        self.observes_level = arguments.observation_mode == "level"
        self.everyone = np.ones(count or 1, bool)
        self.started = False
        self._adjusts = arguments.action_mode == "adjust"
        self._action_shape = (() if count is None else (count,)) + (() if self._adjusts else (arguments.outcomes,))
        self._actions = np.zeros((count or 1, 1 if self._adjusts else arguments.outcomes))
        self._ground_truth: dict[int, tuple[int, Market]] = {}

    def reset(self, chosen: np.ndarray, generators: Iterable[np.random.Generator]) -> None:
        """Start an episode in each of the markets whose indices are `chosen`, with a key from its generator."""
        self.markets.keys[chosen] = [build.episode_key(generator) for generator in generators]
        kernel.reset(self.markets, np.ascontiguousarray(chosen, np.int64))
        self.started = True
        self._ground_truth.clear()

    def step(self, actions: Any, playing: np.ndarray, play: Any = kernel.step, *more: np.ndarray) -> None:
        """Play `actions` where `playing` is true. If any of those is invalid, raise `ValueError` and play none."""
        if not self.started:
            raise ResetNeeded("call reset() before step()")
        try:
            array = np.asarray(actions)
        except ValueError:
            raise self._refusal(actions) from None
        if array.shape != self._action_shape or array.dtype.kind not in "fiu":
            raise self._refusal(actions, f"{array.dtype} of shape {array.shape}: ")
        if self._adjusts:
            self._actions[:, 0] = array
        else:
            self._actions[...] = array
        invalid = play(self.markets, self._actions, playing, *more)
        if invalid >= 0:
            where = f" in market {invalid}" if len(playing) > 1 else ""
            raise self._refusal(self._actions[invalid].squeeze().tolist(), after=where)

    def observations(self) -> np.ndarray:
        return (self.markets.performance_level if self.observes_level else self.markets.history).copy()

    def only_observation(self) -> Any:
        """The observation of a single market."""
        return self.markets.performance_level[0] if self.observes_level else self.markets.history[0].copy()

    def only_result(self) -> tuple[float, dict[str, Any]]:
        """The reward and the info of a single market's last round."""
        (reward,), (performance,), (cost,), (expected,), (effort,) = self.markets.figures.tolist()
        return reward, {
            "schedule": self.markets.schedules[0].copy(),
            "performance": performance,
            "incentive_cost": cost,
            "expected_reward": expected,
            "mean_effort": effort,
        }

    def market(self, index: int) -> Market:
        """What market `index` will face next. It is one object until a shift, so its optimum is worked out once."""
        if not self.started:
            raise ResetNeeded("call reset() first: it draws the market")
        shifts = self.markets.clock.item(index, SHIFTS)
        if index not in self._ground_truth or self._ground_truth[index][0] != shifts:
            self._ground_truth[index] = shifts, Market.of(self.arguments, self.markets, index)
        return self._ground_truth[index][1]

    def frame(self, index: int) -> np.ndarray:
        """A picture of market `index`."""
        from incentive_env.render import draw_frame  # Only drawing imports matplotlib.

        if not self.started:
            raise ResetNeeded("call reset() before render()")
        markets, arguments = self.markets, self.arguments
        step = markets.clock.item(index, STEPS)
        counts = markets.window[index, :-1, :, 0]
        oldest_first = np.roll(counts, -step, axis=0) / arguments.providers
        return draw_frame(step, markets.schedules[index], oldest_first, arguments.incentive_range)

    def _refusal(self, actions: Any, before: str = "", after: str = "") -> ValueError:
        if self._adjusts:
            allowed = f"a whole number from 0 to {2 * self.arguments.outcomes}"
        else:
            allowed = f"{self.arguments.outcomes} numbers with no NaN"
        if self._action_shape:
            allowed += f" (shape {self._action_shape} in all)"
        return ValueError(f"an action must be {allowed}, not {before}{reprlib.repr(actions)}{after}")
