"""What a detector makes of `y`: classes, or numeric targets that it has no use for."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyperood.detectors.base import one_each

NO_CLASS = -1
_BLANKS = ("", "nan", "None", "<NA>")
# Up to this many whole numbers are classes, however they are spaced.
_FEW = 20


def class_numbers(y: ArrayLike | None, readable: NDArray[np.bool_]) -> NDArray[np.int64] | None:
    """Number the class labels of the readable rows, in the labels' order. A blank one gets −1.

    Returns None if y holds no classes but targets, as in a `Pipeline` for regression.
    """
    if y is None:
        return None
    y = np.asarray(y.detach().cpu() if isinstance(y, Tensor) else y)
    if y.ndim == 2 and len(y) == len(readable):
        if y.shape[1] > 1:
            return None
        y = y[:, 0]
    labels = np.char.strip(one_each("y", y, len(readable))[readable].astype(str))
    present = ~np.isin(labels, _BLANKS)
    labels = labels[present]
    with suppress(ValueError):  # a file gives numbers as text
        labels = labels.astype(np.float64) if np.char.str_len(labels).max() < 16 else labels
    names, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not len(names) or not _are_classes(names, sizes):
        return None
    classes = np.full(len(present), NO_CLASS)
    classes[present] = numbers
    return classes


def _are_classes(names: NDArray, sizes: NDArray[np.int64]) -> bool:
    try:
        values = names.astype(np.float64)
    except ValueError:
        return bool(np.median(sizes) > 1 or len(names) <= _FEW)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    # Measured whole numbers, such as prices, leave gaps and rarely repeat.
    consecutive = np.ptp(values) == len(values) - 1 and np.median(sizes) > 1
    return bool(len(values) <= _FEW or consecutive or np.median(sizes) >= 5)
