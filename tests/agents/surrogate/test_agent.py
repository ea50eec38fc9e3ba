"""The surrogate as an agent, on validation markets."""

import io

import numpy as np
import pytest

from incentive_env import IncentiveEnv
from incentive_env.agents import Advisor, evaluate, load_agent, save_agent, train


def scored(agent, env="IncentiveStandards-v0", episodes=4, **arguments):
    return evaluate(agent, env, episodes=episodes, split="validation", **arguments)


@pytest.mark.parametrize("env", ["IncentiveStandards-v0", "IncentiveQuality-v0"])
def test_it_loses_under_half_of_what_cmaes_does(env):
    assert scored("surrogate", env).regret < scored("cmaes", env).regret / 2


def test_it_follows_a_drifting_market():
    assert scored("surrogate", "IncentiveDrift-v0", 3).score > 0.96


@pytest.mark.parametrize(
    "arguments",
    [
        {"outcomes": 2},
        {"outcomes": 4, "incentive_range": (0, 0.5), "resolution": 0.01},
        {"outcomes": 4, "incentive_range": (-0.5, 0)},
        {"outcomes": 4, "outside_option": 0.2},
        {"outcomes": 4, "payment": "signed"},
        {"outcomes": 4, "outcome_weight": 1000, "cost_weight": 500},
    ],
    ids=str,
)
def test_one_set_of_defaults_serves_other_markets(arguments):
    assert scored("surrogate", episodes=2, horizon=200, **arguments).score > 0.9


@pytest.mark.parametrize(
    "arguments",
    [
        {"providers": 1},
        {"outside_option": 5},
        {"outcome_weight": 0, "cost_weight": 0},
        {"resolution": 1},
        {"outcomes": 100},
        {"providers": 200_000, "outcomes": 3},
        {"outcome_values": (2, 2)},
        {"outcome_values": (-9, -5, -1), "incentive_range": (-6, 3), "resolution": 0.3, "utility": "linear"},
    ],
    ids=str,
)
def test_it_offers_valid_schedules_in_odd_markets(arguments):
    agent = train("surrogate", steps=12, **arguments)
    offer = agent.learner.ask()
    assert np.isin(offer, agent.problem.grid.incentives).all()
    assert (np.diff(offer) >= 0).all()
    assert agent.learner.memory.providers == agent.problem.providers


@pytest.mark.parametrize(
    "arguments",
    [
        {"outcome_values": (-3, 5, 10, 40), "incentive_range": (-5, 20), "resolution": 1, "sensitivity": 0.5},
        {"outcomes": 3, "incentive_range": (-20, 20), "sensitivity": 10},
        {"outcomes": 4, "utility": "linear", "ties": "principal"},
        {"outcomes": 4, "arrivals": 500},
        {"outcomes": 4, "arrivals": 5},
    ],
    ids=str,
)
def test_it_learns_markets_in_their_users_terms(arguments):
    assert scored("surrogate", episodes=2, horizon=200, **arguments).score > 0.9


def test_it_pays_most_for_a_middle_outcome_where_that_shows_effort():
    table = [[0.7, 0.05, 0.25], [0.1, 0.65, 0.25]]
    market = {"outcome_values": (0, 0.8, 1), "outcome_probs": table, "cost_scale": (0, 0.4), "resolution": 0.05}
    agent = train("surrogate", "IncentiveContracts-v0", steps=60, arrivals=200, **market)
    worst, middle, best = agent.learner.best()
    assert middle > 0.3 > max(worst, best)
    assert scored("surrogate", "IncentiveContracts-v0", **market).score > 0.5


def test_it_gains_on_a_market_with_ladders():
    assert scored("surrogate", "IncentiveWorkforce-v0", 2, outcomes=3, horizon=200).score > 0.2


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_the_unit_of_money_changes_nothing(factor):
    def score(unit):
        money = {"outcome_values": (0, unit / 2, unit), "incentive_range": (-unit, unit), "resolution": unit / 10}
        return scored("surrogate", episodes=2, horizon=100, sensitivity=10 / unit, **money).score

    assert score(factor) == pytest.approx(score(1), abs=0.005)


def test_it_loses_less_than_the_bandits_with_one_outcome_a_round():
    regrets = [scored(name, "IncentiveContracts-v0", 12).regret for name in ("surrogate", "ucb", "thompson")]
    assert regrets[0] < min(regrets[1:])


def test_it_does_not_go_on_overpaying_providers_who_are_not_risk_neutral():
    market = {"outcomes": 4, "payment": "signed", "incentive_range": (0, 1), "arrivals": 1}
    assert scored("surrogate", **market).score > 0.93


def test_pooled_rounds_count_for_the_schedules_that_were_played():
    env, agent = IncentiveEnv(preset="contracts"), train("surrogate", "IncentiveContracts-v0")
    agent.reset(env.reset(seed=0)[0])
    for action in [(0, 0.5)] * 25 + [(0, 0.25)] * 15:
        agent.learn(None, action, 0, env.step(action)[0])
    memory = agent.learner.memory
    assert memory.schedules.tolist() == [[0, 0.5], [0, 0.25]]
    assert memory.counts.sum(axis=1).tolist() == [25, 15]


def test_too_many_outcomes_are_refused():
    with pytest.raises(ValueError, match="outcomes must be at most 100"):
        train("surrogate", outcomes=101)


def test_training_gives_a_better_start_than_none():
    trained = train("surrogate", steps=600, horizon=100)
    assert scored(trained, episodes=16, horizon=20).regret < scored("surrogate", episodes=16, horizon=20).regret


def test_a_saved_agent_plays_as_the_original(tmp_path):
    agent = train("surrogate", steps=40)
    save_agent(agent, tmp_path / "agent.npz")
    played = [scored(each, episodes=1, horizon=40) for each in (agent, load_agent(tmp_path / "agent.npz"))]
    np.testing.assert_array_equal(played[0].first_schedules, played[1].first_schedules)


def test_a_moved_agent_plans_on_the_new_reward_and_leaves_the_original():
    agent = train("surrogate", steps=30)
    cheap, dear = (scored(agent, episodes=1, horizon=30, cost_weight=weight) for weight in (0.5, 1000))
    assert dear.incentive_cost < cheap.incentive_cost / 10
    assert agent.learner.problem.cost_weight == 0.5
    assert agent.learner.memory.rounds == 31


def test_an_advisor_saved_between_ask_and_tell_goes_on_exactly():
    env, kept, reloaded = IncentiveEnv(outcomes=3), Advisor(outcomes=3), Advisor(outcomes=3)
    env.reset(seed=0)
    for _ in range(90):
        schedule = kept.ask()
        np.testing.assert_array_equal(reloaded.ask(), schedule)
        reloaded.save(file := io.BytesIO())
        reloaded, counts = Advisor.load(file), np.rint(env.step(schedule)[0][:3] * 100)
        kept.tell(schedule, counts), reloaded.tell(schedule, counts)
        assert reloaded.predict(schedule).reward == kept.predict(schedule).reward
