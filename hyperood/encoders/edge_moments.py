"""Statistics of a graph's edge weights and real-valued edge features."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hyperood.data.edges import with_names
from hyperood.data.graphs import Graphs

MAX_EDGE_WIDTH = 512


@dataclass(frozen=True)
class EdgeMoments:
    """Sees a shift in each feature's level, spread and skew, and in where its large values lie.

    Attributes:
        widths: The number of columns of each feature.
        center: (F,) The median of each column.
        spread: (F,) Its mean deviation from there.
    """

    widths: dict[str, int]
    center: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def fit(cls, graphs: Graphs) -> "EdgeMoments | None":
        """Learn the scales. None if the graphs have no edge features."""
        if not (used := graphs.edge_features):
            return None
        values = np.ma.masked_invalid(np.hstack(list(used.values()), dtype=np.float64))
        if values.shape[1] > MAX_EDGE_WIDTH:
            raise ValueError(
                f"Edge features may take {MAX_EDGE_WIDTH} columns, and these take "
                f"{values.shape[1]:,}. Reduce them first, for example by PCA."
            )
        center = np.ma.median(values, 0).filled(0)
        spread = np.abs(values - center).mean(0).filled(0)
        widths = {name: array.shape[1] for name, array in used.items()}
        return cls(widths, center, np.where(spread > 0, spread, np.abs(center) + (center == 0)))

    def __call__(self, graphs: Graphs) -> Tensor:
        """Return (G, 6 F) means over each graph's edges."""
        return torch.from_numpy(np.concatenate([self._means(part) for part in graphs.chunks()]))

    def _means(self, graphs: Graphs) -> NDArray[np.float64]:
        edges, degrees = len(graphs.neighbors), graphs.degrees
        like = {name: np.empty((0, width)) for name, width in self.widths.items()}
        raw = np.hstack(list(with_names(graphs.edge_features, like, edges).values()))
        missing = np.isnan(raw)
        # Weights often have long tails, and one large edge would then stand for the whole graph.
        values = np.arcsinh(np.where(missing, 0, (raw - self.center) / self.spread))

        def averager(ptr: NDArray[np.int64]) -> csr_array:
            counts = np.diff(ptr)
            shares = (1 / counts.clip(1)).repeat(counts)
            return csr_array((shares, np.arange(edges), ptr), (len(counts), edges))

        mean, counts = averager(graphs.edge_ptr[graphs.node_ptr]), graphs.edge_counts
        level = mean @ values
        offsets = values - level.repeat(counts, 0)
        variance = mean @ offsets**2
        standard = offsets / np.sqrt(variance + 1e-4).repeat(counts, 0)
        at_nodes = (averager(graphs.edge_ptr) @ standard).repeat(degrees, 0)
        hubs = np.log(degrees.repeat(degrees))[:, None]
        shapes = (standard**3, at_nodes**2, standard * hubs, missing)
        return np.hstack([level, np.sqrt(variance), *(mean @ shape for shape in shapes)])
