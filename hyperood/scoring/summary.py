"""What a screening found, in sentences that claim no more than it shows."""

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.results import Assessment, Screening

_LISTED = 3


def percent(share: float) -> str:
    """Write a share to two digits, but never round it to 0% or 100%."""
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{float(f'{100 * share:.2g}'):f}".rstrip("0").rstrip(".") + "%"


def describe_pool(
    found: Screening, fdr: float, rows: NDArray[np.int64], ids: NDArray[np.object_]
) -> list[str]:
    """Return sentences on the pool as a whole, its first families, and what to inspect.

    Args:
        found: The screening of n items.
        fdr: Its rate.
        rows: (n,) The items' row numbers.
        ids: (n,) Their ids.
    """
    if (np.isnan(found.scores) | found.known).all():
        return ["Every readable row is in the training set."]
    sentences = []
    if found.flagged.any() or found.families or found.shift_p_value <= fdr:
        sentences.append(_overall(found, fdr))
    if ordinary := int(found.by_company.sum()):
        sentences.append(
            f"Of the screening's flags, {ordinary:,} would pass alone, but the pool has too many "
            "of the kind."
        )
    sentences += describe_families(found, rows, ids)
    if not found.flagged.any() and not found.families:
        names = highest_rows(found, rows, ids)
        untested = np.isnan(found.shift_p_value) or found.shift_p_value <= fdr
        sentences.append(
            f"No row could be confirmed as unfamiliar{'' if untested else _no_shift(found)}. That "
            f"does not show that the pool is clean: inspect {names} first."
        )
    return sentences


def describe_families(
    found: Screening, rows: NDArray[np.int64], ids: NDArray[np.object_]
) -> list[str]:
    """Return a sentence on each of the first families. See `describe_pool`."""
    sentences = []
    for index, family in enumerate(found.families[:_LISTED]):
        shared = f"; most share {family.substructure}" if family.substructure else ""
        sentences.append(
            f"Family {index}, of {len(family.members):,} rows, {_crowding(found, index)} "
            f"({p_in_words(family.p_value)}): "
            f"typical is {_name(rows[family.typical], ids[family.typical])}{shared}."
        )
    if len(found.families) > _LISTED:
        sentences.append(f"There are {len(found.families):,} families in all.")
    return sentences


def _crowding(found: Screening, index: int) -> str:
    """Compare shares and not counts, since a large training set may hold more of a family."""
    family, tree = found.families[index], found.tree
    if not family.n_known:
        return "is new"
    assert tree is not None
    (branch,) = np.flatnonzero(tree.family == index)
    ratio = tree.pool[branch] / tree.pool[0] * tree.training[0] / family.n_known
    times = f"{float(f'{ratio:.2g}'):,g}"
    return f"is {times} times as common as in training, which has {family.n_known:,}"


def highest_rows(found: Assessment, rows: NDArray[np.int64], ids: NDArray[np.object_]) -> str:
    """Name the few highest rows that are not known. Copies share a score, and are named once."""
    new = np.flatnonzero(~np.isnan(found.scores) & ~found.known)
    highest = new[np.unique(-found.scores[new], return_index=True)[1][:_LISTED]]
    return ", ".join(_name(rows[position], ids[position]) for position in highest)


def _name(row: int, name: str) -> str:
    text = str(name)[:40]
    return f"row {row}" if text == str(row) else f"row {row} ({text})"


def _overall(found: Screening, fdr: float) -> str:
    share, chance = _share_in_words(found), p_in_words(found.shift_p_value)
    if found.shift_p_value <= fdr:
        return (
            f"The pool differs from the training set ({chance}), and {share} of it is unfamiliar."
        )
    return f"{share.capitalize()} of the pool is unfamiliar (for the whole, {chance})."


def _share_in_words(found: Screening) -> str:
    """Give the estimate only where it clearly exceeds the share that is flagged or in a family."""
    readable = ~np.isnan(found.scores)
    share, named = found.ood_share, (found.flagged | (found.family >= 0))[readable].mean()
    if share >= 0.995:
        return "all" if named == 1 else "nearly all"
    if share - 2 * found.ood_share_error > named or named == np.mean(~found.known[readable]):
        return f"about {percent(share)}"
    return f"about {percent(named)} or more" if named else "an unknown share"


def _no_shift(found: Screening) -> str:
    return f", nor the pool as different from the training set ({p_in_words(found.shift_p_value)})"


def p_in_words(value: float) -> str:
    """Write a p-value to two digits, down to 1e-10."""
    return "p < 1e-10" if value < 1e-10 else f"p = {value:.2g}"
