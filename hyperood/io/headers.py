"""Tell a table's header, titles and comments from its records, by what its columns hold."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from math import isclose, nan

from hyperood.io.names import (
    are_made_up,
    is_heading,
    is_placeholder,
    may_be_an_id,
    named_ends,
    names_structure,
)
from hyperood.io.values import (
    filled_length,
    is_fraction,
    is_integer,
    is_missing,
    is_number,
    looks_like_structure,
    mostly_numbers,
    plain,
)

_BODY_ROWS = 20
_SORTED, _EVEN = 1, 2
_TELLING = re.compile(r"[(=\[]|c1[a-z]|[A-Z]{2}\D")  # which Bob and P12 lack
_LOOSE_MARK = re.compile(r"[#%]+(?:\s|$)")
_NO_RESULT = re.compile(r"(?i:n\.?[dt]\.?|tbd|inactive|pending)|[<>≤≥~]=?\s*[\d.,]+(?:\s*\w{1,3})?")


class Profile:
    """What the records of a table look like, judged from the last of its first rows.

    Args:
        rows: The first rows that are not blank.
        text: Whether they are lines of text, which may be comments.
        spaced: Whether the cells are words with spaces between them.

    Attributes:
        width: The usual number of cells.
    """

    def __init__(self, rows: list[list[str]], text: bool, spaced: bool) -> None:
        self.rows, self.text, self.spaced = rows, text, spaced

        def is_remark(row: list[str]) -> bool:
            return bool(text and _LOOSE_MARK.match(row[0])) and (spaced or filled_length(row) == 1)

        body = [row for row in rows if row[0][:1] not in "#%" or not is_remark(row)] or rows
        body = body[len(body) // 2 :][-_BODY_ROWS:]
        lengths = Counter(map(len, body))
        usual = max(lengths, key=lambda length: (lengths[length], length))
        self.width = (
            usual
            if len(body[-1]) == usual and body[-1][-1]
            else min(usual, max(map(filled_length, rows))) or 1
        )
        self.numbers: list[int] = []
        self.structures: list[int] = []
        self.words: list[int] = []
        for column in range(self.width):
            cells = [r[column] for r in body if column < len(r) and not is_missing(r[column])]
            if mostly_numbers(cells):
                self.numbers.append(column)
                continue
            structures = [cell for cell in cells if looks_like_structure(cell)]
            if 2 * len(structures) >= len(cells) and any(map(_TELLING.search, structures)):
                self.structures.append(column)
            else:
                self.words.append(column)

    def is_comment(self, row: list[str]) -> bool:
        """Whether a row starts with #, % or a Markdown fence, and is no record with such an id."""
        if not self.text or not row[0].startswith(("#", "%", "```")) or is_missing(row[0]):
            return False
        loose = _LOOSE_MARK.match(row[0])
        if len(row) < max(self.width, 2) or (loose and filled_length(row) == 1):
            return True
        if 0 in self.numbers and (self.spaced or (len(row[0]) > 1 and not self.structures)):
            return True
        fits = [is_number(row[column]) for column in self.numbers]
        fits += [looks_like_structure(row[column]) for column in self.structures]
        if not self.spaced:  # with all its delimiters, it is a record unless nothing says so
            worded = loose and loose.end() < len(row[0]) and not self.structures
            return bool(worded) and not any(fits) and not self._has_code(row, self.rows)
        too_long = len(row) > self.width and not self.structures
        return too_long or not all(fits) or bool(loose and not fits)

    def find_header(
        self, known: Collection[str], fitted: Sequence[str]
    ) -> tuple[int, list[str] | None]:
        """Return the position below the titles and the header, and the header's names or None.

        A row is the header only on evidence: a usual name or one in `known`, or words above
        numbers or codes. A bad first record is therefore still a record.
        """
        own, top = set(filter(is_number, fitted)), self.rows[0]
        shared = [cell for cell in top if cell in own]
        if len(own) > 1 and len(top) == self.width and shared == [n for n in fitted if n in own]:
            return 1, top
        wanted = {plain(name) for name in known if not is_number(name)}
        candidates = []
        for position, row in enumerate(self.rows):
            below = [other for other in self.rows[position + 1 : position + 100] if other != row]
            comment, names = self.is_comment(row), self._unmarked(row) if self.text else row
            if comment and (len(names) < self.width or (self.spaced and len(names) > self.width)):
                continue
            named = self._is_named(names, below, wanted)
            if not comment and not named and self._is_record(row, below):
                break
            aligned = not self.spaced or self.width - 1 <= len(names) <= self.width
            filled = len(set(names) - {""})
            wide = 2 * filled >= self.width and (filled > 1 or self.width == 1 or not names[0])
            if named and (wide or len(names) >= self.width or self.structures):
                # A title or a bad record may also say "SMILES", but a header is more brief.
                brevity = max((-len(name) for name in names if names_structure(name)), default=-99)
                candidates.append(((aligned, filled, True, brevity, -position), position, names))
                if not comment and aligned and filled >= self.width > 1:
                    break
            elif (
                wide and aligned and not (comment and self.spaced) and self._is_worded(names, below)
            ):
                candidates.append(((True, filled, False, 0, position), position, names))
        if candidates:
            _, position, names = max(candidates)
            return position + 1, names
        return next((i for i, row in enumerate(self.rows) if not self._is_title(row)), 0), None

    def _unmarked(self, row: list[str]) -> list[str]:
        """Take the comment mark off a header, as STRING, SNAP and NumPy write one."""
        first = row[0].lstrip("#% ") if row[0].startswith(("#", "%")) else row[0]
        return [first or row[0], *row[1:]] if first or not self.spaced else row[1:] or row

    def _is_named(self, row: list[str], below: list[list[str]], wanted: set[str]) -> bool:
        """Whether a row has the names of a header, and no value that only a record has."""
        if below and self._is_axis(row, below):
            return True
        numbers = [row[c] for c in self.numbers if c < len(row) and is_number(row[c])]
        if not all(map(is_integer, numbers)) or self._has_structure(row):
            return False
        if below and self._numbers_the_columns(row):
            return True
        if any(names_structure(cell) or plain(cell) in wanted for cell in row if cell):
            return True
        if numbers and len(numbers) == len(self.numbers):  # names such as years, or a record?
            return plain(row[0]) in ("id", "name", "index")
        later = {cell for other in below for cell in other}
        own = row[not row[0] :]
        made_up = are_made_up(own) or (own == ["x"] and self.structures)  # R's name for a vector
        if below and made_up and len(row) >= self.width - 1:
            return _shape(row[-1]) not in map(_shape, later)
        if ends := named_ends(row):
            return not later & {row[end] for end in ends}
        headings = [cell for cell in row if is_heading(cell) and cell not in later]
        if self.structures and not any(is_heading(row[c]) for c in self.structures if c < len(row)):
            headings = [cell for cell in headings if not may_be_an_id(cell)]
        return bool(headings) and not self._has_code(row, below)

    def _has_structure(self, row: list[str]) -> bool:
        """Whether a row has a structure, or in its place a note such as N/A."""
        cells = [row[column] for column in self.structures if column < len(row) and row[column]]
        if len(row) == self.width and any(is_missing(c) or is_placeholder(c) for c in cells):
            return True
        return any(looks_like_structure(cell) and not is_heading(cell) for cell in cells)

    def _has_code(self, row: list[str], others: list[list[str]]) -> bool:
        """Whether a row has a code like others in its column, as cpd1 is like cpd2."""
        return any(
            _shape(other[column]) == shape
            for column in self.words
            if column < len(row) and (shape := _shape(row[column])) != row[column]
            for other in others
            if column < len(other) and other is not row
        )

    def _is_record(self, row: list[str], below: list[list[str]]) -> bool:
        if self.spaced and len(row) != self.width and not self.structures:
            return all(map(is_number, row))  # a title may have a number among its words
        if self._has_structure(row):
            return True
        if any(is_number(row[column]) for column in self.numbers if column < len(row)):
            return filled_length(row) >= min(self.width - 1, 3) or is_number(row[0])
        return self._has_code(row, below)

    def _is_worded(self, row: list[str], below: list[list[str]]) -> bool:
        """Whether a row has words where the records have numbers, or codes with digits."""

        def has_word(column: int) -> bool:
            return column < len(row) and not is_missing(row[column]) and not is_number(row[column])

        def is_above_codes(column: int) -> bool:
            cells = [other[column] for other in below if column < len(other) and other[column]]
            coded = len(cells) > 1 and all(_shape(cell) != cell for cell in cells)
            return coded and _shape(row[column]) == row[column]

        if not all(map(has_word, self.structures)):
            return False
        words = [row[column] for column in self.numbers if has_word(column)]
        if words:
            return not all(map(_NO_RESULT.fullmatch, words))
        return any(has_word(column) and is_above_codes(column) for column in self.words)

    def _is_title(self, row: list[str]) -> bool:
        if self.is_comment(row) or row[0].startswith("sep="):
            return True
        if self.spaced:
            words = not any(is_number(row[c]) for c in self.numbers if c < len(row))
            return bool(self.numbers) and not self.structures and words and len(row) > self.width
        return self.width > 1 and filled_length(row) == 1 and " " in row[0]

    def _numbers_the_columns(self, row: list[str]) -> bool:
        """Whether a row is the header 0, 1, 2, ... that pandas writes above unnamed columns."""
        numbers = [cell for cell in row if is_number(cell)]
        if not numbers or numbers != list(map(str, range(len(numbers)))):
            return False
        zero, body = row.index("0"), self.rows[len(self.rows) // 2 :]
        whole = any(is_integer(other[zero]) for other in body if len(other) > zero)
        above_text = numbers == row and len(self.numbers) < len(row) == self.width
        return len(numbers) > 4 or not row[0] or above_text or (len(numbers) > 1 and not whole)

    def _is_axis(self, row: list[str], below: list[list[str]]) -> bool:
        """Whether a row names its columns by years, wavelengths or the like, as no record does."""
        labelled = not is_number(row[0])
        cells = row[labelled:]
        if len(cells) < 2 or len(row) != self.width or not all(map(is_number, cells)):
            return False
        others = [other[labelled:] for other in below if len(other) == len(row)]
        order = _order(cells) if len(cells) > 2 else 0
        order = 0 if order and any(_order(other) >= order for other in others) else order
        whole = stands_out(cells, others)
        if not (order or whole) or self._has_structure(row) or self._has_code(row, below):
            return False
        if labelled and not self.spaced and (not row[0] or is_heading(row[0])):
            return order == _EVEN or len(others) >= 10
        return (
            bool(order) and len(others) >= 10 and (len(cells) >= 10 or (whole and order == _EVEN))
        )


def stands_out(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row is distinct whole numbers above ten or more rows with hardly any."""
    if len(others) < 10 or len(set(row)) < max(len(row), 2) or not all(map(is_integer, row)):
        return False
    columns = zip(*others, strict=True)
    return all(sum(map(is_fraction, column)) > 0.95 * len(column) for column in columns)


def _order(cells: list[str]) -> int:
    """Return _EVEN for numbers in equal steps, _SORTED for others that only rise or fall, or 0."""
    numbers = (float(c.replace(",", ".").replace("−", "-")) if is_number(c) else nan for c in cells)
    steps: list[float] = []
    for a, b in pairwise(numbers):
        steps.append(b - a)
        if not steps[0] * steps[-1] > 0:
            return 0
    return _EVEN if all(isclose(step, steps[0]) for step in steps) else _SORTED


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "\0", cell)
