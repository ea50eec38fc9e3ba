"""Markets in money, with any schedule, ties for the principal, and a few arrivals a round."""

import json

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_market import NaiveMarket, own_terms, with_ladders
from scipy import stats

from incentive_env import IncentiveEnv, IncentiveVectorEnv, Market
from incentive_env.rom import QualityROM

CONTRACTS = "incentive_env:IncentiveContracts-v0"
ON_A_TIE = {"preset": "contracts", "costs": [[0, 1 / 6, 1 / 2]], "outcome_probs": [[1, 0], [0.5, 0.5], [0, 1]]}


@settings(max_examples=300)
@given(own_terms(), st.integers(0, 2**64 - 1))
def test_responses_rewards_and_the_optimum_equal_the_naive_models(arguments, seed):
    market = Market(seed=seed, **arguments)
    naive = NaiveMarket(arguments, market.costs, market.traits)
    grid, best = naive.grid(), market.optimum()
    efforts, rewards = naive.play(grid)
    np.testing.assert_allclose(market.expected_reward(grid), rewards, rtol=0, atol=10 * naive.tie)
    np.testing.assert_array_equal(market.respond(grid[seed % len(grid)]), efforts[seed % len(grid)])
    tied = grid[rewards >= rewards.max() - naive.tie]
    assert best.reward == pytest.approx(rewards.max(), abs=10 * naive.tie)
    assert best.schedule == pytest.approx(min(map(tuple, tied), key=lambda s: (round(np.abs(s).sum(), 7), s)))
    np.testing.assert_allclose([best.lowest, best.highest], [tied.min(axis=0), tied.max(axis=0)])


@given(own_terms(), st.integers(0, 2**64 - 1))
def test_a_reward_is_the_mean_over_those_who_play(arguments, seed):
    env = IncentiveEnv(**arguments | {"observation_mode": "history"})
    env.reset(seed=seed), env.action_space.seed(seed)
    naive, m = NaiveMarket(arguments, env.market.costs), env.arguments.outcomes
    players = arguments.get("arrivals", env.arguments.providers)
    for _ in range(5):
        observation, reward, _, _, info = env.step(env.action_space.sample())
        counts = observation[:m].astype(float) * players
        np.testing.assert_allclose(counts, counts.round(), atol=1e-4)
        paid = info["schedule"] if arguments["payment"] == "signed" else abs(info["schedule"])
        performance, cost = counts.round() @ naive.values / players, counts.round() @ paid / players
        assert (info["performance"], info["incentive_cost"]) == pytest.approx((performance, cost), abs=1e-9)
        assert reward == pytest.approx(arguments["outcome_weight"] * performance - arguments["cost_weight"] * cost)
        assert observation[-1] == pytest.approx(observation[2 * m : 3 * m] @ np.linspace(0, 1, m), abs=1e-6)
        assert observation in env.observation_space


@given(own_terms() | with_ladders(own_terms()), st.sampled_from(["standards", "contracts", "workforce"]))
def test_the_resolved_form_gives_the_same_market(arguments, preset):
    if preset != "standards":
        arguments = {name: arguments[name] for name in ("window", "ties", "outcomes") if name in arguments}
    parsed = Market(seed=0, preset=preset, **arguments).arguments
    assert Market(**json.loads(json.dumps(parsed.resolved(), default=np.ndarray.tolist))).arguments == parsed


def test_a_contract_on_a_tie_earns_a_third_or_nothing():
    market = {**ON_A_TIE, "outcome_values": [0, 1]}
    assert Market(**market).expected_reward([0, 1 / 3]) == pytest.approx(1 / 3)
    assert Market(**market, ties="lowest").expected_reward([0, 1 / 3]) == 0


def test_a_schedule_that_is_meant_to_be_near_the_grid_is_not_moved_onto_it():
    market = Market(preset="contracts", costs=[[0, 0.8 * 0.3500004]])
    assert [market.respond([0, bonus])[0] for bonus in (0.3500004, 0.35)] == [1, 0]


def test_the_contracts_preset_matches_its_closed_form():
    market, bonuses = Market(seed=0, preset="contracts", providers=400_000), np.linspace(0, 1, 11)
    rewards = market.expected_reward(np.column_stack([0 * bonuses, bonuses]))
    np.testing.assert_allclose(rewards, 0.3 + 0.64 * bonuses * (0.7 - bonuses), atol=0.001)
    assert market.optimum().reward == pytest.approx(0.3784, abs=0.001)
    assert market.optimum().schedule == pytest.approx([0, 0.35], abs=0.021)


@pytest.mark.parametrize("more", [{"arrivals": 1}, {"arrivals": 3, "turnout": [0.5, 0.5]}])
def test_arrivals_are_independent_draws_from_all_providers(more):
    arguments = {"costs": [[0, 0.9], [0, 0.1], [0, 0.2], [0, 0.1]], **more}
    envs, arrivals = gymnasium.make_vec(CONTRACTS, 2000, **arguments), more["arrivals"]
    envs.reset(seed=0)
    steps = [envs.step(np.tile([0, 0.5], (2000, 1))) for _ in range(5)]
    successes = np.rint([step[0][:, 1] * arrivals for step in steps]).astype(int)
    chance = 0.8 * (1 / 4 if "turnout" in more else 3 / 4)
    expected = successes.size * stats.binom.pmf(range(arrivals + 1), arrivals, chance)
    assert stats.chisquare(np.bincount(successes.ravel()), expected).pvalue > 0.001
    assert abs(np.corrcoef(successes[0], successes[1])[0, 1]) < 0.08
    everyone = Market(preset="contracts", **arguments | {"arrivals": None})
    assert set(steps[0][4]["expected_reward"]) == {everyone.expected_reward([0, 0.5])}


def test_money_is_clipped_and_rounded_to_the_users_own_grid():
    env = IncentiveEnv(outcome_values=[0, 90, 150], incentive_range=[-10, 80], resolution=5, utility="linear")
    env.reset(seed=0)
    assert env.action_space == gymnasium.spaces.Box(-80, 80, (3,), np.float32)
    assert env.step([99, -33, 41.9])[4]["schedule"].tolist() == [-10, 40, 80]
    assert Market(incentive_range=[0, 0.9], resolution=0.3).arguments.incentives.tolist() == [0, 0.3, 0.6, 0.9]


def test_without_monotone_nothing_is_sorted_or_pushed_along():
    for mode, actions in (("schedule", [[0, 0.2, -0.1]]), ("adjust", [3, 3, 6])):
        envs = IncentiveVectorEnv(outcomes=3, monotone=False, action_mode=mode)
        envs.reset(seed=0)
        assert [envs.step([action]) for action in actions][-1][4]["schedule"].tolist() == [[0, 0.2, -0.1]]


def test_the_best_schedule_may_pay_most_on_a_middle_outcome():
    table = {"outcome_probs": [[0.5, 0, 0.5], [0, 0.5, 0.5]], "outcome_values": [0, 5, 10], "costs": [[0, 0.2]]}
    assert Market(preset="contracts", **table).optimum().schedule.tolist() == [0, 0.4, 0]
    assert Market(preset="contracts", monotone=True, **table).optimum().schedule.tolist() == [0, 0.4, 0.4]


def test_a_requirement_can_be_a_threshold_of_quality():
    market = Market(quality_models=["skillful-0.01"], quality_edges=[4.0], evaluations=[1, 10, 40])
    paths = QualityROM.bundled("skillful", 0.01).sample(40_000, seed=0)
    np.testing.assert_allclose(market.outcome_probs[:, 1], (paths[:, [0, 9, 39]] > 4).mean(axis=0), atol=0.01)
    assert market.quality_edges.tolist() == [4.0]


def test_the_edges_in_force_can_be_read_back_and_given():
    assert Market(quality_models=["naive-0.1"], outcomes=2, baseline=2, standard=5).quality_edges.tolist() == [3.5]
    market = Market(preset="quality")
    assert market.quality_edges.shape == (4, 6)
    again = Market(preset="quality", quality_edges=market.quality_edges)
    np.testing.assert_array_equal(again.outcome_probs, market.outcome_probs)
    assert Market().quality_edges is None


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"preset": "drift", "utility": "linear"}, {"offset_drift": False, "shift_rate": 0.01}),
        ({"preset": "quality", "outcome_probs": np.eye(3)}, {"quality_models": None, "outcomes": 3}),
        ({"preset": "quality", "concentration": 5}, {"quality_models": None}),
        ({"costs": [[0, 1, 2]], "outcome_probs": np.eye(3)}, {"providers": 1, "outcome_values": None}),
        ({"costs": [[0, 1]], "outcome_probs": np.eye(2)}, {"providers": 1, "outcome_values": (0.3, 1)}),
        ({"outcome_values": [0, 5, 10, 40]}, {"outcomes": 4, "outcome_probs": None}),
        ({"efforts": 4}, {"outcomes": 2, "outcome_probs": None}),
        ({"sensitivity": 4}, {"utility": None}),
        ({"utility": "sigmoid"}, {"utility": None}),
        ({"incentive_range": [0, 7]}, {"resolution": 0.01}),
        ({"incentive_range": [0, 40]}, {"resolution": 0.1}),
        ({"incentive_range": [0, 1e6]}, {"resolution": 1000}),
        ({"incentive_range": [0, 0.005]}, {"resolution": 0.001}),
    ],
)
def test_what_the_user_gives_displaces_the_defaults_that_it_contradicts(given, expected):
    arguments = Market(**{"preset": "contracts"} | given).arguments
    assert {name: getattr(arguments, name) for name in expected} == expected
    assert Market(**arguments.resolved()).arguments == arguments
