import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_market import NaiveMarket, market_arguments, naive_long_run, own_terms, with_ladders
from scipy import stats

from incentive_env import IncentiveEnv, IncentiveVectorEnv, Market

SIX = {
    "costs": np.outer([0.4, 0.1, 0.6, 0.2, 0.5, 0.3], np.linspace(0, 1, 3)),
    "outcomes": 3,
    "turnout": [0.05, 1],
    "fatigue": [0.25, 4],
    "rungs": 3,
    "cost_weight": 1,
}


def test_six_providers_earn_what_a_separate_solver_found():
    market = Market(preset="workforce", costs=SIX["costs"], outcomes=3, rungs=3, cost_drift=False)
    assert market.long_run_optimum().reward == pytest.approx(0.3628620577, abs=1e-10)


@settings(max_examples=120)
@given(with_ladders(market_arguments(5) | own_terms(4)), st.integers(0, 2**64 - 1))
def test_the_long_run_reward_and_every_regret_equal_the_naive_solvers(arguments, seed):
    market = Market(seed=seed, **arguments)
    naive = NaiveMarket(arguments, market.in_state(0, 0).costs, market.traits)
    grid, best = naive.grid(), market.long_run_optimum()
    rewards, chances = naive.transitions(grid)
    gain, values, regrets = naive_long_run(rewards, chances)
    close = {"rtol": 0, "atol": 1e-9 * max(np.abs(rewards).max(), naive.high, -naive.low, 1)}
    np.testing.assert_allclose(best.reward, gain, **close)
    np.testing.assert_allclose(best.values.ravel(), values, rtol=0, atol=10 * close["atol"])
    for state, rungs in enumerate(np.ndindex(best.values.shape)):
        there = market.in_state(*rungs)
        np.testing.assert_allclose(there.regret(grid), regrets[state], **close)
        assert there.regret(grid).min() == there.regret(best.schedules[rungs]) == 0
        np.testing.assert_allclose(there.optimum().reward, rewards[state].max(), **close)
    row = seed % len(grid)
    steady = np.linalg.matrix_power(chances[:, row], 2**14)[0] @ rewards[:, row]
    np.testing.assert_allclose(market.long_run_reward(grid[row]), steady, **close)


@given(market_arguments(5), st.integers(0, 2**64 - 1))
def test_without_ladders_regret_is_the_shortfall_from_the_rounds_optimum(arguments, seed):
    market = Market(seed=seed, **arguments)
    grid, best = NaiveMarket(arguments, market.costs).grid(), market.optimum()
    np.testing.assert_allclose(market.regret(grid), best.reward - market.expected_reward(grid), atol=2e-12)
    assert market.state == {"turnout": 0, "fatigue": 0}
    assert market.long_run_optimum().schedules.tolist() == [[best.schedule.tolist()]]


@given(with_ladders(market_arguments(6) | own_terms()), st.integers(0, 2**64 - 1))
def test_every_step_agrees_with_the_naive_model(arguments, seed):
    env = IncentiveEnv(**arguments)
    env.reset(seed=seed), env.action_space.seed(seed)
    assert env.market.state == Market(seed=seed, **arguments).state
    for _ in range(8):
        market, before = env.market, env.rungs
        observation, *_, info = env.step(env.action_space.sample())
        naive = NaiveMarket(arguments, market.costs, market.traits)
        efforts, expected = naive.play(info["schedule"], market.state["turnout"])
        assert info["expected_reward"] == pytest.approx(expected[0], abs=1e-9)
        assert market.respond(info["schedule"]).tolist() == efforts[0].tolist()
        assert list(market.state.values()) == before.tolist()
        assert np.abs(env.rungs - before).sum() <= 1
        assert observation in env.observation_space


@pytest.mark.parametrize("off", [{}, {"turnout": False}, {"fatigue": False}, {"pace": 0.5, "outside_option": 0.45}])
def test_each_ladder_moves_as_often_as_the_rule_says(off):
    arguments, schedule, count = SIX | off, [-0.1, 0.1, 0.2], 4000
    envs = IncentiveVectorEnv(count, **arguments)
    envs.reset(seed=0)
    naive = NaiveMarket(arguments, envs.markets[0].in_state(0, 0).costs)
    chances, stride = naive.transitions([schedule])[1][:, 0], len(naive.ladder("fatigue"))
    assert stats.chisquare(np.bincount(envs.rungs @ [stride, 1])).pvalue > 0.001
    seen = np.zeros_like(chances)
    for _ in range(40):
        before = envs.rungs @ [stride, 1]
        envs.step(np.tile(schedule, (count, 1)))
        np.add.at(seen, (before, envs.rungs @ [stride, 1]), 1)
    expected = seen.sum(axis=1, keepdims=True) * chances
    assert (np.abs(seen - expected) <= 4 * np.sqrt(expected * (1 - chances))).all()


@pytest.mark.parametrize("policy", ["optimum", "myopic", "flat"])
def test_regrets_add_up_to_the_reward_that_is_lost(policy):
    count, steps = 12_000, 100
    envs, market = IncentiveVectorEnv(count, **SIX), Market(**SIX)
    best, states = market.long_run_optimum(), [market.in_state(*rungs) for rungs in np.ndindex(3, 3)]
    table = {
        "optimum": best.schedules.reshape(9, 3),
        "myopic": np.array([state.optimum().schedule for state in states]),
        "flat": np.full((9, 3), 0.1),
    }[policy]
    regrets = np.array([state.regret(schedule) for state, schedule in zip(states, table, strict=True)])
    envs.reset(seed=0)
    regret, lost = np.zeros(count), best.values[*envs.rungs.T]
    for _ in range(steps):
        state = envs.rungs @ [3, 1]
        regret += regrets[state]
        lost += best.reward - envs.step(table[state])[1]
    gap = lost - best.values[*envs.rungs.T] - regret
    assert abs(gap.mean()) < 4 * gap.std() / count**0.5 < 0.3
    assert regret.max() == 0 if policy == "optimum" else regret.mean() > 1


def test_what_is_played_outlasts_the_round():
    rewards = []
    for schedule in (np.full(7, -1.0), np.full(7, 0.3)):
        envs = gymnasium.make_vec("incentive_env:IncentiveWorkforce-v0", 50)
        envs.reset(seed=0)
        for _ in range(200):
            envs.step(np.tile(schedule, (50, 1)))
        rewards.append(envs.step(np.tile([-0.5, -0.5, -0.3, 0, 0, 0.1, 0.2], (50, 1)))[1].mean())
    assert rewards[1] > 4 * rewards[0] > 0


def test_the_number_that_moves_a_ladder_is_the_same_whatever_is_played():
    """So a workforce that is always content never has fewer present than one that never is."""
    envs = [IncentiveVectorEnv(200, turnout=[0.1, 1], providers=10) for _ in range(2)]
    for each in envs:
        each.reset(seed=0)
    gaps = Counter()
    for _ in range(50):
        for each, pay in zip(envs, (1.0, -1.0), strict=True):
            each.step(np.full((200, 7), pay))
        gaps.update(np.sign(envs[0].rungs[:, 0] - envs[1].rungs[:, 0]).tolist())
    assert gaps.keys() == {0, 1}


def test_a_market_stays_in_its_state_while_the_env_moves_on():
    env = IncentiveEnv(preset="workforce", providers=20, outcomes=3, pace=0.5)
    env.reset(seed=0)
    market, twin = env.market, Market(seed=0, preset="workforce", providers=20, outcomes=3, pace=0.5)
    while env.market.state == market.state:
        env.step([0, 0, 0.1])
    env.market.long_run_optimum(), env.market.optimum()
    for same in (market, pickle.loads(pickle.dumps(market))):
        figures = [(each.state, each.costs, each.optimum().reward, each.regret([0, 0, 0.1])) for each in (same, twin)]
        assert data_equivalence(*figures, exact=True)


def test_ladders_amid_shifts_have_no_exact_optimum():
    market = Market(preset="drift", turnout=[0.2, 1])
    for call in (market.long_run_optimum, lambda: market.regret(np.zeros(7))):
        with pytest.raises(ValueError, match="shift_rate above 0 has no exact optimum"):
            call()
    assert market.optimum().reward >= market.expected_reward(np.zeros(7))


def test_a_state_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="fatigue must be a whole number from 0 to 0"):
        Market(turnout=[0.2, 1]).in_state(4, 1)
