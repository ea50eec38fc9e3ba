"""The default market in vectorised NumPy: the baselines that the compiled code is timed against."""

import numpy as np
from scipy.special import expit

from incentive_env.model.arguments import Arguments


class PlainMarkets:
    """`costs` is markets x providers x efforts, and `probs` efforts x outcomes."""

    def __init__(self, costs: np.ndarray, probs: np.ndarray) -> None:
        self.costs, self.probs = costs, probs
        self.thresholds = probs.cumsum(axis=1)[:, :-1]
        self.outcomes = np.linspace(0, 1, probs.shape[1])
        self.first_cell = len(self.outcomes) * np.arange(len(costs))[:, None]
        self.rng = np.random.default_rng(0)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shares and rewards alone: no window, no observation and no infos."""
        schedules = np.sort(actions.clip(-1, 1)).round(1)
        efforts = np.argmax(self._worth(schedules)[:, None] - self.costs, axis=2)
        luck = self.rng.random((*efforts.shape, 1))
        cells = self.first_cell + (luck > self.thresholds.take(efforts, axis=0)).sum(axis=2)
        shares = np.bincount(cells.ravel(), minlength=schedules.size).reshape(schedules.shape) / efforts.shape[1]
        return shares, (shares * self._gains(schedules)).sum(axis=1)

    def best_reward(self, schedules: np.ndarray) -> float:
        """The first market's highest expected reward, by trying every one of `schedules` on every provider."""
        worth, gains = self._worth(schedules), self._gains(schedules) @ self.probs.T
        rows, earned = np.arange(len(schedules)), np.zeros(len(schedules))
        for cost in self.costs[0]:
            earned += gains[rows, np.argmax(worth - cost, axis=1)]
        return float(earned.max() / self.costs.shape[1])

    def _worth(self, schedules: np.ndarray) -> np.ndarray:
        return expit(10 * schedules) @ self.probs.T

    def _gains(self, schedules: np.ndarray) -> np.ndarray:
        return self.outcomes - 0.5 * np.abs(schedules)


def long_run_reward(arguments: Arguments, costs: np.ndarray, probs: np.ndarray, schedules: np.ndarray) -> float:
    """The best reward per step with both ladders, by policy iteration that tries all `schedules` in every state.

    `costs` is providers x efforts, before fatigue.
    """
    rungs, rows = arguments.rungs, np.arange(len(schedules))
    worth = expit(10 * schedules) @ probs.T
    gains = (np.linspace(0, 1, probs.shape[1]) - arguments.cost_weight * np.abs(schedules)) @ probs.T
    coming = np.ceil(len(costs) * np.linspace(*arguments.turnout, rungs) - 1e-9).astype(int)
    rewards, content, effort = np.zeros((3, rungs, rungs, len(rows)))  # by turnout, fatigue and schedule
    for turnout, present in enumerate(coming):
        for fatigue, factor in enumerate(np.linspace(*arguments.fatigue, rungs)):
            for cost in factor * costs[:present]:
                values = worth - cost
                chosen = values.argmax(axis=1)
                rewards[turnout, fatigue] += gains[rows, chosen] / len(costs)
                content[turnout, fatigue] += (values[rows, chosen] >= 0.5 - 1e-12) / present
                effort[turnout, fatigue] += chosen / (present * (len(probs) - 1))

    # Each kind of move: the state that it leads to from each state, and its chance there under each schedule.
    states, moves = np.arange(rungs**2), []
    for driver, rung, stride in ((content, states // rungs, rungs), (effort, states % rungs, 1)):
        push, height = 0.05 + 0.9 * driver.reshape(len(states), -1), rung[:, None] / (rungs - 1)
        moves.append((states + stride * (rung < rungs - 1), arguments.pace * push * (1 - height)))
        moves.append((states - stride * (rung > 0), arguments.pace * (1 - push) * height))
    return _policy_iteration(rewards.reshape(len(states), -1), moves)


def _policy_iteration(rewards: np.ndarray, moves: list[tuple[np.ndarray, np.ndarray]]) -> float:
    states, policy = np.arange(len(rewards)), rewards.argmax(axis=1)
    while True:
        equations = np.zeros((len(states), len(states)))
        for targets, chances in moves:
            equations[states, states] += chances[states, policy]
            equations[states, targets] -= chances[states, policy]
        equations[:, 0] = 1  # The unknowns are the reward per step, and the value of each state but the first.
        values = np.linalg.solve(equations, rewards[states, policy])
        per_step, values[0] = values[0], 0
        earned = rewards + sum(chances * (values[targets] - values)[:, None] for targets, chances in moves)
        better = earned.max(axis=1) > per_step + 1e-11
        if not better.any():
            return float(per_step)
        policy[better] = earned.argmax(axis=1)[better]
