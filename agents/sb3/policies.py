"""Stable-Baselines3's policies, with networks that never see the unit of money.

Observations come in and schedules go out in the market's own money, so a model works by itself on a raw env.
Saved agents and models name these classes.
"""

import inspect
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy

from incentive_env.agents.sb3_parts import UnsaturatedTD3Policy


class InRange(BasePolicy):
    """A policy whose network puts out -1 and 1 for the two ends of `incentive_range`."""

    def __init__(
        self, *args: Any, incentive_range: tuple[float, float] = (-1.0, 1.0), monotone: bool = True, **kwargs: Any
    ) -> None:
        self.monotone = monotone
        self.incentive_range = low, high = incentive_range
        self.middle, self.reach = (low + high) / 2, (high - low) / 2
        super().__init__(*args, **kwargs)

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        if "largest_incentive" not in inspect.signature(self.features_extractor_class).parameters:
            return super().make_features_extractor()
        money = {"largest_incentive": max(map(abs, self.incentive_range))}
        return self.features_extractor_class(self.observation_space, **money | self.features_extractor_kwargs)

    @property
    def squash_output(self) -> bool:
        """This makes SB3 learn from the network's outputs, and play what `unscale_action` makes of them."""
        return isinstance(self.action_space, spaces.Box)

    def unscale_action(self, scaled_action: np.ndarray) -> np.ndarray:
        return np.clip(self.middle + self.reach * scaled_action, *self.incentive_range)

    def scale_action(self, action: np.ndarray) -> np.ndarray:
        return (action - self.middle) / self.reach

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {
            "incentive_range": self.incentive_range,
            "monotone": self.monotone,
        }


class ScaledPolicy(InRange, ActorCriticPolicy):
    """For PPO and A2C."""


class ScaledSACPolicy(InRange, SACPolicy):
    """For SAC."""


class ScaledTD3Policy(InRange, UnsaturatedTD3Policy):
    """For TD3."""


class ScaledDQNPolicy(InRange, DQNPolicy):
    """For DQN, whose moves are grid steps in any money."""
