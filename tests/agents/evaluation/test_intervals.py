import numpy as np
import pytest

from incentive_env.agents import evaluate, train
from incentive_env.agents.evaluation.scores import ratio_interval


@pytest.mark.parametrize("env", ["IncentiveQuality-v0", "IncentiveDrift-v0"])
def test_intervals_on_real_regrets_hold_the_score_of_all_markets(env):
    agent = train("fixed", env, settings={"episodes": 4, "starts": 1}, horizon=50, outcomes=4)
    result, rng = evaluate(agent, episodes=300, split="validation"), np.random.default_rng(0)
    gains = result.zero_regrets - result.regrets
    for markets in (5, 20):
        samples = rng.integers(300, size=(500, markets))
        low, high = np.transpose([ratio_interval(gains[None, each], result.zero_regrets[each]) for each in samples])
        assert 0.9 <= np.mean((low <= result.score) & (result.score <= high)) <= 0.995


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize(("seed_spread", "market_spread"), [(3, 0), (0, 3), (1, 1), (0, 0)])
def test_the_interval_counts_both_seeds_and_markets(seeds, seed_spread, market_spread):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, seeds, 8))
    values += seed_spread * rng.normal(size=(2000, seeds, 1)) + market_spread * rng.normal(size=(2000, 1, 8))
    low, high = ratio_interval(values, np.ones(8))
    assert np.mean((low <= 0) & (high >= 0)) >= 0.9
    assert ratio_interval(values[7], np.ones(8)) == pytest.approx((low[7], high[7]))


def test_on_many_markets_it_is_the_normal_interval():
    values = np.random.default_rng(0).normal(size=(1, 400))
    normal_theory = values.mean() + np.array([-1.96, 1.96]) * values.std() / 20
    np.testing.assert_allclose(ratio_interval(values, np.ones(400)), normal_theory, atol=0.002)


def test_under_five_markets_there_is_none():
    assert np.isnan(evaluate("cmaes", episodes=4, horizon=10).score_interval()).all()
    assert np.isfinite(evaluate("cmaes", episodes=5, horizon=10).score_interval()).all()
