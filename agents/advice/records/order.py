"""The order of rounds, from their numbers or dates. Other labels keep the order of the file."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from incentive_env.agents.advice.records.numbered import LAST_WEEKS, by_one_number, numbered_times
from incentive_env.agents.advice.records.sheet import Column

_READINGS = {"month first": ("%m %d %Y", "%m %d %y"), "day first": ("%d %m %Y", "%d %m %y")}
_SURE_FORMS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%Y %m", "%m %Y", "%b %Y", "%Y %b")
_MONTH = re.compile(
    r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
)
_PART = re.compile(rf"{_MONTH.pattern}|\d+")
_BARE_DATE, _TO_SPACES = re.compile(r"\d+[-/.]\d+[-/.]\d+"), str.maketrans("-/.", "   ")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?(?:z|\s*[-+]\d\d:?\d\d)?")
_PART_OF_YEAR = re.compile(
    r"(?P<year>\d{4})\W*(?:w|q|wk|week) ?(?P<part>\d\d?)|(?:w|q|wk|week) ?(?P<part_first>\d\d?)\W+(?P<year_last>\d{4})"
)
_DOTTED_MONTH = re.compile(r"\d\d?\.(19|20)\d\d")  # 01.2026 is no decimal number.
_TOTAL = re.compile(r"(grand |sub-?)?totals?|sum|summe|gesamt|average", re.IGNORECASE)
_LEAP_YEAR = 366 * 24 * 3600  # seconds
_LONGEST_GAP = 100  # days between rounds that are labelled like Jan-26, on average, if 26 is to be a year


def round_numbers(column: Column, dates: str | None) -> np.ndarray:
    """For each row, its round's place in time, from 0. `dates` says which of a day and a month comes first."""
    if "" in column.texts:
        raise column.error(column.texts.index(""), f"{column.name!r} is empty: write the round, or delete the row")
    times = _numbers(column.texts)
    for text in np.flatnonzero(np.isnan(times)).tolist():
        if _TOTAL.fullmatch(column.texts[text].rstrip(": ")):
            raise column.error(text, f"{column.texts[text]!r} is no round: delete the row, as it sums up others")
    if np.isnan(times).mean() >= 0.5:
        times = _dates(column, dates)
    elif times.max() in LAST_WEEKS and times.min() >= 0:
        texts = np.argsort(first_rows_of(column.codes, len(times))).tolist()
        times[texts] = by_one_number(column, texts, times[texts])
    if np.isnan(times).all():
        times = numbered_times(column, first_rows_of(column.codes, len(times)))
    if np.isnan(times).any():
        times = _as_in_file(column, times)
    return np.unique(times, return_inverse=True)[1].take(column.codes)


def first_rows_of(codes: np.ndarray, count: int) -> np.ndarray:
    """The row at which each of `count` codes first stands."""
    changes = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    first_rows = np.full(count, len(codes))
    np.minimum.at(first_rows, codes[changes], changes)
    return first_rows


def _numbers(texts: list[str]) -> np.ndarray:
    import pandas as pd  # slow to import

    if all(map(_DOTTED_MONTH.fullmatch, texts)) or all(map(_BARE_DATE.fullmatch, texts)):
        return np.full(len(texts), np.nan)
    with suppress(ValueError):
        return np.array(texts, object).astype(np.float64)
    # 1,000 and 1.000 are both a thousand here, and 2,0 is 2.
    bare = [
        re.sub(r"[,.]00?$|[,.'\s](?=\d{3}$)", "", text) if re.fullmatch(r"\d+\D\d+", text) else text for text in texts
    ]
    return np.asarray(pd.to_numeric(bare, errors="coerce"), np.float64)


def _dates(column: Column, dates: str | None) -> np.ndarray:
    """Seconds, or NaN for what is no date. One reading serves the whole column."""
    days, clocks = zip(*map(_day_and_clock, column.texts), strict=True)
    readings = [_seconds(days, forms) for forms in _READINGS.values()]
    others = np.isnan(readings).all(axis=0)
    sure = _seconds(tuple(np.array(days, object)[others]), _SURE_FORMS)
    for seconds in readings:
        seconds[others] = sure
        seconds += clocks
    if dates is not None:
        chosen = readings[list(_READINGS).index(dates)]
        wrong = np.isnan(chosen) & ~np.isnan(readings).all(axis=0)
        if wrong.any():
            cause = f"{column.texts[wrong.argmax()]!r} is no date with the {dates}"
            raise column.error(int(wrong.argmax()), f"{cause}: correct it, or dates in the scheme")
        return chosen
    month_first, day_first = readings
    if np.isnan(readings).all():
        months = _short_months(column.texts)
        return _days_without_a_year(days) if np.isnan(months).all() else months
    if np.isnan(month_first).sum() != np.isnan(day_first).sum():
        return min(readings, key=lambda times: np.isnan(times).sum())
    ranks = [np.unique(times, return_inverse=True)[1] for times in readings]
    if (ranks[0] != ranks[1]).any():
        text = int(np.argmax((ranks[0] != ranks[1]) & (month_first != day_first)))
        cause = f"the date {column.texts[text]!r} can be read two ways, and the order of rounds depends on which"
        raise column.error(
            text, f'{cause}: put dates = "month first" or "day first" in the scheme, or write 2026-03-31'
        )
    return month_first


def _seconds(days: tuple[str, ...], forms: tuple[str, ...]) -> np.ndarray:
    """By the first of the forms that fits each day, or NaN."""
    import pandas as pd  # slow to import

    seconds, unread = np.full(len(days), np.nan), np.array(days, object)
    for form in forms:
        left = np.isnan(seconds)
        if left.any():
            dates = pd.to_datetime(unread[left], format=form, errors="coerce")
            seconds[left] = np.where(dates.isna(), np.nan, dates.to_numpy("datetime64[s]").astype(np.int64))
    return seconds


def _day_and_clock(text: str) -> tuple[str, float]:
    """A date's parts with spaces between, and its seconds past midnight. Words such as "week of" are passed over."""
    if _BARE_DATE.fullmatch(text):
        return text.translate(_TO_SPACES), 0
    text, clock = text.lower(), 0.0
    if match := _PART_OF_YEAR.fullmatch(text):  # Only the order matters, so a week or a quarter passes for a second.
        return f"{match['year'] or match['year_last']} 1 1", int(match["part"] or match["part_first"])
    if match := _TIME.search(text):
        hours = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
        text, clock = text.replace(match[0], " "), 3600 * hours + 60 * int(match[2]) + float(match[3] or 0)
    parts = [found[1] or found[0] for found in _PART.finditer(text)]
    has_other_words = re.search("[a-z]", _MONTH.sub("", text))
    return " ".join(parts) if len(parts) > 2 or not has_other_words else "", clock  # "2026 wave 5" names no month.


def _short_months(texts: list[str]) -> np.ndarray:
    """Spreadsheets save a month as Jan-26. Were that a day, the supposed years would lie far apart."""
    with suppress(ValueError):
        days = np.array([datetime.strptime(text, "%b-%y").toordinal() for text in texts], np.float64)
        if np.ptp(days) <= _LONGEST_GAP * len(days):
            return days
    return np.full(len(texts), np.nan)


def _days_without_a_year(days: tuple[str, ...]) -> np.ndarray:
    """Spreadsheets save a date as 22-Jun. If the days leave one long gap in the year, the rounds began after it."""
    seconds = _seconds(tuple(f"{day} 2000" for day in days), ("%d %b %Y", "%b %d %Y"))
    in_order = np.sort(seconds)
    gaps = np.diff(in_order, prepend=in_order[-1] - _LEAP_YEAR)
    if np.isnan(gaps).any() or (gaps > gaps.max() / 2).sum() > 1:
        return np.full(len(days), np.nan)
    return (seconds - in_order[gaps.argmax()]) % _LEAP_YEAR


def _as_in_file(column: Column, times: np.ndarray) -> np.ndarray:
    """The row at which each label first stands. Labels that do have an order must not go against it."""
    first_rows = first_rows_of(column.codes, len(times))
    in_file = times[np.argsort(first_rows)]
    if (np.diff(in_file[~np.isnan(in_file)]) < 0).any():
        text = int(np.isnan(times).argmax())
        cause = f"{column.texts[text][:40]!r} is not a number or a date like the other rounds', so its turn is unknown"
        raise column.error(text, f"{cause}: correct it, or delete the row")
    return first_rows
