"""Tables of numbers, from a `.npy` file or from CSV as spreadsheets, pandas and NumPy save it.

Words decide what is data, by the rules in docs/quality-model.md. Patterns in the numbers never do: where they suggest
that a row or a column is not data after all, the reader stops and says how to settle the matter.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from incentive_env.support.cells import is_number, is_text, number, read_cells
from incentive_env.support.storage import StrPath

_LABEL_NAME = re.compile(
    r"#|unnamed: [\d.]+|level_0|(no|nr)\.|(.*[ _])?(id|index|idx|number|name|label|notes?|comments?|remarks?)"
    r"|.*[ _](no|nr)\.?|row|path|run|trial|sample|seed|provider|effort|round|step",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?<![a-z])((sub)?totals?|sum)(?![a-z])", re.IGNORECASE)
_AVERAGE = re.compile(r"(mean|average|avg)s?\W*", re.IGNORECASE)
_AMOUNT = re.compile(r"\W{0,2}\d[\d.,'’\s]*[^\d\s]*|\D{0,4}\d*[.,]\d+")  # 5 kg, USD 1.50, O.1
_WHOLE = re.compile(r"\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """A file's numbers, without its title, header, labels or notes."""

    values: np.ndarray  # rows × columns, float64, all finite
    header: list[str] | None  # a name for each column of `values`
    lines: list[int]  # where each row stands in the file, counting from 1


def read_table(path: StrPath) -> Table:
    """Read a CSV or `.npy` file. A `ValueError` names the file, the line and the cause."""
    cells = None if Path(path).suffix.lower() == ".npy" else read_cells(path, categorical=False)
    try:
        if cells is None:
            return _finite(_read_npy(path))
        return _table_of(cells.to_numpy(), cells.index.tolist(), cells.columns.tolist(), cells.attrs["separator"])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_npy(path: StrPath) -> Table:
    try:
        values = np.lib.format.open_memmap(Path(path), mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"it is damaged, or is not a .npy file of numbers ({error})") from None
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise ValueError(f"it must hold a 2-d array of real numbers, not {values.dtype} of shape {values.shape}")
    return Table(np.array(values, dtype=np.float64), None, list(range(1, len(values) + 1)))


def _finite(table: Table) -> Table:
    if not np.isfinite(table.values).all():
        row, column = np.argwhere(~np.isfinite(table.values))[0]
        raise ValueError(f"line {table.lines[row]} holds {table.values[row, column]}, not a finite number")
    return table


def _table_of(cells: np.ndarray, lines: list[int], places: list[int], separator: str) -> Table:
    """The table in a grid of text, whose rows stand on `lines` and whose columns at `places` in the file."""
    header = None
    if _starts_with_header(cells, lines[0]):
        header, cells, lines = cells[0].tolist(), cells[1:], lines[1:]
    data = _data_columns(cells, header, places)
    _check_no_gaps(cells, data, lines, places)
    _ask_about_row_labels(cells[:, : data[0] + 1], lines)
    names = header and [header[column] for column in data]
    table = _finite(Table(_numbers(cells[:, data], lines, separator), names, lines))
    if lines:
        if names is None or len(set(names)) < len(names):  # A name that repeats may be a header's upper row.
            _ask_about_first_row(cells[0, data].tolist(), table, labelled=names is None and len(data) < len(places))
        _ask_about_first_column(cells[:, data[0]].tolist(), table)
        _ask_about_totals(table)
    return table


def _starts_with_header(cells: np.ndarray, line: int) -> bool:
    """Whether the first row holds names only, or opens as a header does: with a name such as `id`, or with nothing."""
    corner, names = cells[0, 0], [cell for cell in cells[0] if cell]
    if all(map(is_text, names)) or _LABEL_NAME.fullmatch(corner):
        return True
    if corner:
        return False
    labels = cells[1:, 0].tolist()
    if all(map(is_text, labels)) or _counts(names) or _counts(labels) or _are_levels(labels) or _are_levels(names):
        return True
    raise ValueError(
        f"line {line} has an empty cell at its start, and could be a header or data: "
        "if it is a header, write 'id' there; if it is data, fill the cell"
    )


def _data_columns(body: np.ndarray, header: list[str] | None, places: list[int]) -> list[int]:
    """The columns that hold neither labels nor notes."""
    data: list[int] = []
    words = []
    for column, cells in enumerate(body.T):
        if header is not None and _is_named_as_labels(header, column, cells):
            continue
        if _holds_words(cells, first=column == 0):
            words.append(column)
        elif header is None or header[column]:
            data.append(column)
        else:
            raise ValueError(
                f"column {places[column]} has no name in the header: name it, or, if the header leaves out "
                "the row names as R does, start it with 'id'"
            )
    if not data:
        raise ValueError("it has no column of numbers")
    for column in words:
        if data[0] < column < data[-1]:
            raise ValueError(
                f"column {places[column]} ({_glimpse(body[:, column])}) holds words, between columns of numbers: "
                "if they are notes, head it 'notes'; if it is data, write numbers"
            )
    return data


def _is_named_as_labels(header: list[str], column: int, cells: np.ndarray) -> bool:
    name = header[column]
    if not name:
        return not any(header[:column])  # pandas gives an index no name.
    if not _LABEL_NAME.fullmatch(name) or header.count(name) > 1:
        return False
    if all(map(is_number, cells)) and any(number(cell) % 1 for cell in cells) and not _are_levels(cells.tolist()):
        raise ValueError(
            f"the column {name!r} ({_glimpse(cells)}) could be labels or data: "
            "if it is labels, delete it; if it is data, rename it"
        )
    return True


def _holds_words(cells: np.ndarray, first: bool) -> bool:
    """Whether a column has words and no number. Past the first column, where "2nd" is a label, "5 kg" is a number."""
    if any(map(is_number, cells)):
        return False
    return any(is_text(cell) and (first or not _AMOUNT.fullmatch(cell)) for cell in cells)


def _check_no_gaps(cells: np.ndarray, data: list[int], lines: list[int], places: list[int]) -> None:
    gaps = np.argwhere(cells[:, data] == "")
    if len(gaps):
        row, column = gaps[0, 0], data[gaps[0, 1]]
        cause = "has an empty cell" if any(cells[row, column:]) else f"ends in column {places[column - 1]}"
        raise ValueError(
            f"line {lines[row]} {cause}: fill column {places[column]}, delete the line, or head the column 'notes'"
        )


def _numbers(cells: np.ndarray, lines: list[int], separator: str) -> np.ndarray:
    """Every cell as a float, with one decimal mark throughout."""
    try:
        return cells.astype(np.float64)
    except ValueError:
        pass  # There is a decimal comma, or a fault to find.
    for line, row in zip(lines, cells, strict=True):
        for cell in row:
            if not is_number(cell):
                raise ValueError(
                    f"line {line} holds {cell[:40]!r}, which is not a plain number: correct it, delete the line, "
                    "or head its column 'id' or 'notes'"
                )
    commas = [(line, cell) for line, row in zip(lines, cells, strict=True) for cell in row if "," in cell]
    thousands = separator != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas)
    if commas and (thousands or any("." in cell for cell in cells.flat)):
        raise ValueError(
            f"line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals or thousands: "
            "save the numbers with decimal points and no thousands separators"
        )
    return np.vectorize(number, otypes=[np.float64])(cells)


def _ask_about_row_labels(cells: np.ndarray, lines: list[int]) -> None:
    """Stop at a row that its first `cells` mark as a summary, by a name or by the lack of one."""
    for labels in cells.T:
        if (row := _find_summary(labels.tolist())) is not None:
            raise ValueError(f"line {lines[row]} is a summary ({labels[row]!r}): delete it, or rename it if it is data")
        if len(labels) > 2 and all(labels[:-1]) and not labels[-1]:
            raise ValueError(f"line {lines[-1]} has no label: delete it if it is a total, or label it if it is data")


def _ask_about_first_row(first: list[str], table: Table, labelled: bool) -> None:
    """Stop at a first row of numbers that may be a header, such as pandas' 0, 1, 2 or hours of 10, 20, 40."""
    values = table.values
    if len(values) < 2 or len(first) < 2 or not (np.diff(values[0]) > 0).all():
        return
    whole = all(map(_WHOLE.fullmatch, first)) and len(first) > 2 and _mostly_fractions(values[1:])
    even = len(first) > 4 and _evenly_spaced(values[0]) and not _evenly_spaced(values[1])
    if labelled or whole or even or _counts(first) or _are_levels(first, 3):
        raise ValueError(
            f"line {table.lines[0]} ({_glimpse(first)}) could be a header or data: "
            "put a row of distinct names in its place if it is a header, or above it if it is data"
        )


def _ask_about_first_column(first: list[str], table: Table) -> None:
    """Stop at a first column that may number the rows."""
    values = table.values
    if min(values.shape) < 2 or not all(map(_WHOLE.fullmatch, first)) or len(set(first)) < len(first):
        return
    if np.isin(values, (0, 1)).all():  # certain outcomes
        return
    consecutive = np.ptp(values[:, 0]) == len(first) - 1
    if _counts(first) or (len(first) > 2 and (consecutive or _mostly_fractions(values[:, 1:]))):
        name = f", {table.header[0]!r}" if table.header else ""
        raise ValueError(
            f"the first column of numbers{name} ({_glimpse(first)}) could be labels or data: "
            f"if it is labels, delete it or head it 'id'; if it is data, write {first[0]} as {first[0]}.0"
        )


def _ask_about_totals(table: Table) -> None:
    """Stop at a column that is headed as a summary, and at a last row or column that sums the others."""
    names = table.header or []
    if (column := _find_summary(names)) is not None:
        raise ValueError(f"the column {names[column]!r} is a summary: delete it, or rename it if it is data")
    for what, values in (("the last column", table.values), (f"line {table.lines[-1]}", table.values.T)):
        parts = values[:, :-1]
        # Sums of two parts come by chance, as in costs of 1, 2 and 3.
        enough = (np.count_nonzero(parts, axis=1) > 2).sum() > 1
        if enough and np.allclose(parts.sum(axis=1), values[:, -1], rtol=1e-6, atol=0):
            raise ValueError(
                f"{what} is the sum of the others: "
                "if it is a total, delete it; if it is data, save the table as a .npy file"
            )


def _find_summary(names: list[str]) -> int | None:
    """Where a name stands that marks a total or a mean. An "average" between "poor" and "good" marks neither."""
    totals = [place for place, name in enumerate(names) if _TOTAL.search(name)]
    if 0 < len(totals) < len(names):
        return totals[0]
    return len(names) - 1 if names and _AVERAGE.fullmatch(names[-1]) else None


def _counts(cells: list[str]) -> bool:
    """Whether the cells count up in ones from 0 or 1."""
    return len(cells) > 1 and any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _are_levels(cells: list[str], fewest: int = 2) -> bool:
    """Whether the cells go from 0 to 1 in even steps, to two decimals, as the levels of effort and outcome do."""
    if len(cells) < fewest or not all(map(is_number, cells)):
        return False
    return np.allclose([number(cell) for cell in cells], np.linspace(0, 1, len(cells)), rtol=0, atol=0.007)


def _evenly_spaced(values: np.ndarray) -> bool:
    return np.allclose(np.diff(values), values[1] - values[0])


def _mostly_fractions(values: np.ndarray) -> bool:
    """Whether whole numbers are so rare that a row or a column of them stands out."""
    return bool(np.mean(values % 1 == 0) < 0.05)


def _glimpse(cells: np.ndarray | list[str]) -> str:
    return ", ".join(cell[:20] for cell in cells[:3]) + (", ..." if len(cells) > 3 else "")
