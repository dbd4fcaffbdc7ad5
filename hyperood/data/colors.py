"""Weisfeiler-Lehman colours: 64-bit names for labelled neighbourhoods, the same in every run."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from hyperood.data.edges import informative
from hyperood.data.encodings import WALK_STEPS
from hyperood.data.graphs import Graphs
from hyperood.jit import kernel

_KEY_ROUNDS = 5
# Irrational, so that the simple fractions which walks produce never sit on a rounding boundary.
_KEY_RESOLUTION = 1000 * np.pi


@kernel(inline="always")
def scramble(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser. Saved models hold its results, so it must never change."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel(nogil=True)
def hash_rows(table: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return one (n,) hash for each row of an (n, d) integer table."""
    hashes = np.empty(len(table), np.uint64)
    for row in range(len(table)):
        value = np.uint64(0)
        for column in range(table.shape[1]):
            value = scramble(value ^ np.uint64(table[row, column]))
        hashes[row] = value
    return hashes


@kernel(nogil=True)
def _refine(
    colors: NDArray[np.uint64], edge_ptr: NDArray, neighbors: NDArray, edge_labels: NDArray
) -> NDArray[np.uint64]:
    refined = np.empty_like(colors)
    for node in range(len(colors)):
        around = np.uint64(0)
        for edge in range(edge_ptr[node], edge_ptr[node + 1]):
            around += scramble(colors[neighbors[edge]] ^ scramble(np.uint64(edge_labels[edge])))
        refined[node] = scramble(scramble(colors[node]) ^ around)
    return refined


def refine_colors(graphs: Graphs, colors: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return (N,) colours that name each node's colour together with its edges and neighbours."""
    return _refine(colors, graphs.edge_ptr, graphs.neighbors, graphs.edge_labels)


def graph_keys(graphs: Graphs) -> NDArray[np.int64]:
    """Return (G,) keys that are equal for isomorphic graphs with the same labels and features.

    Walk statistics join the labels, so that rings which Weisfeiler-Lehman confuses are told apart.
    """
    return np.concatenate([_keys(part) for part in graphs.chunks()])


def _keys(graphs: Graphs) -> NDArray[np.int64]:
    walks = (graphs.structure[:, :WALK_STEPS] * _KEY_RESOLUTION).astype(np.int64)
    attributes = (graphs.attributes + np.float32(0)).view(np.int32)  # adding 0 turns -0 into 0
    colors = hash_rows(np.hstack([graphs.labels, attributes, walks]))
    edge_labels = graphs.edge_labels
    for name, values in graphs.edge_features.items():
        edge_labels = edge_labels ^ _hash_values(name, values).view(np.int64) * informative(
            name, values
        )
    for _ in range(_KEY_ROUNDS):
        colors = _refine(colors, graphs.edge_ptr, graphs.neighbors, edge_labels)
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(colors)])
    keys = np.diff(running[graphs.node_ptr])
    for row, fields in enumerate(graphs.originals):
        if fields:
            keys[row] = _original_key(
                fields, colors[graphs.node_ptr[row] : graphs.node_ptr[row + 1]]
            )
    return keys.view(np.int64)


def _original_key(fields: dict[str, NDArray], colors: NDArray[np.uint64]) -> np.uint64:
    """A network may also read direction, loops, repeats and further fields, in any node order."""
    ends = fields.get("edge_index", np.empty(0)).astype(np.int64).reshape(2, -1)
    on_nodes, on_edges, others = [colors], [], []
    for name, values in sorted(fields.items()):
        if name != "edge_index" and values.size:
            hashes = _hash_values(name, values.reshape(len(np.atleast_1d(values)), -1))
            if len(hashes) == ends.shape[1] and (
                name.startswith("edge") or len(hashes) != len(colors)
            ):
                on_edges.append(hashes)
            elif len(hashes) == len(colors):
                on_nodes.append(hashes)
            else:
                others.append(hash_rows(hashes[None].view(np.int64)))
    nodes = hash_rows(np.column_stack(on_nodes).view(np.int64))
    edges = hash_rows(np.column_stack([*nodes[ends], *on_edges]).view(np.int64))
    return np.concatenate([nodes, edges, *others]).sum(dtype=np.uint64)


def _hash_values(name: str, values: NDArray) -> NDArray[np.uint64]:
    table = np.column_stack([np.full(len(values), crc32(name.encode())), values]).astype(np.float64)
    return hash_rows(np.ascontiguousarray(np.nan_to_num(table + 0.0, nan=np.inf)).view(np.int64))
