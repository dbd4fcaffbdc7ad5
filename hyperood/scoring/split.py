"""Which training items form the bank, and which are held out to calibrate on."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

Share = float | Literal["auto"]
MIN_BANK = 4
MAX_BANK = 50_000
_AUTO_FEWEST, _AUTO_MOST = 50, 20_000


class Split(NamedTuple):
    """The rows that are learned from, and the rows that are held out."""

    bank: NDArray[np.int64]
    calibration: NDArray[np.int64]


def split_rows(
    keys: NDArray[np.int64],
    share: Share,
    *,
    groups: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    max_bank: int = MAX_BANK,
    random_state: int | None = 0,
) -> Split:
    """Split the distinct items at random. Each is represented by its first row.

    Args:
        keys: (n,), equal for identical items.
        share: The share to hold out. "auto" is a tenth, raised towards 50 items as far as a
            quarter allows, and at most 20,000.
        groups: (n,) Items of one group stay on one side. A blank or missing value joins no group.
        classes: (n,) Every class keeps an item in the bank.
        max_bank: A larger bank is reduced to a random sample of this size.
        random_state: The seed.
    """
    _, firsts, items = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) <= MIN_BANK:
        raise ValueError(
            f"Too few items to fit on: {len(firsts)} distinct among {len(keys)}. At least "
            f"{MIN_BANK + 1} are needed, and 76 to flag at alpha 0.05."
        )
    if max_bank < MIN_BANK:
        raise ValueError(f"max_bank must be at least {MIN_BANK}, not {max_bank}.")
    rng, rows = np.random.default_rng(random_state), np.sort(firsts)
    ties = firsts[items] if groups is None else _tied_rows(firsts[items], groups)
    _, families, sizes = np.unique(ties[rows], return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    free = sizes <= len(rows) // 2
    essential = np.zeros(0, np.int64)
    if classes is not None:
        shuffled = rng.permutation(len(rows))
        essential = shuffled[np.unique(np.asarray(classes)[rows][shuffled], return_index=True)[1]]
        free[families[essential]] = False
    order = order[free[order]]
    total = np.cumsum(sizes[order])
    wanted = total - sizes[order] < _calibration_size(share, len(rows))
    held = np.isin(families, order[wanted & (total <= len(rows) - MIN_BANK)])
    bank = np.flatnonzero(~held)
    if len(bank) > max_bank:
        bank = np.union1d(rng.choice(bank, max_bank, replace=False), essential)
    return Split(rows[bank], rows[held])


def _calibration_size(share: Share, distinct: int) -> int:
    if share == "auto":
        return min(max(distinct // 10, min(_AUTO_FEWEST, distinct // 4)), _AUTO_MOST)
    if isinstance(share, str) or not 0 <= share < 1:
        raise ValueError(f"calibration must be 'auto' or a share from 0 to below 1, not {share!r}.")
    return max(round(share * distinct), int(share > 0))


def _tied_rows(twins: NDArray[np.int64], groups: ArrayLike) -> NDArray[np.int64]:
    """Number the sets of rows that identity and groups tie together."""
    from scipy.sparse.csgraph import connected_components

    names = np.asarray(groups, object).astype(str)
    if names.shape != twins.shape:
        raise ValueError(f"groups needs one value for each of the {len(twins)} items.")
    rows = np.arange(len(twins))
    _, leaders, members = np.unique(names, return_index=True, return_inverse=True)
    leaders = np.where(np.isin(names, ("", "nan", "None", "<NA>")), rows, leaders[members])
    links = (np.tile(rows, 2), np.concatenate([twins, leaders]))
    graph = coo_array((np.ones(2 * len(rows)), links), (len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]
