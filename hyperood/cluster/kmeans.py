"""Lloyd's k-means, with the manifold's midpoint in place of the mean."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from hyperood.cluster.partition import Partition, partition
from hyperood.estimator import BaseEstimator, ClusterMixin, check_is_fitted
from hyperood.manifolds import Manifold, ManifoldParameter, as_points, cdist, nearest
from hyperood.manifolds.catalog import as_weights, require_same_width
from hyperood.manifolds.charts import result_dtype


class _Run(NamedTuple):
    centers: Tensor
    labels: Tensor
    inertia: float
    center_weights: Tensor
    iterations: int


class KMeans(ClusterMixin, BaseEstimator):
    """k-means on a manifold, with Einstein midpoints in hyperbolic space.

    Each step lowers the weighted sum of `squared_chord` between points and their centres:
    Σ w 2 (cosh(√c d) − 1) / c, which becomes the usual Σ w d² as c goes to 0.

    Args:
        n_clusters: The number of centres, k.
        manifold: Any geoopt manifold.
        init: Centres to start from, (k, d), or None for greedy k-means++.
        n_init: How many k-means++ starts to try. The lowest objective wins.
        max_iter: The most iterations in one run.
        tol: Stop when an iteration lowers the objective by less than this share of it.
        warm_start: Whether a second `fit` starts from the centres of the first.
        random_state: The seed of the starts.

    Attributes:
        cluster_centers_: A `ManifoldParameter`, (k, d), on the device of the points.
        labels_: The nearest centre of each point, (n,).
        inertia_: The objective.
        n_iter_: The number of iterations in the winning run.

    Example:
        >>> from hyperood.manifolds import PoincareBall
        >>> x = torch.tensor([[0.8, 0.0], [0.9, 0.0], [-0.9, 0.0]])
        >>> KMeans(2, manifold=PoincareBall(c=1.0)).fit(x).labels_.bincount().sort()[0].tolist()
        [1, 2]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        manifold: Manifold,
        init: Any = None,
        n_init: int = 1,
        max_iter: int = 50,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.manifold = manifold
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state

    @torch.no_grad()
    def fit(self, x: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Cluster the points.

        Args:
            x: Points, (n, d).
            y: Ignored, as in scikit-learn.
            sample_weight: Non-negative weights, (n,).
        """
        for name in ("n_clusters", "n_init", "max_iter"):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a positive integer, not {value!r}")
        x, weights = self._checked(x, sample_weight)
        if (available := int(weights.count_nonzero())) < self.n_clusters:
            raise ValueError(
                f"{self.n_clusters} clusters need as many points of positive weight, but there "
                f"are {available}; ask for fewer clusters"
            )
        split = partition(x, weights, self.manifold)
        start = getattr(self, "cluster_centers_", self.init) if self.warm_start else self.init
        if start is None:
            rng = np.random.default_rng(self.random_state)
            starts = (_plus_plus(split, self.n_clusters, rng) for _ in range(self.n_init))
            best = min((self._run(split, start) for start in starts), key=lambda run: run.inertia)
        else:
            best = self._run(split, self._checked_centers(start, x))
        self._store(best)
        return self

    @torch.no_grad()
    def partial_fit(self, x: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one batch of a stream. The first batch needs at least k points.

        Each centre becomes the midpoint of all the points that it has ever been given.
        `labels_` and `inertia_` then describe this batch.

        Args:
            x: Points, (n, d).
            y: Ignored, as in scikit-learn.
            sample_weight: Non-negative weights, (n,).
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(x, sample_weight=sample_weight)
        x, weights = self._checked(x, sample_weight)
        centers = self._checked_centers(self.cluster_centers_, x)
        split = Partition(x, weights, self.manifold)
        split.assign(centers)
        weights = torch.cat([self._center_weights.to(weights), weights])
        joined = Partition(torch.cat([centers, x]), weights, self.manifold)
        joined.labels = torch.cat([torch.arange(len(centers), device=x.device), split.labels])
        centers = joined.midpoints(centers)
        split.assign(centers)
        inertia, center_weights = split.objective(centers), joined.summary(centers)[1]
        self._store(_Run(centers, split.labels, inertia, center_weights, self.n_iter_ + 1))
        return self

    @torch.no_grad()
    def predict(self, x: Any) -> Tensor:
        """The nearest centre, (n,), of each of the points x, (n, d)."""
        check_is_fitted(self)
        return nearest(x, self.cluster_centers_, self.manifold)[1][:, 0]

    def transform(self, x: Any) -> Tensor:
        """The geodesic distance from each of the points x, (n, d), to each centre, (n, k)."""
        check_is_fitted(self)
        return cdist(x, self.cluster_centers_.detach(), self.manifold)

    def _checked(self, x: Any, weights: Any) -> tuple[Tensor, Tensor]:
        x = as_points(x, self.manifold).detach()
        return x.to(result_dtype(x)), as_weights(weights, x)

    def _checked_centers(self, centers: Any, x: Tensor) -> Tensor:
        centers = as_points(centers, self.manifold, "the starting centres").detach().to(x)
        require_same_width(x, centers, "x and the centres")
        if len(centers) != self.n_clusters:
            raise ValueError(f"there are {len(centers)} starting centres for {self.n_clusters}")
        return centers

    def _run(self, split: Partition, centers: Tensor) -> _Run:
        split.reset()
        split.assign(centers)
        objective, iterations = math.inf, 0
        while iterations < self.max_iter:
            iterations += 1
            centers = _repair(split, split.midpoints(centers))
            if not split.assign(centers):
                break
            previous, objective = objective, split.objective(centers)
            if previous - objective < self.tol * objective and split.sizes(len(centers)).all():
                break
        return _Run(centers, split.labels, *split.summary(centers), iterations)

    def _store(self, run: _Run) -> None:
        self.cluster_centers_ = ManifoldParameter(run.centers, manifold=self.manifold)
        self.labels_, self._center_weights = run.labels, run.center_weights
        self.inertia_, self.n_iter_ = run.inertia, run.iterations


def _plus_plus(split: Partition, count: int, rng: np.random.Generator) -> Tensor:
    """Greedy k-means++: draw a few points in proportion to their cost, and keep the best."""
    weights = split.weights

    def draw(odds: Tensor, size: int) -> Tensor:
        ladder = (odds if odds.any() else weights).cumsum(0)
        rungs = torch.from_numpy(rng.random(size)).to(ladder) * ladder[-1]
        return torch.searchsorted(ladder, rungs, right=True)

    chosen = [draw(weights, 1)[0]]
    costs = split.costs(split.x[chosen[0][None]])[0]
    for _ in range(count - 1):
        candidates = draw(costs * weights, 2 + int(math.log(count)))
        trials = split.costs(split.x[candidates]).clamp_max_(costs)
        best = (trials @ weights).argmin()
        chosen.append(candidates[best])
        costs = trials[best]
    return split.x[torch.stack(chosen)]


def _repair(split: Partition, centers: Tensor) -> Tensor:
    """Move the centre of each empty cluster onto one of the points that cost the most."""
    empty = split.sizes(len(centers)) == 0
    if empty.any():
        costs = split.own_costs(centers) * split.weights
        centers[empty] = split.x[costs.topk(int(empty.sum())).indices]
    return centers
