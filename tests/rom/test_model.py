import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from incentive_env.rom import QualityROM, simulate_quality
from incentive_env.rom.cases import CASES
from incentive_env.rom.fitting.comparison import correlation_error, ks_distances
from incentive_env.rom.validation import validate

RNG = np.random.default_rng(0)
PATHS = np.maximum.accumulate(RNG.normal(2, 1, (2000, 6)), axis=1)
AWKWARD = {
    "ratings": np.maximum.accumulate(RNG.binomial(5, 0.3, (5000, 6)), axis=1),
    "some never start": RNG.exponential(size=(5000, 6)).cumsum(axis=1) * (RNG.random((5000, 1)) < 0.7),
    "heavy tails": np.maximum.accumulate(RNG.lognormal(0, 2, (5000, 6)), axis=1),
    "constant columns": np.c_[np.zeros(2000), PATHS.clip(0, 3), np.full(2000, 3)],
    "one effort": PATHS[:, :1],
}


@pytest.fixture(scope="module")
def model():
    return QualityROM.fit(PATHS)


def test_distances_match_scipy_and_numpy():
    first, second = PATHS[:300].round(1), PATHS[300:].round(1)
    np.testing.assert_allclose(ks_distances(first, second), stats.ks_2samp(first, second, method="asymp").statistic)
    errors = np.abs(np.corrcoef(first.T) - np.corrcoef(second.T))[np.triu_indices(6, 1)]
    assert correlation_error(first, second) == pytest.approx(errors.mean())


def test_the_terms_are_the_covariances_leading_eigenpairs(model):
    spectrum, functions = (part[..., ::-1] for part in np.linalg.eigh(np.cov(PATHS.T)))
    terms = model.n_terms
    assert spectrum[: terms - 1].sum() < 0.9 * spectrum.sum() <= spectrum[:terms].sum()
    np.testing.assert_allclose(model.mean, PATHS.mean(axis=0))
    np.testing.assert_allclose(model.eigenvalues, spectrum[:terms])
    np.testing.assert_allclose(np.abs(model.eigenfunctions @ functions[:, :terms]), np.eye(terms), atol=1e-9)
    truncated = (functions[:, :terms] * spectrum[:terms]) @ functions[:, :terms].T
    np.testing.assert_allclose(np.cov(model.sample(100_000, 0, raw=True).T), truncated, atol=0.015)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_bundled_model_matches_fresh_paths(case):
    bundled, fresh = QualityROM.bundled(*case), simulate_quality(*case, 10_000, seed=11)
    assert bundled.n_terms == {0.005: 5, 0.01: 5, 0.05: 3, 0.1: 2}[case.length_scale]
    default, raw = bundled.sample(20_000, 0), bundled.sample(50_000, 0, raw=True)
    assert (np.diff(default) >= 0).all()
    assert ks_distances(default, fresh).max() <= 0.03
    assert correlation_error(default, fresh) <= 0.04
    assert ks_distances(raw[:, [19, 39]], fresh[:, [19, 39]]).max() <= 0.03
    assert correlation_error(raw, fresh) <= 0.08


def test_a_case_that_is_not_bundled_matches_held_out_paths():
    validation = validate(simulate_quality("skillful", 0.025, 50_000, 16, seed=0))
    assert len(validation.held_out) == 10_000
    assert validation.default.ks.max() <= 0.03
    assert validation.default.correlation <= 0.04
    assert validation.default.falling == 0 < validation.raw.falling


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_distributions_are_matched_at_every_effort(name):
    sample = QualityROM.fit(AWKWARD[name]).sample(30_000, 0)
    assert (np.diff(sample) >= 0).all()
    assert ks_distances(sample, AWKWARD[name]).max() < 0.02


@pytest.mark.parametrize("path", [[0.1, 0.1, 0.1], [-3.0, 0.7, 1e9]])
def test_identical_paths_are_sampled_exactly(path):
    constant = QualityROM.fit([path] * 30)
    assert constant.n_terms == 0
    for raw in (False, True):
        np.testing.assert_array_equal(constant.sample(4, raw=raw), [path] * 4)
    np.testing.assert_array_equal(constant.probability_below([1], [path[0] - 1, path[0], path[0] + 0.1]), [[0, 0, 1]])


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(arrays(float, (20, 3), elements=st.floats(-1e6, 1e6)), st.sampled_from([0.5, 1.0]))
def test_any_rising_paths_give_rising_samples_in_their_range(values, energy):
    paths = np.sort(values)
    sample = QualityROM.fit(paths, energy).sample(200, 0)
    assert (np.diff(sample) >= 0).all()
    assert (sample >= paths.min(axis=0) - 1e-6).all()
    assert (sample <= paths.max(axis=0) + 1e-6).all()


def test_fewer_paths_than_efforts():
    paths = simulate_quality("naive", 0.05, 20, 24, seed=0)
    np.testing.assert_allclose(QualityROM.fit(paths).sample(5000, 0).mean(axis=0), paths.mean(axis=0), atol=0.1)


def test_paths_drawn_one_at_a_time_have_the_same_distribution(model):
    rng = np.random.default_rng(0)
    assert ks_distances(np.vstack([model.sample(1, rng) for _ in range(400)]), PATHS).max() < 0.1


def test_probability_below_has_the_closed_form_for_independent_tries(model):
    efforts, qualities = np.array([6, 1, 3]), np.r_[-np.inf, np.linspace(-1, 6, 30), np.inf]
    found = model.probability_below(efforts, qualities)
    np.testing.assert_allclose(found, stats.norm.cdf(qualities, 2) ** efforts[:, None], atol=0.03)
    sampled = (model.sample(50_000, 0)[:, efforts - 1, None] < qualities).mean(axis=0)
    np.testing.assert_allclose(found, sampled, atol=0.012)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.1, 0.7), (1e-9, 0), (3e7, -1e9)])
def test_probability_below_is_strict_at_shared_values_on_any_scale(scale, shift):
    ratings, levels = AWKWARD["ratings"][:200, :3], np.arange(-1, 7, 0.5)
    found = QualityROM.fit(ratings * scale + shift).probability_below([1, 2, 3], (levels + shift / scale) * scale)
    np.testing.assert_allclose(found, (ratings[:, :, None] < levels).mean(axis=0), atol=1e-9)


def test_effort_to_reach():
    steady = QualityROM.fit([[1, 2, 3, 4, 4]] * 20)
    assert [steady.effort_to_reach(share) for share in (0.1, 0.5, 0.51, 1)] == [1, 2, 3, 4]


def test_a_fit_repeats_and_leaves_the_paths_alone(model):
    paths = np.asfortranarray(PATHS)
    np.testing.assert_array_equal(QualityROM.fit(paths).sample(9, 3), model.sample(9, 3))
    np.testing.assert_array_equal(paths, PATHS)
    assert not np.array_equal(model.sample(9, 3), model.sample(9, 4))


def test_copies_are_equal_and_read_only(model, tmp_path):
    model.save(tmp_path / "model")
    for other in (model, QualityROM.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_array_equal(other.sample(5, 1), model.sample(5, 1))
        assert not any(array.flags.writeable for array in [other.eigenvalues, *vars(other).values()])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer"),
        ({"format": "recipe"}, "holds a recipe"),
        ({"mean": np.array([print], dtype=object)}, "damaged"),
        ({"mean": np.full(6, np.nan)}, "damaged: mean is not finite"),
        ({"mean": np.array("text")}, "damaged: mean must be"),
        ({"loadings": np.eye(2)}, "damaged: loadings has shape"),
        ({"spectrum": -np.ones(6)}, "damaged: its variances"),
    ],
)
def test_a_changed_file_is_refused(model, tmp_path, change, message):
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        np.savez(tmp_path / "changed.npz", **dict(archive) | change)
    with pytest.raises(ValueError, match=message):
        QualityROM.load(tmp_path / "changed.npz")


def test_a_cut_or_corrupt_file_is_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    whole = path.read_bytes()
    for content in (b"", whole[:-50], whole[:9000] + bytes(40) + whole[9040:], pickle.dumps(model)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            QualityROM.load(path)


def changed(row, column, value):
    paths = PATHS.copy()
    paths[row, column] = value
    return paths


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: QualityROM.fit(changed(7, 3, -9)), "row 7 .* falls .* at effort 4"),
        (lambda _: QualityROM.fit(changed(8, 0, np.nan)), "row 8 .* NaN at effort 1"),
        (lambda _: QualityROM.fit(np.sort(PATHS.reshape(-1, 30)).T), "seem to be columns"),
        (lambda _: QualityROM.fit(PATHS[:5]), "too few paths: 5"),
        (lambda _: QualityROM.fit([[1, 2], [1]]), "paths .* is ragged"),
        (lambda _: QualityROM.fit(PATHS[0]), "paths must be a 2-d"),
        (lambda _: QualityROM.fit(np.broadcast_to(0.0, (10**9, 40))), "past the limit"),
        (lambda _: QualityROM.fit(PATHS, 90), "energy"),
        (lambda _: QualityROM.bundled("expert", 0.01), "searcher"),
        (lambda _: QualityROM.bundled("naive", 0.02), "length_scale"),
        (lambda _: QualityROM.load(3), "path must"),
        (lambda model: model.sample(True), "n must"),
        (lambda model: model.sample(10**12), "n must"),
        (lambda model: model.sample(1, 0.5), "seed"),
        (lambda model: model.sample(1, raw="no"), "raw"),
        (lambda model: model.effort_to_reach(np.nan), "share"),
        (lambda model: model.probability_below([0], [1]), "efforts"),
        (lambda model: model.probability_below([1], [np.nan]), "qualities"),
    ],
)
def test_wrong_input_names_its_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_using_a_bundled_model_imports_nothing_heavy():
    script = (
        "import sys; from incentive_env.rom import QualityROM; QualityROM.bundled('naive', 0.1).sample(2);"
        "heavy = {'sklearn', 'matplotlib', 'scipy.stats', 'incentive_env.rom.simulation.search'};"
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
