from functools import partial

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from incentive_env.agents.vec_env import SB3VecEnv

STANDARDS, DRIFT = "incentive_env:IncentiveStandards-v0", "incentive_env:IncentiveDrift-v0"


def both(env_id, infos=True, **arguments):
    """The adapter and SB3's own loop over single envs, seeded alike."""
    pair = SB3VecEnv(env_id, 3, infos, **arguments), DummyVecEnv([partial(gymnasium.make, env_id, **arguments)] * 3)
    for envs in pair:
        envs.seed(11)
        envs.action_space.seed(0)
    return pair


def any_actions(envs):
    return np.array([envs.action_space.sample() for _ in range(envs.num_envs)])


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        (STANDARDS, {"horizon": 4}),
        (DRIFT, {"horizon": 4, "shift_rate": 0.5}),
        (DRIFT, {"max_episode_steps": 4}),
        (STANDARDS, {"horizon": 4, "action_mode": "adjust", "observation_mode": "level"}),
    ],
)
def test_it_equals_dummy_vec_env_across_resets(env_id, arguments):
    ours, theirs = both(env_id, **arguments)
    np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
    for step in range(1, 10):
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        actions = any_actions(ours)
        (*arrays, infos), (*their_arrays, their_infos) = ours.step(actions), theirs.step(actions)
        for array, their_array in zip(arrays, their_arrays, strict=True):
            np.testing.assert_array_equal(array, their_array, strict=True)
        np.testing.assert_equal(infos, their_infos)
        assert infos[0]["TimeLimit.truncated"] == ("terminal_observation" in infos[0]) == (step % 4 == 0)


def test_without_infos_it_keeps_what_an_episodes_end_needs():
    ours, theirs = both(STANDARDS, infos=False, horizon=2)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    actions = any_actions(ours)
    theirs.step(actions)
    assert ours.step(actions)[3] == [{}, {}, {}]
    needed = ("terminal_observation", "TimeLimit.truncated")
    endings = [{name: info[name] for name in needed} for info in theirs.step(actions)[3]]
    np.testing.assert_equal(ours.step(actions)[3], endings)


def test_a_list_gives_each_market_its_seed_for_one_reset():
    envs = SB3VecEnv(STANDARDS, 2)
    envs.seed([2**63 + 5, 3])
    first = envs.reset()
    np.testing.assert_array_equal(first, [gymnasium.make(STANDARDS).reset(seed=seed)[0] for seed in (2**63 + 5, 3)])
    assert not np.array_equal(envs.reset(), first)


@pytest.mark.parametrize("infos", [True, False])
def test_evaluate_policy_sees_the_same_episodes_under_vec_monitor(infos):
    ours, theirs = both(STANDARDS, infos, horizon=5)
    model = PPO("MlpPolicy", SB3VecEnv(STANDARDS), seed=0, device="cpu")
    returns, lengths = evaluate_policy(model, VecMonitor(ours), 6, return_episode_rewards=True)
    assert lengths == [5] * 6
    assert returns == evaluate_policy(model, VecMonitor(theirs), 6, return_episode_rewards=True)[0]


def test_ppo_learns_the_same_weights_on_both_under_vec_normalize():
    weights = [
        PPO("MlpPolicy", VecNormalize(envs), n_steps=8, batch_size=24, n_epochs=1, seed=0, device="cpu")
        .learn(48)
        .policy.parameters_to_vector()
        for envs in both(DRIFT, infos=False, horizon=5)
    ]
    np.testing.assert_array_equal(*weights)


def test_it_gives_each_markets_ground_truth_and_picture():
    ours, theirs = both(STANDARDS, render_mode="rgb_array")
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    np.testing.assert_array_equal(ours.get_attr("market", 1)[0].costs, theirs.get_attr("market", 1)[0].costs)
    assert ours.get_attr("action_space") == theirs.get_attr("action_space")
    np.testing.assert_array_equal(ours.env_method("render", indices=2), theirs.env_method("render", indices=2))


def test_unknown_names_raise_attribute_error():
    envs = SB3VecEnv(STANDARDS, 2)
    assert envs.has_attr("render_mode")
    assert not envs.has_attr("action_masks")
    for call in (envs.get_attr, envs.env_method, partial(envs.set_attr, value=1)):
        with pytest.raises(AttributeError, match="action_masks"):
            call("action_masks")


def test_another_autoreset_mode_is_refused():
    with pytest.raises(ValueError, match="autoreset_mode"):
        SB3VecEnv(STANDARDS, autoreset_mode="NextStep")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation_mode", ["history", "level"])
@pytest.mark.parametrize("action_mode", ["schedule", "adjust"])
@pytest.mark.parametrize("name", ["Standards", "Quality", "Drift"])
def test_sb3s_checker_has_no_warning(name, action_mode, observation_mode):
    modes = {"action_mode": action_mode, "observation_mode": observation_mode}
    env = gymnasium.make(f"incentive_env:Incentive{name}-v0", render_mode="rgb_array", **modes)
    check_env(env, skip_render_check=False)


def test_threads_are_passed_on():
    assert SB3VecEnv(STANDARDS, 64, threads=2).get_attr("threads", 0) == [2]
