"""Agents that may read the market, and show what a score means: doing nothing, never adapting, and perfection."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from incentive_env.agents.base import Agent, Policy, Training
from incentive_env.agents.baselines.best_fixed import Sample, best_fixed
from incentive_env.agents.episodes import SHIFTING_LADDERS, Episode, known_obstacle, obstacle_of, stretches
from incentive_env.agents.problem import Problem
from incentive_env.engine.optimum import GridTooLargeError
from incentive_env.env import IncentiveEnv
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import count

# An episode with more shifts than this is sampled at about this many evenly spaced steps.
_MOST_STRETCHES_IN_TRAINING, _MOST_STRETCHES_IN_HINDSIGHT = 64, 256


class Yardstick(Agent):
    """An agent that is not a learner: it plays no training steps."""

    observation_modes = ("history", "level")
    is_learner = False
    bound_to_terms = False

    def face(self, env: IncentiveEnv, seed: int) -> None:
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
        if self.problem.action_mode == "adjust":
            return np.zeros(len(observations), np.int64)
        return np.zeros((len(observations), self.problem.outcomes), np.float32)


class _PlaysAnOptimum(Yardstick):
    def face(self, env: IncentiveEnv, seed: int) -> None:
        self.env, self.has_ladders, self.shifts = env, env.arguments.has_ladders, env.arguments.shift_rate > 0
        self.market: Market | None = None
        self.by_rungs: dict[tuple[int, ...], np.ndarray] = {}

    def act(self, observation: Any) -> np.ndarray:
        if self.shifts and (market := self.env.market) is not self.market:
            self.market, self.by_rungs = market, {}
        rungs = tuple(self.env.rungs.tolist()) if self.has_ladders else (0, 0)
        if rungs not in self.by_rungs:
            try:
                self.by_rungs[rungs] = self.best(rungs).astype(np.float32)
            except GridTooLargeError as error:
                raise GridTooLargeError(_refusal(type(self), str(error))) from None
        return self.by_rungs[rungs].copy()

    def best(self, rungs: tuple[int, ...]) -> np.ndarray:
        raise NotImplementedError


class Oracle(_PlaysAnOptimum):
    """The long-run optimum, which without ladders is each round's."""

    def best(self, rungs: tuple[int, ...]) -> np.ndarray:
        return self.env.market.long_run_optimum().schedules[rungs]


class Myopic(_PlaysAnOptimum):
    """Each round's optimum, whatever it does to later rounds."""

    def best(self, rungs: tuple[int, ...]) -> np.ndarray:
        return self.env.market.optimum().schedule


class Fixed(Yardstick, Policy):
    """The single schedule that earns the most in the long run, over the markets of training episodes."""

    bound_to_grid = bound_to_terms = True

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
        seeds = [training.next_seed() for _ in range(self.episodes)]
        sample = _sample(training.arguments, seeds, _MOST_STRETCHES_IN_TRAINING)
        self.schedule = best_fixed(sample, self.starts, self.rng)

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        return np.full((len(observations), self.problem.outcomes), self.schedule, np.float32)

    def state(self) -> dict[str, Any]:
        return {"schedule": self.schedule}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.schedule = state["schedule"]


class Hindsight(Yardstick):
    """The single schedule that earns the most in the long run, over the markets of the very episode that it plays."""

    def __init__(self, problem: Problem, seed: int, starts: Annotated[int, count(1, 10_000)] = 12) -> None:
        super().__init__(problem, seed)
        self.starts = starts

    def face(self, env: IncentiveEnv, seed: int) -> None:
        self.schedule = best_fixed(_sample(env.arguments, [seed], _MOST_STRETCHES_IN_HINDSIGHT), self.starts, self.rng)

    def act(self, observation: Any) -> np.ndarray:
        return self.schedule.astype(np.float32)


def obstacle_for(kind: type[Agent], arguments: Arguments, episodes: Sequence[Episode] = ()) -> str:
    """Why an agent that plays an optimum cannot play this market, or these episodes of it; or "" if it can."""
    obstacle = known_obstacle(arguments) or obstacle_of(episodes)
    if issubclass(kind, Oracle) or (issubclass(kind, Myopic) and obstacle != SHIFTING_LADDERS):
        return obstacle
    return ""


def check_can_play(kind: type[Agent], arguments: Arguments, episodes: Sequence[Episode] = ()) -> None:
    if obstacle := obstacle_for(kind, arguments, episodes):
        raise ValueError(_refusal(kind, obstacle))


def _refusal(kind: type[Agent], obstacle: str) -> str:
    return f"agent {kind.__name__.lower()} needs the exact optimum, but {obstacle}"


def _sample(arguments: Arguments, seeds: list[int], most_stretches: int) -> Sample:
    env = IncentiveEnv.of(arguments)
    stride = max(math.ceil(arguments.shift_rate * arguments.horizon / most_stretches), 1)
    return [stretch for seed in seeds for stretch in stretches(env, seed, stride)]
