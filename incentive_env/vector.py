"""The native vector environment: many markets in one compiled call."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from incentive_env.batch import Batch
from incentive_env.engine.build import MAX_MARKETS
from incentive_env.engine.crew import MAX_THREADS
from incentive_env.engine.state import RESULTS, REWARD, STEPS
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments
from incentive_env.model.describing import described, takes_arguments
from incentive_env.render import RENDER_METADATA, checked_render_mode, frame
from incentive_env.support.checks import named, unknown_name, whole_number


@takes_arguments
class IncentiveVectorEnv(VectorEnv):
    """`num_envs` markets. Seeded alike, it equals a `SyncVectorEnv` of `IncentiveEnv`s bit for bit.

    `autoreset_mode` is any of Gymnasium's three. `max_episode_steps` cuts episodes short as `TimeLimit` would, and -1
    means no such limit. Up to `threads` threads share the markets, with the same results as one.
    The other arguments are those of `IncentiveEnv`.
    """

    metadata = RENDER_METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        threads: int = 1,
        **arguments: Any,
    ) -> None:
        self._build(Arguments.parse(arguments), num_envs, autoreset_mode, max_episode_steps, render_mode, threads)

    @classmethod
    def of(cls, arguments: Arguments, num_envs: int, **options: Any) -> Self:
        """The env of arguments that have been parsed. `options` are the constructor's other named parameters."""
        envs = cls.__new__(cls)
        envs._build(arguments, num_envs, **options)
        return envs

    def _build(
        self,
        arguments: Arguments,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        threads: int = 1,
    ) -> None:
        self.num_envs = named("num_envs", whole_number, num_envs, 1, MAX_MARKETS)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise ValueError(unknown_name("autoreset_mode", autoreset_mode, (m.value for m in AutoresetMode))) from None
        self.metadata = RENDER_METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = checked_render_mode(render_mode)
        self.arguments = arguments
        self._horizon = self.arguments.horizon
        if max_episode_steps not in (None, -1):
            self._horizon = min(self._horizon, named("max_episode_steps", whole_number, max_episode_steps, 1))
        self.threads = named("threads", whole_number, threads, 1, MAX_THREADS)
        self._batch = Batch(self.arguments, (self.num_envs,), self.threads)
        self.single_action_space = self._batch.action_space
        self.single_observation_space = self._batch.observation_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._generators: dict[int, np.random.Generator] = {}
        self._ended = np.zeros(0, np.int64)  # the markets that wait for a reset

    @property
    def markets(self) -> tuple[Market, ...]:
        """The markets that the next step will face: ground truth, for evaluation only."""
        return tuple(map(self._batch.market, range(self.num_envs)))

    @property
    def rungs(self) -> np.ndarray:
        """Markets x 2: the rungs of turnout and of fatigue that the next step will face, for evaluation only."""
        return self._batch.markets.rungs.copy()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Seed s gives the markets s, s + 1 and so on. `options["reset_mask"]` resets only some."""
        mask = self._checked_mask(options)
        seeds = self._checked_seeds(seed)
        chosen = np.flatnonzero(mask)
        for index in chosen.tolist():
            if seeds[index] is not None or index not in self._generators:
                self._generators[index] = seeding.np_random(seeds[index])[0]
        if mask[0] and seeds[0] is not None:
            super().reset(seed=seeds[0])
        self._restart(chosen)
        self._ended = self._ended[~mask[self._ended]]
        return self._batch.observations(), self._infos(mask)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        batch = self._batch
        if not len(self._ended):
            batch.step(actions)
        elif self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"market {self._ended[0]} has ended: reset it, with options={{'reset_mask': ...}}")
        else:
            playing = batch.everyone.copy()
            playing[self._ended] = False
            batch.step(actions, playing)
            self._restart(self._ended)
        rewards = batch.markets.results[REWARD].copy()
        truncations = batch.markets.clock[:, STEPS] >= self._horizon
        self._ended = truncations.nonzero()[0]
        finals = {}
        if len(self._ended) and self.autoreset_mode is AutoresetMode.SAME_STEP:
            finals = self._finals(truncations)
            self._restart(self._ended)
            self._ended = self._ended[:0]
        return batch.observations(), rewards, np.zeros(self.num_envs, bool), truncations, finals | self._infos()

    def __repr__(self) -> str:
        return described(self, self.arguments, num_envs=self.num_envs)

    def render(self) -> Any:
        return tuple(frame(self._batch, index) for index in range(self.num_envs)) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_batch"):  # Some Gymnasium releases close an env whose arguments were refused.
            self._batch.close()

    def _restart(self, chosen: np.ndarray) -> None:
        self._batch.reset(chosen, map(self._generators.__getitem__, chosen.tolist()))

    def _infos(self, mask: np.ndarray | None = None) -> dict[str, Any]:
        """The infos of the markets in `mask`, or of all; the others' entries are zero."""
        markets, infos = self._batch.markets, {}
        for name, mask_name, row in _INFO:
            values = infos[name] = (markets.results[row] if row else markets.schedules).copy()
            infos[mask_name] = (self._batch.everyone if mask is None else mask).copy()
            if mask is not None:
                values[~mask] = 0
        return infos

    def _finals(self, ended: np.ndarray) -> dict[str, Any]:
        observations, final = self._batch.observations(), np.full(self.num_envs, None, object)
        for index in self._ended:
            final[index] = observations[index]
        infos = self._infos(ended)
        return {"final_obs": final, "_final_obs": ended.copy(), "final_info": infos, "_final_info": ended.copy()}

    def _checked_mask(self, options: dict[str, Any] | None) -> np.ndarray:
        if options is None or "reset_mask" not in options:
            return self._batch.everyone
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, at least one of them True, not {mask!r}")
        if not self._batch.started and not mask.all():
            raise ResetNeeded("reset every market once before using reset_mask")
        return mask

    def _checked_seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if np.ndim(seed) == 0:
            first = named("seed", whole_number, seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"seed must be one number or a list of {self.num_envs}, not of {len(seed)}")
        return [None if one is None else named("seed", whole_number, one, 0) for one in seed]


# Each info's key, its mask's key, and its row of `Markets.results`; the schedule takes the reward's place.
_INFO = [(name, f"_{name}", row) for row, name in enumerate(("schedule", *RESULTS[1:]))]
