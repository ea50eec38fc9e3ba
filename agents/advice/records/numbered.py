"""The order of rounds whose labels differ only in their numbers, such as `KW 12` or `H1 2026`.

Weeks, months and quarters start again each year, so their numbers alone may not give their order.
"""

import re
from collections import Counter

import numpy as np

from incentive_env.agents.advice.records.sheet import Column, plain

LAST_WEEKS = range(50, 54)
_LAST_OF_YEAR = (4, 12, 13, *LAST_WEEKS)  # quarters, months, periods of four weeks, and weeks
_NUMBER = re.compile(r"\d{1,15}")
_FIRST_YEAR, _LAST_YEAR = 1900, 2199


def numbered_times(column: Column, first_rows: np.ndarray) -> np.ndarray:
    """Each label's place in time, or NaN unless it is worded as most are. `first_rows` are where each first stands."""
    wordings = [plain(_NUMBER.sub("#", text)) for text in column.texts]
    usual, count = Counter(wordings).most_common(1)[0]
    times = np.full(len(wordings), np.nan)
    alike = [text for text in np.argsort(first_rows) if wordings[text] == usual]
    found = [_NUMBER.findall(column.texts[text]) for text in alike]
    if 2 * count <= len(wordings) or {len(each) for each in found} not in ({1}, {2}):
        return times
    numbers = np.array(found, np.int64)
    if numbers.shape[1] == 1:
        times[alike] = by_one_number(column, alike, numbers[:, 0])
    else:
        times[alike] = _by_two_numbers(column, alike, numbers)
    return times


def by_one_number(column: Column, texts: list[int], numbers: np.ndarray) -> np.ndarray:
    """Places in time for some of the column's `texts`, which come with their `numbers` in the file's order."""
    distinct, firsts, which = np.unique(numbers, return_index=True, return_inverse=True)
    in_file, gaps = numbers[np.sort(firsts)], np.diff(distinct, prepend=distinct[0])
    rises = np.diff(in_file) > 0
    ends_a_year = distinct[-1] in _LAST_OF_YEAR
    spans_new_year = ends_a_year and gaps.max() > distinct[-1] / 2  # as 1, 2, 51 and 52 may
    if (rises.all() or not rises.any()) and not spans_new_year:
        return numbers
    if (~rises).sum() == 1 and in_file[-1] < in_file[0]:  # 51, 52, 1
        # In a file that is sorted by provider, the first provider may just have joined late.
        if ends_a_year or np.count_nonzero(np.diff(column.codes)) < len(column.texts):
            return firsts[which]
    elif rises.sum() == 1 and in_file[-1] > in_file[0]:  # 2, 1, 52
        if ends_a_year and len(in_file) > 2:
            return -firsts[which]
    elif gaps.max() <= 2 or distinct[-1] > LAST_WEEKS[-1]:  # shuffled, with no gap that could be the rest of a year
        return numbers
    raise _in_doubt(column, texts[numbers.argmin()], texts[numbers.argmax()])


def _by_two_numbers(column: Column, texts: list[int], numbers: np.ndarray) -> np.ndarray:
    """A year counts first. Without one, the labels may count steadily up or down with either number first."""
    readings = [np.unique(pairs, axis=0, return_inverse=True)[1].ravel() for pairs in (numbers, numbers[:, ::-1])]
    are_years = ((numbers >= _FIRST_YEAR) & (numbers <= _LAST_YEAR)).all(axis=0)
    if are_years.any():
        return readings[are_years.argmax()]
    steady = [times for times in readings if (np.diff(times) > 0).all() or (np.diff(times) < 0).all()]
    if len(steady) == 2 and (steady[0] != steady[1]).any():
        raise _in_doubt(column, texts[0], texts[-1])
    return steady[0] if steady else np.full(len(texts), np.nan)


def _in_doubt(column: Column, text: int, other: int) -> ValueError:
    cause = f"the round {column.texts[text][:40]!r} could have come before or after {column.texts[other][:40]!r}"
    return column.error(text, f"{cause}: write the rounds with their year, as in 2026-W02, or as dates")
