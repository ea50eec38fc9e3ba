"""A plan written out again as a config that needs nothing outside the run's folder, and gives the same numbers."""

import hashlib
import tomllib
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from incentive_env.agents.registry import BUILT_IN, MODES
from incentive_env.agents.reporting.entries import Variant
from incentive_env.agents.runs.plan import FILE_ARGUMENTS, Plan, with_files_mapped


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

    env = {key: with_files_mapped(key, value, copy_of) for key, value in config.env.items()}
    sweep = {key: [with_files_mapped(key, value, copy_of) for value in values] for key, values in config.sweep.items()}
    given = config.model_dump(exclude_none=True) | {"env": env, "sweep": sweep}
    if config.load:
        given["load"] = str(Path(config.load).resolve())
    # In a sweep over markets the defaults differ, and each id fixes its own.
    filled = given | {
        "env": env if config.market_keys else _env_table(plan.entries[0].variant, env),
        "agent": {} if config.load else {name: _agent_table(plan, name) for name in config.agent_names},
    }
    return Resolved(tomllib.loads(tomli_w.dumps(filled)), given, files)


def _env_table(variant: Variant, given: dict[str, Any]) -> dict[str, Any]:
    """Every argument in force, less the modes that are left to each agent."""
    table = {key: value for key, value in variant.arguments.resolved().items() if key not in MODES or key in given}
    table |= {key: given[key] for key in FILE_ARGUMENTS if key in given}
    return {"id": variant.env_id} | {key: _plain(value) for key, value in table.items()}


def _agent_table(plan: Plan, name: str) -> dict[str, Any]:
    """What the config gave the agent, and each default that is the same in all its entries."""
    recipes = [entry.recipe for entry in plan.entries if entry.agent == name]
    # A user's defaults stay in their code: TOML could not give them all back as they were.
    tables = [recipe.settings if name in BUILT_IN else {} for recipe in recipes]
    if recipes[0].kind.is_learner:
        tables = [{"steps": recipe.steps} | table for recipe, table in zip(recipes, tables, strict=True)]
    swept = {key.removeprefix(f"{name}.").partition(".")[0] for key in plan.config.sweep}
    shared = {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}
    return plan.config.agent.get(name, {}) | {key: value for key, value in shared.items() if key not in swept}


def _plain(value: Any) -> Any:
    if value is None:
        return False
    return value.tolist() if isinstance(value, np.ndarray) else value
