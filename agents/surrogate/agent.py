"""The surrogate learner as an agent: it learns how shares respond to the schedule, and plans on that."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.learner import Learner, check_outcomes
from incentive_env.agents.surrogate.offers import rounds_pooled


class SurrogateAgent(Agent):
    """Reads each round's shares from the observation. In a new market it keeps only a loose belief about providers."""

    bound_to_grid = True

    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self.learner = Learner(problem, seed, problem.providers)
        self._unread: list[np.ndarray] = []  # the observations that the learner has not been told yet

    def reset(self, observation: Any) -> None:
        self.learner.begin_stretch()
        self.learner.seed = int(self.rng.integers(2**63))
        self._unread = []
        if rounds_pooled(self.problem) == 1:  # Otherwise the unrewarded round is too small to count as one.
            self._take_in(observation)

    def act(self, observation: Any) -> np.ndarray:
        return self.learner.ask().astype(np.float32)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        self._take_in(next_observation)

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        check_outcomes(problem)
        return super().checked_settings(given, problem)

    def moved_to(self, problem: Problem) -> Self:
        moved = super().moved_to(problem)
        if moved is not self:
            moved.learner = Learner(problem, self.seed, problem.providers)
            moved.restore(self.state())
        return moved

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.learner.restore(state)

    def _take_in(self, observation: Any) -> None:
        """Small rounds wait until there are enough of them, and count as one if they had one schedule."""
        self._unread.append(observation)
        if len(self._unread) < rounds_pooled(self.problem):
            return
        seen, self._unread = self.problem.parse(self._unread), []
        schedules, counts = seen.schedule, seen.counts
        if len(schedules) > 1 and (schedules == schedules[0]).all():
            schedules, counts = schedules[:1], counts.sum(axis=0, keepdims=True)
        for row in range(len(schedules)):
            self.learner.tell(schedules[row], counts[row])
