"""Choosing a schedule that the evidence supports, within a budget.

Among many schedules, the one that looks best is most often one whose forecast is too hopeful. So a schedule is marked
down for what is unknown about it: a little for any doubt, and steeply once its interval is wide.
"""

import numpy as np

from incentive_env.agents.advice.forecast import Forecaster
from incentive_env.agents.local_search import best_row, climb
from incentive_env.model.schedules import Grid

CAUTIOUS, CURIOUS = -0.3, 0.5  # what a deviation of the reward counts for, in a last round and in one that learns
_TOLERATED_DEVIATION, _STEEPNESS = 0.042, 2  # of the top outcome's worth, and the further markdown for any beyond it
_BUDGET_MARGIN = 0.5  # deviations of spend: a schedule that seems just to fit is likelier than not to run over
_OVER_BUDGET = -1e6  # a score below that of any schedule within it
_MILDNESS = 0.001  # of the reward's scale, for each unit of mean incentive: an amount that changes nothing is left out
_MOST_TRIED, _MOST_THRESHOLDS, _BONUS_SIZES = 60, 8, (0, 0.1, 0.2, 0.4, 0.7, 1)  # for where the search starts
_MOST_CLIMBS, _LEAST_CLIMB, _PAIRS = 20, 1e-6, 100


def choose(forecaster: Forecaster, budget: float | None, boldness: float, rng: np.random.Generator) -> np.ndarray:
    problem, grid = forecaster.problem, forecaster.problem.grid
    worth = problem.payoffs(np.zeros(grid.outcomes))
    scale = float(np.abs(worth).max()) or problem.cost_weight * grid.largest or 1
    has_rounds = len(forecaster.outlook.evidence) > 0

    def scores(indices: np.ndarray) -> np.ndarray:
        schedules = grid.incentives[indices]
        weights = [forecaster.payoffs(schedules) / scale, *([] if budget is None else [forecaster.outlays(schedules)])]
        means, deviations = forecaster.outlook.each(schedules, np.stack(weights, axis=1))
        marks = means[:, 0] + boldness * deviations[:, 0] - _MILDNESS * np.abs(schedules).mean(axis=1) / grid.largest
        marks -= has_rounds * _STEEPNESS * np.maximum(deviations[:, 0] - _TOLERATED_DEVIATION, 0)
        if budget is None:
            return marks
        most = np.minimum(means[:, 1] + _BUDGET_MARGIN * deviations[:, 1], weights[1].max(axis=1))
        return np.where(most <= budget, marks, _OVER_BUDGET)

    starts = np.vstack([_thresholds(grid), _near_tried(forecaster)])
    tried, marks = climb(starts, scores, lambda best: _neighbours(best, grid, rng), _LEAST_CLIMB, _MOST_CLIMBS)
    return grid.incentives[tried[best_row(marks)]]


def _thresholds(grid: Grid) -> np.ndarray:
    """No incentives, which keep any budget, and then one bonus from some outcome up, with or without a fine below."""
    firsts = np.unique(np.linspace(1, grid.outcomes - 1, _MOST_THRESHOLDS).round())
    bonuses = np.unique(np.rint(grid.zero + (grid.top - grid.zero) * np.array(_BONUS_SIZES)))
    steps = [
        np.where(np.arange(grid.outcomes) >= first, bonus, below)
        for below in sorted({0, grid.zero}, reverse=True)
        for bonus in bonuses
        for first in firsts
    ]
    return np.array(steps, np.int64)


def _near_tried(forecaster: Forecaster) -> np.ndarray:
    """The schedules on record that earned most, each moved to the grid."""
    tried, grid = forecaster.outlook.log.by_schedule()[0], forecaster.problem.grid
    earned = (tried.counts * forecaster.payoffs(tried.schedules)).sum(axis=1) / tried.counts.sum(axis=1)
    return grid.indices_of(tried.schedules[np.argsort(-earned)[:_MOST_TRIED]])


def _neighbours(indices: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Every single step, and random pairs of longer ones, which can move pay between outcomes at the budget's edge."""
    moves = grid.moved(indices) - indices
    lengths = np.ceil(max(grid.top / 3, 1) ** rng.uniform(-0.5, 1, (2, _PAIRS, 1))).astype(np.int64)
    pairs = (lengths * moves[rng.integers(len(moves), size=(2, _PAIRS))]).sum(axis=0)
    return np.unique(grid.ordered((indices + np.vstack([moves, pairs])).clip(0, grid.top)), axis=0)
