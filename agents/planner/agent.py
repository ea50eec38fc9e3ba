"""The planner as an agent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from incentive_env.agents.base import Agent, Training
from incentive_env.agents.planner.model import Ladders, Model
from incentive_env.agents.planner.planning import scattered, search
from incentive_env.agents.planner.playing import Expert, Novice, Player
from incentive_env.agents.planner.providers import Providers
from incentive_env.agents.planner.training import PLAYS, ROUNDS, School, most_markets
from incentive_env.agents.problem import Problem
from incentive_env.model.arguments import Arguments

MAX_OUTCOMES = 50


class Planner(Agent):
    """Trained, it brings a model and a list of schedules to each market. Untrained, it learns both there."""

    bound_to_grid = True
    player: Player

    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self.model: Model | None = None
        self.schedules = np.empty((0, problem.outcomes), np.int64)  # as grid indices

    @classmethod
    def default_steps(cls, arguments: Arguments) -> int:
        problem = Problem.of(arguments)
        return PLAYS * most_markets(problem) * min(ROUNDS, problem.horizon)

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        if problem.outcomes > MAX_OUTCOMES:
            raise ValueError(f"outcomes must be at most {MAX_OUTCOMES} for the planner, not {problem.outcomes:,}")
        return super().checked_settings(given, problem)

    def train(self, training: Training) -> None:
        if training.steps:
            with threadpool_limits(1, "blas"):  # On matrices this small, threads only wait for each other.
                school = School(self.problem, training, self.rng)
                for model, schedules in school.lessons():
                    self.model, self.schedules = model, schedules
                    training.progress(school.steps)

    def reset(self, observation: Any) -> None:
        self.player = Expert(self.model, self.schedules, self.rng) if self.model else Novice(self.problem, self.rng)
        self._tell(observation)

    def act(self, observation: Any) -> np.ndarray:
        return self.problem.grid.as_action(self.problem.incentives[self.player.choose()])

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        self._tell(next_observation)

    def moved_to(self, problem: Problem) -> Self:
        """Its model of providers still holds, but other schedules may now be best."""
        moved = super().moved_to(problem)
        if self.model and moved is not self:
            rng, moved.model = np.random.default_rng(self.seed), replace(self.model, problem=problem)
            moved.schedules = search(
                moved.model, np.vstack([self.schedules, scattered(problem.grid, 100, rng)]), 20, rng
            )
        return moved

    def state(self) -> dict[str, Any]:
        if not self.model:
            return {}
        parts = self.model.providers._asdict() | self.model.ladders._asdict()
        parts |= {"counted": self.model.counted, "strain_power": np.array(self.model.strain_power)}
        return parts | {"schedules": self.schedules}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if state:
            providers = Providers(*(state[name] for name in Providers._fields))
            ladders = Ladders(*(state[name] for name in Ladders._fields))
            self.model = Model(self.problem, providers, ladders, state["counted"], float(state["strain_power"]))
            self.schedules = state["schedules"]

    def _tell(self, observation: Any) -> None:
        seen = self.problem.parse(observation)
        self.player.tell(self.problem.grid.indices_of(seen.schedule), seen.counts)
