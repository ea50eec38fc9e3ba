"""Train RLlib's PPO on the Standards market with a remote env runner, and score it."""

import math
import os
import site
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

ENV = "incentive_env:IncentiveStandards-v0"
MARKETS = 32
ROLLOUT = 64 * MARKETS


@contextmanager
def private_ray() -> Iterator[None]:
    """A new Ray cluster that stays on loopback. Enter it before anything imports Ray, which reads these settings."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file a new cluster asks the clouds' metadata addresses where it runs, even with usage stats off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        settings["PYTHONUSERBASE"] = site.getuserbase()  # Workers must still find packages installed with --user.
        with patch.dict(os.environ, settings, HOME=home, USERPROFILE=home):
            import ray

            # "local" starts a new cluster even if another is running. A TPU would be looked up at a metadata address.
            ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=2**28, resources={"TPU": 0})
            try:
                yield
            finally:
                ray.shutdown()


@private_ray()
def train(steps: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    from ray.rllib.algorithms.ppo import PPOConfig

    config = (
        PPOConfig()
        .environment(ENV)
        .env_runners(num_env_runners=1, num_envs_per_env_runner=MARKETS, gym_env_vectorize_mode="vector_entry_point")
        .training(
            train_batch_size_per_learner=ROLLOUT,
            minibatch_size=512,
            num_epochs=5,
            gamma=0.6,  # A schedule pays off in the step in which it is posted.
            lr=[[0, 2e-3], [steps, 1e-4]],
            use_kl_loss=False,
            clip_param=0.2,
        )
        .rl_module(model_config={"fcnet_hiddens": [64, 64], "free_log_std": True, "vf_share_layers": False})
        .debugging(seed=seed)
    )
    algorithm = config.build_algo()
    # RLlib has no setting for the first spread, and its 1 would span the whole range of incentives.
    weights = algorithm.learner_group.get_weights()
    weights["default_policy"]["pi.log_std"] = np.full_like(weights["default_policy"]["pi.log_std"], -2.0)
    algorithm.learner_group.set_weights(weights)
    algorithm.env_runner_group.sync_weights(from_worker_or_learner_group=algorithm.learner_group, inference_only=True)
    for _ in range(math.ceil(steps / ROLLOUT)):
        algorithm.train()
    module = algorithm.get_module()
    algorithm.stop()

    def act(observation: np.ndarray) -> np.ndarray:
        outputs = module.forward_inference({"obs": torch.from_numpy(observation[None])})
        mean, _ = outputs["action_dist_inputs"][0].chunk(2)
        return mean.numpy()

    return act


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=50_000)
