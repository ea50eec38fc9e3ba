"""The cells of a CSV file as text: the first stage of reading any table that a user has saved."""

import io
import re
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import TYPE_CHECKING

import numpy as np

from incentive_env.support.storage import StrPath

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = "\t;,|"  # A comma is a decimal mark in a file that tabs or semicolons split, so it comes after them.
_OPENING = 200  # Lines that are enough to show the separator, the titles and the width.
_QUOTED = re.compile(r'(?<![^\s;,|])"(?:[^"]|"")*"')
_MISSING = re.compile(r"|na|n/a|null|none|-|#[a-z/0]+[!?]?", re.IGNORECASE)
_FORMATTED = re.compile(r"\W{0,2}\d[\d.,;'’\s]*\W*")  # 50%, $3, (1,200.50)


def read_cells(path: StrPath, categorical: bool = True) -> "pd.DataFrame":
    """Every cell below the title, stripped of spaces, with "" for an empty one. Empty rows and columns are left out.

    A header is the first row, like any other. Rows are labelled by their line in the file and columns by their place
    in it, both counting from 1. Categorical columns suit cells that repeat, as dates and names do; otherwise cells are
    Python strings. `.attrs["separator"]` is the file's separator. A `ValueError` names the file and the cause.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: it is not UTF-8 text: save it as 'CSV UTF-8'") from None
    try:
        cells = _parse(text, categorical)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    filled = (cells != "").to_numpy(dtype=bool)
    rows = np.flatnonzero(filled.any(axis=1))
    opening = rows[:_OPENING]
    rows = rows[_count_titles(cells.iloc[opening].to_numpy().tolist(), opening) :]
    if not len(rows):
        raise ValueError(f"{path}: it is empty")
    return cells.iloc[rows, filled[rows[0] :].any(axis=0)]


def number(cell: str) -> float:
    """The value of a plain number, whose decimal mark may be a comma."""
    return float(cell.replace(",", ".").replace("−", "-"))


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return False
    return True


def is_text(cell: str) -> bool:
    """Whether a cell is words: not a number, a number with a symbol or separators, or a mark for a missing one."""
    return not (is_number(cell) or _MISSING.fullmatch(cell) or _FORMATTED.fullmatch(cell))


def _parse(text: str, categorical: bool) -> "pd.DataFrame":
    import pandas as pd  # It is slow to import, and most programs read no file.

    if "\0" in text:  # pandas would end the cell there.
        raise ValueError("it is not UTF-8 text: save it as 'CSV UTF-8'")
    text = text.removeprefix("# ")  # NumPy's mark for a header
    opening = re.findall(rf"\A\s*(?:.*\n?){{0,{_OPENING}}}", text)[0]
    lines = _QUOTED.sub(lambda quoted: "x" * (len(quoted[0]) > 2), opening).split("\n")
    separator = _find_separator([line for line in lines if line.strip(_SEPARATORS + " ")])
    width = 1 + max(line.count(separator) for line in lines)
    content = (separator * (width - 1) + '""\n' + text).encode()  # A line 0 makes pandas count rows as lines.
    read = partial(
        pd.read_csv,
        sep=separator,
        header=None,
        names=range(1, width + 1),
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,  # In chunks, pandas cuts a long row short if it is the first of its chunk.
    )
    try:
        # pandas sorts the categories that it reads, which is slow where nearly every cell is different.
        repeats = read(io.BytesIO(content), dtype=object, nrows=_OPENING).nunique() < 0.9 * _OPENING
        kinds = {column: "category" if categorical and repeats[column] else object for column in repeats.index}
        cells = read(io.BytesIO(content), dtype=kinds)
    except pd.errors.ParserError as error:
        raise ValueError(_parser_fault(str(error))) from None
    if '"' in text and len(cells) - 1 != text.count("\n") + (not text.endswith("\n")):  # Some cells span lines.
        breaks = sum(cells[column].str.count("\n").to_numpy() for column in cells)
        cells.index += np.cumsum(breaks) - breaks
    cells = cells.apply(_stripped_categories if categorical else _stripped)
    cells.attrs["separator"] = separator
    return cells


def _parser_fault(message: str) -> str:
    if long := re.search(r"in line (\d+), saw (\d+)", message):
        return f"line {int(long[1]) - 1} has {long[2]} cells, more than the lines above it: delete the extra ones"
    if unclosed := re.search(r"inside string starting at row (\d+)", message):
        return f"line {unclosed[1]} opens a quotation mark that is never closed"
    return message.strip()


def _stripped(column: "pd.Series") -> "pd.Series":
    return column.map(str.strip).astype(object)


def _stripped_categories(column: "pd.Series") -> "pd.Series":
    import pandas as pd

    if column.dtype == object:
        codes, texts = pd.factorize(column)
        column = pd.Series(pd.Categorical.from_codes(codes, texts), column.index)
    if all(text == text.strip() for text in column.cat.categories.tolist()):
        return column
    return _stripped_categories(_stripped(column))


def _find_separator(lines: list[str]) -> str:
    """The first separator that splits all lines alike; failing that, most lines; failing that, the last line."""
    counts = {separator: [line.count(separator) for line in lines] for separator in _SEPARATORS}
    alike = [separator for separator, each in counts.items() if len(set(each)) == 1 and each[0]]
    most = [separator for separator, each in counts.items() if np.count_nonzero(each) > len(lines) / 2]
    last = [separator for separator, each in counts.items() if any(each[-1:])]
    return [*alike, *most, *last, " "][0]


def _count_titles(rows: list[list[str]], lines: np.ndarray) -> int:
    """How many of the first rows are titles: words that stop short of the table's edge, or a line above its header."""
    filled = [[cell for cell in row if cell] for row in rows]
    ends = [int(np.flatnonzero([bool(cell) for cell in row])[-1]) for row in rows]
    edge = median_high(ends[len(ends) // 2 :] or [0])
    for row, cells in enumerate(filled[:-1]):
        words = all(map(is_text, cells))
        # A header may stop one column short, as it does above an unnamed column of notes.
        if words and ends[row] < (edge if len(cells) == 1 else edge - 1):
            continue
        header = next(later for later in range(row + 1, len(rows)) if ends[later] >= edge or later == len(rows) - 1)
        stands_apart = ends[row] < edge or lines[header] > lines[row] + 1
        if not ((words or len(cells) <= 2) and stands_apart and all(map(is_text, filled[header]))):
            return row
    return max(len(rows) - 1, 0)
