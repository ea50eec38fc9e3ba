import itertools

import numpy as np
import pytest

from incentive_env import IncentiveEnv, Market
from incentive_env.agents import evaluate, train
from incentive_env.agents.seeds import market_seed, training_seed

WORKFORCE = "IncentiveWorkforce-v0"
SMALL = {"providers": 20, "outcomes": 3, "rungs": 3}
GRID = np.array(list(itertools.combinations_with_replacement(np.arange(-10, 11) / 10, 3)))


def test_on_workforce_planning_beats_any_one_schedule_which_beats_each_rounds_optimum():
    fixed = train("fixed", WORKFORCE, settings={"episodes": 4})
    none, myopic, fixed, hindsight, oracle = (
        evaluate(agent, WORKFORCE, episodes=3, horizon=400, split="validation").score
        for agent in ("none", "myopic", fixed, "hindsight", "oracle")
    )
    assert 0 == none < myopic < 0.65 < fixed < hindsight < 0.9 < oracle == 1


@pytest.mark.parametrize("agent", ["oracle", "myopic"])
def test_each_plays_its_optimum_in_the_state_that_it_finds(agent):
    result = evaluate(agent, WORKFORCE, episodes=1, horizon=60, pace=0.5, **SMALL)
    market = Market(market_seed("test", 0), preset="workforce", pace=0.5, **SMALL)
    assert len(np.unique(result.first_rungs, axis=0)) > 2
    for rungs, schedule in zip(result.first_rungs.tolist(), result.first_schedules, strict=True):
        now = market.in_state(*rungs)
        lost = now.regret(GRID) if agent == "oracle" else -now.expected_reward(GRID)
        assert lost[np.isclose(GRID, schedule).all(axis=1)] == pytest.approx(lost.min(), abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_fixed_has_the_best_long_run_reward_of_a_grid_that_can_be_listed(seed):
    markets = [Market(training_seed(seed, index), preset="workforce", **SMALL) for index in range(1, 5)]
    earned = sum(market.long_run_reward(GRID) for market in markets)
    agent = train("fixed", WORKFORCE, seed=seed, settings={"episodes": 4}, **SMALL)
    np.testing.assert_array_equal(agent.schedule, GRID[earned.argmax()])


def test_hindsight_has_the_least_regret_of_any_one_schedule_in_each_episode():
    env, least = IncentiveEnv(preset="drift", outcomes=3, horizon=20, shift_rate=0.3), []
    for index in range(4):
        env.reset(seed=market_seed("test", index))
        regrets = 0
        for _ in range(20):
            regrets += env.market.regret(GRID)
            env.step(np.zeros(3))
        least.append(regrets.min())
    result = evaluate("hindsight", "IncentiveDrift-v0", episodes=4, outcomes=3, horizon=20, shift_rate=0.3)
    np.testing.assert_allclose(result.regrets, least)


@pytest.mark.parametrize("name", ["Standards", "Quality", "Contracts"])
def test_hindsight_is_perfect_where_nothing_changes(name):
    assert evaluate("hindsight", f"Incentive{name}-v0", episodes=3, horizon=5).score == 1


def test_hindsight_searches_a_grid_that_is_too_large_to_be_sure_of():
    assert evaluate("hindsight", episodes=1, horizon=2, outcomes=13).score > 0.99
