"""The default market in vectorised NumPy: the baseline that the compiled kernel is timed against."""

import numpy as np
from scipy.special import expit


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
