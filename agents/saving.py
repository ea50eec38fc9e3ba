"""Agents on disk: a versioned `.npz` archive with a description in JSON, and the arrays of `Agent.state`."""

import dataclasses
import json
import pickle
import pkgutil
import re
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import numpy as np

from incentive_env.agents.attributes import fingerprint, pickled_attributes, restore_attributes
from incentive_env.agents.base import Agent
from incentive_env.agents.markets import as_plain, from_plain
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import BUILT_IN, agent_class, build_agent, name_of
from incentive_env.agents.trust import foreign_classes
from incentive_env.model.arguments import Arguments
from incentive_env.support.storage import StrPath, load_arrays, save_arrays

FORMAT = "trained agent"
FORMAT_VERSION = 2  # Version 1 does not hold the agent's market.


def save_agent(agent: Agent, path: StrPath | IO[bytes]) -> None:
    """Write an agent as it stands, whole or not at all."""
    name, settings = name_of(type(agent)), dict(agent.built_with)
    arrays = {f"state.{key}": array for key, array in agent.state().items()}
    if name in BUILT_IN:
        settings = _built_in_settings(agent)
    else:
        if not _is_json(settings):
            arrays["settings"], settings = np.frombuffer(cloudpickle.dumps(settings), np.uint8), {}
        if _inherits_built_in_state(type(agent)):
            arrays["attributes"] = pickled_attributes(agent)
    market = {}
    for key, value in agent.trained_on.resolved().items() if agent.trained_on else ():
        if isinstance(value, np.ndarray):
            arrays[f"market.{key}"] = value
        else:
            market[key] = as_plain(value)
    description = {
        "agent": name,
        "problem": dataclasses.asdict(agent.problem),
        "seed": agent.seed,
        "trained_steps": agent.trained_steps,
        "settings": settings,
        "market": None if agent.market_is_lost else market,
        "arrays": list(arrays),
        "left_outside": agent.left_outside,
    }
    save_arrays(path, FORMAT, FORMAT_VERSION, {"description": json.dumps(description, default=_as_json), **arrays})


def load_agent(path: StrPath | IO[bytes], kind: type[Agent] | None = None, *, trust: bool = False) -> Agent:
    """Read an agent that `save_agent` or `train.py` wrote.

    Your own agent's file holds a pickle, which can run code, so it is read only if you pass its class as `kind`.
    A built-in agent's holds plain arrays, but its settings may name a class of yours. `trust=True` lets the file
    import and unpickle whatever it names.
    """
    description = _description(path)
    name, settings = description["agent"], description["settings"]
    if not trust and (kind is None or name_of(kind) in BUILT_IN):
        _refuse_code(path, name, settings)
    kind = kind or agent_class(name)
    if name_of(kind).rpartition(":")[2] != name.rpartition(":")[2]:
        raise ValueError(f"{path} holds the agent {name}, not {name_of(kind)}")
    problem = Problem(**description["problem"] | {"incentive_range": tuple(description["problem"]["incentive_range"])})
    arrays = load_arrays(path, FORMAT, FORMAT_VERSION, description["arrays"])
    pickles = {name: arrays.pop(name) for name in ("settings", "attributes") if name in arrays}
    if name_of(kind) in BUILT_IN:
        settings, pickles = kind.checked_settings(settings, problem), {}
    if "settings" in pickles:
        settings = pickle.loads(pickles["settings"].tobytes())
    agent = build_agent(kind, problem, description["seed"], settings)
    if "attributes" in pickles:
        restore_attributes(agent, pickles["attributes"])
    agent.restore(_under("state.", arrays))
    if name_of(kind) not in BUILT_IN and (left_outside := description.get("left_outside")):
        agent.left_outside = left_outside
        _check_nothing_is_lost(agent)
    market = description.get("market")
    agent.market_is_lost = market is None
    agent.trained_on = Arguments.parse(from_plain(market) | _under("market.", arrays)) if market else None
    agent.trained_steps = description["trained_steps"]
    return agent


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _refuse_code(path: StrPath | IO[bytes], name: str, settings: dict[str, Any]) -> None:
    if name not in BUILT_IN:
        raise ValueError(
            f"{path} holds the user's agent {name}: if you trust the file, pass that class as `kind`, or trust=True"
        )
    if foreign := ", ".join(foreign_classes(settings)):
        raise ValueError(f"{path} names {foreign}, and importing runs code: if you trust the file, pass trust=True")


def _check_nothing_is_lost(agent: Agent) -> None:
    """What training left outside the agent must be there again, as it is if `__init__` or `restore` puts it back."""
    lost = {}
    for variable, trained in agent.left_outside.items():
        name = re.split("[:.]", variable)[-1]
        if name not in agent.loads_without and (trained is None or fingerprint(variable) != trained):
            lost[variable] = name
    if lost:
        raise ValueError(
            f"training changed {', '.join(lost)}, which the agent's file does not hold, so it might not play as it "
            "did. Keep what it learns in attributes that __init__ creates, and train it again. If that is only a "
            f"cache or a log, add loads_without = {(*agent.loads_without, *lost.values())} to {type(agent).__name__}"
        )


def saved_agent_name(path: StrPath) -> str:
    return str(_description(path)["agent"])


def _description(path: StrPath | IO[bytes]) -> dict[str, Any]:
    return dict(json.loads(str(load_arrays(path, FORMAT, FORMAT_VERSION, ["description"])["description"])))


def _inherits_built_in_state(kind: type[Agent]) -> bool:
    """Whether `state` is a built-in agent's, and so knows nothing of what a subclass has added."""
    return kind.state is not Agent.state and kind.state.__module__.startswith("incentive_env.")


def _built_in_settings(agent: Agent) -> dict[str, Any]:
    settings = {}
    for name, value in agent.built_with.items():
        try:
            settings[name] = json.loads(json.dumps(value, default=_as_json))
        except TypeError as error:
            if name not in agent.training_only:
                raise ValueError(f"the setting {name} cannot be saved: {error}") from None
    return settings


def _as_json(value: Any) -> Any:
    """NumPy's values as Python's, and a class by the name that a config would give it."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, type):
        with suppress(ValueError, ImportError, AttributeError):
            if pkgutil.resolve_name(name := f"{value.__module__}:{value.__qualname__}") is value:
                return name
    raise TypeError(f"{value!r} is neither plain data nor a class that can be imported")


def _is_json(value: Any) -> bool:
    """Whether JSON gives `value` back with the same types."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(entry) for key, entry in value.items())
    return all(map(_is_json, value)) if type(value) is list else type(value) in (str, int, float, bool, type(None))
