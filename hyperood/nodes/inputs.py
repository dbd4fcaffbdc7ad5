"""A graph and its features as tensors, with a sparse product that has second derivatives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from hyperood.nodes.graph import Features, NodeGraph


class NetworkInput:
    """A graph and its scaled features, in the form that `MixingNetwork` reads at every step.

    Attributes:
        adjacency: The E edges.
        strengths: (E,) the edges' own weights, self-loops included.
        shares: (E,) the same, in typical edges of the near end. Without weights both are 1.
        weights: (E,) `strengths`, normalised.
        values: The features: (N, F), or the entries that are not zero if they are sparse.
    """

    def __init__(
        self, graph: NodeGraph, features: Features, dtype: torch.dtype = torch.float32
    ) -> None:
        self.adjacency, self.totals = graph.adjacency, graph.totals
        self.strengths, self.shares = graph.strengths.to(dtype), graph.relative_strengths.to(dtype)
        self.weights = self.normalized(self.strengths)
        self._patterns = None
        if isinstance(features, np.ndarray):
            self.values = normalize(torch.from_numpy(features).to(graph.device, dtype))
            return
        self.values = torch.from_numpy(features.data).to(graph.device, dtype)
        places = sp.csr_array(
            (np.arange(features.nnz), features.indices, features.indptr), features.shape
        )
        self._patterns = [_Pattern.of(part, graph.device) for part in (places, places.T.tocsr())]

    def normalized(self, weights: Tensor) -> Tensor:
        """Return (E,) weight / √(the total weight at one end · that at the other)."""
        edges, scale = self.adjacency, self.totals(weights).rsqrt()
        return weights * scale.index_select(0, edges.rows) * scale.index_select(0, edges.neighbors)

    def times(self, values: Tensor, matrix: Tensor) -> Tensor:
        """Return (N, d): the features, with `values` as their entries, times an (F, d) matrix."""
        if self._patterns is None:
            return values @ matrix
        return _SparseProduct.apply(matrix, values, *self._patterns)


@dataclass(frozen=True)
class _Pattern:
    """A CSR matrix whose entries are `values[places]`."""

    ptr: Tensor
    columns: Tensor
    places: Tensor

    @classmethod
    def of(cls, places: sp.csr_array, device: torch.device) -> "_Pattern":
        parts = (places.indptr, places.indices, places.data)
        return cls(*(torch.from_numpy(part).to(device, torch.int64) for part in parts))


class _SparseProduct(torch.autograd.Function):
    """A constant sparse matrix times a dense one. Its gradient is itself, transposed."""

    @staticmethod
    def forward(
        ctx: Any, dense: Tensor, values: Tensor, rows: _Pattern, flipped: _Pattern
    ) -> Tensor:
        ctx.transposed = values, flipped, rows
        return embedding_bag(
            rows.columns,
            dense.detach().contiguous(),
            rows.ptr,
            mode="sum",
            per_sample_weights=values.index_select(0, rows.places),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return _SparseProduct.apply(grad, *ctx.transposed), None, None, None
