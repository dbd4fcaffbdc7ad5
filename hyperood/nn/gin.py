"""A graph isomorphism network with edge weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hyperood.nn import gin_kernels
from hyperood.nn.lanes import LANES
from hyperood.nn.propagation import Adjacency, propagate


class GIN(nn.Module):
    """Layers of `h ← BatchNorm(ReLU(MLP(h + Σ weight · h[neighbour])))` (Xu et al., 2019).

    In training mode each call normalises by the moments of its own nodes and keeps them;
    evaluation uses the last ones kept. So end training with one call on a large sample.

    On the CPU, float32 networks whose width is a multiple of 16 run as one compiled kernel.

    Args:
        inputs: The width of the node features.
        width: The width of every layer.
        layers: The number of layers.
    """

    moments: Tensor

    def __init__(self, inputs: int, width: int = 16, layers: int = 5) -> None:
        super().__init__()
        # Stacked, as `gin_kernels` describes, so that the optimiser sees three tensors.
        self.first = nn.Parameter(torch.empty(inputs, width).uniform_(-1, 1) / inputs**0.5)
        matrices = torch.empty(2 * layers - 1, width, width).uniform_(-1, 1)
        self.matrices = nn.Parameter(matrices / width**0.5)
        vectors = torch.empty(layers, 4, width).uniform_(-1, 1) / width**0.5
        vectors[:, 2], vectors[:, 3] = 1, 0
        self.vectors = nn.Parameter(vectors)
        self.register_buffer("moments", torch.tensor([[0.0], [1.0]]).repeat(layers, 1, width))

    def forward(
        self,
        x: Tensor,
        adjacency: Adjacency,
        weight: Tensor | None = None,
        real: Tensor | None = None,
    ) -> Tensor:
        """Return every layer's node states.

        Args:
            x: (N, inputs) node features.
            adjacency: The graph, with E directed edges.
            weight: (E,) edge weights. None means 1.
            real: (N,) 1 for nodes and 0 for padding, which the moments leave out.

        Returns:
            (N, layers * width) states, the first layer's first.
        """
        edges = len(adjacency.neighbors)
        if x.shape != (len(adjacency.edge_ptr) - 1, len(self.first)):
            raise ValueError(f"x needs {len(self.first)} features a node, but is {tuple(x.shape)}")
        if weight is not None and weight.shape != (edges,):
            raise ValueError(f"there are {edges} edges, but weight is {tuple(weight.shape)}")
        given = [x, self.first] if weight is None else [x, self.first, weight]
        fits = self.first.shape[1] % LANES == 0 and all(
            tensor.is_cpu and tensor.dtype == torch.float32 for tensor in given
        )
        # The kernel differentiates only a training step, and not in the features.
        differentiates = not torch.is_grad_enabled() or (self.training and not x.requires_grad)
        if not (fits and differentiates and real is None):
            return self._compose(x, adjacency, weight, real)
        weight = x.new_ones(edges) if weight is None else weight.contiguous()
        parameters = self.first, self.matrices, self.vectors
        taped = torch.is_grad_enabled()
        return _Fused.apply(self, taped, x.contiguous(), adjacency, weight, *parameters).flatten(1)

    def _compose(
        self, x: Tensor, adjacency: Adjacency, weight: Tensor | None, real: Tensor | None
    ) -> Tensor:
        """The same network from torch operations, for any device."""
        real = x.new_ones(len(x)) if real is None else real
        share = (real / real.sum())[:, None]
        matrices, vectors = (self.first, *self.matrices), self.vectors.flatten(0, 1).unbind()
        states, moments = [], []
        for layer in range(len(self.vectors)):
            inner_bias, outer_bias, gain, shift = vectors[4 * layer : 4 * layer + 4]
            x = x @ matrices[2 * layer]
            x = (x + propagate(x, adjacency, weight) + inner_bias).relu()
            x = torch.addmm(outer_bias, x, matrices[2 * layer + 1]).relu()
            mean = (share * x).sum(0) if self.training else self.moments[layer, 0]
            x = x - mean
            variance = (share * x * x).sum(0) if self.training else self.moments[layer, 1]
            x = torch.addcmul(shift, x, gain * (variance + gin_kernels.EPSILON).rsqrt())
            if not self.training:
                x = x.clamp(-gin_kernels.LARGEST_STATE, gin_kernels.LARGEST_STATE)
            states.append(x)
            moments += [mean.detach(), variance.detach()]
        if self.training:
            self.moments.copy_(torch.stack(moments).view_as(self.moments))
        return torch.cat(states, 1)


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.numpy(force=True) for tensor in tensors]


class _Fused(torch.autograd.Function):
    """`gin_kernels` as a step of autograd. Torch allocates, since it aligns to cache lines."""

    @staticmethod
    def forward(
        ctx: Any, gin: GIN, taped: bool, x: Tensor, adjacency: Adjacency, *learned: Tensor
    ) -> Tensor:
        layers, _, width = gin.vectors.shape
        tape = x.new_empty(layers if taped else 1, 2, len(x), width)
        states, scratch = x.new_empty(len(x), layers, width), x.new_empty(len(x), width)
        graph = x, adjacency.edge_ptr, adjacency.neighbors
        arrays = _arrays(*graph, *learned, gin.moments, tape, states, scratch)
        gin_kernels.forward(gin.training, *arrays)
        ctx.adjacency = adjacency
        ctx.save_for_backward(x, *learned, gin.moments.clone(), tape, states)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, *saved), adjacency = ctx.saved_tensors, ctx.adjacency
        weighted, grads = ctx.needs_input_grad[4], [torch.empty_like(p) for p in saved[:3]]
        grad_weight = x.new_empty(len(weight) if weighted else 0)
        work = x.new_empty(3, len(x), grad.shape[2])
        opposite = weight.index_select(0, adjacency.reverse)
        inputs = x, adjacency.edge_ptr, adjacency.neighbors, opposite, *saved, grad.contiguous()
        gin_kernels.backward(*_arrays(*inputs, work, grad_weight, *grads))
        return None, None, None, None, grad_weight if weighted else None, *grads
