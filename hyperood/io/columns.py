"""Find which columns of a table hold structures, ids and the ends of edges."""

import re
from collections.abc import Sequence

from rdkit import Chem, rdBase

from hyperood.data.molecules import parse_smiles
from hyperood.io.headers import (
    Layout,
    count_titles,
    find_header,
    is_integer,
    is_number,
    is_whole,
    plain,
)
from hyperood.io.sources import Choices, Source
from hyperood.io.tables import Table, open_table

_STRUCTURE_NAME = re.compile(r".*smiles.*|smile|smi|cxsmi|structure")
_SMILES_ALPHABET = re.compile(
    r"(?=[^\d(])(?:\[[^\]]*+\]?|Cl|Br|[-BCNOPSFIbcnops\d()=#$:/\\.%*+@<>~])++(?: \|.*)?"
)
_SUBJECT = "(?:mol|molecule|compound|cmpd|cpd|ligand|drug|substance|chemical|sample|item|graph)"
_ID_NAMES = tuple(
    map(
        re.compile,
        (
            "id|identifier",
            rf"{_SUBJECT}(?:chembl)?(?:id|identifier)",
            r"(?:chembl|zinc|catalog|drugbank|pubchem)c?id|cid|idnumber",
            "name",
            rf"{_SUBJECT}name",
            rf"title|{_SUBJECT}",
        ),
    )
)
_OTHER_ID = re.compile(r"(?i:.*[\W_]id|id[\W_].*)|.*[a-z](?:ID|Id)")
_EDGE_ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("from", "to"),
    ("fromnode", "tonode"),
    ("sourcenode", "targetnode"),
    ("start", "end"),
    ("head", "tail"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("u", "v"),
    ("i", "j"),
)
_HEADER_NAMES = {"id", "name", *(name for pair in _EDGE_ENDS for name in pair if len(name) > 1)}


def open_records(source: Source, choices: Choices) -> Table:
    """Open a table of molecules, edges or embeddings."""
    given = {plain(name) for name in (choices.structure, choices.id) if name and not name.isdigit()}

    def find(rows: list[list[str]]) -> Layout:
        return (
            _molecule_header(rows, source, given)
            or _edge_header(rows)
            or find_header(rows, _HEADER_NAMES | given)
        )

    def usable(table: Table) -> bool:
        return bool(
            structure_candidates(table) or edge_columns(table) or len(table.numeric_columns()) > 1
        )

    return open_table(source, find, usable)


def structure_candidates(table: Table) -> list[int]:
    """Return the columns that may hold the SMILES: by name, or failing that by content."""
    named = [i for i, name in enumerate(table.names or ()) if _names_structure(name)]
    certain = len(named) == 1 and table.names and "smiles" in plain(table.names[named[0]])
    if certain and not table.spaced and named[0] not in table.numeric_columns():
        return named
    if not named and (table.source.format == "edges" or _named_ends(table.names or ())):
        return []
    found = _smiles_columns(table.sample)
    if table.source.format == "smi" and (0 in found or not found):
        return [0]
    return [column for column in named if column in found] or found or named[: bool(certain)]


def id_column(table: Table, choices: Choices, taken: Sequence[int]) -> int | None:
    """Return the column of ids: the one asked for, the best named, or one of distinct words."""
    if choices.id is not None:
        return table.column(choices.id)
    free = [column for column in range(table.width) if column not in taken]
    if table.names:
        found = [free[i] for i in id_fields([table.names[column] for column in free])]
        if found:
            return table.only(found, "the id", "choose one with --id-column")
    elif table.source.format == "smi" or table.spaced:
        return next(iter(free), None)
    for column in free:
        values = table.values(column)
        numbers = all(map(is_number, values))
        serial = table.names is None and all(map(is_integer, values)) and len(values) > 2
        if (serial or not numbers) and len(set(values)) == len(table.sample):
            return column
    return None


def id_fields(names: Sequence[str]) -> list[int]:
    """Return the positions of the names that most look like a record's id."""
    for pattern in _ID_NAMES:
        if found := [i for i, name in enumerate(names) if pattern.fullmatch(plain(name))]:
            return found
    return [i for i, name in enumerate(names) if _OTHER_ID.fullmatch(name)]


def edge_columns(table: Table) -> tuple[int, int] | None:
    """Return the columns of each edge's ends, or None if this is no table of edges."""
    named = _named_ends(table.names or ())
    if table.width < 2:
        return None
    if table.source.format == "edges":
        return named or (0, 1)
    first, second = map(table.values, named or (0, 1))
    if any(is_number(cell) and not is_whole(cell) for cell in first + second):
        return None
    if named or table.width > 3:
        return named
    if id_fields((table.names or [])[:2]):
        return None
    whole = table.names is None and all(map(is_integer, first + second))
    return (0, 1) if whole or set(first) & set(second) else None


def _named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    keys = [plain(name).removesuffix("id") for name in names]
    for first, second in _EDGE_ENDS:
        if first in keys and second in keys and (len(first) > 1 or len(keys) <= 5):
            return keys.index(first), keys.index(second)
    return None


def _edge_header(rows: list[list[str]]) -> Layout | None:
    for position, row in enumerate(rows[:20]):
        if _named_ends(row) and len(row) <= max(map(len, rows[position + 1 :]), default=len(row)):
            single_letters = all(len(cell) == 1 for cell in row)
            if not single_letters or all(is_number(r[0]) for r in rows[position + 1 :]):
                return position, position + 1
    return None


def _molecule_header(rows: list[list[str]], source: Source, given: set[str]) -> Layout | None:
    """Find the header above the first SMILES. Returns None if these are not molecules."""
    if source.format == "edges":
        return None
    columns = _smiles_columns(rows) or ([0] if source.format == "smi" else [])
    leading = []  # for each row above the first SMILES, its cells in the SMILES columns
    for row in rows[: None if columns else 5]:
        cells = [row[c] for c in columns if c < len(row) and row[c]] if columns else row
        if any(map(_SMILES_ALPHABET.fullmatch if columns else is_number, cells)):
            break
        leading.append(cells)
    filled = [sum(map(bool, row)) for row in rows]
    # A title or a bad record may also say "SMILES", but a header is wider and more brief.
    named = [
        (-filled[position], len(cell), position)
        for position, cells in enumerate(leading)
        for cell in (rows[position] if _may_be_shifted(rows, position) else cells)
        if _names_structure(cell) or plain(cell) in given
    ]
    if named:
        return min(named)[2], min(named)[2] + 1
    if not columns:
        return None
    worded = [position for position, cells in enumerate(leading) if cells]
    if source.format == "smi":  # it seldom has a header, so other text is a bad record
        worded = [p for p in worded if id_fields(rows[p])]
    elif max(filled) > 1:
        worded = [p for p in worded if filled[p] > 1 or rows[p][0] == ""]
    if not worded:
        return None, count_titles(rows)
    header = max(worded, key=filled.__getitem__)
    return header, header + 1


def _may_be_shifted(rows: list[list[str]], position: int) -> bool:
    """Whether a header may not line up with the records, as R's and "Canonical SMILES" do not."""
    return len(rows[position]) > 1 and abs(len(rows[position]) - len(rows[-1])) == 1


def _names_structure(name: str) -> bool:
    key = plain(name)
    placeholder = key.startswith(("nota", "nosmiles", "bad", "invalid"))  # a record, not a header
    return not placeholder and bool(_STRUCTURE_NAME.fullmatch(key))


def _smiles_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns that are mostly SMILES. Codes such as N, I and CO count only alone."""
    rows = rows[-25:]
    strong: list[int] = []
    weak: list[int] = []
    with rdBase.BlockLogs():
        for column in range(max(map(len, rows))):
            cells = [row[column] for row in rows if column < len(row) and row[column]]
            sizes = [size for size in map(_atom_count, cells) if size]
            if sizes and 3 * len(sizes) >= len(cells):
                (strong if max(sizes) > 2 else weak).append(column)
    if strong or len(weak) != 1:
        return strong
    own = {row[weak[0]] for row in rows if weak[0] < len(row)}
    shared = any(cell in own for row in rows for i, cell in enumerate(row) if i != weak[0] and cell)
    return [] if shared else weak


def _atom_count(cell: str) -> int:
    if len(cell) > 2000 or not _SMILES_ALPHABET.fullmatch(cell):
        return 0
    try:
        mol = parse_smiles(cell)
    except ValueError:
        return 0
    return 0 if Chem.SanitizeMol(mol, catchErrors=True) else mol.GetNumAtoms()
