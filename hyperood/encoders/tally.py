"""Sparse count vectors of the colours that a graph's nodes have, weighted by rarity."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hyperood.data.colors import scramble
from hyperood.jit import kernel
from hyperood.neighbors.keys import KeyTable

_COLUMNS = 2**62


class Coloring(NamedTuple):
    """C colours for each of the N nodes of G graphs.

    Attributes:
        node_ptr: (G + 1,) The boundaries of each graph's nodes.
        colors: (N, C) Hashes.
        strengths: (N, C) From 0 to 1, how much each colour counts.
    """

    node_ptr: NDArray[np.int64]
    colors: NDArray[np.uint64]
    strengths: NDArray[np.float32]


def copies(coloring: Coloring) -> csr_array:
    """Return one sparse row for each graph, with a coordinate for each copy of each colour."""
    columns, values = _coordinates(*coloring)
    row_ptr = coloring.node_ptr * columns.shape[1]
    counts = csr_array((values.ravel(), columns.ravel(), row_ptr), (len(row_ptr) - 1, _COLUMNS))
    counts.sum_duplicates()
    return counts


class Tally:
    """Counts colours so that the product of two graphs counts the copies that they share.

    The j-th copy of a colour in a graph is a coordinate of its own. Its squared value is
    (1 + log(n / f)) / √j, where f of the n training graphs have it. Coordinates are hashes, so one
    that training never saw is kept, and counts as the rarest.
    """

    def __init__(self, columns: NDArray[np.int64], rarity: NDArray[np.float64]) -> None:
        self.columns, self.rarity = KeyTable(columns), rarity

    @classmethod
    def fit(cls, parts: Iterable[csr_array]) -> "Tally":
        """Learn from the `copies` of training graphs how many of them have each coordinate."""
        sizes, columns = zip(*((part.shape[0], part.indices) for part in parts), strict=True)
        distinct, frequencies = np.unique(np.concatenate(columns), return_counts=True)
        # Seen once weighs the same as never seen, so a training graph looks as a new one would.
        shared = frequencies > 1
        return cls(distinct[shared], 1 + np.log(sum(sizes) / np.append(frequencies[shared], 1)))

    def __call__(self, counts: csr_array) -> csr_array:
        """Weigh the `copies` of any graphs by rarity."""
        values = (counts.data * np.sqrt(self._rarity(counts.indices))).astype(np.float32)
        return csr_array((values, counts.indices, counts.indptr), counts.shape)

    def node_rarity(self, coloring: Coloring) -> NDArray[np.float64]:
        """Return (N,) the summed rarity of each node's colours."""
        rarity = self._rarity(_coordinates(*coloring)[0])
        # Which of several alike nodes holds the rare last copy is arbitrary, so they share it.
        sizes = np.diff(coloring.node_ptr)
        alike = coloring.colors + np.arange(len(sizes), dtype=np.uint64).repeat(sizes)[:, None]
        _, kinds, counts = np.unique(alike, return_inverse=True, return_counts=True)
        return (np.bincount(kinds.ravel(), rarity.ravel()) / counts)[kinds].sum(1)

    def get_state(self) -> dict[str, Any]:
        """Return the arguments that rebuild it."""
        return {"columns": self.columns.keys, "rarity": self.rarity}

    def _rarity(self, columns: NDArray[np.int64]) -> NDArray[np.float64]:
        """An unknown column is found at -1, the last entry."""
        return self.rarity[self.columns.find(columns.ravel())].reshape(columns.shape)


@kernel(nogil=True)
def _coordinates(node_ptr: NDArray, colors: NDArray, strengths: NDArray) -> tuple[NDArray, NDArray]:
    """For each colour of each node: the column of the copy that it is, and its unweighted value.

    A colour's strengths fill its copies from the first on, so the order of nodes does not matter.
    """
    columns, values = np.empty(colors.shape, np.int64), np.empty(colors.shape, np.float32)
    for graph in range(len(node_ptr) - 1):
        nodes, slots = range(node_ptr[graph], node_ptr[graph + 1]), 64
        while slots < 2 * len(nodes) * colors.shape[1]:
            slots *= 2
        held, total, copies = np.empty(slots, np.uint64), np.full(slots, -1.0), np.zeros(slots)
        for node in nodes:
            for kind, color in enumerate(colors[node]):
                slot = np.int64(color & np.uint64(slots - 1))
                while total[slot] >= 0 and held[slot] != color:
                    slot = (slot + 1) & (slots - 1)
                held[slot], total[slot] = color, max(total[slot], 0) + strengths[node, kind]
                columns[node, kind] = slot
        for node in nodes:
            for kind, slot in enumerate(columns[node]):
                filled = min(max(total[slot] - copies[slot], 0), 1)
                copies[slot] += 1
                values[node, kind] = filled / np.sqrt(np.sqrt(copies[slot]))
                columns[node, kind] = scramble(held[slot] + np.uint64(copies[slot])) >> np.uint64(2)
    return columns, values
