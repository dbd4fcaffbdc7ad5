"""Weisfeiler-Lehman substructure counts, weighted by rarity."""

from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hyperood.data.colors import hash_rows, refine_colors, scramble
from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.features import binary_columns
from hyperood.manifolds import rebuild
from hyperood.manifolds.sparse import KeyTable
from hyperood.scoring.views import View, Views

_COLUMNS = 2**62


class CountsEncoder(GraphEncoder):
    """Counts the labelled neighbourhoods of each radius, with node and edge labels.

    The j-th copy of a neighbourhood in a graph is a coordinate of its own, so the product of two
    graphs counts the copies that they share. Its squared value is (1 + log(n / f)) / √j, where f
    of the n training graphs have it. Coordinates are hashes, so one that training never saw counts
    as the rarest. Attributes that were only ever 0 or 1, such as one-hot labels, count as labels.

    Args:
        depth: The largest radius.
        manifold: "poincare" puts the counts in the half-space at the height of their norm, where
            distance compares relative change. "euclidean" and "sphere" are for comparison.
        weight: The view's weight beside other encoders' views.
    """

    def __init__(self, depth: int = 3, *, manifold: str = "poincare", weight: float = 3.0) -> None:
        self.depth = depth
        self.manifold = manifold
        self.weight = weight

    def fit(self, graphs: Graphs) -> Self:
        """Learn how many training graphs have each coordinate."""
        self.discrete_ = binary_columns(graphs.attributes)
        columns = np.concatenate([self._columns(part)[0].ravel() for part in graphs.chunks()])
        columns, frequencies = np.unique(columns, return_counts=True)
        # Seen once weighs the same as never seen, so a training graph looks as a new one would.
        shared = frequencies > 1
        rarity = 1 + np.log(len(graphs) / np.append(frequencies[shared], 1))
        return self.set_state(
            {"discrete": self.discrete_, "columns": columns[shared], "rarity": rarity}
        )

    def transform(self, graphs: Graphs) -> Views:
        """Return the sparse view "counts"."""
        columns, copies = self._columns(graphs)
        values = np.sqrt(self._rarity(columns) / np.sqrt(copies)).astype(np.float32)
        row_ptr = graphs.node_ptr * columns.shape[1]
        counts = csr_array((values.ravel(), columns.ravel(), row_ptr), (len(graphs), _COLUMNS))
        counts.sum_duplicates()
        return {"counts": View(counts, self.manifold_, self.weight)}

    def node_scores(self, graphs: Graphs) -> NDArray[np.floating]:
        """Return (N,) the summed rarity of the neighbourhoods around each node."""
        colors = self._colors(graphs)
        rarity = self._rarity(self._columns(graphs)[0]).ravel()
        # Which of several alike nodes holds the rare last copy is arbitrary, so they share it.
        alike = colors + graphs.batch.astype(np.uint64)[:, None]
        _, kinds, counts = np.unique(alike.ravel(), return_inverse=True, return_counts=True)
        return (np.bincount(kinds, rarity) / counts)[kinds].reshape(colors.shape).sum(1)

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {"discrete": self.discrete_, "columns": self.columns_.keys, "rarity": self.rarity_}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.discrete_, self.rarity_ = state["discrete"], state["rarity"]
        self.columns_ = KeyTable(state["columns"])
        self.manifold_ = rebuild({"kind": self.manifold, "c": 1.0})
        return self

    def _rarity(self, columns: NDArray[np.int64]) -> NDArray[np.float64]:
        """An unknown column is found at -1, the last entry."""
        return self.rarity_[self.columns_.find(columns.ravel())].reshape(columns.shape)

    def _colors(self, graphs: Graphs) -> NDArray[np.uint64]:
        discrete = (graphs.attributes[:, self.discrete_] + np.float32(0)).view(np.int32)
        colors = [hash_rows(np.column_stack([graphs.labels, discrete, graphs.degrees]))]
        for _ in range(self.depth):
            colors.append(refine_colors(graphs, colors[-1]))
        return np.stack(colors, 1)

    def _columns(self, graphs: Graphs) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        return _number_copies(self._colors(graphs), graphs.node_ptr)


@njit(cache=True, nogil=True)
def _number_copies(colors: NDArray[np.uint64], node_ptr: NDArray) -> tuple[NDArray, NDArray]:
    """For each colour of each node: its coordinate, and which copy in its graph it is, from 1."""
    columns, copies = np.empty(colors.shape, np.int64), np.empty(colors.shape, np.float32)
    for graph in range(len(node_ptr) - 1):
        slots = 64
        while slots < 2 * (node_ptr[graph + 1] - node_ptr[graph]) * colors.shape[1]:
            slots *= 2
        held, seen = np.empty(slots, np.uint64), np.zeros(slots, np.int32)
        for node in range(node_ptr[graph], node_ptr[graph + 1]):
            for depth in range(colors.shape[1]):
                color = colors[node, depth]
                slot = np.int64(color & np.uint64(slots - 1))
                while seen[slot] and held[slot] != color:
                    slot = (slot + 1) & (slots - 1)
                held[slot] = color
                seen[slot] += 1
                copies[node, depth] = seen[slot]
                columns[node, depth] = scramble(color + np.uint64(seen[slot])) >> np.uint64(2)
    return columns, copies
