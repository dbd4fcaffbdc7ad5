"""How many false flags to expect of a pool in which items repeat.

Copies are merged before a pool is tested. Where repeats come by chance, a large pool then has more
rare items than its distinct ones suggest, since every row was a draw. Where they are artefacts, as
of one compound in many assays, few rows were. The bounds here hold in both cases.
"""

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.conformal import familiar_count


def independent_draws(copies: NDArray[np.int64], training: int, in_both: int) -> float:
    """Bound the pool's independent draws, on the scale of one for each distinct training item.

    Args:
        copies: How often each distinct item occurs in the pool.
        training: The number of distinct training items.
        in_both: How many of those the pool holds too.
    """
    from scipy.optimize import brentq

    if len(copies) <= training:  # the smaller sample has no more rare items than its share
        return float(len(copies))
    counts, items = np.unique(copies, return_counts=True)
    # The share of the pool's rows that would show as many distinct items as the training set does.
    share = brentq(lambda kept: items @ (1 - (1 - kept) ** counts) - training, 0, 1)
    # A sample finds new items ever more slowly, and in the end at the rate at which the pool lacks
    # training items. So it needed at most its distinct items over that rate.
    lacking = max(1 - in_both / training, 1e-9)
    return max(len(copies), round(min(training / share, len(copies) / lacking), 6))


def familiar_draws(p_values: NDArray[np.float64], calibrated: int, draws: float) -> float:
    """Estimate how many draws were familiar, given the p-values of those that gave a new item."""
    repeats, plain = draws - len(p_values), familiar_count(p_values, calibrated)
    # Repeats fall on common items, so they may be the very draws with p-values above ½.
    return max(plain + repeats, min(plain + 2 * repeats, draws))
