"""The baselines of online contract design: bandits whose arms are an even grid of linear and threshold contracts."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.support.checks import count, number

Points = Annotated[int, count(1, 100)]
Exploration = Annotated[float, number(0, 1000)]


def contracts(problem: Problem, points: int) -> np.ndarray:
    """The zero schedule, `points` linear contracts, and as many bonuses from each outcome up. No schedule stands twice.

    The most that one of them pays runs evenly between nothing and a ceiling, with both ends left out. The ceiling is
    the highest incentive, or else what the best outcome is worth, if that is less.
    """
    grid = problem.grid
    values = np.array(problem.outcome_values) - min(problem.outcome_values[0], 0)
    ceiling = grid.incentives[-1]
    if problem.cost_weight:
        ceiling = min(ceiling, values[-1] * problem.outcome_weight / problem.cost_weight)
    linear, thresholds = values / (values[-1] or 1), np.triu(np.ones((problem.outcomes, problem.outcomes)))[1:]
    sizes = np.linspace(0, ceiling, points + 2)[:-1]
    schedules = sizes[:, None, None] * np.vstack([linear, thresholds])
    return grid.incentives[np.unique(grid.indices_of(schedules.reshape(-1, problem.outcomes)), axis=0)]


class Bandit(Agent):
    """Plays each contract once, and then the one whose mean reward is highest with a bonus for its standard error.

    In a new market, each contract's mean from the last one counts as one round.
    """

    observation_modes = ("history", "level")
    bound_to_grid = True

    def __init__(self, problem: Problem, seed: int, points: int, exploration: float) -> None:
        super().__init__(problem, seed)
        self.exploration = exploration
        self.arms = contracts(problem, points)
        self.plays, self.means = np.zeros(len(self.arms)), np.zeros(len(self.arms))
        self.reset(None)

    def reset(self, observation: Any) -> None:
        self.plays, self._rounds = np.minimum(self.plays, 1), 0
        # No provider's part in a reward deviates by more than half of this span. Those who decline earn 0.
        span = np.ptp(np.append(self.problem.payoffs(self.arms), 0))
        self._deviation = self.exploration * span / 2 / math.sqrt(self.problem.round_size)

    def act(self, observation: Any) -> np.ndarray:
        self._rounds += 1
        self._arm = self.plays.argmin()
        if self.plays[self._arm]:
            self._arm = (self.means + self._errors_added() * self._deviation / np.sqrt(self.plays)).argmax()
        return self.arms[self._arm].astype(np.float32)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        self.plays[self._arm] += 1
        self.means[self._arm] += (reward - self.means[self._arm]) / self.plays[self._arm]

    def state(self) -> dict[str, Any]:
        return {"arms": self.arms, "plays": self.plays, "means": self.means}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.arms, self.plays, self.means = (np.array(state[name]) for name in ("arms", "plays", "means"))

    def _errors_added(self) -> float | np.ndarray:
        """How many standard errors each contract's mean is raised by in this round."""
        raise NotImplementedError


class UCB(Bandit):
    """Upper confidence bounds. With `exploration` 2, this is UCB1."""

    def __init__(self, problem: Problem, seed: int, points: Points = 2, exploration: Exploration = 0.1) -> None:
        super().__init__(problem, seed, points, exploration)

    def _errors_added(self) -> float:
        return math.sqrt(2 * math.log(self._rounds))


class Thompson(Bandit):
    """Thompson sampling, with a normal law for each contract's mean."""

    def __init__(self, problem: Problem, seed: int, points: Points = 2, exploration: Exploration = 0.1) -> None:
        super().__init__(problem, seed, points, exploration)

    def _errors_added(self) -> np.ndarray:
        return self.rng.standard_normal(len(self.arms))
