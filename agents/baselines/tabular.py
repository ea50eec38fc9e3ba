"""Hermoso and Lopes Cardoso's learner: a table Q(performance level, schedule), explored one step at a time."""

import copy
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.model.schedules import Grid
from incentive_env.support.checks import number

Indices = tuple[int, ...]  # a schedule, by its places on the grid


def softmax(values: np.ndarray, temperature: float) -> np.ndarray:
    weights = np.exp((values - values.max()) / temperature)
    return weights / weights.sum()


@lru_cache(maxsize=1024)
def _options(indices: Indices, grid: Grid) -> list[tuple[Indices, int]]:
    """The schedule in force and its one-step neighbours, each once, with the first move that leads there."""
    moves: dict[Indices, int] = {}
    for move, moved in enumerate(grid.moved(indices).tolist()):
        moves.setdefault(tuple(moved), move)
    return list(moves.items())


class Tabular(Agent):
    """Picks among the current schedule and its neighbours by softmax, then sets Q += step_size * (reward - Q).

    The paper gives the step size. The temperature, in units of `Problem.money_unit`, is ours. So is the value of an
    unseen entry: an average that reward number n moves max(`recency`, 1/n) of the way to itself, so by default the last
    reward. The plain mean (`recency=0`) lags so far behind a rising reward that the learner soon stops exploring.
    """

    action_modes = ("adjust", "schedule")
    observation_modes = ("level", "history")
    bound_to_grid = bound_to_levels = True

    def __init__(
        self,
        problem: Problem,
        seed: int,
        step_size: Annotated[float, number(0, 1)] = 0.3,
        temperature: Annotated[float, number(1e-12)] = 0.001,
        recency: Annotated[float, number(0, 1)] = 1.0,
    ) -> None:
        super().__init__(problem, seed)
        self.step_size, self.temperature, self.recency = step_size, temperature, recency
        self.q: dict[tuple[int, Indices], float] = {}
        self.mean_reward, self.rounds = 0.0, 0
        self.reset(None)

    def reset(self, observation: Any) -> None:
        self.indices: Indices = (self.problem.grid.zero,) * self.problem.outcomes

    def act(self, observation: Any) -> Any:
        state, options = self._state(observation), _options(self.indices, self.problem.grid)
        values = np.array([self.q.get((state, indices), self.mean_reward) for indices, _ in options])
        cumulative = softmax(values, self.temperature * self.problem.money_unit).cumsum()
        self.indices, move = options[cumulative.searchsorted(self.rng.random() * cumulative[-1], side="right")]
        if self.problem.action_mode == "adjust":
            return move
        return self.problem.incentives[list(self.indices)].astype(np.float32)

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        key = self._state(observation), self.indices
        value = self.q.get(key, self.mean_reward)
        self.q[key] = value + self.step_size * (reward - value)
        self.rounds += 1
        self.mean_reward += (reward - self.mean_reward) * max(self.recency, 1 / self.rounds)

    def state(self) -> dict[str, Any]:
        keys = np.array([(state, *indices) for state, indices in self.q], np.int64)
        return {"keys": keys, "values": list(self.q.values()), "mean_reward": self.mean_reward, "rounds": self.rounds}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        keys = [(key[0], tuple(key[1:])) for key in state["keys"].tolist()]
        self.q = dict(zip(keys, state["values"].tolist(), strict=True))
        self.mean_reward, self.rounds = float(state["mean_reward"]), int(state["rounds"])

    def _state(self, observation: Any) -> int:
        if self.problem.observation_mode == "level":
            return int(observation)
        performance = float(self.problem.parse(observation).performance)
        # float32 may put a performance that is exactly on a level's edge just below it.
        return min(int((performance + 1e-7) * self.problem.levels), self.problem.levels - 1)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Tabular":
        twin = memo[id(self)] = copy.copy(self)
        memo[id(self.q)] = dict(self.q)  # The table's keys and values never change, so they need no copies.
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin
