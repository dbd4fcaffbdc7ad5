"""Maps onto a manifold from vectors, and between the four models of hyperbolic space."""

import math
from typing import Any

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds.catalog import as_points, as_rows, chart_of, readable, require_finite
from hyperood.manifolds.charts import TINY, BallChart, dot, norm, result_dtype
from hyperood.manifolds.hyperbolic import PoincareBall


def to_manifold(z: Any, manifold: Manifold, clip: float | None = None) -> Tensor:
    """Clip the norm of each vector, then take the exponential map at the origin.

    z lands at distance 2‖z‖ from the origin in every space but the sphere, where it is
    normalised. Hyperbolic maps saturate at √c‖z‖ = 6 in float32 and 12 in float64.

    Args:
        z: Vectors, (..., d). Half precision is raised to float32.
        manifold: Any geoopt manifold. On a generic one, z has the shape of its points.
        clip: The largest norm to keep, or None.

    Returns:
        Points, (..., d), or (..., d + 1) on a hyperboloid.

    Example:
        >>> to_manifold([[0.5, 0.0]], PoincareBall(c=1.0))  # tanh(0.5)
        tensor([[0.4621, 0.0000]], dtype=torch.float64)
    """
    if clip is not None and not clip > 0:
        raise ValueError(f"clip must be positive or None, not {clip}")
    z, chart = z if isinstance(z, Tensor) else as_rows(z, "z"), chart_of(manifold)
    dtype, z = result_dtype(z), z.double()
    axes = _point_axes(manifold)
    if chart is None:
        origin = _origin(z, manifold)
        z = manifold.proju(origin, z)
    length = torch.linalg.vector_norm(z, dim=axes, keepdim=True).clamp_min(TINY)
    if readable(z) and not math.isfinite(length.detach().sum()):
        require_finite(length, "z")
    clipped = length if clip is None else length.clamp_max(clip)
    if chart is None:
        step = z * (2 * clipped / _metric_norm(origin, z, manifold))
        return manifold.expmap(origin, step).to(dtype)
    return chart.exp0(z, length, clipped, dtype)


def to_tangent(x: Any, manifold: Manifold) -> Tensor:
    """The vectors, (n, d), that `to_manifold` takes to the points x.

    Args:
        x: Points, (n, d), or (n, d + 1) on a hyperboloid.
        manifold: Any geoopt manifold.

    Returns:
        Half the logarithmic map at the origin, in the metric's length: ‖z‖ is half the distance.
        On the sphere, the points themselves.
    """
    x, chart = as_points(x, manifold, sync=False), chart_of(manifold)
    if chart is not None:
        return chart.log0(x.double()).to(result_dtype(x))
    origin = _origin(x, manifold)
    u = manifold.logmap(origin, x)
    length = torch.linalg.vector_norm(u, dim=_point_axes(manifold), keepdim=True)
    return u * (_metric_norm(origin, u, manifold) / (2 * length.clamp_min(1e-30)))


def _point_axes(manifold: Manifold) -> tuple[int, ...]:
    return tuple(range(-max(manifold.ndim, 1), 0))


def _origin(x: Tensor, manifold: Manifold) -> Tensor:
    shape = x.shape[-max(manifold.ndim, 1) :]
    return manifold.origin(*shape, dtype=x.dtype, device=x.device).detach().expand_as(x)


def _metric_norm(origin: Tensor, u: Tensor, manifold: Manifold) -> Tensor:
    square = manifold.inner(origin, u, keepdim=True).sum(_point_axes(manifold), keepdim=True)
    return square.clamp_min(1e-30).sqrt()


def hyperbolic_chart(manifold: Manifold) -> BallChart:
    """The chart of a ball or hyperboloid. Any other manifold is refused."""
    chart = chart_of(manifold)
    if not isinstance(chart, BallChart):
        raise ValueError(f"this needs a PoincareBall or Lorentz, not the {manifold}")
    return chart


def _ball_coordinates(x: Any, manifold: Manifold) -> tuple[Tensor, float | Tensor, torch.dtype]:
    chart, x = hyperbolic_chart(manifold), as_points(x, manifold)
    return chart.coordinates(x), chart.radius, result_dtype(x)


def _inside_ball(x: Any, manifold: Manifold) -> tuple[Tensor, BallChart]:
    chart = hyperbolic_chart(manifold)
    c = torch.as_tensor(chart.radius, dtype=torch.float64) ** -2
    return as_points(x, PoincareBall(c=c)), chart


def to_poincare(x: Any, manifold: Manifold) -> Tensor:
    """Points of a ball or hyperboloid in the Poincaré ball of the same curvature, (n, d).

    On a hyperboloid that is p = x[1:] / (1 + √c x[0]).

    Args:
        x: Points, (n, d), or (n, d + 1) on a hyperboloid.
        manifold: A ball or hyperboloid.
    """
    p, radius, dtype = _ball_coordinates(x, manifold)
    return BallChart(radius).points(p, dtype)


def from_poincare(x: Any, manifold: Manifold) -> Tensor:
    """The inverse of `to_poincare`.

    Args:
        x: Poincaré coordinates, (n, d), with norms under 1/√c.
        manifold: A ball or hyperboloid.

    Returns:
        Its points, (n, d), or (n, d + 1) on a hyperboloid.
    """
    x, chart = _inside_ball(x, manifold)
    return chart.points(x.double(), result_dtype(x))


def to_klein(x: Any, manifold: Manifold) -> Tensor:
    """Points of a ball or hyperboloid in the Klein model, 2p / (1 + c‖p‖²), (n, d).

    The Klein model squares the gap to the rim, so it saturates at half the distance.

    Args:
        x: Points, (n, d), or (n, d + 1) on a hyperboloid. Their Poincaré coordinates are p.
        manifold: A ball or hyperboloid.
    """
    p, radius, dtype = _ball_coordinates(x, manifold)
    return BallChart(radius).points(2 * p / (1 + dot(p, p) / radius**2), dtype)


def from_klein(x: Any, manifold: Manifold) -> Tensor:
    """The inverse of `to_klein`: in Poincaré coordinates, x / (1 + √(1 − c‖x‖²)).

    Args:
        x: Klein coordinates, (n, d), with norms under 1/√c.
        manifold: A ball or hyperboloid.

    Returns:
        Its points, (n, d), or (n, d + 1) on a hyperboloid.
    """
    x, chart = _inside_ball(x, manifold)
    return chart.points(x / (1 + (2 / chart.scale(x.double())).sqrt()), result_dtype(x))


def to_half_space(x: Any, manifold: Manifold) -> tuple[Tensor, Tensor]:
    """Map points to the upper half-space: the inverse of `from_half_space`.

    Args:
        x: Points, (n, d), or (n, d + 1) on a hyperboloid.
        manifold: A ball or hyperboloid.

    Returns:
        Positions, (n, d − 1), and heights, (n,).
    """
    p, radius, dtype = _ball_coordinates(x, manifold)
    p = p / radius
    across, up = p[:, :-1], p[:, -1:]
    size = dot(across, across) + (1 - up) ** 2
    return (2 * across / size).to(dtype), ((1 - norm(p) ** 2) / size).squeeze(1).to(dtype)


def from_half_space(x: Any, height: Any, manifold: Manifold) -> Tensor:
    """Map the upper half-space, with metric (dx² + dh²) / (c h²), onto a ball or hyperboloid.

    The map is an isometry, and takes x = 0 at height 1 to the origin.

    Args:
        x: Positions, (n, d). Pass float64 if positions or heights differ from 1 by over 1,000
            times, since such points land near the rim.
        height: Positive heights, (n,).
        manifold: A ball or hyperboloid.

    Returns:
        Points of dimension d + 1.
    """
    chart, x, height = hyperbolic_chart(manifold), as_rows(x, "x"), as_rows(height, "height", 1)
    if len(height) != len(x) or not (height > 0).all():
        raise ValueError(f"height must hold one positive number for each of the {len(x)} rows of x")
    dtype, x, height = result_dtype(x), x.double(), height.double()[:, None]
    square = dot(x, x)
    size = square + (height + 1) ** 2
    require_finite(size, "x or height")
    p = torch.cat([2 * x, square + height**2 - 1], 1) * (chart.radius / size)
    return chart.points(p, dtype)
