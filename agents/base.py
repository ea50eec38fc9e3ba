"""The `Agent` protocol, and the training markets that an agent is handed."""

import copy
import itertools
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np

from incentive_env.agents.attributes import Storable
from incentive_env.agents.markets import market_name
from incentive_env.agents.problem import Problem
from incentive_env.agents.seeds import training_seed
from incentive_env.agents.settings import WithSettings
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments


def ignore(*_: Any) -> None:
    """Report to no one."""


@dataclass
class Training:
    """An agent's training: how long it is, on which markets, and whom to tell about it."""

    arguments: Arguments  # for making envs; a learner does not read them
    steps: int
    seed: int
    # Call it now and then with the steps so far, for the learning curve.
    progress: Callable[[int], None] = field(default=ignore, repr=False)
    # It takes the steps so far, and figures for TensorBoard.
    log: Callable[[int, Mapping[str, float]], None] = field(default=ignore, repr=False)
    markets_drawn: int = 0

    def next_seed(self) -> int:
        """The seed of a training market that no other seed, and no held-out split, shares."""
        self.markets_drawn += 1
        return training_seed(self.seed, self.markets_drawn)

    def make_env(self) -> IncentiveEnv:
        return IncentiveEnv.of(self.arguments)


class Agent(WithSettings, Storable):
    """A principal. Subclass it and write `act`; write `learn` too, and it learns online.

    It first trains on training markets. Each held-out market is then played by a deep copy of it, with a fresh `rng`.
    Its settings are the further arguments of `__init__`, which a config's `[agent.NAME]` table fills.
    """

    # The modes that it can use. It gets the first, unless the config sets another.
    action_modes: ClassVar[tuple[str, ...]] = ("schedule",)
    observation_modes: ClassVar[tuple[str, ...]] = ("history",)
    is_learner: ClassVar[bool] = True  # It trains by playing steps, as all but the yardsticks do.
    bound_to_grid: ClassVar[bool] = False  # What it has learned holds for one incentive grid only.
    bound_to_levels: ClassVar[bool] = False  # Likewise for the bands of performance, whatever it observes.
    bound_to_terms: ClassVar[bool] = True  # Likewise for `monotone`, `outcome_values`, `arrivals` and its spaces' size.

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
    def settings_for(cls, arguments: Arguments, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, over the defaults that only such a market has."""
        return dict(given)

    def moved_to(self, problem: Problem) -> Self:
        """This agent, as it is, facing another problem. Its spaces must fit."""
        if problem == self.problem:
            return self
        _check_fits(self, problem)
        moved = copy.copy(self)
        moved.problem = problem
        return moved

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={reprlib.repr(value)}" for name, value in self.built_with.items())
        training = f"trained for {self.trained_steps:,} steps" if self.trained_steps else "with no training steps"
        market = f", for {market_name(self.trained_on)}" if self.trained_on else ""
        return f"<{type(self).__name__}({settings}){' ' + training if self.is_learner else ''}{market}>"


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


def _check_fits(agent: Agent, problem: Problem) -> None:
    needed = ["outcomes", "action_mode", "observation_mode"]
    needed += ["levels"] if problem.observation_mode == "level" or agent.bound_to_levels else []
    needed += ["incentive_range", "resolution"] if agent.bound_to_grid else []
    if agent.bound_to_terms:
        needed += ["monotone", "outcome_values", "arrivals"]
        # Within the same spaces, another range only clips the same actions.
        needed += ["incentive_range"] if problem.grid.bound != agent.problem.grid.bound else []
    for name in needed:
        own, asked = getattr(agent.problem, name), getattr(problem, name)
        if own != asked:
            raise ValueError(f"the agent was built for {name}={own!r}, and cannot play with {name}={asked!r}")
