"""Arguments that say the same thing in two ways, and which of a preset's defaults give way to the user's."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from incentive_env.model.fields import table_or_file
from incentive_env.model.ladders import LADDERS
from incentive_env.model.presets import PRESETS
from incentive_env.model.schedules import Grid
from incentive_env.support.checks import unwrapped

TRAITS = ("cost_drift", "effectiveness_drift", "offset_drift")

# Each argument on the left takes the place of those on its right.
REPLACES = {
    "costs": ("cost_scale", "fixed_cost_share", "cost_curvature", "population_seed"),
    "utility": ("sensitivity", "offset", "offset_drift"),
    "outcome_probs": ("concentration", "quality_models"),
    "quality_models": ("concentration",),
    "quality_edges": ("baseline", "standard"),
}

# The arguments on the right have no use unless one on their left is on.
SETTINGS_OF: dict[tuple[str, ...], set[str]] = {LADDERS: {"rungs", "pace"}, TRAITS: {"shift_rate"}}

# For each size, the tables that fix it, and along which axis.
SIZES = {
    "providers": {"costs": 0, "provider_types": 0},
    "efforts": {"costs": 1, "outcome_probs": -2, "evaluations": 0},
    "outcomes": {"outcome_probs": -1, "outcome_values": 0, "quality_edges": -1},
}


def is_on(value: Any) -> bool:
    is_default_by_name = isinstance(value, str) and value == "sigmoid"
    return not (value is None or unwrapped(value) is False or is_default_by_name)


def sizes_given(size: str, arguments: Mapping[str, Any]) -> dict[str, int]:
    """What each of `arguments` that has a say takes the number of providers, efforts or outcomes to be."""
    found = {name: np.shape(arguments[name])[axis] for name, axis in SIZES[size].items() if is_on(arguments.get(name))}
    if "quality_edges" in found:
        found["quality_edges"] += 1
    return found | ({size: arguments[size]} if size in arguments else {})


def preset_defaults(given: Mapping[str, Any], info: ValidationInfo) -> dict[str, Any]:
    """The defaults of the preset that `given` names, less those that `given` contradicts."""
    preset = PRESETS.get(str(given.get("preset")), {})
    kept = {name: value for name, value in preset.items() if name not in given and not is_replaced(name, given)}
    if not any(is_on((kept | dict(given)).get(trait)) for trait in TRAITS):
        kept.pop("shift_rate", None)
    try:
        for name in _at_odds_over_a_size(kept, given, info):
            kept.pop(name, None)
        if "resolution" in kept and "incentive_range" in given:
            kept["resolution"] = _fitting_step(kept["resolution"], given["incentive_range"])
    except (ValueError, TypeError, IndexError):  # An argument is malformed, and its own check will say how.
        pass
    return kept


def is_replaced(name: str, given: Mapping[str, Any]) -> bool:
    rivals = [*REPLACES.get(name, ()), *(other for other, replaced in REPLACES.items() if name in replaced)]
    return any(is_on(given.get(rival)) for rival in rivals)


def _at_odds_over_a_size(defaults: Mapping[str, Any], given: Mapping[str, Any], info: ValidationInfo) -> list[str]:
    names = []
    for size, tables in SIZES.items():
        if ours := sizes_given(size, defaults):
            read = {name: table_or_file(given[name], info)[0] for name in tables if name in given}
            theirs = sizes_given(size, dict(given) | read).values()
            names += [name for name, length in ours.items() if any(length != other for other in theirs)]
    return names


def _fitting_step(step: float, incentive_range: Any) -> float:
    """A preset's step; or if the user's range cannot have it, the nearest power of ten times it that fits."""
    for power in sorted(range(-9, 15), key=abs):
        with suppress(ValueError, OverflowError):
            return Grid(2, tuple(incentive_range), float(f"{step}e{power}")).resolution
    return step
