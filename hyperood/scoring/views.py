"""A view: one point on a manifold for each item."""

from dataclasses import dataclass

import geoopt
from torch import Tensor


@dataclass(frozen=True)
class View:
    """Points (n, d) with the manifold that they lie on."""

    points: Tensor
    manifold: geoopt.Manifold
    weight: float = 1.0


Views = dict[str, View]
