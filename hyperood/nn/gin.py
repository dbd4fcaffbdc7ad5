"""A graph isomorphism network with edge weights."""

import torch
from torch import Tensor, nn

from hyperood.nn.propagation import Adjacency, propagate_with_self

_EPSILON = 1e-5
# Far outside the training range, states would otherwise grow with each layer until they overflow.
_LARGEST_STATE = 1e6


class GIN(nn.Module):
    """Layers of `h ← BatchNorm(ReLU(MLP(h + Σ weight · h[neighbour])))` (Xu et al., 2019).

    In training mode each call normalises by the moments of its own nodes and keeps them;
    evaluation uses the last ones kept. So end training with one call on a large sample.

    Args:
        inputs: The width of the node features.
        width: The width of every layer.
        layers: The number of layers.
    """

    moments: Tensor

    def __init__(self, inputs: int, width: int = 16, layers: int = 5) -> None:
        super().__init__()
        # Stacked, so that the optimiser sees three tensors. Each layer has two matrices, and four
        # vectors: their two biases, and the normalisation's gain and shift.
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
        matrices, vectors = (self.first, *self.matrices), self.vectors.flatten(0, 1).unbind()
        states = []
        for layer in range(len(self.vectors)):
            inner_bias, outer_bias, gain, shift = vectors[4 * layer : 4 * layer + 4]
            x = propagate_with_self(x @ matrices[2 * layer], adjacency, weight)
            x = (x + inner_bias).relu_() @ matrices[2 * layer + 1]
            x = x.add_(outer_bias).relu_()
            x = self._normalize(x, layer, gain, shift, real)
            states.append(x)
        return torch.cat(states, 1)

    def _normalize(
        self, x: Tensor, layer: int, gain: Tensor, shift: Tensor, real: Tensor | None
    ) -> Tensor:
        if not self.training:
            mean, variance = self.moments[layer]
            scale = gain * (variance.double() + _EPSILON).rsqrt().to(x.dtype)
            return torch.addcmul(shift, x - mean, scale).clamp(-_LARGEST_STATE, _LARGEST_STATE)
        if real is None:  # torch's own kernel is faster, but knows nothing of padding
            x, mean, scale = torch.native_batch_norm(x, gain, shift, None, None, True, 0, _EPSILON)
            variance = (scale**-2 - _EPSILON).clamp_(min=0)
        else:
            share = (real / real.sum())[:, None]
            mean = (share * x).sum(0)
            x = x - mean
            variance = (share * x * x).sum(0)
            x = torch.addcmul(shift, x, gain * (variance + _EPSILON).rsqrt())
        self.moments[layer] = torch.stack([mean, variance]).detach()
        return x
