"""Find which columns of a table hold structures, ids, whole vectors and the ends of edges."""

import re
import warnings
from collections.abc import Sequence
from itertools import pairwise

from rdkit import Chem, rdBase

from hyperood.data.molecules import parse_smiles
from hyperood.io.names import id_fields, named_ends, names_structure
from hyperood.io.numbers import list_items
from hyperood.io.schema import Choices, Schema
from hyperood.io.tables import Table
from hyperood.io.values import (
    is_fraction,
    is_integer,
    is_number,
    is_whole,
    looks_like_structure,
    plain,
)

_PROBES = 25
_WHOLE_MOLECULE = re.compile(r"(?:canonical|isomeric|standard|std|rdkit|absolute|cx)*smiles")
_OTHER_NOTATION = re.compile(
    r"structure|.*idcode.*|molfile|molblock|ctab|romol|selfies|smarts|helm"
)
_SELFIES = re.compile(r"(?:\[[^\]]+\]){3,}")
_OTHER_STRUCTURE = re.compile(rf"{_SELFIES.pattern}|.*\bV[23]000\b.*|<rdkit\.Chem.*", re.DOTALL)
_INCHI_KEY = re.compile(r"[A-Z]{14}-[A-Z]{10}-[A-Z]")
# Bits, bytes, Base64, nested lists, or a list of real numbers inside something else.
_OTHER_VECTOR = re.compile(
    r"[01]{16,}|.*(?:\\x\w\w.*){2}|(?=.*[a-z])(?=.*\d)(?=.*[A-Z])[A-Za-z\d+/]{80,}=*"
    r"|\[\[\d.*|.*\[\s*-?\d*\.\d+[,\s].*",
    re.DOTALL,
)
_PANDAS_INDEX = re.compile(r"|unnamed0|index")
_EDGE_VALUES = {
    *("weight", "w", "score", "count", "value", "distance", "length", "cost", "capacity", "sign"),
    *("rating", "strength", "confidence", "time", "timestamp", "timeset", "date", "year"),
    *("relation", "relationship", "interaction", "directed", "evidence", "method", "edge"),
}
_FEW_COLUMNS = 16


def table_schema(
    table: Table, choices: Choices, kind: str, used: Sequence[int], ids: int | None
) -> Schema:
    """Say by name what was made of each column."""
    taken = {*used, ids, *map(table.column, choices.keep)}
    others = [column for column in range(table.width) if column not in taken]
    return Schema(
        kind,
        tuple(map(table.name, used)),
        "" if ids is None else table.name(ids),
        tuple(map(table.name, others)),
        tuple(table.name(column) for column in others if column not in table.columns),
        0 if table.names else table.width,
    )


def structure_column(table: Table, fitted: Schema) -> int | None:
    """Return the column of structures: the model's, or one found by its name or its content."""
    if table.names and len(own := table.matches("".join(fitted.columns))) == 1 and not table.spaced:
        return own[0]
    found = structure_candidates(table)
    if len(found) < 2:
        return next(iter(found), None)
    # SMILES come before InChI, which changes tautomers, and a plain name before any other.
    found.sort(
        key=lambda column: (
            any(cell.startswith("InChI=") for cell in table.values(column)),
            not _WHOLE_MOLECULE.fullmatch(plain(table.name(column))),
        )
    )
    if not _WHOLE_MOLECULE.fullmatch(plain(table.name(found[0]))):
        rivals = [c for c in found[1:] if not _same_molecules(table, found[0], c)]
        table.only([found[0], *rivals], "the structure", "choose one with --structure-column")
    warnings.warn(
        f"{table.source.name}: took the structures from {table.label(found[0])}, and not from "
        f"{' or '.join(map(table.label, found[1:]))}; --structure-column chooses another.",
        stacklevel=2,
    )
    return found[0]


def structure_candidates(table: Table) -> list[int]:
    """Return the columns that may hold SMILES or InChI: by name, or failing that by content."""
    text = [column for column in table.columns if not table.is_numeric(column)]
    named = [column for column in text if table.names and names_structure(table.names[column])]
    certain = [column for column in named if plain(table.name(column)) != "structure"]
    if len(named) == len(certain) == 1 and not table.spaced:
        cells = table.values(named[0])
        if any(map(looks_like_structure, cells)):
            return named
    if not named and table.source.format == "edges":
        return []
    ends = named_ends(table.names or ()) or ()
    found = _valid_structures(table, [column for column in text if column not in ends], bool(ends))
    if table.source.format == "smi" and (0 in found or not found):
        return [0]
    return [column for column in named if column in found] or found or certain[:1]


def unreadable_structures(table: Table, taken: Sequence[int | None]) -> int | None:
    """Return a column that seems to hold structures, in a form or state that cannot be read."""
    for column in table.columns:
        if column in taken or table.is_numeric(column) or not (cells := table.values(column)):
            continue
        if _OTHER_NOTATION.fullmatch(plain(table.name(column))):
            return column
        if any(_OTHER_STRUCTURE.fullmatch(cell) or _is_branched(cell) for cell in cells):
            return column
        if table.width < _FEW_COLUMNS and _INCHI_KEY.fullmatch(cells[0]):  # else ids of embeddings
            return column
    return None


def unreadable_vectors(table: Table, taken: Sequence[int | None]) -> int | None:
    """Return a column that seems to hold whole vectors, in a form that cannot be read."""
    for column in table.columns:
        cells = [cell[:200] for cell in table.values(column)[:5]]
        if column not in taken and cells and all(map(_OTHER_VECTOR.fullmatch, cells)):
            return column
    return None


def id_column(table: Table, choices: Choices, fitted: Schema, taken: Sequence[int]) -> int | None:
    """Return the column of ids: the user's, the model's, the best named, or distinct words."""
    if choices.id is not None:
        return table.column(choices.id)
    free = sorted(set(table.columns) - set(taken))
    if table.names:
        named = [column for column in table.matches(fitted.id) if column in free]
        named += [free[i] for i in id_fields([table.names[column] for column in free])]
        filled = [column for column in named if table.values(column)]
        if named:
            return (filled or named)[0]
    elif table.source.format == "smi" or table.spaced:
        return next(iter(free), None)
    for column in free:
        values = table.values(column)
        serial = table.names is None and all(map(is_integer, values)) and len(values) > 2
        words = not all(map(is_number, values))
        if (serial or words) and 4 * len(set(values)) >= 3 * len(table.sample):
            return column
    return None


def list_columns(table: Table) -> list[int]:
    """Return the columns with a whole vector in each cell. Real values come before token ids."""
    found = {}
    for column in table.columns:
        cells = table.values(column)[:5]
        lists = [] if table.is_numeric(column) else [list_items(cell) for cell in cells]
        if 2 * sum(len(items) > 1 for items in lists) > len(cells):
            found[column] = any("." in item for items in lists for item in items)
    return [column for column, real in found.items() if real] or list(found)


def edge_columns(table: Table, expected: bool = False) -> tuple[int, int] | None:
    """Return the columns of each edge's ends, or None if this is not clearly a table of edges.

    Args:
        table: The table.
        expected: Whether it is known to hold edges, so that less evidence will do.
    """
    if len(table.columns) < 2:
        return None
    named = _named_ends(table)
    columns = _without_index(table)
    ends = named or (columns[0], columns[1])
    if table.source.format == "edges":
        return ends
    first, second = map(table.values, ends)
    if any(map(is_fraction, first + second)):
        return None
    shared = bool(set(first) & set(second))
    others = [column for column in columns if column not in ends]
    if named:
        measures = [c for c in others if table.is_numeric(c) and not is_edge_value(table, c)]
        ranges = plain(table.name(named[0])) == "start"
        vectors = len(measures) > (1 if ranges else 7) or list_columns(table)
        return named if expected or shared or not vectors else None
    if expected and shared:
        return ends
    numbered = all(map(is_whole, first + second))
    if len(others) > 1:
        described = table.names and all(is_edge_value(table, column) for column in others)
        return ends if shared and described and not _name_two_kinds(table, ends) else None
    if table.names is None:
        return ends if shared or numbered else None
    if id_fields([table.name(end) for end in ends]) or plain(table.name(ends[0])) == "x":
        return None
    plausible = not numbered or not others or is_edge_value(table, others[0])
    return ends if shared and plausible else None


def possible_ends(table: Table) -> tuple[int, int] | None:
    """Return two columns that look like the ends of edges, where `edge_columns` is not sure."""
    if (named := _named_ends(table)) and not any(map(is_fraction, table.values(named[0]))):
        return named
    columns = _without_index(table)
    if len(columns) > 2 and _joins_two_kinds(table, (columns[0], columns[1]), columns[2:]):
        return columns[0], columns[1]
    for position, ends in enumerate(pairwise(columns[:12])):
        pairs = [(row[ends[0]], row[ends[1]]) for row in table.sample]
        first, second = (set(table.values(end)) for end in ends)
        loops = sum(a == b for a, b in pairs)
        if len(first & second) < 2 or len(first | second) < 4 or 10 * loops > len(pairs):
            continue
        if not any(map(table.is_numeric, ends)):
            return ends
        # Two columns of counts also share values, but their pairs repeat and come in no order.
        if position == 0 and all(map(is_whole, first | second)) and table.width < 12:
            sources = [float(cell) for cell in table.values(ends[0])]
            grouped = sources == sorted(sources) and (
                len(first) < len(pairs) or 2 * len(first & second) > len(first)
            )
            if len(set(pairs)) == len(pairs) and (grouped or (not table.names and not loops)):
                return ends
    return None


def has_index(table: Table) -> bool:
    """Whether the first column is the row numbers that pandas and R write."""
    if not table.names or not _PANDAS_INDEX.fullmatch(plain(table.names[0])):
        return False
    cells = table.values(0)
    return all(map(is_integer, cells)) and len(set(cells)) == len(table.sample)


def _without_index(table: Table) -> list[int]:
    others = [column for column in table.columns if column]
    return others if len(others) > 1 and has_index(table) else table.columns


def _name_two_kinds(table: Table, ends: tuple[int, int]) -> bool:
    """Whether two columns are named as the ids of different things, as userId and movieId are."""
    return all(re.fullmatch(".+id", plain(table.name(end))) for end in ends)


def _joins_two_kinds(table: Table, ends: tuple[int, int], others: list[int]) -> bool:
    """Whether each row may link one kind of thing to another, as a user's rating of a film does."""
    first, second = map(table.values, ends)
    if len(others) > 6 or any(map(is_fraction, first + second)):
        return False
    repeats = len(set(first)) < len(first)
    ids = len(id_fields([table.name(end) for end in ends])) == 2
    if repeats and ids and len(others) <= 3 and table.is_numeric(ends[0]):
        return True
    described = 2 * sum(is_edge_value(table, column) for column in others) >= len(others)
    distinct = len({(row[ends[0]], row[ends[1]]) for row in table.sample}) == len(table.sample)
    worded = not any(map(table.is_numeric, ends))
    return described and distinct and (_name_two_kinds(table, ends) or (repeats and worded))


def is_edge_value(table: Table, column: int) -> bool:
    """Whether a column's name says that it describes an edge, as weight and time do."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", table.name(column))]
    return words in (["type"], ["label"]) or not _EDGE_VALUES.isdisjoint(words)


def _named_ends(table: Table) -> tuple[int, int] | None:
    ends = named_ends([table.names[column] for column in table.columns] if table.names else ())
    return ends and (table.columns[ends[0]], table.columns[ends[1]])


def _valid_structures(table: Table, columns: list[int], strict: bool) -> list[int]:
    """Return the columns that are mostly structures. Codes such as N, F and CO count only alone."""
    strong: list[int] = []
    weak: list[int] = []
    for column in columns:
        cells = table.values(column)
        cells = cells[:: len(cells) // _PROBES + 1]
        valid = [(cell, size) for cell in cells if (size := _atom_count(cell))]
        if valid and 3 * len(valid) >= len(cells):
            largest, distinct = max(size for _, size in valid), len(set(valid))
            is_code = largest < 3 or (largest < 5 and 3 * distinct < len(valid) and table.width > 2)
            (weak if is_code else strong).append(column)
    if strong or strict or len(weak) != 1 or sum(map(table.is_numeric, table.columns)) > 1:
        return strong
    own = set(table.values(weak[0]))
    shared = any(own.intersection(table.values(c)) for c in table.columns if c != weak[0])
    return [] if shared else weak


def _same_molecules(table: Table, first: int, second: int) -> bool:
    """Whether two columns are mostly the same compounds, apart from salts and spelling."""
    pairs = [(_elements(row[first]), _elements(row[second])) for row in table.sample[:_PROBES]]
    pairs = [(a, b) for a, b in pairs if a and b]
    return 5 * sum(a == b for a, b in pairs) >= 4 * len(pairs)


def _elements(cell: str) -> list[int]:
    """Return the heavy atoms of a structure's largest part, or none if it is not valid."""
    if (mol := _molecule(cell)) is None:
        return []
    numbers = [atom.GetAtomicNum() for atom in mol.GetAtoms()]
    return sorted(numbers[i] for i in max(Chem.GetMolFrags(mol), key=len) if numbers[i] > 1)


def _is_branched(cell: str) -> bool:
    """Whether a cell has a SMILES that no word could be: in a reaction, in quotes or in tokens."""
    if "(" not in cell:
        return False
    parts = [*re.split(r"""[>'"\s]""", cell, maxsplit=6)[:6], cell.replace(" ", "")]
    return any("(" in part and _atom_count(part) > 5 for part in parts)


def _atom_count(cell: str) -> int:
    return 0 if (mol := _molecule(cell)) is None else mol.GetNumAtoms()


def _molecule(cell: str) -> Chem.Mol | None:
    if len(cell) > 1000 or not looks_like_structure(cell) or _SELFIES.fullmatch(cell):
        return None
    with rdBase.BlockLogs():
        if cell.startswith("InChI="):
            return Chem.MolFromInchi(cell, sanitize=False, removeHs=False)
        try:
            mol = parse_smiles(cell)
        except ValueError:
            return None
        return None if Chem.SanitizeMol(mol, catchErrors=True) else mol
