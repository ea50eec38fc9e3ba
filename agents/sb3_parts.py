"""Parts that plug into Stable-Baselines3's algorithms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.noise import NormalActionNoise, VectorizedActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from stable_baselines3.td3.policies import Actor, TD3Policy


class ScaledHistory(BaseFeaturesExtractor):
    """A fixed scaling that spreads the entries of an observation over a few units. It has nothing to learn.

    Square roots magnify what is near zero, where one grid step or a few providers matter most. Being part of the
    network, unlike `VecNormalize`, it lets a model work by itself on raw observations. Incentives count as shares of
    `largest_incentive`, which is the space's bound unless it is given.
    """

    gain: torch.Tensor
    shift: torch.Tensor

    def __init__(self, observation_space: spaces.Space, largest_incentive: float | None = None) -> None:
        super().__init__(observation_space, spaces.flatdim(observation_space))
        # Incentives alone can be negative. A "level" observation arrives one-hot, and is scaled as shares are.
        flat: Any = spaces.flatten_space(observation_space)
        is_incentive = torch.as_tensor(flat.low < 0)
        incentive_gain = 3.0 / math.sqrt(largest_incentive or flat.high.max())
        self.register_buffer("gain", torch.where(is_incentive, incentive_gain, 4.0), persistent=False)
        self.register_buffer("shift", torch.where(is_incentive, 0.0, -1.0), persistent=False)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.shift, self.gain, signed_root(observations.flatten(1)))


def signed_root(values: torch.Tensor) -> torch.Tensor:
    """As x / sqrt(|x|), since torch's `rsqrt` is several times as fast as its `sqrt`."""
    return values * values.abs().clamp(min=1e-30).rsqrt()


class UnsaturatedTD3Policy(TD3Policy):
    """TD3's policy, with the inputs of the actor's last tanh scaled down until their mean size is at most 1.

    A fine that nobody pays can grow for free, and drags the other outputs with it to where tanh is flat. The top bonus
    then stays at its bound for good.
    """

    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        actor = super().make_actor(features_extractor)
        actor.mu.insert(len(actor.mu) - 1, _AtMostUnitSize())
        return actor


class _AtMostUnitSize(torch.nn.Module):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values / values.abs().mean(dim=-1, keepdim=True).clamp(min=1)


class BatchedNormalNoise(VectorizedActionNoise):
    """Normal noise on the actions of all markets, in one draw where Stable-Baselines3 would make one for each."""

    def __init__(self, std: float, outcomes: int, markets: int) -> None:
        super().__init__(NormalActionNoise(np.zeros(outcomes), np.full(outcomes, std)), markets)
        self._draw = NormalActionNoise(np.zeros((markets, outcomes)), np.full((markets, outcomes), std))

    def __call__(self) -> np.ndarray:
        return self._draw()


class StdBounds(BaseCallback):
    """Keeps a Gaussian policy's learned standard deviation within bounds that move geometrically during training.

    `bounds` is [[low, high] at the start, [low, high] at the end]. Actions are rounded to the grid, so an entry whose
    noise falls far below a grid step gets no gradient and stays where it is. Noise that stays high rewards schedules
    that are robust to it, though the trained policy plays without any.
    """

    def __init__(self, bounds: Sequence[Sequence[float]], steps: int) -> None:
        super().__init__()
        self.first, self.last = np.log(bounds)
        self.steps = steps

    def _on_rollout_start(self) -> None:
        policy: Any = self.model.policy
        if isinstance(policy.action_dist, DiagGaussianDistribution):
            low, high = self.first + (self.last - self.first) * self.num_timesteps / self.steps
            with torch.no_grad():
                policy.log_std.clamp_(low, high)

    def _on_step(self) -> bool:
        return True


class BatchedBootstrap(BaseCallback):
    """Adds the value of what would have followed to the last reward of each truncated episode, in one call.

    Stable-Baselines3 does the same right after this callback, a market at a time, wherever an info still asks for it.
    """

    def _on_step(self) -> bool:
        model: Any = self.model
        infos, rewards = self.locals["infos"], self.locals["rewards"]
        ended = [market for market in np.flatnonzero(self.locals["dones"]) if infos[market]["TimeLimit.truncated"]]
        if ended:
            last = np.array([infos[market].pop("terminal_observation") for market in ended])
            with torch.no_grad():
                values = model.policy.predict_values(model.policy.obs_to_tensor(last)[0])
            rewards[ended] += model.gamma * values.cpu().numpy().flatten()
        return True


class QuickRolloutBuffer(RolloutBuffer):
    """Gives the same minibatches as its base, with `take` for NumPy's slower indexing and without a second copy."""

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> RolloutBufferSamples:
        numbers = (array.ravel() for array in (self.values, self.log_probs, self.advantages, self.returns))
        arrays = (self.observations, self.actions.astype(np.float32, copy=False), *numbers)
        return RolloutBufferSamples(*(self.to_torch(array.take(batch_inds, axis=0), copy=False) for array in arrays))
