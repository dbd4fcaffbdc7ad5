"""Weighted points split among centres: the two steps of Lloyd's algorithm, on any manifold."""

import math

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds import bounds
from hyperood.manifolds.catalog import chart_of
from hyperood.manifolds.charts import Chart, Located, dot, result_dtype
from hyperood.manifolds.distances import cdist, distance, squared_chord
from hyperood.manifolds.midpoints import midpoint
from hyperood.manifolds.neighbors import nearest

# Running sums lose 1e-16 of the squared scale. Beyond this scale, the plain steps take over.
_LARGEST_SCALE = 1e5


class Partition:
    """The plain steps, from `nearest` and `midpoint`. A cost is a squared chord.

    Attributes:
        labels: The centre of each point at the last `assign`, (n,).
    """

    def __init__(self, x: Tensor, weights: Tensor, manifold: Manifold) -> None:
        self.x, self.weights, self.manifold = x, weights, manifold
        self.labels = x.new_zeros(0, dtype=torch.long)

    def reset(self) -> None:
        """Forget the labels, before a run from new centres."""
        self.labels = self.labels[:0]

    def assign(self, centers: Tensor) -> bool:
        """Give each point to its nearest centre, and say whether any label changed."""
        before, self.labels = self.labels, nearest(self.x, centers, self.manifold)[1][:, 0]
        return not before.equal(self.labels)

    def sizes(self, count: int) -> Tensor:
        """The weight of each of `count` clusters."""
        return self.weights.new_zeros(count).index_add_(0, self.labels, self.weights)

    def midpoints(self, centers: Tensor) -> Tensor:
        """The midpoint of each cluster. An empty one keeps its row of `centers`."""
        empty = (self.sizes(len(centers)) == 0).double()
        segments = torch.cat([self.labels, torch.arange(len(centers), device=centers.device)])
        weights = torch.cat([self.weights, empty])
        return midpoint(torch.cat([self.x, centers]), self.manifold, weights, segments)

    def objective(self, centers: Tensor) -> float:
        """The weighted sum of `own_costs`, exact enough to tell when to stop."""
        return float(self.own_costs(centers) @ self.weights)

    def own_costs(self, centers: Tensor) -> Tensor:
        """The cost of each point at its own centre, (n,)."""
        distances = distance(self.x, centers.double()[self.labels], self.manifold)
        return squared_chord(distances, self.manifold)

    def costs(self, centers: Tensor) -> Tensor:
        """The cost of each point at each centre, (k, n), exact enough to sample starts by."""
        return squared_chord(cdist(centers.double(), self.x, self.manifold), self.manifold)


class _ChartPartition(Partition):
    """The same steps at the speed of one float32 product.

    The product proves that most points keep their label. Only the others are ranked in float64,
    and only those that move update the running sums from which the midpoints follow.
    """

    def __init__(
        self, x: Tensor, weights: Tensor, manifold: Manifold, chart: Chart, located: Located
    ) -> None:
        super().__init__(x, weights, manifold)
        self.chart, (self.p, self.scale) = chart, located
        self.origin = bounds.middle(self.p)
        self.terms = bounds.point_terms(self.p, self.origin, torch.float32)
        self.squares = self.terms[:, -2].contiguous()
        if bounds.screening_dtype(x, self.squares) == torch.float64:
            self.terms = bounds.point_terms(self.p, self.origin, torch.float64)
            self.squares = self.terms[:, -2].contiguous()
        self.masses = weights[:, None] * self.scale
        self.sums = self.p.new_zeros(0)

    def _exact_terms(self, rows: Tensor | slice) -> Tensor:
        return bounds.point_terms(self.p[rows], self.origin, torch.float64)

    def _blocks(self, centers: int) -> list[slice]:
        size = max(256, (2**19 if self.x.is_cpu else 2**26) // centers)
        return [slice(start, start + size) for start in range(0, len(self.x), size)]

    def assign(self, centers: Tensor) -> bool:
        located = self.chart.locate(centers)
        exact = bounds.target_terms(located, self.origin, torch.float64, 0)
        if not len(self.labels):
            self._assign_all(exact)
            return True
        doubtful, moved = self._doubtful(located), False
        for rows in doubtful.split(
            bounds.block_rows(max(exact.T, self.p, key=lambda x: x.shape[1]))
        ):
            terms = self._exact_terms(rows)
            old, new = self.labels[rows], bounds.product(terms, exact).argmin(1)
            flows = terms.mul_(self.masses[rows]).mul_((old != new)[:, None])
            self.sums.index_add_(0, new, flows).index_add_(0, old, flows.neg_())
            self.labels[rows] = new
            moved = moved or not old.equal(new)
        return moved

    def _assign_all(self, exact: Tensor) -> None:
        self.labels = self.labels.new_empty(len(self.x))
        self.sums = torch.zeros_like(exact)  # Σ w s [p, ‖p‖², 1] of each cluster
        size = bounds.block_rows(max(exact.T, self.p, key=lambda x: x.shape[1]))
        for start in range(0, len(self.x), size):
            rows = slice(start, start + size)
            terms = self._exact_terms(rows)
            self.labels[rows] = bounds.product(terms, exact).argmin(1)
            self.sums.index_add_(0, self.labels[rows], terms.mul_(self.masses[rows]))

    def _doubtful(self, centers: Located) -> Tensor:
        """The points whose own centre is not provably the nearest."""
        shrink = bounds.rounding(self.p.shape[1], self.terms.dtype)
        targets = bounds.target_terms(centers, self.origin, self.terms.dtype, shrink)
        own, other = torch.empty_like(self.squares), torch.empty_like(self.squares)
        for rows in self._blocks(len(targets)):
            lower, labels = bounds.product(targets, self.terms[rows]), self.labels[None, rows]
            torch.gather(lower, 0, labels, out=own[None, rows])
            torch.amin(lower.scatter_(0, labels, math.inf), 0, out=other[rows])
        slope, offset = (targets[:, -2:] * (3 * shrink)).T.contiguous()
        own.addcmul_(slope.take(self.labels), self.squares).add_(offset.take(self.labels))
        return (own < other).logical_not_().nonzero()[:, 0]

    def _moments(self) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, spread and mass of each cluster, as `Chart.center` takes them."""
        mass = self.sums[:, -1:].clamp_min(1e-300)
        mean = self.sums[:, :-2] / mass
        spread = (self.sums[:, -2:-1] - dot(mean, self.sums[:, :-2])).clamp_min_(0)
        return mean + self.origin, spread, mass

    def midpoints(self, centers: Tensor) -> Tensor:
        weight = self.sizes(len(centers))[:, None]
        self.sums.masked_fill_(weight == 0, 0)  # what rounding left behind
        found = self.chart.points(self.chart.center(*self._moments(), weight), result_dtype(self.x))
        return found.where(weight > 0, centers)

    def objective(self, centers: Tensor) -> float:
        (mean, spread, mass), (q, scale) = self._moments(), self.chart.locate(centers)
        return float((scale * (spread + mass * dot(mean - q, mean - q))).sum())

    def own_costs(self, centers: Tensor) -> Tensor:
        (q, scale), size = self.chart.locate(centers), bounds.block_rows(self.p)
        blocks = zip(self.p.split(size), self.labels.split(size), strict=True)
        squares = [q.index_select(0, labels).sub_(p).square_().sum(1) for p, labels in blocks]
        return torch.cat(squares) * scale[self.labels, 0] * self.scale[:, 0]

    def costs(self, centers: Tensor) -> Tensor:
        targets = bounds.target_terms(self.chart.locate(centers), self.origin, self.terms.dtype, 0)
        return bounds.product(targets, self.terms).clamp_min_(0) * self.scale.T


def partition(x: Tensor, weights: Tensor, manifold: Manifold) -> Partition:
    """The fastest `Partition` that is exact for these checked points and float64 weights."""
    chart = chart_of(manifold)
    if chart is not None:
        located = chart.locate(x)
        if located.scale.max() <= _LARGEST_SCALE:
            return _ChartPartition(x, weights, manifold, chart, located)
    return Partition(x, weights, manifold)
