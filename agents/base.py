"""The `Agent` protocol, and the training markets that an agent is handed."""

import copy
import inspect
import itertools
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from pydantic import ConfigDict, ValidationError, create_model

from incentive_env.agents.attributes import pickled_attributes, restore_attributes
from incentive_env.agents.problem import Problem
from incentive_env.agents.seeds import training_seed
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import one_line


def ignore(*_: Any) -> None:
    """Report to no one."""


@dataclass
class Training:
    """An agent's training: how long it is, on which markets, and whom to tell about it."""

    arguments: Arguments  # for making envs; a learner does not read them
    steps: int
    seed: int
    progress: Callable[[int], None] = ignore  # call it now and then with the steps so far, for the learning curve
    log: Callable[[int, Mapping[str, float]], None] = ignore  # the steps so far, and figures for TensorBoard
    markets_drawn: int = 0

    def next_seed(self) -> int:
        """The seed of a training market that no other seed, and no held-out split, shares."""
        self.markets_drawn += 1
        return training_seed(self.seed, self.markets_drawn)

    def make_env(self) -> IncentiveEnv:
        return IncentiveEnv.of(self.arguments)


class Agent:
    """A principal. Subclass it and write `act`; write `learn` too, and it learns online.

    It first trains on training markets. Each held-out market is then played by a deep copy of it, with a fresh `rng`.
    Its settings are the further arguments of `__init__`, which a config's `[agent.NAME]` table fills.
    """

    # The modes that it can use. It gets the first, unless the config sets another.
    action_modes: ClassVar[tuple[str, ...]] = ("schedule",)
    observation_modes: ClassVar[tuple[str, ...]] = ("history",)
    # Whether it trains by playing steps, as all but the yardsticks do.
    is_learner: ClassVar[bool] = True
    # Whether what it has learned holds for one incentive grid only.
    bound_to_grid: ClassVar[bool] = False
    bound_to_levels: ClassVar[bool] = False  # Likewise for the bands of performance, whatever it observes.
    # The settings that it can play without. A built-in agent's file leaves them out where they are objects.
    training_only: ClassVar[tuple[str, ...]] = ()
    never_pickled: ClassVar[tuple[str, ...]] = ("problem",)  # the attributes that its file holds in other ways
    built_with: Mapping[str, Any]  # its settings, so that it can be built again when it is loaded
    trained_steps: int = 0
    trained_on: Arguments | None = None  # the market that `evaluate` scores it on, where none is named
    market_is_lost: bool = False  # It was trained, but comes from a file that does not say on what.

    def __new__(cls, *given: Any, **named: Any) -> Self:
        agent = super().__new__(cls)
        names = [parameter.name for parameter in _settings_of(cls)] if given[2:] else []
        settings = dict(zip(names, given[2:], strict=False)) | named
        agent.built_with = {name: value for name, value in settings.items() if name not in ("problem", "seed")}
        return agent

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem = problem
        self.seed = seed
        self.rng = np.random.default_rng(seed)

    def reset(self, observation: Any) -> None:
        """A new market begins, with the zero schedule in force."""

    def act(self, observation: Any) -> Any:
        """The next action."""
        raise NotImplementedError(f"{type(self).__name__} must define act(self, observation)")

    def learn(self, observation: Any, action: Any, reward: float, next_observation: Any) -> None:
        """Take in what an action gave. It is called after every step, on held-out markets too."""

    def train(self, training: Training) -> None:
        """Play `training.steps` steps on training markets."""
        env = training.make_env()
        episodes = (play_episode(self, env, training.next_seed()) for _ in itertools.count())
        for step, _ in zip(range(1, training.steps + 1), itertools.chain.from_iterable(episodes), strict=False):
            training.progress(step)

    @classmethod
    def default_steps(cls, arguments: Arguments) -> int:
        """How long to train on such a market, where nobody says."""
        return 0

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        """`given` with the plain defaults filled in. A `ValueError` names a setting that `__init__` would not take."""
        if cls.train.__module__.startswith("torch."):
            raise ValueError("torch's Module hides its train method: put Agent first among its bases")
        try:
            inspect.signature(cls.__init__).bind_partial("self", "problem", "seed")
        except TypeError:
            raise ValueError("its __init__ must start with (self, problem, seed)") from None
        try:
            hints = typing.get_type_hints(cls.__init__, include_extras=True)
        except NameError:  # An annotation that only a type checker can resolve.
            hints = {}
        parameters = _settings_of(cls)
        declared = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        # Aliases keep a setting's name from clashing with an attribute of pydantic's own.
        config = ConfigDict(
            extra="allow" if takes_any else "forbid",
            arbitrary_types_allowed=True,
            alias_generator=lambda name: name.removeprefix("setting_"),
        )
        schema: dict[str, Any] = {
            f"setting_{p.name}": (hints.get(p.name, Any), ... if p.default is p.empty else p.default) for p in declared
        }
        try:
            settings = create_model("Settings", __config__=config, **schema).model_validate(dict(given))
        except ValidationError as error:
            raise ValueError(one_line(error, "setting", [p.name for p in declared])) from None
        filled = {name.removeprefix("setting_"): value for name, value in settings}
        # Any other default may be a sentinel, such as a dataclass's for a factory, and a copy of it would not do.
        return {name: value for name, value in filled.items() if name in given or isinstance(value, str | int | float)}

    def moved_to(self, problem: Problem) -> Self:
        """This agent, as it is, facing another problem. Its spaces must fit."""
        if problem == self.problem:
            return self
        needed = ["outcomes", "action_mode", "observation_mode"]
        needed += ["levels"] if problem.observation_mode == "level" or self.bound_to_levels else []
        needed += ["incentive_range", "resolution"] if self.bound_to_grid else []
        for name in needed:
            if (own := getattr(self.problem, name)) != (asked := getattr(problem, name)):
                raise ValueError(f"the agent was built for {name}={own!r}, and cannot play with {name}={asked!r}")
        moved = copy.copy(self)
        moved.problem = problem
        return moved

    def state(self) -> dict[str, Any]:
        """What it has learned, as arrays by name. By default that is a pickle of its attributes."""
        return {"pickle": pickled_attributes(self, self.never_pickled)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take up what `state` returned, in a newly built agent with the same settings."""
        restore_attributes(self, state["pickle"])


def play_episode(agent: Agent, env: gymnasium.Env, seed: int, learns: bool = True) -> Iterator[None]:
    """Play one episode, pausing after each step."""
    observation, _ = env.reset(seed=seed)
    agent.reset(observation)
    terminated = truncated = False
    while not (terminated or truncated):
        action = agent.act(observation)
        next_observation, reward, terminated, truncated, _ = env.step(action)
        if learns:
            agent.learn(observation, action, float(reward), next_observation)
        observation = next_observation
        yield


def _settings_of(kind: type[Agent]) -> list[inspect.Parameter]:
    return list(inspect.signature(kind.__init__).parameters.values())[3:]


class Policy(Agent):
    """An agent that has stopped learning, and so can play many held-out markets at once.

    One that remembers anything, or draws from `rng`, is given them one at a time.
    """

    def act_in_all(self, observations: np.ndarray) -> np.ndarray:
        """An action for each row of `observations`."""
        raise NotImplementedError

    def start_all(self) -> None:
        """New markets begin."""

    def reset(self, observation: Any) -> None:
        self.start_all()

    def act(self, observation: Any) -> Any:
        return self.act_in_all(np.asarray(observation)[None])[0]
