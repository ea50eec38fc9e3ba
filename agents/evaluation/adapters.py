"""Functions and Stable-Baselines3 models as agents."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from incentive_env.agents.base import Agent, Policy
from incentive_env.agents.problem import Problem
from incentive_env.model.arguments import Arguments


class Function(Agent):
    """Anything that can be called with an observation, and returns an action."""

    def __init__(self, problem: Problem, function: Callable[[Any], Any]) -> None:
        super().__init__(problem, 0)
        self.function = function

    def act(self, observation: Any) -> Any:
        return self.function(observation)


class Model(Policy):
    """A Stable-Baselines3 model, recurrent or not, that plays deterministically."""

    def __init__(self, problem: Problem, model: Any, normaliser: Any) -> None:
        super().__init__(problem, 0)
        self.model, self.normaliser, self.memory = model, normaliser, None

    def start_all(self) -> None:
        self.memory = None

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        if self.normaliser is not None:
            observations = self.normaliser.normalize_obs(observations)
        actions, self.memory = self.model.predict(observations, state=self.memory, deterministic=True)
        return np.asarray(actions)


def is_model(agent: Any) -> bool:
    return hasattr(agent, "predict") and hasattr(agent, "observation_space")


def market_of_model(model: Any) -> Arguments | None:
    """The market of the env that a model was trained on, if it still has that env."""
    with suppress(AttributeError, OSError, EOFError):  # It has no env, or one whose processes have ended.
        if model.num_timesteps and model.get_env().has_attr("arguments"):
            arguments = model.get_env().get_attr("arguments", 0)[0]
            return arguments if isinstance(arguments, Arguments) else None
    return None


def modes_of_model(model: Any, env: gymnasium.Env) -> dict[str, str]:
    """The modes that a model's spaces call for, where they are not those of `env`."""
    modes = {}
    if model.action_space != env.action_space and isinstance(model.action_space, spaces.Discrete):
        modes["action_mode"] = "adjust"
    if model.observation_space != env.observation_space and isinstance(model.observation_space, spaces.Discrete):
        modes["observation_mode"] = "level"
    return modes


def check_spaces(model: Any, env: gymnasium.Env) -> None:
    for name in ("observation_space", "action_space"):
        if getattr(model, name) != getattr(env, name):
            raise ValueError(
                f"the model's {name} is {getattr(model, name)}, but the env's is {getattr(env, name)}. Give the env "
                "the arguments that the model was trained with, and pass the wrappers that it was trained behind as "
                "wrap=lambda env: Wrapper(env)"
            )


def normaliser_of(model: Any, vec_normalize: Any) -> Any:
    """The `VecNormalize` that a model's observations go through, if any. It means nothing without it."""
    if isinstance(vec_normalize, str | os.PathLike):
        vec_normalize = pickle.loads(Path(vec_normalize).read_bytes())  # as VecNormalize.load does, less the env
    if vec_normalize is False:
        return None
    if vec_normalize is None:
        vec_normalize = getattr(model, "get_vec_normalize_env", lambda: None)()
    if vec_normalize is None and _may_need_statistics(model):
        raise ValueError(
            "the model may have been trained under VecNormalize, whose statistics are not saved with it. Pass "
            "vec_normalize=, with the file that VecNormalize.save wrote or the object; or False, if it had none"
        )
    if vec_normalize is not None and not hasattr(vec_normalize, "normalize_obs"):
        raise ValueError(f"vec_normalize must be a VecNormalize, its file, or False, not {vec_normalize!r}")
    return vec_normalize


def _may_need_statistics(model: Any) -> bool:
    """`VecNormalize` sets `_last_original_obs`. So does any off-policy training, but then `_last_obs` is raw too."""
    if getattr(model, "_last_original_obs", None) is None:
        return False
    if model._last_obs is None:  # Loading with an env clears it.
        return True
    space = model.observation_space
    if isinstance(space, spaces.Box) and not space.is_bounded():  # Raw observations look like normalised ones.
        return not hasattr(model, "replay_buffer")
    return isinstance(space, spaces.Box) and not all(row in space for row in model._last_obs)
