import io

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from incentive_env.agents import evaluate, load_agent, save_agent, train

NAMES = ("ppo", "a2c", "sac", "td3", "dqn")
SMALL = {
    "ppo": {"n_envs": 16, "batch_size": 64},
    "a2c": {"n_envs": 16},
    **{name: {"n_envs": 16, "batch_size": 32} for name in ("sac", "td3", "dqn")},
}


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


def in_money(unit, low):
    return {
        "providers": 10,
        "utility": "linear",
        "outcome_values": [value * unit for value in (0, 5, 10, 40)],
        "cost_scale": (0, 10 * unit),
        "incentive_range": (low * unit, 80 * unit),
        "resolution": 4 * unit,
    }


def observations(unit):
    parts = np.random.default_rng(0).random((20, 17), np.float32)
    parts[:, 4:8] *= 80 * unit
    parts[:, 12:16] *= 80 * unit
    return parts


@pytest.mark.parametrize(("unit", "low"), [(1000, 0), (0.001, -40)])
@pytest.mark.parametrize("name", NAMES)
def test_the_unit_of_money_changes_nothing_that_is_learned(name, unit, low):
    plain, scaled = (train(name, steps=256, settings=SMALL[name], **in_money(each, low)) for each in (1, unit))
    np.testing.assert_allclose(*(agent.model.policy.parameters_to_vector() for agent in (plain, scaled)), atol=1e-3)
    actions = scaled.act_in_all(observations(unit)) / (1 if name == "dqn" else unit)
    np.testing.assert_allclose(actions, plain.act_in_all(observations(1)), atol=0.1)


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")  # SB3 says so of the buffer that it saved itself.
@pytest.mark.parametrize("name", NAMES)
def test_the_money_is_saved_with_an_agent_and_with_its_bare_model(name, tmp_path):
    agent = train(name, steps=32, settings=SMALL[name], **in_money(0.001, 0))
    save_agent(agent, tmp_path / "agent.npz")
    agent.model.save(archive := io.BytesIO())
    seen = observations(0.001)
    for model in (load_agent(tmp_path / "agent.npz").model, agent.algorithm.load(archive, device="cpu")):
        np.testing.assert_array_equal(model.predict(seen, deterministic=True)[0], agent.act_in_all(seen))
        assert model.action_space == agent.problem.action_space


@pytest.mark.parametrize(
    "arguments",
    [
        {"env": "IncentiveContracts-v0", "providers": 20},
        {"env": "IncentiveWorkforce-v0", "outcomes": 3, "monotone": False, "arrivals": 5, "ties": "principal"},
        {"env": "IncentiveQuality-v0", "quality_edges": [1.5], "outcome_values": [-2, 3], "outside_option": 0.5},
    ],
)
@pytest.mark.parametrize("name", NAMES)
def test_it_trains_and_plays_under_each_argument(name, arguments):
    agent = train(name, steps=64, settings=SMALL[name], **arguments)
    assert np.isfinite(evaluate(agent, episodes=1, horizon=10, split="validation").score)


def test_td3_can_pay_nothing_for_every_outcome_but_one():
    agent = train("td3", steps=0, **in_money(1, 0))
    last_layer = agent.model.actor.mu[-3]
    with torch.no_grad():
        last_layer.weight.zero_()
        last_layer.bias.copy_(torch.tensor([0, 0, 0, 0.25]).atanh())
    np.testing.assert_allclose(agent.act(observations(1)[0]), [0, 0, 0, 20], atol=1e-4)
