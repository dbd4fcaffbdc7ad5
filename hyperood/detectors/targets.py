"""True values, predictions and spreads, as users give them."""

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.detectors.base import one_each
from hyperood.io.numbers import NumberReader
from hyperood.io.values import is_number
from hyperood.scoring.error_clues import Values

MIN_ROWS = 20
# Errors below this share of the values' own spread are an R² above 0.997.
_IN_SAMPLE = 0.05
_MOST_NAMED = 10


def as_values(name: str, given: ArrayLike, size: int) -> Values:
    """Return (size,) numbers, with NaN for anything else, such as ">10000" or a blank."""
    cells = _cells(name, given, size)
    if cells.dtype.kind in "biuf":
        return np.where(np.isfinite(cells), cells.astype(np.float64), np.nan)
    texts = [str(cell).strip() for cell in cells]
    rows = [row for row, text in enumerate(texts) if is_number(text) and not _overflows(text)]

    def blame(position: int) -> ValueError:
        text = texts[rows[position]]
        return ValueError(f"In {name}, the comma of {text!r} may mark decimals or thousands.")

    values, reader = np.full(size, np.nan), NumberReader()
    values[rows] = reader.read([texts[row] for row in rows], blame)
    reader.finish()
    return values


def complete_rows(
    columns: dict[str, ArrayLike], size: int
) -> tuple[list[Values], NDArray[np.bool_]]:
    """Return each column's numbers, and which rows have all of them. A warning names the others."""
    values = [as_values(name, given, size) for name, given in columns.items()]
    missing = np.isnan(values)
    if len(rows := np.flatnonzero(missing.any(0))):
        cells = [(name, _cells(name, given, size)) for name, given in columns.items()]
        named = []
        for row in rows[:_MOST_NAMED]:
            name, column = cells[missing[:, row].argmax()]
            named.append(f"row {row + 1} ({name} is {str(column[row])!r})")
        more = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
        warnings.warn(
            f"Left out {len(rows):,} of {size:,} rows for a missing or censored value: "
            f"{', '.join(named)}{more}.",
            stacklevel=4,
        )
    return values, np.asarray(~missing.any(0))


def check_targets(y: Values, predicted: Values, refuse_in_sample: bool) -> None:
    """Raise ValueError unless errors can be learned from these rows."""
    if len(y) < MIN_ROWS:
        raise ValueError(
            f"Errors are learned from at least {MIN_ROWS} rows with a true value and a prediction, "
            f"and there are {len(y)}."
        )
    error, spread = np.abs(y - predicted).mean(), np.abs(y - y.mean()).mean()
    if np.ptp(y) == 0:
        raise ValueError(f"Every true value is {y[0]:g}, so there is nothing to predict.")
    if error == 0 or (refuse_in_sample and error < _IN_SAMPLE * spread):
        raise ValueError(
            f"The predictions equal the true values, or nearly: they are off by {error:.2g} on "
            f"average, where the values vary by {spread:.2g}. So they were made in sample, and say "
            "nothing of new items. Give out-of-fold predictions, as from cross_val_predict. If the "
            "model really is this accurate, pass refuse_in_sample=False or --no-refuse-in-sample."
        )


def _cells(name: str, given: ArrayLike, size: int) -> NDArray:
    if hasattr(given, "detach"):
        given = given.detach().cpu().double()
    cells = np.asarray(given)
    return one_each(name, cells[:, 0] if cells.shape == (size, 1) else cells, size)


def _overflows(text: str) -> bool:
    return not np.isfinite(float(text.replace(",", ".").replace("−", "-")))
