"""Multinomial logistic regression in hyperbolic space."""

import torch
from torch import Tensor, nn

from hyperood.manifolds import Manifold, as_points
from hyperood.manifolds.charts import TINY, result_dtype
from hyperood.manifolds.maps import hyperbolic_chart


class HyperbolicLogisticRegression(nn.Module):
    """One hyperplane for each class: the hyperbolic form of a last `nn.Linear` layer.

    The logit of class k is 2‖wₖ‖ times the signed distance to its hyperplane (Ganea et al. 2018).
    As in Shimizu et al. (2021), the hyperplane crosses the ray along wₖ at a right angle, at
    distance 2rₖ from the origin. So the parameters are plain, and any optimiser trains them.

    Args:
        dim: The dimension of the points. A hyperboloid stores dim + 1 coordinates.
        classes: The number of classes.
        manifold: A ball or hyperboloid.
        generator: The source of the first weights, or None for torch's global one.

    Attributes:
        weight: The normals w, (classes, dim).
        offset: The offsets r, (classes,).

    Example:
        >>> from hyperood.manifolds import PoincareBall, to_manifold
        >>> ball = PoincareBall(c=1.0)
        >>> HyperbolicLogisticRegression(8, 3, ball)(to_manifold(torch.randn(5, 8), ball)).shape
        torch.Size([5, 3])
    """

    def __init__(
        self,
        dim: int,
        classes: int,
        manifold: Manifold,
        *,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if dim < 1 or classes < 1:
            raise ValueError(f"dim and classes must be positive, not {dim} and {classes}")
        hyperbolic_chart(manifold)
        self.manifold = manifold
        self.weight = nn.Parameter(torch.randn(classes, dim, generator=generator) / (2 * dim**0.5))
        self.offset = nn.Parameter(torch.zeros(classes))

    def forward(self, x: Tensor) -> Tensor:
        """The logits, (..., classes), of points, (..., coordinates)."""
        as_points(x.reshape(-1, x.shape[-1]), self.manifold, sync=False)
        chart, weight = hyperbolic_chart(self.manifold), self.weight.double()
        p, scale = chart.locate(x)
        if p.shape[-1] != weight.shape[1]:
            raise ValueError(f"expected points of dimension {weight.shape[1]}, not {p.shape[-1]}")
        length = torch.linalg.vector_norm(weight, dim=1).clamp_min(TINY)
        angle = 2 * self.offset.double() / chart.radius
        along = scale * (p @ weight.T) / (length * chart.radius)
        signed = chart.radius * (along * angle.cosh() - (scale - 1) * angle.sinh()).asinh()
        return (2 * length * signed).to(result_dtype(x))
