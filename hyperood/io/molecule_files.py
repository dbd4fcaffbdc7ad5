"""Molecules in tables and SD files, as records that are not yet parsed."""

import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from hyperood.data.molecules import MAX_SMILES_LENGTH, Mol2Block, MolBlock
from hyperood.data.records import Unreadable
from hyperood.io.columns import id_column, table_schema
from hyperood.io.names import id_fields, is_placeholder
from hyperood.io.schema import MOLECULES, Choices, Contents, Entry, Schema
from hyperood.io.sources import Source
from hyperood.io.tables import Table
from hyperood.io.values import is_missing, looks_like_structure, plain

MAX_RECORD_LINES = 200_000
_FIELD_SAMPLE = 1000
_WORDS = re.compile(r"[^\W\d][\w .]{0,40}")
_COUNTS_LINE = re.compile(r"[ \d]{2}\d[ \d]{2}\d[ \d]*(?:[Vv][23]000)?\s*")
_PROGRAM_LINE = re.compile(r".{8,20}[23]D(?:[ \d.]*)\s*")
_FIELD = re.compile(r">[^<]*<(.+)>")
_PLAIN_FIELD = re.compile(r">(?:\s+\d+)?\s*<")


def table_molecules(table: Table, structure: int, choices: Choices) -> Contents:
    """Read the SMILES or InChI in one column of a table."""
    ids = id_column(table, choices, choices.fitted_on(MOLECULES), [structure])
    kept = [table.column(name) for name in choices.keep]
    schema = table_schema(table, choices, MOLECULES, [structure], ids)
    width = table.width
    bare = table.names is None and structure == 0 and not choices.named
    if bare and (table.spaced or width == 1):
        ids, width = 1, 2  # as in Daylight's format, the rest of the line is the name
        schema = Schema(MOLECULES)
    # Extra cells cannot have moved the structure, or any named column.
    free_tail = (table.spaced and structure < width - 1) or bare

    too_long = f"is over the limit of {MAX_SMILES_LENGTH:,} characters"

    def entries() -> Iterator[Any]:  # plain tuples, since an `Entry` takes as long as its line
        for line, cells in table.rows:
            item: str | Unreadable = cells[structure]
            if len(cells[structure]) > MAX_SMILES_LENGTH:  # not worth holding until it is parsed
                item = Unreadable(f"line {line} {too_long}")
            if len(cells) != width:
                if len(cells) < width:
                    cells.append("")
                elif free_tail:
                    rest = (" " if table.spaced else ",").join(cells[width - 1 :])
                    cells[width - 1] = rest.strip(" ,")
                elif problem := table.overflow(cells):
                    item = Unreadable(f"line {line} has {problem}")
            yield item, "" if ids is None else cells[ids], [cells[i] for i in kept] if kept else ()

    if not table.spaced and any(_is_cut_inchi(row, structure) for row in table.sample):
        raise table.source.error("an InChI is split at its commas; put quotes around each InChI")
    if table.spaced and 2 * sum(map(_is_in_pieces, table.sample)) > len(table.sample):
        raise table.source.error(
            "its lines are SMILES with spaces in them; write one on each line, with no spaces"
        )
    first = table.sample[0][structure]
    if table.names is None and _WORDS.fullmatch(first) and not _stands_for_a_structure(first):
        warnings.warn(
            f"{table.source.name}: took the row with {first!r} for a record. If it is the header, "
            f"give --structure-column {first!r}.",
            stacklevel=2,
        )
    return Contents(schema, entries())


def _stands_for_a_structure(cell: str) -> bool:
    return looks_like_structure(cell) or is_missing(cell) or is_placeholder(cell)


def _is_in_pieces(row: list[str]) -> bool:
    """Whether a line is the tokens of a SMILES, or many SMILES, and not one with its name."""
    carbons = sum("c" in word.lower() for word in row)
    return carbons > 2 and len(row) > 4 and looks_like_structure("".join(row))


def _is_cut_inchi(row: list[str], column: int) -> bool:
    rest = "".join(row[column + 1 : column + 2])
    return row[column].startswith("InChI=") and bool(re.fullmatch(r"[\d-]+H\d*(/.*)?|\(H.*", rest))


def mol2_molecules(source: Source, choices: Choices) -> Contents:
    """Read the molecules of a Tripos mol2 file. The id is each one's name."""
    if choices.named:
        raise source.error("a mol2 file has no named columns")

    def entry(lines: list[str], start: int) -> Entry:
        name = "".join(lines[1:2]).strip()
        return Entry(Mol2Block("".join(lines) + "\n", start), name.strip("*") and name)

    def entries() -> Iterator[Entry]:
        lines: list[str] = []
        start = 0
        for number, line in enumerate(source.lines, 1):
            if line.startswith("@<TRIPOS>MOLECULE"):
                yield from [entry(lines, start)] if start else []
                lines, start = [], number
            elif line.startswith("#") and len(lines) != 1:  # mol2's own comments, as DOCK writes
                continue
            elif not start and not line.isspace():
                source.skip("title line", number)
            elif number - start > MAX_RECORD_LINES:
                raise source.error(
                    f"a record is over the limit of {MAX_RECORD_LINES:,} lines", start
                )
            lines += [line] if start else []
        yield from [entry(lines, start)] if start else []

    return Contents(Schema(MOLECULES), entries())


def sdf_molecules(source: Source, choices: Choices) -> Contents:
    """Read the molfiles of an SD file. The id is the title, or else a field named like an id."""
    if choices.structure is not None:
        raise source.error("an SD file has no structure column to choose")
    records = (_parse_record(line, lines) for line, lines in _split_records(source))
    asked = [name for name in (choices.id, *choices.keep) if name is not None]
    head = list(islice(records, _FIELD_SAMPLE if asked else 0))
    known = dict.fromkeys(name for _, _, fields in head for name in fields)
    spelling = set(map(plain, known))
    for name in asked:
        if head and plain(name) not in spelling:
            raise source.error(f"there is no field {name!r}; its fields are {list(known)[:20]}")

    def value(fields: dict[str, str], name: str) -> str:
        if name in fields or name in known:
            return fields.get(name, "")
        return next((text for key, text in fields.items() if plain(key) == plain(name)), "")

    def entries() -> Iterator[Entry]:
        for item, title, fields in chain(head, records):
            if choices.id is not None:
                title = value(fields, choices.id)
            else:
                title = fields.get(fitted_id) or title or fields.get(_id_field(tuple(fields)), "")
            yield Entry(item, title, [value(fields, name) for name in choices.keep])

    fitted = choices.fitted_on(MOLECULES)
    fitted_id = "" if fitted.columns else fitted.id  # a table's ids do not overrule the titles
    return Contents(Schema(MOLECULES, id=choices.id or ""), entries())


@lru_cache(maxsize=64)
def _id_field(names: tuple[str, ...]) -> str:
    return next((names[position] for position in id_fields(names)), "")


def _split_records(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its lines, also where a `$$$$` is missing."""
    lines: list[str] = []
    start, end = 1, 0  # `end` is where the molfile ends within `lines`, once it has
    for number, line in enumerate(source.lines, 1):
        if line.startswith("$$$$") and (line.rstrip("$ \t\n\x1a") == "" or not end):
            if any(map(str.strip, lines)):
                yield start, lines
            else:
                source.skip("empty record", number)
            lines, start, end = [], number + 1, 0
            continue
        lines.append(line)
        if line.startswith("M  END"):
            if end and any(map(_COUNTS_LINE.fullmatch, lines[end:])):
                raise source.error("two molfiles have no $$$$ line between them; add it", number)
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
    for line, following in zip(lines, [*lines[1:], "\n"], strict=False):
        # A value such as ">10 <LOD>" also looks like a field's name, but follows no blank line.
        starts = not values or (current and current[-1].isspace())
        unspaced = current or not following.isspace()
        if (match := _FIELD.match(line)) and (starts or (unspaced and _PLAIN_FIELD.match(line))):
            values[match[1]] = current = []
        else:
            current.append(line)
    return {name: "".join(parts).strip() for name, parts in values.items()}
