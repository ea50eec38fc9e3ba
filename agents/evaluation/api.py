"""Training and scoring from Python, in one call each."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from incentive_env.agents.base import Agent, Policy
from incentive_env.agents.episodes import held_out
from incentive_env.agents.evaluation.play import play
from incentive_env.agents.evaluation.scores import Evaluation
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import MODES, Recipe, agent_class, preset_of
from incentive_env.agents.seeds import Split
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import IDS
from incentive_env.support.checks import named, unknown_name, whole_number

DEFAULT_ENV = f"incentive_env:{IDS['standards']}"
DEFAULT_EPISODES = 20
MAX_EPISODES = 100_000


def train(
    agent: str | type[Agent],
    env: str = DEFAULT_ENV,
    *,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Agent:
    """Build an agent from its name or class, and train it as `train.py` would. `arguments` go to the env."""
    kind = agent_class(agent) if isinstance(agent, str) else agent
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise TypeError(f"agent must be an agent's name or a subclass of Agent, not {agent!r}")
    seed = named("seed", whole_number, seed, 0)
    return Recipe.check(kind, _arguments(env, arguments), settings or {}, steps).train(seed)


def evaluate(
    agent: Any, env: str = DEFAULT_ENV, *, episodes: int = DEFAULT_EPISODES, split: Split = "test", **arguments: Any
) -> Evaluation:
    """Score an agent on the held-out markets that `train.py` uses. `arguments` go to the env.

    `agent` is an `Agent`, a Stable-Baselines3 model, or a function from an observation to an action. An agent's name or
    class is first trained with its defaults. Tune on `split="validation"`, and keep the test markets for the end.

    >>> evaluate(lambda observation: np.zeros(7), episodes=2).score
    0.0
    """
    episodes = named("episodes", whole_number, episodes, 1, MAX_EPISODES)
    if split not in ("test", "validation"):
        raise ValueError(unknown_name("split", split, ("test", "validation")))
    playable, checked = as_agent(agent, env, arguments)
    return play(playable, checked, held_out(checked, split, episodes))


def as_agent(agent: Any, env: str, arguments: Mapping[str, Any]) -> tuple[Agent, Arguments]:
    """Anything that `evaluate` takes as an `Agent`, and the env's arguments with the modes that it plays in."""
    if isinstance(agent, str | type):
        _arguments(env, arguments)  # Refuse `steps` and the like before training, which would take them.
        agent = train(agent, env, **arguments)
    if isinstance(agent, Agent):
        checked = _arguments(env, {mode: getattr(agent.problem, mode) for mode in MODES} | dict(arguments))
        return agent.moved_to(Problem.of(checked)), checked
    if hasattr(agent, "predict") and hasattr(agent, "observation_space"):
        modes = {
            "action_mode": "adjust" if isinstance(agent.action_space, spaces.Discrete) else "schedule",
            "observation_mode": "level" if isinstance(agent.observation_space, spaces.Discrete) else "history",
        }
        checked = _arguments(env, modes | dict(arguments))
        return _Model(Problem.of(checked), agent), checked
    if callable(agent):
        checked = _arguments(env, arguments)
        return _Function(Problem.of(checked), agent), checked
    raise TypeError(
        f"agent must be an Agent, its name or class, a Stable-Baselines3 model or a function, not {agent!r}"
    )


def _arguments(env: str, arguments: Mapping[str, Any]) -> Arguments:
    if "preset" in arguments:
        raise ValueError("preset follows from the env's id: leave it out")
    return Arguments.parse({"preset": preset_of(env), **arguments})


class _Model(Policy):
    """A Stable-Baselines3 model, recurrent or not, that plays deterministically."""

    def __init__(self, problem: Problem, model: Any) -> None:
        super().__init__(problem, 0)
        for name in ("observation_space", "action_space"):
            theirs, ours = getattr(model, name), getattr(problem, name)
            if theirs.shape != ours.shape or getattr(theirs, "n", None) != getattr(ours, "n", None):
                raise ValueError(f"the model's {name} is {theirs}, but the env's is {ours}")
        self.model = model
        # A model that was trained on normalised observations means nothing without them.
        self.normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()

    def start_all(self) -> None:
        self.memory = None

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        if self.normaliser is not None:
            observations = self.normaliser.normalize_obs(observations)
        actions, self.memory = self.model.predict(observations, state=self.memory, deterministic=True)
        return np.asarray(actions)


class _Function(Agent):
    def __init__(self, problem: Problem, function: Callable[[Any], Any]) -> None:
        super().__init__(problem, 0)
        # The lambda keeps `deepcopy` away from whatever network or cluster a bound method belongs to.
        self.function = lambda observation: function(observation)

    def act(self, observation: Any) -> Any:
        return self.function(observation)
