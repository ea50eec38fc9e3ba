"""From a config to everything that a run will do, all checked before any of it starts."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from incentive_env.agents.baselines.yardsticks import Myopic, Oracle, check_can_play, obstacle_for
from incentive_env.agents.episodes import check_horizon, has_optimum
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import BUILT_IN, MODES, Recipe, agent_class, preset_of, with_modes
from incentive_env.agents.reporting.entries import Entry, Labels, Variant, job_name
from incentive_env.agents.runs.config import RunConfig, comparable, flattened
from incentive_env.agents.runs.held_out import HeldOut, Stage, unseen
from incentive_env.agents.runs.user_code import may_exist
from incentive_env.agents.saving import load_agent
from incentive_env.agents.trust import foreign_classes
from incentive_env.engine.build import market_bytes
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import IDS
from incentive_env.rom.cases import CASES
from incentive_env.support.checks import unknown_name

MAX_JOBS = 100_000

# The env's arguments that may name files.
FILE_ARGUMENTS = ("costs", "outcome_probs", "quality_models")


@dataclass(frozen=True)
class Plan:
    config: RunConfig  # with its agents listed
    folder: Path  # what the config's paths are relative to
    entries: list[Entry]
    trust: bool  # whether a saved agent may import what it names
    held_out: HeldOut


def make_plan(
    config: RunConfig, folder: Path, trust: bool = False, stage: Stage = unseen, agents_are_named: bool | None = None
) -> Plan:
    """Check a whole config. A `ValueError` names its first mistake.

    An agent that needs an optimum which is out of reach is a mistake if the user named it, and is left out otherwise.
    """
    agents = config.agent_names
    _check_size(config, agents)
    variants = [_variant(config, folder, *choice) for choice in _crossed(config, config.market_keys)]
    may_leave_out = len(agents) > 1 and not (bool(config.agents) if agents_are_named is None else agents_are_named)
    if may_leave_out:
        agents = [name for name in agents if not any(obstacle_for(agent_class(name), v.arguments) for v in variants)]
    for name in config.agent.keys() - {*BUILT_IN, *agents}:
        if ":" not in name or not may_exist(name, folder):  # A table may belong to an agent that this run leaves out.
            raise ValueError(unknown_name("agent table", name, dict.fromkeys([*BUILT_IN, *agents])))
    for key in config.sweep:
        if "." in key and not any(key.startswith(f"{name}.") for name in agents):
            raise ValueError(f"the sweep's {key} belongs to none of this run's agents: {', '.join(agents)}")
    entries = [entry for variant in variants for name in agents for entry in _entries(config, variant, name, trust)]
    held_out = HeldOut(config.split, config.episodes, stage)
    # This comes last, since on a large grid only the search can tell.
    for entry in entries:
        kind, arguments = entry.recipe.kind, entry.variant.arguments
        if entry.agent in agents and issubclass(kind, Oracle | Myopic) and not has_optimum(arguments):
            episodes = held_out.scored(entry.variant)
            if may_leave_out and obstacle_for(kind, arguments, episodes):
                agents.remove(entry.agent)
            else:
                check_can_play(kind, arguments, episodes)
    entries = [entry for entry in entries if entry.agent in agents]
    return Plan(config.changed(agents=agents), folder, entries, trust, held_out)


def with_files_mapped(key: str, value: Any, change: Callable[[str], str]) -> Any:
    """The value of the env's argument `key`, with `change` applied to each path in it."""
    if isinstance(value, list) and key == "quality_models":
        return [with_files_mapped(key, entry, change) for entry in value]
    is_path = key in FILE_ARGUMENTS and isinstance(value, str) and value.lower() not in (case.name for case in CASES)
    return change(value) if is_path else value


def _check_size(config: RunConfig, agents: list[str]) -> None:
    sizes = [[len(config.sweep[key]) for key in config.market_keys + _agent_keys(config, name)] for name in agents]
    if (jobs := config.seeds * sum(map(math.prod, sizes))) > MAX_JOBS:
        raise ValueError(f"the sweep, agents and seeds make {jobs:,} jobs, past the limit of {MAX_JOBS:,}")


def _agent_keys(config: RunConfig, name: str) -> list[str]:
    is_learner = agent_class(name).is_learner
    return [key for key in config.sweep if (key == "steps" and is_learner) or key.startswith(f"{name}.")]


def _crossed(config: RunConfig, keys: list[str]) -> Iterator[tuple[dict[str, Any], Labels]]:
    """Every combination of the values of `keys`, with its labels."""
    values = product(*(config.sweep[key] for key in keys))
    labels = product(*(_labels(key, config.sweep[key]) for key in keys))
    for choice, shown in zip(values, labels, strict=True):
        yield dict(zip(keys, choice, strict=True)), dict(zip(keys, shown, strict=True))


def _labels(key: str, values: list[Any]) -> list[str]:
    if key == "env":
        labels = [IDS[preset_of(value)] for value in values]
    else:
        # A file's folder is left out, since the run's own config names a copy.
        shown = [with_files_mapped(key, value, lambda path: Path(path).name) for value in values]
        labels = [value if isinstance(value, str) else json.dumps(value, default=str) for value in shown]
    if len(set(labels)) < len(labels) or max(map(len, labels)) > 100:
        return [f"#{place + 1} {label[:40]}" for place, label in enumerate(labels)]
    return labels


def _variant(config: RunConfig, folder: Path, swept: dict[str, Any], labels: Labels) -> Variant:
    swept = {"id" if key == "env" else key: value for key, value in swept.items()}
    given = _merged(config.env, swept, "[env]")
    preset = preset_of(given.pop("id", IDS["standards"]))
    if given.setdefault("preset", preset) != preset:
        raise ValueError(
            f"[env] lists the arguments of the preset {given['preset']!r}, which would undo those of {IDS[preset]}: "
            "keep only the arguments that you mean to set, and delete preset"
        )
    for name, field in Arguments.model_fields.items():
        if field.default is None and given.get(name) is False:  # TOML has no None.
            given[name] = None
    arguments = Arguments.parse(given, folder)
    check_horizon(arguments)
    market_bytes(arguments)
    return Variant(labels, arguments)


def _merged(table: Mapping[str, Any], swept: Mapping[str, Any], where: str) -> dict[str, Any]:
    """`table` with the swept values put in. A dotted key reaches into a nested table."""
    merged = dict(table)
    for key, value in swept.items():
        first, _, rest = key.partition(".")
        if rest and isinstance(merged.get(first, {}), dict):
            merged[first] = _merged(merged.get(first, {}), {rest: value}, where)
        elif first in merged:
            raise ValueError(f"{key} is both swept and set in {where}: keep one")
        else:
            merged[first] = value
    return merged


def _entries(config: RunConfig, variant: Variant, name: str, trust: bool) -> Iterator[Entry]:
    for swept, labels in _crossed(config, _agent_keys(config, name)):
        if config.load:
            yield _loaded_entry(config, Path(config.load), variant, name, labels, trust)
            continue
        own = {key.removeprefix(f"{name}."): value for key, value in swept.items() if key != "steps"}
        settings = _merged(config.agent.get(name, {}), own, f"[agent.{name}]")
        if "steps" in swept and ("steps" in settings or config.steps is not None):
            raise ValueError("steps is both swept and set: keep one")
        steps = swept.get("steps", None if "steps" in settings else config.steps)
        recipe = Recipe.check(agent_class(name), variant.arguments, settings, steps)
        yield Entry(variant, name, labels, recipe, config.seeds, tuple(foreign_classes(settings)))


@contextmanager
def loading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's class can raise anything.
        reason = str(error).replace("trust=True", "--trust") if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"cannot load {path}: {reason}") from None


def _saved_agent(source: Path, variant: Variant, name: str, labels: Labels, seed: int) -> Path:
    if source.is_file():
        return source
    # An agent from a run that swept no markets is scored on each of this run's.
    for known in (variant.labels | labels, labels):
        path = source / "agents" / f"{job_name(name, known, seed)}.npz"
        if path.is_file():
            return path
    raise ValueError(
        f"there is no saved agent {path}. Name other agents or seeds; or, to score one of a sweep's agents "
        "on another market, its own file"
    )


def _loaded_entry(config: RunConfig, source: Path, variant: Variant, name: str, labels: Labels, trust: bool) -> Entry:
    paths = tuple(_saved_agent(source, variant, name, labels, seed) for seed in range(config.seeds))
    kind = agent_class(name)
    with loading(paths[0]):
        agent = load_agent(paths[0], kind, trust=trust)
        arguments = with_modes(kind, variant.arguments, {mode: getattr(agent.problem, mode) for mode in MODES})
        agent.moved_to(Problem.of(arguments))
    kept = comparable(agent.built_with) | {mode: getattr(arguments, mode) for mode in MODES}
    for key, value in flattened(config.agent.get(name, {})).items():
        if key != "steps" and kept.get(key) != value:
            raise ValueError(f"[agent.{name}] sets {key} to {value!r}, but a loaded agent keeps its saved settings")
    recipe = Recipe(kind, {}, arguments, steps=0)
    return Entry(variant, name, labels, recipe, config.seeds, tuple(foreign_classes(kept)), paths)
