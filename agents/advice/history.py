"""Past rounds as users bring them, from Python or a CSV file, checked before any of them is learned."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.model.arguments import GRID_SLACK
from incentive_env.support.checks import named, real_array, whole_number
from incentive_env.support.spreadsheet import read_table
from incentive_env.support.storage import StrPath

_COLUMN = re.compile(r"(incentive|count)[ _.-]*(\d+)|declined")
_LAYOUT = "name the columns incentive_0, incentive_1, ..., count_0, count_1, ... and, if any decline, declined"


class History(NamedTuple):
    """A file's rounds, oldest first. Their values are checked when an `Advisor` is told of them."""

    schedules: np.ndarray  # (rounds, outcomes); a blank file has no columns either
    counts: np.ndarray  # (rounds, outcomes + 1), with those who declined last
    places: list[str]  # where each round stands in the file


def read_history(path: StrPath) -> History:
    """Read a CSV file whose columns are `incentive_0`, ..., `count_0`, ... and perhaps `declined`, in any order."""
    if not Path(path).read_bytes().decode("utf-8-sig", "replace").strip():
        return History(np.empty((0, 0)), np.empty((0, 1)), [])
    table = read_table(path)
    try:
        incentives, counts, declined = _columns(table.header)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    counts_and_declines = np.column_stack([table.values[:, counts], table.values[:, declined].sum(axis=1)])
    return History(table.values[:, incentives], counts_and_declines, [f"{path}: line {line}" for line in table.lines])


def checked_schedule(problem: Problem, schedule: Any) -> np.ndarray:
    """A schedule need not lie on the grid or within its range: the past may have had other rules."""
    form = f"{problem.outcomes} incentives, one per outcome"
    values = named("schedule", real_array, schedule, form, (1,))
    if len(values) != problem.outcomes:
        raise ValueError(f"schedule must be {form}, not {len(values)}")
    # A float32 copy of a schedule on the grid is that schedule.
    steps_per_unit = round(1 / problem.resolution)
    on_grid = np.rint(values * steps_per_unit) / steps_per_unit
    values = np.where(np.abs(values - on_grid) <= GRID_SLACK, on_grid, values)
    for outcome in np.flatnonzero(np.abs(values) > 1)[:1]:
        raise ValueError(
            f"schedule must stay within [-1, 1], but has {values[outcome]:g} at outcome {outcome}: "
            "divide every incentive by the largest that you could offer"
        )
    for outcome in np.flatnonzero(np.diff(values) < 0)[:1]:
        raise ValueError(
            f"schedule must never fall, but goes from {values[outcome]:g} at outcome {outcome} "
            f"to {values[outcome + 1]:g} at outcome {outcome + 1}"
        )
    return values


def checked_counts(problem: Problem, counts: Any, declined: Any = None) -> np.ndarray:
    """The providers at each outcome, and last those who declined."""
    form = f"{problem.outcomes} numbers of providers, one per outcome, and perhaps last the number who declined"
    values = named("counts", real_array, counts, form, (1,))
    if len(values) == problem.outcomes:
        values = np.append(values, 0 if declined is None else named("declined", whole_number, declined, 0, 10**12))
    elif len(values) != problem.outcomes + 1:
        raise ValueError(f"counts must be {form}, not {len(values)}")
    elif declined is not None:
        raise ValueError("counts already ends with the number who declined: leave that out, or declined")
    for index in np.flatnonzero((values < 0) | (values != np.rint(values)))[:1]:
        what = "the number who declined" if index == problem.outcomes else f"the count at outcome {index}"
        cause = "is negative" if values[index] < 0 else "must be a whole number of providers, not a share"
        raise ValueError(f"{what} {cause}: {values[index]:g}")
    if not values.any():
        raise ValueError("counts are all 0, and a round needs a provider")
    return values.copy()


def checked_rounds(
    problem: Problem, schedules: Any, counts: Any, places: Iterable[str] | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Every round of two tables, or an error that names the first wrong row."""
    schedules, counts = _rows("schedules", schedules), _rows("counts", counts)
    if len(schedules) != len(counts):
        raise ValueError(f"schedules has {len(schedules)} rows and counts has {len(counts)}: each round needs both")
    places = places or (f"row {row} (counting from 0)" for row in range(len(counts)))
    rounds = []
    for place, schedule, row in zip(places, schedules, counts, strict=True):
        try:
            rounds.append((checked_schedule(problem, schedule), checked_counts(problem, row)))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    return rounds


def _rows(name: str, table: Any) -> list[Any]:
    try:
        return list(np.asarray(table) if hasattr(table, "columns") else table)  # A data frame iterates over columns.
    except TypeError:
        raise ValueError(f"{name} must be a table with a row for each round, not {table!r}") from None


def _columns(header: list[str] | None) -> tuple[list[int], list[int], list[int]]:
    """Where the incentives, the counts and the declines stand, each in the order of the outcomes."""
    if header is None:
        raise ValueError(f"it has no header: {_LAYOUT}")
    found: dict[str, dict[int, int]] = {"incentive": {}, "count": {}, "declined": {}}
    for column, name in enumerate(header):
        if name.lower() == "round":
            continue
        if not (match := _COLUMN.fullmatch(name.lower())):
            raise ValueError(f"the header has an unknown column {name!r}: {_LAYOUT}")
        if found[match[1] or "declined"].setdefault(int(match[2] or 0), column) != column:
            raise ValueError(f"the header has the column {name!r} twice")
    outcomes = sorted(found["incentive"].keys() | found["count"].keys())
    if len(outcomes) < 2:
        raise ValueError(f"the header must have columns for two outcomes or more: {_LAYOUT}")
    for outcome in range(min(outcomes[0], 1), outcomes[-1] + 1):  # People count from 0 or from 1.
        for kind in ("incentive", "count"):
            if outcome not in found[kind]:
                raise ValueError(f"the header's columns do not match: {kind}_{outcome} is missing")
    return (
        [found["incentive"][k] for k in outcomes],
        [found["count"][k] for k in outcomes],
        [*found["declined"].values()],
    )
