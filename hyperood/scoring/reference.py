"""The training items as a pool is screened against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.plan import FOLDS, NO_FOLD, Plan, Rows
from hyperood.scoring.pool import Scores
from hyperood.scoring.views import View, Views, checked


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
