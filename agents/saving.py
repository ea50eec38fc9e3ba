"""Agents on disk: a versioned `.npz` archive with a description in JSON, and the arrays of `Agent.state`."""

import dataclasses
import json
from typing import IO, Any

from incentive_env.agents.base import Agent
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import BUILT_IN, agent_class, build_agent, name_of
from incentive_env.rom.storage import StrPath, load_arrays, save_arrays

FORMAT = "trained agent"
FORMAT_VERSION = 1


def save_agent(agent: Agent, path: StrPath | IO[bytes]) -> None:
    """Write an agent as it stands, whole or not at all."""
    state = {f"state.{name}": array for name, array in agent.state().items()}
    description = {
        "agent": name_of(type(agent)),
        "problem": dataclasses.asdict(agent.problem),
        "seed": agent.seed,
        "trained_steps": agent.trained_steps,
        "settings": storable(agent.built_with),
        "arrays": list(state),
    }
    save_arrays(path, FORMAT, FORMAT_VERSION, {"description": json.dumps(description), **state})


def load_agent(path: StrPath | IO[bytes], kind: type[Agent] | None = None) -> Agent:
    """Read an agent that `save_agent` or `train.py` wrote.

    A built-in agent holds plain arrays. Your own holds a pickle, which can run code, so it is read only if you pass its
    class as `kind`.
    """
    description = _description(path)
    name = description["agent"]
    if kind is None and name not in BUILT_IN:
        raise ValueError(f"{path} holds the user's agent {name}: if you trust the file, pass that class as `kind`")
    kind = kind or agent_class(name)
    if name_of(kind).rpartition(":")[2] != name.rpartition(":")[2]:
        raise ValueError(f"{path} holds the agent {name}, not {name_of(kind)}")
    problem = Problem(**description["problem"] | {"incentive_range": tuple(description["problem"]["incentive_range"])})
    agent = build_agent(kind, problem, description["seed"], kind.checked_settings(description["settings"], problem))
    state = load_arrays(path, FORMAT, FORMAT_VERSION, description["arrays"])
    agent.restore({name.removeprefix("state."): array for name, array in state.items()})
    agent.trained_steps = description["trained_steps"]
    return agent


def saved_agent_name(path: StrPath) -> str:
    return str(_description(path)["agent"])


def _description(path: StrPath | IO[bytes]) -> dict[str, Any]:
    return dict(json.loads(str(load_arrays(path, FORMAT, FORMAT_VERSION, ["description"])["description"])))


def storable(settings: Any) -> dict[str, Any]:
    """The settings that JSON and TOML can both hold. The others are defaults in a user's code, and stay there."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, dict):
            return all(isinstance(key, str) and is_plain(entry) for key, entry in value.items())
        return all(map(is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, str | int | float)

    return {name: value for name, value in settings.items() if is_plain(value)}
