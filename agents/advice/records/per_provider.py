"""A history with a row for each provider and round: the round, the outcome that was reached, and what it paid."""

import numpy as np

from incentive_env.agents.advice.records.amounts import amounts
from incentive_env.agents.advice.records.order import first_rows_of, round_numbers
from incentive_env.agents.advice.records.sheet import Column, Sheet, plain
from incentive_env.agents.advice.scheme import COLUMNS, Scheme
from incentive_env.agents.surrogate.learner import MAX_OUTCOMES


def read_per_provider(sheet: Sheet, scheme: Scheme) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Schedules, counts, a row of each round, and the last round's label."""
    labels, reached, paid = (_column(sheet, scheme, role) for role in COLUMNS)
    if not len(labels.codes):
        return np.empty((0, 0)), np.empty((0, 1)), np.empty(0, np.int64), ""
    rounds = round_numbers(labels, scheme.dates)
    names = scheme.names or _numbered_outcomes(reached, scheme)
    outcomes = _outcomes(reached, names, scheme.declined)
    shape, cells = (int(rounds.max()) + 1, len(names) + 1), rounds * (len(names) + 1)
    cells += outcomes
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)

    if counts[:, -1].any():
        took_part = outcomes < len(names)
        paid, cells = paid.rows(took_part), cells[took_part]
    schedules = _schedules(paid, amounts(paid, sheet.separator, scheme.unit), cells, shape, names)

    first_rows = first_rows_of(rounds, shape[0])
    _take_stated(schedules, scheme, labels, rounds)
    unknown = _fill_from_like_rounds(schedules)
    if unknown is not None:
        row, outcome, cause = first_rows[unknown[0]], unknown[1], unknown[2]
        label = labels.texts[labels.codes[row]]
        example = ", ".join("?" if np.isnan(amount) else f"{amount:.12g}" for amount in schedules[unknown[0]])
        raise sheet.places.error(
            row,
            f"nobody reached {names[outcome]!r} in the round {label!r}, and {cause}: "
            f'give that round\'s pay in the scheme, under [schedules], as "{label}" = [{example}]',
        )
    return schedules, counts, first_rows, labels.texts[labels.codes[first_rows[-1]]]


def _column(sheet: Sheet, scheme: Scheme, role: str) -> Column:
    name = scheme.columns.get(role, role)
    place = sheet.find(name)
    if place is None:
        cause = f"the header has no column {name!r}, only {', '.join(map(repr, sheet.header[:12]))}"
        raise sheet.error(f"{cause}: say which is the {role} under [columns] in the scheme")
    return sheet.column(place)


def _numbered_outcomes(reached: Column, scheme: Scheme) -> tuple[str, ...]:
    """Outcomes need no names in the scheme if the records number them, and every one is reached."""
    found = {_plain_outcome(text) for text in reached.texts} - {plain(scheme.declined)}
    stated = scheme.outcomes or min(len(scheme.outcome_values or found), MAX_OUTCOMES)
    for first in (0, 1):
        names = tuple(str(first + outcome) for outcome in range(stated))
        if found == set(names):
            return names
    example = ", ".join(f'"{text[:20]}"' for text in reached.texts[:8])
    cause = f"the order of the outcomes in {reached.name!r} is unknown"
    raise reached.places.error(0, f"{cause}: list them in the scheme, worst first, as outcomes = [{example}]")


def _outcomes(reached: Column, names: tuple[str, ...], declined: str) -> np.ndarray:
    """Each row's outcome. Those who declined come after the last."""
    exact = {declined: len(names)} | {name: outcome for outcome, name in enumerate(names)}
    keys = [_plain_outcome(name) for name in exact]
    loose = {key: outcome for key, outcome in zip(keys, exact.values(), strict=True) if keys.count(key) == 1}
    outcomes = np.array([exact.get(text, loose.get(_plain_outcome(text), -1)) for text in reached.texts])[reached.codes]
    if outcomes.min() < 0:
        row = int(outcomes.argmin())
        text = reached.texts[reached.codes[row]][:40]
        fix = f"write one of {', '.join(map(repr, exact))}"
        if text:
            fault = f"holds the unknown outcome {text!r}: {fix}, or change outcomes in the scheme"
        else:
            fault = f"is empty: delete the row if it is a total or a note, or else {fix}"
        raise reached.places.error(row, f"{reached.name!r} {fault}")
    return outcomes


def _plain_outcome(text: str) -> str:
    """Spreadsheets put an apostrophe before text that looks like a formula, and pandas may save 2 as 2.0."""
    return plain(text).removeprefix("'").removesuffix(".0")


def _schedules(
    paid: Column, pay: np.ndarray, cells: np.ndarray, shape: tuple[int, int], names: tuple[str, ...]
) -> np.ndarray:
    """Rounds x outcomes, with NaN where nobody was paid. `cells` are each row's place in a table of that `shape`."""
    schedules = np.full(shape[0] * shape[1], np.nan)
    schedules[cells] = pay
    if not np.array_equal(schedules.take(cells), pay):
        row = int(np.argmax(pay != pay[first_rows_of(cells, len(schedules))[cells]]))
        first = int(np.argmax(cells == cells[row]))
        here, there = (paid.texts[paid.codes[each]] for each in (row, first))
        cause = (
            f"{names[cells[row] % shape[1]]!r} is paid {here}, but {there} on {paid.places.of(first)} in the same round"
        )
        raise paid.places.error(row, f"{cause}: correct one, or keep a history for each group that has its own pay")
    return schedules.reshape(shape)[:, :-1].copy()


def _take_stated(schedules: np.ndarray, scheme: Scheme, labels: Column, rounds: np.ndarray) -> None:
    """Put in the schedules that the scheme gives for some rounds."""
    for label, stated in scheme.schedules.items():
        if label not in labels.texts:
            raise ValueError(f"{labels.places.source}it has no round {label!r}, which the scheme has under [schedules]")
        row = int(np.argmax(labels.codes == labels.texts.index(label)))
        paid = schedules[rounds[row]]
        if len(stated) != len(paid) or not np.array_equal(np.where(np.isnan(paid), stated, paid), stated):
            cause = f"the round {label!r} paid {paid.tolist()}, but the scheme has {stated} under [schedules]"
            raise labels.places.error(row, f"{cause}: correct one")
        paid[:] = stated


def _fill_from_like_rounds(schedules: np.ndarray) -> tuple[int, int, str] | None:
    """Fill each NaN from the rounds that paid the same for all the outcomes that its round reached.

    Returns the round, the outcome and the cause, where that fails.
    """
    gaps = np.isnan(schedules)
    # Rounds with few gaps go first, since once whole they can settle others.
    for gap in sorted(np.unique(gaps[gaps.any(axis=1)], axis=0), key=np.count_nonzero):
        groups = np.unique(np.nan_to_num(schedules[:, ~gap], nan=np.inf), axis=0, return_inverse=True)[1].ravel()
        lowest, highest = np.full((2, groups.max() + 1, schedules.shape[1]), np.nan)
        np.fmin.at(lowest, groups, schedules)
        np.fmax.at(highest, groups, schedules)
        rounds = np.flatnonzero((gaps == gap).all(axis=1))
        low, high = lowest[groups[rounds]], highest[groups[rounds]]
        if (low != high).any():
            round_, outcome = np.argwhere(low != high)[0]
            amounts_seen = f"{low[round_, outcome]:.12g} and {high[round_, outcome]:.12g}"
            cause = f"the rounds that match its other pay differ there ({amounts_seen})"
            return (
                rounds[round_],
                outcome,
                "no round matches its other pay" if np.isnan(low[round_, outcome]) else cause,
            )
        schedules[rounds] = low
    return None
