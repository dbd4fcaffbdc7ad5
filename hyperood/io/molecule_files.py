"""Molecules in tables and SD files, as records that are not yet parsed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from hyperood.data.molecules import MolBlock
from hyperood.data.records import Unreadable
from hyperood.io.columns import id_column, id_fields
from hyperood.io.headers import plain
from hyperood.io.sources import Choices, Entry, Source
from hyperood.io.tables import Table

MAX_RECORD_LINES = 200_000
_FIELD_SAMPLE = 1000
_COUNTS_LINE = re.compile(r"[ \d]{2}\d[ \d]{2}\d[ \d]*(?:[Vv][23]000)?\s*")
_PROGRAM_LINE = re.compile(r".{8,20}[23]D(?:[ \d.]*)\s*")
_FIELD = re.compile(r">.*?<(.+)>")


def table_molecules(table: Table, structure: int, choices: Choices) -> Iterator[Entry]:
    """Yield the SMILES in one column of a table."""
    ids = id_column(table, choices, [structure])
    kept = [table.column(name) for name in choices.keep]
    width = table.width
    if table.spaced and table.names is None and structure == 0 and choices == Choices():
        ids, width = 1, 2  # as in Daylight's format, the rest of the line is the name
    for line, cells in table.rows:
        item: str | Unreadable = cells[structure]
        if len(cells) < width:
            cells.append("")
        elif len(cells) > width:
            if table.spaced and structure < width - 1:
                cells[width - 1] = " ".join(cells[width - 1 :]).strip()
            elif problem := table.overflow(cells):
                item = Unreadable(f"line {line} has {problem}")
        yield Entry(item, "" if ids is None else cells[ids], [cells[i] for i in kept])


def sdf_molecules(source: Source, choices: Choices) -> Iterator[Entry]:
    """Yield the molfiles of an SD file. The id is the title, or else a field named like an id."""
    if choices.structure is not None:
        raise source.error("an SD file has no structure column to choose")
    records = (_parse_record(line, lines) for line, lines in _split_records(source))
    asked = [name for name in (choices.id, *choices.keep) if name is not None]
    head = list(islice(records, _FIELD_SAMPLE if asked else 0))
    known = dict.fromkeys(name for _, _, fields in head for name in fields)
    spelling = {plain(name): name for name in known}
    for name in asked:
        if head and plain(name) not in spelling:
            raise source.error(f"there is no field {name!r}; its fields are {list(known)[:20]}")

    def value(fields: dict[str, str], name: str) -> str:
        return fields.get(name if name in known else spelling[plain(name)], "")

    for item, title, fields in chain(head, records):
        if choices.id is not None:
            title = value(fields, choices.id)
        elif not title:
            title = fields.get(_id_field(tuple(fields)), "")
        yield Entry(item, title, [value(fields, name) for name in choices.keep])


@lru_cache(maxsize=64)
def _id_field(names: tuple[str, ...]) -> str:
    return next((names[position] for position in id_fields(names)), "")


def _split_records(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its lines, also where a `$$$$` is missing."""
    lines: list[str] = []
    start, end = 1, 0  # `end` is where the molfile ends within `lines`, once it has
    for number, line in enumerate(source.lines, 1):
        if line.startswith("$$$$"):
            if any(map(str.strip, lines)):
                yield start, lines
            lines, start, end = [], number + 1, 0
            continue
        lines.append(line)
        if line.startswith("M  END"):
            end = len(lines)
        elif end and "000" in line and line.rstrip().endswith(("V2000", "V3000")):
            if _COUNTS_LINE.fullmatch(line):
                cut = max(end, len(lines) - 4)
                yield start, lines[:cut]
                lines, start, end = lines[cut:], start + cut, 0
        elif number - start > MAX_RECORD_LINES:
            raise source.error(f"a record is over the limit of {MAX_RECORD_LINES:,} lines", start)
    if any(line.strip(" \t\n\x1a") for line in lines):
        yield start, lines


def _parse_record(line: int, lines: list[str]) -> tuple[MolBlock | Unreadable, str, dict[str, str]]:
    """Split a record into its molfile, title and fields, however many header lines it has."""
    matches = [i for i, text in enumerate(lines[:12]) if _COUNTS_LINE.fullmatch(text)]
    # A title of digits also matches, so prefer the line that states its version.
    counts = max(matches, key=lambda i: ("000" in lines[i].rstrip()[-3:], i == 3, -i), default=None)
    if counts is None:
        return Unreadable(f"the record that starts at line {line} is not a molfile"), "", {}
    header = lines[:counts]
    program = next((text for text in header if _PROGRAM_LINE.fullmatch(text)), None)
    if counts == 3 and program != header[0] and program != header[2]:
        titles, program = header[:1], header[1]
    else:
        titles = header[: header.index(program)] if program else header
    title = next((text.strip() for text in titles if text.strip()), "")
    end = next((i for i in range(counts, len(lines)) if lines[i][0] == ">"), len(lines))
    block = MolBlock("".join(["\n", program or "\n", "\n", *lines[counts:end]]), line)
    return block, title, _fields(lines[end:])


def _fields(lines: list[str]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        if match := _FIELD.match(line):
            values[match[1]] = current = []
        else:
            current.append(line)
    return {name: "".join(parts).strip() for name, parts in values.items()}
