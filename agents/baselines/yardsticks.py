"""Agents that may read the market, and show what a score means: doing nothing, never adapting, and perfection."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from incentive_env.agents.base import Agent, Policy, Training
from incentive_env.agents.episodes import SHIFTING_LADDERS, Episode, known_obstacle, obstacle_of, stretches
from incentive_env.agents.local_search import best_row, climb
from incentive_env.agents.problem import Problem
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.model.schedules import Grid
from incentive_env.support.checks import count

# An episode with more shifts than this is sampled at about this many evenly spaced steps.
_MOST_STRETCHES = 64


class Yardstick(Agent):
    """An agent that is not a learner: it plays no training steps."""

    observation_modes = ("history", "level")
    is_learner = False

    def face(self, env: Any, seed: int) -> None:
        """Before each episode, a yardstick is shown the env that it is about to play, and the episode's seed."""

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
        space = self.problem.action_space
        return np.zeros((len(observations), *(space.shape or ())), space.dtype)


class Oracle(Yardstick):
    """The long-run optimum, which without ladders is each round's."""

    def face(self, env: IncentiveEnv, seed: int) -> None:
        self.env, self.schedules = env, np.empty(0)

    def act(self, observation: Any) -> np.ndarray:
        if not self.env.arguments.has_ladders:
            return self.env.market.optimum().schedule.astype(np.float32)
        if not len(self.schedules):  # With ladders, nothing shifts.
            self.schedules = self.env.market.long_run_optimum().schedules
        return self.schedules[tuple(self.env.rungs)].astype(np.float32)


class Myopic(Yardstick):
    """Each round's optimum, whatever it does to later rounds."""

    def face(self, env: IncentiveEnv, seed: int) -> None:
        self.env = env

    def act(self, observation: Any) -> np.ndarray:
        return self.env.market.optimum().schedule.astype(np.float32)


def obstacle_for(kind: type[Agent], arguments: Arguments, episodes: Sequence[Episode] = ()) -> str:
    """Why an agent that plays an optimum cannot play this market, or these episodes of it; or "" if it can."""
    obstacle = known_obstacle(arguments) or obstacle_of(episodes)
    if issubclass(kind, Oracle) or (issubclass(kind, Myopic) and obstacle != SHIFTING_LADDERS):
        return obstacle
    return ""


def check_can_play(kind: type[Agent], arguments: Arguments, episodes: Sequence[Episode] = ()) -> None:
    if obstacle := obstacle_for(kind, arguments, episodes):
        raise ValueError(f"agent {kind.__name__.lower()} needs the exact optimum, but {obstacle}")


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
        env, grid, horizon = training.make_env(), self.problem.grid, self.problem.horizon
        stride = max(math.ceil(training.arguments.shift_rate * horizon / _MOST_STRETCHES), 1)
        sample = [stretch for _ in range(self.episodes) for stretch in stretches(env, training.next_seed(), stride)]
        known: dict[tuple[int, ...], float] = {}

        def rewards_of(candidates: np.ndarray) -> np.ndarray:
            keys = list(map(tuple, candidates.tolist()))
            if new := [key for key in dict.fromkeys(keys) if key not in known]:
                schedules = grid.incentives[np.array(new)]
                earned = sum(length * market.expected_reward(schedules) for market, length in sample)
                known.update(zip(new, np.divide(earned, self.episodes * horizon), strict=True))
            return np.array([known[key] for key in keys])

        starts = grid.ordered(self.rng.integers(grid.top + 1, size=(self.starts, grid.outcomes)))
        starts[0] = grid.zero
        climbs = [climb(start[None], rewards_of, lambda indices: _nearby(indices, grid)) for start in starts]
        peaks = np.array([tried[best_row(rewards)] for tried, rewards in climbs])
        self.schedule = grid.incentives[peaks[best_row(rewards_of(peaks))]]

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        return np.full((len(observations), self.problem.outcomes), self.schedule, np.float32)

    def state(self) -> dict[str, Any]:
        return {"schedule": self.schedule}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.schedule = state["schedule"]


def _nearby(indices: np.ndarray, grid: Grid) -> np.ndarray:
    """With one entry, or all up to one, or all from one, moved by a power of 3."""
    single = np.eye(grid.outcomes, dtype=int)
    blocks = np.vstack([single, single.cumsum(axis=0), single.cumsum(axis=1)])
    sizes = 3 ** np.arange(int(math.log(grid.top, 3)) + 1)
    moves = np.multiply.outer(np.r_[sizes, -sizes], blocks).reshape(-1, grid.outcomes)
    return grid.ordered((indices + moves).clip(0, grid.top))
