"""Rows of cells from delimited text."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from hyperood.io.sources import MAX_LINE_LENGTH, Source
from hyperood.io.values import is_missing, is_number, looks_like_structure

Row = tuple[int, list[str]]  # the line number, and the cells; none for a blank line

_SPACES = " "
_DELIMITERS = "\t;,|"  # in order of preference, since a comma may be a decimal mark
_MAX_CELL_LINES = 10_000
# Quoted text, the tail of a CXSMILES, a dictionary and an InChI may each hold any delimiter.
_PROTECTED = re.compile(
    r'(?<![^\n\t;,|])"(?:[^"]++|"")*+"(?![^\n\t;,|])|"[^"\n]*"'
    r"| \|[^\s|][^|\n]*\||\{[^{}\n]*\}|(?<![^\n\t; ])InChI=\S+"
)
_REMARK = re.compile(r"[#%]+\s")
_WORD = re.compile(r'"([^"]*)"(?![^ \t])|(\{.*\}$|[^ \t]+(?: \|[^\s|][^|]*\|)?)')
_SPACED_DECIMALS = re.compile(r"(?:[^\s,]+ +)*-?\d+,\d+(?: +-?\d+(?:,\d+)?)+\s*|[^\s,]+ +-?\d+,\d+")


def _own_csv_module() -> Any:
    """Load the csv parser anew, since its limit on a cell's length is shared by all who use it."""
    spec: Any = find_spec("_csv")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE_LENGTH)
    return module


_csv = _own_csv_module()


class Grid(NamedTuple):
    """The cells of a table, with its header not yet told from its records.

    Attributes:
        rows: Every row.
        text: Whether the rows are lines of text.
        spaced: Whether the cells are words with spaces between them.
        names: The columns' names, where the format keeps them apart from the rows.
        arrow: Returns the whole table in Arrow's form, where the format has that.
        ids: The columns that the format says are ids. Such text has no header.
    """

    rows: Iterator[Row]
    text: bool = False
    spaced: bool = False
    names: list[str] | None = None
    arrow: Callable[[], Any] | None = None
    ids: tuple[int, ...] = ()


def text_grid(source: Source) -> dict[str, Grid]:
    """Return the one table of a text file."""
    head = [line for line in source.peek(1000) if not line.isspace()]
    head = [line for line in head if line[0] not in "#%" or not _REMARK.match(line)][:200] or head
    text = "".join(head)
    lines = (_PROTECTED.sub("x", text) if re.search('["|{=]', text) else text).splitlines()
    delimiter = _find_delimiter(lines, source.format)
    if delimiter == _SPACES:
        return {"": Grid(_word_rows(source), text=True, spaced=True)}
    counts = Counter(line.count(delimiter) for line in lines)
    counts[0] //= 4  # such lines are mostly titles
    width = 1 + max(counts, key=lambda count: (counts[count], count))
    return {"": Grid(_delimited_rows(source, delimiter, width), text=True)}


def datawarrior_grid(source: Source) -> dict[str, Grid]:
    """Return the table between the sections, such as <column properties>, of a .dwar file."""

    def rows() -> Iterator[Row]:
        closing = ""
        for number, line in enumerate(source.lines, 1):
            if not closing and re.fullmatch(r"<[\w -]+>\s*", line):
                closing = f"</{line[1:]}".strip()
            if closing:
                source.skip("DataWarrior setting", number)
                closing = "" if line.strip() == closing else closing
            else:
                yield number, [] if line.isspace() else list(map(str.strip, line.split("\t")))

    return {"": Grid(rows())}


def _find_delimiter(lines: list[str], format: str) -> str:
    """Choose the delimiter that most lines hold, or `_SPACES` for words apart."""
    body = lines[len(lines) // 2 :]  # below any titles
    if not body:
        return _SPACES
    # A name after a SMILES may hold anything, so see what ends the first word.
    worded = body if format in ("smi", "txt") else []
    starts = [re.split(r"([\s,;])", line.strip(), maxsplit=1) for line in worded]
    if format == "smi" or (format == "txt" and all(looks_like_structure(s[0]) for s in starts)):
        ends = Counter(start[1] for start in starts if len(start) > 1)
        end = max(ends, key=ends.__getitem__, default=_SPACES)
        mixed = any(looks_like_structure(line.partition(" ")[0]) for line in lines if " " in line)
        return end if end in ",;" or (end == "\t" and not mixed) else _SPACES

    def support(delimiter: str) -> tuple[int, int]:
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return counts.total(), max(counts.values(), default=0)

    best = max(_DELIMITERS, key=support)
    worded = [line for line in body if best in line or len(line.split()) > 1]
    held = sum(best in line for line in body)
    if best == "\t" and format == "edges" and held < len(worded):
        return _SPACES  # tabs and spaces, mixed
    if best == "," and format != "csv" and all(map(_SPACED_DECIMALS.fullmatch, body)):
        return _SPACES
    if held and 2 * held >= len(worded if best == "\t" or format == "csv" else body):
        return best
    if format in ("csv", "tsv") and 2 * len(worded) <= len(body):
        return best if support(best)[0] > 1 else "\t"  # one column
    return _SPACES


def _word_rows(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines, 1):
        if "|" in line or '"' in line or "{" in line or not line.isascii():
            # A word vector's key may be a no-break space.
            text = line.rstrip() if source.format == "vectors" else line.strip()
            yield number, [quoted or word for quoted, word in _WORD.findall(text)]
        else:
            yield number, line.split()


def _delimited_rows(source: Source, delimiter: str, width: int) -> Iterator[Row]:
    """Split lines as CSV. A quotation mark that would swallow other rows is only a character."""
    taken: list[str] = []  # the lines of the current row
    returned: deque[str] = deque()
    lines, number = source.lines, 1

    def take() -> str:
        line = returned.popleft() if returned else next(lines, None)
        if line is None:
            raise _csv.Error
        taken.append(line)
        if len(taken) > _MAX_CELL_LINES:
            raise _csv.Error
        return line

    reader = _csv.reader(iter(take, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    for line in lines:
        if '"' not in line:
            line = line.rstrip("\n")
            cells = line.split(delimiter)
            if " " in line or not line.isprintable():  # else there is nothing to strip
                cells = list(map(str.strip, cells))
            yield number, cells if cells[0] or any(cells) else []
            number += 1
            continue
        returned.append(line)
        while returned:
            try:
                cells = list(map(str.strip, next(reader)))
                doubtful = len(taken) > 1 or 0 < len(cells) < width
                stray = doubtful and _swallows(taken, delimiter, width)
            except _csv.Error:
                stray = True
            if stray is None:
                raise source.error(
                    "a quotation mark may open a cell of several lines, or be a stray one that "
                    "swallows rows; remove it, or the cell's line breaks",
                    number,
                )
            if stray:
                cells = _literal_cells(taken[0], delimiter, width)
                returned.extendleft(reversed(taken[1:]))
            # In a single column an empty cell is written as "", and is a record.
            yield number, cells if any(cells) or (width == 1 and '"' in taken[0]) else []
            number += 1 if stray else len(taken)
            taken.clear()


def _swallows(lines: list[str], delimiter: str, width: int) -> bool | None:
    """Whether quotation marks join cells or lines that are whole rows, or None if it is unclear."""
    first, *others = (_literal_cells(line, delimiter, width) for line in lines)
    if len(first) != width or not others:
        return len(first) == width

    def kind(cell: str) -> tuple[bool, ...]:
        return looks_like_structure(cell), is_number(cell), is_missing(cell)

    def likeness(row: list[str]) -> float:
        pairs = [(kind(a), kind(b)) for a, b in zip(first, row, strict=True) if '"' not in a + b]
        agreeing = [a for a, b in pairs if a == b]
        dittos = any(a == b == '"' for a, b in zip(first, row, strict=True))
        if dittos or not pairs or any(a[0] for a in agreeing):
            return 1
        gaps = sum(a[2] != b[2] for a, b in pairs)
        return (len(agreeing) + gaps / 2) / len(pairs)

    best = max((likeness(row) for row in others if len(row) == width), default=0)
    return None if 0 < best < 2 / 3 else best > 0


def _literal_cells(line: str, delimiter: str, width: int) -> list[str]:
    """Split one line that has a stray quotation mark."""
    cells = list(map(str.strip, line.split(delimiter)))
    if len(cells) == width and not any(
        a.startswith('"') and b.endswith('"') and a.count('"') == b.count('"') == 1 < len(a + b) - 1
        for i, a in enumerate(cells)
        if '"' in a
        for b in cells[i + 1 :]
    ):
        return [c[1:-1].replace('""', '"') if re.fullmatch('".*"', c) else c for c in cells]
    lenient = _csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True)
    return list(map(str.strip, next(lenient, [])))
