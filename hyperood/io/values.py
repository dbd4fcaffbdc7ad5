"""Tell what kind of value a cell holds."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

_MISSING = frozenset(("", "na", "n/a", "n.a.", "n.d.", "nan", "<na>", "none", "null", "-", "?"))
_EXCEL_ERRORS = frozenset(("#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"))
_NUMBER = re.compile(r"[-+−]?(?:(?:\d++(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d++(?:\.\d*)?(?:[eE]\+\d\d?)?")
_STRUCTURE = re.compile(
    r"InChI=1\S*|"
    r"(?=[\[*A-Za-z])(?:\[[^\]]*+\]?|Cl|Br|[-BCNOPSFIbcnops\d()=#$:/\\.%*+@<>~])++(?: \|.*)?"
)
_TOTAL = re.compile(r"(?:grand|sub|column)?(?:totals?|sums?|summe|gesamt)")
# Excel writes truth values in its user's language.
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero"), 1.0),
    **dict.fromkeys(("false", "no", "falsch", "faux", "falso"), 0.0),
}


def plain(name: str) -> str:
    """Reduce a column name to its lower-case letters and digits."""
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


def near_match(names: Iterable[str]) -> tuple[str, str] | None:
    """Return two of the distinct names that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        key = " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")
        if (other := seen.setdefault(key, name)) != name:
            return other, name
    return None


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or a decimal comma."""
    return cell.isdecimal() or _NUMBER.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    """Whether a cell is a whole number that fits in 64 bits."""
    return re.fullmatch(r"-?\d{1,18}", cell) is not None


def is_whole(cell: str) -> bool:
    """Whether a cell is a whole number, also when written as 1.0 or 1e+00."""
    return cell.isdecimal() or (_WHOLE.fullmatch(cell) is not None and float(cell).is_integer())


def is_fraction(cell: str) -> bool:
    """Whether a cell is a number that is not whole."""
    return is_number(cell) and not is_whole(cell)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual marks for no value."""
    return (text := cell.lower()) in _MISSING or text in _EXCEL_ERRORS


def is_total(cell: str) -> bool:
    """Whether a cell is the usual label of a row of totals."""
    return _TOTAL.fullmatch(plain(cell)) is not None


def looks_like_structure(cell: str) -> bool:
    """Whether a cell is an InChI, or has only the letters of a SMILES. It need not be valid."""
    return _STRUCTURE.fullmatch(cell) is not None


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether most of the cells are numbers."""
    return 2 * sum(map(is_number, cells)) > len(cells)


def filled_length(cells: Sequence[str]) -> int:
    """Count a row's cells, without the empty ones at its end."""
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return length
