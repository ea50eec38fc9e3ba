import tracemalloc

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.linalg import cho_factor, cho_solve

from incentive_env.rom import simulate_quality
from incentive_env.rom.paper.reproduction import FIGURE_3_READINGS
from incentive_env.rom.simulation import search, tasks

# Mean quality after 2, 5, 10, 20 and 40 evaluations, and its standard deviation at 40, from an independent
# simulation of 50,000 exact tasks a case.
EXACT_GP = {
    ("naive", 0.005): [2.561, 3.150, 3.517, 3.835, 4.108, 0.492],
    ("naive", 0.01): [2.561, 3.139, 3.501, 3.807, 4.063, 0.506],
    ("naive", 0.05): [2.516, 3.055, 3.360, 3.585, 3.729, 0.597],
    ("naive", 0.1): [2.472, 2.955, 3.205, 3.361, 3.442, 0.680],
    ("skillful", 0.005): [2.588, 3.283, 3.727, 4.114, 4.447, 0.497],
    ("skillful", 0.01): [2.589, 3.284, 3.729, 4.108, 4.439, 0.494],
    ("skillful", 0.05): [2.588, 3.285, 3.702, 3.848, 3.849, 0.598],
    ("skillful", 0.1): [2.586, 3.256, 3.489, 3.494, 3.494, 0.675],
}


def kernel(first, second, length_scale):
    return np.exp(-0.5 * ((first[:, None] - second) / length_scale) ** 2)


def expected_improvement(grid, seen, values, length_scale):
    """The paper's equations 10, 11 and 14, from scratch."""
    cross = kernel(grid[seen], grid, length_scale)
    solved = cho_solve(cho_factor(cross[:, seen] + search.JITTER * np.eye(len(seen))), cross)
    gain, spread = values @ solved - values.max(), np.sqrt(np.clip(1 - (cross * solved).sum(axis=0), 1e-24, None))
    improvement = gain * stats.norm.cdf(gain / spread) + spread * stats.norm.pdf(gain / spread)
    improvement[seen] = 0
    return improvement


@pytest.mark.parametrize("length_scale", [0.003, 0.01, 0.07, 5.0])
def test_tasks_have_the_exact_covariance(length_scale):
    designs = np.r_[0, 1, np.random.default_rng(0).random(200)]
    weights = np.eye(tasks.bump_count(length_scale))
    heights = np.array([[search.evaluate(row, length_scale, design) for row in weights] for design in designs])
    np.testing.assert_allclose(heights @ heights.T, kernel(designs, designs, length_scale), atol=1e-12, rtol=0)
    np.testing.assert_allclose(heights, tasks.bumps(length_scale, designs), atol=1e-12)


def test_truncated_tasks_are_the_leading_eigenfunctions():
    grid = np.linspace(0, 1, 501)
    spectrum, functions = np.linalg.eigh(kernel(grid, grid, 0.03))
    kept = np.cumsum(spectrum[::-1])[::-1] - spectrum < 0.95 * spectrum.sum()
    values = tasks.bumps(0.03, grid) @ tasks.leading_modes(0.03, 0.95).T
    np.testing.assert_allclose(values @ values.T, (functions * spectrum * kept) @ functions.T, atol=1e-9)


@pytest.mark.parametrize(
    ("length_scale", "efforts", "task_energy"),
    [
        (0.002, 40, 1),
        (0.005, 40, 1),
        (0.01, 120, 1),
        (0.02, 60, 1),
        (0.05, 40, 1),
        (0.1, 40, 1),
        (0.05, 40, 0.95),
        (2, 9, 1),
    ],
)
def test_the_skillful_searcher_chooses_as_a_search_from_scratch_does(length_scale, efforts, task_energy):
    rng, points = np.random.default_rng(1), tasks.grid_points(length_scale)
    grid = np.linspace(0, 1, points)
    modes = tasks.leading_modes(length_scale, task_energy) if task_energy < 1 else None
    weights = tasks.draw_tasks(rng, length_scale, 5, modes)
    chosen, quality = np.empty((5, efforts), np.int64), np.empty((5, efforts))
    chosen[:, 0] = [0, points - 1, *rng.integers(points, size=3)]
    search.search_skillfully(weights, length_scale, points, chosen, quality)
    for task, seen, path in zip(weights @ tasks.bumps(length_scale, grid).T, chosen, quality, strict=True):
        np.testing.assert_allclose(path, np.maximum.accumulate(task[seen]), atol=1e-11)
        for effort in range(1, efforts):
            known = np.unique(seen[:effort])
            improvement = expected_improvement(grid, known, task[known], length_scale)
            assert improvement[seen[effort]] == pytest.approx(improvement.max(), rel=1e-6, abs=1e-10)


def test_the_polynomial_for_expected_improvement_is_exact_to_rounding():
    gain = np.linspace(-12, 12, 4001)
    found = np.empty_like(gain)
    search._expect_improvement(gain, np.ones_like(gain), 0.0, 0, len(gain), found)
    np.testing.assert_allclose(found, gain * stats.norm.cdf(gain) + stats.norm.pdf(gain), atol=1e-12, rtol=0)


@pytest.mark.parametrize("case", EXACT_GP)
def test_mean_quality_matches_an_independent_simulation(case):
    paths = simulate_quality(*case, 10_000, seed=0)
    assert (np.diff(paths) >= 0).all()
    found = [*paths.mean(axis=0)[[1, 4, 9, 19, 39]], paths[:, -1].std()]
    np.testing.assert_allclose(found, EXACT_GP[case], atol=0.025)  # three standard errors


@pytest.mark.parametrize("case", FIGURE_3_READINGS)
def test_truncated_tasks_give_the_papers_figure_3(case):
    mean = simulate_quality(*case, 10_000, 41, seed=0, task_energy=0.95).mean(axis=0)
    for effort, reading in FIGURE_3_READINGS[case].items():
        assert mean[effort] == pytest.approx(reading, abs=0.04)


def test_two_random_designs_have_the_closed_form_mean():
    def gain(distance):  # The larger of two standard normals with correlation r has mean sqrt((1 - r) / pi).
        return 2 * (1 - distance) * np.sqrt((1 - np.exp(-0.5 * (distance / 0.3) ** 2)) / np.pi)

    mean = simulate_quality("naive", 0.3, 200_000, 2, seed=0).mean(axis=0)
    np.testing.assert_allclose(mean, [2, 2 + integrate.quad(gain, 0, 1)[0]], atol=0.007)


@pytest.mark.parametrize("searcher", ["naive", "skillful"])
@pytest.mark.parametrize("task_energy", [1, 0.9])
def test_a_seed_gives_the_same_paths_on_any_number_of_threads(searcher, task_energy):
    one, three = (simulate_quality(searcher, 0.02, 1700, 9, 5, task_energy, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    assert len(np.unique(one[:, 0])) == 1700
    assert not np.isin(simulate_quality(searcher, 0.02, 10, 9, 6, task_energy), one).any()


@pytest.mark.parametrize(("length_scale", "efforts"), [(1e-4, 50), (1000, 1000), (0.004, 1000), (0.1, 1)])
def test_the_extremes_give_rising_finite_paths(length_scale, efforts):
    paths = simulate_quality("skillful", length_scale, 3, efforts, seed=0)
    assert paths.shape == (3, efforts)
    assert (np.abs(paths - 2) < 6).all()
    assert (np.diff(paths) >= 0).all()


def test_memory_beyond_the_result_is_flat():
    simulate_quality("naive", 0.01, 1)
    done = []
    tracemalloc.start()
    paths = simulate_quality("naive", 0.01, 60_000, 2, threads=2, progress=done.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - paths.nbytes < 4e6  # All the tasks at once would take 134 MB.
    assert sum(done) == 60_000


@pytest.mark.parametrize(
    "wrong",
    [
        {"searcher": "skilful"},
        {"length_scale": float("nan")},
        {"length_scale": 0},
        {"length_scale": "0.1"},
        {"paths": True},
        {"paths": 2.5},
        {"paths": 10**12},
        {"paths": 10**7, "efforts": 1000},
        {"efforts": 0},
        {"seed": -1},
        {"seed": True},
        {"task_energy": 95},
        {"task_energy": 0.9, "length_scale": 1e-4},
        {"threads": 0},
    ],
)
def test_a_wrong_argument_names_itself(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))}"):
        simulate_quality(**{"searcher": "naive", "length_scale": 0.1, "paths": 5} | wrong)
