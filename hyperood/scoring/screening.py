"""From the scores of a pool and its calibration items to discoveries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.conformal import check_rate, conformal_p_values, discoveries, ood_share
from hyperood.scoring.results import Screening

MAX_POOL = 2_000_000


class Roles(NamedTuple):
    """Among scored rows: those that calibrate, the distinct ones to test, and those to report."""

    calibration: NDArray[np.int64]
    pool: NDArray[np.int64]
    shown: NDArray[np.int64]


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


def discover(
    scores: NDArray[np.float64], nearest: NDArray[np.object_], roles: Roles, fdr: float
) -> Screening:
    """Test the pool against the calibration rows. The result has no ids yet; see `among`."""
    p_values = conformal_p_values(scores, scores[roles.calibration])
    flagged = np.zeros(len(scores), bool)
    flagged[roles.pool] = discoveries(p_values[roles.pool], fdr, len(roles.calibration))
    return Screening(
        scores=scores[roles.shown],
        p_values=p_values[roles.shown],
        nearest=nearest[roles.shown],
        flagged=flagged[roles.shown],
        ood_share=ood_share(p_values[roles.pool]),
    )
