"""From names to envs and agents, and from those to an agent that is ready to train."""

import copy
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from incentive_env.agents.base import Agent, Training, ignore
from incentive_env.agents.baselines.yardsticks import check_can_play
from incentive_env.agents.markets import MODES as MODES
from incentive_env.agents.markets import preset_of as preset_of
from incentive_env.agents.problem import Problem
from incentive_env.agents.seeds import agent_seed
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import named, unknown_name, whole_number

# Each is imported only when it is asked for: torch takes seconds, and may not be installed.
BUILT_IN = {
    "none": "baselines.yardsticks:NoIncentive",
    "fixed": "baselines.yardsticks:Fixed",
    "oracle": "baselines.yardsticks:Oracle",
    "myopic": "baselines.yardsticks:Myopic",
    "hindsight": "baselines.yardsticks:Hindsight",
    "tabular": "baselines.tabular:Tabular",
    "cmaes": "baselines.cma:CMAES",
    "ucb": "baselines.bandits:UCB",
    "thompson": "baselines.bandits:Thompson",
    "surrogate": "surrogate.agent:SurrogateAgent",
    "planner": "planner.agent:Planner",
    "ppo": "sb3.agent:PPOAgent",
    "a2c": "sb3.agent:A2CAgent",
    "sac": "sb3.agent:SACAgent",
    "td3": "sb3.agent:TD3Agent",
    "dqn": "sb3.agent:DQNAgent",
}


def agent_class(name: str) -> type[Agent]:
    """A built-in agent, or the user's own `module:Class`."""
    if name not in BUILT_IN and ":" not in name:
        raise ValueError(unknown_name("agent", name, [*BUILT_IN, "module:Class"]))
    module, _, attribute = (f"incentive_env.agents.{BUILT_IN[name]}" if name in BUILT_IN else name).partition(":")
    try:
        imported = importlib.import_module(module)
    except Exception as error:  # A user's module can raise anything.
        if name in BUILT_IN and isinstance(error, ModuleNotFoundError):
            raise ValueError(f"agent {name} needs {error.name}: install incentive-env's [train] extra") from None
        raise ValueError(f"agent {name} cannot be imported: {type(error).__name__}: {error}") from None
    if (found := getattr(imported, attribute, None)) is None:
        raise ValueError(f"agent {name} cannot be imported: {imported.__file__ or module} has no {attribute!r}")
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise ValueError(f"agent {name} must be a subclass of incentive_env.agents.Agent")
    return found


def name_of(kind: type[Agent]) -> str:
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, where in BUILT_IN.items() if path == f"incentive_env.agents.{where}"), path)


def with_modes(kind: type[Agent], arguments: Arguments, own: Mapping[str, Any]) -> Arguments:
    """`arguments` with the modes that an agent plays in. A mode that `arguments` or `own` sets binds it."""
    return arguments.with_modes(**{mode: _mode(kind, mode, arguments, own.get(mode)) for mode in MODES})


@dataclass(frozen=True)
class Recipe:
    """An agent, checked against a market: all that building and training it takes, but for a seed."""

    kind: type[Agent]
    settings: dict[str, Any]
    arguments: Arguments  # with the agent's modes
    steps: int

    @classmethod
    def check(
        cls, kind: type[Agent], arguments: Arguments, settings: Mapping[str, Any], steps: int | None = None
    ) -> "Recipe":
        """`settings` may also hold `steps` and the two modes."""
        arguments = with_modes(kind, arguments, settings)
        settings = {name: value for name, value in settings.items() if name not in MODES}
        check_can_play(kind, arguments)
        try:
            if kind.train.__module__.startswith("torch."):
                raise ValueError("torch's Module hides its train method: put Agent first among its bases")
            if kind.is_learner:
                own_steps = settings.pop("steps", kind.default_steps(arguments))
                steps = named("steps", whole_number, own_steps if steps is None else steps, 0)
            else:
                steps = 0
            settings = kind.settings_for(arguments, settings)
            return cls(kind, kind.checked_settings(settings, Problem.of(arguments)), arguments, steps)
        except ValueError as error:
            raise ValueError(f"agent {name_of(kind)}: {error}") from None

    def build(self, seed: int) -> Agent:
        return build_agent(self.kind, Problem.of(self.arguments), agent_seed(seed), self.settings)

    def train(
        self,
        seed: int,
        progress: Callable[[Agent, int], None] = ignore,
        log: Callable[[int, Mapping[str, float]], None] = ignore,
    ) -> Agent:
        agent = self.build(seed)

        def note(steps: int) -> None:
            agent.trained_steps = int(steps)
            progress(agent, agent.trained_steps)

        agent.train(Training(self.arguments, self.steps, seed, note, log))
        agent.trained_steps = agent.trained_steps or self.steps
        agent.trained_on = self.arguments
        return agent


def build_agent(kind: type[Agent], problem: Problem, seed: int, settings: Mapping[str, Any]) -> Agent:
    agent = kind(problem, seed, **copy.deepcopy(dict(settings)))
    # A user's `__init__` need not call ours.
    agent.problem, agent.seed, agent.built_with = problem, seed, dict(settings)
    vars(agent).setdefault("rng", np.random.default_rng(seed))
    return agent


def _mode(kind: type[Agent], mode: str, arguments: Arguments, own: Any) -> str:
    usable = np.atleast_1d(getattr(kind, f"{mode}s")).tolist()  # ("adjust") without its comma is a string
    asked = getattr(arguments, mode) if mode in arguments.model_fields_set else None
    if own is not None and asked not in (None, own):
        raise ValueError(f"agent {name_of(kind)} is given {mode} {own!r}, but the env is given {asked!r}")
    chosen = own or asked or usable[0]
    if chosen not in usable:
        others = [name for name in BUILT_IN if _can_use(name, mode, chosen)]
        raise ValueError(
            f"agent {name_of(kind)} cannot use {mode} {chosen!r}, only {' or '.join(map(repr, usable))}"
            + (f"; agents that can: {', '.join(others)}" if others else "")
        )
    return str(chosen)


def _can_use(name: str, mode: str, value: str) -> bool:
    try:
        return value in getattr(agent_class(name), f"{mode}s")
    except ValueError:  # Its extra is not installed.
        return False
