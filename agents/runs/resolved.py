"""A plan written out again as a config that needs nothing outside the run's folder, and gives the same numbers."""

import hashlib
import tomllib
from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from incentive_env.agents.registry import BUILT_IN, MODES
from incentive_env.agents.runs.plan import FILE_ARGUMENTS, Entry, Plan, with_files_mapped


class Resolved(NamedTuple):
    config: dict[str, Any]  # with its defaults filled in
    given: dict[str, Any]  # without them
    inputs: dict[str, Path]  # the files that it names: where each copy goes, and its source


def resolve(plan: Plan) -> Resolved:
    config, files = plan.config, dict[str, Path]()

    def copy_of(path: str) -> str:
        source = plan.folder / expanduser(path)
        # Named by its content, so that a changed file is a changed config.
        copy = f"inputs/{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}/{source.name}"
        files[copy] = source
        return copy

    def copied(key: str, value: Any) -> Any:
        return with_files_mapped(key, value, copy_of)

    env = {key: copied(key, value) for key, value in config.env.items()}
    given_env = env
    if not plan.variants[0].labels:  # Otherwise the defaults differ between variants, and each id fixes its own.
        arguments = plan.variants[0].arguments
        filled = {key: value for key, value in arguments.resolved().items() if key not in MODES or key in env}
        named = {key: env[key] for key in FILE_ARGUMENTS if key in env}
        env = {"id": plan.variants[0].env_id} | {key: _plain(value) for key, value in (filled | named).items()}
    document = config.model_dump(exclude_none=True) | {
        "env": env,
        "agent": {} if config.load else {name: _agent_table(plan, name) for name in config.agents or ()},
        "sweep": {key: [copied(key, value) for value in values] for key, values in config.sweep.items()},
    }
    if config.load:
        document["load"] = str(Path(config.load).resolve())
    return Resolved(tomllib.loads(tomli_w.dumps(document)), document | {"env": given_env, "agent": config.agent}, files)


def _agent_table(plan: Plan, name: str) -> dict[str, Any]:
    """What the config gave the agent, and each default that is the same in all its entries."""
    tables = [_settings(entry) for entry in plan.entries if entry.agent == name]
    swept = {key.removeprefix(f"{name}.").partition(".")[0] for key in plan.config.sweep}
    shared = {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}
    return plan.config.agent.get(name, {}) | {key: value for key, value in shared.items() if key not in swept}


def _settings(entry: Entry) -> Mapping[str, Any]:
    recipe = entry.recipe
    steps = {"steps": recipe.steps} if recipe.kind.is_learner else {}
    # A user's defaults stay in their code: TOML could not give them all back as they were.
    return steps | (recipe.settings if entry.agent in BUILT_IN else {})


def _plain(value: Any) -> Any:
    if value is None:
        return False
    return value.tolist() if isinstance(value, np.ndarray) else value
