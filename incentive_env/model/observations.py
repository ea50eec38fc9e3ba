"""What the principal sees: where each thing stands in an observation, and an observation read back."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from incentive_env.model.schedules import Grid

# A "history" observation has a part for each of these, with an entry for each outcome. Performance comes last.
SHARES, SCHEDULE, MEAN_SHARES, MEAN_SCHEDULE = range(4)
PARTS = 4


def observation_space(grid: Grid, levels: int, observation_mode: str) -> spaces.Space:
    if observation_mode == "level":
        return spaces.Discrete(levels)
    ends = np.full((PARTS * grid.outcomes + 1, 2), (0, 1), np.float32)
    ends[:-1].reshape(PARTS, grid.outcomes, 2)[[SCHEDULE, MEAN_SCHEDULE]] = -grid.bound, grid.bound
    return spaces.Box(ends[:, 0], ends[:, 1], dtype=np.float32)


class Round:
    """A "history" observation by its parts. Several observations, one in each row, give each part a row for each."""

    def __init__(self, observation: ArrayLike, grid: Grid, providers: int) -> None:
        self._entries, self._grid, self._providers = np.asarray(observation), grid, providers
        if self._entries.shape[-1:] != (PARTS * grid.outcomes + 1,):
            raise ValueError(f'a "history" observation has {PARTS * grid.outcomes + 1} entries, unlike {observation!r}')

    @property
    def shares(self) -> np.ndarray:
        """The share of providers at each outcome in the last round. Those who declined are at none."""
        return self._part(SHARES)

    @property
    def counts(self) -> np.ndarray:
        """The number of providers at each outcome, and last the number who declined."""
        reached = np.rint(self.shares.astype(np.float64) * self._providers)
        declined = np.maximum(self._providers - reached.sum(axis=-1, keepdims=True), 0)
        return np.concatenate([reached, declined], axis=-1)

    @property
    def schedule(self) -> np.ndarray:
        """The schedule that was played, exactly as it stands on the grid."""
        return self._grid.incentives[self._grid.indices_of(self._part(SCHEDULE))]

    @property
    def mean_shares(self) -> np.ndarray:
        return self._part(MEAN_SHARES)

    @property
    def mean_schedule(self) -> np.ndarray:
        return self._part(MEAN_SCHEDULE)

    @property
    def performance(self) -> np.ndarray:
        """The window's mean outcome, from 0 for the worst to 1 for the best."""
        return self._entries[..., -1][()]

    def _part(self, part: int) -> np.ndarray:
        return self._entries[..., part * self._grid.outcomes : (part + 1) * self._grid.outcomes]
