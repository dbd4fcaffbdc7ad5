"""Augmenting paths in a general graph (Edmonds 1965), which is how double bonds move."""

import numpy as np
from numpy.typing import NDArray

from hyperood.jit import kernel


@kernel()
def augment(neighbors: NDArray, usable: NDArray, mate: NDArray, root: int) -> bool:
    """Match `root`, by flipping an alternating path that ends at another unmatched node.

    Args:
        neighbors: (n, k) each node's neighbours, and -1 in unused places.
        usable: (n,) the nodes that the path may visit.
        mate: (n,) each node's partner, or -1. Changed in place, and only on success.
        root: An unmatched node.

    Returns:
        Whether there was such a path.
    """
    size = len(mate)
    work = np.full((4, size), -1)
    parent, base, queued, queue = work[0], work[1], work[2], work[3]
    for node in range(size):
        base[node] = node
    queue[0], queued[root], head, tail = root, 1, 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in neighbors[node]:
            if other < 0 or not usable[other] or base[node] == base[other] or mate[node] == other:
                continue
            if other == root or (mate[other] >= 0 and parent[mate[other]] >= 0):
                stem, inside = _blossom(mate, parent, base, node, other)
                for member in range(size):
                    if inside[base[member]]:
                        base[member] = stem
                        if queued[member] < 0:
                            queue[tail], queued[member] = member, 1
                            tail += 1
            elif parent[other] < 0:
                parent[other] = node
                if mate[other] < 0:
                    while other >= 0:
                        node = parent[other]
                        following = mate[node]
                        mate[other], mate[node] = node, other
                        other = following
                    return True
                queue[tail], queued[mate[other]] = mate[other], 1
                tail += 1
    return False


@kernel()
def _blossom(
    mate: NDArray, parent: NDArray, base: NDArray, first: int, second: int
) -> tuple[int, NDArray]:
    """Return the stem and the bases of the odd cycle that an edge closes, and link it both ways."""
    marked = np.zeros(len(mate), np.bool_)
    node = base[first]
    marked[node] = True
    while mate[node] >= 0:
        node = base[parent[mate[node]]]
        marked[node] = True
    stem = base[second]
    while not marked[stem]:
        stem = base[parent[mate[stem]]]
    marked[:] = False
    for node, child in ((first, second), (second, first)):
        while base[node] != stem:
            marked[base[node]] = marked[base[mate[node]]] = True
            parent[node], child = child, mate[node]
            node = parent[child]
    return stem, marked
