"""The paper's OOD score (Eq. 23): how badly a graph's two views agree, among a pool."""

import math

import torch
from torch import Tensor

from hyperood.encoders.hgood.objective import prototype_term
from hyperood.manifolds import Manifold, cdist, distance

# A larger pool gives a sample of its graphs as negatives, which keeps the cost linear.
MAX_NEGATIVES = 2048
_ROWS = 256


def contrastive_terms(
    points: Tensor, hierarchies: list[list[Tensor]], manifold: Manifold, temperature: float
) -> Tensor:
    """Return (2, G) instance and prototype losses of a pool's (2, G, d) points."""
    other, part = points
    # Even steps through the sorted points give a sample that the pool's order cannot change.
    ranks = torch.linspace(0, len(other) - 1, min(len(other), MAX_NEGATIVES), dtype=torch.float64)
    negatives = other[other[:, -1].argsort()[ranks.round().long()]]
    terms = []
    for x, y in zip(part.split(_ROWS), other.split(_ROWS), strict=True):
        crowd = (cdist(x, negatives, manifold) / -temperature).logsumexp(1)
        instance = distance(x, y, manifold) / temperature + crowd - math.log(len(negatives))
        terms.append(
            torch.stack([instance, prototype_term(x, y, hierarchies, manifold, temperature)])
        )
    return torch.cat(terms, 1)
