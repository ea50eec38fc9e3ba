"""Skillful paths a second, side by side with the same search written plainly in scikit-learn on the same grid."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from threadpoolctl import threadpool_limits

from incentive_env.rom import simulate_quality
from incentive_env.rom.simulation.paths import TASK_MEAN, usable_cores
from incentive_env.rom.simulation.search import JITTER
from incentive_env.rom.simulation.tasks import grid_points

LENGTH_SCALES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
PLAIN_PATHS, COMPILED_PATHS, REPEATS = 8, 8_000, 3


def plain_tasks(length_scale: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of the GP on the searcher's grid (count × points)."""
    designs = np.linspace(0, 1, grid_points(length_scale))[:, None]
    covariance = RBF(length_scale)(designs) + JITTER * np.eye(len(designs))
    return rng.multivariate_normal(np.zeros(len(designs)), covariance, count, method="cholesky")


def plain_paths(tasks: np.ndarray, length_scale: float, rng: np.random.Generator, efforts: int = 40) -> np.ndarray:
    """Refit a GP after every evaluation, and work out the expected improvement of every design."""
    designs = np.linspace(0, 1, tasks.shape[1])[:, None]
    posterior = GaussianProcessRegressor(RBF(length_scale), alpha=JITTER, optimizer=None)
    tried = np.empty((len(tasks), efforts), dtype=int)
    tried[:, 0] = rng.integers(len(designs), size=len(tasks))
    for task, points in zip(tasks, tried, strict=True):
        for effort in range(1, efforts):
            values = task[points[:effort]]
            posterior.fit(designs[points[:effort]], values)
            mean, spread = posterior.predict(designs, return_std=True)
            z = (mean - values.max()) / spread.clip(1e-12)
            points[effort] = np.argmax(spread * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))
    return TASK_MEAN + np.maximum.accumulate(np.take_along_axis(tasks, tried, axis=1), axis=1)


def paths_per_second(simulate: Callable[[], np.ndarray]) -> float:
    """The best of a few runs, which leaves out compilation."""
    rates = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        rates.append(len(simulate()) / (time.perf_counter() - start))
    return max(rates)


def main() -> None:
    rng = np.random.default_rng(0)
    print("Skillful paths of 40 evaluations a second. The plain search is not charged for drawing its tasks.")
    every = f"{usable_cores()} threads"
    print(f"{'length scale':>12} {'grid':>6} {'plain':>7} {'1 thread':>9} {'ratio':>7} {every:>10} {'ratio':>7}")
    for scale in LENGTH_SCALES:
        with threadpool_limits(1):  # BLAS threads only slow matrices this small.
            plain = paths_per_second(partial(plain_paths, plain_tasks(scale, PLAIN_PATHS, rng), scale, rng))
        one, many = (
            paths_per_second(partial(simulate_quality, "skillful", scale, COMPILED_PATHS, seed=0, threads=threads))
            for threads in (1, None)
        )
        print(
            f"{scale:>12} {grid_points(scale):>6} {plain:>7.1f} "
            f"{one:>9,.0f} {one / plain:>6,.0f}× {many:>10,.0f} {many / plain:>6,.0f}×"
        )


if __name__ == "__main__":
    main()
