"""Tables of numbers, read as spreadsheets, pandas, R and NumPy save them.

A header or an index made of numbers looks like data. It is set aside when the file shows what it is, and otherwise
the reader stops and says how to settle the matter.
"""

import csv
import io
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incentive_env.support.storage import StrPath

_DELIMITERS = "\t;,| "  # A comma is a decimal mark in a file that tabs or semicolons split, so it comes after them.
_LONG = 20  # In this many rows, a pattern is no coincidence.
_SAMPLE = 200  # Rows that are enough to show a file's habits.
_WHOLE = re.compile(r"\d+")
_MISSING = re.compile(r"|na|n/a|null|none|-|#[a-z/0]+[!?]?", re.IGNORECASE)
_FORMATTED = re.compile(r"\W{0,2}\d[\d.,'’\s]*\W*")  # 50%, $3, (1,200.50)
_SUMMARY = re.compile(r"(grand )?(total|sum|mean|average)s?:?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_INDEX_NAME = re.compile(
    r"|#|unnamed: [\d.]+|level_0|(.*[ _])?(id|index|idx|no\.?|nr\.?|number)"
    r"|row|path|run|trial|sample|seed|provider|effort|round|step|name|label",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """A file's numbers, without its title, header or index."""

    values: np.ndarray  # rows × columns, float64, all finite
    header: list[str] | None  # a name for each column of `values`
    lines: list[int]  # where each row stands in the file, counting from 1


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(path: StrPath) -> Table:
    """Read a CSV or `.npy` file. A `ValueError` names the file, the line and the cause."""
    try:
        table = _read_npy(Path(path)) if Path(path).suffix.lower() == ".npy" else _read_csv(Path(path))
        for row, column in np.argwhere(~np.isfinite(table.values))[:1]:
            raise ValueError(f"line {table.lines[row]} holds {table.values[row, column]}, not a finite number")
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    return table


def _read_npy(path: Path) -> Table:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"it is damaged, or is not a .npy file of numbers ({error})") from None
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise ValueError(f"it must hold a 2-d array of real numbers, not {values.dtype} of shape {values.shape}")
    return Table(np.array(values, dtype=np.float64), None, list(range(1, len(values) + 1)))


def _read_csv(path: Path) -> Table:
    try:
        text = path.read_text(encoding="utf-8-sig").removeprefix("# ")  # NumPy's mark for a header
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text: save it as 'CSV UTF-8'") from None
    delimiter = _find_delimiter(text)
    rows = _without_empty_columns(_without_titles(_split(text, delimiter)))
    if not rows:
        raise ValueError("it is empty")
    header = rows.pop(0).cells if _starts_with_header(rows) else None
    if header is not None and rows and len(header) == len(rows[0].cells) - 1 and _are_row_names(_first_column(rows)):
        header = ["", *header]  # R gives its row names no cell in the header.
    width = len(header or rows[0].cells)
    for row in rows:
        if len(row.cells) != width:
            raise ValueError(f"line {row.line} ends in column {len(row.cells)}, but the table has {width} columns")
        if _SUMMARY.fullmatch(row.cells[0]):
            raise ValueError(f"line {row.line} is a summary ({row.cells[0]!r}), not data: delete it")
    while width > 1 and _starts_with_index(rows, header):
        rows, header, width = [_Row(line, cells[1:]) for line, cells in rows], header and header[1:], width - 1
    if header and len(rows) > _LONG and _rises(rows[0].cells) and _has_decimals([r.cells for r in rows[1:_SAMPLE]]):
        del rows[0]  # The header's second row numbers the columns.
    return Table(_numbers(rows, delimiter).reshape(len(rows), width), header, [row.line for row in rows])


def _split(text: str, delimiter: str) -> list[_Row]:
    """The rows that hold anything, less their trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(_Row(reader.line_num, cells))
    return rows


def _find_delimiter(text: str) -> str:
    """The first delimiter that splits most lines, or failing that the last line."""
    sample = [line for line in text.split("\n", _SAMPLE)[:_SAMPLE] if line.strip(_DELIMITERS + '"')]
    for lines in (sample, sample[-1:]):
        for delimiter in _DELIMITERS:
            split = sum(sum(map(bool, row.cells)) > 1 for row in _split("\n".join(lines), delimiter))
            if split > len(lines) / 2 and (delimiter != " " or not any("," in line for line in sample[-1:])):
                return delimiter
    return ","


def _without_titles(rows: list[_Row]) -> list[_Row]:
    """Drop leading lines of text that are too short to be the header, and all but the last of stacked headers."""
    start = 0
    width = max((sum(map(bool, row.cells)) for row in rows[:_SAMPLE][-2:]), default=0)
    for row, following in pairwise(rows):
        filled = [cell for cell in row.cells if cell]
        short = len(filled) < width - 1 or len(row.cells) == 1 < width
        if not _is_text(filled[0]) or sum(not _is_text(cell) for cell in filled) > 1:
            break
        if not short and not all(_is_text(cell) for cell in following.cells if cell):
            break
        start += 1
    return rows[start:]


def _without_empty_columns(rows: list[_Row]) -> list[_Row]:
    """Drop the margin of a table that does not start in a sheet's first column."""
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [_Row(line, cells[margin:]) for line, cells in rows] if margin else rows


def _starts_with_header(rows: list[_Row]) -> bool:
    first, body = rows[0], rows[1 : _SAMPLE + 1]
    corner, names = first.cells[0], first.cells[1:]
    if all(_is_text(cell) for cell in names or [corner]):
        return not _is_number(corner) or len(names) > 1
    if not body or not all(_is_number(cell) for cell in names):
        return False  # Data with a fault, which is named when the numbers are read.
    if _is_number(corner):
        if all(len(row.cells) == len(first.cells) + 1 for row in body) and _counts(first.cells):
            return True
        return _numbers_are_header(first.line, first.cells, [row.cells for row in body])
    index, names = ([cell.removesuffix(".0") for cell in cells] for cells in (_first_column(body), names))
    if _INDEX_NAME.fullmatch(corner) or not any(map(_is_text, index)):
        if not _is_whole_or_text(index):
            return False
        if _counts(names) or (_INDEX_NAME.fullmatch(corner) and (corner or _are_row_names(index))):
            return True
    return _numbers_are_header(first.line, names, [row.cells[1:] for row in body])


def _numbers_are_header(line: int, cells: list[str], body: list[list[str]]) -> bool:
    """Whether a first row of numbers, such as pandas' 0, 1, 2, labels the columns."""
    long = len(body) >= _LONG
    doubtful = False
    if _rises(cells):
        stands_out = _has_decimals(body)
        if stands_out and (long or (_counts(cells) and len(cells) > 3)):
            return True
        doubtful = _counts(cells) or (stands_out and len(cells) > 2)
    if doubtful or _spans_unit(cells) or (long and _evenly_spaced(cells) and not any(map(_evenly_spaced, body))):
        raise ValueError(
            f"line {line} ({', '.join(cells[:4])}{', ...' * (len(cells) > 4)}) could be a header or data: "
            "if it is a header, delete it; if it is data, put a row of column names above it"
        )
    return False


def _starts_with_index(rows: list[_Row], header: list[str] | None) -> bool:
    column = _first_column(rows)
    if header is not None and _INDEX_NAME.fullmatch(header[0]):
        return _is_index_as_named(header[0], column)
    if rows and all(map(_is_text, column)):
        return True
    if len(rows) < 2 or not all(map(_WHOLE.fullmatch, column)) or len(set(column)) < len(column):
        return False
    stands_out, long = _has_decimals([row.cells[1:] for row in rows[:_SAMPLE]]), len(rows) >= _LONG
    named = header is not None and _is_text(header[0])
    if _counts(column) and long and (stands_out or named):
        return True
    if (long and stands_out) or (_counts(column) and (stands_out or (not named and len(rows) > 2))):
        raise ValueError(
            f"the first column ({', '.join(column[:3])}{', ...' * (len(column) > 3)}) could be an index or data: "
            f"if it is an index, delete it or head it 'index'; if it is data, write {column[0]} as {column[0]}.0"
        )
    return False


def _is_index_as_named(name: str, column: list[str]) -> bool:
    """Whether a first column that is headed like an index is one."""
    if name.lower() == "no" and len(column) > 1 and all(_is_number(c) and 0 <= _number(c) <= 1 for c in column):
        return False  # an outcome, as in "no, yes"
    if not name or _is_whole_or_text([cell.removesuffix(".0") for cell in column]) or _spans_unit(column, 2):
        return True
    if not all(map(_is_number, column)):
        return False  # A fault, which is named when the numbers are read.
    raise ValueError(
        f"the first column, {name!r}, could be an index or data: if it is an index, delete it; if it is data, rename it"
    )


def _numbers(rows: list[_Row], delimiter: str) -> np.ndarray:
    """Every cell as a float, with one decimal mark throughout."""
    commas = [(line, cell) for line, cells in rows for cell in cells if "," in cell and _is_number(cell)]
    if commas:
        line, cell = commas[0]
        points = any("." in cell for row in rows for cell in row.cells)
        if points or (delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas)):
            raise ValueError(
                f"line {line}: the comma in {cell!r} could mark decimals or thousands: "
                "save the numbers with decimal points and no thousands separators"
            )
    values = []
    for line, cells in rows:
        try:
            values.append(np.array([_number(cell) for cell in cells]))
        except ValueError:
            cell = next(cell for cell in cells if not _is_number(cell))
            cause = f"holds {cell[:40]!r}, which is not a plain number" if cell else "has an empty cell"
            raise ValueError(f"line {line} {cause}") from None
    return np.array(values, dtype=np.float64)


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def _is_text(cell: str) -> bool:
    """Whether a cell is a name: not a number, a number with a unit or separators, or a mark for a missing one."""
    return not (_is_number(cell) or _MISSING.fullmatch(cell) or _FORMATTED.fullmatch(cell))


def _first_column(rows: list[_Row]) -> list[str]:
    return [row.cells[0] for row in rows]


def _is_whole_or_text(cells: list[str]) -> bool:
    return all(_WHOLE.fullmatch(cell) or _is_text(cell) for cell in cells)


def _are_row_names(cells: list[str]) -> bool:
    """Whether the cells are labels, or whole numbers that tell the rows apart."""
    return all(map(_is_text, cells)) or (_is_whole_or_text(cells) and len(set(cells)) == len(cells))


def _counts(cells: list[str]) -> bool:
    """Whether the cells count up in ones from 0 or 1."""
    return cells[0] in ("0", "1") and cells == [str(int(cells[0]) + i) for i in range(len(cells))]


def _rises(cells: list[str]) -> bool:
    """Whether the cells are whole numbers, each above the last."""
    return len(cells) > 1 and all(map(_WHOLE.fullmatch, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))


def _evenly_spaced(cells: list[str]) -> bool:
    steps = np.diff([_number(cell) for cell in cells if _is_number(cell)])
    return len(steps) > 3 and steps[0] > 0 and np.allclose(steps, steps[0])


def _spans_unit(cells: list[str], fewest: int = 3) -> bool:
    """Whether the cells go from 0 to 1 in even steps, as the levels of effort and outcome do."""
    if len(cells) < fewest or not all(map(_is_number, cells)):
        return False
    return np.allclose([_number(cell) for cell in cells], np.linspace(0, 1, len(cells)), rtol=0, atol=0.007)


def _has_decimals(body: list[list[str]]) -> bool:
    """Whether whole numbers are so rare that a row or a column of them stands out."""
    whole = [bool(_WHOLE.fullmatch(cell.lstrip("-"))) for cells in body for cell in cells]
    return sum(whole) < 0.05 * len(whole)
