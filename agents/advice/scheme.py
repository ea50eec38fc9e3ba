"""What a user says about a scheme: its outcomes, what they are worth, what may be offered, and how records name things.

A scheme's TOML file and `Advisor`'s arguments have the same keys.
"""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.learner import check_outcomes
from incentive_env.model.arguments import Arguments, Range
from incentive_env.model.fields import span
from incentive_env.support.checks import LARGEST, number, one_line, optional, unknown_name, unwrapped
from incentive_env.support.storage import StrPath

ENV_RULES = (
    "outcomes",
    "outcome_values",
    "incentive_range",
    "resolution",
    "monotone",
    "outcome_weight",
    "cost_weight",
    "payment",
)
COLUMNS = ("round", "outcome", "incentive")

_PLAIN_STEPS = (0.1, 0.05, 0.02, 0.01)
_ROUND_NUMBERS = (1, 2, 2.5, 5)
_STEPS_TO_LARGEST, _STEP_LATITUDE = 20, 2.5  # how many steps the largest pay is cut into, give or take that factor
_ROUNDING = 1e-4  # of a step


def _checked_outcomes(value: Any) -> Any:
    """Names as text. A number of outcomes is checked with the env's other arguments."""
    if not np.iterable(value) or isinstance(value, str):
        return value
    names = tuple(str(unwrapped(name)).strip() for name in value)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError(f"must be names that differ, and none empty, not {list(names)}")
    return names


def _checked_columns(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value.values()):
        raise ValueError(f'must give the names of columns, as in round = "Week", not {value!r}')
    for role in value:
        if role not in COLUMNS:
            raise ValueError(f"has an {unknown_name('key', role, COLUMNS)}")
    return dict(value)


class Extent(NamedTuple):
    """What the amounts on record say of those that could be offered."""

    deepest: float = 0  # fine, as a positive number
    highest: float = 0
    step: float = _PLAIN_STEPS[0]  # the coarsest of the usual steps that they all lie on, or else the finest

    def including(self, schedules: np.ndarray) -> "Extent":
        amounts = np.append(schedules, self.step)
        step = next((step for step in _PLAIN_STEPS if _lie_on(amounts, step)), _PLAIN_STEPS[-1])
        return Extent(-float(schedules.min(initial=-self.deepest)), float(schedules.max(initial=self.highest)), step)


class Scheme(BaseModel):
    """docs/advice.md explains each key. Those that are None are left to the env's defaults, or to the records."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    outcomes: Annotated[Any, PlainValidator(_checked_outcomes)] = None
    outcome_values: Any = None
    incentive_range: Annotated[Range | None, optional(span(-LARGEST))] = None
    resolution: Annotated[float | None, optional(number(1e-12))] = None
    monotone: Any = None
    outcome_weight: Any = None
    cost_weight: Any = None
    payment: Any = None
    budget: Annotated[float | None, optional(number(0))] = None
    unit: str = ""
    columns: Annotated[dict[str, str], PlainValidator(_checked_columns)] = {}
    declined: str = "declined"
    dates: Literal["month first", "day first"] | None = None
    schedules: dict[str, list[float]] = {}

    @classmethod
    def parse(cls, given: Mapping[str, Any], what: str = "key") -> Self:
        try:
            scheme = cls.model_validate(dict(given))
        except ValidationError as error:
            raise ValueError(one_line(error, what, cls.model_fields)) from None
        problem = scheme.problem(Extent())
        check_outcomes(problem)
        # As the env has checked them, they are plain numbers and tuples.
        checked = {name: getattr(problem, name) for name in ENV_RULES if getattr(scheme, name) is not None}
        return scheme.model_copy(update=checked | ({"outcomes": scheme.names} if scheme.names else {}))

    @property
    def names(self) -> tuple[str, ...]:
        """The outcomes' names, if they have any."""
        return self.outcomes if isinstance(self.outcomes, tuple) else ()

    @property
    def in_money(self) -> bool:
        """Whether amounts are in the user's own unit, and not in the env's, where the largest is 1."""
        reaches_past_1 = self.incentive_range is not None and np.abs(self.incentive_range).max() > 1
        return self.outcome_values is not None or bool(reaches_past_1)

    def problem(self, extent: Extent) -> Problem:
        """The rules in force, given the pay on record."""
        given = {name: value for name in ENV_RULES if (value := getattr(self, name)) is not None}
        if self.names:
            given["outcomes"] = len(self.names)
        if self.outcome_values is not None:
            given.setdefault("cost_weight", 1)
        if self.incentive_range is None:
            given |= self._grid_from(extent)
        elif self.resolution is None:
            given["resolution"] = self._step_for_range()
        # The utility plays no part here, but the env's default one allows no range past 1.
        return Problem.of(Arguments.parse(given | {"utility": "linear"}))

    def _grid_from(self, extent: Extent) -> dict[str, Any]:
        """No fine deeper than the deepest on record, and in money no bonus above the highest."""
        deepest, highest = extent.deepest, extent.highest if self.in_money else 1.0
        if self.resolution is not None:
            step = self.resolution
        elif self.in_money:
            step = round_step(highest or deepest or 1, np.array([deepest, highest]))
        else:
            step = extent.step
        down, up = (math.floor(end / step + _ROUNDING) for end in (deepest, highest))
        ends = (0 - down * step, up * step) if down or up else (0, step)
        return {"incentive_range": tuple(float(f"{end:.12g}") for end in ends), "resolution": step}

    def _step_for_range(self) -> float:
        ends = np.array(self.incentive_range)
        return round_step(np.abs(ends).max() or 1, ends) if self.in_money else Arguments().resolution


def read_scheme(path: StrPath) -> dict[str, Any]:
    """A scheme's TOML file, checked, as arguments for `Advisor`."""
    try:
        given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        Scheme.parse(given)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return given


def round_step(largest: float, ends: np.ndarray) -> float:
    """A round number near a twentieth of `largest`: if it can be, one on which the `ends` lie, or else `largest`."""
    aim = largest / _STEPS_TO_LARGEST
    power = math.floor(math.log10(aim))
    steps = [float(f"{digits}e{power + shift}") for digits in _ROUND_NUMBERS for shift in (-1, 0, 1)]
    near = [step for step in steps if aim / _STEP_LATITUDE <= step <= aim * _STEP_LATITUDE]
    return min(
        near,
        key=lambda step: (not _lie_on(ends, step), not _lie_on(np.array(largest), step), abs(math.log(step / aim))),
    )


def _lie_on(amounts: np.ndarray, step: float) -> bool:
    return bool((np.abs(amounts / step - np.rint(amounts / step)) <= _ROUNDING).all())
