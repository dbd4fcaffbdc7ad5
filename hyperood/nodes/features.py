"""Put a graph's node features on a common scale, or make some from its edges."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from hyperood.nn.propagation import propagate
from hyperood.nodes.graph import Features, NodeGraph
from hyperood.nodes.reach import NEIGHBORHOOD, OWN, Reach

# Wider features are hashed down to the widest of these at which all nodes fit in _VALUES numbers.
_WIDTHS = (256, 4096)
_VALUES = 1 << 28
# The most that a sparse column's typical entry may be, in typical entries of the median column.
_LARGEST_UNIT = 3
# Columns are diffused this many at a time, so that the only large matrix is the result.
_BLOCK = 128
# The walk lengths at which positions are read: the short one serves graphs that mix quickly.
_POSITION_STEPS = (8, 32)


@dataclass(eq=False)
class FeatureMap:
    """A scaling of F input columns into `width` columns, learned without labels.

    Attributes:
        kind: "counts" for features that are mostly zero, which get TF-IDF weights and rows of
            length 1; "measurements" for others, which are standardised; "positions" where no
            feature varies, so that nodes are described by where they lie in the graph.
        shift: (F,) subtracted from measurements.
        scale: (F,) then multiplied in.
        buckets: (F,) the output column of each input column.
        center: (width,) the mean output row of the fitted graph.
        fingerprint: That of the fitted graph.
        seed: Decides the buckets and the positions.
    """

    kind: str
    shift: NDArray[np.float32]
    scale: NDArray[np.float32]
    buckets: NDArray[np.int64]
    center: NDArray[np.float32]
    fingerprint: str
    seed: int

    @classmethod
    def fit(cls, graph: NodeGraph, seed: int = 0) -> "FeatureMap":
        """Learn the map from all nodes of `graph`."""
        x, rng = graph.features, np.random.default_rng(seed)
        if x is None or _is_constant(x):
            none, center = np.zeros(0, np.float32), np.zeros(_BLOCK * len(_POSITION_STEPS), "f")
            return cls("positions", none, none, none.astype(int), center, graph.fingerprint, seed)
        size, columns = x.shape
        if isinstance(x, np.ndarray):
            kind, shift, spread = "measurements", x.mean(0, np.float64), x.std(0, np.float64)
            scale = 1 / np.where(spread > 0, spread, 1)
        else:
            kind, shift = "counts", np.zeros(columns)
            uses = np.bincount(x.indices, minlength=columns)
            squares = np.bincount(x.indices, x.data.astype(np.float64) ** 2, columns)
            typical = np.sqrt(squares / uses.clip(1))
            usual = np.median(typical[uses > 0])
            # Columns keep the weights that they came with, unless one is in far larger units.
            unit = np.maximum(usual, typical / _LARGEST_UNIT)
            scale = (1 + np.log((1 + size) / (1 + uses))) / unit
        width, buckets = min(columns, int(np.clip(_VALUES // size, *_WIDTHS))), np.arange(columns)
        if width < columns:
            buckets, scale = rng.permutation(columns) % width, scale * rng.choice((-1, 1), columns)
        center = np.zeros(width, "f")
        fitted = cls(
            kind, shift.astype("f"), scale.astype("f"), buckets, center, graph.fingerprint, seed
        )
        if kind == "counts":
            fitted.center = fitted.transform(graph).mean(0)
        return fitted

    def transform(self, graph: NodeGraph) -> Features:
        """Return (N, width) float32 features: sparse for counts, and dense otherwise.

        Raises:
            ValueError: If `graph` lacks the columns that the map was fitted on.
        """
        if self.kind == "positions":
            if graph.fingerprint != self.fingerprint:
                raise ValueError(
                    "This model was fitted without node features, so it knows only the graph "
                    "that it was fitted on; fit it again on this one."
                )
            return _positions(graph, self.seed)
        x, columns, width = graph.features, len(self.scale), len(self.center)
        if x is None or x.shape[1] != columns:
            found = 0 if x is None else x.shape[1]
            raise ValueError(f"The model needs {columns:,} features a node, not {found:,}.")
        mixing = sp.csr_array((self.scale, (np.arange(columns), self.buckets)), (columns, width))
        if self.kind == "measurements":
            x = (x if isinstance(x, np.ndarray) else x.toarray()) - self.shift
            return np.ascontiguousarray(x * self.scale if width == columns else x @ mixing)
        x = sp.csr_array(x) @ mixing
        lengths = np.sqrt(x.astype(np.float64).power(2).sum(1))
        x.data /= np.repeat(lengths, np.diff(x.indptr))
        return x

    def directions(self, graph: NodeGraph, reach: Reach = NEIGHBORHOOD) -> Tensor:
        """Return (N, width + 1) unit vectors: how the nodes in `reach` differ from the mean node.

        No columns are dropped, as an SVD would: a new class shows most in those that are rare.
        """
        points = self._centered(graph, reach)
        return normalize(points, out=points)

    def offsets(self, graph: NodeGraph) -> Tensor:
        """Return (N, width + 1) how each node differs from the mean node, at most 1 long.

        Unlike `directions`, they leave a node with no features near 0, where it says little.
        """
        points = self._centered(graph, OWN)
        return normalize(points, eps=1.0, out=points)

    def _centered(self, graph: NodeGraph, reach: Reach) -> Tensor:
        x = self.transform(graph)
        x = x if isinstance(x, np.ndarray) else x.tocsc()
        points = torch.empty(len(graph), len(self.center) + 1, device=graph.device)
        for start in range(0, len(self.center), _BLOCK):
            columns = slice(start, min(start + _BLOCK, len(self.center)))
            block = x[:, columns] if isinstance(x, np.ndarray) else x[:, columns].toarray("C")
            block = torch.from_numpy(block - self.center[columns])
            points[:, columns] = graph.diffuse(block.to(graph.device), *reach)
        # A constant coordinate keeps the length of a few measurements; among many it fades.
        points[:, -1] = 1 if self.kind == "measurements" else 1e-6
        return points


def _is_constant(x: Features) -> bool:
    return bool((x.max(axis=0) != x.min(axis=0)).sum() == 0)


def _positions(graph: NodeGraph, seed: int) -> NDArray[np.float32]:
    """Diffuse random vectors, so that nodes whose random walks meet get similar rows."""
    noise = np.random.default_rng(seed).standard_normal((len(graph), _BLOCK), np.float32)
    state, snapshots = torch.from_numpy(noise).to(graph.device), []
    for step in range(1, max(_POSITION_STEPS) + 1):
        state = propagate(state, graph.adjacency, graph.walk())
        state -= state.mean(0)
        if step in _POSITION_STEPS:
            snapshots.append(normalize(state, eps=1e-30))
    return torch.cat(snapshots, 1).numpy(force=True)
