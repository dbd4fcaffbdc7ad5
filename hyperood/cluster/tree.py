"""A tree over points of any manifold, by average linkage on their neighbour graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.typed import List
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from hyperood.jit import kernel
from hyperood.manifolds import Manifold, as_points
from hyperood.neighbors.graph import NeighborGraph, neighbor_graph


@dataclass(frozen=True, eq=False)
class Tree:
    """Nested branches over n points. Nodes 0 to n − 1 are the points, and later ones join two each.

    The two branches whose points are the most alike on average are joined first. Points that are
    not neighbours count as not alike at all, so time and memory grow with n, and not with n².
    Parts that no neighbours connect stay apart, each with a root of its own.

    Attributes:
        parents: (m,) Each node's parent, which is a later node, or -1 for a root.
        sizes: (m,) The number of points under it.
        bonds: (m,) How alike its halves are on average, falling towards the root; 1 for a point.
        starts: (m,) Where they begin in `order`.
        order: (n,) The points, arranged so that those of each branch are consecutive.

    Example:
        >>> from hyperood.manifolds import Euclidean
        >>> tree = Tree.of(np.array([[0.0], [9.0], [1.0], [9.5]]), Euclidean())
        >>> sorted(tree.members(tree.parents[0]).tolist())
        [0, 2]
    """

    parents: NDArray[np.int64]
    sizes: NDArray[np.int64]
    bonds: NDArray[np.float64]
    starts: NDArray[np.int64]
    order: NDArray[np.int64]

    @classmethod
    def of(cls, points: Any, manifold: Manifold, n_neighbors: int = 32) -> "Tree":
        """Build the tree of some points.

        Args:
            points: (n, d) with n > 1: dense points of `manifold`, or sparse vectors.
            manifold: Any geoopt manifold.
            n_neighbors: How many of its nearest others each point is linked to.
        """
        points = points if issparse(points) else as_points(points, manifold).detach()
        return cls.of_graph(neighbor_graph(points, manifold, n_neighbors))

    @classmethod
    def of_graph(cls, graph: NeighborGraph) -> "Tree":
        """Build the tree of a neighbour graph."""
        size, k = graph.rows.shape
        own = likeness(graph.distances).ravel(), graph.rows.ravel(), np.arange(size + 1) * k
        links = csr_array(own, (size, size))
        links = links + links.T
        parents, sizes, bonds = _link(
            links.indptr.astype(int), links.indices.astype(np.int32), links.data
        )
        starts = _lay_out(parents, sizes)
        return cls(parents, sizes, bonds, starts, np.argsort(starts[:size]))

    def members(self, node: int) -> NDArray[np.int64]:
        """Return the points under a node."""
        return self.order[self.starts[node] : self.starts[node] + self.sizes[node]]

    def totals(self, values: NDArray) -> NDArray:
        """Sum (n,) values of the points over each node, into (m,)."""
        running = np.append(0, np.cumsum(values[self.order]))
        return running[self.starts + self.sizes] - running[self.starts]


def likeness(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """Share out 1 among each point's neighbours, by how much nearer than the last they are."""
    margins = 1.05 * distances[:, -1:] - distances + np.float32(1e-30)
    return margins / margins.sum(1, keepdims=True)


@kernel(nogil=True)
def _link(link_ptr: NDArray, others: NDArray, weights: NDArray) -> tuple[NDArray, ...]:
    """Follow a chain of likest branches until two choose each other, and join those."""
    size = len(link_ptr) - 1
    ends = List([others[link_ptr[v] : link_ptr[v + 1]] for v in range(size)])
    strengths = List([weights[link_ptr[v] : link_ptr[v + 1]] for v in range(size)])
    parents, sizes = np.full(2 * size, -1), np.ones(2 * size, np.int64)
    tops, slots, bonds = np.arange(2 * size), np.full(2 * size, -1), np.ones(2 * size)
    chain, in_chain = np.empty(2 * size, np.int64), np.zeros(2 * size, np.bool_)
    start = 0
    while start < len(ends):
        depth, chain[0] = int(parents[start] < 0), start
        while depth:
            node = chain[depth - 1]
            in_chain[node] = True
            count = _gather(node, ends[node], strengths[node], tops, slots)
            ends[node], strengths[node] = ends[node][:count], strengths[node][:count]
            if not count:
                depth -= 1
                continue
            averages = strengths[node] / (sizes[node] * sizes[ends[node]])
            best = ends[node][averages.argmax()]
            if not in_chain[best]:
                chain[depth] = best
                depth += 1
                continue
            # Only a tie or rounding makes this any other than the one before it in the chain.
            before, joint = chain[depth - 2], len(ends)
            ends.append(np.concatenate((ends[node], ends[before])))
            strengths.append(np.concatenate((strengths[node], strengths[before])))
            sizes[joint], bonds[joint] = sizes[node] + sizes[before], averages.max() / 2
            for child in (node, before):
                parents[child] = tops[child] = joint
                ends[child], strengths[child] = others[:0], weights[:0]
            depth -= 2
        start += 1
    return parents[: len(ends)], sizes[: len(ends)], bonds[: len(ends)]


@kernel(nogil=True)
def _gather(node: int, ends: NDArray, strengths: NDArray, tops: NDArray, slots: NDArray) -> int:
    """Point a node's links at the top branches and add up repeats, in place; return how many."""
    count = 0
    for link in range(len(ends)):
        end = ends[link]
        while tops[end] != end:
            tops[end] = tops[tops[end]]
            end = tops[end]
        if slots[end] >= 0:
            strengths[slots[end]] += strengths[link]
        elif end != node:
            slots[end], ends[count], strengths[count] = count, end, strengths[link]
            count += 1
    slots[ends[:count]] = -1
    return count


@kernel(nogil=True)
def _lay_out(parents: NDArray, sizes: NDArray) -> NDArray[np.int64]:
    starts, free, total = np.empty_like(sizes), np.empty_like(sizes), 0
    for node in range(len(sizes) - 1, -1, -1):
        if parents[node] < 0:
            starts[node] = total
            total += sizes[node]
        else:
            starts[node] = free[parents[node]]
            free[parents[node]] += sizes[node]
        free[node] = starts[node]
    return starts
