"""Train Tianshou's PPO on the Standards market, and score it."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.continuous import ContinuousActorProbabilistic, ContinuousCritic
from torch.distributions import Independent, Normal

ENV = "incentive_env:IncentiveStandards-v0"
MARKETS = 64
ROLLOUT = 32 * MARKETS


class Markets:
    """The native vector env as Tianshou's collector calls it. All markets step together, so collect by `n_step`."""

    is_async = False

    def __init__(self, env_id: str, count: int, seed: int, **arguments: Any) -> None:
        self.envs = gymnasium.make_vec(env_id, count, autoreset_mode=AutoresetMode.DISABLED, **arguments)
        self.envs.reset(seed=seed)
        self.observation_space = self.envs.single_observation_space
        self.action_space = self.envs.single_action_space

    def __len__(self) -> int:
        return self.envs.num_envs

    def reset(self, env_id: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.arange(len(self)) if env_id is None else env_id
        observations, _ = self.envs.reset(options={"reset_mask": np.isin(np.arange(len(self)), chosen)})
        return observations[chosen], np.array([{"env_id": index} for index in chosen])

    def step(self, actions: np.ndarray, env_id: np.ndarray) -> tuple[np.ndarray, ...]:
        # The env's own infos are left out: PPO does not read them, and Tianshou is slow to store them.
        *results, _ = self.envs.step(actions)
        return *results, np.array([{"env_id": index} for index in env_id])

    def close(self) -> None:
        self.envs.close()


def train(steps: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou shuffles minibatches with NumPy's global generator)
    markets = Markets(ENV, MARKETS, seed)

    def body() -> Net:
        return Net(state_shape=markets.observation_space.shape, hidden_sizes=[64, 64], activation=torch.nn.Tanh)

    actor = ContinuousActorProbabilistic(preprocess_net=body(), action_shape=markets.action_space.shape, unbounded=True)
    torch.nn.init.constant_(actor.sigma_param, -2.0)  # Explore about one step of the incentive grid.
    policy = ProbabilisticActorPolicy(
        actor=actor,
        dist_fn=lambda mean_and_spread: Independent(Normal(*mean_and_spread), 1),
        deterministic_eval=True,
        action_space=markets.action_space,
        action_scaling=False,
    )
    annealing = LRSchedulerFactoryLinear(max_epochs=1, epoch_num_steps=steps, collection_step_num_env_steps=ROLLOUT)
    algorithm = PPO(
        policy=policy,
        critic=ContinuousCritic(preprocess_net=body()),
        optim=AdamOptimizerFactory(lr=1e-3).with_lr_scheduler_factory(annealing),
        gamma=0.6,  # A schedule pays off in the step in which it is posted.
        ent_coef=0,
        max_batchsize=ROLLOUT,
    )
    algorithm.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(algorithm, markets, VectorReplayBuffer(ROLLOUT, MARKETS)),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=ROLLOUT,
            update_step_num_repetitions=5,
            batch_size=512,
            verbose=False,
            show_progress=False,
        )
    )
    return policy.compute_action


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=100_000)
