"""Which training items form the bank, and which are held out together to calibrate on.

Every choice follows the items' keys, which hash their content. So neither the order of the rows
nor a seed changes a plan, and a few more rows change little of it.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

from hyperood.scoring.conformal import CalibrationWarning

Rows: TypeAlias = NDArray[np.int64]
Share: TypeAlias = float | Literal["auto"]

FOLDS = 10
MIN_BANK = 4
MAX_BANK = 50_000
NO_FOLD = -1
# Hashes would fill the folds of a smaller set unevenly, so its items are dealt out in turn.
_FEWEST_HASHED = 100
_FEWEST_HELD, _MOST_HELD = 50, 20_000
_DOMINANT_SHARE = 2 / 3
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Split(NamedTuple):
    """The rows that are learned from, and the rows that are held out.

    Attributes:
        bank: The numbers of the rows that new items are compared with.
        calibration: The numbers of the rows that p-values compare with.
    """

    bank: Rows
    calibration: Rows


@dataclass(frozen=True, eq=False)
class Plan:
    """The parts that the m distinct items among n training rows play.

    Attributes:
        rows: (m,) A row that holds each item.
        keys: (m,) The items' keys.
        in_bank: (m,) Whether new items are compared with it.
        folds: (m,) The fold with which it is held out to calibrate, or -1.
        items: (n,) The item in each row, or -1 for a row that plays no part.
        grouped: Whether folds hold whole groups.
    """

    rows: Rows
    keys: NDArray[np.int64]
    in_bank: NDArray[np.bool_]
    folds: NDArray[np.int64]
    items: Rows
    grouped: bool = False

    @property
    def bank(self) -> Rows:
        """The rows of the bank."""
        return self.rows[self.in_bank]

    @classmethod
    def of(
        cls,
        keys: NDArray[np.int64],
        calibration: Share = "auto",
        *,
        refits: bool = True,
        groups: ArrayLike | None = None,
        classes: NDArray[np.int64] | None = None,
        max_bank: int = MAX_BANK,
    ) -> "Plan":
        """Plan ten folds, or one held-out share.

        Args:
            keys: (n,) Hashes, equal for identical items.
            calibration: "auto" calibrates on every item, in folds. A share from 0 to below 1 is
                held out of the bank instead, as one fold.
            refits: False if the model is too costly to fit again for each fold. "auto" then holds
                out a tenth, raised towards 50 items as far as a quarter allows, and at most 20,000.
            groups: (n,) Items of one group share a fold. A blank or missing value joins no group.
            classes: (n,) Every class keeps an item in the bank.
            max_bank: A larger bank is reduced to a sample of this size.
        """
        distinct, rows, items = np.unique(keys, return_index=True, return_inverse=True)
        if len(rows) <= MIN_BANK:
            raise ValueError(
                f"Too few items to fit on: {len(rows)} distinct among {len(keys)}. At least "
                f"{MIN_BANK + 1} are needed, and 19 to flag at alpha 0.05."
            )
        if max_bank < MIN_BANK:
            raise ValueError(f"max_bank must be at least {MIN_BANK}, not {max_bank}.")
        essential = np.zeros(len(rows), bool)
        if classes is not None:
            # Of copies with different labels, the lowest label counts, wherever it stands.
            by_label = np.lexsort((classes, items))
            rows = by_label[np.searchsorted(items[by_label], np.arange(len(rows)))]
            essential[np.unique(classes[rows], return_index=True)[1]] = True
        ties = np.arange(len(rows)) if groups is None else _tied_items(items, groups)
        _, leaders, sizes = np.unique(ties, return_index=True, return_counts=True)
        hashes = (distinct[leaders].view(np.uint64) * _GOLDEN >> np.uint64(8)).astype(np.int64)
        if calibration != 0 and sizes.max() > _DOMINANT_SHARE * len(rows):
            _warn_of_dominant_group(int(sizes.max()), len(rows))
        if calibration == "auto" and refits:
            dealt = hashes if len(hashes) >= _FEWEST_HASHED else hashes.argsort().argsort()
            folds, eligible = dealt[ties] % FOLDS, np.ones(len(rows), bool)
        else:
            free = (sizes <= len(rows) // 2) & (np.bincount(ties, essential) == 0)
            eligible = ~_held_ties(hashes, sizes, free, _held_size(calibration, len(rows)))[ties]
            folds = np.where(eligible, NO_FOLD, 0)
        in_bank = eligible & ((eligible.cumsum() <= max_bank) | essential)
        others = in_bank.sum() - np.bincount(folds + 1, in_bank, FOLDS + 1)
        folds[others[folds + 1] < 2] = NO_FOLD  # nothing would be left to compare them with
        return cls(rows, distinct, in_bank, folds, items, len(sizes) < len(rows))

    @classmethod
    def of_split(cls, split: Split, keys: NDArray[np.int64]) -> "Plan":
        """Plan one fold of given rows, among as many rows as there are `keys`."""
        rows, items = np.concatenate(split), np.full(len(keys), -1)
        items[rows] = np.arange(len(rows))
        in_bank = np.arange(len(rows)) < len(split.bank)
        return cls(rows, keys[rows], in_bank, np.where(in_bank, NO_FOLD, 0), items)

    def with_held_out(self, keys: NDArray[np.int64]) -> "Plan":
        """Calibrate on further rows, which follow the n training rows. Known items are left out."""
        distinct, rows = np.unique(keys, return_index=True)
        fresh = ~np.isin(distinct, self.keys)
        count = int(fresh.sum())
        return replace(
            self,
            rows=np.append(self.rows, len(self.items) + rows[fresh]),
            keys=np.append(self.keys, distinct[fresh]),
            in_bank=np.append(self.in_bank, np.zeros(count, bool)),
            folds=np.append(np.full(len(self.rows), NO_FOLD), np.zeros(count, np.int64)),
        )


def _held_size(share: Share, distinct: int) -> int:
    if share == "auto":
        return min(max(distinct // 10, min(_FEWEST_HELD, distinct // 4)), _MOST_HELD)
    if isinstance(share, str) or not 0 <= share < 1:
        raise ValueError(f"calibration must be 'auto' or a share from 0 to below 1, not {share!r}.")
    return max(round(share * distinct), int(share > 0))


def _held_ties(hashes: NDArray, sizes: NDArray, free: NDArray, wanted: int) -> NDArray[np.bool_]:
    """Hold out free sets of tied items, in the order of their hashes, until there are enough."""
    order = hashes.argsort()
    order = order[free[order]]
    total, held = np.cumsum(sizes[order]), np.zeros(len(sizes), bool)
    held[order] = (total - sizes[order] < wanted) & (total <= sizes.sum() - MIN_BANK)
    return held


def _tied_items(items: Rows, groups: ArrayLike) -> Rows:
    """Number the sets of distinct items that groups tie together, also through copies."""
    from scipy.sparse.csgraph import connected_components

    names = np.asarray(groups, object).astype(str)
    if names.shape != items.shape:
        raise ValueError(f"groups needs one value for each of the {len(items)} items.")
    _, leaders, members = np.unique(names, return_index=True, return_inverse=True)
    blank = np.isin(names, ("", "nan", "None", "<NA>"))
    links, size = (items, np.where(blank, items, items[leaders[members]])), items.max() + 1
    return connected_components(coo_array((np.ones(len(items)), links), (size, size)), False)[1]


def _warn_of_dominant_group(size: int, total: int) -> None:
    warnings.warn(
        f"One group holds {size:,} of the {total:,} distinct items (groups that share an item "
        "count as one), so the p-values cannot show what a new group looks like, and there may be "
        "few flags or none. Give finer groups, or none. The scores still rank.",
        CalibrationWarning,
        stacklevel=4,
    )
