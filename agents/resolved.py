"""A plan written out again as a config that needs nothing outside the run's folder, and gives the same numbers."""

import hashlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from incentive_env.agents.plan import FILE_ARGUMENTS, Entry, Plan
from incentive_env.agents.registry import MODES
from incentive_env.agents.saving import storable
from incentive_env.agents.yardsticks import Yardstick
from incentive_env.rom.cases import CASES


def resolve(plan: Plan) -> tuple[dict[str, Any], dict[str, Path]]:
    """The config with its defaults filled in, and the files that it names: where each copy goes, and its source."""
    config, files = plan.config, dict[str, Path]()

    def copied(key: str, value: Any) -> Any:
        if isinstance(value, list) and key == "quality_models":
            return [copied(key, entry) for entry in value]
        if key not in FILE_ARGUMENTS or not isinstance(value, str) or value.lower() in (case.name for case in CASES):
            return value
        source = plan.folder / Path(value).expanduser()
        # Named by its content, so that a changed file is a changed config.
        copy = f"inputs/{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}/{source.name}"
        files[copy] = source
        return copy

    env = {key: copied(key, value) for key, value in config.env.items()}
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
    return tomllib.loads(tomli_w.dumps(document)), files


def _agent_table(plan: Plan, name: str) -> dict[str, Any]:
    """What the config gave the agent, and each default that is the same in all its entries."""
    tables = [_settings(entry) for entry in plan.entries if entry.agent == name]
    swept = {key.removeprefix(f"{name}.").partition(".")[0] for key in plan.config.sweep}
    shared = {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}
    return plan.config.agent.get(name, {}) | {key: value for key, value in shared.items() if key not in swept}


def _settings(entry: Entry) -> Mapping[str, Any]:
    recipe = entry.recipe
    steps = {} if issubclass(recipe.kind, Yardstick) else {"steps": recipe.steps}
    return steps | storable(recipe.settings)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value
