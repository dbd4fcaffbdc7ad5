"""From a pool and the training set to discoveries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.conformal import (
    check_rate,
    conformal_p_values,
    discoveries,
    familiar_count,
    ood_share,
)
from hyperood.scoring.plan import FOLDS, MAX_BANK, NO_FOLD, Plan, Rows, Split
from hyperood.scoring.pool import PoolLearner, Scores
from hyperood.scoring.results import Assessment, Screening
from hyperood.scoring.views import View, Views, checked, select

MAX_POOL = 2_000_000


@dataclass(frozen=True, eq=False)
class Reference:
    """The m training items that a pool is screened against: the bank, then any held out of it.

    Attributes:
        keys: (m,) Their keys.
        scores: (m,) Their scores alone, as if they were new.
        calibrates: (m,) Which of them the pool's scores are compared with.
        disguised: Whether those must pass for members of the pool while a learner learns, as in
            AdaDetect, since they are alike to the pool's familiar items and not to the others.
        held_out: The views of those outside the bank; empty if there are none.
    """

    keys: NDArray[np.int64]
    scores: Scores
    calibrates: NDArray[np.bool_]
    disguised: bool
    held_out: Views

    @classmethod
    def of(cls, plan: Plan, scores: Scores, encode: Callable[[Rows], Views]) -> "Reference":
        """Choose among a plan's items, given their scores."""
        bank, calibrates = np.flatnonzero(plan.in_bank), plan.folds != NO_FOLD
        if calibrates.any() and not calibrates[bank].any():
            held = np.flatnonzero(calibrates)
            items = np.append(bank, held)
            views = encode(plan.rows[held])
            return cls(plan.keys[items], scores[items], calibrates[items], True, views)
        if plan.grouped:  # a new group has no members on the training side, so nor may these
            calibrates &= plan.folds < FOLDS // 3
        return cls(plan.keys[bank], scores[bank], calibrates[bank], plan.grouped, {})

    def get_state(self) -> dict[str, Any]:
        """Return the reference as JSON values and arrays."""
        return vars(self) | {"held_out": {k: v.get_state() for k, v in self.held_out.items()}}

    @classmethod
    def from_state(cls, state: dict[str, Any], device: str) -> "Reference":
        """Rebuild the reference that gave `state`."""
        views = {name: View.from_state(view) for name, view in state["held_out"].items()}
        return replace(cls(**state), held_out=views and checked(views, device))


def check_pool(size: int, fdr: float) -> None:
    """Raise an error unless a pool of this size can be screened at this rate."""
    check_rate("fdr", fdr)
    if not size:
        raise ValueError("The pool is empty: screening needs at least one readable item.")
    if size > MAX_POOL:
        raise ValueError(
            f"A pool holds at most {MAX_POOL:,} items, and this one has {size:,}. Screen it in "
            "parts, or score each item alone, which has no limit."
        )


def screen_pool(
    alone: Assessment,
    keys: NDArray[np.int64],
    fdr: float,
    reference: Reference,
    joint_views: Callable[[Rows, Rows], Views],
    learner: PoolLearner,
    random_state: int | None,
) -> Screening:
    """Screen n items, given what each is alone."""
    check_pool(len(keys), fdr)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    fresh = ~alone.known[firsts]
    new, size = firsts[fresh], len(reference.keys)
    order = np.argsort(np.append(reference.keys, keys[new]), kind="stable")
    views = select(joint_views(new, order[:MAX_BANK]), order)
    known = np.append(~(reference.calibrates & reference.disguised), np.zeros(len(new), bool))
    learned = np.empty(len(order))
    learned[order] = learner.scores(
        views, known[order], np.append(reference.scores, alone.scores[new])[order], random_state
    )
    calibration = learned[:size][reference.calibrates]
    scores = np.full(len(firsts), learned.min())
    scores[fresh] = learned[size:]
    p_values = conformal_p_values(scores, calibration)
    familiar = familiar_count(p_values, len(calibration))
    return Screening(
        scores=scores[places],
        p_values=p_values[places],
        nearest=alone.nearest,
        known=alone.known,
        flagged=discoveries(p_values, fdr, len(calibration), familiar)[places],
        ood_share=ood_share(p_values),
    )


def screen_rows(
    scores: Scores, nearest: NDArray[np.object_], split: Split, fdr: float
) -> Screening:
    """Test the rows that `split` leaves over against its calibration rows."""
    known = np.isin(np.arange(len(scores)), np.concatenate(split))
    check_pool(int((~known).sum()), fdr)
    p_values = conformal_p_values(scores, scores[split.calibration])
    flagged = np.zeros(len(scores), bool)
    flagged[~known] = discoveries(p_values[~known], fdr, len(split.calibration))
    return Screening(
        scores=scores,
        p_values=p_values,
        nearest=nearest,
        known=known,
        flagged=flagged,
        ood_share=ood_share(p_values[~known]),
    )
