"""Rounds as they are told to an `Advisor`, checked before any of them is learned."""

from typing import Any

import numpy as np

from incentive_env.agents.advice.records.per_round import layout_of, outcome_numbers, rows_in_order
from incentive_env.agents.advice.records.sheet import Places, Sheet, is_frame, plain
from incentive_env.agents.advice.scheme import Scheme
from incentive_env.agents.problem import Problem
from incentive_env.support.checks import LARGEST, named, real_array, whole_number

_FLOAT32_ROUNDING = 1e-6


def checked_schedule(scheme: Scheme, problem: Problem, schedule: Any) -> np.ndarray:
    """A schedule need not lie on the grid or within its range: the past may have had other rules."""
    form = f"{problem.outcomes} incentives, one per outcome"
    values = named("schedule", real_array, _series_by_name(scheme, schedule, "incentive"), form, (1,))
    if len(values) != problem.outcomes:
        raise ValueError(f"schedule must be {form}, not {len(values)}")
    if _too_large(scheme, values).any():
        outcome = int(_too_large(scheme, values).argmax())
        raise ValueError(
            f"schedule must stay within [-1, 1], but has {values[outcome]:g} at {_outcome(scheme, outcome)}: "
            "to count in money, say what each outcome is worth with outcome_values"
        )
    if _falls(problem, values).any():
        outcome = int(_falls(problem, values).argmax())
        raise ValueError(
            f"schedule must never fall, but goes from {values[outcome]:g} at {_outcome(scheme, outcome)} to "
            f"{values[outcome + 1]:g} at {_outcome(scheme, outcome + 1)}: put the worst outcome first, "
            "or turn monotone off"
        )
    return values


def checked_counts(scheme: Scheme, problem: Problem, counts: Any, declined: Any = None) -> np.ndarray:
    """The providers at each outcome, and last those who declined."""
    form = f"{problem.outcomes} numbers of providers, one per outcome, and perhaps last the number who declined"
    values = named("counts", real_array, _series_by_name(scheme, counts, "count"), form, (1,))
    if len(values) == problem.outcomes:
        values = np.append(values, 0 if declined is None else named("declined", whole_number, declined, 0, 10**12))
    elif len(values) != problem.outcomes + 1:
        raise ValueError(f"counts must be {form}, not {len(values)}")
    elif declined is not None:
        raise ValueError("counts already ends with the number who declined: leave that out, or declined")
    if _not_counts(values).any():
        index = int(_not_counts(values).argmax())
        what = "the number who declined" if index == problem.outcomes else f"the count at {_outcome(scheme, index)}"
        cause = "is negative" if values[index] < 0 else "must be a whole number of providers, not a share"
        raise ValueError(f"{what} {cause}: {values[index]:g}")
    if not values.any():
        raise ValueError("counts are all 0, and a round needs a provider")
    return values


def checked_rounds(
    scheme: Scheme, problem: Problem, schedules: Any, counts: Any, places: Places | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Two tables with a row for each round, or an error that names the first wrong row."""
    order = _order_of_frames(scheme, schedules, counts)
    schedules, counts = _rows(scheme, "incentive", schedules), _rows(scheme, "count", counts)
    if len(schedules) != len(counts):
        raise ValueError(f"schedules has {len(schedules)} rows and counts has {len(counts)}: each round needs both")
    places = places or Places.counted(len(counts))
    all_schedules, all_counts = np.zeros((len(counts), problem.outcomes)), np.zeros((len(counts), problem.outcomes + 1))
    doubtful = np.ones(len(counts), bool)
    # Whole tables are screened at once, and only a row that may be wrong is checked by itself.
    if _is_table(schedules, problem.outcomes) and _is_table(counts, problem.outcomes, problem.outcomes + 1):
        all_schedules[:], all_counts[:, : counts.shape[1]] = schedules, counts
        faults = (_too_large(scheme, all_schedules), _falls(problem, all_schedules), _not_counts(all_counts))
        doubtful[:] = np.hstack(faults).any(axis=1) | ~all_counts.any(axis=1)
    for row in np.flatnonzero(doubtful):
        try:
            all_schedules[row] = checked_schedule(scheme, problem, schedules[row])
            all_counts[row] = checked_counts(scheme, problem, counts[row])
        except ValueError as error:
            raise places.error(int(row), error) from None
    return all_schedules[order], all_counts[order]


def _too_large(scheme: Scheme, schedules: np.ndarray) -> np.ndarray:
    return ~(np.abs(schedules) <= (LARGEST if scheme.in_money else 1 + _FLOAT32_ROUNDING))


def _falls(problem: Problem, schedules: np.ndarray) -> np.ndarray:
    return problem.monotone & (np.diff(schedules) < -_FLOAT32_ROUNDING * np.abs(schedules[..., 1:]))


def _not_counts(counts: np.ndarray) -> np.ndarray:
    return (counts < 0) | (counts > LARGEST) | (counts != np.rint(counts))


def _outcome(scheme: Scheme, outcome: int) -> str:
    return repr(scheme.names[outcome]) if scheme.names else f"outcome {outcome}"


def _is_table(rows: Any, *widths: int) -> bool:
    return isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf" and rows.ndim == 2 and rows.shape[1] in widths


def _rows(scheme: Scheme, kind: str, table: Any) -> Any:
    if is_frame(table):
        return np.array(table.iloc[:, _by_name(scheme, table.columns, kind)].to_numpy().tolist())
    try:
        return table if isinstance(table, np.ndarray) and table.ndim else list(table)
    except TypeError:
        name = "counts" if kind == "count" else "schedules"
        raise ValueError(f"{name} must be a table with a row for each round, not {table!r}") from None


def _series_by_name(scheme: Scheme, row: Any, kind: str) -> Any:
    is_series = hasattr(row, "iloc") and not is_frame(row)
    return row.iloc[_by_name(scheme, row.index, kind)].tolist() if is_series else row


def _by_name(scheme: Scheme, labels: Any, kind: str) -> list[int]:
    """Where a frame's incentives or counts stand. Labels that name no outcome keep their order."""
    header, names = [str(label).strip() for label in labels], [plain(name) for name in scheme.names]
    layout = layout_of([kind + label if plain(label) in names else label for label in header], scheme)
    found, declined = layout.incentives, []
    if kind == "count":
        found, declined = layout.counts, [] if layout.declined is None else [layout.declined]
    if not found:
        if layout.incentives or layout.counts:
            raise ValueError(f"the table of {kind}s has no {kind}_0: give the schedules first, and then the counts")
        unnamed = [place for place in range(len(header)) if place not in (layout.declined, layout.round)]
        if sorted(header[place] for place in unnamed) == sorted(map(str, range(len(unnamed)))):
            unnamed.sort(key=lambda place: int(header[place]))  # as value_counts() gives them, in any order
        return unnamed + declined
    if layout.others and kind == "count":  # It might be those who declined, under another name.
        raise ValueError(f"counts has an unknown column {header[layout.others[0]]!r}: drop it, or name it declined")
    return [found[outcome] for outcome in outcome_numbers(layout, (kind,))] + declined


def _order_of_frames(scheme: Scheme, *tables: Any) -> np.ndarray | slice:
    """The rows from the oldest on, if a frame says which round each is."""
    for sheet in map(Sheet.of, filter(is_frame, tables)):
        place = layout_of(sheet.header, scheme).round
        if place is not None:
            return rows_in_order(sheet, place, scheme)
    return slice(None)
