"""Random design tasks: draws of a squared-exponential GP on [0, 1], held as the weights that `search` evaluates."""

import math
from functools import lru_cache

import numpy as np

from incentive_env.rom.simulation.search import BUMP_HEIGHT, BUMP_REACH, BUMP_SPACING


def grid_points(length_scale: float) -> int:
    """The size of the skillful searcher's grid, whose step is at most a fifth of the length scale and 1/500."""
    return max(500, math.ceil(5 / length_scale)) + 1


def bump_count(length_scale: float) -> int:
    return int(1 / (BUMP_SPACING * length_scale)) + 2 * BUMP_REACH


def bumps(length_scale: float, designs: np.ndarray) -> np.ndarray:
    """Each bump's height at each design (designs × bumps), so that a task's values are `bumps @ weights`."""
    centres = (np.arange(bump_count(length_scale)) - BUMP_REACH + 1) * BUMP_SPACING
    distance = designs[:, None] / length_scale - centres
    return np.where(np.abs(distance) > BUMP_REACH * BUMP_SPACING, 0.0, BUMP_HEIGHT * np.exp(-(distance**2)))


@lru_cache(maxsize=4)
def leading_modes(length_scale: float, task_energy: float) -> np.ndarray:
    """The weights (modes × bumps) of the fewest Karhunen-Loève terms that hold `task_energy` of the grid's spectrum."""
    heights = bumps(length_scale, np.linspace(0, 1, grid_points(length_scale)))
    spectrum, modes = np.linalg.eigh(heights.T @ heights)
    kept = np.searchsorted(np.cumsum(spectrum[::-1]), task_energy * spectrum.sum()) + 1
    return np.ascontiguousarray(modes.T[::-1][:kept])


def draw_tasks(rng: np.random.Generator, length_scale: float, count: int, modes: np.ndarray | None) -> np.ndarray:
    """Weights (count × bumps) of exact tasks, or of tasks made of `modes` alone."""
    if modes is None:
        return rng.standard_normal((count, bump_count(length_scale)))
    return rng.standard_normal((count, len(modes))) @ modes
