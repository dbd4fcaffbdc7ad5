"""Class prototypes, or a hierarchy of them, on a manifold."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self, cast

import torch
from torch import Tensor, nn

from hyperood.manifolds import Manifold, cdist, embed_tree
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

    @classmethod
    def from_tree(
        cls,
        parents: Mapping[Hashable, Hashable],
        classes: Sequence[Hashable],
        dim: int,
        manifold: Manifold,
        *,
        reach: float = 4.0,
    ) -> Self:
        """One prototype for each class, placed by `embed_tree` so that relatives lie close.

        Call `requires_grad_(False)` on the result to keep them there.

        Args:
            parents: The parent of each node of the class tree. A root is no key, or maps to None.
            classes: The nodes that are classes, in the order of their labels.
            dim: The dimension, 2 or more.
            manifold: A ball or hyperboloid.
            reach: As in `embed_tree`.

        Example:
            >>> from hyperood.manifolds import PoincareBall
            >>> tree = {"cat": "animal", "dog": "animal", "bus": "vehicle"}
            >>> placed = Prototypes.from_tree(tree, ["bus", "cat", "dog"], 4, PoincareBall())
            >>> placed.centers[0].shape
            torch.Size([3, 4])
        """
        nodes = [node for node in dict.fromkeys([*parents, *parents.values()]) if node is not None]
        rows = {node: row for row, node in enumerate(nodes)}
        if missing := [name for name in classes if name not in rows]:
            raise ValueError(f"the class {missing[0]!r} is not in the tree")
        above = [rows.get(parents.get(node), -1) for node in nodes]
        points = embed_tree(above, dim, manifold, reach=reach)
        prototypes = cls(len(classes), dim, manifold, generator=torch.Generator())
        prototypes.assign([points[[rows[name] for name in classes]]])
        return prototypes

    @property
    def centers(self) -> list[Tensor]:
        """The prototypes of each level, (levels[m], coordinates)."""
        return [table() for table in self.tables]

    def forward(self, x: Tensor, level: int = 0) -> Tensor:
        """The distances from points x, (n, d), to the k prototypes of one level, (n, k)."""
        return cdist(x, self.tables[level](), self.manifold)

    def assign(self, centers: Sequence[Tensor]) -> None:
        """Overwrite every level in place, as from `HierarchicalKMeans.cluster_centers_`."""
        if len(centers) != len(self.tables):
            raise ValueError(f"expected centres for {len(self.tables)} levels, not {len(centers)}")
        for table, points in zip(self.tables, centers, strict=True):
            cast(ManifoldEmbedding, table).assign(points)
