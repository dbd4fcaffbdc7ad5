"""HGOOD-D's training objective, and what it remembers from the previous epoch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hyperood.cluster import HierarchicalKMeans
from hyperood.encoders.hgood.batches import Batch
from hyperood.encoders.hgood.settings import HGOODSettings
from hyperood.losses import adaptive_weights, bottleneck_loss, hierarchical_loss, info_nce
from hyperood.manifolds import Manifold
from hyperood.nn import ManifoldEmbedding, Prototypes

# Each epoch's k-means goes on from the last one's centres, so a few iterations keep up.
_LLOYD_STEPS = 3


class Objective(nn.Module):
    """Eq. 22 with the drop penalty. It learns nothing by gradient, and changes only in place.

    Attributes:
        embeddings: For each view, every training graph's latest point.
        prototypes: For each view, the hierarchy of those points; empty in a model without any.
        losses: (2, n) every training graph's latest instance loss and prototype loss.
        weights: (2,) the adaptive weights of those two terms.
    """

    losses: Tensor
    weights: Tensor

    def __init__(self, settings: HGOODSettings, manifold: Manifold, count: int, seed: int) -> None:
        super().__init__()
        self.manifold, self.temperature = manifold, settings.temperature
        self.alpha = settings.alpha if settings.adaptive else 0
        self.beta, self.drop_penalty = settings.beta, settings.drop_penalty
        levels = [min(size, count) for size in settings.levels if settings.prototypes]
        dimension = settings.dimension
        self.trees = [
            HierarchicalKMeans(
                levels, manifold=manifold, max_iter=_LLOYD_STEPS, warm_start=True, random_state=seed
            )
            for _ in range(2 if levels else 0)
        ]
        self.embeddings = [ManifoldEmbedding(count, dimension, manifold) for _ in self.trees]
        self.prototypes = [Prototypes(levels, dimension, manifold) for _ in self.trees]
        self.tables = nn.ModuleList([*self.embeddings, *self.prototypes]).requires_grad_(False)
        self.register_buffer("losses", torch.zeros(2, count))
        self.register_buffer("weights", torch.ones(2))

    @property
    def hierarchies(self) -> list[list[Tensor]]:
        """For each view, the prototypes of each level."""
        return [prototypes.centers for prototypes in self.prototypes]

    def remember(self, points: Tensor, rows: Tensor) -> None:
        """Keep the (2, G, d) points of the training graphs at `rows`."""
        for table, view in zip(self.embeddings, points.detach(), strict=False):
            table.weight.index_copy_(0, rows, view)

    def refresh(self) -> None:
        """Between epochs, cluster the remembered points (Eq. 17 and 18) and weigh the terms."""
        stages = zip(self.trees, self.embeddings, self.prototypes, strict=True)
        for tree, table, prototypes in stages:
            # On the CPU, since each iteration of k-means would have to wait for a GPU.
            prototypes.assign(tree.fit(table.weight.detach().cpu()).cluster_centers_)
        if self.losses.any():
            self.weights.copy_(adaptive_weights(self.losses, self.alpha))

    def forward(self, batch: Batch, points: Tensor, kept: Tensor | None) -> Tensor:
        """Return the loss of a batch, from `HGOODNetwork.embed` and the subgraph's edge weights."""
        other, part, *whole = points
        manifold, temperature = self.manifold, self.temperature
        if whole:
            instance, excess = bottleneck_loss(part, other, whole[0], manifold, temperature)
            loss = self.beta * excess.mean()
        else:
            instance, loss = info_nce(part, other, manifold, temperature), points.new_zeros(())
        if kept is not None:
            loss = loss + self.drop_penalty * batch.edge_mean(1 - kept)
        terms = torch.stack(
            [instance, prototype_term(other, part, self.hierarchies, manifold, temperature)]
        )
        self.losses.index_copy_(1, batch.rows, terms.detach())
        self.remember(points, batch.rows)
        return loss + self.weights @ terms.mean(1)


def prototype_term(
    other: Tensor,
    part: Tensor,
    hierarchies: Sequence[Sequence[Tensor]],
    manifold: Manifold,
    temperature: float,
) -> Tensor:
    """Return (G,) the losses of Eq. 20, or zeros for a model without prototypes."""
    if not hierarchies:
        return part.new_zeros(len(part))
    return hierarchical_loss(other, part, hierarchies[0], hierarchies[1], manifold, temperature)
