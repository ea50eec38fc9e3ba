"""Stable-Baselines3's algorithms as agents."""

import inspect
import pkgutil
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.noise import NormalActionNoise

from incentive_env.agents.base import Policy, Training
from incentive_env.agents.problem import Problem
from incentive_env.agents.vec_env import SB3VecEnv
from incentive_env.config import Arguments
from incentive_env.fields import named, unknown_name, whole_number
from incentive_env.presets import IDS

# The protocol sets these.
_RESERVED = {"self", "env", "seed", "tensorboard_log", "_init_setup_model"}


class SB3Agent(Policy):
    """An algorithm with our defaults. Any argument of its constructor is a setting, and so are `n_envs` and `anneal`."""

    observation_modes = ("history", "level")
    algorithm: ClassVar[type[BaseAlgorithm]]
    defaults: ClassVar[dict[str, Any]]
    steps: ClassVar[int]

    def __init__(self, problem: Problem, seed: int, **settings: Any) -> None:
        super().__init__(problem, seed)
        options = {"policy": "MlpPolicy", "device": "cpu"} | self.defaults | settings
        self.n_envs = named("n_envs", whole_number, options.pop("n_envs"), 1)
        if options.pop("anneal"):
            rate = options["learning_rate"]
            options["learning_rate"] = lambda remaining: rate * max(remaining, 0)
        if options.get("action_noise"):
            zeros = np.zeros(problem.outcomes)
            options["action_noise"] = NormalActionNoise(zeros, zeros + options["action_noise"])
        # SB3 builds a model from an env's spaces, and `train` brings the real markets.
        shape = {name: getattr(problem, name) for name in ("outcomes", "levels", "action_mode", "observation_mode")}
        stand_in = SB3VecEnv(IDS["standards"], self.n_envs, providers=1, **shape)
        self.model = self.algorithm(env=stand_in, seed=seed, **_as_python(options))

    @classmethod
    def default_steps(cls, arguments: Arguments) -> int:
        return cls.steps

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        known = ["n_envs", "anneal", *(p for p in inspect.signature(cls.algorithm).parameters if p not in _RESERVED)]
        for name in set(given) - set(known):
            raise ValueError(unknown_name("setting", name, known))
        settings = cls.defaults | dict(given)
        if isinstance(given.get("policy_kwargs"), dict):
            settings["policy_kwargs"] = cls.defaults.get("policy_kwargs", {}) | given["policy_kwargs"]
        try:
            with warnings.catch_warnings(action="ignore"):
                cls(problem, 0, **settings)
        except Exception as error:  # SB3 checks its arguments with assertions, or by using them.
            raise ValueError(f"Stable-Baselines3 refuses {dict(given)}: {error}") from None
        return settings

    def train(self, training: Training) -> None:
        if not training.steps:
            return
        arguments = training.arguments
        envs = SB3VecEnv(IDS[arguments.preset], self.n_envs, infos=False, **arguments.resolved())
        envs.seed([training.next_seed() for _ in range(self.n_envs)])
        self.model.set_env(envs)
        self.model.set_logger(Logger(None, [_Forward(training)]))

        def go_on(*_: Any) -> bool:
            training.progress(self.model.num_timesteps)
            return True

        self.model.learn(training.steps, callback=go_on)
        training.progress(self.model.num_timesteps)

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        return self.model.predict(observations, deterministic=True)[0]

    def state(self) -> dict[str, Any]:
        return {name: tensor.cpu().numpy() for name, tensor in self.model.policy.state_dict().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.model.policy.load_state_dict({name: torch.as_tensor(array) for name, array in state.items()})


class PPOAgent(SB3Agent):
    algorithm = PPO
    steps = 600_000
    defaults: ClassVar = {
        "n_envs": 128,
        "n_steps": 32,
        "batch_size": 1024,
        "n_epochs": 5,
        "gamma": 0.6,
        "learning_rate": 1e-3,
        "anneal": True,
        "policy_kwargs": {"log_std_init": -2.0},
    }


class A2CAgent(SB3Agent):
    algorithm = A2C
    steps = 600_000
    defaults: ClassVar = {"n_envs": 128, "gamma": 0.6, "learning_rate": 1e-3, "anneal": True}


class SACAgent(SB3Agent):
    algorithm = SAC
    steps = 100_000
    defaults: ClassVar = {"n_envs": 32, "gamma": 0.6, "learning_rate": 1e-3, "anneal": True}


class TD3Agent(SB3Agent):
    algorithm = TD3
    steps = 100_000
    defaults: ClassVar = {"n_envs": 32, "gamma": 0.6, "learning_rate": 1e-3, "anneal": True, "action_noise": 0.1}


class DQNAgent(SB3Agent):
    action_modes = ("adjust",)
    algorithm = DQN
    steps = 300_000
    defaults: ClassVar = {"n_envs": 32, "gamma": 0.9, "learning_rate": 1e-3, "anneal": True}


class _Forward(KVWriter):
    """Hands SB3's own figures to the training's log."""

    def __init__(self, training: Training) -> None:
        self.training = training

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        self.training.log(step, {name: float(value) for name, value in key_values.items() if np.isreal(value)})


def _as_python(options: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as TOML can state them, turned into what SB3 takes."""
    converted = dict(options)
    for name, value in options.items():
        if name == "policy_kwargs":
            converted[name] = _as_python(value)
        elif name == "train_freq" and isinstance(value, list):
            converted[name] = tuple(value)
        elif name.endswith(("_class", "_fn")) and isinstance(value, str):
            converted[name] = pkgutil.resolve_name(value)
    return converted
