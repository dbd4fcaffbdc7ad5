"""What a detector returns for many items."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """One entry for each item, in the order given.

    Attributes:
        scores: (n,) Higher is more unfamiliar. NaN for an unreadable item.
        p_values: (n,) Conformal. NaN for an unreadable item, or without calibration.
        nearest: (n,) The id of the nearest training item in the bank.
        known: (n,) Whether it is identical to a training item. Its p-value is then 1.
        ids: (n,) The items' own ids.
        errors: (n,) Why an item is unreadable, or "".
    """

    scores: NDArray[np.float64]
    p_values: NDArray[np.float64]
    nearest: NDArray[np.object_]
    known: NDArray[np.bool_]
    ids: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))
    errors: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))

    def among(self, ids: NDArray[np.object_], errors: NDArray[np.object_]) -> Self:
        """Put these results, of the readable items only, in their places among all items."""
        columns = {"ids": ids, "errors": errors}
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray) and name not in columns:
                blank = {"f": np.nan, "b": False, "O": ""}[values.dtype.kind]
                columns[name] = np.full(len(errors), blank, values.dtype)
                columns[name][errors == ""] = values
        return replace(self, **columns)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, kw_only=True)
class Screening(Assessment):
    """An `Assessment` of a pool as a whole.

    Attributes:
        flagged: (n,) The discoveries.
        ood_share: The estimated share of the pool's distinct items that are out of distribution.
            It errs low where they resemble familiar ones. NaN without calibration.
    """

    flagged: NDArray[np.bool_]
    ood_share: float


def join_assessments(parts: Sequence[Assessment]) -> Assessment:
    """Join the assessments of consecutive chunks."""
    return Assessment(
        **{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
    )
