"""What Stable-Baselines3's algorithms need where actions last. Saved agents and models name these classes."""

from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch.distributions import Bernoulli

from incentive_env.agents.sb3.policies import ScaledPolicy
from incentive_env.agents.sb3_parts import signed_root

# Turnout is also given as its nearness to each of this many evenly spaced values, so that each can be learned apart.
_KNOTS = 9
# An output of 1 is this share of the largest incentive. Several drops add up.
_OUTPUT_SIZE = 0.5
# The chance of a flat schedule has further to go than an incentive has, in the same number of updates.
_LOGIT_GAIN = 4.0
# The share of the way to each step's mean reward that the running mean moves.
_CENTRING_RATE = 0.02


class TurnoutHistory(BaseFeaturesExtractor):
    """A "history" observation with turnout, the sum of the shares, set apart from how those who came did."""

    knots: torch.Tensor

    def __init__(self, observation_space: spaces.Space, largest_incentive: float | None = None) -> None:
        if not isinstance(observation_space, spaces.Box):
            raise ValueError('TurnoutHistory needs the observation_mode "history"')
        super().__init__(observation_space, observation_space.shape[0] + _KNOTS + 1)
        self.largest_incentive = largest_incentive or float(observation_space.high.max())
        self.register_buffer("knots", torch.linspace(0, 1, _KNOTS), persistent=False)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        # Each of these is batch x (the last round, the window's mean) x outcomes.
        shares, schedules = observations[:, :-1].unflatten(1, (2, 2, -1)).unbind(2)
        turnout = shares.sum(2, keepdim=True).clamp(min=1e-6)
        last_turnout, mean_turnout = turnout.unbind(1)
        nearness = (1 - (_KNOTS - 1) * (last_turnout - self.knots).abs()).clamp(min=0)
        performance = observations[:, -1:] / mean_turnout
        # The factors spread each over a few units.
        features = [
            3 * (shares / turnout).flatten(1) - 0.4,
            2 * signed_root(schedules / self.largest_incentive).flatten(1),
            3 * nearness,
            4 * mean_turnout - 2,
            4 * performance - 2,
        ]
        return torch.cat(features, 1)


class DropsPolicy(ScaledPolicy):
    """For PPO and A2C. The network gives the best outcome's incentive, and the drop to each from the next better one.

    Noise on each incentive almost never gives a flat schedule, and any slope calls forth effort, so a Gaussian policy
    never learns what rest is worth. Here a drop below zero counts as none, and a coin can cancel them all.
    """

    def _build(self, lr_schedule: Schedule) -> None:
        if isinstance(self.action_dist, DiagGaussianDistribution):
            self.action_dist = _CoinAndGaussian(self.action_dist.action_dim)
        super()._build(lr_schedule)

    def unscale_action(self, scaled_action: np.ndarray) -> np.ndarray:
        drops, top = scaled_action[..., :-1], scaled_action[..., -1:]
        changes = np.concatenate([-drops.clip(min=0) if self.monotone else -drops, top], axis=-1)
        return super().unscale_action(_OUTPUT_SIZE * changes[..., ::-1].cumsum(axis=-1)[..., ::-1])


class _CoinAndGaussian(DiagGaussianDistribution):
    """A Gaussian in which a coin, whose chance is the network's last output, sets all entries but the last to 0."""

    def proba_distribution_net(
        self, latent_dim: int, log_std_init: float = 0.0
    ) -> tuple[torch.nn.Module, torch.nn.Parameter]:
        log_std = torch.nn.Parameter(torch.full((self.action_dim,), float(log_std_init)))
        return torch.nn.Linear(latent_dim, self.action_dim + 1), log_std

    def proba_distribution(self, mean_actions: torch.Tensor, log_std: torch.Tensor) -> Self:
        self.coin = Bernoulli(logits=_LOGIT_GAIN * mean_actions[:, -1])
        return super().proba_distribution(mean_actions[:, :-1], log_std)

    def sample(self) -> torch.Tensor:
        return _flattened(self.distribution.sample(), self.coin.sample() > 0)

    def mode(self) -> torch.Tensor:
        return _flattened(self.distribution.mean, self.coin.logits > 0)

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        is_flat = (actions[:, :-1] == 0).all(1)
        by_entry = self.distribution.log_prob(actions)
        return self.coin.log_prob(is_flat.float()) + by_entry[:, -1] + by_entry[:, :-1].sum(1) * ~is_flat

    def entropy(self) -> torch.Tensor:
        """The coin's alone, so that `ent_coef` keeps both its sides in play. `StdBounds` sees to the rest."""
        return self.coin.entropy()


def _flattened(actions: torch.Tensor, is_flat: torch.Tensor) -> torch.Tensor:
    return torch.cat([actions[:, :-1] * ~is_flat[:, None], actions[:, -1:]], 1)


class CentredRewards(BaseCallback):
    """Takes a running mean over all markets from each reward.

    With `gamma` near 1, values are otherwise one large constant, beside which the critic must find small differences.
    """

    mean: float | None = None

    def _on_step(self) -> bool:
        rewards: Any = self.locals["rewards"]
        latest = float(rewards.mean())
        self.mean = latest if self.mean is None else self.mean + _CENTRING_RATE * (latest - self.mean)
        rewards -= self.mean
        return True
