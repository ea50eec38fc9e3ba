"""Recording agents as Minari datasets."""

import shutil

import gymnasium
import minari
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stable_baselines3 import PPO

from incentive_env import IncentiveVectorEnv
from incentive_env.agents import Agent, evaluate, train
from incentive_env.agents.offline import record
from incentive_env.rom import QualityROM

STANDARDS, QUALITY, DRIFT = (f"incentive_env:Incentive{name}-v0" for name in ("Standards", "Quality", "Drift"))
WORKFORCE, CONTRACTS = (f"incentive_env:Incentive{name}-v0" for name in ("Workforce", "Contracts"))
ID = "tests/recorded-v0"
HORIZON = 12

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


def reloaded(agent, env=STANDARDS, **arguments):
    record(agent, ID, env, **{"episodes": 2, "horizon": HORIZON} | arguments)
    return minari.load_dataset(ID)


def seeds_of(dataset):
    return [entry["seed"] for entry in dataset.storage.get_episode_metadata(dataset.episode_indices)]


def assert_replays(dataset, env):
    """`env` gives every stored episode again, from its seed and its actions."""
    assert dataset.total_steps == 2 * HORIZON
    for episode, seed in zip(dataset, seeds_of(dataset), strict=True):
        assert all(action in dataset.action_space for action in episode.actions)
        first, first_info = env.reset(seed=seed)
        observations, rewards, terminations, truncations, infos = zip(*map(env.step, episode.actions), strict=True)
        assert_array_equal(episode.observations, [first, *observations])
        assert_array_equal(episode.rewards, rewards)
        assert_array_equal(episode.terminations, terminations)
        assert_array_equal(episode.truncations, truncations)
        for name in first_info:
            assert_array_equal(episode.infos[name], [info[name] for info in (first_info, *infos)])


def wild(observation):
    """Unsorted, out of range, in float64, and halfway between two incentives."""
    return [0.35, -3, 0.15, np.inf, 0, observation[0], -0.25]


@pytest.mark.parametrize("env", [STANDARDS, QUALITY, DRIFT])
@pytest.mark.parametrize("agent", ["tabular", "cmaes", wild])
def test_the_recovered_env_replays_the_dataset(agent, env):
    dataset = reloaded(agent, env)
    assert_replays(dataset, dataset.recover_environment())


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        (WORKFORCE, {"outcomes": 3}),
        (WORKFORCE, {"outcomes": 3, "turnout": False, "rungs": 3, "pace": 0.5, "arrivals": 5}),
        (CONTRACTS, {}),
        (CONTRACTS, {"arrivals": None, "monotone": True, "ties": "lowest"}),
        (CONTRACTS, {"outcome_values": (300, 1000), "incentive_range": (0, 990), "resolution": 3.3}),
        (QUALITY, {"quality_edges": (0, 1), "quality_models": "naive-0.01", "fatigue": (1, 2)}),
    ],
)
@pytest.mark.parametrize("agent", ["oracle", "hindsight", "cmaes"])
def test_ladders_and_markets_in_their_users_terms_are_recorded(agent, env, arguments):
    dataset = reloaded(agent, env, **arguments)
    asked = gymnasium.make(env, horizon=HORIZON, **arguments)
    assert dataset.recover_environment().unwrapped.arguments == asked.unwrapped.arguments
    assert_replays(dataset, asked)


def test_the_oracle_is_recorded_without_regret_on_workforce():
    dataset = reloaded("oracle", WORKFORCE, outcomes=3, pace=0.5)
    env = dataset.recover_environment()
    env.reset(seed=seeds_of(dataset)[1])
    for action in dataset[1].actions:
        assert env.unwrapped.market.regret(action) == 0
        env.step(action)


def test_an_sb3_model_is_recorded_in_its_own_modes():
    model = PPO("MlpPolicy", gymnasium.make(STANDARDS, action_mode="adjust"), seed=0, device="cpu")
    dataset = reloaded(model)
    assert dataset.action_space == model.action_space
    assert dataset.storage.metadata["algorithm_name"] == "PPO"
    assert_array_equal(dataset[0].actions, model.predict(dataset[0].observations[:-1], deterministic=True)[0])


def test_the_oracle_plays_each_steps_optimum():
    dataset = reloaded("oracle", DRIFT, outcomes=3, shift_rate=0.3)
    env = dataset.recover_environment()
    env.reset(seed=seeds_of(dataset)[1])
    for action, expected in zip(dataset[1].actions, dataset[1].infos["expected_reward"][1:], strict=True):
        assert expected == pytest.approx(env.unwrapped.market.optimum().reward, abs=1e-12)
        env.step(action)


class Counter(Agent):
    lessons = 0

    def act(self, observation):
        return np.full(7, self.lessons / 100)

    def learn(self, observation, action, reward, next_observation):
        self.lessons += 1


def test_a_learner_starts_each_episode_as_trained_and_is_left_so():
    agent = train(Counter, steps=5, horizon=HORIZON)
    for episode in reloaded(agent):
        assert_array_equal(np.rint(episode.actions[:, 0] * 100), np.arange(HORIZON) + 5)
    assert agent.lessons == 5


def test_a_function_starts_each_episode_with_the_memory_that_it_had():
    seen = [None]

    def act(observation):
        seen.append(observation)
        return np.full(7, len(seen) / 100)

    for episode in reloaded(act):
        assert_array_equal(np.rint(episode.actions[:, 0] * 100), np.arange(HORIZON) + 2)


def test_an_agent_is_recorded_on_its_own_market_and_beneath_its_wrappers():
    def wrap(env):
        return gymnasium.wrappers.TransformAction(env, lambda action: -action, env.action_space)

    dataset = reloaded(train(Counter, DRIFT, steps=50, providers=9), None, wrap=wrap)
    arguments = dataset.recover_environment().unwrapped.arguments
    assert (arguments.preset, arguments.providers, dataset[0].actions[0, 0]) == ("drift", 9, -0.5)
    assert_replays(dataset, dataset.recover_environment())


def test_arguments_that_were_arrays_are_recovered():
    arguments = {
        "costs": np.outer([0.1, 0.3, 0.6], [0, 0.5, 1]).astype(np.float32),
        "outcome_probs": np.array([[[0.33, 0.33, 0.33], [0.2, 0.3, 0.5], [0, 0.1, 0.9]], np.eye(3)]),
        "utility": np.sqrt(np.linspace(0, 1, 9)),
        "provider_types": np.array([1, 0, 1]),
        "incentive_range": np.array([0, 1]),
        "outside_option": np.float32(0.05),
        "window": np.int64(2),
    }
    dataset = reloaded("cmaes", **arguments)
    assert_replays(dataset, dataset.recover_environment())
    assert_replays(dataset, gymnasium.make(STANDARDS, horizon=HORIZON, **arguments))


def test_a_presets_trait_that_was_turned_off_stays_off():
    dataset = reloaded("cmaes", DRIFT, cost_drift=False)
    assert dataset.recover_environment().unwrapped.arguments.cost_drift is False


def test_a_dataset_carries_the_users_own_quality_model(tmp_path, datasets, monkeypatch):
    model = QualityROM.fit(np.random.default_rng(0).exponential(size=(200, 8)).cumsum(axis=1))
    model.save(path := tmp_path / "own.npz")
    reloaded("cmaes", QUALITY, quality_models=[path, "naive-0.05"])
    path.unlink()
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(shutil.move(datasets, tmp_path / "moved")))
    dataset = minari.load_dataset(ID)
    assert_replays(dataset, dataset.recover_environment())
    assert_replays(dataset, gymnasium.make(QUALITY, horizon=HORIZON, quality_models=[model, "naive-0.05"]))
    assert isinstance(gymnasium.make_vec(dataset.env_spec, 2), IncentiveVectorEnv)


def test_a_process_that_imported_only_minari_recovers_the_env(python):
    reloaded("none", providers=17)
    code = f"import minari; print(minari.load_dataset({ID!r}).recover_environment().unwrapped.arguments.providers)"
    assert python("-c", code) == "17\n"


def test_the_seed_chooses_markets_that_are_not_held_out():
    first, again, other = (
        record("cmaes", f"seeded-v{version}", episodes=3, seed=seed, horizon=HORIZON)
        for version, seed in enumerate([0, 0, 1])
    )
    assert_array_equal(first[2].actions, again[2].actions)
    held_out = [evaluate("none", episodes=3, split=split, horizon=1).market_seeds for split in ("test", "validation")]
    assert len({*seeds_of(first), *seeds_of(other), *np.concatenate(held_out).tolist()}) == 12


def test_metadata_is_stored():
    stored = reloaded("none", metadata={"author": "A. Principal", "description": "No incentives"}).storage.metadata
    assert (stored["algorithm_name"], stored["description"]) == ("none", "No incentives")
    assert set(stored["author"]) == {"A. Principal"}


def test_an_existing_dataset_is_never_overwritten():
    before = reloaded("cmaes")[0].actions
    with pytest.raises(FileExistsError, match=ID):
        record("none", ID)
    assert_array_equal(minari.load_dataset(ID)[0].actions, before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset_id": "unversioned"}, "dataset_id must look like"),
        ({"dataset_id": "../outside-v0"}, "dataset_id must look like"),
        ({"episodes": 0}, "episodes"),
        ({"seed": -1}, "seed"),
        ({"metadata": {"auther": "A. Principal"}}, "auther"),
        ({"metadata": {"author": 3}}, "must be a string"),
        ({"provider": 3}, "provider"),
        ({"agent": lambda observation: np.full(7, np.nan)}, "an action must be"),
        ({"agent": lambda observation: 0.5}, "an action must be"),
        ({"agent": lambda observation: None}, "an action must be"),
        ({"agent": lambda observation: 2.5, "action_mode": "adjust"}, "an action must be"),
    ],
)
def test_bad_input_is_refused_and_stores_nothing(datasets, changes, message):
    with pytest.raises(ValueError, match=message):
        record(**{"agent": "none", "dataset_id": ID} | changes)
    assert not list(datasets.rglob("*"))
