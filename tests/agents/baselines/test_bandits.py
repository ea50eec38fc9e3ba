import numpy as np
import pytest

from incentive_env.agents import evaluate, load_agent, save_agent, train
from incentive_env.agents.baselines.bandits import contracts
from incentive_env.model.presets import IDS

both = pytest.mark.parametrize("name", ["ucb", "thompson"])


def problem_of(**arguments):
    return train("ucb", "IncentiveContracts-v0", **arguments).problem


def play(agent, reward_of, steps):
    actions = []
    for _ in range(steps):
        actions.append(agent.act(None))
        agent.learn(None, actions[-1], reward_of(actions[-1]), None)
    return np.array(actions)


def test_the_contracts_are_shares_of_the_value_and_bonuses_from_an_outcome_up():
    # The range reaches 20, but no outcome is worth more than 6.
    problem = problem_of(outcome_values=(0, 3, 6), incentive_range=(-1, 20), resolution=1)
    linear, thresholds = [[0, 1, 2], [0, 2, 4]], [[0, 2, 2], [0, 4, 4], [0, 0, 2], [0, 0, 4]]
    assert contracts(problem, 2).tolist() == sorted([[0, 0, 0], *linear, *thresholds])


@pytest.mark.parametrize("arguments", [{"incentive_range": (-1, 0)}, {"outcome_values": (0, 0)}, {"outcome_weight": 0}])
def test_only_the_zero_schedule_is_left_where_no_bonus_can_pay(arguments):
    assert contracts(problem_of(**arguments), 5).tolist() == [[0, 0]]


def test_ucb_with_an_exploration_of_2_plays_as_ucb1():
    agent = train("ucb", "IncentiveContracts-v0", settings={"points": 3, "exploration": 2})
    arms, span = agent.arms, 1.0  # Its payoffs run from 0 to 1.
    luck = np.random.default_rng(0).random(300)
    rewards = [[] for _ in arms]
    for step, draw in enumerate(luck, 1):
        indices = [np.mean(seen) + span * np.sqrt(2 * np.log(step) / len(seen)) if seen else np.inf for seen in rewards]
        arm = np.argmax(indices)
        np.testing.assert_allclose(agent.act(None), arms[arm], atol=1e-6)
        rewards[arm].append(draw * (1 - arms[arm, 1]))
        agent.learn(None, arms[arm], rewards[arm][-1], None)


def test_thompson_plays_each_contract_as_often_as_it_is_likely_to_be_best():
    agent = train("thompson", "IncentiveContracts-v0", settings={"points": 1, "exploration": 2})
    agent.plays, agent.means = np.array([2.0, 2.0, 1e9]), np.array([0, 1, -100.0])
    share = np.mean([(agent.act(None) == agent.arms[1]).all() for _ in range(3000)])
    assert share == pytest.approx(0.841, abs=0.02)  # The two means are one standard error of their difference apart.


@both
@pytest.mark.parametrize("env", IDS.values())
def test_it_gains_on_every_id(name, env):
    assert evaluate(name, env, episodes=2, split="validation", horizon=500).final_score > 0.1


@both
def test_the_unit_of_money_changes_nothing(name):
    money = {"outcome_values": (300, 1000), "cost_scale": (0, 1000), "incentive_range": (0, 1000), "resolution": 10}
    small, large = (evaluate(name, "IncentiveContracts-v0", episodes=2, horizon=300, **given) for given in ({}, money))
    assert large.score == pytest.approx(small.score, abs=1e-6)


@both
def test_a_saved_agent_starts_from_the_contract_that_it_found_best(name, tmp_path):
    agent = train(name, "IncentiveContracts-v0", settings={"points": 3, "exploration": 0})
    play(agent, lambda action: -np.abs(action - (0, 0.5)).sum(), 20)
    save_agent(agent, tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz")
    loaded.reset(None)
    assert loaded.act(None).tolist() == [0, 0.5]
