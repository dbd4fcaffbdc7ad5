"""The paper's OOD score (Eq. 23): how badly a graph's two views agree, among a pool."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.encoders.hgood.objective import prototype_term
from hyperood.manifolds import Manifold, cdist, distance

# A larger pool gives a sample of its graphs as negatives, which keeps the cost linear.
MAX_NEGATIVES = 1024
_ROWS = 256


def contrastive_terms(
    points: Tensor,
    keys: NDArray[np.int64],
    hierarchies: list[list[Tensor]],
    manifold: Manifold,
    temperature: float,
) -> Tensor:
    """Return (2, G) instance and prototype losses of a pool's (2, G, d) points.

    Graphs with equal `keys` (G,) count as one negative. Keys are hashes, so the lowest are a
    random sample that the pool's order cannot change.
    """
    other, part = points
    negatives = other[np.unique(keys, return_index=True)[1][:MAX_NEGATIVES]]
    terms = []
    for x, y in zip(part.split(_ROWS), other.split(_ROWS), strict=True):
        crowd = (cdist(x, negatives, manifold) / -temperature).logsumexp(1)
        instance = distance(x, y, manifold) / temperature + crowd - math.log(len(negatives))
        terms.append(
            torch.stack([instance, prototype_term(y, x, hierarchies, manifold, temperature)])
        )
    return torch.cat(terms, 1)
