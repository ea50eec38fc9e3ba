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
    ],
    ids=str,
)
def test_it_offers_valid_schedules_in_odd_markets(arguments):
    agent = train("surrogate", steps=12, **arguments)
    offer = agent.learner.ask()
    assert np.isin(offer, agent.problem.grid.incentives).all()
    assert (np.diff(offer) >= 0).all()
    assert agent.learner.memory.providers == agent.problem.providers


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
