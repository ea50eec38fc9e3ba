"""Choosing a schedule: climb the expected reward, then favour those near the top whose reward is least known."""

import numpy as np

from incentive_env.agents.local_search import climb
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.candidates import candidates_of
from incentive_env.agents.surrogate.fit import Fit
from incentive_env.agents.surrogate.memory import Memory

# In standard deviations. Exploring pays less amid shifts, which outdate what is learned, and where rounds are small.
_OPTIMISM, _OPTIMISM_AMID_SHIFTS, _POOLED_OPTIMISM = 1.25, 0.8, 0.6
_POOLED_OUTCOMES = 20  # Far fewer outcomes than this say too little to test for a shift, or to plan again.
_MOST_TRIED, _TRIAL_ROUNDS = 5, 2  # how many middle outcomes get a trial bonus, and for how long each
_TRIAL_BONUS = 0.5  # of the unit: enough to move many providers, if the outcome is a sign of effort
_MILDNESS = 0.001  # of the reward's scale, for each unit of mean incentive: a fine that changes nothing is left out
_SHORTLIST, _OUTSIDERS = 20, 12  # the best candidates, and random others, whose uncertainty is worked out
_QUICK, _THOROUGH = (20, 3), (200, 12)  # how many random thresholds a search starts from, and its most climbs
_LEAST_CLIMB = 1e-5  # of the reward's scale: a smaller gain is not worth another look round


def unit_of(problem: Problem) -> float:
    """The incentive that is 1 to the model: the largest, unless the range reaches past what any outcome could repay."""
    if not problem.cost_weight:
        return problem.grid.largest
    repaid = _stake(problem) * max(problem.outcome_weight / problem.cost_weight, 1)
    return min(problem.grid.largest, repaid or np.inf)


def _stake(problem: Problem) -> float:
    """By how much the best outcome's value passes the worst one's, or the 0 of a provider who declines."""
    return max(problem.outcome_values[-1], 0) - min(problem.outcome_values[0], 0)


def rounds_pooled(problem: Problem) -> int:
    """How many of an env's rounds the learner takes as one. A few arrivals say far less than a whole small market."""
    return max(_POOLED_OUTCOMES // problem.arrivals, 1) if problem.arrivals else 1


def payoffs_of(problem: Problem, schedules: np.ndarray) -> np.ndarray:
    """What each outcome earns, and a last 0 for those who decline."""
    payoffs = np.zeros((len(schedules), problem.outcomes + 1))
    payoffs[:, :-1] = problem.payoffs(schedules)
    return payoffs


def plan(problem: Problem, fit: Fit, memory: Memory, rng: np.random.Generator, boldness: float = 1) -> np.ndarray:
    """The schedule on the grid with the highest expected reward, plus `boldness` times a bonus for its uncertainty."""
    grid, unit = problem.grid, unit_of(problem)
    scale = max(problem.outcome_weight * _stake(problem), problem.cost_weight * unit) or 1
    # In the usual round, the last plans have done most of the search.
    thresholds, climbs = _THOROUGH if memory.stretch <= 2 or boldness != 1 else _QUICK
    candidates, mildness = candidates_of(grid, unit), np.full(grid.outcomes, _MILDNESS / grid.outcomes)

    def rewards_of(indices: np.ndarray) -> np.ndarray:
        schedules = grid.incentives[indices]
        scaled = schedules / unit
        rewards = np.einsum("ij,ij->i", fit.shares(scaled)[:, :-1], problem.payoffs(schedules))
        return rewards / scale - np.abs(scaled) @ mildness

    starts = np.concatenate([grid.indices_of(memory.schedules * unit), candidates.starts(rng, thresholds)])
    indices, rewards = climb(starts, rewards_of, lambda best: candidates.near(best, rng), _LEAST_CLIMB, climbs)
    if not boldness:
        return grid.incentives[indices[rewards.argmax()]]
    # Equal rewards mark the same schedule, reached twice.
    ranked = np.unique(-rewards.round(12), return_index=True)[1]
    rng.shuffle(ranked[_SHORTLIST:])
    shortlist = ranked[: _SHORTLIST + _OUTSIDERS]
    schedules = grid.incentives[indices[shortlist]]
    deviations = fit.deviations(schedules / unit, payoffs_of(problem, schedules)[:, None])[:, 0]
    return schedules[np.argmax(rewards[shortlist] + boldness * _optimism(problem, memory) * deviations / scale)]


def trial(problem: Problem, memory: Memory) -> np.ndarray | None:
    """The trial that is due, if any. Where pay may fall, a stretch opens with a bonus on each middle outcome alone.

    The model expects the best outcome to be the best sign of effort, and small rounds would hardly show otherwise.
    """
    grid, middles = problem.grid, min(problem.outcomes - 2, _MOST_TRIED)
    turn = (memory.stretch - 1) // _TRIAL_ROUNDS
    if grid.monotone or rounds_pooled(problem) == 1 or memory.shifts_often or not 0 <= turn < middles:
        return None
    rewarded = np.arange(problem.outcomes) == round(np.linspace(problem.outcomes - 2, 1, middles)[turn])
    return grid.incentives[grid.indices_of(rewarded * _TRIAL_BONUS * unit_of(problem))]


def _optimism(problem: Problem, memory: Memory) -> float:
    if rounds_pooled(problem) > 1:
        return _POOLED_OPTIMISM
    return _OPTIMISM_AMID_SHIFTS if memory.shifts_often else _OPTIMISM
