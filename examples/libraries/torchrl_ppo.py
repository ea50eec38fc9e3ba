"""Train PPO from TorchRL's parts on the Standards market, and score it."""

import math
from collections.abc import Callable

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, IndependentNormal, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

ENV = "incentive_env:IncentiveStandards-v0"
MARKETS = 64
ROLLOUT = 32 * MARKETS
EPOCHS = 5
MINIBATCH = 512


def train(steps: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    torch.manual_seed(seed)
    # TorchRL resets the markets that have ended by itself, through `reset_mask`.
    env = GymWrapper(gymnasium.make_vec(ENV, MARKETS, autoreset_mode=AutoresetMode.DISABLED))
    env.set_seed(seed)
    inputs, outcomes = env.observation_spec["observation"].shape[-1], env.action_spec.shape[-1]

    mean = MLP(inputs, outcomes, num_cells=[64, 64])
    spread = AddStateIndependentNormalScale(outcomes, init_value=-2.0)  # about one step of the incentive grid
    parameters = TensorDictModule(torch.nn.Sequential(mean, spread), ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(parameters, ["loc", "scale"], distribution_class=IndependentNormal, return_log_prob=True)
    critic = ValueOperator(MLP(inputs, 1, num_cells=[64, 64]))
    # The discount is low because a schedule pays off in the step in which it is posted.
    add_advantages = GAE(gamma=0.6, lmbda=0.95, value_network=critic, average_gae=True)
    objective = ClipPPOLoss(actor, critic, entropy_bonus=False)

    rollouts = math.ceil(steps / ROLLOUT)
    optimiser = torch.optim.Adam(objective.parameters(), 1e-3)
    annealing = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, rollouts)
    collector = Collector(
        env, actor, frames_per_batch=ROLLOUT, total_frames=rollouts * ROLLOUT, auto_register_policy_transforms=False
    )
    for rollout in collector:
        with torch.no_grad():
            transitions = add_advantages(rollout).reshape(-1)
        for _ in range(EPOCHS):
            for chosen in torch.randperm(ROLLOUT).split(MINIBATCH):
                losses = objective(transitions[chosen])
                optimiser.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                optimiser.step()
        annealing.step()
        collector.update_policy_weights_()
    collector.shutdown()

    @torch.no_grad()
    def act(observation: np.ndarray) -> np.ndarray:
        return mean(torch.from_numpy(observation)).numpy()

    return act


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=100_000)
