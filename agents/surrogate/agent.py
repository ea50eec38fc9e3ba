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
        self.learner.tell(np.zeros(self.problem.outcomes), self._counts(observation))

    def act(self, observation: Any) -> np.ndarray:
        return self.learner.ask().astype(np.float32)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        outcomes, steps_per_unit = self.problem.outcomes, round(1 / self.problem.resolution)
        levels = np.rint(next_observation[outcomes : 2 * outcomes].astype(np.float64) * steps_per_unit)
        self.learner.tell(levels / steps_per_unit, self._counts(next_observation))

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

    def _counts(self, observation: np.ndarray) -> np.ndarray:
        counts = np.empty(self.problem.outcomes + 1)
        counts[:-1] = np.rint(observation[: self.problem.outcomes].astype(np.float64) * self.problem.providers)
        counts[-1] = max(self.problem.providers - counts[:-1].sum(), 0)
        return counts
