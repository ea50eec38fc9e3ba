"""Past rounds from a CSV file or a data frame, with a row for each round or for each provider and round."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from incentive_env.agents.advice.records.per_provider import read_per_provider
from incentive_env.agents.advice.records.per_round import LAYOUT, layout_of, read_per_round
from incentive_env.agents.advice.records.sheet import Places, Sheet
from incentive_env.agents.advice.scheme import Scheme, read_scheme
from incentive_env.support.storage import StrPath

_BLANK_FILE_BYTES = 1000  # A longer file is not read twice just to see whether it is blank.


class History(NamedTuple):
    """Rounds, oldest first. Their values are checked when an `Advisor` is told of them."""

    schedules: np.ndarray  # (rounds, outcomes); a blank file has no columns either
    counts: np.ndarray  # (rounds, outcomes + 1), with those who declined last
    places: Places  # where each round stands in its source
    last_label: str = ""  # the last round's number or date, as it was written

    def __repr__(self) -> str:
        return f"History({len(self.counts):,} rounds, {self.schedules.shape[1]} outcomes)"


def read_history(source: Any, scheme: StrPath | Mapping[str, Any] | None = None) -> History:
    """Read the path of a CSV file, or a data frame. `scheme` is a scheme's TOML file, or a dict of its keys."""
    return history_of(
        source, Scheme.parse(read_scheme(scheme) if isinstance(scheme, str | os.PathLike) else scheme or {})
    )


def history_of(source: Any, scheme: Scheme) -> History:
    if isinstance(source, str | os.PathLike) and _is_blank(Path(source)):
        return History(np.empty((0, 0)), np.empty((0, 1)), Places.counted(0))
    sheet = Sheet.of(source)
    read = read_per_provider if _is_per_provider(sheet, scheme) else read_per_round
    schedules, counts, rows, last_label = read(sheet, scheme)
    return History(schedules, counts, sheet.places.rows(rows), last_label)


def _is_blank(path: Path) -> bool:
    is_short = path.is_file() and path.stat().st_size < _BLANK_FILE_BYTES
    return is_short and not path.read_text("utf-8-sig", "replace").strip()


def _is_per_provider(sheet: Sheet, scheme: Scheme) -> bool:
    if sheet.find(scheme.columns.get("outcome", "outcome")) is not None:
        return True
    try:
        layout = layout_of(sheet.header, scheme)
    except ValueError:
        return False  # The reader of that form says what is wrong.
    if layout.incentives or layout.counts:
        return False
    if any(sheet.find(name) is not None for name in scheme.columns.values()):
        return True
    first_row = f"line {sheet.header_line}" if sheet.places.source else "the data frame"
    headings = ", ".join(heading[:20] for heading in sheet.header[:6])
    raise sheet.error(
        f"{first_row} ({headings}) has no header of either form: for a row per round, {LAYOUT}; "
        "for a row per provider, give a scheme that names the round, outcome and incentive under [columns]"
    )
