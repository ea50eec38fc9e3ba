"""What `--load` and `--resume` take from an earlier run: its agents, its market, and where its user's code is."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from incentive_env.agents.markets import as_plain, changes_of, preset_of
from incentive_env.agents.registry import agent_class
from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.runs.folder import CONFIG, RunFolder, has_run
from incentive_env.agents.runs.plan import loading, with_files_mapped
from incentive_env.agents.runs.user_code import own_classes
from incentive_env.agents.saving import load_agent, saved_agent_name
from incentive_env.model.arguments import Arguments
from incentive_env.model.overlaps import REPLACES, SETTINGS_OF, is_on
from incentive_env.model.presets import IDS


def runs_holding(path: Path) -> list[Path]:
    """The runs' folders that `path` is, or lies in as their config or saved agents do."""
    folders = (path, path.absolute().parent, *path.resolve().parents[:2])
    return [folder for folder in folders if has_run(folder)]


def allow_imports(settings: RunConfig, named: set[str], config: Path | None, trust: bool) -> list[Path]:
    """Put the folders of the user's modules on `sys.path`, and return them.

    A class that is not among `named`, those that the user gave in this call, needs `trust`.
    """
    runs = [run for path in (config, settings.load) if path for run in runs_holding(Path(path))]
    folders = [Path.cwd(), *([config.parent.resolve()] if config else [])]
    if trust:
        folders += [folder for run in runs for folder in RunFolder(run).code_folders()]
    elif unnamed := own_classes(settings) - named:
        raise ValueError(
            f"the saved run names {', '.join(sorted(unnamed))}, and opening that runs code: "
            "add --trust if you trust its files, or choose the agents with --agent"
        )
    else:
        # Libraries try imports that may fail, so any folder on `sys.path` can run code.
        outside = [folder for folder in folders if not any(folder.is_relative_to(run.resolve()) for run in runs)]
        folders = outside if named else []
    folders = list(dict.fromkeys(folders))
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    return folders


def completed_from_source(settings: RunConfig, source: Path) -> RunConfig:
    """Take from the run or the agent's file that is loaded whatever the settings leave open."""
    own = settings.model_dump(exclude_unset=True)
    if source.is_file():
        if keys := settings.sweep.keys() - {*settings.market_keys}:
            raise ValueError(f"the sweep's {min(keys)} cannot go with one agent's file, which keeps its saved settings")
        return RunConfig.parse({"agents": [saved_agent_name(source)]} | own | {"seeds": 1})
    if not has_run(source):
        raise ValueError(f"--load takes a run's folder or a saved agent's file, and {source} is neither")
    earlier = RunConfig.read(source / CONFIG)
    prefixes = ("steps", *(f"{name}." for name in settings.agents or earlier.agents or ()))
    sweep = {key: values for key, values in earlier.sweep.items() if key.startswith(prefixes)}
    env, swept = _market(settings, earlier, source.resolve())
    kept = earlier.model_dump(include={"agents", "seeds", "episodes", "split"})
    return RunConfig.parse(kept | own | {"env": env, "sweep": sweep | swept | settings.sweep})


def with_agents_market(settings: RunConfig, source: Path, trust: bool) -> RunConfig:
    """The settings for one agent's file where no market is given: the market is the one that it was trained on."""
    with loading(source):
        agent = load_agent(source, agent_class(settings.agent_names[0]), trust=trust)
    if agent.trained_on:
        changes = {name: as_plain(value) for name, value in changes_of(agent.trained_on).items()}
        if all(isinstance(model, str) for model in changes.get("quality_models") or ()):
            return settings.changed(env={"id": IDS[agent.trained_on.preset]} | changes)
    elif not agent.market_is_lost:
        return settings  # It was never trained.
    # A file of version 1 holds no market, and a config can hold a quality model only as a path.
    for run in runs_holding(source):
        earlier = RunConfig.read(run / CONFIG)
        if not earlier.market_keys:
            return settings.changed(env=_market(settings, earlier, run.resolve())[0])
    raise ValueError(f"name the market to score {source} on, with --env or a config's [env]")


def _market(settings: RunConfig, earlier: RunConfig, folder: Path) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The `[env]` table to score on, and the earlier run's sweeps over markets that still hold.

    `horizon = 50` alone changes the earlier run's market. With an id beside it, nothing of that market is kept.
    """

    def found(key: str, value: Any) -> Any:
        return with_files_mapped(key, value, lambda name: str(folder / name))

    asked, had = _presets(settings), _presets(earlier) or ["standards"]
    if asked and (settings.env.keys() - {"id"} or not set(asked) <= set(had)):
        return settings.env, {}
    changed = {*settings.env, *settings.market_keys} - {"id", "env"}
    env = {key: found(key, value) for key, value in earlier.env.items() if key not in changed}
    env = _giving_way(env, settings) | settings.env
    swept = {
        key: [found(key, value) for value in earlier.sweep[key]] for key in earlier.market_keys if key not in changed
    }
    if "env" in swept or "env" in settings.sweep:
        env.pop("id", None)
        swept["env"] = [IDS[preset] for preset in asked or had]
    return env, swept


def _giving_way(earlier: dict[str, Any], settings: RunConfig) -> dict[str, Any]:
    """An earlier run's `[env]`, less what would stand in the way of new arguments, as a preset's defaults give way."""
    new = {key: [value] for key, value in settings.env.items()}
    new |= {key: settings.sweep[key] for key in settings.market_keys}
    if not new.keys() - {"id", "env"}:
        return earlier
    defaults = Arguments.parse({"preset": preset_of(earlier.get("id", IDS["standards"]))}).resolved()
    dropped = set[str]()
    if "id" in earlier:  # Its config spells out that id's defaults, which would now count as given.
        dropped |= {key for key in earlier.keys() & defaults.keys() if np.array_equal(earlier[key], defaults[key])}
    for key, values in new.items():
        if any(map(is_on, values)):
            dropped |= {*REPLACES.get(key, ()), *(other for other, replaced in REPLACES.items() if key in replaced)}
    for switches, their_settings in SETTINGS_OF.items():
        choices = [new.get(name, [earlier.get(name, defaults[name])]) for name in switches]
        is_one_always_on = any(all(map(is_on, values)) for values in choices)
        if new.keys() & switches and not is_one_always_on:
            dropped |= their_settings
    return {key: value for key, value in earlier.items() if key not in dropped}


def _presets(config: RunConfig) -> list[str]:
    return [preset_of(name) for name in config.sweep.get("env", [config.env["id"]] if "id" in config.env else [])]
