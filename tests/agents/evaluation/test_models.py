"""Stable-Baselines3 models, and the wrappers that they were trained behind."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, RescaleAction, TimeLimit, TransformReward
from stable_baselines3 import A2C, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from incentive_env.agents import evaluate, train
from incentive_env.agents.seeds import market_seed

DRIFT, HORIZON = "incentive_env:IncentiveDrift-v0", 8
BRIEF = {"episodes": 2, "horizon": HORIZON}


def make_env():
    return gymnasium.make(DRIFT, horizon=HORIZON)


def trained(algorithm, env):
    settings = {"buffer_size": 50, "learning_starts": 50} if algorithm is SAC else {}
    model = algorithm("MlpPolicy", env, seed=0, device="cpu", policy_kwargs={"net_arch": [8]}, **settings).learn(20)
    if algorithm is A2C:
        model.policy.action_net.weight.data *= 100  # so that what it sees changes what it plays
    return model


def rewards_by_hand(act, wrap=lambda env: env):
    means = []
    for index in range(2):
        env, rewards = wrap(make_env()), []
        observation, _ = env.reset(seed=market_seed("test", index))
        for _ in range(HORIZON):
            observation, reward, *_ = env.step(act(observation))
            rewards.append(reward)
        means.append(np.mean(rewards))
    return pytest.approx(means)


def rescaled(env):
    return RescaleAction(env, np.float32(-3), np.float32(5))


@pytest.mark.parametrize("wrap", [rescaled, NormalizeObservation])
def test_a_model_is_scored_behind_its_wrappers_or_not_at_all(wrap):
    model = trained(A2C, wrap(make_env()))
    with pytest.raises(ValueError, match="wrap="):
        evaluate(model, DRIFT, **BRIEF)
    right = rewards_by_hand(lambda observation: model.predict(observation, deterministic=True)[0], wrap)
    assert evaluate(model, DRIFT, wrap=wrap, **BRIEF).rewards == right


def test_statistics_that_wrap_holds_start_afresh_in_each_market():
    training = NormalizeObservation(make_env())
    model, statistics = trained(A2C, training), training.obs_rms

    def wrap(env, statistics=statistics):
        env = NormalizeObservation(env)
        env.obs_rms = statistics
        return env

    right = rewards_by_hand(
        lambda observation: model.predict(observation, deterministic=True)[0],
        lambda env: wrap(env, copy.deepcopy(statistics)),
    )
    assert evaluate(model, DRIFT, wrap=wrap, **BRIEF).rewards == right


@pytest.mark.parametrize("algorithm", [A2C, SAC])
def test_a_loaded_model_needs_its_saved_statistics(algorithm, tmp_path):
    envs = VecNormalize(DummyVecEnv([make_env]))
    model = trained(algorithm, envs)
    right = rewards_by_hand(lambda observation: model.predict(envs.normalize_obs(observation), deterministic=True)[0])
    assert evaluate(model, episodes=2).rewards == right
    model.save(tmp_path / "model.zip"), envs.save(tmp_path / "statistics.pkl")
    for env in (make_env(), None):
        loaded = algorithm.load(tmp_path / "model.zip", env)
        with pytest.raises(ValueError, match="vec_normalize="):
            evaluate(loaded, DRIFT, **BRIEF)
    for statistics in (envs, tmp_path / "statistics.pkl"):
        assert evaluate(loaded, DRIFT, vec_normalize=statistics, **BRIEF).rewards == right


@pytest.mark.parametrize(
    ("algorithm", "vectorise"), [(SAC, lambda envs: envs), (A2C, lambda e: VecNormalize(e, norm_obs=False))]
)
def test_a_model_that_saw_raw_observations_needs_none(algorithm, vectorise, tmp_path):
    model = trained(algorithm, vectorise(DummyVecEnv([make_env])))
    model.save(tmp_path / "model.zip")

    def act(observation):
        return model.predict(observation, deterministic=True)[0]

    for agent in (algorithm.load(tmp_path / "model.zip"), act):
        assert evaluate(agent, DRIFT, **BRIEF).rewards == rewards_by_hand(act)


def test_a_built_in_agents_model_is_scored_on_the_agents_market():
    agent = train("a2c", DRIFT, steps=8, settings={"n_envs": 2}, horizon=150)
    assert evaluate(agent.model, episodes=1).market == "IncentiveDrift-v0, horizon=150"


def test_wrappers_cannot_change_what_is_measured():
    doubled = evaluate("fixed", wrap=lambda env: TransformReward(env, lambda reward: 2 * reward), outcomes=3, **BRIEF)
    assert doubled.reward == evaluate("fixed", outcomes=3, **BRIEF).reward
    for wrap, message in ((lambda env: TimeLimit(env, 3), "after 3 of 8"), (lambda env: make_env(), "that same env")):
        with pytest.raises(ValueError, match=message):
            evaluate("none", wrap=wrap, **BRIEF)
