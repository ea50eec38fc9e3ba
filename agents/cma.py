"""CMA-ES on the schedule: what an optimisation practitioner would try first."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from cmaes import CMA

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.fields import count, number


class CMAES(Agent):
    """Plays one candidate a step. A new market starts from the mean that the last one reached."""

    observation_modes = ("history", "level")
    bound_to_grid = True

    def __init__(
        self,
        problem: Problem,
        seed: int,
        sigma: Annotated[float, number(1e-6, 10)] = 0.1,
        population: Annotated[int, count(4, 10_000)] = 4,
    ) -> None:
        super().__init__(problem, seed)
        self.sigma, self.population = sigma, population
        self.mean = np.zeros(problem.outcomes)
        self.reset(None)

    def reset(self, observation: Any) -> None:
        self._optimizer = CMA(
            self.mean, self.sigma, seed=int(self.rng.integers(2**31)), population_size=self.population
        )
        self._generation: list[tuple[np.ndarray, float]] = []

    def act(self, observation: Any) -> np.ndarray:
        self._candidate = self._optimizer.ask()
        return self._candidate.clip(-1, 1).astype(np.float32)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        self._generation.append((self._candidate, -reward))
        if len(self._generation) == self.population:
            self._optimizer.tell(self._generation)
            self._generation = []
            self.mean = np.sort(self._optimizer.mean.clip(*self.problem.incentive_range))
            if self._optimizer.should_stop():
                self.reset(None)

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.mean = state["mean"]
