"""Tables as people save them: find the header and the columns, then stream the rows."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from hyperood.io.cells import SPACES, Row, excel_sheets, find_delimiter, parquet_rows, text_rows
from hyperood.io.headers import (
    Layout,
    filled_length,
    find_header,
    is_missing,
    is_number,
    mostly_numbers,
    plain,
)
from hyperood.io.sources import PathLike, Source

SAMPLE_ROWS = 100
_BLOCK_CELLS = 200_000

HeaderFinder = Callable[[list[list[str]]], Layout]


class Table:
    """A table that can be read once.

    Attributes:
        names: The header's cells, or None where there is no header.
        width: The number of columns.
        sample: The first records, each `width` cells.
        rows: Every record, as its line number and at least `width` cells.
        spaced: Whether cells are words with spaces between them.
    """

    def __init__(
        self,
        source: Source,
        rows: Iterator[Row],
        find_header: HeaderFinder,
        spaced: bool = False,
        names: list[str] | None = None,
    ) -> None:
        head = list(islice(rows, SAMPLE_ROWS))
        if head and names is None:
            header, start = find_header([cells for _, cells in head])
            names, head = None if header is None else head[header][1], head[start:]
        if not head:
            raise source.error("there are no records in it")
        lengths = [filled_length(cells) for _, cells in head]
        self.width = max(lengths)
        if names is not None:
            row_names = len({cells[0] for _, cells in head}) == len(head) > 1
            if not spaced and row_names and set(lengths) == {len(names) + 1}:
                names = ["", *names]  # R writes no name above its row names
            self.width = max(filled_length(names), min(self.width, len(names)))
            names = names[: self.width]
        self.source, self.names, self.spaced = source, names, spaced
        self.sample = [self._padded(row)[1][: self.width] for row in head]
        self.rows: Iterator[Row] = map(self._padded, chain(head, rows))

    def label(self, column: int) -> str:
        """Name a column in a message."""
        names = self.names or [""] * self.width
        unique = names[column] and names.count(names[column]) == 1
        return repr(names[column]) if unique else f"column {column + 1}"

    def column(self, name: str | int) -> int:
        """Return the position of the column that the user named, or numbered from 1."""
        name, names = str(name), self.names or []
        found = [i for i, other in enumerate(names) if other == name]
        found = found or [i for i, other in enumerate(names) if plain(other) == plain(name) != ""]
        if not found and name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        if (column := self.only(found, f"{name!r}", "give its number")) is None:
            raise self.source.error(f"there is no column {name!r}; {self.describe()}")
        return column

    def find(self, names: Collection[str]) -> int | None:
        """Return the position of the column with one of these names, in any case and spacing."""
        wanted = set(map(plain, names))
        found = [i for i, name in enumerate(self.names or ()) if plain(name) in wanted]
        return self.only(found, "meant", "rename one")

    def only(self, columns: Sequence[int], role: str, remedy: str) -> int | None:
        """Return the one candidate for a role, or None. Several are an error that names them."""
        if len(columns) > 1:
            raise self.source.error(
                f"{' and '.join(map(self.label, columns[:8]))} could each be {role}; {remedy}"
            )
        return columns[0] if columns else None

    def describe(self) -> str:
        """List the columns, for a message."""
        if self.names is None:
            return f"it has no header, so columns go by number, 1 to {self.width}"
        return (
            f"its columns are {', '.join(map(repr, self.names[:20]))}{', ...' * (self.width > 20)}"
        )

    def values(self, column: int) -> list[str]:
        """Return the sample's cells in a column, without the missing ones."""
        return [row[column] for row in self.sample if not is_missing(row[column])]

    def numeric_columns(self) -> list[int]:
        """Return the columns that are mostly numbers."""
        return [column for column in range(self.width) if mostly_numbers(self.values(column))]

    def overflow(self, cells: list[str]) -> str:
        """Say why a row does not fit the columns, or return ""."""
        length = filled_length(cells)
        if length <= self.width:
            return ""
        return f"{length} cells for {self.width} columns; put quotes around text with a delimiter"

    def read(
        self, text: Sequence[int] = (), numbers: Sequence[int] = ()
    ) -> tuple[list[list[str]], NDArray[np.float64]]:
        """Read all the records.

        Returns:
            The cells of each `text` column, and the (n, len(numbers)) finite values of `numbers`.
        """
        texts: list[list[str]] = [[] for _ in text]
        blocks = []
        while block := list(islice(self.rows, _BLOCK_CELLS // self.width + 1)):
            for line, cells in block:
                if len(cells) > self.width and (problem := self.overflow(cells)):
                    raise self.source.error(problem, line)
            for column, collected in zip(text, texts, strict=True):
                collected += [cells[column] for _, cells in block]
            blocks.append(self._numbers(block, numbers))
        return texts, np.concatenate(blocks)

    def _numbers(self, block: list[Row], columns: Sequence[int]) -> NDArray[np.float64]:
        cells = [row[column] for _, row in block for column in columns]
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            values = self._local_numbers(cells)
        for position in np.flatnonzero(~np.isfinite(values))[:1]:
            row, column = divmod(position, len(columns))
            raise self.source.error(
                f"{cells[position]!r} under {self.label(columns[column])} is not a finite number "
                "with one clear reading; write it as 1234.5, or remove the row",
                block[row][0],
            )
        return values.reshape(len(block), len(columns))

    @staticmethod
    def _local_numbers(cells: list[str]) -> NDArray[np.float64]:
        """Read decimal commas, unless each could also separate thousands, as in 1,234."""
        marked = [cell for cell in cells if "," in cell]
        decimal = not any("." in cell for cell in cells) and not all(
            re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell) for cell in marked
        )
        table = str.maketrans("−,", "-." if decimal else "-,")
        cells = [cell.translate(table) for cell in cells]
        return np.array([float(c) if is_number(c) and "," not in c else np.nan for c in cells])

    def _padded(self, row: Row) -> Row:
        missing = self.width - len(row[1])
        return row if missing <= 0 else (row[0], row[1] + [""] * missing)


def read_table(
    path: PathLike, *, header_names: Collection[str] = (), format: str | None = None
) -> Table:
    """Open a delimited text file, an Excel workbook or a Parquet file.

    Args:
        path: The file, gzipped or not, or "-" for standard input.
        header_names: Names that mark a row as the header. Words above numbers also do.
        format: One of `FORMATS`, where the file's name does not tell.
    """
    return open_table(Source(path, format), partial(find_header, names=header_names))


def open_table(
    source: Source, find: HeaderFinder, usable: Callable[[Table], bool] = lambda t: t.width > 1
) -> Table:
    """Open a table. Of a workbook's sheets, take the only one that is `usable`."""
    if source.format == "parquet":
        names, rows = parquet_rows(source)
        return Table(source, rows, find, names=names)
    if source.format != "xlsx":
        delimiter = find_delimiter(source)
        return Table(source, text_rows(source, delimiter), find, spaced=delimiter == SPACES)
    tables = {}
    for title, rows in excel_sheets(source).items():
        head = list(islice(rows, SAMPLE_ROWS))
        if head and find([cells for _, cells in head])[1] < len(head):
            tables[title] = Table(source, chain(head, rows), find)
    if not tables:
        raise source.error("there are no records in it")
    titles = [title for title, table in tables.items() if usable(table)] or list(tables)[:1]
    if len(titles) > 1:
        raise source.error(
            f"sheets {' and '.join(map(repr, titles))} could each be meant; save one on its own"
        )
    return tables[titles[0]]
