"""Weighted points split among centres: the two steps of Lloyd's algorithm, on any manifold."""

import math
from functools import cached_property

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds import bounds
from hyperood.manifolds.catalog import block_rows, chart_of
from hyperood.manifolds.charts import Chart, Located, dot, norm
from hyperood.manifolds.distances import cdist, distance, squared_chord
from hyperood.manifolds.midpoints import midpoint
from hyperood.manifolds.neighbors import nearest

# Running sums lose 1e-16 of the squared scale. Beyond this scale, the plain steps take over.
_LARGEST_SCALE = 1e5
# Up to this many numbers, a CPU keeps the points in float64 too, and assigns in one compiled pass.
_SMALL = 2**22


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
        if self.labels.is_cpu:  # faster, but on a GPU it has no deterministic form
            return self.labels.bincount(self.weights, count)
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

    def summary(self, centers: Tensor) -> tuple[float, Tensor]:
        """The exact objective, and the weight with which each midpoint replaces its points.

        In a later midpoint, a centre of weight Σ w cosh(√c d) counts exactly as they would.
        """
        costs, chart = self.own_costs(centers), chart_of(self.manifold)
        bend = 0 if chart is None else -chart.sign / (2 * chart.radius**2)
        terms = self.weights * (1 + bend * costs)
        center_weights = terms.new_zeros(len(centers)).index_add_(0, self.labels, terms)
        return float(costs @ self.weights), center_weights.clamp_min_(0)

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

    def __init__(self, x: Tensor, weights: Tensor, manifold: Manifold, chart: Chart) -> None:
        super().__init__(x, weights, manifold)
        self.chart, self.origin = chart, bounds.middle(x, chart)
        self.scale = weights.new_empty(len(x), 1)
        for dtype in (torch.float32, torch.float64):
            self.terms = x.new_empty(len(x), len(self.origin) + 2, dtype=dtype)
            for rows in self._blocks(block_rows(x)):
                p, self.scale[rows] = chart.locate(x[rows])
                self.terms[rows] = bounds.point_terms(p, self.origin)
            self.squares = self.terms[:, -2].contiguous()
            if bounds.screening_dtype(x, self.squares) == dtype:
                break
        self.masses = weights[:, None] * self.scale
        self.sums = weights[:0]  # Σ w s [p, ‖p‖², 1] of each cluster

    def _blocks(self, size: int) -> list[slice]:
        return [slice(start, start + size) for start in range(0, len(self.x), size)]

    def assign(self, centers: Tensor) -> bool:
        located, size = self.chart.locate(centers), block_rows(self.x, len(centers))
        targets = bounds.target_terms(located, self.origin, torch.float64, 0)

        def rank(rows: Tensor | slice) -> tuple[Tensor, Tensor]:
            terms = bounds.point_terms(self.chart.coordinates(self.x[rows]), self.origin)
            return bounds.product(terms, targets).argmin(1), terms

        if not len(self.labels):
            self.labels, self.sums = self.labels.new_empty(len(self.x)), torch.zeros_like(targets)
            for block in self._blocks(size):
                self.labels[block], terms = rank(block)
                self.sums.index_add_(0, self.labels[block], terms.mul_(self.masses[block]))
            return True
        if self.x.is_cpu and len(self.x) * max(targets.shape) <= _SMALL:
            return self._reassign(targets)
        moved = False
        for rows in self._doubtful(located).split(size):
            old, (new, terms) = self.labels[rows], rank(rows)
            if not old.equal(new):
                flows = terms.mul_(self.masses[rows] * (old != new)[:, None])
                self.sums -= torch.zeros_like(targets).index_add_(0, old, flows)
                self.sums.index_add_(0, new, flows)
                self.labels[rows], moved = new, True
        return moved

    @cached_property
    def _exact_terms(self) -> Tensor:
        return bounds.point_terms(self.chart.coordinates(self.x), self.origin)

    def _reassign(self, targets: Tensor) -> bool:
        from hyperood.manifolds.refining import reassign

        shrink = bounds.rounding(len(self.origin), self.terms.dtype)
        shrunk = targets.numpy().copy()
        shrunk[:, -2:] *= 1 - shrink
        lower = bounds.product(self.terms, torch.from_numpy(shrunk).to(self.terms.dtype))
        parts = self._exact_terms, targets, self.masses[:, 0], self.labels, self.sums
        return reassign(lower.numpy(), 3 * shrink, *(part.numpy() for part in parts))

    def _doubtful(self, centers: Located) -> Tensor:
        """The points whose own centre is not provably the nearest."""
        shrink = bounds.rounding(len(self.origin), self.terms.dtype)
        targets = bounds.target_terms(centers, self.origin, self.terms.dtype, shrink)
        own, other = torch.empty_like(self.squares), torch.empty_like(self.squares)
        for rows in self._blocks(8 * block_rows(self.x, len(targets))):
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
        found = self.chart.points(self.chart.center(*self._moments(), weight), self.x.dtype)
        return found.where(weight > 0, centers)

    def objective(self, centers: Tensor) -> float:
        (mean, spread, mass), (q, scale) = self._moments(), self.chart.locate(centers)
        return float((scale * (spread + mass * dot(mean - q, mean - q))).sum())

    def own_costs(self, centers: Tensor) -> Tensor:
        (q, scale), costs = self.chart.locate(centers), torch.empty_like(self.scale)
        for rows in self._blocks(block_rows(self.x)):
            gaps = q.index_select(0, self.labels[rows]).sub_(self.chart.coordinates(self.x[rows]))
            costs[rows] = norm(gaps).square_()
        return costs.mul_(scale[self.labels]).mul_(self.scale)[:, 0]

    def costs(self, centers: Tensor) -> Tensor:
        targets = bounds.target_terms(self.chart.locate(centers), self.origin, self.terms.dtype, 0)
        return bounds.product(targets, self.terms).clamp_min_(0) * self.scale.T


def partition(x: Tensor, weights: Tensor, manifold: Manifold) -> Partition:
    """The fastest `Partition` that is exact for these checked points and float64 weights."""
    chart = chart_of(manifold)
    if chart is not None:
        fast = _ChartPartition(x, weights, manifold, chart)
        if fast.scale.max() <= _LARGEST_SCALE:
            return fast
    return Partition(x, weights, manifold)
