"""A CSV file or a data frame as named columns, each of which holds a few distinct texts many times."""

import os
import unicodedata
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from incentive_env.support.cells import read_cells
from incentive_env.support.storage import StrPath

if TYPE_CHECKING:
    import pandas as pd

_LARGE_FILE_BYTES, _GLIMPSE_ROWS = 10**6, 100
_LOOKALIKES = str.maketrans({"–": "-", "—": "-", "−": "-", "‐": "-", "≤": "<=", "≥": ">=", "’": "'", "_": None})


def plain(name: str) -> str:
    """A name, less what people type in different ways: letter case, spaces, and kinds of dash."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().translate(_LOOKALIKES).split())


class Places(NamedTuple):
    """Where some rows stand in their source."""

    form: str  # with {} for the number
    numbers: np.ndarray
    source: str = ""  # the file, if there is one

    def of(self, row: int) -> str:
        return self.form.format(self.numbers[row])

    def error(self, row: int, cause: Any) -> ValueError:
        return ValueError(f"{self.source}{self.of(row)}: {cause}")

    def rows(self, kept: np.ndarray | slice) -> "Places":
        return Places(self.form, self.numbers[kept], self.source)

    @classmethod
    def counted(cls, rows: int) -> "Places":
        return cls("row {} (counting from 0)", np.arange(rows))


@dataclass(frozen=True)
class Column:
    name: str
    texts: list[str]  # each distinct cell
    codes: np.ndarray  # which of them each row holds
    places: Places

    def error(self, text: int, cause: str) -> ValueError:
        """About the first row that holds one of the texts."""
        return self.places.error(int(np.argmax(self.codes == text)), cause)

    def rows(self, kept: np.ndarray) -> "Column":
        return Column.of(self.name, self.texts, self.codes[kept], self.places.rows(kept))

    @classmethod
    def of(cls, name: str, texts: Any, codes: np.ndarray, places: Places) -> "Column":
        """With only the texts that some row holds."""
        used, codes = np.zeros(len(texts), bool), codes.astype(np.intp)
        used[codes] = True
        (np.cumsum(used) - 1).take(codes, out=codes, mode="clip")  # In this mode, NumPy makes no copy.
        return cls(name, np.asarray(texts, object)[used].tolist(), codes, places)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    body: "pd.DataFrame"
    places: Places
    separator: str = ","
    header_line: int = 0

    @classmethod
    def of(cls, source: Any) -> Self:
        if isinstance(source, str | os.PathLike):
            numbers = _large_table_of_numbers(source)
            if numbers is not None:
                places = Places("line {}", np.arange(2, len(numbers) + 2), f"{source}: ")
                return cls([name.strip() for name in numbers.columns], numbers, places, header_line=1)
            cells = read_cells(source)
            places = Places("line {}", cells.index.to_numpy()[1:], f"{source}: ")
            return cls(cells.iloc[0].tolist(), cells.iloc[1:], places, cells.attrs["separator"], cells.index[0])
        if not is_frame(source):
            raise ValueError(
                f"a history is the path of a CSV file, or a pandas data frame, not {type(source).__name__}"
            )
        if any(name is not None and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        elif source.index.dtype.kind == "M" and "round" not in source.columns:  # dates
            source = source.reset_index(names="round")
        return cls([str(name).strip() for name in source.columns], source, Places.counted(len(source)))

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.places.source}{cause}")

    def find(self, name: str) -> int | None:
        found = [place for place, heading in enumerate(self.header) if plain(heading) == plain(name)]
        if len(found) > 1:
            raise self.error(f"the header has the column {name!r} twice: rename or delete one")
        return found[0] if found else None

    def numbers(self, place: int) -> np.ndarray | None:
        """A column that needs no reading, since it holds finite numbers already."""
        cells = self.body.iloc[:, place]
        is_plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf"
        return cells.to_numpy() if is_plain and np.isfinite(cells.to_numpy()).all() else None

    def column(self, place: int) -> Column:
        cells = self.body.iloc[:, place]
        if self.places.source and cells.dtype == "category":
            return Column.of(self.header[place], cells.cat.categories, cells.cat.codes.to_numpy(), self.places)
        codes, distinct = cells.factorize()
        texts = [*(text.strip() for text in distinct.astype(str)), ""]  # The last is for a missing value.
        return Column.of(self.header[place], texts, codes % len(texts), self.places)


def _large_table_of_numbers(path: StrPath) -> "pd.DataFrame | None":
    """A program's log, with plain numbers under a header. Read as text, it would take ten times as long."""
    import pandas as pd  # slow to import

    if os.path.getsize(path) < _LARGE_FILE_BYTES:
        return None
    for rows in (_GLIMPSE_ROWS, None):
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
                table = pd.read_csv(path, nrows=rows, na_filter=False, skip_blank_lines=False)
        except (ValueError, pd.errors.DtypeWarning):
            return None
        holds_numbers = len(table.columns) > 1 and all(dtype.kind in "if" for dtype in table.dtypes)
        if not holds_numbers or not isinstance(table.index, pd.RangeIndex):
            return None
    return table


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")
