"""A learned weight for each undirected edge, from the states of its two ends."""

import torch
from torch import Tensor, nn

from hyperood.nn.propagation import Adjacency, edge_ends


class EdgeGate(nn.Module):
    """The relaxed Bernoulli edge gate of HGOOD-D (Eq. 5 and 6).

    A two-layer perceptron reads both ends of an edge, and the mean of its two readings is the
    logit ω. The weight is `sigmoid((ω + logit(u)) / temperature)`, with uniform noise u while
    learning a discrete subgraph and without it otherwise.

    Args:
        width: The width of the node states.
        hidden: The width of the perceptron's hidden layer.
        temperature: Lower values push the weights towards 0 and 1.
    """

    def __init__(self, width: int, hidden: int = 16, temperature: float = 1.0) -> None:
        super().__init__()
        # A linear map of two concatenated ends is a sum of two maps, each applied once a node.
        self.near = nn.Linear(width, hidden)
        self.far = nn.Linear(width, hidden, bias=False)
        self.logit = nn.Linear(hidden, 1)
        self.temperature = temperature

    def forward(self, states: Tensor, adjacency: Adjacency, noise: Tensor | None = None) -> Tensor:
        """Weigh the edges.

        Args:
            states: (N, width) node states.
            adjacency: The graph, with E directed edges.
            noise: (E,) uniform numbers in [0, 1), or None for the noiseless weights.

        Returns:
            (E,) weights between 0 and 1, the same in both directions of an edge.
        """
        hidden = edge_ends(self.near(states), self.far(states), adjacency).relu_()
        logit = self.logit(hidden).squeeze(1)
        logit = (logit + logit.index_select(0, adjacency.reverse)) / 2
        if noise is not None:
            upward = adjacency.rows < adjacency.neighbors
            logit = logit + torch.where(upward, noise, noise[adjacency.reverse]).logit(1e-4)
        return (logit / self.temperature).sigmoid()
