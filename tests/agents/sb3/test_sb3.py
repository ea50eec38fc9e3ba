import inspect
import io
import math
import tomllib

import numpy as np
import pytest
import tomli_w
import torch
from threadpoolctl import threadpool_limits
from torch.distributions import Normal
from train_helpers import ROOT

from incentive_env.agents import Agent, Problem, evaluate, load_agent, save_agent, train
from incentive_env.agents.episodes import held_out
from incentive_env.agents.registry import Recipe, agent_class
from incentive_env.agents.sb3_parts import BatchedNormalNoise, ScaledHistory
from incentive_env.batch import Batch
from incentive_env.model.arguments import Arguments

NAMES = ("ppo", "a2c", "sac", "td3", "dqn")
SHORT_RUNS = {"ppo": 300_000, "a2c": 150_000, "sac": 90_000, "td3": 120_000, "dqn": 100_000}
BRIEF = {"episodes": 3, "horizon": 100, "split": "validation"}


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


def weights(agent):
    return agent.model.policy.parameters_to_vector()


def recipe(name, settings=None, steps=None, **arguments):
    return Recipe.check(agent_class(name), Arguments.parse(arguments), settings or {}, steps)


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")  # SB3 says so of the buffer that it saved itself.
@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_scores_the_same_as_a_bare_model_and_from_disk(name, tmp_path):
    agent = train(name, steps=SHORT_RUNS[name])
    score = evaluate(agent, **BRIEF).score
    # Almost any rising schedule scores well here, so an untrained network can too.
    assert score > max(0.92, evaluate(train(name, steps=0), **BRIEF).score + 0.02)
    assert evaluate(agent.model, **BRIEF).score == score
    save_agent(agent, tmp_path / "agent.npz")
    assert evaluate(load_agent(tmp_path / "agent.npz"), **BRIEF).score == score
    agent.model.save(archive := io.BytesIO())
    assert evaluate(agent.algorithm.load(archive, device="cpu"), **BRIEF).score == score


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_alone_fixes_a_training(name):
    first = weights(train(name, steps=3000, seed=1))
    assert not np.array_equal(weights(train(name, steps=3000, seed=2)), first)

    def meddle(agent, steps):  # as a learning curve does
        agent.act(np.zeros(29, np.float32))

    np.testing.assert_array_equal(weights(recipe(name, steps=3000).train(1, meddle)), first)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in NAMES),
        *((name, {"outcomes": 3, "observation_mode": "level", "horizon": 3}) for name in NAMES),
        *((name, {"action_mode": "adjust"}) for name in ("ppo", "a2c")),
    ],
)
def test_a_few_steps_still_learn_on_any_shape(name, arguments):
    agent = train(name, steps=200, **arguments)
    assert np.abs(weights(agent) - weights(train(name, steps=0, **arguments))).max() > 1e-4
    assert math.isfinite(evaluate(agent, **BRIEF | arguments).score)


def test_no_market_is_shared_between_seeds_or_with_held_out_ones(monkeypatch):
    keys, reset = [], Batch.reset

    def recorded(batch, chosen, generators):
        reset(batch, chosen, generators)
        keys.extend(batch.markets.keys[chosen].tolist())

    monkeypatch.setattr(Batch, "reset", recorded)
    for seed in (0, 1):
        train("a2c", steps=32, seed=seed, settings={"n_envs": 8, "n_steps": 4, "episode_steps": 2})
    for split in ("validation", "test"):
        list(held_out(Arguments.parse({"outcomes": 3}), split, 8))
    assert len(set(keys)) == len(keys) == 2 * 8 * 3 + 2 * 8


@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_it_reports_progress_and_logs_a_falling_learning_rate(name):
    reported, rates = [], []
    settings = {"n_envs": 8, "n_steps": 1, "episode_steps": 10, "learning_rate": 0.01, "batch_size": 8}
    if name == "a2c":
        del settings["batch_size"]

    def log(steps, figures):
        rates.extend([figures["train/learning_rate"]] if "train/learning_rate" in figures else [])

    recipe(name, settings, 400).train(0, lambda agent, steps: reported.append(steps), log)
    assert reported == list(range(8, 401, 8))
    assert len(rates) >= 3
    assert 0.01 > rates[0] > rates[1] > rates[-1] > 0


@pytest.mark.parametrize("settings", [{"anneal": False, "learning_rate": 0.25}, {"learning_rate": lambda _: 0.25}])
def test_the_learning_rate_can_be_held_or_be_the_users_schedule(settings):
    model = train("a2c", steps=16, settings=settings | {"n_envs": 2}).model
    assert model.policy.optimizer.param_groups[0]["lr"] == 0.25


@pytest.mark.parametrize(
    ("bounds", "start", "std"),
    [([[0.1, 0.4], [0.1, 0.1]], 0, 0.2), ([[0.1, 1], [0.4, 1]], -5, 0.2), (False, 0, 1)],
)
def test_the_last_of_two_rollouts_has_its_noise_bounded_halfway(bounds, start, std):
    settings = {"n_envs": 2, "learning_rate": 1e-9, "std_bounds": bounds, "policy_kwargs": {"log_std_init": start}}
    policy = train("a2c", steps=16, settings=settings).model.policy
    np.testing.assert_allclose(policy.log_std.detach().exp(), std, rtol=1e-5)


def test_training_leaves_torchs_argument_checks_on():
    train("a2c", steps=1)
    with pytest.raises(ValueError, match="scale"):
        Normal(0.0, -1.0)


@pytest.mark.parametrize("name", NAMES)
def test_defaults_are_plain_toml_and_drift_trains_longer(name):
    still, shifting = recipe(name), recipe(name, preset="drift")
    assert tomllib.loads(tomli_w.dumps(still.settings)) == still.settings == shifting.settings
    assert shifting.steps > still.steps > 0


@pytest.mark.parametrize("name", NAMES)
def test_every_constructor_argument_takes_its_own_default(name):
    parameters = inspect.signature(agent_class(name).algorithm).parameters.values()
    settings = {p.name: p.default for p in parameters if p.name not in ("policy", "env", "seed", "tensorboard_log")}
    del settings["_init_setup_model"]
    model = recipe(name, settings | {"device": "cpu"}).build(0).model
    assert model.gamma == 0.99


def test_a_configs_settings_reach_the_model():
    settings = tomllib.loads("""
        n_envs = 2
        gamma = 0
        train_freq = [3, "step"]
        ent_coef = "auto_0.5"
        action_noise = 1
        replay_buffer_class = "stable_baselines3.common.buffers:NStepReplayBuffer"
        replay_buffer_kwargs = { n_steps = 4 }
        [policy_kwargs]
        net_arch = { pi = [5], qf = [6] }
        activation_fn = "torch.nn:ELU"
        optimizer_class = "torch.optim:RMSprop"
    """)
    model = train("sac", steps=24, settings=settings).model
    assert (model.n_envs, model.gamma, model.train_freq.frequency, model.replay_buffer.n_steps) == (2, 0, 3, 4)
    assert model.action_noise().shape == (2, 7)
    layer, activation = model.actor.latent_pi
    assert (layer.out_features, type(activation)) == (5, torch.nn.ELU)
    assert isinstance(model.actor.optimizer, torch.optim.RMSprop)
    assert isinstance(model.actor.features_extractor, ScaledHistory)


@pytest.mark.parametrize("name", ["ppo", "a2c"])
def test_adam_keeps_sb3s_eps(name):
    model = recipe(name).build(0).model
    plain = type(model)(
        "MlpPolicy", "IncentiveStandards-v0", n_steps=64, **({"use_rms_prop": False} if name == "a2c" else {})
    )
    assert model.policy.optimizer.defaults["eps"] == plain.policy.optimizer.defaults["eps"] == 1e-5


def test_numpys_values_are_settings_too():
    settings = {
        "std_bounds": np.full((2, 2), 0.5),
        "anneal": np.False_,
        "learning_rate": np.float32(0.5),
        "n_envs": 4.0,
    }
    agent = recipe("a2c", settings).build(0)
    assert (agent.std_bounds, agent.model.learning_rate, agent.model.n_envs) == (((0.5, 0.5), (0.5, 0.5)), 0.5, 4)


def test_a2c_can_use_its_own_rmsprop():
    optimizer = recipe("a2c", {"use_rms_prop": True, "rms_prop_eps": 0.125}).build(0).model.policy.optimizer
    assert (type(optimizer), optimizer.defaults["eps"]) == (torch.optim.RMSprop, 0.125)
    assert type(recipe("a2c").build(0).model.policy.optimizer) is torch.optim.Adam


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ppo", {"gama": 0.5}, "did you mean 'gamma'"),
        ("ppo", {"seed": 1}, "unknown setting 'seed'"),
        ("ppo", {"gamma": math.nan}, "gamma must be a number from 0 to 1"),
        ("ppo", {"n_epochs": True}, "n_epochs must be a whole number"),
        ("ppo", {"n_epochs": 0}, "n_epochs must be a whole number of 1 or more"),
        ("ppo", {"n_envs": 2.5}, "n_envs must be a whole number"),
        ("ppo", {"anneal": "no"}, "anneal must be a valid boolean"),
        ("ppo", {"learning_rate": "fast"}, "learning_rate must be a valid number"),
        ("ppo", {"learning_rate": 0}, "learning_rate must be greater than 0"),
        ("ppo", {"ent_coef": "auto"}, "ent_coef must be a number"),
        ("ppo", {"batch_size": 1}, "batch_size"),
        ("ppo", {"device": "abacus"}, "abacus"),
        ("ppo", {"policy": "MlpPolcy"}, "did you mean 'MlpPolicy'"),
        ("ppo", {"policy_kwargs": 3}, "policy_kwargs must be a valid dictionary"),
        ("ppo", {"policy_kwargs": {"net_arc": [8]}}, "did you mean 'net_arch'"),
        ("ppo", {"policy_kwargs": {"net_arch": [8, True]}}, "policy_kwargs.net_arch must be a whole number"),
        ("ppo", {"policy_kwargs": {"net_arch": {"pi": [8], "qf": [8]}}}, "net_arch must have the keys pi and vf"),
        ("ppo", {"policy_kwargs": {"log_std_init": math.nan}}, "policy_kwargs.log_std_init must be a number"),
        ("ppo", {"policy_kwargs": {"activation_fn": "torch.nn:Relu"}}, "must be a subclass of Module"),
        ("ppo", {"policy_kwargs": {"activation_fn": "absent:Relu"}}, "'absent:Relu' cannot be imported"),
        ("ppo", {"policy_kwargs": {"optimizer_class": "torch.nn:ReLU"}}, "must be a subclass of Optimizer"),
        ("ppo", {"policy_kwargs": {"optimizer_kwargs": {"epsilon": 0.1}}}, "epsilon"),
        ("ppo", {"policy_kwargs": {"optimizer_kwargs": {"eps": math.inf}}}, "optimizer_kwargs must be a number"),
        ("ppo", {"std_bounds": [[0.3, 0.1], [0.1, 0.1]]}, "std_bounds must be"),
        ("ppo", {"std_bounds": [[0, 0.1], [0.1, 0.1]]}, "std_bounds must be greater than 0"),
        ("ppo", {"n_envs": 10**9}, "envs must be a whole number from 1 to"),
        ("sac", {"policy_kwargs": {"net_arch": {"pi": [0], "qf": [8]}}}, "net_arch must be a whole number"),
        ("sac", {"std_bounds": False}, "unknown setting 'std_bounds'"),
        ("a2c", {"batch_size": 8}, "unknown setting 'batch_size'"),
        ("sac", {"ent_coef": "automatic"}, "ent_coef must be a number"),
        ("sac", {"train_freq": [1, "episode"]}, "only with n_envs = 1"),
        ("td3", {"action_noise": -0.1}, "action_noise must be a number from 0"),
        ("td3", {"gradient_steps": 0}, "nothing is learned"),
        ("dqn", {"train_freq": [1, "epoch"]}, "train_freq must be"),
    ],
)
def test_a_wrong_setting_is_refused_in_one_line(name, settings, message):
    with pytest.raises(ValueError, match=message) as refusal:
        recipe(name, settings)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["sac", "td3"])
def test_continuous_algorithms_refuse_adjust(name):
    with pytest.raises(ValueError, match=r"cannot use action_mode 'adjust'.*ppo, a2c, dqn"):
        recipe(name, action_mode="adjust")


def test_the_scaling_on_literal_numbers():
    space = Problem.of(Arguments.parse({"outcomes": 2})).observation_space
    observation = torch.tensor([[0, 1, -1, 0.25, 0.25, 0.64, -0.04, 0, 0.81]])
    np.testing.assert_allclose(ScaledHistory(space)(observation), [[-1, 3, -3, 1.5, 1, 2.2, -0.6, 0, 2.6]], atol=1e-6)


def test_action_noise_is_independent_between_markets():
    noise = BatchedNormalNoise(0.1, outcomes=3, markets=20_000)()
    np.testing.assert_allclose(noise.std(axis=0), 0.1, rtol=0.05)


def test_settings_given_as_objects_are_saved_or_refused(tmp_path):
    policy_kwargs = {"activation_fn": torch.nn.Tanh, "net_arch": (np.int64(8),)}
    agent = train("ppo", steps=0, settings={"policy_kwargs": policy_kwargs, "learning_rate": lambda left: 1e-3})
    save_agent(agent, tmp_path / "agent.npz")
    observation = np.linspace(0, 1, 29, dtype=np.float32)
    np.testing.assert_array_equal(load_agent(tmp_path / "agent.npz").act(observation), agent.act(observation))

    class Local(torch.nn.Tanh):
        pass

    with pytest.raises(ValueError, match="policy_kwargs cannot be saved"):
        save_agent(train("ppo", steps=0, settings={"policy_kwargs": {"activation_fn": Local}}), tmp_path / "b.npz")


def test_the_docs_table_holds_the_defaults():
    page = (ROOT / "docs/baselines.md").read_text()
    for setting in ("n_envs", "learning_rate", "gamma", "n_steps", "batch_size", "learning_starts"):
        row = next(line for line in page.splitlines() if line.startswith(f"| `{setting}`"))
        cells = [float(cell.replace(",", "")) if cell.strip() else None for cell in row.split("|")[2:-1]]
        assert cells == [agent_class(name).defaults.settings.get(setting) for name in NAMES]


class Named(agent_class("ppo")):
    def train(self, training):
        super().train(training)
        self.name = "trained"


def test_a_subclass_keeps_its_weights_and_its_own_attributes(tmp_path):
    agent = train(Named, steps=64, settings={"n_envs": 8, "batch_size": 32})
    save_agent(agent, tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz", Named)
    assert loaded.name == "trained"
    np.testing.assert_array_equal(weights(loaded), weights(agent))


def test_a_torch_module_that_hides_train_is_refused():
    with pytest.raises(ValueError, match="put Agent first"):
        train(type("Hidden", (torch.nn.Module, Agent), {}))


def test_td3s_actor_does_not_saturate_however_large_its_weights():
    actor = train("td3", steps=0).model.actor
    with torch.no_grad():
        for parameter in actor.parameters():
            parameter *= 100
    actions = actor(torch.rand(50, 29))
    assert torch.atanh(actions).abs().mean(dim=1).tolist() == pytest.approx([1] * 50, abs=0.01)
