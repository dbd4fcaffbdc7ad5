"""Weighted sums over neighbours, differentiable any number of times in values and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

# Per-edge products are formed this many numbers at a time, so that they stay in the cache.
_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The CSR pattern of an undirected graph with N nodes and E directed edges.

    Each edge is stored in both directions, and each node's neighbours ascend. Self-loops are
    allowed. `Graphs.edge_ptr` and `Graphs.neighbors` have this form.

    Attributes:
        edge_ptr: (N + 1,) int64. Node v has edges `edge_ptr[v]` to `edge_ptr[v + 1]`.
        neighbors: (E,) int64, the node at the far end of each edge.
    """

    edge_ptr: Tensor
    neighbors: Tensor

    @cached_property
    def rows(self) -> Tensor:
        """(E,) the node at the near end of each edge."""
        return torch.repeat_interleave(self.edge_ptr.diff(), output_size=len(self.neighbors))

    @cached_property
    def reverse(self) -> Tensor:
        """(E,) the position of each edge's opposite."""
        return self.neighbors.argsort(stable=True)


def propagate(x: Tensor, adjacency: Adjacency, weight: Tensor | None = None) -> Tensor:
    """Return `out[v] = Σ weight[e] · x[u]` over the edges e from v to its neighbours u.

    Args:
        x: (N, d) node values.
        adjacency: The graph.
        weight: (E,) in the dtype of `x`; the two directions of an edge may differ. None means 1.

    Returns:
        (N, d) sums, in a fixed order on every device.
    """
    return _NeighborSum.apply(x, weight, adjacency)


class _NeighborSum(torch.autograd.Function):
    """A sparse product. Its gradients are itself, transposed, and `_EdgeDot`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, adjacency: Adjacency) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(x, weight)
        return embedding_bag(
            adjacency.neighbors,
            x.detach().contiguous(),  # detached inputs take torch's forward-only kernel
            adjacency.edge_ptr,
            mode="sum",
            per_sample_weights=None if weight is None else weight.detach().contiguous(),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x, weight), adjacency = ctx.saved_tensors, ctx.adjacency
        grad_x = grad_weight = None
        if ctx.needs_input_grad[0]:
            grad_x = propagate(
                grad, adjacency, None if weight is None else weight[adjacency.reverse]
            )
        if ctx.needs_input_grad[1]:
            grad_weight = _EdgeDot.apply(grad, x, adjacency)
        return grad_x, grad_weight, None


class _EdgeDot(torch.autograd.Function):
    """`near[v] · far[u]` for each edge from v to u. Its gradients are `_NeighborSum`s."""

    @staticmethod
    def forward(ctx: Any, near: Tensor, far: Tensor, adjacency: Adjacency) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(near, far)
        step = max(1, _CHUNK // near.shape[1] if near.is_cpu else len(adjacency.rows))
        ends = zip(adjacency.rows.split(step), adjacency.neighbors.split(step), strict=True)
        return torch.cat(
            [(near.index_select(0, v) * far.index_select(0, u)).sum(1) for v, u in ends]
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (near, far), adjacency = ctx.saved_tensors, ctx.adjacency
        transposed = grad[adjacency.reverse]
        return propagate(far, adjacency, grad), propagate(near, adjacency, transposed), None
