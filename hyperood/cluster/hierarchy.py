"""A hierarchy of prototypes, built from the bottom up."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor

from hyperood.cluster.kmeans import KMeans
from hyperood.estimator import BaseEstimator, check_is_fitted
from hyperood.manifolds import Manifold, ManifoldParameter, nearest


class HierarchicalKMeans(BaseEstimator):
    """k-means on the points, then on the centres of each level in turn.

    Args:
        levels: The number of centres at each level, from the finest to the coarsest.
        manifold: Any geoopt manifold.
        n_init: As in `KMeans`, for each level.
        max_iter: As in `KMeans`.
        tol: As in `KMeans`.
        warm_start: Whether a second `fit` starts each level from its centres in the first.
        random_state: The seed of the starts.

    Attributes:
        cluster_centers_: For each level, a `ManifoldParameter` of shape (levels[m], d).
        parents_: For each level but the last, the parent of each of its centres, (levels[m],).
        paths_: Each point's centre at each level, (n, len(levels)).

    Example:
        >>> from hyperood.manifolds import Euclidean
        >>> HierarchicalKMeans((4, 2), manifold=Euclidean()).fit(torch.randn(50, 3)).paths_.shape
        torch.Size([50, 2])
    """

    def __init__(
        self,
        levels: Sequence[int] = (10, 5),
        *,
        manifold: Manifold,
        n_init: int = 1,
        max_iter: int = 50,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.levels = levels
        self.manifold = manifold
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, x: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Cluster the points, and then the centres of each level.

        Args:
            x: Points, (n, d).
            y: Ignored, as in scikit-learn.
            sample_weight: Non-negative weights, (n,), which act on the first level only.
        """
        if not len(self.levels) or any(fine < coarse for fine, coarse in pairwise(self.levels)):
            raise ValueError(f"levels must run from fine to coarse, as (10, 5), not {self.levels}")
        starts = getattr(self, "cluster_centers_", []) if self.warm_start else []
        shared = {
            name: getattr(self, name) for name in ("n_init", "max_iter", "tol", "random_state")
        }
        fits = []
        for level, count in enumerate(self.levels):
            start = starts[level] if level < len(starts) else None
            kmeans = KMeans(count, manifold=self.manifold, init=start, **shared)
            fits.append(kmeans.fit(x, sample_weight=sample_weight))
            x, sample_weight = kmeans.cluster_centers_, None
        self.cluster_centers_: list[ManifoldParameter] = [fit.cluster_centers_ for fit in fits]
        self.parents_ = [fit.labels_ for fit in fits[1:]]
        self.paths_ = self._ascend(fits[0].labels_)
        return self

    @torch.no_grad()
    def predict(self, x: Any) -> Tensor:
        """For points x, (n, d), the nearest finest centre and its ancestors, (n, len(levels))."""
        check_is_fitted(self)
        return self._ascend(nearest(x, self.cluster_centers_[0], self.manifold)[1][:, 0])

    def _ascend(self, labels: Tensor) -> Tensor:
        path = [labels]
        for parents in self.parents_:
            path.append(parents[path[-1]])
        return torch.stack(path, 1)
