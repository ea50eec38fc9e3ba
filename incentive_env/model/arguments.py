"""Every argument of a market, declared and checked once for Python, TOML and the docs alike."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, ValidationInfo, model_validator

from incentive_env.model import quality, tables
from incentive_env.model.fields import per_type, span, switch
from incentive_env.model.ladders import LADDERS, Ladder
from incentive_env.model.overlaps import REPLACES, SIZES, TRAITS, is_on, preset_defaults, sizes_given
from incentive_env.model.presets import PRESETS
from incentive_env.model.schedules import Grid, even_outcomes
from incentive_env.rom import QualityROM
from incentive_env.support.checks import LARGEST, count, number, one_line, optional

MAX_PROVIDERS = 10_000_000
MAX_OUTCOMES = 1_000
MAX_EFFORTS = 1_000
MAX_WINDOW = 10_000
MAX_LEVELS = 10_000
MAX_HORIZON = 10**12
MAX_RUNGS = 20  # The long-run optimum solves for a value in each pair of rungs.

Range = tuple[float, float]
PerType = float | tuple[float, ...]
ActionMode = Literal["schedule", "adjust"]
ObservationMode = Literal["history", "level"]


class Arguments(BaseModel):
    """A market's arguments. Build one with `Arguments.parse`. The line under each is what `help()` shows for it."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, use_attribute_docstrings=True)

    preset: Literal["standards", "quality", "drift", "workforce", "contracts"] = "standards"
    """Whose defaults to start from. Each registered id is one preset."""
    providers: Annotated[int, count(1, MAX_PROVIDERS)] = 100
    """The number of providers."""
    outcomes: Annotated[int, count(2, MAX_OUTCOMES)] = 7
    """The number of outcomes, from the worst to the best. A schedule has an incentive for each."""
    efforts: Annotated[int, count(2, MAX_EFFORTS)] = 7
    """The number of efforts that a provider chooses among."""
    sensitivity: Annotated[PerType, per_type(1e-12)] = 10.0
    """How steeply the sigmoid utility rises with the incentive: a number, or one per provider type."""
    offset: Annotated[PerType, per_type()] = 0.0
    """Moves the sigmoid's steepest point from 0 to offset / sensitivity: a number, or one per provider type."""
    concentration: Annotated[float, number(0)] = 20.0
    """How closely outcomes follow effort in the beta table: higher is less noisy."""
    cost_scale: Annotated[Range, span(0)] = (0.0, 1.0)
    """The range from which each provider's cost of full effort is drawn. A number fixes it."""
    fixed_cost_share: Annotated[Range, span(0, 1)] = (0.0, 1.0)
    """The range of the share of that cost which even the least effort has."""
    cost_curvature: Annotated[Range, span(1e-12)] = (0.2, 2.0)
    """The range of the cost's curvature: below 1 the last steps of effort cost most, and above 1 the first."""
    outcome_weight: Annotated[float, number(0)] = 1.0
    """The weight of performance in the reward."""
    cost_weight: Annotated[float, number(0)] = 0.5
    """The weight of the incentives' cost in the reward."""
    incentive_range: Annotated[Range, span(-LARGEST)] = (-1.0, 1.0)
    """The deepest fine and the highest bonus. It holds 0, and [0, 1] allows no fines."""
    resolution: Annotated[float, number(1e-12)] = 0.1
    """The step between the incentives that can be played."""
    window: Annotated[int, count(1, MAX_WINDOW)] = 5
    """The number of recent rounds that an observation averages."""
    levels: Annotated[int, count(1, MAX_LEVELS)] = 5
    """The number of bands of performance in a "level" observation."""
    horizon: Annotated[int, count(1, MAX_HORIZON)] = 1000
    """The number of steps in an episode."""
    outside_option: Annotated[float | None, optional(number())] = None
    """The utility of declining to take part. With None, nobody declines."""
    payment: Literal["absolute", "signed"] = "absolute"
    """Under "absolute" a fine costs the principal as a bonus does. Under "signed" it is income."""
    utility: Annotated[np.ndarray | str | None, optional(PlainValidator(tables.checked_utility))] = None
    """In place of the sigmoid: "linear", or rising values at evenly spaced incentives, perhaps in a row per type."""
    costs: Annotated[np.ndarray | None, PlainValidator(tables.checked_costs)] = None
    """In place of drawn costs: a table of providers x efforts, or its CSV file."""
    outcome_probs: Annotated[np.ndarray | None, PlainValidator(tables.checked_outcome_probs)] = None
    """In place of the beta table: efforts x outcomes, or its CSV file, or one such table per provider type."""
    provider_types: Annotated[np.ndarray | None, optional(PlainValidator(tables.checked_provider_types))] = None
    """Each provider's type, from 0. With None, they take the types in turn."""
    population_seed: Annotated[int | None, optional(count(0))] = None
    """Gives the same providers in every episode. With None, each reset draws new ones."""
    action_mode: ActionMode = "schedule"
    """An action is a whole "schedule", or with "adjust" a move of one incentive by one step."""
    observation_mode: ObservationMode = "history"
    """An observation is the "history" of recent rounds, or just the "level" of recent performance."""
    quality_models: Annotated[tuple[quality.Model, ...] | None, PlainValidator(quality.checked_models)] = None
    """In place of the beta table, for each provider type: a QualityROM, its file, or a bundled one's name."""
    evaluations: Annotated[tuple[int, ...] | None, optional(PlainValidator(quality.checked_evaluations))] = None
    """With quality models, the number of evaluations that each effort stands for."""
    baseline: Annotated[PerType | None, optional(per_type())] = None
    """With quality models, the quality of the worst outcome: a number, or one per provider type."""
    standard: Annotated[PerType | None, optional(per_type())] = None
    """With quality models, the quality of the best outcome: a number, or one per provider type."""
    quality_edges: Annotated[np.ndarray | None, optional(PlainValidator(quality.checked_edges))] = None
    """In place of those two: the qualities that part the outcomes, or a row of them per provider type."""
    shift_rate: Annotated[float, number(0, 1)] = 0.0
    """The chance, after each step, that one of the three traits below is drawn anew."""
    cost_drift: Annotated[Range | Literal[False], span(1e-12, can_be_off=True)] = False
    """The range of a hidden factor on every cost."""
    effectiveness_drift: Annotated[Range | Literal[False], span(0, 1, can_be_off=True)] = False
    """The range of a hidden factor on what effort achieves: at 0.5, full effort does what half of it did."""
    offset_drift: Annotated[Range | Literal[False], span(-LARGEST, can_be_off=True)] = False
    """The range of a hidden amount that is added to offset."""
    turnout: Annotated[Ladder, span(0, 1, can_be_off=True)] = False
    """The lowest and highest share of providers who are present. It rises while the job pays, and falls otherwise."""
    fatigue: Annotated[Ladder, span(1e-12, can_be_off=True)] = False
    """The lowest and highest factor that tiredness puts on every cost. It rises with effort, and falls with rest."""
    rungs: Annotated[int, count(2, MAX_RUNGS)] = 5
    """The number of values that turnout and fatigue each take."""
    pace: Annotated[float, number(1e-6, 0.5)] = 0.2
    """How quickly turnout and fatigue move: the most that the chance of a move can be, for each, in a step."""
    outcome_values: Annotated[tuple[float, ...] | None, optional(PlainValidator(tables.checked_outcome_values))] = None
    """What each outcome is worth to the principal, never falling. With None, they go from 0 to 1 in even steps."""
    monotone: Annotated[bool, PlainValidator(switch)] = True
    """Whether a better outcome must never be paid less."""
    ties: Literal["lowest", "principal"] = "lowest"
    """A provider who is indifferent takes the "lowest" effort, or the one that earns the "principal" most."""
    arrivals: Annotated[int | None, optional(count(1, MAX_PROVIDERS))] = None
    """The number of providers who are drawn, with replacement, to play each round. With None, all play."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], folder: Path = Path()) -> Self:
        """Check `given`, whose paths are relative to `folder`. A `ValueError` names the argument that is wrong."""
        try:
            return cls.model_validate(dict(given), context={"folder": folder})
        except ValidationError as error:
            raise ValueError(one_line(error, "argument", cls.model_fields)) from None

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.outcomes, self.incentive_range, self.resolution, self.monotone)

    @property
    def incentives(self) -> np.ndarray:
        return self.grid.incentives

    @property
    def values(self) -> np.ndarray:
        """What each outcome is worth."""
        return even_outcomes(self.outcomes) if self.outcome_values is None else np.array(self.outcome_values)

    @property
    def edges(self) -> np.ndarray | None:
        """Types x (outcomes - 1): the qualities that part the outcomes, if those come from quality."""
        if not self.quality_models:
            return None
        if self.quality_edges is not None:
            return np.broadcast_to(self.quality_edges, (self.types, self.outcomes - 1))
        return quality.even_edges(self.quality_models, self.baseline, self.standard, self.outcomes)

    @property
    def round_size(self) -> int:
        """The number of providers that a round's shares and reward are means over."""
        return self.arrivals or self.providers

    @property
    def signed_payment(self) -> bool:
        return self.payment == "signed"

    @property
    def stakes(self) -> float:
        """No provider earns or loses the principal more than this in a round."""
        return float(self.outcome_weight * np.abs(self.values).max() + self.cost_weight * self.grid.largest)

    @property
    def has_ladders(self) -> bool:
        return bool(self.turnout or self.fatigue)

    @property
    def types(self) -> int:
        return max(self._entries_per_type().values(), default=1)

    def resolved(self) -> dict[str, Any]:
        """Every argument in force, defaults included: `parse` makes the same market of it."""
        return {name: getattr(self, name) for name in Arguments.model_fields if self._is_in_force(name)}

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
    def _apply_preset(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        return preset_defaults(given, info) | given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        self._refuse_contradictions()
        self._check_types()
        self._take_sizes_from_tables()
        self._check_money()
        if self.quality_models:
            efforts = self.efforts if "efforts" in self.model_fields_set else None
            evaluations = quality.settled_evaluations(self.quality_models, self.evaluations, efforts)
            self.__dict__.update(evaluations=evaluations, efforts=len(evaluations))
            _ = self.edges  # Working them out checks them.
        return self

    def _is_given(self, name: str) -> bool:
        return name in self.model_fields_set and is_on(getattr(self, name))

    def _is_in_force(self, name: str) -> bool:
        value = getattr(self, name)
        if not is_on(value):  # That needs saying only where it might be taken to be on.
            return value is False or name in PRESETS[self.preset]
        if name in ("rungs", "pace"):
            return self.has_ladders
        return not any(getattr(self, other) is not None and name in names for other, names in REPLACES.items())

    def _refuse_contradictions(self) -> None:
        for name, replaced in REPLACES.items():
            for other in replaced:
                if self._is_given(name) and self._is_given(other):
                    raise ValueError(f"{name} leaves no use for {other}: leave one out")
        for name in ("evaluations", "baseline", "standard", "quality_edges"):
            if self._is_given(name) and not self.quality_models:
                raise ValueError(f"{name} has no use without quality_models")
        for name in ("rungs", "pace"):
            if self._is_given(name) and not self.has_ladders:
                raise ValueError(f"{name} has no use without a ladder: give a range for {' or '.join(LADDERS)}")
        if self.shift_rate > 0 and not any(map(self._is_given, TRAITS)):
            raise ValueError(f"shift_rate has no trait to shift: give a range for one of {', '.join(TRAITS)}")

    def _check_money(self) -> None:
        if self.grid.largest > 1 and self.utility is None and not self._is_given("sensitivity"):
            raise ValueError(
                f"incentive_range reaches {self.grid.largest:g}, but the default sigmoid is flat beyond 1: pass "
                f'utility="linear", or a sensitivity such as {self.sensitivity / self.grid.largest:.3g}'  # type: ignore[operator]
            )

    def _entries_per_type(self) -> dict[str, int]:
        lists = ("sensitivity", "offset", "baseline", "standard", "quality_models")
        entries = {name: len(value) for name in lists if isinstance(value := getattr(self, name), tuple)}
        for name, dimensions in (("utility", 2), ("outcome_probs", 3), ("quality_edges", 2)):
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
        given = {name: getattr(self, name) for name in self.model_fields_set}
        for size, most in zip(SIZES, (MAX_PROVIDERS, MAX_EFFORTS, MAX_OUTCOMES), strict=True):
            found = sizes_given(size, given)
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
