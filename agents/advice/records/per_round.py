"""A history with a row for each round: `incentive_0`, `incentive_1`, ..., `count_0`, `count_1`, ... and `declined`."""

import re
from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.records.amounts import amounts
from incentive_env.agents.advice.records.numbered import LAST_WEEKS
from incentive_env.agents.advice.records.order import round_numbers
from incentive_env.agents.advice.records.sheet import Sheet, plain
from incentive_env.agents.advice.scheme import Scheme
from incentive_env.support.cells import is_number

LAYOUT = "name the columns incentive_0, incentive_1, ..., count_0, count_1, ... and, if any decline, declined"

_NUMBERED = re.compile(r"(incentive|count)[.-]*(\d+)")
_TIMES = ("round", "date", "day", "week", "month", "quarter", "year", "period", "step")
_LABELS = re.compile(
    r"|#|unnamed: [\d.]+|level_0|row|no\.?|(.*[ _])?(id|index|idx|name|label|notes?|comments?|remarks?)"
)


class Layout(NamedTuple):
    """Where the columns stand."""

    incentives: dict[int, int]  # by the outcome's number
    counts: dict[int, int]
    declined: int | None
    round: int | None
    others: list[int]


def layout_of(header: list[str], scheme: Scheme) -> Layout:
    """A column is headed by its outcome's number or name, as in `count_2` or `count >97%`."""
    found: dict[str, dict[int, int]] = {"incentive": {}, "count": {}, "declined": {}}
    known = {plain(kind + name): (kind, k) for kind in ("incentive", "count") for k, name in enumerate(scheme.names)}
    known |= dict.fromkeys(("declined", plain(scheme.declined)), ("declined", 0))
    others = []
    for place, heading in enumerate(header):
        match = _NUMBERED.fullmatch(plain(heading))
        kind, outcome = (match[1], int(match[2])) if match else known.get(plain(heading), ("", 0))
        if not kind:
            others.append(place)
        elif found[kind].setdefault(outcome, place) != place:
            raise ValueError(f"the header has the column {heading!r} twice: rename or delete one")
    time_names = [plain(scheme.columns.get("round", "round")), *_TIMES]
    times = [place for name in time_names for place in others if plain(header[place]) == name]
    others = [place for place in others if place not in times and not _LABELS.fullmatch(header[place].lower())]
    return Layout(found["incentive"], found["count"], found["declined"].get(0), times[0] if times else None, others)


def outcome_numbers(layout: Layout, kinds: tuple[str, ...] = ("incentive", "count")) -> range:
    """The outcomes as the header numbers them, each of which must have a column of each kind."""
    columns = {kind: layout.incentives if kind == "incentive" else layout.counts for kind in kinds}
    numbers = sorted({outcome for found in columns.values() for outcome in found})
    if len(numbers) < 2:
        raise ValueError(f"the header must have columns for two outcomes or more: {LAYOUT}")
    outcomes = range(min(numbers[0], 1), numbers[-1] + 1)  # People count from 0 or from 1.
    for outcome in outcomes:
        for kind, found in columns.items():
            if outcome not in found:
                raise ValueError(f"the header's columns do not match: {kind}_{outcome} is missing")
    return outcomes


def read_per_round(sheet: Sheet, scheme: Scheme) -> tuple[np.ndarray, np.ndarray, np.ndarray | slice, str]:
    """Schedules, counts, the row of each round, and the last round's label."""
    try:
        layout = layout_of(sheet.header, scheme)
        outcomes = outcome_numbers(layout)
    except ValueError as error:
        raise sheet.error(str(error)) from None
    round_column, others = layout.round, layout.others
    if round_column is None and others[:1] == [0] and not any(map(is_number, sheet.column(0).texts)):
        round_column, others = 0, others[1:]
    if others:  # It might be those who declined, under another name.
        raise sheet.error(f"the header has an unknown column {sheet.header[others[0]]!r}: {LAYOUT}")

    def column(place: int | None) -> np.ndarray:
        if place is None:
            return np.zeros(len(sheet.body))
        numbers = sheet.numbers(place)
        return amounts(sheet.column(place), sheet.separator, scheme.unit) if numbers is None else numbers

    rows = rows_in_order(sheet, round_column, scheme)
    schedules = np.array([column(layout.incentives[k]) for k in outcomes], np.float64).T
    counts = np.array([*(column(layout.counts[k]) for k in outcomes), column(layout.declined)], np.float64).T
    last_label = (
        "" if round_column is None or not len(counts) else str(sheet.body.iloc[:, round_column].iloc[rows].iloc[-1])
    )
    return schedules[rows], counts[rows], rows, last_label


def rows_in_order(sheet: Sheet, round_column: int | None, scheme: Scheme) -> np.ndarray | slice:
    """From the oldest round on."""
    if round_column is None or not len(sheet.body):
        return slice(None)
    times = sheet.numbers(round_column)
    # 1.2026 may be a month, and week 1 may follow week 52.
    if times is None or times.dtype.kind == "f" or times.max() in LAST_WEEKS:
        times = round_numbers(sheet.column(round_column), scheme.dates)
    if (times[1:] >= times[:-1]).all():
        return slice(None)
    return slice(None, None, -1) if (times[1:] < times[:-1]).all() else np.argsort(times, kind="stable")
