"""The structural view of a node: how random walks return to it, and its degree."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

WALK_STEPS = 16
DEGREE_BINS = 16
# Exact walks cost nodes x (nodes + edges) a graph; this is a few seconds.
EXACT_WORK = 2 * 10**9
_LANES = 32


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
    sizes = np.diff(node_ptr)
    exact = sizes * (sizes + np.diff(edge_ptr[node_ptr])) <= EXACT_WORK
    scale = np.maximum(degrees, 1) ** -0.5
    _exact_returns(node_ptr[:-1][exact], sizes[exact], edge_ptr, neighbors, scale, encoding)
    for first, size in zip(node_ptr[:-1][~exact], sizes[~exact], strict=True):
        nodes = slice(first, first + size)
        targets = neighbors[edge_ptr[first] : edge_ptr[first + size]] - first
        encoding[nodes, 1:WALK_STEPS:2] = _tree_returns(degrees[nodes], targets)
    return encoding


@njit(cache=True, fastmath=True, nogil=True)
def _exact_returns(
    firsts: NDArray,
    sizes: NDArray,
    edge_ptr: NDArray,
    neighbors: NDArray,
    scale: NDArray,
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
                    for edge in range(edge_ptr[first + node], edge_ptr[first + node + 1]):
                        weight = scale[first + node] * scale[neighbors[edge]]
                        other = neighbors[edge] - first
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
