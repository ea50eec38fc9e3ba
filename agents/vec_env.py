"""The native vector env as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn


class SB3VecEnv(VecEnv):
    """Many markets for Stable-Baselines3, stepped in one compiled call.

    >>> envs = SB3VecEnv("incentive_env:IncentiveStandards-v0", num_envs=8, providers=50)
    >>> envs.reset().shape
    (8, 29)

    `arguments` go to the env. With `infos=False` an info holds only what SB3 needs at an episode's end, which saves
    building a dictionary of figures per market and step.
    """

    def __init__(self, env_id: str, num_envs: int = 1, infos: bool = True, **arguments: Any) -> None:
        if "autoreset_mode" in arguments:
            raise ValueError("autoreset_mode cannot be set: Stable-Baselines3 needs same-step resets")
        self.envs: VectorEnv = gymnasium.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
        self._keeps_infos = infos
        super().__init__(self.envs.num_envs, self.envs.single_observation_space, self.envs.single_action_space)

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
        return observations, rewards.astype(np.float32), truncations, by_market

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
        figures = (infos[name].tolist() for name in ("performance", "incentive_cost", "expected_reward", "mean_effort"))
        return [
            {
                "schedule": schedule,
                "performance": performance,
                "incentive_cost": cost,
                "expected_reward": expected,
                "mean_effort": effort,
            }
            for schedule, performance, cost, expected, effort in zip(infos["schedule"], *figures, strict=True)
        ]
