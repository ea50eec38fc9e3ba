"""Climbing from schedule to schedule on the grid. A schedule is a row of indices into the grid here."""

import itertools
from collections.abc import Callable

import numpy as np

_ROUNDING = 1e-12  # of rewards whose scale is about 1


def best_row(rewards: np.ndarray, tie: float = _ROUNDING) -> int:
    """The first of those that tie for the highest reward."""
    return int(np.argmax(rewards >= rewards.max() - tie))


def climb(
    starts: np.ndarray,
    rewards_of: Callable[[np.ndarray], np.ndarray],
    nearby: Callable[[np.ndarray], np.ndarray],
    least_gain: float = _ROUNDING,
    most_moves: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """From the best of `starts`, move to the best schedule `nearby` for as long as that gains over `least_gain`.

    `rewards_of` takes a table of schedules, and `nearby` makes such a table from one schedule.
    Returns every schedule that was tried, in order, and their rewards.
    """
    tried, rewards = starts, rewards_of(starts)
    for _ in itertools.islice(itertools.count(), most_moves):
        best = best_row(rewards)
        candidates = nearby(tried[best])
        tried = np.vstack([tried, candidates])
        rewards = np.concatenate([rewards, rewards_of(candidates)])
        if rewards.max() <= rewards[best] + least_gain:
            break
    return tried, rewards
