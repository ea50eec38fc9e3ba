"""An agent remembers its market, and a result names it."""

import numpy as np
import pytest
from released_cases import STORED

from incentive_env.agents import Evaluation, evaluate, load_agent, save_agent, train
from incentive_env.rom import QualityROM

COSTS = np.outer([0.1, 0.3, 0.6], np.linspace(0, 1, 7))


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("IncentiveDrift-v0", {"cost_drift": False, "providers": 9}),
        ("IncentiveStandards-v0", {"costs": COSTS, "sensitivity": [5, 9], "provider_types": [0, 1, 1]}),
        ("IncentiveQuality-v0", {"quality_models": None, "outcome_probs": [[0.9, 0.1], [0.2, 0.8]]}),
        ("IncentiveQuality-v0", {"quality_models": [STORED / "quality.npz", "naive-0.05"], "efforts": 4}),
    ],
)
def test_an_agent_is_scored_on_its_own_market_even_after_saving(env, arguments, tmp_path):
    agent = train("cmaes", env, steps=20, horizon=15, **arguments)
    save_agent(agent, tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz")
    assert loaded.trained_on == agent.trained_on
    right = evaluate(agent, env, episodes=2, horizon=15, **arguments)
    for each in (agent, loaded):
        result = evaluate(each, episodes=2)
        assert (result.regrets.tolist(), result.market) == (right.regrets.tolist(), right.market)


def test_arguments_change_its_market_and_an_id_replaces_it():
    agent = train("none", "IncentiveDrift-v0", costs=COSTS, horizon=5)
    changed = evaluate(agent, episodes=1, costs=COSTS[:2])
    assert changed.market == "IncentiveDrift-v0, horizon=5, costs=<table of shape (2, 7)>"
    assert changed.market in repr(changed)
    assert Evaluation(**changed.arrays()).market == changed.market
    assert evaluate(agent, "IncentiveDrift-v0", episodes=1, horizon=4).market == "IncentiveDrift-v0, horizon=4"
    own = train("none", "IncentiveQuality-v0", quality_models=QualityROM.load(STORED / "quality.npz"), efforts=4)
    assert "quality_models=(QualityROM(" in evaluate(own, episodes=1, horizon=1).market


def test_a_file_that_does_not_know_its_market_needs_it_named(tmp_path):
    released = load_agent(STORED / "run/agents/none-seed0.npz")
    save_agent(released, tmp_path / "again.npz")
    for agent in (released, load_agent(tmp_path / "again.npz")):
        with pytest.raises(ValueError, match="does not say what market"):
            evaluate(agent)
        assert evaluate(agent, "IncentiveDrift-v0", episodes=1, outcomes=agent.problem.outcomes).score == 0


def test_an_agent_prints_as_what_it_is():
    agent = train("tabular", "IncentiveDrift-v0", steps=1200, providers=9)
    assert repr(agent) == (
        "<Tabular(step_size=0.3, temperature=0.001, recency=1.0) trained for 1,200 steps, "
        "for IncentiveDrift-v0, providers=9>"
    )
    assert repr(train("oracle")) == "<Oracle(), for IncentiveStandards-v0>"


def test_a_function_with_no_env_is_scored_on_standards_and_the_result_says_so():
    assert evaluate(lambda observation: np.zeros(7), episodes=1).market == "IncentiveStandards-v0"


def test_a_market_in_money_keeps_a_sensitivity_that_equals_the_default():
    agent = train("ucb", incentive_range=[0, 2], sensitivity=10, outcomes=3, horizon=5)
    assert "sensitivity=10" in evaluate(agent, episodes=1).market


@pytest.mark.parametrize(
    ("trained_with", "changes"),
    [
        ({"fatigue": [1, 2], "rungs": 3}, {"fatigue": False}),
        ({"cost_drift": [1, 2], "shift_rate": 0.1}, {"cost_drift": False}),
        ({"cost_scale": [0, 2]}, {"costs": [[0, 0.1, 0.2]]}),
    ],
)
def test_the_training_markets_arguments_give_way_to_new_ones(trained_with, changes):
    agent = train("ucb", outcomes=3, horizon=5, **trained_with)
    named = evaluate(agent, "IncentiveStandards-v0", episodes=1, outcomes=3, horizon=5, **changes)
    assert evaluate(agent, episodes=1, **changes).reward == named.reward
