"""Stable-Baselines3's algorithms as agents."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import FloatSchedule

from incentive_env.agents.base import Policy, Training
from incentive_env.agents.problem import Problem
from incentive_env.agents.sb3 import tuned
from incentive_env.agents.sb3.generators import OwnGenerators
from incentive_env.agents.sb3.ladders import CentredRewards
from incentive_env.agents.sb3.policies import UnitFree
from incentive_env.agents.sb3.settings import as_arguments, merged
from incentive_env.agents.sb3_parts import BatchedBootstrap, BatchedNormalNoise, StdBounds
from incentive_env.agents.vec_env import SB3VecEnv
from incentive_env.model.arguments import Arguments

_SHAPE_OF_SPACES = ("outcomes", "incentive_range", "resolution", "levels", "action_mode", "observation_mode")


class SB3Agent(Policy):
    """An algorithm with our defaults. `model` is the algorithm itself, and works on raw observations.

    Any argument of its constructor is a setting, and so are `n_envs` (the markets that it trains on at once),
    `episode_steps` (where training episodes are cut), `anneal` (whether the learning rate falls linearly to zero),
    `centre_rewards` (see `CentredRewards`) and, for PPO and A2C, `std_bounds` (see `StdBounds`).
    """

    observation_modes = ("history", "level")
    never_pickled = ("problem", "model")
    training_only = ("learning_rate", "clip_range", "clip_range_vf", "action_noise")
    algorithm: ClassVar[type[BaseAlgorithm]]
    defaults: ClassVar[tuned.Defaults]

    def __init__(self, problem: Problem, seed: int, /, **settings: Any) -> None:
        super().__init__(problem, seed)
        arguments = as_arguments(self.algorithm, merged(self.defaults.settings, settings), self.defaults.settings)
        self.n_envs, self.episode_steps = arguments.pop("n_envs"), arguments.pop("episode_steps")
        self.centres_rewards = arguments.pop("centre_rewards")
        self.std_bounds = arguments.pop("std_bounds", False)
        if self.std_bounds and any(low > high for low, high in self.std_bounds):
            raise ValueError("std_bounds must be [[low, high] at the start, [low, high] at the end], with low <= high")
        # SB3 would give a network whose key is missing no layers.
        layers = arguments["policy_kwargs"].get("net_arch")
        critic = "vf" if issubclass(self.algorithm, OnPolicyAlgorithm) else "qf"
        if isinstance(layers, dict) and set(layers) != {"pi", critic}:
            raise ValueError(f"policy_kwargs.net_arch must have the keys pi and {critic}, not {', '.join(layers)}")
        # A schedule of the user's own is left as it is.
        anneals = arguments.pop("anneal") and not callable(arguments["learning_rate"])
        self.annealed_rate: float | None = arguments["learning_rate"] if anneals else None
        if isinstance(arguments.get("action_noise"), float):
            arguments["action_noise"] = BatchedNormalNoise(arguments["action_noise"], problem.outcomes, self.n_envs)
        if issubclass(arguments["policy"], UnitFree):
            arguments["policy_kwargs"] |= {"largest_incentive": problem.grid.largest, "monotone": problem.monotone}
        # SB3 builds a model from an env's spaces, and `train` brings the real markets.
        shape = {name: getattr(problem, name) for name in _SHAPE_OF_SPACES}
        stand_in = SB3VecEnv.of(Arguments.parse(shape | {"providers": 1, "utility": "linear"}), self.n_envs)
        # Its advice on the size of minibatches would come with each loading of a saved agent too.
        with OwnGenerators(seed), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            self.model = self.algorithm(env=stand_in, **arguments)
        self.model.seed = seed  # Given it earlier, SB3 would seed the caller's GPUs too.
        self.model.env = None  # Nothing is to train on the stand-in.

    @classmethod
    def default_steps(cls, arguments: Arguments) -> int:
        if arguments.has_ladders:
            return cls.defaults.steps_with_ladders
        return cls.defaults.steps_under_drift if arguments.shift_rate > 0 else cls.defaults.steps

    @classmethod
    def settings_for(cls, arguments: Arguments, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, over the defaults that only such a market has."""
        if not arguments.has_ladders:
            return dict(given)
        defaults = cls.defaults.with_ladders
        if arguments.observation_mode == "history":
            defaults = merged(defaults, tuned.SEEING_TURNOUT)
        return merged(defaults, given)

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        settings = merged(cls.defaults.settings, given)
        # SB3 finds the arguments that do not go together only by using them: so build a model, and let it act.
        try:
            with warnings.catch_warnings(action="ignore"):
                agent = cls(problem, 0, **settings)
                agent.act(problem.observation_space.sample())
        except Exception as error:
            raise ValueError(" ".join(str(error).split()) or type(error).__name__) from None
        model = agent.model
        if isinstance(model, OffPolicyAlgorithm):
            if model.n_envs > 1 and model.train_freq.unit.value == "episode":  # type: ignore[union-attr]
                raise ValueError("train_freq can count episodes only with n_envs = 1")
            if model.gradient_steps == 0:
                raise ValueError("gradient_steps must be 1 or more, or -1 for one per step: with 0 nothing is learned")
        return settings

    def train(self, training: Training) -> None:
        if not training.steps:
            return
        model = self.model
        generators = OwnGenerators(self.seed)
        envs = SB3VecEnv.of(training.arguments, self.n_envs, self.episode_steps, _reward_unit(self.problem))
        envs.seed([training.next_seed() for _ in range(self.n_envs)])
        model.set_env(envs)
        model.set_logger(Logger(None, [_Forward(training, generators)]))
        self._fit_schedules(training.steps)

        def go_on(*_: Any) -> bool:
            # The last step is reported once the update that follows it is done.
            if model.num_timesteps < training.steps:
                with generators.paused():
                    training.progress(model.num_timesteps)
            return True

        callbacks: list[BaseCallback] = [ConvertCallback(go_on)]
        if self.centres_rewards:
            callbacks.append(CentredRewards())
        if isinstance(model, OnPolicyAlgorithm):
            callbacks.append(BatchedBootstrap())
        if self.std_bounds:
            callbacks.append(StdBounds(self.std_bounds, training.steps))
        # SB3 counts rollouts between logs on policy, and episodes off it, where all markets end theirs at once.
        log_interval = 10 if isinstance(model, OnPolicyAlgorithm) else self.n_envs
        with generators, self._random_actions_in_range():
            model.learn(training.steps, callback=callbacks, log_interval=log_interval)
        model.set_logger(Logger(None, []))  # A later `model.learn` of the user's is no part of this training.
        training.progress(model.num_timesteps)

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        return self.model.predict(observations, deterministic=True)[0]

    def state(self) -> dict[str, Any]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.model.policy.state_dict().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.model.policy.load_state_dict({name: torch.tensor(array) for name, array in state.items()})

    @contextmanager
    def _random_actions_in_range(self) -> Iterator[None]:
        """SB3 warms up on samples of the model's action space, most of which may lie outside `incentive_range`."""
        model, whole = self.model, self.model.action_space
        if isinstance(model.policy, UnitFree) and isinstance(whole, spaces.Box):
            model.action_space = spaces.Box(*self.problem.incentive_range, whole.shape)
        model.action_space.seed(self.seed)
        try:
            yield
        finally:
            model.action_space = whole

    def _fit_schedules(self, steps: int) -> None:
        """Set the learning rate's fall and the warm-up so that a training of any length learns."""
        model: Any = self.model
        if isinstance(model, OffPolicyAlgorithm):
            model.learning_starts = min(model.learning_starts, steps // 2)
        if (rate := self.annealed_rate) is not None:
            # SB3 counts a rollout's steps as spent before it learns from them, which would give the last a rate of 0.
            length = model.n_steps if isinstance(model, OnPolicyAlgorithm) else model.train_freq.frequency
            rollout = length * self.n_envs / steps
            model.learning_rate = lambda remaining: rate * min(max(remaining + rollout, 0), 1)
            model.lr_schedule = FloatSchedule(model.learning_rate)


class PPOAgent(SB3Agent):
    action_modes = ("schedule", "adjust")
    algorithm, defaults = PPO, tuned.PPO


class A2CAgent(SB3Agent):
    action_modes = ("schedule", "adjust")
    algorithm, defaults = A2C, tuned.A2C


class SACAgent(SB3Agent):
    algorithm, defaults = SAC, tuned.SAC


class TD3Agent(SB3Agent):
    algorithm, defaults = TD3, tuned.TD3


class DQNAgent(SB3Agent):
    action_modes = ("adjust",)
    algorithm, defaults = DQN, tuned.DQN


def _reward_unit(problem: Problem) -> float:
    """The most that an outcome is worth in the reward; or, if none is worth anything, the largest incentive."""
    return problem.outcome_weight * max(map(abs, problem.outcome_values)) or problem.grid.largest


class _Forward(KVWriter):
    """Hands SB3's own figures to the training's log."""

    def __init__(self, training: Training, generators: OwnGenerators) -> None:
        self.training, self.generators = training, generators

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        numbers = {name: float(value) for name, value in key_values.items() if isinstance(value, Real)}
        with self.generators.paused():
            self.training.log(step, numbers)
