"""A table: its columns, a sample of its records, and then all of them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.io.cells import Grid, Row
from hyperood.io.headers import Profile
from hyperood.io.names import names_structure
from hyperood.io.numbers import NumberReader
from hyperood.io.sheets import arrow_text
from hyperood.io.sources import Source
from hyperood.io.values import filled_length, is_missing, is_number, mostly_numbers, plain

SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 8_000_000
_MARKS = "#%`"  # that may start a comment
_BLOCK_ROWS = 256  # few enough to be freed before the garbage collector looks at them
_BLOCK_CELLS = 200_000


class EmptyTable(ValueError):
    """A table has no records."""


class Table:
    """A table that can be read once. Each row is a record, the header or a counted skip.

    Args:
        source: The file.
        grid: Its cells.
        known: Names that mark a row as the header.
        fitted: A model's columns. Together they mark the header, even if they are numbers.

    Attributes:
        names: The header's cells, or None where there is no header.
        width: The number of columns.
        columns: Their positions, without those that the user asked to ignore.
        sample: The first records, each `width` cells.
        rows: Every record, as its line number and at least `width` cells.
        lines: After `read`, each record's line number.
        spaced: Whether cells are words with spaces between them.
        ids: The columns that the format says are ids.
    """

    def __init__(
        self, source: Source, grid: Grid, known: Collection[str] = (), fitted: Sequence[str] = ()
    ) -> None:
        self.source, self.spaced, self._arrow = source, grid.spaced, grid.arrow
        self.ids = grid.ids
        head = _head(grid.rows)
        filled = [row for row in head if row[1]]
        if not filled:
            raise EmptyTable(f"{source.name}: there are no records in it")
        self._profile = Profile([cells for _, cells in filled], grid.text, grid.spaced)
        start, names = 0, grid.names
        if not names and not grid.ids:
            start, names = self._profile.find_header(known, fitted)
        above = dict(filled[:start])
        self._header_line, self._header = above.popitem() if above and names else (0, [])
        self._titles = above
        self._last_name = self._header[-1] if self._header else None
        records = [
            cells
            for _, cells in filled[start:]
            if (cells[0][:1] not in _MARKS and cells[-1] != self._last_name)
            or not self._skip_reason(cells)
        ]
        if not records:
            raise EmptyTable(f"{source.name}: there are no records in it")
        self.width = self._profile.width
        if names is not None:
            lengths = set(map(filled_length, records))
            row_names = len({cells[0] for cells in records}) == len(records) > 1
            in_place = any(  # then the extra cell is free text, after the structure
                (self.spaced and column == 0) or any(map(names_structure, names[column:][:1]))
                for column in self._profile.structures
            )
            if row_names and lengths == {len(names) + 1} and not in_place:
                names = ["", *names]  # R writes no name above its row names
            self.width = max(filled_length(names), min(max(lengths), len(names)), 1)
            names = names[: self.width]
        self.columns = list(range(self.width))
        blanks = [""] * self.width
        self.sample = [(cells + blanks)[: self.width] for cells in records]
        self.rows = self._records(chain(head, grid.rows))
        self.lines: list[int] = []
        self._set_names(names)

    def take_header(self) -> None:
        """Make the first record the header, before any is read."""
        self._set_names(self.sample.pop(0))
        next(self.rows)

    def _set_names(self, names: list[str] | None) -> None:
        self.names = names
        self._values: dict[int, list[str]] = {}
        self._keys = [plain(name) for name in names or ()]
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names or ()):
            self._positions.setdefault(name, []).append(position)

    def name(self, column: int) -> str:
        """Return a column's name, or "column 3" if it has none of its own."""
        name = self.names[column] if self.names else ""
        return name if name and len(self._positions[name]) == 1 else f"column {column + 1}"

    def label(self, column: int) -> str:
        """Name a column in a message."""
        name = self.name(column)
        return repr(name) if name in self._positions else name

    def matches(self, name: str) -> list[int]:
        """Return the columns of this name or, failing that, of this name in another spelling."""
        if name and name in self._positions:
            return self._positions[name]
        if place := re.fullmatch(r"column (\d+)", name):
            column = int(place[1]) - 1
            if self.names and 0 <= column < self.width and self.name(column) == name:
                return [column]
        return [i for i, key in enumerate(self._keys) if key == plain(name) != ""]

    def column(self, name: str | int) -> int:
        """Return the position of the column that the user named, or numbered from 1."""
        name = str(name)
        found = self.matches(name)
        if not found and name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        if (column := self.only(found, f"{name!r}", "give its number")) is None:
            raise self.source.error(f"there is no column {name!r}; {self.describe()}")
        return column

    def find(self, names: Collection[str]) -> int | None:
        """Return the position of the column with one of these names, in any case and spacing."""
        wanted = set(map(plain, names))
        found = [i for i in self.columns if self._keys and self._keys[i] in wanted]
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
        if column not in self._values:
            self._values[column] = [r[column] for r in self.sample if not is_missing(r[column])]
        return self._values[column]

    def is_numeric(self, column: int) -> bool:
        """Whether a column is mostly numbers."""
        values = self.values(column)
        return mostly_numbers(values[:: len(values) // 20 + 1])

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
        if self._arrow and (found := self._read_arrow(self._arrow(), text, numbers)):
            return found
        texts: list[list[str]] = [[] for _ in text]
        blocks, reader = [np.empty((0, len(numbers)))], NumberReader()
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // self.width + 1)
        while block := list(islice(self.rows, size)):
            for line, cells in block:
                if len(cells) > self.width and (problem := self.overflow(cells)):
                    raise self.source.error(problem, line)
            self.lines += [line for line, _ in block]
            for column, collected in zip(text, texts, strict=True):
                collected += [cells[column] for _, cells in block]
            blocks.append(self._numbers(block, numbers, reader))
        reader.finish()
        return texts, np.concatenate(blocks)

    def arrow(self) -> Any:
        """Return the whole table in Arrow's form, or None if its format has none."""
        return self._arrow and self._arrow()

    def _numbers(
        self, block: list[Row], columns: Sequence[int], reader: NumberReader
    ) -> NDArray[np.float64]:
        def blame(position: int) -> ValueError:
            row, column = divmod(position, len(columns))
            return self.source.error(
                f"{cells[position][:60]!r} under {self.label(columns[column])} is not a finite "
                "number with one clear reading; write it as 1234.5, or remove the row or column",
                block[row][0],
            )

        cells = [row[column] for _, row in block for column in columns]
        return reader.read(cells, blame).reshape(len(block), len(columns))

    def _read_arrow(
        self, whole: Any, text: Sequence[int], numbers: Sequence[int]
    ) -> tuple[list[list[str]], NDArray[np.float64]] | None:
        """Take numbers as they are stored. Returns None if some are text, or not finite."""
        values = np.empty((len(whole), len(numbers)))
        for target, column in zip(values.T, numbers, strict=True):
            stored = whole.column(column).to_numpy()
            if stored.dtype.kind not in "biuf" or not np.isfinite(stored).all():
                return None
            target[:] = stored
        self.lines = list(range(1, len(whole) + 1))
        return [arrow_text(whole.column(column)) for column in text], values

    def _skip_reason(self, cells: list[str]) -> str:
        header = self._header
        if header and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            return "" if all(map(is_number, header)) else "repeated header"
        return "comment" if self._profile.is_comment(cells) else ""

    def _records(self, rows: Iterator[Row]) -> Iterator[Row]:
        skip, width, header_line = self.source.skip, self.width, self._header_line
        top = max([header_line, *self._titles])
        last_name = self._last_name
        blank: list[int] = []  # those that end the file are no lines of the table
        for row in rows:
            line, cells = row
            if not cells:
                if len(blank) > SAMPLE_ROWS:
                    skip("blank line", blank.pop(0))
                blank.append(line)
                continue
            while blank:
                skip("blank line", blank.pop(0))
            if line <= top:
                if line != header_line:
                    skip("comment" if self._profile.is_comment(cells) else "title line", line)
            elif (cells[0][:1] in _MARKS or cells[-1] == last_name) and (
                reason := self._skip_reason(cells)
            ):
                skip(reason, line)
            else:
                yield row if len(cells) >= width else (line, cells + [""] * (width - len(cells)))


def _head(rows: Iterator[Row]) -> list[Row]:
    """Take rows until there are enough that are neither blank nor marked as comments."""
    head: list[Row] = []
    count = length = 0
    for row in rows:
        head.append(row)
        count += bool(row[1]) and not row[1][0].startswith(("#", "%"))
        length += 100 + len("".join(row[1]))
        if count == SAMPLE_ROWS or (length > _SAMPLE_CHARACTERS and len(head) > 4):
            break
    return head
