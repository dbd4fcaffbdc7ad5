"""What people call the columns of structures, ids and the ends of edges."""

import re
from collections.abc import Sequence

from hyperood.io.values import plain

_STRUCTURE = re.compile(r".*smiles.*|.*inchi(?!key).*|smile|smi|cxsmi|structure")
_PLACEHOLDER = re.compile(r"no(?:t|ne|smi|struc|inchi)|bad|invalid|missing|unknown|error|fail|null")
_SUBJECT = "(?:mol|molecule|compound|cmpd|cpd|ligand|drug|substance|chemical|sample|item|graph)"
_IDS = tuple(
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
_OTHER_HEADINGS = re.compile(
    rf"{_SUBJECT}s|stru[ck]ture?s?|label|class|category|activity|target|type|value|code|key|number|nr|no"
    "|index|text|input|output|notes?|comments?|description|vendor|supplier|cas|inchikey|weight"
    "|molek[üu]l|mol[ée]cul[ae]|verbindung|compos[ée]|compuesto|estructura|bezeichnung|nom|nombre"
    "|结构|名称|構造"
)
_ANY_ITEM = re.compile(rf"{_SUBJECT}|target|input|output|text")
# As R, Excel, MATLAB, Spark and others name the columns of a table that has no header.
_MADE_UP = re.compile(r"(?:v|x|c|var|col|column|field|spalte|colonne)(\d+)")
_NODE = re.compile(
    "node|vertex|gene|protein|interactor|official|symbol|user|person|author|actor|character"
    "|stringid|entity|item|word|page|paper|airport|station|city|name|id$|^id"
)
_ENDS = (
    *(("source", "target"), ("source", "destination"), ("origin", "destination")),
    *(("src", "dst"), ("src", "dest"), ("src", "tgt"), ("from", "to"), ("head", "tail")),
    ("start", "end"),
)
_NUMBERED_ENDS = (("1", "2", "3"), ("a", "b", "c"))  # after a word for a node, as in protein1
_LETTER_ENDS = (("u", "v"), ("i", "j"))


def names_structure(name: str) -> bool:
    """Whether a name is that of a column of SMILES or InChI, and not a note such as "no SMILES"."""
    key = plain(name)
    if name.startswith("InChI=") or is_placeholder(name):
        return False
    return _STRUCTURE.fullmatch(key) is not None


def is_placeholder(cell: str) -> bool:
    """Whether a cell is a note that stands for a structure, such as "not found"."""
    key = plain(cell)
    return _PLACEHOLDER.match(key) is not None and not key.startswith(("note", "notation"))


def is_heading(cell: str) -> bool:
    """Whether a cell is a usual name for a column."""
    if len(cell) > 80:
        return False
    return names_structure(cell) or bool(
        id_fields([cell]) or _OTHER_HEADINGS.fullmatch(plain(cell))
    )


def may_be_an_id(cell: str) -> bool:
    """Whether a usual name for a column is also what people call one item, as "sample" is."""
    return _ANY_ITEM.fullmatch(plain(cell)) is not None


def are_made_up(names: Sequence[str]) -> bool:
    """Whether names are those that a program gives to unnamed columns, as V1 and V2 are."""
    numbers = [int(match[1]) for name in names if (match := _MADE_UP.fullmatch(plain(name)))]
    start = int(0 not in numbers)
    return [*range(start, start + len(names))] == numbers != []


def id_fields(names: Sequence[str]) -> list[int]:
    """Return the positions of the names that look like a record's id, the likeliest first."""
    keys = list(map(plain, names))
    found = [i for pattern in _IDS for i, key in enumerate(keys) if pattern.fullmatch(key)]
    found += [i for i, name in enumerate(names) if _OTHER_ID.fullmatch(name)]
    return list(dict.fromkeys(found))


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the positions of two names such as source and target, or gene A and gene B."""
    keys = list(map(plain, names))
    roles = [_NODE.sub("", key) for key in keys]
    of_nodes = [role if role != key else "" for role, key in zip(roles, keys, strict=True)]
    pairs = [(keys, *pair) for pair in _ENDS] + [(roles, *pair) for pair in _ENDS]
    pairs += [(of_nodes, a, b) for a, b, third in _NUMBERED_ENDS if third not in of_nodes]
    pairs += [(roles, *pair) for pair in _LETTER_ENDS if len(keys) <= 5]
    for words, first, second in pairs:
        if first in words and second in words:
            return words.index(first), words.index(second)
    return None
