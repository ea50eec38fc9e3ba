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


class UnitFree(BasePolicy):
    """A policy whose network counts money in shares of `largest_incentive`, on the way in and on the way out.

    An output of 0 pays nothing even in a range such as [0, 80]. That is a better start than the range's middle, and
    `UnsaturatedTD3Policy` could not hold most outputs at an end.
    """

    def __init__(self, *args: Any, largest_incentive: float = 1.0, monotone: bool = True, **kwargs: Any) -> None:
        self.largest_incentive, self.monotone = largest_incentive, monotone
        super().__init__(*args, **kwargs)

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        if "largest_incentive" not in inspect.signature(self.features_extractor_class).parameters:
            return super().make_features_extractor()
        money: dict[str, Any] = {"largest_incentive": self.largest_incentive}
        return self.features_extractor_class(self.observation_space, **money | self.features_extractor_kwargs)

    @property
    def squash_output(self) -> bool:
        """This makes SB3 learn from the network's outputs, and play what `unscale_action` makes of them."""
        return isinstance(self.action_space, spaces.Box)

    def unscale_action(self, scaled_action: np.ndarray) -> np.ndarray:
        return self.largest_incentive * np.clip(scaled_action, -1, 1)

    def scale_action(self, action: np.ndarray) -> np.ndarray:
        return action / self.largest_incentive

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"largest_incentive": self.largest_incentive, "monotone": self.monotone}
        return super()._get_constructor_parameters() | own


class ScaledPolicy(UnitFree, ActorCriticPolicy):
    """For PPO and A2C."""


class ScaledSACPolicy(UnitFree, SACPolicy):
    """For SAC."""


class ScaledTD3Policy(UnitFree, UnsaturatedTD3Policy):
    """For TD3."""


class ScaledDQNPolicy(UnitFree, DQNPolicy):
    """For DQN, whose moves are grid steps in any money."""
