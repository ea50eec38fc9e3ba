"""Each released id plays as it did when it was released."""

import gymnasium
import numpy as np
import pytest
from released_cases import CASES, SEED, STORED, actions, id_and_arguments, play_alone, play_as_game

# Sums of probabilities differ in their last digits between kinds of processor.
INEXACT = ("expected_reward", "best_reward", "game_rewards")

each_case = pytest.mark.parametrize("name", CASES)


def assert_as_released(name, played):
    with np.load(STORED / "episodes.npz") as stored:
        for key, values in played.items():
            expected = stored[f"{name}/{key}"]
            assert values.dtype == expected.dtype
            np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9 if key in INEXACT else 0, err_msg=key)


@each_case
def test_one_env(name):
    assert_as_released(name, play_alone(CASES[name]))


@each_case
def test_the_vector_env(name):
    env_id, arguments = id_and_arguments(CASES[name])
    envs = gymnasium.make_vec(env_id, 2, **arguments)
    observations, rewards = [envs.reset(seed=SEED - 1)[0][1]], [0.0]
    for action in actions(envs.single_action_space):
        observation, reward, *_ = envs.step(np.stack([action, action]))
        observations.append(observation[1])
        rewards.append(reward[1])
    assert_as_released(name, {"observation": np.array(observations), "reward": np.array(rewards)})


@each_case
def test_the_game(name):
    assert_as_released(name, {"game_rewards": play_as_game(CASES[name])})
