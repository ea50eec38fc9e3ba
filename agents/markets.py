"""A market's arguments as agents and results keep them: by id, in words, and as plain data for a file."""

import base64
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from incentive_env.model.arguments import Arguments
from incentive_env.model.overlaps import SETTINGS_OF, is_on, is_replaced
from incentive_env.model.presets import IDS
from incentive_env.rom.model import QualityROM
from incentive_env.support.checks import unknown_name

MODES = ("action_mode", "observation_mode")

# A table or a quality model implies each of these, and another table would imply another.
_SIZES = ("evaluations", "efforts", "outcomes", "providers")


def preset_of(env_id: Any) -> str:
    """The preset that an id names, with its `incentive_env:` prefix or without."""
    presets = {name.lower(): preset for preset, name in IDS.items()}
    name = str(env_id).removeprefix("incentive_env:")
    if name.lower() not in presets:
        raise ValueError(unknown_name("env", name, IDS.values()))
    return presets[name.lower()]


def changes_of(arguments: Arguments) -> dict[str, Any]:
    """What one would give the preset to get this market. The modes are no part of a market."""
    preset = {"preset": arguments.preset}
    defaults = Arguments.parse(preset)
    changes = {
        name: value
        for name, value in arguments.resolved().items()
        if name not in MODES and not np.array_equal(value, getattr(defaults, name))
    }
    if arguments.grid.largest > 1 and arguments.utility is None:  # It must then be given, even as the default.
        changes["sensitivity"] = arguments.sensitivity
    for size in [name for name in _SIZES if name in changes]:
        others = {name: value for name, value in changes.items() if name != size}
        with suppress(ValueError):
            if getattr(Arguments.parse(preset | others), size) == changes[size]:
                changes = others
    return changes


def changed(arguments: Arguments, new: Mapping[str, Any]) -> Arguments:
    """The same market with `new` arguments. Those of its own that they leave no use for give way, as a preset's do."""
    kept = {name: value for name, value in changes_of(arguments).items() if not is_replaced(name, new)}
    for switches, their_settings in SETTINGS_OF.items():
        if not any(is_on(new.get(name, getattr(arguments, name))) for name in switches):
            kept = {name: value for name, value in kept.items() if name not in their_settings}
    return Arguments.parse({"preset": arguments.preset, **kept, **new})


def market_name(arguments: Arguments) -> str:
    """For example, "IncentiveDrift-v0, providers=50"."""
    parts = [IDS[arguments.preset]]
    for name, value in changes_of(arguments).items():
        parts.append(f"{name}=<table of shape {value.shape}>" if isinstance(value, np.ndarray) else f"{name}={value!r}")
    return ", ".join(parts)


def as_plain(value: Any) -> Any:
    """An argument as JSON can hold it. A user's quality model becomes the text of its file."""
    if isinstance(value, QualityROM):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.npz")
            value.save(path)
            return {"npz": base64.b64encode(path.read_bytes()).decode()}
    if isinstance(value, tuple):
        return [as_plain(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def from_plain(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that `as_plain` wrote, as an env takes them."""
    if not arguments.get("quality_models"):
        return dict(arguments)
    return {**arguments, "quality_models": [_quality_model(model) for model in arguments["quality_models"]]}


def _quality_model(model: str | dict[str, str]) -> str | QualityROM:
    if isinstance(model, str):
        return model
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        path.write_bytes(base64.b64decode(model["npz"]))
        return QualityROM.load(path)
