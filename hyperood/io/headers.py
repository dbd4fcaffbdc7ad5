"""Find a table's header below any titles, and tell what kind of value a cell holds."""

import re
from collections import Counter
from collections.abc import Collection

_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "none", "null", "-", "?"))
_NUMBER = re.compile(r"[-+−]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d+(?:\.\d*)?(?:[eE]\+\d\d?)?")
_LEADING_ROWS = 12

Layout = tuple[int | None, int]  # the header's position or None, and the first record's position


def find_header(rows: list[list[str]], names: Collection[str] = ()) -> Layout:
    """Find the header among a table's first rows: one with a known name, or words above numbers."""
    wanted = set(map(plain, names))
    body = rows[len(rows) // 2 :]
    width = Counter(map(filled_length, body)).most_common(1)[0][0]
    numeric = [c for c in range(width) if mostly_numbers([r[c] for r in body if c < len(r)])]
    worded = []
    for position, row in enumerate(rows[: None if numeric else _LEADING_ROWS]):
        if filled_length(row) < max(width - 1, min(width, 2)) and not is_number(row[0]):
            continue  # too narrow for a header
        cells = [row[c] for c in numeric if c < len(row) and not is_missing(row[c])]
        numbers = [cell for cell in cells if is_number(cell)]
        if wanted.intersection(map(plain, row)) and all(map(is_integer, numbers)):
            return position, position + 1
        if _numbers_the_columns(row, body):
            return position, position + 1
        if numbers:
            break
        if cells:
            worded.append(position)
    if not worded:
        return None, count_titles(rows) if width > 1 else 0
    header = max(reversed(worded), key=lambda position: sum(map(bool, rows[position])))
    return header, header + 1


def count_titles(rows: list[list[str]]) -> int:
    """Count the leading rows that are a lone phrase, or Excel's `sep=` line."""
    titles = (filled_length(row) == 1 and (" " in row[0] or row[0] == "sep=") for row in rows)
    return next((position for position, title in enumerate(titles) if not title), 0)


def plain(name: str) -> str:
    """Reduce a column name to its lower-case letters and digits."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    """Whether a cell is a whole number that fits in 64 bits."""
    return re.fullmatch(r"-?\d{1,18}", cell) is not None


def is_whole(cell: str) -> bool:
    """Whether a cell is a whole number, also when written as 1.0 or 1e+00."""
    return _WHOLE.fullmatch(cell) is not None and float(cell).is_integer()


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual marks for no value."""
    return cell.lower() in _MISSING


def mostly_numbers(cells: list[str]) -> bool:
    """Whether most of the cells that are not missing are numbers."""
    return 2 * sum(map(is_number, cells)) > len(cells) - sum(map(is_missing, cells))


def filled_length(cells: list[str]) -> int:
    """Count a row's cells, without the empty ones at its end."""
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return length


def _numbers_the_columns(row: list[str], body: list[list[str]]) -> bool:
    """Whether a row is the header 0, 1, 2, ... that pandas writes above unnamed columns."""
    numbers = [cell for cell in row if is_number(cell)]
    if len(numbers) < 2 or numbers != list(map(str, range(len(numbers)))):
        return False
    zero = row.index("0")
    fractional = not any(is_integer(other[zero]) for other in body if len(other) > zero)
    return len(numbers) > 4 or not row[0] or fractional
