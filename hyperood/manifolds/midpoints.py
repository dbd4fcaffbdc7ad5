"""Weighted midpoints of a set of points, or of each of its segments."""

from typing import Any

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds.catalog import as_points, as_weights, chart_of
from hyperood.manifolds.charts import dot, result_dtype


def midpoint(x: Any, manifold: Manifold, weights: Any = None, segments: Any = None) -> Tensor:
    """The point with the least weighted sum of squared chords to the rows of x.

    In hyperbolic space this is the Einstein midpoint, which minimises Σ w cosh(√c d). It is the
    mean in flat space, the normalised mean on the sphere, and the Fréchet mean elsewhere.

    Args:
        x: Points, (n, d).
        manifold: Any geoopt manifold.
        weights: Non-negative weights, (n,).
        segments: The segment of each point, (n,), numbered from 0 with none left empty.

    Returns:
        One point, (d,), or with `segments` one for each segment, (k, d).

    Example:
        >>> from hyperood.manifolds import PoincareBall
        >>> midpoint(torch.tensor([[0.0], [0.8]]), PoincareBall())
        tensor([0.5000])
    """
    x = as_points(x, manifold)
    if not len(x):
        raise ValueError("a midpoint needs at least one point")
    weights = as_weights(weights, x)
    if segments is None:
        return midpoint(x, manifold, weights, x.new_zeros(len(x), dtype=torch.long))[0]
    segments = torch.as_tensor(segments, device=x.device)
    if segments.shape != weights.shape or segments.is_floating_point() or segments.min() < 0:
        raise ValueError(f"segments must hold one integer from 0 up for each of {len(x)} points")
    segments = segments.long()
    count = min(int(segments.max()), len(x)) + 1  # beyond n segments, one is surely empty

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(count, *values.shape[1:]).index_add(0, segments, values)

    segments = segments.clamp_max(count - 1)
    weight = total(weights)
    if not weight.all():
        raise ValueError(f"segment {int(weight.argmin())} has no point of positive weight")
    shares = (weights / weight[segments]).view(-1, *[1] * (x.ndim - 1))

    chart = chart_of(manifold)
    if chart is None:
        heaviest = shares.flatten().argsort(stable=True)
        places = torch.arange(len(x), device=x.device)
        last = segments.new_zeros(count).scatter_reduce(0, segments[heaviest], places, "amax")
        return _frechet_mean(x, x[heaviest[last]], shares, segments, manifold)
    p, scale = chart.locate(x)
    masses = shares * scale
    mass = total(masses)
    mean = total(masses * p) / mass
    offsets = p - mean[segments]
    spread = total(masses * dot(offsets, offsets))
    return chart.points(chart.center(mean, spread, mass, torch.ones_like(mass)), result_dtype(x))


def _frechet_mean(
    x: Tensor, start: Tensor, shares: Tensor, segments: Tensor, manifold: Manifold
) -> Tensor:
    """Gradient descent on Σ w d², with a step that halves wherever the gradient fails to shrink."""
    # Without projection, steps on a sphere magnify the rounding of float32 points.
    points, center = manifold.projx(x.double()), manifold.projx(start.double())

    def pull(center: Tensor) -> tuple[Tensor, Tensor]:
        logs = shares * manifold.logmap(center[segments], points)
        step = torch.zeros_like(center).index_add(0, segments, logs)
        size = manifold.inner(center, step, keepdim=True).flatten(1).sum(1)
        return step, size.detach().view(-1, *shares.shape[1:])

    step, size = pull(center)
    rate, goal = torch.ones_like(size), size * 1e-20
    for _ in range(200):
        moved = manifold.projx(manifold.expmap(center, rate * step))
        new_step, new_size = pull(moved)
        better = new_size < size
        rate = torch.where(new_size < size * (1 - rate / 2), rate, rate / 2)
        center, step = moved.where(better, center), new_step.where(better, step)
        size = new_size.where(better, size)
        if ((size <= goal) | (rate < 1e-3)).all():
            break
    return center.to(result_dtype(x))
