"""One large graph, checked and merged, and the diffusion of values over it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from hyperood.nn.propagation import Adjacency, propagate
from hyperood.nodes.edges import read_ends, weight_matrix

MAX_NODES = 20_000_000

Features: TypeAlias = NDArray[np.float32] | sp.csr_array


@dataclass(frozen=True, eq=False)
class NodeGraph:
    """A graph of N nodes, whose E edges are stored both ways and include one self-loop a node.

    Attributes:
        adjacency: The edges, on the device that computes.
        features: (N, F) finite float32, or None. A CSR matrix if at least half of the entries
            are zero and an array otherwise, however they were given.
        weights: (E,) float64, the larger of each edge's two directions, and 0 for the self-loops.
            None if all edges weigh the same.
        outgoing: (E,) float64, the weight from each edge's near end to its far end, which is 0 if
            the edge points only the other way. None if no edge differs from its opposite.
    """

    adjacency: Adjacency
    features: Features | None
    weights: Tensor | None = None
    outgoing: Tensor | None = None
    _walks: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_data(
        cls, data: Any, device: str | torch.device = "cpu", weight: str | None = "weight"
    ) -> "NodeGraph":
        """Read `edge_index` (2, E), `x` (N, F), which may be dense, sparse or None, and weights.

        Args:
            data: A PyG `Data`, or anything with its attributes.
            device: Where values are diffused.
            weight: The attribute with (E,) edge weights. `edge_weight` stands in for it, and
                "weight" may be absent. None ignores weights.

        Raises:
            ValueError: If a feature is not finite, an edge's end is not a node, or a weight is
                negative or missing.
        """
        if getattr(data, "edge_index", None) is None:
            raise ValueError(
                "Expected a NetworkX graph, or one PyG Data with an edge_index, such as "
                f"dataset[0], but this {type(data).__name__} has none."
            )
        x = getattr(data, "x", None)
        features = None if x is None else _read_features(x)
        ends = read_ends(as_array(data.edge_index))
        size = _count_nodes(data, ends) if features is None else features.shape[0]
        if not 0 < size <= MAX_NODES:
            raise ValueError(f"A graph needs 1 to {MAX_NODES:,} nodes; this one has {size:,}.")
        directed = weight_matrix(ends, _find_weights(data, weight, ends.shape[1]), size)
        undirected = directed.maximum(directed.T)
        links = undirected.astype(bool) + sp.eye_array(size, dtype=bool, format="csr")
        links.sort_indices()

        def on_links(matrix: sp.csr_array) -> Tensor:
            return torch.from_numpy(matrix[links.nonzero()]).to(device, torch.float64)

        pattern = (
            torch.from_numpy(a).to(device, torch.int64) for a in (links.indptr, links.indices)
        )
        return cls(
            Adjacency(*pattern),
            features,
            None if directed.dtype == bool else on_links(undirected),
            on_links(directed) if (directed != undirected).nnz else None,
        )

    def __len__(self) -> int:
        return len(self.adjacency.edge_ptr) - 1

    @property
    def device(self) -> torch.device:
        """Where the edges are."""
        return self.adjacency.edge_ptr.device

    @property
    def has_edges(self) -> bool:
        """Whether any two nodes are joined."""
        return len(self.adjacency.neighbors) > len(self)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all but the edges' directions, by which a model knows its own graph."""
        x, edges = self.features, self.adjacency
        parts: list[Any] = [edges.edge_ptr, edges.neighbors]
        if isinstance(x, sp.csr_array):
            parts += [x.data, np.concatenate([x.indptr, x.indices], dtype=np.int64)]
        elif x is not None:
            parts.append(x)
        if self.weights is not None:
            parts.append(self.weights.float())
        digest = hashlib.sha256()
        for part in parts:
            digest.update(np.ascontiguousarray(as_array(part)).data)
        return digest.hexdigest()

    @cached_property
    def strengths(self) -> Tensor:
        """(E,) float64 weights, with each self-loop as heavy as its node's typical edge.

        That is Σw² / Σw, which light edges hardly move, and which leaves no unit to choose.
        """
        if self.weights is None:
            return torch.ones(len(self._loops), dtype=torch.float64, device=self.device)
        typical = (self.totals(self.weights.square()) / self.totals(self.weights)).nan_to_num(1.0)
        return self.weights.masked_scatter(self._loops, typical)

    @cached_property
    def relative_strengths(self) -> Tensor:
        """(E,) `strengths`, in typical edges of the near end."""
        return self.strengths / self.strengths[self._loops][self.adjacency.rows]

    @cached_property
    def _loops(self) -> Tensor:
        return self.adjacency.rows == self.adjacency.neighbors

    def totals(self, values: Tensor) -> Tensor:
        """Return (N,) the sums of (E,) values over each node's edges."""
        return propagate(values.new_ones(len(self), 1), self.adjacency, values)[:, 0]

    def walk(self, toward: str = "all") -> Tensor:
        """Return (E,) the step probabilities of a random walk that avoids hubs, as 1 / √degree.

        Args:
            toward: "neighbors" steps along any edge, and "all" may also stay. "targets" follows
                the edges' direction, and "sources" goes against it. A node with nowhere to go
                has probabilities of 0.
        """
        if toward not in self._walks:
            weights = self.strengths if toward == "all" else self.strengths * ~self._loops
            if self.outgoing is not None and toward == "targets":
                weights = self.outgoing
            elif self.outgoing is not None and toward == "sources":
                weights = self.outgoing[self.adjacency.reverse]
            edges = self.adjacency
            odds = weights * self.totals(self.relative_strengths).rsqrt()[edges.neighbors]
            self._walks[toward] = (odds / self.totals(odds)[edges.rows]).nan_to_num(0.0).float()
        return self._walks[toward]

    def cut(self, nodes: NDArray[np.int64]) -> "NodeGraph":
        """Return the graph without the edges between `nodes` and the others."""
        inside, edges = torch.zeros(len(self), dtype=torch.bool, device=self.device), self.adjacency
        inside[nodes] = True
        kept = inside[edges.rows] == inside[edges.neighbors]
        edge_ptr = pad(kept.cumsum(0), (1, 0))[edges.edge_ptr]
        weights = (None if each is None else each[kept] for each in (self.weights, self.outgoing))
        return NodeGraph(Adjacency(edge_ptr, edges.neighbors[kept]), self.features, *weights)

    def diffuse(
        self, values: Tensor, restart: float = 0.2, steps: int = 10, toward: str = "all"
    ) -> Tensor:
        """Average each node's values with those around it, by personalised PageRank.

        Args:
            values: (N,) or (N, d), on any device.
            restart: The weight of a node's own value at each step.
            steps: How many edges a value may cross.
            toward: Whose values a node takes; see `walk`.

        Returns:
            A tensor like `values`.
        """
        if not steps:
            return values
        start = smooth = values.to(self.device).reshape(len(self), -1)
        onward = (1 - restart) * self.walk(toward).to(values.dtype)
        for _ in range(steps):
            smooth = propagate(smooth, self.adjacency, onward).add_(start, alpha=restart)
        return smooth.view_as(values).to(values.device)


def as_array(values: Any) -> NDArray:
    """Return a dense tensor on any device, or anything array-like, as a NumPy array."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _find_weights(data: Any, name: str | None, count: int) -> NDArray | None:
    if name is None:
        return None
    named, usual = getattr(data, name, None), getattr(data, "edge_weight", None)
    # PyG's from_networkx calls edge weights `weight`, but so it does a key of the nodes or graph.
    if name == "weight" and (usual is not None or as_array(named).shape[:1] != (count,)):
        return None if usual is None else as_array(usual)
    if named is None and usual is None and count:
        raise ValueError(f"The graph has no edge weights named {name!r}.")
    return as_array(usual if named is None else named) if count else None


def _count_nodes(data: Any, edges: NDArray) -> int:
    """Count the nodes of a graph without features. PyG's own guess would miss isolated ones."""
    for name in ("y", "train_mask"):
        if (values := getattr(data, name, None)) is not None:
            return len(values)
    return getattr(data, "num_nodes", None) or int(edges.max(initial=-1)) + 1


def _read_features(x: Any) -> Features | None:
    if isinstance(x, Tensor) and x.layout != torch.strided:
        x = x.to_sparse_coo().coalesce()
        x = sp.coo_array((as_array(x.values().float()), as_array(x.indices())), x.shape)
    elif not sp.issparse(x):
        x = as_array(x)
        x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or x.dtype.kind not in "biuf":
        raise ValueError(f"x must be numbers of shape (N, F), not {x.dtype} {x.shape}.")
    if not x.shape[1]:
        return None
    with np.errstate(over="ignore"):  # reported below, with its place
        x = x.astype(np.float32, copy=sp.issparse(x))
    if not np.isfinite(x.tocoo().data if sp.issparse(x) else x).all():
        entries = sp.coo_array(x)
        bad = np.isfinite(entries.data).argmin()
        raise ValueError(
            f"Row {entries.row[bad]} of x holds {entries.data[bad]} in column {entries.col[bad]}; "
            "features must be finite, so fill in missing values first."
        )
    filled = x.count_nonzero() if sp.issparse(x) else np.count_nonzero(x)
    if 2 * filled > x.shape[0] * x.shape[1]:
        return x.toarray() if sp.issparse(x) else x
    if not sp.issparse(x):
        at = np.flatnonzero(x != 0)  # several times faster than SciPy's own conversion
        return sp.csr_array((x.ravel()[at], divmod(at, x.shape[1])), x.shape)
    x = sp.csr_array(x)
    x.sum_duplicates()
    x.eliminate_zeros()
    return x
