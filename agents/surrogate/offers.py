"""Choosing a schedule: climb the expected reward, then favour those near the top whose reward is least known."""

from functools import lru_cache

import numpy as np

from incentive_env.agents.local_search import climb
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.fit import Fit
from incentive_env.agents.surrogate.memory import Memory
from incentive_env.model.schedules import Grid

_OPTIMISM, _OPTIMISM_AMID_SHIFTS = 1.25, 0.8  # in standard deviations; what is learned amid shifts serves less long
_MILDNESS = 0.001  # of the reward's scale, for each unit of mean incentive: a fine that changes nothing is left out
_SHORTLIST, _OUTSIDERS = 30, 15  # the best candidates, and random others, whose uncertainty is worked out
_QUICK, _THOROUGH = (30, 3), (300, 12)  # how many random thresholds a search starts from, and its most climbs
_LEAST_CLIMB = 1e-5  # of the reward's scale: a smaller gain is not worth another look round
_PAIRS, _RUNS = 40, 56  # how many pairs of moves each climb tries, and about how many short runs of outcomes


def unit_of(problem: Problem) -> float:
    """The largest incentive, which is 1 to the model."""
    return problem.grid.largest


def payoffs_of(problem: Problem, schedules: np.ndarray) -> np.ndarray:
    """What each outcome earns, and a last 0 for those who decline."""
    payoffs = np.zeros((len(schedules), problem.outcomes + 1))
    payoffs[:, :-1] = problem.payoffs(schedules)
    return payoffs


def plan(problem: Problem, fit: Fit, memory: Memory, rng: np.random.Generator, boldness: float = 1) -> np.ndarray:
    """The schedule on the grid with the highest expected reward, plus `boldness` times a bonus for its uncertainty."""
    grid, unit = problem.grid, unit_of(problem)
    scale = max(problem.outcome_weight, problem.cost_weight * unit) or 1
    # In the usual round, the last plans have done most of the search.
    thresholds, climbs = _THOROUGH if memory.stretch <= 2 or boldness != 1 else _QUICK

    def rewards_of(indices: np.ndarray) -> np.ndarray:
        schedules = grid.incentives[indices]
        rewards = (fit.shares(schedules / unit) * payoffs_of(problem, schedules)).sum(axis=1) / scale
        return rewards - _MILDNESS * np.abs(schedules).mean(axis=1) / unit

    starts = np.vstack([grid.indices_of(memory.schedules * unit), _thresholds(grid, rng, thresholds)])
    indices, rewards = climb(starts, rewards_of, lambda best: _neighbours(best, grid, rng), _LEAST_CLIMB, climbs)
    if not boldness:
        return grid.incentives[indices[rewards.argmax()]]
    # Equal rewards mark the same schedule, reached twice.
    ranked = np.unique(-rewards.round(12), return_index=True)[1]
    shortlist = np.concatenate([ranked[:_SHORTLIST], rng.permutation(ranked[_SHORTLIST:])[:_OUTSIDERS]])
    schedules = grid.incentives[indices[shortlist]]
    deviations = fit.deviations(schedules / unit, payoffs_of(problem, schedules)[:, None])[:, 0]
    optimism = boldness * (_OPTIMISM_AMID_SHIFTS if memory.shifts_often else _OPTIMISM)
    return schedules[np.argmax(rewards[shortlist] + optimism * deviations / scale)]


def _thresholds(grid: Grid, rng: np.random.Generator, count: int) -> np.ndarray:
    """The zero schedule, and random ones that fine the low outcomes, reward the high ones and leave the rest at 0."""
    zero, top, outcomes = grid.zero, grid.top, np.arange(grid.outcomes)
    ends = np.sort(rng.integers(grid.outcomes + 1, size=(count, 2)))
    sizes = rng.random((count, 2))
    fines, bonuses = np.rint(sizes[:, :1] * zero), np.rint(sizes[:, 1:] ** 2 * (top - zero))
    indices = (zero - fines * (outcomes < ends[:, :1]) + bonuses * (outcomes >= ends[:, 1:])).astype(np.int64)
    indices[0] = zero
    return indices


@lru_cache(maxsize=8)
def _blocks(outcomes: int) -> np.ndarray:
    """A row of ones for each run of outcomes; among many outcomes, for the short runs and those that reach an end."""
    first, last = np.triu_indices(outcomes)
    kept = (last - first < max(_RUNS // outcomes, 1)) | (first == 0) | (last == outcomes - 1)
    return ((first[kept, None] <= np.arange(outcomes)) & (np.arange(outcomes) <= last[kept, None])).astype(np.int64)


def _neighbours(indices: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Each run of outcomes moved one index either way, and random pairs of such moves, some of them longer."""
    blocks = _blocks(len(indices))
    moves = np.vstack([blocks, -blocks])
    draws = rng.random((4, _PAIRS))
    lengths = np.ceil(max(grid.top / 4, 1) ** (2 * draws[:2, :, None] - 1)).astype(np.int64)
    pairs = (lengths * moves[(draws[2:] * len(moves)).astype(np.int64)]).sum(axis=0)
    return grid.ordered((indices + np.vstack([moves, pairs])).clip(0, grid.top))
