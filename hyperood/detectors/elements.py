"""A surcharge for molecules with an uncommon element that the training set lacks.

One atom hardly moves the counts. The moments show it, but they fade out in a small set.
"""

import numpy as np
from numpy.typing import NDArray

from hyperood.data import Graphs
from hyperood.data.atom_tables import ELEMENT
from hyperood.scoring.plan import NO_FOLD, Plan

# As much as lying four deviations further out in every view.
_SURCHARGE = 4.0
_ELEMENTS = 119
# A small set often lacks one of these by chance.
_COMMON = np.isin(np.arange(_ELEMENTS), (1, 6, 7, 8, 9, 15, 16, 17, 35, 53))


def presence(molecules: Graphs) -> NDArray[np.bool_]:
    """Return (G, 119) which atomic numbers each molecule holds."""
    found = np.zeros((len(molecules), _ELEMENTS), bool)
    found[molecules.batch, molecules.labels[:, ELEMENT]] = True
    return found


def surcharges(molecules: Graphs, known: NDArray) -> NDArray[np.float64]:
    """Return (G,) what their scores gain, given the (119,) or (G, 119) elements that are known."""
    return np.where((presence(molecules) & ~(known | _COMMON)).any(1), _SURCHARGE, 0.0)


def training_surcharges(molecules: Graphs, plan: Plan) -> NDArray[np.float64]:
    """Return those of `plan.rows`, each against the bank without itself and its fold."""
    molecules = molecules[plan.rows]
    held = presence(molecules) & plan.in_bank[:, None]
    own = held.astype(np.int32)
    for fold in np.setdiff1d(plan.folds, NO_FOLD):
        own[plan.folds == fold] = held[plan.folds == fold].sum(0)
    return surcharges(molecules, held.sum(0) > own)
