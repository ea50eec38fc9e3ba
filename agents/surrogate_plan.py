"""Choosing a schedule: climb the expected reward, then favour those near the top whose reward is least known."""

from functools import lru_cache

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate_fit import Fit
from incentive_env.agents.surrogate_memory import Memory

H = dict(b=1.4, b_shift=1.0, b_pow=0.03, short=30, climbs=3, far=30, pairs=40)


def unit_of(problem: Problem) -> float:
    """The largest incentive, which is 1 to the model."""
    return max(-problem.incentive_range[0], problem.incentive_range[1])


def payoffs_of(problem: Problem, schedules: np.ndarray) -> np.ndarray:
    """What each outcome earns, and a last 0 for those who decline."""
    payoffs = np.zeros((len(schedules), problem.outcomes + 1))
    payoffs[:, :-1] = problem.payoffs(schedules)
    return payoffs


def plan(problem: Problem, fit: Fit, memory: Memory, rng: np.random.Generator, explore: bool = True) -> np.ndarray:
    """The schedule on the grid with the highest expected reward, plus a bonus for its uncertainty if `explore`."""
    grid, unit = problem.incentives, unit_of(problem)

    def rewards_of(levels: np.ndarray) -> np.ndarray:
        schedules = grid[levels]
        return (fit.shares(schedules / unit) * payoffs_of(problem, schedules)).sum(axis=1)

    played = np.rint((memory.schedules * unit - grid[0]) / problem.resolution).astype(np.int64).clip(0, len(grid) - 1)
    levels = np.vstack([played, _thresholds(problem, rng, int(H["far"]) if memory.stretch > 2 else 300)])
    rewards = rewards_of(levels)
    for _ in range(int(H["climbs"]) if memory.stretch > 2 and explore else 12):
        best = rewards.argmax()
        near = _neighbours(levels[best], len(grid) - 1, rng)
        levels, rewards = np.vstack([levels, near]), np.concatenate([rewards, rewards_of(near)])
        if rewards.max() <= rewards[best] + 1e-5:
            break
    if not explore:
        return grid[levels[rewards.argmax()]]
    # Equal rewards mark the same schedule, reached twice.
    shortlist = np.unique(-rewards.round(12), return_index=True)[1]
    short = int(H["short"])
    shortlist = np.concatenate([shortlist[:short], rng.permutation(shortlist[short:])[: short // 2]])
    schedules = grid[levels[shortlist]]
    deviations = fit.deviations(schedules / unit, payoffs_of(problem, schedules)[:, None])[:, 0]
    optimism = (H["b_shift"] if memory.shifts else H["b"]) * ((memory.stretch + 1) / 30) ** H["b_pow"]
    return schedules[np.argmax(rewards[shortlist] + optimism * deviations)]


def _thresholds(problem: Problem, rng: np.random.Generator, count: int) -> np.ndarray:
    """The zero schedule, and random ones that fine the low outcomes, reward the high ones and leave the rest at 0."""
    zero, top, outcomes = problem.zero_level, len(problem.incentives) - 1, np.arange(problem.outcomes)
    ends = np.sort(rng.integers(problem.outcomes + 1, size=(count, 2)))
    sizes = rng.random((count, 2))
    fines, bonuses = np.rint(sizes[:, :1] * zero), np.rint(sizes[:, 1:] ** 2 * (top - zero))
    levels = (zero - fines * (outcomes < ends[:, :1]) + bonuses * (outcomes >= ends[:, 1:])).astype(np.int64)
    levels[0] = zero
    return levels


@lru_cache(maxsize=8)
def _blocks(outcomes: int) -> np.ndarray:
    """A row of ones for each run of outcomes; among many outcomes, for the short runs and those that reach an end."""
    first, last = np.triu_indices(outcomes)
    kept = (last - first < max(56 // outcomes, 1)) | (first == 0) | (last == outcomes - 1)
    return ((first[kept, None] <= np.arange(outcomes)) & (np.arange(outcomes) <= last[kept, None])).astype(np.int64)


def _neighbours(levels: np.ndarray, top: int, rng: np.random.Generator) -> np.ndarray:
    """Each run of outcomes moved one level either way, and random pairs of such moves, some of them longer."""
    blocks = _blocks(len(levels))
    moves = np.vstack([blocks, -blocks])
    draws = rng.random((4, int(H["pairs"])))
    lengths = np.ceil(max(top / 4, 1) ** (2 * draws[:2, :, None] - 1)).astype(np.int64)
    pairs = (lengths * moves[(draws[2:] * len(moves)).astype(np.int64)]).sum(axis=0)
    return np.sort((levels + np.vstack([moves, pairs])).clip(0, top))
