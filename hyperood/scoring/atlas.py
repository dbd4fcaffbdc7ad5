"""The bank and its prototype hierarchy in one view, as explanations and pictures show them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hyperood.manifolds import Manifold, cdist, nearest


@dataclass(frozen=True, eq=False)
class Atlas:
    """The m training items of the bank, under their prototypes. Levels run from fine to coarse.

    Attributes:
        points: (m, d) Their points.
        manifold: Where points and prototypes lie.
        centers: For each level, the (k, d) prototypes.
        parents: For each level but the last, the (k,) parent of each prototype.
    """

    points: Tensor
    manifold: Manifold
    centers: list[Tensor]
    parents: list[NDArray[np.int64]]

    def paths_of(self, points: Tensor) -> NDArray[np.int64]:
        """Return (n, levels): each point's nearest finest prototype, then its ancestors."""
        path = [nearest(points, self.centers[0], self.manifold)[1][:, 0].numpy()]
        for parents in self.parents:
            path.append(parents[path[-1]])
        return np.stack(path, 1)

    @cached_property
    def paths(self) -> NDArray[np.int64]:
        """(m, levels) The prototypes of the bank's own items."""
        return self.paths_of(self.points)

    @cached_property
    def typical(self) -> list[NDArray[np.int64]]:
        """For each level, the (k,) row of the member that lies nearest to each prototype."""
        typical = []
        for centers, members in zip(self.centers, self.paths.T, strict=True):
            apart = cdist(centers, self.points, self.manifold).detach().numpy()
            outsider = members != np.arange(len(centers))[:, None]
            typical.append((apart + outsider * apart.max()).argmin(1))
        return typical
