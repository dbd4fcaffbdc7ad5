"""A similarity from 0 to 1 that reads as a fingerprint's does."""

import numpy as np
from numpy.typing import NDArray

from hyperood.data.colors import hash_rows, refine_colors
from hyperood.data.graphs import Graphs
from hyperood.jit import kernel

_RADIUS = 2


def environments(graphs: Graphs) -> NDArray[np.uint64]:
    """Return (N, 3) a hash of each node's labelled surroundings, out to 0, 1 and 2 edges."""
    rounds = [hash_rows(graphs.labels)]
    for _ in range(_RADIUS):
        rounds.append(refine_colors(graphs, rounds[-1]))
    return np.stack(rounds, 1)


def tanimoto(graphs: Graphs, others: Graphs, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return (G,) the similarity of each of `graphs` to `others[rows]`.

    With a and b the counts of each of their `environments`, it is Σ min(a, b) / Σ max(a, b): for
    molecules, close to the Tanimoto coefficient of Morgan counts of radius 2.

    Example:
        >>> from hyperood.data import pack
        >>> tanimoto(pack(["OCC", "CCN"]), pack("CCO"), np.array([0, 0])).round(2)
        array([1. , 0.2])
    """
    needed, partners = np.unique(rows, return_inverse=True)
    others = others[needed]
    shared = _shared(
        graphs.node_ptr, environments(graphs), others.node_ptr, environments(others), partners
    )
    total = (_RADIUS + 1) * (graphs.sizes + others.sizes[partners])
    return shared / (total - shared)


@kernel(nogil=True)
def _shared(
    ptr: NDArray, colors: NDArray, other_ptr: NDArray, other_colors: NDArray, partners: NDArray
) -> NDArray:
    """Count the colours that each graph shares with its partner, in a small hash table."""
    shared = np.zeros(len(partners), np.int64)
    for graph, partner in enumerate(partners):
        own = colors[ptr[graph] : ptr[graph + 1]].ravel()
        slots = 256
        while slots < 2 * len(own):
            slots *= 2
        held, copies = np.empty(slots, np.uint64), np.full(slots, -1, np.int32)
        for color in own:
            slot = _slot(held, copies, color)
            held[slot], copies[slot] = color, max(copies[slot], 0) + 1
        for color in other_colors[other_ptr[partner] : other_ptr[partner + 1]].ravel():
            slot = _slot(held, copies, color)
            if copies[slot] > 0:
                copies[slot] -= 1
                shared[graph] += 1
    return shared


@kernel(inline="always")
def _slot(held: NDArray, copies: NDArray, color: np.uint64) -> np.int64:
    slot = np.int64(color & np.uint64(len(held) - 1))
    while copies[slot] >= 0 and held[slot] != color:
        slot = (slot + 1) & (len(held) - 1)
    return slot
