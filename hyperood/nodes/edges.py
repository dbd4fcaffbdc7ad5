"""An edge list, checked and merged into one matrix of weights."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

# Lighter edges, as a share of the heaviest, are raised to this, so that float32 can hold them.
_LIGHTEST = 1e-30


def read_ends(edges: NDArray) -> NDArray[np.int64]:
    """Return `edges` if it holds (2, E) integers."""
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        raise ValueError(
            f"edge_index must be integers of shape (2, E), not {edges.dtype} {edges.shape}."
        )
    return edges.astype(np.int64, copy=False)


def weight_matrix(ends: NDArray[np.int64], weights: NDArray | None, size: int) -> sp.csr_array:
    """Return (N, N) weights from source to target, without self-loops and edges of weight 0.

    The weights of a repeated edge add up. Weights that are all equal say nothing, so the result
    is then boolean, as it is without weights, and a repeat counts once.

    Raises:
        ValueError: If an end is not a node, or a weight is negative or not finite.
    """
    if len(stray := np.flatnonzero(((ends < 0) | (ends >= size)).any(0))):
        raise ValueError(
            f"Edge {stray[0]} joins {ends[:, stray[0]].tolist()}, "
            f"but the nodes are 0 to {size - 1}."
        )
    values = np.ones(ends.shape[1], bool) if weights is None else _checked(weights, ends)
    kept = (values > 0) & (ends[0] != ends[1])
    ends, values = ends[:, kept], values[kept]
    if (values == values[:1]).all():
        return sp.csr_array((np.ones(len(values), bool), ends), (size, size))
    # Repeats are added in one order, so that the order of the edges does not move the last digit.
    order = np.lexsort((values, ends[1], ends[0]))
    shares = (values[order] / values.max()).clip(_LIGHTEST)
    return sp.csr_array((shares, ends[:, order]), (size, size))


def _checked(weights: NDArray, ends: NDArray[np.int64]) -> NDArray[np.float64]:
    count = ends.shape[1]
    if weights.shape not in ((count,), (count, 1)) or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"The edge weights must be one number for each of the {count:,} edges, "
            f"not {weights.dtype} {weights.shape}."
        )
    weights = weights.ravel().astype(np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"Edge {bad[0]}, which joins {ends[:, bad[0]].tolist()}, has the weight "
            f"{weights[bad[0]]:g}; a weight must be finite and at least 0."
        )
    return weights
