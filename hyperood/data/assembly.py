"""Check raw node and edge tables, and turn them into simple undirected graphs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data.edges import EdgeFeatures, join_features, merge_copies
from hyperood.data.graphs import Graphs, offsets
from hyperood.jit import kernel


class RawGraphs(NamedTuple):
    """G graphs with N nodes and E edges in all, unchecked and as their source lists them.

    Attributes:
        sizes: (G,) node counts.
        edge_counts: (G,) edge counts.
        edges: (E, 2) node positions within each graph. Any direction; repeats and loops allowed.
        edge_labels: (E,) categories.
        labels: (N, L) categories.
        attributes: (N, A) real values.
        edge_features: (E, k) real values by name, such as "weight", or None.
    """

    sizes: NDArray
    edge_counts: NDArray
    edges: NDArray
    edge_labels: NDArray
    labels: NDArray
    attributes: NDArray
    edge_features: EdgeFeatures | None = None

    @staticmethod
    def one(
        edges: NDArray,
        edge_labels: NDArray,
        labels: NDArray,
        attributes: NDArray,
        edge_features: EdgeFeatures | None = None,
    ) -> "RawGraphs":
        """Wrap the tables of a single graph."""
        sizes, edge_counts = np.array([len(labels)]), np.array([len(edges)])
        return RawGraphs(sizes, edge_counts, edges, edge_labels, labels, attributes, edge_features)

    @staticmethod
    def concat(parts: "list[RawGraphs]") -> "RawGraphs":
        """Join graphs that have the same label and attribute widths."""
        *tables, features = zip(*parts, strict=True)
        counts = [len(part.edges) for part in parts]
        whole = RawGraphs._make([*map(np.concatenate, tables), None])
        return whole._replace(edge_features=join_features([f or {} for f in features], counts))


def assemble(raw: RawGraphs, source_nodes: NDArray | None = None) -> Graphs:
    """Pack raw graphs, with their row numbers as ids. A faulty graph becomes an error record.

    Args:
        raw: The graphs.
        source_nodes: (N,) each node's index as the user gave it; by default its position.
    """
    node_ptr, edge_bounds = offsets(raw.sizes), offsets(raw.edge_counts)
    sizes = np.diff(node_ptr)
    remainders = np.empty(0, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        attributes = np.ascontiguousarray(raw.attributes, np.float32)
        if raw.attributes.size and raw.attributes.dtype == np.float64:
            remainders = np.subtract(raw.attributes, attributes, out=np.empty_like(attributes))
    edge_ptr, neighbors, edge_labels, stray = _simple_adjacency(
        node_ptr, edge_bounds, _integers(raw.edges), _integers(raw.edge_labels)
    )
    errors = np.full(len(sizes), "", object)
    errors[stray] = "an edge ends at a node that the graph does not have"
    not_finite = np.flatnonzero(~np.isfinite(attributes).all(axis=1))
    errors[np.searchsorted(node_ptr, not_finite, "right") - 1] = (
        "a node feature is NaN, infinite or too large for float32"
    )
    errors[sizes == 0] = "the graph has no nodes"
    if source_nodes is None:
        source_nodes = np.arange(node_ptr[-1]) - np.repeat(node_ptr[:-1], sizes)
    graphs = Graphs(
        node_ptr,
        edge_ptr,
        neighbors,
        edge_labels,
        _integers(raw.labels),
        attributes,
        source_nodes,
        row_ids(1, len(sizes)),
        np.full(len(sizes), "", object),
        errors,
        remainders=remainders,
    )
    if raw.edge_features:
        kept = ~stray.repeat(raw.edge_counts)
        ends = (_integers(raw.edges) + node_ptr[:-1].repeat(raw.edge_counts)[:, None])[kept]
        listed = {name: values[kept] for name, values in raw.edge_features.items()}
        features = merge_copies(listed, ends, graphs.edge_index, len(attributes))
        graphs = replace(graphs, edge_features=features)
    sound = errors == ""
    return graphs if sound.all() else spread(graphs[sound], errors)


def spread(graphs: Graphs, errors: NDArray[np.object_]) -> Graphs:
    """Put `graphs` in the places where `errors` is "", and error records in the others."""
    places = np.flatnonzero(errors == "")
    sizes = np.zeros(len(errors), np.int64)
    smiles, errors = np.full(len(errors), "", object), errors.copy()
    sizes[places], smiles[places], errors[places] = graphs.sizes, graphs.smiles, graphs.errors
    ids = row_ids(1, len(errors))
    if len(graphs.originals):
        originals = np.full(len(errors), None)
        originals[places] = graphs.originals
        graphs = replace(graphs, originals=originals)
    return replace(graphs, node_ptr=offsets(sizes), ids=ids, smiles=smiles, errors=errors)


def row_ids(first: int, count: int) -> NDArray[np.object_]:
    """Return `count` consecutive row numbers as text."""
    return np.fromiter(map(str, range(first, first + count)), object, count)


def _integers(values: ArrayLike) -> NDArray[np.int64]:
    # One layout, so that the kernel is compiled once.
    return np.require(values, np.int64, ["C", "W"])


@kernel()
def _simple_adjacency(
    node_ptr: NDArray, edge_bounds: NDArray, edges: NDArray, labels: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Build sorted CSR rows by two counting sorts a graph. Repeats keep their largest label."""
    edge_ptr = np.zeros(node_ptr[-1] + 1, np.int64)
    neighbors = np.empty(2 * len(edges), np.int64)
    edge_labels = np.empty(2 * len(edges), np.int64)
    stray = np.zeros(len(node_ptr) - 1, np.bool_)
    written = 0
    for graph in range(len(stray)):
        first, size = node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        low, high = edge_bounds[graph], edge_bounds[graph + 1]
        starts = np.zeros(size + 2, np.int64)
        for edge in range(low, high):
            u, v = edges[edge, 0], edges[edge, 1]
            if min(u, v) < 0 or max(u, v) >= size:
                stray[graph], high = True, low
                starts[:] = 0
                break
            starts[u + 2] += 1
            starts[v + 2] += 1
        for node in range(size):
            starts[node + 2] += starts[node + 1]
        incident = np.empty(2 * (high - low), np.int64)
        for edge in range(low, high):
            for side in range(2):
                incident[starts[edges[edge, side] + 1]] = edge
                starts[edges[edge, side] + 1] += 1
        # Visiting the far ends in order leaves each row ascending, with repeats side by side.
        ends = starts[:size] + written
        for far in range(size):
            for edge in incident[starts[far] : starts[far + 1]]:
                near = edges[edge, 0] + edges[edge, 1] - far
                slot = ends[near]
                if slot > starts[near] + written and neighbors[slot - 1] == first + far:
                    edge_labels[slot - 1] = max(edge_labels[slot - 1], labels[edge])
                elif near != far:
                    neighbors[slot], edge_labels[slot] = first + far, labels[edge]
                    ends[near] += 1
        base = written
        for node in range(size):
            for slot in range(base + starts[node], ends[node]):
                neighbors[written], edge_labels[written] = neighbors[slot], edge_labels[slot]
                written += 1
            edge_ptr[first + node + 1] = written
    return edge_ptr, neighbors[:written], edge_labels[:written], stray
