"""LMN's model: a latent variable on each edge says whether its ends are familiar, and mix."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hyperood.nn.gate import EdgeGate
from hyperood.nodes.backbone import Backbone
from hyperood.nodes.inputs import NetworkInput

# Keeps logarithms and degrees finite where the predictor is certain.
_DOUBT = 1e-6


class MixingNetwork(nn.Module):
    """A backbone whose neighbours are weighted by a predictor.

    The predictor gives each edge, self-loops included, a probability q of being in distribution.
    A node's own probability is the weighted mean over its edges. A familiar node's label follows
    the backbone, and any other's is uniform.

    Args:
        backbone: The network, with parameters θ.
        predictor: Maps (N, hidden) states and the adjacency to (E,) probabilities, with
            parameters φ. None leaves the plain backbone.
        prior: The Bernoulli prior of the latent variable. None takes every node as familiar, so
            that the predictor only weighs neighbours.
    """

    center: Tensor
    spread: Tensor

    def __init__(
        self, backbone: Backbone, predictor: nn.Module | None = None, prior: float | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.predictor, self.prior = backbone, predictor, prior
        self.register_buffer("center", torch.zeros(backbone.hidden))
        self.register_buffer("spread", torch.ones(()))

    @classmethod
    def with_gate(cls, backbone: Backbone, prior: float) -> "MixingNetwork":
        """Return LMN: the predictor is an `EdgeGate` that starts at the prior on every edge."""
        if not 0 < prior < 1:
            raise ValueError(f"prior must lie between 0 and 1, not {prior}.")
        gate = EdgeGate(backbone.hidden)
        nn.init.zeros_(gate.logit.weight)
        nn.init.constant_(gate.logit.bias, math.log(prior / (1 - prior)))
        return cls(backbone, gate, prior)

    def forward(self, inputs: NetworkInput) -> tuple[Tensor, Tensor | None]:
        """Return (N, C) logits and the (E,) posterior, without dropout."""
        posterior = self.posterior(inputs)
        return self.backbone(inputs, self.weights(inputs, posterior)), posterior

    def posterior(self, inputs: NetworkInput, rescale: bool = False) -> Tensor | None:
        """Return (E,) the probabilities q, or None without a predictor.

        The predictor reads the standardised states of a pass with all neighbours, as constants.
        `rescale` first measures their mean and spread anew.
        """
        if self.predictor is None:
            return None
        with torch.no_grad():
            states = self.backbone.states(inputs, inputs.weights)
            if rescale:
                self.center = states.mean(0)
                self.spread = states.var(0).mean().sqrt().clamp_min(_DOUBT)
        posterior = self.predictor((states - self.center) / self.spread, inputs.adjacency)
        return posterior.clamp(_DOUBT, 1 - _DOUBT)

    def weights(self, inputs: NetworkInput, posterior: Tensor | None) -> Tensor:
        """Return (E,) the normalised adjacency, once each weight is multiplied by `posterior`."""
        if posterior is None:
            return inputs.weights
        return inputs.normalized(inputs.strengths * posterior)

    def familiarity(self, inputs: NetworkInput, posterior: Tensor | None) -> Tensor:
        """Return (N,) each node's probability of being in distribution."""
        counts = inputs.totals(inputs.shares)
        if posterior is None or self.prior is None:
            return torch.ones_like(counts)
        return inputs.totals(inputs.shares * posterior) / counts

    def loss(
        self,
        inputs: NetworkInput,
        logits: Tensor,
        posterior: Tensor | None,
        nodes: Tensor,
        targets: Tensor,
    ) -> Tensor:
        """Return the negative ELBO: `E_q[−log P(y)]` over `nodes`, plus `KL(q ‖ prior)` over edges.

        Labelled nodes pull their edges' q up, and the prior holds all others back, so q stays low
        where nodes resemble no labelled one. `targets` is (N,), and read only at `nodes`.
        """
        surprise = cross_entropy(logits.index_select(0, nodes), targets[nodes], reduction="none")
        if posterior is None or self.prior is None:
            return surprise.mean()
        familiar = self.familiarity(inputs, posterior).index_select(0, nodes)
        expected = familiar * surprise + (1 - familiar) * math.log(logits.shape[1])
        q, p = posterior, self.prior
        divergence = q * (q / p).log() + (1 - q) * ((1 - q) / (1 - p)).log()
        return expected.mean() + (inputs.shares * divergence).mean() / inputs.shares.mean()

    def scores(self, inputs: NetworkInput, logits: Tensor, posterior: Tensor | None) -> Tensor:
        """Return (N,) the entropy of each node's label, with the latent variable summed out."""
        familiar = self.familiarity(inputs, posterior).double()[:, None]
        chances = familiar * logits.double().softmax(1) + (1 - familiar) / logits.shape[1]
        return torch.special.entr(chances).sum(1)
