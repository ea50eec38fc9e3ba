"""Every argument of a market, declared and checked once for Python, TOML and the docs alike."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator

from incentive_env.model import quality, tables
from incentive_env.model.fields import per_type, span
from incentive_env.model.presets import PRESETS
from incentive_env.model.schedules import Grid
from incentive_env.rom import QualityROM
from incentive_env.support.checks import LARGEST, count, number, one_line, optional

MAX_PROVIDERS = 10_000_000
MAX_OUTCOMES = 1_000
MAX_EFFORTS = 1_000
MAX_WINDOW = 10_000
MAX_LEVELS = 10_000
MAX_HORIZON = 10**12
MAX_STEPS_PER_UNIT = 1_000

GRID_SLACK = 1e-6

TRAITS = ("cost_drift", "effectiveness_drift", "offset_drift")

# Each argument on the left takes the place of those on its right.
_REPLACES = {
    "costs": ("cost_scale", "fixed_cost_share", "cost_curvature", "population_seed"),
    "utility": ("sensitivity", "offset", "offset_drift"),
    "outcome_probs": ("concentration", "quality_models"),
    "quality_models": ("concentration",),
}

Range = tuple[float, float]
PerType = float | tuple[float, ...]
ActionMode = Literal["schedule", "adjust"]
ObservationMode = Literal["history", "level"]


class Arguments(BaseModel):
    """A market's arguments; docs/environments.md explains each. Build one with `Arguments.parse`."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    preset: Literal["standards", "quality", "drift"] = "standards"
    providers: Annotated[int, count(1, MAX_PROVIDERS)] = 100
    outcomes: Annotated[int, count(2, MAX_OUTCOMES)] = 7
    efforts: Annotated[int, count(2, MAX_EFFORTS)] = 7
    sensitivity: Annotated[PerType, per_type(1e-12)] = 10.0
    offset: Annotated[PerType, per_type()] = 0.0
    concentration: Annotated[float, number(0)] = 20.0
    cost_scale: Annotated[Range, span(0)] = (0.0, 1.0)
    fixed_cost_share: Annotated[Range, span(0, 1)] = (0.0, 1.0)
    cost_curvature: Annotated[Range, span(1e-12)] = (0.2, 2.0)
    outcome_weight: Annotated[float, number(0)] = 1.0
    cost_weight: Annotated[float, number(0)] = 0.5
    incentive_range: Annotated[Range, span(-1, 1)] = (-1.0, 1.0)
    resolution: Annotated[float, number(1 / MAX_STEPS_PER_UNIT, 1)] = 0.1
    window: Annotated[int, count(1, MAX_WINDOW)] = 5
    levels: Annotated[int, count(1, MAX_LEVELS)] = 5
    horizon: Annotated[int, count(1, MAX_HORIZON)] = 1000
    outside_option: Annotated[float | None, optional(number())] = None
    payment: Literal["absolute", "signed"] = "absolute"
    utility: Annotated[np.ndarray | None, optional(PlainValidator(tables.checked_utility))] = None
    costs: Annotated[np.ndarray | None, PlainValidator(tables.checked_costs)] = None
    outcome_probs: Annotated[np.ndarray | None, PlainValidator(tables.checked_outcome_probs)] = None
    provider_types: Annotated[np.ndarray | None, optional(PlainValidator(tables.checked_provider_types))] = None
    population_seed: Annotated[int | None, optional(count(0))] = None
    action_mode: ActionMode = "schedule"
    observation_mode: ObservationMode = "history"
    quality_models: Annotated[tuple[quality.Model, ...] | None, PlainValidator(quality.checked_models)] = None
    evaluations: Annotated[tuple[int, ...] | None, optional(PlainValidator(quality.checked_evaluations))] = None
    baseline: Annotated[PerType | None, optional(per_type())] = None
    standard: Annotated[PerType | None, optional(per_type())] = None
    shift_rate: Annotated[float, number(0, 1)] = 0.0
    cost_drift: Annotated[Range | Literal[False], span(1e-12, can_be_off=True)] = False
    effectiveness_drift: Annotated[Range | Literal[False], span(0, 1, can_be_off=True)] = False
    offset_drift: Annotated[Range | Literal[False], span(-LARGEST, can_be_off=True)] = False

    @classmethod
    def parse(cls, given: Mapping[str, Any], folder: Path = Path()) -> Self:
        """Check `given`, whose paths are relative to `folder`. A `ValueError` names the argument that is wrong."""
        try:
            return cls.model_validate(dict(given), context={"folder": folder})
        except ValidationError as error:
            raise ValueError(one_line(error, "argument", cls.model_fields)) from None

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.outcomes, self.incentive_range, self.resolution)

    @property
    def incentives(self) -> np.ndarray:
        return self.grid.incentives

    @property
    def types(self) -> int:
        return max(self._entries_per_type().values(), default=1)

    def resolved(self) -> dict[str, Any]:
        """Every argument in force, defaults included: `parse` makes the same market of it."""
        return {name: getattr(self, name) for name in Arguments.model_fields if self._is_in_force(name)}

    def changed(self, **changes: Any) -> Self:
        return self.parse(self.resolved() | changes)

    def with_modes(self, action_mode: str, observation_mode: str) -> Self:
        """The same market, played and seen another way. No other argument depends on these two."""
        if action_mode not in get_args(ActionMode) or observation_mode not in get_args(ObservationMode):
            raise ValueError(f"there is no action_mode {action_mode!r} with an observation_mode {observation_mode!r}")
        return self.model_copy(update={"action_mode": action_mode, "observation_mode": observation_mode})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Arguments):
            return NotImplemented
        return all(_same(getattr(self, name), getattr(other, name)) for name in Arguments.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        merged = PRESETS.get(str(given.get("preset")), {}) | given
        if "shift_rate" not in given and all(merged.get(name) is None or merged[name] is False for name in TRAITS):
            merged.pop("shift_rate", None)
        return merged

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        self._refuse_contradictions()
        self._check_types()
        self._take_sizes_from_tables()
        _ = self.grid  # It checks itself.
        if self.quality_models:
            efforts = self.efforts if "efforts" in self.model_fields_set else None
            evaluations = quality.settled_evaluations(self.quality_models, self.evaluations, efforts)
            self.__dict__.update(evaluations=evaluations, efforts=len(evaluations))
            quality.scales(self.quality_models, self.baseline, self.standard)
        return self

    def _is_given(self, name: str) -> bool:
        value = getattr(self, name)
        return name in self.model_fields_set and value is not None and value is not False

    def _is_in_force(self, name: str) -> bool:
        value = getattr(self, name)
        if value is None or value is False:  # It is off, which needs saying only where it might be taken to be on.
            return value is False or name in PRESETS[self.preset]
        return not any(getattr(self, other) is not None and name in names for other, names in _REPLACES.items())

    def _refuse_contradictions(self) -> None:
        for name, replaced in _REPLACES.items():
            for other in filter(self._is_given, replaced if self._is_given(name) else ()):
                off = "False" if other in TRAITS else "None (false in a config)"
                fix = (
                    f"this preset sets it, so pass {other}={off}" if other in PRESETS[self.preset] else "leave one out"
                )
                raise ValueError(f"{name} leaves no use for {other}: {fix}")
        for name in ("evaluations", "baseline", "standard"):
            if self._is_given(name) and not self.quality_models:
                raise ValueError(f"{name} has no use without quality_models")
        if self.shift_rate > 0 and not any(map(self._is_given, TRAITS)):
            raise ValueError(f"shift_rate has no trait to shift: give a range for one of {', '.join(TRAITS)}")

    def _entries_per_type(self) -> dict[str, int]:
        lists = ("sensitivity", "offset", "baseline", "standard", "quality_models")
        entries = {name: len(value) for name in lists if isinstance(value := getattr(self, name), tuple)}
        for name, dimensions in (("utility", 2), ("outcome_probs", 3)):
            if np.ndim(table := getattr(self, name)) == dimensions:
                entries[name] = len(table)
        return entries

    def _check_types(self) -> None:
        entries = self._entries_per_type()
        if len(set(entries.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in entries.items())
            raise ValueError(f"arguments with an entry per provider type must have equally many, but {counts}")
        if self.provider_types is not None and self.provider_types.max() >= self.types:
            raise ValueError(
                f"provider_types must be from 0 to {self.types - 1}, since the per-type arguments describe "
                f"{self.types} type(s), but it holds {self.provider_types.max()}"
            )

    def _take_sizes_from_tables(self) -> None:
        sources = {
            "providers": (MAX_PROVIDERS, {"costs": 0, "provider_types": 0}),
            "efforts": (MAX_EFFORTS, {"costs": 1, "outcome_probs": -2, "evaluations": 0}),
            "outcomes": (MAX_OUTCOMES, {"outcome_probs": -1}),
        }
        for size, (most, axes) in sources.items():
            found = {name: np.shape(getattr(self, name))[axis] for name, axis in axes.items() if self._is_given(name)}
            if self._is_given(size):
                found[size] = getattr(self, size)
            if len(set(found.values())) > 1:
                counts = ", ".join(f"{name} gives {length}" for name, length in found.items())
                raise ValueError(f"the number of {size} must agree, but {counts}")
            for name, length in found.items():
                if length > most:
                    raise ValueError(f"{name} gives {length:,} {size}, past the limit of {most:,}")
                self.__dict__[size] = length
                self.model_fields_set.add(size)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, QualityROM) and isinstance(other, QualityROM):
        return np.array_equal(one.qualities, other.qualities)
    return np.array_equal(one, other)
