"""The native vector env as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from incentive_env.model.arguments import Arguments
from incentive_env.vector import IncentiveVectorEnv


class SB3VecEnv(VecEnv):
    """Many markets for Stable-Baselines3, stepped in one compiled call.

    >>> envs = SB3VecEnv("incentive_env:IncentiveStandards-v0", num_envs=8, providers=50)
    >>> envs.reset().shape
    (8, 29)

    `arguments` go to the env. With `infos=False` an info holds only what SB3 needs at an episode's end, which saves
    building a dictionary of figures per market and step.
    """

    _reward_unit = 1.0

    def __init__(self, env_id: str, num_envs: int = 1, infos: bool = True, **arguments: Any) -> None:
        if "autoreset_mode" in arguments:
            raise ValueError("autoreset_mode cannot be set: Stable-Baselines3 needs same-step resets")
        self._adopt(gymnasium.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments), infos)

    @classmethod
    def of(
        cls, arguments: Arguments, num_envs: int, max_episode_steps: int | None = None, reward_unit: float = 1.0
    ) -> Self:
        """The markets of arguments that have been parsed, with `infos=False` and rewards divided by `reward_unit`."""
        adapter = cls.__new__(cls)
        adapter._reward_unit = reward_unit
        options = {"autoreset_mode": AutoresetMode.SAME_STEP, "max_episode_steps": max_episode_steps}
        adapter._adopt(IncentiveVectorEnv.of(arguments, num_envs, **options), infos=False)
        return adapter

    def _adopt(self, envs: VectorEnv, infos: bool) -> None:
        self.envs, self._keeps_infos = envs, infos
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def seed(self, seed: int | Sequence[int] | None = None) -> Sequence[int | None]:
        """Set the next reset's seeds: `seed`, `seed` + 1 and so on, or one from a list for each market."""
        if isinstance(seed, Sequence):
            self._seeds = list(seed)
            return self._seeds
        return super().seed(seed)

    def reset(self) -> np.ndarray:
        observations, infos = self.envs.reset(seed=self._seeds)  # type: ignore[arg-type]
        self.reset_infos = self._by_market(infos)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, truncations, infos = self.envs.step(self._actions)
        by_market = self._by_market(infos)
        if "final_obs" in infos:
            finals = self._by_market(infos["final_info"])
            for market in np.flatnonzero(truncations):
                ending = {"terminal_observation": infos["final_obs"][market], "TimeLimit.truncated": True}
                self.reset_infos[market], by_market[market] = by_market[market], finals[market] | ending
        if self._keeps_infos:
            for info in by_market:
                info.setdefault("TimeLimit.truncated", False)
        return observations, (rewards / self._reward_unit).astype(np.float32), truncations, by_market

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self.envs.render()
        return frames or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "market":
            markets = self.envs.markets  # type: ignore[attr-defined]
            return [markets[index] for index in self._get_indices(indices)]
        shared = f"single_{attr_name}" if attr_name in ("observation_space", "action_space") else attr_name
        return [getattr(self.envs, shared) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: the markets' arguments are fixed when the env is made")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "render":
            raise AttributeError(f"the markets have no method {method_name!r} of their own")
        frames = self.get_images()
        return [frames[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _by_market(self, infos: dict[str, Any]) -> list[dict[str, Any]]:
        if not self._keeps_infos:
            return [{} for _ in range(self.num_envs)]
        # The keys are spelt out, since building each dictionary from a list of them takes twice as long.
        numbers = (infos[name].tolist() for name in ("performance", "incentive_cost", "expected_reward", "mean_effort"))
        return [
            {
                "schedule": schedule,
                "performance": performance,
                "incentive_cost": cost,
                "expected_reward": expected,
                "mean_effort": effort,
            }
            for schedule, performance, cost, expected, effort in zip(infos["schedule"], *numbers, strict=True)
        ]
