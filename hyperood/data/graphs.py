"""Many graphs in a few flat arrays: the one form that every encoder reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data.edges import EdgeFeatures, join_features
from hyperood.data.encodings import structural_encoding
from hyperood.data.originals import flattened, unflattened

# An edge costs about an eighth of a node, in time and in memory.
_EDGES_A_NODE = 8
UNKNOWN_FORM = np.int8(-1)
_INTEGERS = ("edge_ptr", "neighbors", "edge_labels", "labels", "source_nodes")
_JOINED = ("edge_labels", "labels", "attributes", "source_nodes", "ids", "smiles", "errors")


@dataclass(frozen=True, eq=False)
class Graphs:
    """G simple undirected graphs, with N nodes and E directed edges in all.

    Together they are one block-diagonal CSR adjacency. Each edge is stored in both directions,
    each node's neighbours ascend, and there are no self-loops or repeats. A record that could not
    be read keeps its place, as a graph with no nodes and a reason under `errors`.

    Attributes:
        node_ptr: (G + 1,) int64. Graph g has nodes `node_ptr[g]` to `node_ptr[g + 1]`.
        edge_ptr: (N + 1,) int64. Node v has edges `edge_ptr[v]` to `edge_ptr[v + 1]`.
        neighbors: (E,) int64, the node at the far end of each edge, numbered across all graphs.
        edge_labels: (E,) int64 categories; zeros where there are none.
        labels: (N, L) int64 categories. A value means the same in every data set. L may be 0.
        attributes: (N, A) finite float32. A may be 0.
        source_nodes: (N,) int64, each node's index in its graph or molecule as the user gave it.
        ids: (G,) object array of str.
        smiles: (G,) object array of str: molecules as the user gave them, "" for other graphs.
        errors: (G,) object array of str: why a record is unreadable, or "".
        keys: (L + A,) object array of str: each column's node key. Empty where there are no names.
        origin: (A,) float64, what was taken off the attributes. Empty where nothing was.
        remainders: (N, A) float32, what the attributes lost in rounding. Empty once a model has
            settled their origin, and where they were given as float32.
        form: How far molecules were standardised, as a `molecules.Form`; -1 if that is unknown.
        edge_features: By name, (E, k) float32: "weight", and real-valued features with NaN for a
            missing value. Both directions of an edge have the same.
        originals: (G,) object array: each PyG graph's own arrays by name, or None. Empty unless
            `pack` was asked to keep them.
    """

    node_ptr: NDArray[np.int64]
    edge_ptr: NDArray[np.int64]
    neighbors: NDArray[np.int64]
    edge_labels: NDArray[np.int64]
    labels: NDArray[np.int64]
    attributes: NDArray[np.float32]
    source_nodes: NDArray[np.int64]
    ids: NDArray[np.object_]
    smiles: NDArray[np.object_]
    errors: NDArray[np.object_]
    keys: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, object))
    origin: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    remainders: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    form: np.int8 = UNKNOWN_FORM
    edge_features: EdgeFeatures = field(default_factory=dict)
    originals: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, object))

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    def __repr__(self) -> str:
        return f"Graphs({len(self)} graphs, {len(self.labels)} nodes)"

    def __getitem__(self, index: slice | ArrayLike) -> "Graphs":
        """Select graphs by a position, a slice, a mask or an array of positions."""
        rows = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        nodes, node_ptr = gather_ranges(self.node_ptr, rows)
        # A graph's edges are consecutive, as its nodes are.
        starts = self.edge_ptr[self.node_ptr[rows]].astype(np.int64)
        counts = self.edge_ptr[self.node_ptr[rows + 1]] - starts
        bounds = offsets(counts)
        moves = starts - bounds[:-1]
        edges = np.arange(bounds[-1]) + moves.repeat(counts)
        edge_ptr = np.append(self.edge_ptr[nodes] - moves.repeat(np.diff(node_ptr)), bounds[-1])
        shift = np.repeat(node_ptr[:-1] - self.node_ptr[rows], counts)
        chosen = Graphs(
            node_ptr,
            edge_ptr,
            self.neighbors[edges] + shift,
            self.edge_labels[edges].astype(np.int64, copy=False),
            self.labels.take(nodes, 0).astype(np.int64, copy=False),
            self.attributes.take(nodes, 0),
            self.source_nodes[nodes].astype(np.int64, copy=False),
            self.ids[rows],
            self.smiles[rows],
            self.errors[rows],
            self.keys,
            self.origin,
            self.remainders[nodes] if self.remainders.size else self.remainders,
            self.form,
            {name: values[edges] for name, values in self.edge_features.items()},
            self.originals[rows] if len(self.originals) else self.originals,
        )
        if "structure" in vars(self):
            vars(chosen)["structure"] = self.structure.take(nodes, 0)
        return chosen

    def changed(self, **values: Any) -> "Graphs":
        """Return the same nodes and edges with other `values`, and keep a computed `structure`."""
        graphs = replace(self, **values)
        if "structure" in vars(self):
            vars(graphs)["structure"] = self.structure
        return graphs

    def compact(self) -> "Graphs":
        """Return the graphs in narrow integers, to keep. A selection from them is int64 again."""
        parts: dict[str, Any] = {name: narrowed(getattr(self, name)) for name in _INTEGERS}
        return replace(self, **parts)

    def widened(self) -> "Graphs":
        """Undo `compact`."""
        return replace(self, **{name: getattr(self, name).astype(np.int64) for name in _INTEGERS})

    def get_state(self) -> dict[str, Any]:
        """Return the graphs as a model file holds them."""
        state = {part.name: getattr(self, part.name) for part in fields(self)}
        return state | {"originals": flattened(self.originals.tolist())}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Graphs":
        """Rebuild the graphs that gave `state`."""
        originals = unflattened(state.get("originals", []), len(state["ids"]))
        return replace(Graphs(**state), originals=originals)

    @staticmethod
    def concat(parts: Sequence["Graphs"]) -> "Graphs":
        """Join packs that have the same label and attribute columns."""
        named = max(parts, key=lambda part: len(part.keys))
        for part in parts:
            same_keys = not len(part.keys) or np.array_equal(part.keys, named.keys)
            if not same_keys or not np.array_equal(part.origin, named.origin):
                raise ValueError("these graphs have different node features; pack them in one call")
        exact = any(part.remainders.size for part in parts)
        remainders = [
            part.remainders if part.remainders.size else np.zeros_like(part.attributes)
            for part in parts
            if exact
        ]
        forms = {np.int8(part.form) for part in parts if len(part.labels)}

        def joined(name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts])

        first_nodes = offsets([len(part.labels) for part in parts])
        neighbors = [
            part.neighbors + first for part, first in zip(parts, first_nodes, strict=False)
        ]
        whole = Graphs(
            offsets(joined("sizes")),
            offsets(joined("degrees")),
            np.concatenate(neighbors),
            **{name: joined(name) for name in _JOINED},
            keys=named.keys,
            origin=named.origin,
            remainders=np.concatenate(remainders) if remainders else named.remainders,
            form=forms.pop() if len(forms) == 1 else UNKNOWN_FORM,
            edge_features=join_features(
                [part.edge_features for part in parts], [len(part.neighbors) for part in parts]
            ),
        )
        if any(len(part.originals) for part in parts):
            kept = [p.originals if len(p.originals) else np.full(len(p), None) for p in parts]
            whole = replace(whole, originals=np.concatenate(kept))
        if all("structure" in vars(part) for part in parts):
            vars(whole)["structure"] = joined("structure")
        return whole

    def chunks(self, cost: int = 16_384) -> Iterator["Graphs"]:
        """Yield all graphs in order, in one part or more; a part exceeds `cost` by one graph."""
        cuts = np.flatnonzero(np.diff(offsets(self.costs)[:-1] // cost)) + 1
        for start, stop in pairwise([0, *cuts, len(self)]):
            yield self[start:stop] if len(cuts) else self

    def pool(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """Sum (N, d) node values over each graph, into (G, d)."""
        from scipy.sparse import csr_array

        nodes = len(self.labels)
        return (
            csr_array((np.ones(nodes), np.arange(nodes), self.node_ptr), (len(self), nodes))
            @ values
        )

    @property
    def edge_counts(self) -> NDArray[np.int64]:
        """(G,) directed edge counts."""
        return np.diff(self.edge_ptr[self.node_ptr])

    @property
    def costs(self) -> NDArray[np.int64]:
        """(G,) the work that each graph takes, in nodes."""
        return 1 + self.sizes + self.edge_counts // _EDGES_A_NODE

    @property
    def sizes(self) -> NDArray[np.int64]:
        """(G,) node counts."""
        return np.diff(self.node_ptr)

    @property
    def degrees(self) -> NDArray[np.int64]:
        """(N,) neighbour counts."""
        return np.diff(self.edge_ptr)

    @property
    def batch(self) -> NDArray[np.int64]:
        """(N,) the graph of each node."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def edge_index(self) -> NDArray[np.int64]:
        """(2, E) both ends of each directed edge."""
        return np.stack([np.repeat(np.arange(len(self.labels)), self.degrees), self.neighbors])

    @cached_property
    def structure(self) -> NDArray[np.float32]:
        """(N, 32): 16 random-walk return probabilities, then 16 one-hot degree bins."""
        return structural_encoding(self.node_ptr, self.edge_ptr, self.neighbors)


def offsets(lengths: ArrayLike) -> NDArray[np.int64]:
    """Turn n lengths into the n + 1 boundaries of consecutive ranges."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def narrowed(values: NDArray[np.integer]) -> NDArray[np.signedinteger]:
    """Return the integers in the narrowest signed type that holds them."""
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return values.astype(np.min_scalar_type(-min(largest + 1, 2**63)), copy=False)


def gather_ranges(
    ptr: NDArray[np.int64], rows: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the members of ranges `rows` of `ptr`, in order, and their new boundaries."""
    starts = ptr[rows]
    lengths = ptr[rows + 1] - starts
    bounds = offsets(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths), bounds
