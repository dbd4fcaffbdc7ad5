"""The graph network under LMN, which aggregates neighbours with whatever weights it is given."""

import math

import torch
from torch import Tensor, nn

from hyperood.nn.propagation import propagate
from hyperood.nodes.inputs import NetworkInput

KINDS = ("gcnii", "appnp")
# GCNII's α, the share of the first hidden state in each layer, and λ, which fades deeper maps.
_RESTART, _STRENGTH = 0.1, 0.5


class Backbone(nn.Module):
    """GCNII (Chen et al. 2020), or APPNP, which is the same without a map in each layer.

    Args:
        features: The width of the input.
        classes: The number of known classes.
        kind: "gcnii" or "appnp".
        hidden: The width of the hidden states.
        layers: How many times neighbours are aggregated.
    """

    def __init__(
        self, features: int, classes: int, kind: str = "gcnii", hidden: int = 32, layers: int = 8
    ) -> None:
        super().__init__()
        if kind not in KINDS:
            raise ValueError(f"backbone must be one of {', '.join(KINDS)}, not {kind!r}.")
        self.layers, self.hidden = layers, hidden
        self.first, self.last = nn.Linear(features, hidden), nn.Linear(hidden, classes)
        maps = torch.empty(layers if kind == "gcnii" else 0, hidden, hidden)
        self.maps = nn.Parameter(maps.uniform_(-(hidden**-0.5), hidden**-0.5))

    def forward(
        self, inputs: NetworkInput, weights: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return (N, C) logits, given (E,) edge weights. A `generator` turns dropout on."""
        return self.last(_dropout(self.states(inputs, weights, generator), generator))

    def states(
        self, inputs: NetworkInput, weights: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return the (N, hidden) states after the last layer."""
        start = inputs.times(_dropout(inputs.values, generator), self.first.weight.T)
        state = start = _dropout((start + self.first.bias).relu(), generator)
        onward = (1 - _RESTART) * weights
        identity = torch.eye(self.hidden, device=start.device, dtype=start.dtype)
        for layer in range(self.layers):
            state = propagate(state, inputs.adjacency, onward).add(start, alpha=_RESTART)
            if len(self.maps):
                share = math.log(1 + _STRENGTH / (layer + 1))
                state = (state @ identity.lerp(self.maps[layer], share)).relu_()
        return state


def _dropout(x: Tensor, generator: torch.Generator | None) -> Tensor:
    """Drop half of the values. Unlike torch's own, it leaves the global generator alone."""
    if generator is None:
        return x
    return x * torch.empty_like(x).random_(2, generator=generator).mul_(2)
