import numpy as np
import pytest
from stable_baselines3 import A2C, PPO

from incentive_env.agents.sb3_parts import BatchedBootstrap, QuickRolloutBuffer
from incentive_env.agents.vec_env import SB3VecEnv


@pytest.mark.parametrize("modes", [{}, {"action_mode": "adjust", "observation_mode": "level"}])
@pytest.mark.parametrize(("algorithm", "settings"), [(PPO, {"batch_size": 8, "n_epochs": 2}), (A2C, {})])
def test_the_quick_parts_learn_what_sb3_learns_alone(algorithm, settings, modes):
    def learned(buffer, callback):
        envs = SB3VecEnv("IncentiveStandards-v0", 4, infos=False, horizon=3, **modes)
        model = algorithm("MlpPolicy", envs, n_steps=4, rollout_buffer_class=buffer, seed=0, device="cpu", **settings)
        model.learn(32, callback)
        return model.rollout_buffer.returns, model.policy.parameters_to_vector()

    for ours, theirs in zip(learned(QuickRolloutBuffer, BatchedBootstrap()), learned(None, None), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
