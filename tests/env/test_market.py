from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_market import TIE, NaiveMarket, beta_probs, market_arguments
from scipy import stats

from incentive_env import GridTooLargeError, Market
from incentive_env.engine import optimum

BY_HAND = {"costs": np.outer([0.1, 0.3, 0.6], np.linspace(0, 1, 7))}
SURE = {"outcome_probs": np.eye(2), "utility": [0, 1], "incentive_range": [0, 1]}


def test_three_providers_checked_by_hand():
    market = Market(**BY_HAND)
    assert market.expected_reward(np.zeros(7)) == pytest.approx(0.0272079425, abs=1e-10)
    assert market.optimum().reward == pytest.approx(0.9308349096, abs=1e-10)
    assert market.optimum().schedule.tolist() == [-0.5, -0.5, -0.5, 0, 0, 0, 0.1]


@pytest.mark.parametrize("shape", [(7, 7, 20), (2, 2, 0), (3, 12, 5.5), (9, 4, 100)])
def test_the_beta_table_follows_the_cdf_and_has_monotone_likelihood_ratios(shape):
    probs = Market(efforts=shape[0], outcomes=shape[1], concentration=shape[2]).outcome_probs
    np.testing.assert_allclose(probs, beta_probs(*shape), atol=1e-13)
    for less, more in combinations(probs, 2):
        crossed = np.outer(less, more)
        assert (np.triu(crossed - crossed.T) >= -1e-15).all()


@settings(max_examples=150)
@given(market_arguments(), st.integers(0, 2**64 - 1))
def test_responses_rewards_and_the_optimum_equal_the_naive_models(arguments, seed):
    market = Market(seed=seed, **arguments)
    naive = NaiveMarket(arguments, market.costs, market.traits)
    grid = naive.grid()
    efforts, rewards = naive.play(grid)
    np.testing.assert_allclose(market.expected_reward(grid), rewards, atol=1e-12)
    np.testing.assert_array_equal(market.respond(grid[seed % len(grid)]), efforts[seed % len(grid)])

    tied = grid[rewards >= rewards.max() - TIE]
    assert market.optimum().reward == pytest.approx(rewards.max(), abs=1e-11)
    assert tuple(market.optimum().schedule) == min(map(tuple, tied), key=lambda s: (round(np.abs(s).sum(), 9), s))
    for tolerance in (0, 0.0317):
        near, optimum = grid[rewards >= rewards.max() - tolerance - TIE], market.optimum(tolerance)
        assert (optimum.lowest.tolist(), optimum.highest.tolist()) == (near.min(0).tolist(), near.max(0).tolist())
        assert optimum.schedule.tolist() == market.optimum().schedule.tolist()


@pytest.mark.parametrize("preset", ["standards", "quality", "drift"])
def test_no_schedule_of_the_whole_default_grid_beats_the_optimum(preset):
    market = Market(seed=3, preset=preset)
    rewards = market.expected_reward(NaiveMarket({}, market.costs).grid())
    assert len(rewards) == 888_030
    assert market.optimum().reward == pytest.approx(rewards.max(), abs=TIE)


def test_a_schedule_off_the_grid_is_taken_as_it_is_and_float32_is_on_it():
    market, schedule = Market(**BY_HAND), np.array([-0.33, -0.2, 0, 0, 0.01, 0.049, 0.17])
    assert market.expected_reward(schedule) == pytest.approx(NaiveMarket({}, market.costs).play(schedule)[1][0])
    best = market.optimum()
    assert market.expected_reward(best.schedule.astype(np.float32)) == best.reward


@pytest.mark.parametrize(("extra_cost", "effort"), [(0, 0), (-5e-13, 0), (-2e-12, 1), (0.1, 0)])
def test_the_lowest_of_tied_efforts_wins(extra_cost, effort):
    assert Market(costs=[[0, 0.5 + extra_cost]], **SURE).respond([0, 0.5]).tolist() == [effort]


def test_a_tie_is_with_the_best_value_and_does_not_chain():
    arguments = SURE | {"outcome_probs": [[1, 0], [0.5, 0.5], [0, 1]]}
    assert Market(costs=[[0, 0.5 - 7e-13, 1 - 14e-13]], **arguments).respond([0, 1]).tolist() == [1]


def test_a_provider_declines_only_when_clearly_below_its_outside_option():
    costs = [[0.1, 0.2], [0.1, 0.3 + 5e-13], [0.1, 0.3 + 2e-12]]
    market = Market(costs=costs, outside_option=0.2, **SURE)
    assert market.respond([0, 0.5]).tolist() == [1, 1, -1]
    assert market.expected_reward([0, 0.5]) == pytest.approx(2 / 3 * (1 - 0.5 * 0.5))


def test_costs_follow_the_papers_formula_with_uniform_parameters():
    fixed = Market(providers=2, cost_scale=0.8, fixed_cost_share=0.25, cost_curvature=0.5).costs
    np.testing.assert_allclose(fixed, [0.8 * (0.25 + 0.75 * np.linspace(0, 1, 7) ** 2)] * 2)
    none, half, full = Market(seed=0, providers=20_000, efforts=3).costs.T
    curvature = np.log(0.5) / np.log((half - none) / (full - none))
    drawn = [full, none / full, (curvature - 0.2) / 1.8]
    assert min(stats.kstest(values, "uniform").pvalue for values in drawn) > 0.001
    assert np.abs(np.corrcoef(drawn) - np.eye(3)).max() < 0.03


def test_a_provider_keeps_its_costs_whatever_the_types():
    np.testing.assert_array_equal(Market(seed=1, sensitivity=[5, 10, 20]).costs, Market(seed=1).costs)


def test_rows_typed_with_two_decimals_are_rescaled():
    np.testing.assert_allclose(Market(outcome_probs=[[0.33] * 3, [0, 0.5, 0.5]]).outcome_probs[0], 1 / 3)


@pytest.mark.parametrize(
    "arguments",
    [{"outcomes": 21}, {"resolution": 0.01}, {"outcomes": 12, "cost_weight": 0}, {"monotone": False}],
    ids=str,
)
def test_on_a_huge_grid_nothing_near_the_optimum_or_at_random_beats_it(arguments):
    market, rng = Market(seed=0, **arguments), np.random.default_rng(0)
    best, grid = market.optimum(), market.arguments.grid
    spreads = rng.choice([0.5, 2, grid.top], (20_000, 1))
    moved = best.schedule + grid.resolution * spreads * rng.standard_normal((20_000, grid.outcomes))
    assert market.expected_reward(grid.incentives[grid.ordered(grid.indices_of(moved))]).max() <= best.reward + TIE
    assert market.expected_reward(best.schedule) == best.reward


@pytest.mark.parametrize("arguments", [{"outside_option": 5}, {"outcome_weight": 0, "cost_weight": 0}])
def test_ties_are_not_visited_one_by_one(arguments, monkeypatch):
    monkeypatch.setattr(optimum, "MAX_WORK", 10**8)
    best = Market(seed=0, outcomes=14, **arguments).optimum()
    assert (best.reward, {*best.schedule}, {*best.lowest}, {*best.highest}) == (0, {0}, {-1}, {1})


def test_work_is_limited_beyond_the_grids_that_are_always_solved(monkeypatch):
    monkeypatch.setattr(optimum, "MAX_WORK", 1)
    assert Market(seed=0, outcomes=12).optimum().reward > 0.8
    with pytest.raises(GridTooLargeError, match="fewer outcomes"):
        Market(seed=0, outcomes=13).optimum()
    with pytest.raises(GridTooLargeError, match="fewer outcomes"):
        Market(seed=0, outcomes=13, preset="workforce").long_run_optimum()


def test_a_search_that_is_interrupted_leaves_the_market_whole(monkeypatch):
    market, calls, explore = Market(seed=0, resolution=0.05), [], optimum.explore

    def interrupted(*arguments):
        calls.append(explore(*arguments))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(optimum, "_WORK_BETWEEN_RETURNS", 10**4)
    monkeypatch.setattr(optimum, "explore", interrupted)
    with pytest.raises(KeyboardInterrupt):
        market.optimum()
    in_slices = market.optimum()
    monkeypatch.undo()
    assert max(calls) < 20
    assert in_slices.schedule.tolist() == Market(seed=0, resolution=0.05).optimum().schedule.tolist()


@pytest.mark.parametrize("schedule", [[0] * 6, [0.1] + [0] * 6, [0] * 6 + [1.2], [np.nan] * 7, "zero", [[[0] * 7]]])
def test_a_bad_schedule_is_refused(schedule):
    with pytest.raises(ValueError, match="schedule must"):
        Market().expected_reward(schedule)


@pytest.mark.parametrize("tolerance", [-1, np.nan, True, "0"])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(ValueError, match="tolerance must"):
        Market().optimum(tolerance)


def test_editing_what_a_market_returns_changes_nothing():
    market, twin = Market(seed=0), Market(seed=0)
    for array in (market.costs, market.outcome_probs, market.provider_types, market.optimum().schedule):
        array[:] = 9
    for name in ("costs", "outcome_probs", "provider_types"):
        np.testing.assert_array_equal(getattr(market, name), getattr(twin, name))
    np.testing.assert_array_equal(market.optimum().schedule, twin.optimum().schedule)


def test_threads_can_share_a_market():
    market = Market(seed=0)
    tables = np.sort(np.random.default_rng(0).uniform(-1, 1, (16, 2000, 7)))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(market.expected_reward, tables))
    np.testing.assert_array_equal(together, [market.expected_reward(table) for table in tables])
