"""A table of points on a manifold."""

import torch
from torch import Tensor, nn

from hyperood.manifolds import Manifold, ManifoldParameter, as_points, to_manifold


class ManifoldEmbedding(nn.Module):
    """`torch.nn.Embedding` on a manifold. Train it with one of geoopt's optimisers.

    Args:
        count: The number of points.
        dim: Their dimension. A hyperboloid stores dim + 1 coordinates.
        manifold: Any geoopt manifold whose points are vectors.
        scale: The typical norm of the vectors that `to_manifold` turns into the first points.
        generator: The source of those vectors, or None for torch's global one.

    Attributes:
        weight: The points, a `ManifoldParameter` of shape (count, coordinates).

    Example:
        >>> from hyperood.manifolds import Lorentz
        >>> ManifoldEmbedding(100, 8, Lorentz())(torch.tensor([3, 5])).shape
        torch.Size([2, 9])
    """

    def __init__(
        self,
        count: int,
        dim: int,
        manifold: Manifold,
        *,
        scale: float = 0.01,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if count < 1 or dim < 1:
            raise ValueError(f"count and dim must be positive, not {count} and {dim}")
        self.manifold = manifold
        vectors = torch.randn(count, dim, generator=generator) * (scale / dim**0.5)
        self.weight = ManifoldParameter(to_manifold(vectors, manifold).detach(), manifold=manifold)

    def forward(self, indices: Tensor | None = None) -> Tensor:
        """The points at `indices`, (..., coordinates), or all of them."""
        points = self.weight if indices is None else nn.functional.embedding(indices, self.weight)
        if any(parameter.requires_grad for parameter in self.manifold.parameters()):
            return self.manifold.projx(points)  # a step in the curvature moves the surface
        return points

    @torch.no_grad()
    def assign(self, points: Tensor, indices: Tensor | None = None) -> None:
        """Overwrite the points at `indices`, or all of them, in place and without a gradient."""
        points = as_points(points, self.manifold, "points", sync=False)
        shape = (len(self.weight if indices is None else indices), self.weight.shape[1])
        if points.shape != shape:
            raise ValueError(f"expected points of shape {shape}, not {tuple(points.shape)}")
        self.weight[slice(None) if indices is None else indices] = points.to(self.weight)
