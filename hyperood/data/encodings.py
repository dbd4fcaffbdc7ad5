"""The structural view of a node: how random walks return to it, and its degree."""

import numpy as np
from numpy.typing import NDArray

from hyperood.jit import kernel

WALK_STEPS = 16
DEGREE_BINS = 16
# Exact walks cost nodes x (nodes + edges) a graph; this is a few seconds.
EXACT_WORK = 2 * 10**9
_LANES = 32
# With this share of all possible edges, dense matrix products are faster.
_DENSE_SHARE = 0.1


def structural_encoding(
    node_ptr: NDArray[np.int64], edge_ptr: NDArray[np.int64], neighbors: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return (N, 32): return probabilities after 1 to 16 steps, then a one-hot degree.

    A graph beyond `EXACT_WORK` (some 20,000 nodes) counts only the walks that retrace their steps,
    which takes linear time and is exact on trees.
    """
    degrees = np.diff(edge_ptr)
    encoding = np.zeros((len(degrees), WALK_STEPS + DEGREE_BINS), np.float32)
    encoding[np.arange(len(degrees)), WALK_STEPS + np.minimum(degrees, DEGREE_BINS - 1)] = 1
    sizes, edges = np.diff(node_ptr), np.diff(edge_ptr[node_ptr])
    exact = sizes * (sizes + edges) <= EXACT_WORK
    walked = exact & ((sizes <= _LANES) | (edges < _DENSE_SHARE * sizes**2))
    scale = np.maximum(degrees, 1) ** -0.5
    weights = scale.repeat(degrees) * scale[neighbors]
    _sparse_returns(node_ptr[:-1][walked], sizes[walked], edge_ptr, neighbors, weights, encoding)
    for graph in np.flatnonzero(~walked):
        first, last = node_ptr[graph : graph + 2]
        nodes, links = slice(first, last), slice(edge_ptr[first], edge_ptr[last])
        own = degrees[nodes], neighbors[links] - first
        if exact[graph]:
            encoding[nodes, :WALK_STEPS] = _dense_returns(*own, weights[links])
        else:
            encoding[nodes, 1:WALK_STEPS:2] = _tree_returns(*own)
    return encoding


@kernel(fastmath=True, nogil=True)
def _sparse_returns(
    firsts: NDArray,
    sizes: NDArray,
    edge_ptr: NDArray,
    neighbors: NDArray,
    weights: NDArray,
    out: NDArray,
) -> None:
    """With S = D^-½ A D^-½ and x_k = S^k e_v, step 2k returns x_k·x_k and 2k - 1 x_k·x_(k-1)."""
    largest = sizes.max() if len(sizes) else 0
    before, after = np.empty((largest, _LANES)), np.empty((largest, _LANES))
    odd, even, row = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    for graph in range(len(sizes)):
        first, size = firsts[graph], sizes[graph]
        for start in range(0, size, _LANES):
            lanes = min(_LANES, size - start)
            before[:size] = 0
            for lane in range(lanes):
                before[start + lane, lane] = 1
            for step in range(0, WALK_STEPS, 2):
                odd[:] = 0
                even[:] = 0
                for node in range(size):
                    row[:] = 0
                    # Unsigned indices spare the check for negative ones.
                    here = np.uint64(first + node)
                    for edge in range(
                        np.uint64(edge_ptr[here]), np.uint64(edge_ptr[first + node + 1])
                    ):
                        weight, other = weights[edge], np.uint64(neighbors[edge] - first)
                        for lane in range(_LANES):
                            row[lane] += weight * before[other, lane]
                    for lane in range(_LANES):
                        after[node, lane] = row[lane]
                        odd[lane] += row[lane] * before[node, lane]
                        even[lane] += row[lane] * row[lane]
                for lane in range(lanes):
                    out[first + start + lane, step] = odd[lane]
                    out[first + start + lane, step + 1] = even[lane]
                before, after = after, before


def _dense_returns(degrees: NDArray, targets: NDArray, weights: NDArray) -> NDArray[np.float64]:
    """Return (n, 16) for one graph, as `_sparse_returns` does."""
    step = np.zeros((len(degrees), len(degrees)))
    step[np.repeat(np.arange(len(degrees)), degrees), targets] = weights
    before = np.eye(len(step))
    returns: list[NDArray] = []
    for _ in range(WALK_STEPS // 2):
        after = before @ step if returns else step
        returns += [np.einsum("ij,ij->i", after, other) for other in (before, after)]
        before = after
    return np.stack(returns, 1)


def _tree_returns(degrees: NDArray[np.int64], targets: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return (n, 8) for the even steps, by splitting each walk at its first return."""
    sources = np.repeat(np.arange(len(degrees)), degrees)
    reverse = np.argsort(targets, kind="stable")
    there_and_back = 1 / (degrees[sources] * degrees[targets])
    # By step: the returns to each node, and to each edge's far end without crossing that edge.
    returns, far_returns = [np.ones(len(degrees))], [np.ones(len(targets))]
    firsts, far_firsts = [], []
    for _ in range(WALK_STEPS // 2):
        excursion = there_and_back * far_returns[-1]
        firsts.append(np.bincount(sources, excursion, len(degrees)))
        far_firsts.append(firsts[-1][targets] - excursion[reverse])
        for first, series in ((firsts, returns), (far_firsts, far_returns)):
            series.append(np.asarray(sum(map(np.multiply, first, reversed(series)))))
    return np.stack(returns[1:], 1)
