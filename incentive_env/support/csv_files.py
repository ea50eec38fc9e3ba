"""The CSV files that we write."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from incentive_env.support.storage import StrPath, write_whole

_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def csv_bytes(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """`rows` in UTF-8, under a header of the first one's keys."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(map(_cell, row))
        writer.writerow(map(_cell, row.values()))
    return text.getvalue().encode()


def write_csv(path: StrPath, rows: Iterable[Mapping[str, Any]]) -> None:
    write_whole(path, csv_bytes(rows))


def _cell(value: Any) -> Any:
    """NaN as a blank, and text in a form that no spreadsheet runs as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return "" if isinstance(value, float) and math.isnan(value) else value
