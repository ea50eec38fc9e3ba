"""Quality paths by Monte Carlo: a searcher's best value so far on each of many random tasks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
from threadpoolctl import threadpool_limits

from incentive_env.rom import checks
from incentive_env.support.checks import named, positive_share, real_number, whole_number
from incentive_env.support.machine import usable_cores

TASK_MEAN = 2.0
SHORTEST_LENGTH_SCALE = 1e-4
SHORTEST_TRUNCATED_LENGTH_SCALE = 1e-3  # Truncating the spectrum takes a dense eigendecomposition.
LONGEST_LENGTH_SCALE = 1e3

_CHUNK_PATHS = 500
_CHUNK_WEIGHTS = 500_000  # Complex tasks have many weights, and so come fewer to a chunk.
_QUEUED_CHUNKS = 32  # for each thread; queueing them all would take memory for each


def checked_search(
    searcher: str, length_scale: float, paths: int, efforts: int, task_energy: float = 1.0
) -> tuple[float, int, int, float]:
    """The four numbers as Python's own, if they and the searcher can be simulated."""
    checks.check_searcher(searcher)
    length_scale = named("length_scale", real_number, length_scale, SHORTEST_LENGTH_SCALE, LONGEST_LENGTH_SCALE)
    paths = named("paths", whole_number, paths, 1, checks.MAX_PATHS)
    efforts = named("efforts", whole_number, efforts, 1, checks.MAX_EFFORTS)
    checks.check_size("paths", paths, efforts)
    task_energy = named("task_energy", positive_share, task_energy)
    if task_energy < 1 and length_scale < SHORTEST_TRUNCATED_LENGTH_SCALE:
        raise ValueError(f"task_energy below 1 needs a length_scale of {SHORTEST_TRUNCATED_LENGTH_SCALE} or more")
    return length_scale, paths, efforts, task_energy


def simulate_quality(
    searcher: str,
    length_scale: float,
    paths: int,
    efforts: int = 40,
    seed: checks.Seed = None,
    task_energy: float = 1.0,
    *,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> np.ndarray:
    """Simulate `paths` searches. Column e - 1 of the result (paths × efforts) is the best value after e evaluations.

    Args:
        searcher: "naive" tries designs at random. "skillful" starts at random, then maximises expected improvement.
        length_scale: of the GP on [0, 1] that tasks are drawn from. A shorter one is a more complex task.
        paths: how many tasks to search, one path each.
        efforts: evaluations in each search.
        seed: gives the same paths on any number of threads; skillful ones, only on the same kind of CPU.
        task_energy: the share of the GP's spectrum that tasks keep. The paper's figures come from 0.95.
        threads: by default, one for each core that this process may use.
        progress: called with the number of paths in each chunk that is finished.
    """
    length_scale, paths, efforts, task_energy = checked_search(searcher, length_scale, paths, efforts, task_energy)
    truncated = task_energy < 1
    threads = usable_cores() if threads is None else named("threads", whole_number, threads, 1, 1024)
    key = checks.generator(seed).integers(2**63, size=2).tolist()

    from incentive_env.rom.simulation import search, tasks  # Loading a fitted model should not import Numba.

    quality = np.empty((paths, efforts))
    chunk = min(_CHUNK_PATHS, _CHUNK_WEIGHTS // tasks.bump_count(length_scale))
    points = tasks.grid_points(length_scale)

    def simulate_chunk(first: int) -> int:
        rng = np.random.default_rng([*key, first])
        rows = quality[first : first + chunk]
        weights = tasks.draw_tasks(rng, length_scale, len(rows), modes)
        if searcher == "naive":
            search.search_naively(weights, length_scale, rng.random(rows.shape), rows)
        else:
            chosen = np.empty(rows.shape, np.int64)
            chosen[:, 0] = rng.integers(points, size=len(rows))
            search.search_skillfully(weights, length_scale, points, chosen, rows)
        rows += TASK_MEAN
        return len(rows)

    # BLAS rounds differently on different numbers of threads, and its threads would compete with ours.
    with threadpool_limits(1, "blas") if truncated else nullcontext(), ThreadPoolExecutor(threads) as pool:
        modes = tasks.leading_modes(length_scale, task_energy) if truncated else None
        firsts, queued = range(0, paths, chunk), _QUEUED_CHUNKS * threads
        for batch in range(0, len(firsts), queued):
            for finished in pool.map(simulate_chunk, firsts[batch : batch + queued]):
                if progress is not None:
                    progress(finished)
    return quality
