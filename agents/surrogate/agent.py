"""The surrogate learner as an agent: it learns how shares respond to the schedule, and plans on that."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.learner import Learner, check_outcomes


class SurrogateAgent(Agent):
    """Reads each round's shares from the observation. In a new market it keeps only a loose belief about providers."""

    bound_to_grid = True

    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self.learner = Learner(problem, seed)

    def reset(self, observation: Any) -> None:
        self.learner.begin_stretch()
        self.learner.seed = int(self.rng.integers(2**63))
        self._tell(observation)

    def act(self, observation: Any) -> np.ndarray:
        return self.problem.grid.as_action(self.learner.ask())

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        self._tell(next_observation)

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        check_outcomes(problem)
        return super().checked_settings(given, problem)

    def moved_to(self, problem: Problem) -> Self:
        moved = super().moved_to(problem)
        if moved is not self:
            moved.learner = Learner(problem, self.seed)
            moved.restore(self.state())
        return moved

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.learner.restore(state)

    def _tell(self, observation: Any) -> None:
        seen = self.problem.parse(observation)
        self.learner.tell(seen.schedule, seen.counts)
