"""What a library collects from the native vector env is what single envs give, across the ends of episodes."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_array_equal
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch, Collector, VectorReplayBuffer
from torchrl.envs import GymEnv, GymWrapper, check_env_specs

EXAMPLES = Path(__file__).parents[2] / "examples" / "libraries"
ENV = "incentive_env:IncentiveDrift-v0"
MARKETS, HORIZON, STEPS, SEED = 3, 4, 10, 11


def replay(market, actions):
    """Observations, next observations, rewards and truncations of a single env that was seeded and then reset again."""
    env, rows = gymnasium.make(ENV, horizon=HORIZON), []
    env.reset(seed=SEED + market)
    truncated = True
    for action in actions:
        if truncated:
            observation, _ = env.reset()
        next_observation, reward, _, truncated, _ = env.step(action)
        rows.append((observation, next_observation, reward, truncated))
        observation = next_observation
    return map(np.array, zip(*rows, strict=True))


@pytest.mark.parametrize("modes", [{}, {"action_mode": "adjust", "observation_mode": "level"}])
def test_torchrl_accepts_the_specs(modes):
    envs = gymnasium.make_vec(ENV, MARKETS, autoreset_mode=AutoresetMode.DISABLED, **modes)
    check_env_specs(GymWrapper(envs, categorical_action_encoding=True))
    check_env_specs(GymEnv(ENV, categorical_action_encoding=True, **modes))


def test_torchrl_collects_the_single_envs_transitions():
    env = GymWrapper(gymnasium.make_vec(ENV, MARKETS, autoreset_mode=AutoresetMode.DISABLED, horizon=HORIZON))
    env.set_seed(SEED)
    for market, steps in enumerate(env.rollout(STEPS, break_when_any_done=False)):
        observations, next_observations, rewards, truncations = replay(market, steps["action"].numpy())
        assert_array_equal(steps["observation"], observations)
        assert_array_equal(steps["next", "observation"], next_observations)
        assert_allclose(steps["next", "reward"][:, 0], rewards, rtol=1e-6)
        assert_array_equal(steps["next", "truncated"][:, 0], truncations)
        assert not steps["next", "terminated"].any()


class RandomSchedules(Policy):
    def forward(self, batch, state=None):
        return Batch(act=np.random.default_rng(len(batch)).uniform(-1, 1, (len(batch), 7)))


def test_tianshou_collects_the_single_envs_transitions():
    markets = runpy.run_path(EXAMPLES / "tianshou_ppo.py")["Markets"](ENV, MARKETS, SEED, horizon=HORIZON)
    buffer = VectorReplayBuffer(MARKETS * STEPS, MARKETS)
    collector = Collector(RandomSchedules(markets.action_space), markets, buffer)
    assert collector.collect(n_step=MARKETS * STEPS, reset_before_collect=True).n_collected_episodes == 2 * MARKETS
    for market in range(MARKETS):
        steps = buffer[np.arange(STEPS) + market * STEPS]
        collected = steps.obs, steps.obs_next, steps.rew, steps.truncated
        for theirs, ours in zip(collected, replay(market, steps.act), strict=True):
            assert_array_equal(theirs, ours)


def test_the_single_file_ppo_bootstraps_from_an_episodes_last_observation():
    example = runpy.run_path(EXAMPLES / "single_file_ppo.py")
    settings = example["Settings"](rollout_steps=STEPS, discount=0.5, gae_lambda=1)
    model = example["ActorCritic"](29, 7, log_std=-1.0)
    envs = gymnasium.make_vec(ENV, 1, autoreset_mode=AutoresetMode.SAME_STEP, horizon=HORIZON)
    envs.reset(seed=SEED)
    (_, actions, _, _, returns), _ = example["collect"](model, envs, envs.reset()[0], settings)
    _, next_observations, rewards, _ = replay(0, actions.numpy())
    last_value = model.value(torch.from_numpy(next_observations[HORIZON - 1])).item()
    expected = rewards[:HORIZON] @ 0.5 ** np.arange(HORIZON) + 0.5**HORIZON * last_value
    assert returns[0].item() == pytest.approx(expected, abs=1e-5)
