import io
import tomllib

import numpy as np
import pytest
import tomli_w
import torch
from scipy.special import expit
from scipy.stats import norm
from threadpoolctl import threadpool_limits
from train_helpers import ROOT

from incentive_env.agents import Problem, load_agent, save_agent
from incentive_env.agents.registry import Recipe, agent_class
from incentive_env.agents.sb3.ladders import TurnoutHistory
from incentive_env.model.arguments import Arguments

NAMES = ("ppo", "a2c", "sac", "td3", "dqn")


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


def recipe(name, settings=None, steps=0, **arguments):
    market = Arguments.parse({"preset": "workforce", "providers": 10} | arguments)
    return Recipe.check(agent_class(name), market, {"n_envs": 4} | (settings or {}), steps)


@pytest.mark.parametrize("name", NAMES)
def test_ladders_bring_a_long_view_and_a_given_setting_wins(name):
    settings = recipe(name).settings
    assert settings["gamma"] >= 0.9
    assert tomllib.loads(tomli_w.dumps(settings)) == settings
    assert agent_class(name).settings_for(Arguments.parse({}), {"gamma": 0.5}) == {"gamma": 0.5}
    model = recipe(name, {"gamma": 0.65, "policy_kwargs": {"net_arch": [3]}}).build(0).model
    assert (model.gamma, model.policy.net_arch, model.policy.features_extractor_class) == (0.65, [3], TurnoutHistory)


@pytest.mark.filterwarnings("ignore:`n_steps=.*` is ignored")  # SB3 says so of the buffer that it saved itself.
@pytest.mark.parametrize("name", NAMES)
def test_it_plays_the_same_from_disk_and_as_a_bare_model(name, tmp_path):
    agent = recipe(name, steps=32).train(0)
    save_agent(agent, tmp_path / "agent.npz")
    agent.model.save(archive := io.BytesIO())
    seen = np.random.default_rng(0).random((20, 29), np.float32) / 7
    for model in (load_agent(tmp_path / "agent.npz").model, agent.algorithm.load(archive, device="cpu")):
        np.testing.assert_array_equal(model.predict(seen, deterministic=True)[0], agent.act_in_all(seen))


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({}, {"action_mode": "adjust"}),
        ({}, {"observation_mode": "level"}),
        ({}, {"outcomes": 2, "arrivals": 1, "turnout": False}),
        ({}, {"monotone": False, "outside_option": 2}),  # Nobody ever takes part.
        ({"use_sde": True}, {}),
    ],
)
def test_ppo_learns_on_any_shape(settings, arguments):
    before, after = (recipe("ppo", settings, steps, **arguments).train(0).model.policy for steps in (0, 1))
    assert 1e-4 < np.abs(after.parameters_to_vector() - before.parameters_to_vector()).max() < 1


def test_the_unit_of_money_changes_nothing_that_ppo_learns():
    def learned(unit):
        money = {"outcome_values": (0, unit, 3 * unit), "incentive_range": (-unit, 2 * unit), "resolution": unit / 4}
        agent = recipe("ppo", steps=1024, utility="linear", cost_scale=(0, unit), **money).train(0)
        return agent.model.policy.parameters_to_vector()

    np.testing.assert_allclose(learned(1000), learned(1), atol=1e-4)


def test_the_features_on_literal_numbers():
    space = Problem.of(Arguments.parse({"outcomes": 2})).observation_space
    features = TurnoutHistory(space)(torch.tensor([[0.0625, 0.25, -1, 0.25, 0.5, 0, -0.04, 0, 0.125]]))
    shares, schedules, nearness = [0.2, 2, 2.6, -0.4], [-2, 1, -0.4, 0], [0, 0, 1.5, 1.5, 0, 0, 0, 0, 0]
    np.testing.assert_allclose(features, [[*shares, *schedules, *nearness, 0, -1]], atol=1e-6)


@pytest.mark.parametrize(("monotone", "schedule"), [(True, [-1, 0.1, 0.3, 0.3]), (False, [-1, 0.3, 0.5, 0.3])])
def test_drops_become_a_schedule(monotone, schedule):
    policy = recipe("ppo", outcomes=4, monotone=monotone).build(0).model.policy
    np.testing.assert_allclose(policy.unscale_action(np.array([[5, 0.4, -0.4, 0.6]])), [schedule])


def test_the_coin_and_the_gaussian_have_the_chances_that_they_state():
    distribution = recipe("ppo", outcomes=3).build(0).model.policy.action_dist
    mean, std, flat = np.array([0.1, -0.2, 0.3]), np.array([0.5, 1, 2]), expit(4 * -0.25)
    distribution.proba_distribution(torch.tensor([[*mean, -0.25]] * 4000), torch.tensor(std).log())
    with torch.random.fork_rng():
        torch.manual_seed(0)
        actions = distribution.sample()
    is_flat = (actions[:, :2] == 0).all(1).numpy()
    assert is_flat.mean() == pytest.approx(flat, abs=0.025)
    densities = norm.pdf(actions, mean, std)
    expected = np.where(is_flat, flat * densities[:, -1], (1 - flat) * densities.prod(1))
    np.testing.assert_allclose(distribution.log_prob(actions).exp(), expected, rtol=1e-5)
    np.testing.assert_allclose(distribution.mode()[0], mean)
    distribution.proba_distribution(torch.tensor([[*mean, 0.25]]), torch.tensor(std).log())
    np.testing.assert_allclose(distribution.mode(), [[0, 0, 0.3]])


@pytest.mark.parametrize(("centred", "learned_from"), [(True, 0), (False, 1)])
@pytest.mark.parametrize("name", ["a2c", "td3"])
def test_a_constant_reward_is_centred_to_nothing(name, centred, learned_from):
    always_one = {"outcome_values": (1, 1), "cost_weight": 0, "turnout": False}
    model = recipe(name, {"centre_rewards": centred}, 16, **always_one).train(0).model
    buffer = model.rollout_buffer if name == "a2c" else model.replay_buffer
    np.testing.assert_allclose(buffer.rewards[:4], learned_from, atol=1e-6)


def test_the_docs_table_holds_the_defaults():
    section = (ROOT / "docs/baselines.md").read_text().partition("## Defaults with ladders")[2]
    defaults = [agent_class(name).defaults for name in NAMES]
    tables = [each.settings | each.with_ladders | {"steps": each.steps_with_ladders} for each in defaults]
    for setting in ("steps", "gamma", "n_steps", "learning_rate"):
        row = next(line for line in section.splitlines() if line.startswith(f"| `{setting}`"))
        assert [float(cell.replace(",", "")) for cell in row.split("|")[2:-1]] == [table[setting] for table in tables]
