"""Read cells as numbers, with one decimal mark for a whole table."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hyperood.io.values import BOOLEANS, is_number

_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_TO_POINTS = str.maketrans("−,", "-.")
_BRACKETED = re.compile(
    r"(?:array\(|tensor\(|c)?[\[({]+\s*([-+.\d][^\])}]*)[\])}]+(?:,\s*(?:dtype|device|grad_fn)=.*)?"
)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # as NumPy 2 prints the items of a list
_SEPARATORS = re.compile(r"[\s,;|]+")
_BLANKS = re.compile(r"[\s;|]+")
_COMMA_NUMBER = r"[-+]?\d++(?:,\d++)?(?:[eE][-+]?\d++)?"
_DECIMAL_COMMAS = re.compile(rf"{_COMMA_NUMBER}(?:[\s;|]++{_COMMA_NUMBER})++")

Blame = Callable[[int], ValueError]  # makes the error for the cell at a position


class NumberReader:
    """Reads one block of a table's cells after another. True and False are 1 and 0."""

    def __init__(self) -> None:
        self._points = self._clear_comma = False
        self._comma: ValueError | None = None

    def read(self, cells: list[str], blame: Blame) -> NDArray[np.float64]:
        """Return the cells' values, which must be finite."""
        text = "".join(cells)
        self._points = self._points or "." in text
        if "_" in text:  # which `float` would pass over
            raise blame(next(position for position, cell in enumerate(cells) if "_" in cell))
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            values = np.fromiter(map(_local_number, cells), np.float64, len(cells))
            commas = [position for position, cell in enumerate(cells) if "," in cell]
            if commas and not self._clear_comma:
                self._comma = self._comma or blame(commas[0])
                self._clear_comma = not all(_THOUSANDS.fullmatch(cells[i]) for i in commas)
        for position in np.flatnonzero(~np.isfinite(values))[:1]:
            raise blame(position)
        return values

    def finish(self) -> None:
        """Refuse commas beside decimal points, and commas that could all separate thousands."""
        if self._comma and (self._points or not self._clear_comma):
            raise self._comma


def lone_number(cell: str) -> float:
    """Read a cell with no regard to any other. NaN stands for no number, or one such as 1,234."""
    try:
        return float(cell)
    except ValueError:
        return np.nan if _THOUSANDS.fullmatch(cell) else _local_number(cell)


def list_items(cell: str) -> list[str]:
    """Return the items of a cell that holds a vector, such as [0.5, 2], or none for any other."""
    cell = _NUMPY_SCALAR.sub(r"\1", cell) if "np." in cell else cell
    bracketed = _BRACKETED.fullmatch(cell)
    text = (bracketed[1] if bracketed else cell).strip(" ,\n")
    items = (_BLANKS if _DECIMAL_COMMAS.fullmatch(text) else _SEPARATORS).split(text)
    if bracketed:
        return items
    decimals = sum(("." in item or "," in item) and is_number(item) for item in items)
    counts = len(items) >= 8 and all(map(is_number, items))
    return items if counts or (len(items) > 2 and 2 * decimals > len(items)) else []


def _local_number(cell: str) -> float:
    if is_number(cell):
        return float(cell.translate(_TO_POINTS))
    return BOOLEANS.get(cell.lower(), np.nan)
