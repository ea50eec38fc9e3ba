"""Each algorithm's defaults. docs/baselines.md gives the reasons for them."""

from dataclasses import dataclass
from typing import Any

from incentive_env.agents.sb3.settings import merged


@dataclass(frozen=True)
class Defaults:
    settings: dict[str, Any]
    with_ladders: dict[str, Any]  # what takes the place of `settings` on a market with a ladder
    steps: int
    steps_under_drift: int
    steps_with_ladders: int


_SHARED: dict[str, Any] = {
    "device": "cpu",
    "anneal": True,
    "centre_rewards": False,
    "episode_steps": 100,
    "policy_kwargs": {
        "features_extractor_class": "incentive_env.agents.sb3_parts:ScaledHistory",
        "net_arch": [64, 64],
        "activation_fn": "torch.nn:ReLU",
        "optimizer_kwargs": {"fused": True},
    },
}

_ON_POLICY = merged(
    _SHARED,
    {
        "policy": "incentive_env.agents.sb3.policies:ScaledPolicy",
        "rollout_buffer_class": "incentive_env.agents.sb3_parts:QuickRolloutBuffer",
        "std_bounds": [[0.05, 0.3], [0.018, 0.045]],
        # SB3 sets this `eps` itself only where no `optimizer_kwargs` are given.
        "policy_kwargs": {"log_std_init": -1.4, "optimizer_kwargs": {"fused": True, "eps": 1e-5}},
    },
)

_WITH_LADDERS: dict[str, Any] = {"centre_rewards": True, "episode_steps": 200}

_ON_POLICY_WITH_LADDERS = _WITH_LADDERS | {
    "policy": "incentive_env.agents.sb3.ladders:DropsPolicy",
    "std_bounds": [[0.15, 0.4], [0.03, 0.08]],
    "gamma": 0.997,
    "gae_lambda": 0.95,
    "ent_coef": 0.01,
    "learning_rate": 2e-3,
}

# With a ladder, wherever the observation is a "history".
SEEING_TURNOUT = {"policy_kwargs": {"features_extractor_class": "incentive_env.agents.sb3.ladders:TurnoutHistory"}}

PPO = Defaults(
    settings=_ON_POLICY
    | {
        "n_envs": 1024,
        "n_steps": 8,
        "batch_size": 2048,
        "n_epochs": 4,
        "gamma": 0.65,
        "gae_lambda": 0.6,
        "learning_rate": 3e-3,
        "policy_kwargs": _ON_POLICY["policy_kwargs"] | {"net_arch": {"pi": [64, 64], "vf": [32, 32]}},
    },
    with_ladders=_ON_POLICY_WITH_LADDERS | {"n_steps": 64, "n_epochs": 1, "policy_kwargs": {"net_arch": [64, 64]}},
    steps=1_000_000,
    steps_under_drift=4_000_000,
    steps_with_ladders=20_000_000,
)

A2C = Defaults(
    settings=_ON_POLICY
    | {
        "n_envs": 256,
        "n_steps": 4,
        "gamma": 0.6,
        "gae_lambda": 0.8,
        "learning_rate": 3e-3,
        "normalize_advantage": True,
        "use_rms_prop": False,
    },
    with_ladders=_ON_POLICY_WITH_LADDERS | {"n_steps": 32},
    steps=1_500_000,
    steps_under_drift=4_000_000,
    steps_with_ladders=3_500_000,
)

SAC = Defaults(
    settings=_SHARED
    | {
        "policy": "incentive_env.agents.sb3.policies:ScaledSACPolicy",
        "n_envs": 64,
        "batch_size": 256,
        "learning_starts": 1000,
        "gamma": 0.6,
        "tau": 0.02,
        "learning_rate": 3e-3,
        "ent_coef": "auto_0.02",
        "target_entropy": -10.0,
    },
    with_ladders=_WITH_LADDERS | {"gamma": 0.9, "n_steps": 5},
    steps=200_000,
    steps_under_drift=450_000,
    steps_with_ladders=250_000,
)

TD3 = Defaults(
    settings=_SHARED
    | {
        "policy": "incentive_env.agents.sb3.policies:ScaledTD3Policy",
        "n_envs": 64,
        "batch_size": 256,
        "learning_starts": 1000,
        "gamma": 0.6,
        "tau": 0.02,
        "learning_rate": 2e-3,
        "action_noise": 0.15,
        "target_policy_noise": 0.03,
        "target_noise_clip": 0.1,
    },
    with_ladders=_WITH_LADDERS | {"gamma": 0.9, "n_steps": 5},
    steps=250_000,
    steps_under_drift=600_000,
    steps_with_ladders=400_000,
)

DQN = Defaults(
    settings=_SHARED
    | {
        "policy": "incentive_env.agents.sb3.policies:ScaledDQNPolicy",
        "n_envs": 128,
        "batch_size": 512,
        "learning_starts": 2000,
        "train_freq": 1,
        "n_steps": 3,
        "gamma": 0.85,
        "learning_rate": 2e-3,
        "target_update_interval": 8000,
        "exploration_fraction": 0.3,
    },
    with_ladders=_WITH_LADDERS | {"gamma": 0.97},
    steps=600_000,
    steps_under_drift=1_500_000,
    steps_with_ladders=1_000_000,
)
