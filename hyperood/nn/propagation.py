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

    @cached_property
    def looped(self) -> tuple["Adjacency", Tensor]:
        """The same graph with a self-loop first among each node's edges, and (E,) the old ones."""
        nodes = torch.arange(len(self.edge_ptr), device=self.edge_ptr.device)
        edge_ptr = self.edge_ptr + nodes
        places = torch.arange(len(self.rows), device=nodes.device) + self.rows + 1
        rows = torch.repeat_interleave(edge_ptr.diff(), output_size=len(places) + len(nodes) - 1)
        looped = Adjacency(edge_ptr, rows.scatter(0, places, self.neighbors))
        reverse = torch.arange(len(rows), device=nodes.device)
        vars(looped).update(rows=rows, reverse=reverse.scatter_(0, places, places[self.reverse]))
        return looped, places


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


def propagate_with_self(x: Tensor, adjacency: Adjacency, weight: Tensor | None = None) -> Tensor:
    """Return `x + propagate(x, adjacency, weight)`, as one sum that starts from x."""
    looped, places = adjacency.looped
    if weight is not None:
        weight = weight.new_ones(len(looped.neighbors)).scatter(0, places, weight)
    return propagate(x, looped, weight)


def pool(x: Tensor, ptr: Tensor, groups: Tensor) -> Tensor:
    """Sum consecutive rows, in a fixed order on every device.

    Args:
        x: (N, d) values.
        ptr: (G + 1,) the boundaries of the groups, from 0 to N.
        groups: (N,) the group of each row.

    Returns:
        (G, d) sums.
    """
    return _Pool.apply(x, ptr, groups)


def edge_ends(near: Tensor, far: Tensor, adjacency: Adjacency) -> Tensor:
    """Return (E, d): `near[v] + far[u]` for each edge from v to u, given two (N, d) matrices."""
    return _EdgeEnds.apply(near, far, adjacency)


def _sum_ranges(x: Tensor, members: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    # Detached inputs take torch's faster, forward-only kernel.
    weight = None if weight is None else weight.detach().contiguous()
    x = x.detach().contiguous()
    return embedding_bag(
        members, x, ptr, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


class _Pool(torch.autograd.Function):
    """`pool`. Unlike `index_add`, it needs no atomic additions, whose order varies on a GPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, ptr: Tensor, groups: Tensor) -> Tensor:
        ctx.groups = groups
        return _sum_ranges(x, torch.arange(len(x), device=x.device), ptr)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad.contiguous().index_select(0, ctx.groups), None, None


class _EdgeEnds(torch.autograd.Function):
    """`edge_ends`, whose gradients pool over each node's edges."""

    @staticmethod
    def forward(ctx: Any, near: Tensor, far: Tensor, adjacency: Adjacency) -> Tensor:
        ctx.adjacency = adjacency
        return near.index_select(0, adjacency.rows).add_(far.index_select(0, adjacency.neighbors))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        ptr, rows, reverse = ctx.adjacency.edge_ptr, ctx.adjacency.rows, ctx.adjacency.reverse
        return pool(grad, ptr, rows), pool(grad.index_select(0, reverse), ptr, rows), None


class _NeighborSum(torch.autograd.Function):
    """A sparse product. Its gradients are itself, transposed, and `_EdgeDot`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, adjacency: Adjacency) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(x, weight)
        return _sum_ranges(x, adjacency.neighbors, adjacency.edge_ptr, weight)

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
