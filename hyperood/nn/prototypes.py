"""Class prototypes, or a hierarchy of them, on a manifold."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from hyperood.manifolds import Manifold, cdist
from hyperood.nn.embedding import ManifoldEmbedding


class Prototypes(nn.Module):
    """One or more levels of prototypes, learned by gradient or assigned from clustering.

    Args:
        levels: The number of prototypes, or that number at each level, finest first.
        dim: Their dimension. A hyperboloid stores dim + 1 coordinates.
        manifold: Any geoopt manifold whose points are vectors.
        scale: As in `ManifoldEmbedding`.
        generator: As in `ManifoldEmbedding`.
    """

    def __init__(
        self,
        levels: int | Sequence[int],
        dim: int,
        manifold: Manifold,
        *,
        scale: float = 0.5,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.manifold = manifold
        self.tables = nn.ModuleList(
            ManifoldEmbedding(count, dim, manifold, scale=scale, generator=generator)
            for count in (levels if isinstance(levels, Sequence) else [levels])
        )

    @property
    def centers(self) -> list[Tensor]:
        """The prototypes of each level, (levels[m], coordinates)."""
        return [table() for table in self.tables]

    def forward(self, x: Tensor, level: int = 0) -> Tensor:
        """The distance from each point to each prototype of one level, (n, levels[level])."""
        return cdist(x, self.tables[level](), self.manifold)

    def assign(self, centers: Sequence[Tensor]) -> None:
        """Overwrite every level in place, as from `HierarchicalKMeans.cluster_centers_`."""
        if len(centers) != len(self.tables):
            raise ValueError(f"expected centres for {len(self.tables)} levels, not {len(centers)}")
        for table, points in zip(self.tables, centers, strict=True):
            cast(ManifoldEmbedding, table).assign(points)
