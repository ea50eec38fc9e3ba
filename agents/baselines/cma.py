"""CMA-ES on the schedule: what an optimisation practitioner would try first."""

from collections import deque
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from cmaes import CMA, SepCMA

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.model.schedules import even_outcomes
from incentive_env.support.checks import count, number

_RECENT = 5  # generations that the latest is compared with
_LEAST_DROP = 0.03  # of what outcomes can add to a reward, so that a settled search does not restart on noise


class CMAES(Agent):
    """Plays one candidate a step. A new market starts from the mean that the last one reached.

    When a generation's best reward falls `restart_drop` standard deviations below the recent ones, the market has
    probably shifted, and the search restarts halfway back to the zero schedule. `diagonal` adapts a variance for each
    outcome and no correlations, which is quicker to learn in a thousand steps. The search measures schedules, and so
    `sigma`, in units of the largest incentive.
    """

    observation_modes = ("history", "level")
    bound_to_grid = True

    def __init__(
        self,
        problem: Problem,
        seed: int,
        sigma: Annotated[float, number(1e-6, 10)] = 0.1,
        population: Annotated[int, count(4, 10_000)] = 5,
        diagonal: bool = True,
        restart_drop: Annotated[float, number(0)] = 3.0,
    ) -> None:
        super().__init__(problem, seed)
        self.sigma, self.population, self.diagonal, self.restart_drop = sigma, population, diagonal, restart_drop
        self.mean = np.zeros(problem.outcomes)
        # Equal rewards must not be ranked by rounding errors, which change with the unit of money. Published scores
        # were made with that ranking, so it stays for the default values of outcomes.
        has_own_values = not np.array_equal(problem.outcome_values, even_outcomes(problem.outcomes))
        self._rounds_rewards = has_own_values or problem.arrivals is not None
        self.reset(None)

    def reset(self, observation: Any) -> None:
        kind = SepCMA if self.diagonal else CMA
        mean, seed = self.mean / self.problem.grid.largest, int(self.rng.integers(2**31))
        self._optimizer = kind(mean, self.sigma, seed=seed, population_size=self.population)
        # CMA caps this learning rate and SepCMA does not: in a large population a variance falls below 0, giving NaN.
        self._optimizer._cmu = min(self._optimizer._cmu, 1 - self._optimizer._c1)
        self._generation: list[tuple[np.ndarray, float]] = []
        self._recent_bests: deque[float] = deque(maxlen=_RECENT)

    def act(self, observation: Any) -> np.ndarray:
        self._candidate = self._optimizer.ask()
        return self.problem.grid.as_action(self._candidate * self.problem.grid.largest)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        loss = -reward / self.problem.money_unit
        if self._rounds_rewards:
            loss = round(loss, 12)
        self._generation.append((self._candidate, loss))
        if len(self._generation) < self.population:
            return
        best = -min(loss for _, loss in self._generation)
        self._optimizer.tell(self._generation)
        self._generation = []
        mean = self._optimizer.mean * self.problem.grid.largest
        self.mean = self.problem.grid.ordered(mean.clip(*self.problem.incentive_range))
        if self._optimizer.should_stop():
            self.reset(None)
        elif self._has_dropped(best):
            self.mean /= 2
            self.reset(None)
        else:
            self._recent_bests.append(best)

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.mean = state["mean"]

    def _has_dropped(self, best: float) -> bool:
        if len(self._recent_bests) < _RECENT:
            return False
        values = self.problem.outcome_values
        span = self.problem.outcome_weight * (values[-1] - values[0]) / self.problem.money_unit
        margin = self.restart_drop * np.std(self._recent_bests) + _LEAST_DROP * span
        return bool(best < np.mean(self._recent_bests) - margin)
