"""Agents that may read the market, and show what a score means: doing nothing, never adapting, and perfection."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np

from incentive_env.agents.base import Agent, Policy, Training
from incentive_env.agents.episodes import stretches
from incentive_env.agents.problem import Problem
from incentive_env.engine.kernel import TIE
from incentive_env.env import IncentiveEnv
from incentive_env.support.checks import count

# An episode with more shifts than this is sampled at about this many evenly spaced steps.
_MOST_STRETCHES = 64


class Yardstick(Agent):
    """An agent that is not a learner: it plays no training steps."""

    observation_modes = ("history", "level")
    is_learner = False
    needs_optimum: ClassVar[bool] = False

    def face(self, env: Any) -> None:
        """Before each episode, a yardstick is shown the env that it is about to play."""

    def train(self, training: Training) -> None:
        pass

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        pass


class NoIncentive(Yardstick, Policy):
    """The zero schedule."""

    action_modes = ("schedule", "adjust")

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        shape = () if self.problem.action_mode == "adjust" else (self.problem.outcomes,)
        return np.zeros((len(observations), *shape), np.int64 if not shape else np.float32)


class Oracle(Yardstick):
    """Each step's optimum."""

    needs_optimum = True

    def face(self, env: IncentiveEnv) -> None:
        self.env = env

    def act(self, observation: Any) -> np.ndarray:
        return self.env.market.optimum().schedule.astype(np.float32)


class Fixed(Yardstick, Policy):
    """The single schedule that earns the most over the steps of training episodes, by local search from many starts."""

    bound_to_grid = True

    def __init__(
        self,
        problem: Problem,
        seed: int,
        episodes: Annotated[int, count(1, 10_000)] = 32,
        starts: Annotated[int, count(1, 10_000)] = 12,
    ) -> None:
        super().__init__(problem, seed)
        self.episodes, self.starts = episodes, starts
        self.schedule = np.zeros(problem.outcomes)

    def train(self, training: Training) -> None:
        env, problem = training.make_env(), self.problem
        stride = max(math.ceil(training.arguments.shift_rate * problem.horizon / _MOST_STRETCHES), 1)
        sample = [stretch for _ in range(self.episodes) for stretch in stretches(env, training.next_seed(), stride)]
        known: dict[tuple[int, ...], float] = {}

        def best_of(candidates: np.ndarray) -> tuple[int, ...]:
            keys = list(dict.fromkeys(map(tuple, candidates.tolist())))
            if new := [key for key in keys if key not in known]:
                schedules = problem.incentives[np.array(new)]
                earned = np.zeros(len(new))
                for market, length in sample:
                    earned += length * market.expected_reward(schedules)
                known.update(zip(new, earned / (self.episodes * problem.horizon), strict=True))
            best = max(known[key] for key in keys)
            return next(key for key in keys if known[key] >= best - TIE)

        def climb(levels: tuple[int, ...]) -> tuple[int, ...]:
            while (better := best_of(_nearby(levels, len(problem.incentives) - 1))) != levels:
                levels = better
            return levels

        starts = np.sort(self.rng.integers(len(problem.incentives), size=(self.starts, problem.outcomes)))
        starts[0] = problem.zero_level
        peaks = [climb(tuple(start)) for start in starts.tolist()]
        self.schedule = problem.incentives[list(best_of(np.array(peaks)))]

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        return np.full((len(observations), self.problem.outcomes), self.schedule, np.float32)

    def state(self) -> dict[str, Any]:
        return {"schedule": self.schedule}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.schedule = state["schedule"]


def _nearby(levels: tuple[int, ...], top: int) -> np.ndarray:
    """`levels` first; then with one entry, or all up to one, or all from one, moved by a power of 3."""
    single = np.eye(len(levels), dtype=int)
    blocks = np.vstack([single, single.cumsum(axis=0), single.cumsum(axis=1)])
    sizes = 3 ** np.arange(int(math.log(top, 3)) + 1)
    moved = levels + np.multiply.outer(np.r_[sizes, -sizes], blocks).reshape(-1, len(levels))
    return np.vstack([levels, np.sort(moved.clip(0, top))])
