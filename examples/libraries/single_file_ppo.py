"""Train PPO, written out in one file in CleanRL's manner, on the Standards market, and score it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from torch import Tensor, nn
from torch.distributions import Independent, Normal

ENV = "incentive_env:IncentiveStandards-v0"


@dataclass(frozen=True)
class Settings:
    markets: int = 64  # stepped together
    rollout_steps: int = 32  # in each market, between updates
    epochs: int = 5  # passes over a rollout
    minibatch_size: int = 512
    learning_rate: float = 1e-3  # at the start; it falls to zero
    discount: float = 0.6  # low, since a schedule pays off in the step in which it is posted
    gae_lambda: float = 0.95
    clip_range: float = 0.2
    value_weight: float = 0.5
    max_gradient_norm: float = 0.5
    initial_log_std: float = -2.0  # about one step of the incentive grid


class ActorCritic(nn.Module):
    def __init__(self, inputs: int, outcomes: int, log_std: float) -> None:
        super().__init__()
        self.actor = network(inputs, outcomes, output_gain=0.01)  # starts near the zero schedule
        self.critic = network(inputs, 1, output_gain=1)
        self.log_std = nn.Parameter(torch.full((outcomes,), log_std))

    def policy(self, observations: Tensor) -> Independent:
        return Independent(Normal(self.actor(observations), self.log_std.exp()), 1)

    def value(self, observations: Tensor) -> Tensor:
        return self.critic(observations).squeeze(-1)

    @torch.no_grad()
    def act(self, observation: np.ndarray) -> np.ndarray:
        return self.actor(torch.from_numpy(observation)).numpy()


def network(inputs: int, outputs: int, output_gain: float) -> nn.Sequential:
    layers = nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, outputs)
    for layer, gain in zip(layers, (math.sqrt(2), math.sqrt(2), output_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


@torch.no_grad()
def collect(
    model: ActorCritic, envs: VectorEnv, observations: np.ndarray, settings: Settings
) -> tuple[list[Tensor], np.ndarray]:
    """A rollout (observations, actions, log-probabilities, advantages, returns), and the observations after it."""
    rows = []
    for _ in range(settings.rollout_steps):
        seen = torch.from_numpy(observations)
        policy = model.policy(seen)
        actions = policy.sample()
        observations, rewards, _, truncated, infos = envs.step(actions.numpy())
        # The horizon cuts an episode short and never terminates it, so the value of its last observation still counts.
        reached = observations.copy()
        for market in np.flatnonzero(truncated):
            reached[market] = infos["final_obs"][market]
        targets = torch.from_numpy(rewards).float() + settings.discount * model.value(torch.from_numpy(reached))
        rows.append((seen, actions, policy.log_prob(actions), targets, torch.from_numpy(~truncated)))
    seen, actions, log_probs, targets, goes_on = map(torch.stack, zip(*rows, strict=True))
    values = model.value(seen)
    advantages = targets - values
    for step in reversed(range(settings.rollout_steps - 1)):
        advantages[step] += settings.discount * settings.gae_lambda * goes_on[step] * advantages[step + 1]
    return [
        column.flatten(0, 1) for column in (seen, actions, log_probs, advantages, advantages + values)
    ], observations


def update(model: ActorCritic, optimiser: torch.optim.Optimizer, rollout: list[Tensor], settings: Settings) -> None:
    for _ in range(settings.epochs):
        for chosen in torch.randperm(len(rollout[0])).split(settings.minibatch_size):
            seen, actions, old_log_probs, advantages, returns = (column[chosen] for column in rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (model.policy(seen).log_prob(actions) - old_log_probs).exp()
            clipped = ratios.clamp(1 - settings.clip_range, 1 + settings.clip_range)
            policy_loss = -torch.minimum(ratios * advantages, clipped * advantages).mean()
            value_loss = (model.value(seen) - returns).square().mean()
            optimiser.zero_grad()
            (policy_loss + settings.value_weight * value_loss).backward()
            nn.utils.clip_grad_norm_(model.parameters(), settings.max_gradient_norm)
            optimiser.step()


def train(steps: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    settings = Settings()
    torch.manual_seed(seed)
    # With same-step resets every step is a real transition, and none needs masking out.
    envs = gymnasium.make_vec(ENV, settings.markets, autoreset_mode=AutoresetMode.SAME_STEP)
    observations, _ = envs.reset(seed=seed)
    model = ActorCritic(observations.shape[1], envs.action_space.shape[1], settings.initial_log_std)
    optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate)
    rollouts = math.ceil(steps / (settings.markets * settings.rollout_steps))
    annealing = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, rollouts)
    for _ in range(rollouts):
        rollout, observations = collect(model, envs, observations, settings)
        update(model, optimiser, rollout, settings)
        annealing.step()
    return model.act


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=100_000)
