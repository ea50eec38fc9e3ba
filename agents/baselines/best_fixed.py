"""The search for the one schedule that earns the most in a sample of markets. A schedule is a row of indices here."""

import math
from collections.abc import Sequence

import numpy as np

from incentive_env.agents.local_search import best_row
from incentive_env.engine.optimum import is_always_solved
from incentive_env.market import Market
from incentive_env.model.schedules import Grid

Sample = Sequence[tuple[Market, int]]  # each market, and for how many steps it holds

_STAIRCASES = 400  # that are tried, for the best of them to be starts
_CLIMBS_AT_ONCE = 32  # A market assesses one long table faster than many short ones.
_SCOUTED_STATES = 200  # over the markets in which peaks are first sought: eight of Workforce's
_PEAKS_CLIMBED_AGAIN = 4


def best_fixed(sample: Sample, starts: int, rng: np.random.Generator) -> np.ndarray:
    """The incentives of the highest peak that local search finds, by long-run reward.

    Providers change their efforts in jumps, so there are many peaks, and plains where no small move changes anything.
    It climbs from `starts` random schedules, and from as many that earn well already.
    """
    arguments = sample[0][0].arguments
    grid = arguments.grid
    rewards = scouting = _Rewards(sample, grid)
    if arguments.has_ladders:  # Each reward then takes a solve, so the peaks are first sought in a part of the sample.
        states = arguments.rungs ** (bool(arguments.turnout) + bool(arguments.fatigue))
        part = sample[:: math.ceil(len(sample) * states / _SCOUTED_STATES)]
        scouting = rewards if len(part) == len(sample) else _Rewards(part, grid)
    points = _starts(scouting, starts, rng)
    groups = np.split(points, range(_CLIMBS_AT_ONCE, len(points), _CLIMBS_AT_ONCE))
    peaks = np.vstack([_climb_all(group, scouting, grid) for group in groups])
    if scouting is not rewards:
        peaks = _climb_all(rewards.best_of(np.unique(peaks, axis=0), _PEAKS_CLIMBED_AGAIN), rewards, grid)
    return grid.incentives[peaks[best_row(rewards.of(peaks), grid.tie)]]


class _Rewards:
    """What schedules earn per step over a sample. Each is worked out once."""

    def __init__(self, sample: Sample, grid: Grid) -> None:
        self.sample, self.grid, self.steps = sample, grid, sum(length for _, length in sample)
        self.known: dict[bytes, float] = {}

    def of(self, table: np.ndarray) -> np.ndarray:
        keys = [row.tobytes() for row in table.astype(np.int16)]
        if new := {key: row for row, key in enumerate(keys) if key not in self.known}:
            schedules = self.grid.incentives[table[list(new.values())]]
            earned = sum(length * market.long_run_reward(schedules) for market, length in self.sample)
            self.known.update(zip(new, np.divide(earned, self.steps).tolist(), strict=True))
        return np.array([self.known[key] for key in keys])

    def best_of(self, table: np.ndarray, count: int) -> np.ndarray:
        return table[np.argsort(-self.of(table), kind="stable")[:count]]


def _starts(rewards: _Rewards, count: int, rng: np.random.Generator) -> np.ndarray:
    grid, longest = rewards.grid, max(rewards.sample, key=lambda stretch: stretch[1])[0]
    random = grid.ordered(rng.integers(grid.top + 1, size=(count, grid.outcomes)))
    random[0] = grid.zero
    promising = np.unique(_staircases(grid, rng), axis=0)
    if is_always_solved(longest.arguments) and not longest.arguments.has_ladders:  # For one market, it is the answer.
        promising = np.vstack([grid.indices_of(longest.optimum().schedule), promising])
    return np.vstack([random, rewards.best_of(promising, count)])


def _climb_all(points: np.ndarray, rewards: _Rewards, grid: Grid) -> np.ndarray:
    """Move each point to its best neighbour, for as long as that gains."""
    points, moves, climbing = points.copy(), _moves(grid), np.arange(len(points))
    while len(climbing):
        nearby = grid.ordered((points[climbing, None] + moves).clip(0, grid.top))
        earned = rewards.of(nearby.reshape(-1, grid.outcomes)).reshape(len(climbing), -1)
        chosen = np.array([best_row(row, grid.tie) for row in earned])
        points[climbing] = nearby[np.arange(len(climbing)), chosen]
        climbing = climbing[chosen > 0]
    return points


def _moves(grid: Grid) -> np.ndarray:
    """First, staying. Then one entry, or all up to one, or all from one, moved by a power of 3."""
    single = np.eye(grid.outcomes, dtype=int)
    blocks = np.vstack([single, single.cumsum(axis=0), single.cumsum(axis=1)])
    sizes = 3 ** np.arange(int(math.log(grid.top, 3)) + 1)
    moves = np.multiply.outer(np.r_[sizes, -sizes], blocks).reshape(-1, grid.outcomes)
    return np.vstack([np.zeros(grid.outcomes, int), moves])


def _staircases(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Random schedules of at most three incentives, each for a run of outcomes. Small incentives are the likeliest."""
    shares = rng.uniform(-1, 1, (_STAIRCASES, 3))
    reach = np.where(shares < 0, -grid.zero, grid.top - grid.zero)
    heights = grid.ordered(grid.zero + np.rint(shares**2 * reach).astype(np.int64))
    edges = rng.integers(grid.outcomes + 1, size=(_STAIRCASES, 2, 1))
    return np.take_along_axis(heights, (np.arange(grid.outcomes) >= edges).sum(axis=1), axis=1)
