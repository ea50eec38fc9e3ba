import numpy as np
import pytest

from incentive_env import IncentiveEnv, Market
from incentive_env.rom import QualityROM, simulate_quality

EVALUATIONS = np.array([1, 2, 4, 7, 12, 22, 40])


def counted_table(quality, baseline, standard, outcomes=7):
    nearest = np.rint(((quality - baseline) / (standard - baseline)).clip(0, 1) * (outcomes - 1))
    return (nearest[:, :, None] == np.arange(outcomes)).mean(axis=0)


@pytest.fixture(scope="module")
def paths():
    return np.maximum.accumulate(np.random.default_rng(0).normal(size=(3000, 12)), axis=1)


@pytest.fixture(scope="module")
def own(paths):
    return QualityROM.fit(paths)


def test_the_presets_table_matches_a_fresh_simulation():
    # The skillful searcher's mean quality after 40 evaluations, from a separate simulation of 50,000 paths.
    cases = [("naive", 0.01, 4.439), ("skillful", 0.01, 4.439), ("naive", 0.05, 3.849), ("skillful", 0.05, 3.849)]
    for table, (searcher, length_scale, standard) in zip(Market(preset="quality").outcome_probs, cases, strict=True):
        quality = simulate_quality(searcher, length_scale, 8000, seed=99)[:, EVALUATIONS - 1]
        np.testing.assert_allclose(table, counted_table(quality, 2, standard), atol=0.025)


def test_a_bundled_models_scale_is_the_same_in_any_company_and_any_form(tmp_path):
    QualityROM.bundled("naive", 0.05).save(tmp_path / "copy.npz")
    for model in ("Naive-0.05", QualityROM.bundled("naive", 0.05), tmp_path / "copy.npz"):
        alone = Market(quality_models=[model]).outcome_probs
        np.testing.assert_array_equal(alone, Market(preset="quality").outcome_probs[2])


def test_own_models_share_one_scale(paths, own):
    market = Market(quality_models=[own, QualityROM.fit(paths + 1)], evaluations=[1, 3, 12], outcomes=5)
    ends = paths[:, 0].mean(), paths[:, -1].mean() + 1
    for table, shift in zip(market.outcome_probs, (0, 1), strict=True):
        np.testing.assert_allclose(table, counted_table(paths[:, [0, 2, 11]] + shift, *ends, 5), atol=0.01)


def test_shifting_or_rescaling_quality_changes_nothing(paths, own):
    moved = Market(quality_models=[QualityROM.fit(1000 * paths - 50)])
    np.testing.assert_allclose(moved.outcome_probs, Market(quality_models=[own]).outcome_probs, atol=1e-9)


def test_baseline_and_standard_can_be_given(paths, own):
    market = Market(quality_models=[own, own], evaluations=[2, 9], baseline=-1, standard=[1, 3])
    for table, standard in zip(market.outcome_probs, (1, 3), strict=True):
        np.testing.assert_allclose(table, counted_table(paths[:, [1, 8]], -1, standard), atol=0.01)


def test_default_evaluations_spread_over_any_length(paths, own):
    assert Market(preset="quality").arguments.evaluations == tuple(EVALUATIONS)
    assert Market(preset="quality", efforts=40).arguments.evaluations == tuple(range(1, 41))
    assert Market(quality_models=[own]).arguments.evaluations == (1, 2, 3, 4, 6, 8, 12)
    assert Market(quality_models=[QualityROM.fit(paths[:200, :3])]).arguments.evaluations == (1, 2, 3)


def test_effort_is_the_share_of_the_most_evaluations():
    env = IncentiveEnv(preset="quality", cost_scale=1, fixed_cost_share=0, cost_curvature=1)
    assert env.reset()[1]["mean_effort"] == pytest.approx(1 / 40)
    np.testing.assert_allclose(env.market.costs[0], EVALUATIONS / 40)


def test_drift_acts_on_a_quality_table():
    still, slowed = (Market(preset="quality", effectiveness_drift=factor).outcome_probs for factor in (1, 0.5))
    np.testing.assert_allclose(slowed[:, 6], still[:, 3])
    np.testing.assert_allclose(slowed[:, 3], (still[:, 1] + still[:, 2]) / 2)
