"""What a detector returns for many items."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.families import Family
from hyperood.scoring.outline import Outline

_ORDINARY = 0.05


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
        nearest_rows: (n,) The place of `nearest` in the bank, or -1; None for nodes.
    """

    scores: NDArray[np.float64]
    p_values: NDArray[np.float64]
    nearest: NDArray[np.object_]
    known: NDArray[np.bool_]
    ids: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))
    errors: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object))
    nearest_rows: NDArray[np.int64] | None = None

    def among(self, ids: NDArray[np.object_], errors: NDArray[np.object_]) -> Self:
        """Put these results, of the readable items only, in their places among all items."""
        columns = {"ids": ids, "errors": errors}
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray) and name not in columns:
                blank = {"f": np.nan, "b": False, "O": "", "i": -1}[values.dtype.kind]
                columns[name] = np.full(len(errors), blank, values.dtype)
                columns[name][errors == ""] = values
        return replace(self, **columns)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, kw_only=True)
class Screening(Assessment):
    """An `Assessment` of a pool as a whole.

    Attributes:
        flagged: (n,) The discoveries.
        p_values_alone: (n,) Those of `assess`, which owe nothing to the rest of the pool.
        ood_share: The estimated share of the pool's readable rows that are out of distribution:
            at least those that are flagged or in a family, and at most those that are not known.
            It errs low where they resemble familiar ones. NaN without calibration.
        ood_share_error: Roughly its standard error; 0 where it was not worked out.
        shift_p_value: One p-value for whether the pool differs from the training set at all.
        family: (n,) Each item's index into `families`, or -1.
        families: The families that the pool crowds beyond chance, most significant first.
        tree: The largest branches of the tree that they were sought in; None if none were sought.
        branch: (n,) Each new item's smallest branch in `tree`, or -1.
    """

    flagged: NDArray[np.bool_]
    ood_share: float
    p_values_alone: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    ood_share_error: float = 0.0
    shift_p_value: float = np.nan
    family: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    families: list[Family] = field(default_factory=list)
    tree: Outline | None = None
    branch: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        for name in ("family", "branch"):
            if not len(vars(self)[name]):
                vars(self)[name] = np.full(len(self.scores), -1)
        if not len(self.p_values_alone):
            vars(self)["p_values_alone"] = self.p_values

    @property
    def by_company(self) -> NDArray[np.bool_]:
        """(n,) The discoveries that are ordinary alone, with a p-value above 0.05 from `assess`."""
        return self.flagged & (self.p_values_alone > _ORDINARY)

    def among(self, ids: NDArray[np.object_], errors: NDArray[np.object_]) -> Self:
        """Put these results, of the readable items only, in their places among all items."""
        places = np.flatnonzero(errors == "")
        families = [
            family._replace(members=places[family.members], typical=int(places[family.typical]))
            for family in self.families
        ]
        return replace(super().among(ids, errors), families=families)


def join_assessments(parts: Sequence[Assessment]) -> Assessment:
    """Join the assessments of consecutive chunks."""
    return Assessment(
        **{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
    )
