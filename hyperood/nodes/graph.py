"""One large graph, checked and made undirected, and the diffusion of values over it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from hyperood.nn.propagation import Adjacency, propagate

MAX_NODES = 20_000_000

Features: TypeAlias = NDArray[np.float32] | sp.csr_array


@dataclass(frozen=True, eq=False)
class NodeGraph:
    """A graph of N nodes, whose E edges go both ways and include one self-loop a node.

    Attributes:
        adjacency: The edges, on the device that computes.
        features: (N, F) finite float32, or None. A CSR matrix if at least half of the entries
            are zero and an array otherwise, however they were given.
    """

    adjacency: Adjacency
    features: Features | None

    @classmethod
    def from_data(cls, data: Any, device: str | torch.device = "cpu") -> "NodeGraph":
        """Read `edge_index` (2, E) and `x` (N, F), which may be dense, sparse or None.

        Raises:
            ValueError: If a feature is not finite or an edge's end is not a node.
        """
        if getattr(data, "edge_index", None) is None:
            raise ValueError(
                "Expected one PyG Data with an edge_index, such as dataset[0], "
                f"but this {type(data).__name__} has none."
            )
        x = getattr(data, "x", None)
        features = None if x is None else _read_features(x)
        edges = as_array(data.edge_index)
        if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
            raise ValueError(
                f"edge_index must be integers of shape (2, E), not {edges.dtype} {edges.shape}."
            )
        size = _count_nodes(data, edges) if features is None else features.shape[0]
        if not 0 < size <= MAX_NODES:
            raise ValueError(f"A graph needs 1 to {MAX_NODES:,} nodes; this one has {size:,}.")
        if len(stray := np.flatnonzero(((edges < 0) | (edges >= size)).any(0))):
            raise ValueError(
                f"Edge {stray[0]} joins {edges[:, stray[0]].tolist()}, "
                f"but the nodes are 0 to {size - 1}."
            )
        links = sp.csr_array((np.ones(edges.shape[1], bool), edges.astype(int)), (size, size))
        links = links + links.T + sp.eye_array(size, dtype=bool, format="csr")
        links.sort_indices()
        pattern = (
            torch.from_numpy(a).to(device, torch.int64) for a in (links.indptr, links.indices)
        )
        return cls(Adjacency(*pattern), features)

    def __len__(self) -> int:
        return len(self.adjacency.edge_ptr) - 1

    @property
    def device(self) -> torch.device:
        """Where the edges are."""
        return self.adjacency.edge_ptr.device

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the edges and features, by which a model knows the graph it was fitted on."""
        x = self.features
        values: list[NDArray] = [] if x is None else [x] if isinstance(x, np.ndarray) else [x.data]
        digest = hashlib.sha256()
        for part in (self.adjacency.edge_ptr, self.adjacency.neighbors, *values):
            digest.update(np.ascontiguousarray(as_array(part)).data)
        if isinstance(x, sp.csr_array):
            digest.update(np.concatenate([x.indptr, x.indices], dtype=np.int64).data)
        return digest.hexdigest()

    @cached_property
    def walk(self) -> Tensor:
        """(E,) step probabilities of a random walk that avoids hubs, as 1 / √degree."""
        appeal = self.adjacency.edge_ptr.diff().float().rsqrt()
        total = propagate(appeal[:, None], self.adjacency)[:, 0]
        return appeal[self.adjacency.neighbors] / total[self.adjacency.rows]

    def cut(self, nodes: NDArray[np.int64]) -> "NodeGraph":
        """Return the graph without the edges between `nodes` and the others."""
        inside, edges = torch.zeros(len(self), dtype=torch.bool, device=self.device), self.adjacency
        inside[nodes] = True
        kept = inside[edges.rows] == inside[edges.neighbors]
        edge_ptr = pad(kept.cumsum(0), (1, 0))[edges.edge_ptr]
        return NodeGraph(Adjacency(edge_ptr, edges.neighbors[kept]), self.features)

    def diffuse(self, values: Tensor, restart: float = 0.2, steps: int = 10) -> Tensor:
        """Average each node's values with those around it, by personalised PageRank.

        Args:
            values: (N,) or (N, d), on any device.
            restart: The weight of a node's own value at each step.
            steps: How many edges a value may cross.

        Returns:
            A tensor like `values`.
        """
        start = smooth = values.to(self.device).reshape(len(self), -1)
        onward = (1 - restart) * self.walk.to(values.dtype)
        for _ in range(steps):
            smooth = propagate(smooth, self.adjacency, onward).add_(start, alpha=restart)
        return smooth.view_as(values).to(values.device)


def as_array(values: Any) -> NDArray:
    """Return a dense tensor on any device, or anything array-like, as a NumPy array."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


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
