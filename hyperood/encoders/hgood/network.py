"""HGOOD-D's three GINs, from a batch of graphs to points on a manifold."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from hyperood.encoders.hgood.batches import Batch
from hyperood.encoders.hgood.settings import HGOODSettings
from hyperood.manifolds import Manifold, to_manifold
from hyperood.nn.gate import EdgeGate
from hyperood.nn.gin import GIN

# The gate starts by keeping about 95% of the edges, so early subgraphs are not mere noise.
_FIRST_LOGIT = 3.0
# Normalised states average 0, so their sums lose a graph's size. This shift gives it back.
_READOUT_SHIFT = 2


@dataclass(frozen=True)
class Hidden:
    """What the GINs make of a batch.

    Attributes:
        features: (N, layers * width) node states of the feature view, on the bottleneck subgraph.
        structure: (N, layers * width) node states of the structure view, on the whole graph.
        kept: (E,) the subgraph's edge weights, or None without an extractor.
    """

    features: Tensor
    structure: Tensor
    kept: Tensor | None


class HGOODNetwork(nn.Module):
    """The bottleneck extractor, a GIN for each view, and their projection heads."""

    def __init__(
        self, settings: HGOODSettings, manifold: Manifold, inputs: tuple[int, int]
    ) -> None:
        super().__init__()
        width, layers, dimension = settings.width, settings.layers, settings.dimension
        self.feature_gin, self.structure_gin = (GIN(size, width, layers) for size in inputs)
        self.feature_head, self.structure_head = (
            nn.Sequential(
                nn.Linear(layers * width, dimension, bias=False),
                # As in `GIN`, evaluation uses the moments of the last training call.
                nn.BatchNorm1d(dimension, momentum=1.0),
                nn.ReLU(),
                nn.Linear(dimension, dimension),
            )
            for _ in inputs
        )
        self.extractor = GIN(inputs[0], width, layers) if settings.subgraph else None
        self.gate = EdgeGate(width, width, settings.gate_temperature) if settings.subgraph else None
        if self.gate is not None:
            nn.init.constant_(self.gate.logit.bias, _FIRST_LOGIT)
        # Outside the module tree: a model file stores the manifold once, by its description.
        self.lift = partial(to_manifold, manifold=manifold, clip=settings.clip)

    def forward(self, batch: Batch, noise: Tensor | None = None) -> Hidden:
        """Run the extractor and both views. `noise` (E,) makes the subgraph a random draw."""
        kept = self.extract(batch, noise)
        return Hidden(
            self.feature_gin(batch.features, batch.adjacency, kept, batch.real),
            self.structure_gin(batch.structure, batch.adjacency, None, batch.real),
            kept,
        )

    def extract(self, batch: Batch, noise: Tensor | None = None) -> Tensor | None:
        """Return (E,) the weight of each edge in the bottleneck subgraph (Eq. 5 and 6)."""
        if self.extractor is None or self.gate is None:
            return None
        states = self.extractor(batch.features, batch.adjacency, None, batch.real)
        return self.gate(states[:, -self.gate.near.in_features :], batch.adjacency, noise)

    def embed(self, batch: Batch, hidden: Hidden, whole: bool = False) -> Tensor:
        """Pool, project, clip and map to the manifold (Eq. 11, 14 and 15).

        Returns:
            (2, G, d) points of the structure view and of the subgraphs. With `whole`, a third
            set follows: the feature view of the whole graphs.
        """
        states = [hidden.features]
        if whole:
            states.append(self.feature_gin(batch.features, batch.adjacency, None, batch.real))
        shift = _READOUT_SHIFT * batch.node_ptr.diff()[: len(batch.rows), None]
        structure, *sums = (batch.pool(x) + shift for x in (hidden.structure, *states))
        vectors = torch.cat([self.structure_head(structure), self.feature_head(torch.cat(sums))])
        return self.lift(vectors).unflatten(0, (1 + len(sums), len(batch.rows)))
