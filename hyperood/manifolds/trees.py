"""Trees as points of hyperbolic space, and how near a set of points is to a tree."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from geoopt import Manifold
from torch import Tensor
from torch.nn.functional import normalize

from hyperood.manifolds.catalog import as_points, as_rows, require_finite
from hyperood.manifolds.charts import SATURATION, BallChart, result_dtype
from hyperood.manifolds.classical import Euclidean
from hyperood.manifolds.distances import cdist
from hyperood.manifolds.maps import hyperbolic_chart

_MOST_CHILDREN = 5000  # spreading them takes quadratic time


def embed_tree(
    parents: Sequence[int] | Tensor,
    dim: int,
    manifold: Manifold,
    *,
    reach: float = 4.0,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Place a tree in hyperbolic space by Sarkar's construction, with no training.

    The root is the origin. All edges have one length, and those that meet at a node leave it in
    directions as far apart as `dim` allows. Longer edges make distances truer to the tree's.

    Args:
        parents: The parent of each of n nodes, and −1 for a root. Several roots become the
            children of the origin.
        dim: The dimension, 2 or more.
        manifold: A ball or hyperboloid.
        reach: The length of the path to the deepest node, in units of 1/√c. At most 12 in
            float32, and 24 in float64.
        dtype: The precision of the result.

    Returns:
        Points, (n, dim), or (n, dim + 1) on a hyperboloid.

    Example:
        >>> from hyperood.manifolds import PoincareBall
        >>> points = embed_tree([-1, 0, 0, 1, 1], 2, PoincareBall(), reach=4)
        >>> cdist(points[:1], points[1:3], PoincareBall()).round(decimals=3)
        tensor([[2., 2.]])
    """
    chart, dtype = hyperbolic_chart(manifold), result_dtype(torch.empty(0, dtype=dtype))
    if dim < 2 or not 0 < reach <= 2 * SATURATION[dtype]:
        raise ValueError(
            f"dim must be 2 or more, and reach above 0 and at most {2 * SATURATION[dtype]:g}"
        )
    parents = [int(parent) for parent in parents]
    children, order, depth = _descend(parents)
    ball, generator = BallChart(), torch.Generator().manual_seed(0)
    step = math.tanh(reach / max(depth, 1) / 2)
    points = torch.zeros(len(parents) + 1, dim, dtype=torch.float64)  # the last is the origin
    for node in filter(children.get, order):
        has_parent = node != order[0]
        directions = _turned(_spread(len(children[node]) + has_parent, dim), dim, generator)
        if has_parent:
            # Seen from the node, a mirror brings the first direction onto its parent's.
            back = normalize(ball.add(-points[node], points[parents[node]]), dim=0)
            mirror = normalize(directions[0] - back, dim=0)
            directions = (directions - 2 * (directions @ mirror)[:, None] * mirror)[1:]
        points[children[node]] = ball.add(points[node], step * directions)
    return chart.points(points[:-1] * chart.radius, dtype).detach()


def _descend(parents: list[int]) -> tuple[dict[int, list[int]], list[int], int]:
    """Each node's children, the nodes from the top down, and the depth."""
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(parents):
        if not -1 <= parent < len(parents):
            raise ValueError(f"node {node} has the parent {parent}, which is not a node or -1")
        children.setdefault(parent, []).append(node)
    roots = children.get(-1, [])
    order = [roots[0] if len(roots) == 1 else -1]
    depths = {order[0]: 0}
    for node in order:
        order += children.get(node, [])
        depths.update(dict.fromkeys(children.get(node, []), depths[node] + 1))
    if unreached := set(range(len(parents))) - set(order):
        raise ValueError(f"the parents form a cycle: node {min(unreached)} leads to no root")
    if max(map(len, children.values()), default=0) > _MOST_CHILDREN:
        raise ValueError(f"a node can have at most {_MOST_CHILDREN:,} children")
    return children, order, max(depths.values())


@functools.lru_cache(maxsize=64)
def _spread(count: int, dim: int) -> Tensor:
    """Unit vectors that lie far apart, in no more than `dim` columns."""
    if count == 1:
        return torch.ones(1, 1, dtype=torch.float64)
    if count <= dim + 1:
        corners = torch.eye(count, dtype=torch.float64) - 1 / count
        return normalize(torch.linalg.qr(corners).Q[:, :-1])  # a regular simplex
    if dim == 2:
        angles = torch.arange(count, dtype=torch.float64) * (2 * math.pi / count)
        return torch.stack([angles.cos(), angles.sin()], 1)
    points = normalize(torch.randn(count, dim, generator=torch.Generator().manual_seed(0)))
    for rate in torch.linspace(0.3, 0, 100).tolist():
        gaps = (2 - 2 * points @ points.T).clamp_min_(1e-12).fill_diagonal_(math.inf)
        closest = gaps.amin(1, keepdim=True)
        crowd = (closest / gaps).pow_(4) @ points
        push = normalize(points * (crowd * points).sum(1, keepdim=True) - crowd)
        points = normalize(points + rate * closest.sqrt().mean() * push)
    return normalize(points.double())


def _turned(directions: Tensor, dim: int, generator: torch.Generator) -> Tensor:
    """The directions in a random frame, so that subtrees do not share their axes."""
    frame = torch.randn(dim, directions.shape[1], generator=generator, dtype=torch.float64)
    return directions @ torch.linalg.qr(frame).Q.T


class Hyperbolicity(NamedTuple):
    """Gromov's δ of a set of points.

    Attributes:
        delta: δ, in the units of distance. It is 0 for a tree.
        relative: 2δ / diameter, from 0 for a tree to 1 for a circle.
        gaussian: For plain vectors, `relative` of Gaussian noise with their covariance; else None.
            Noise in many dimensions has a low δ too, so only a value well below this shows a tree.
    """

    delta: float
    relative: float
    gaussian: float | None


@torch.no_grad()
def delta_hyperbolicity(
    x: Any,
    manifold: Manifold | None = None,
    *,
    precomputed: bool = False,
    sample_size: int = 400,
    repeats: int = 8,
    random_state: int = 0,
) -> Hyperbolicity:
    """Estimate how far the distances between points are from those of a tree.

    With Gromov products (x|y) = (d(x, w) + d(y, w) − d(x, y)) / 2 from a base point w,
    δ = max over x, y, z of min((x|z), (z|y)) − (x|y). The result is the mean over random samples,
    each with its own base point. δ at any base point is within a factor of two of δ at any other.

    Args:
        x: Vectors or points, (n, d), with n of 4 or more.
        manifold: The manifold that the points lie on, or None for plain vectors.
        precomputed: Whether x is an (n, n) matrix of distances, such as a graph's hop counts.
        sample_size: The number of points in a sample. Time grows with its cube.
        repeats: The number of samples.
        random_state: The seed of the samples.

    Example:
        >>> star = [[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]]
        >>> delta_hyperbolicity(star, precomputed=True).relative
        0.0
    """
    space = Euclidean() if manifold is None else manifold
    x = as_rows(x, "x") if precomputed else as_points(x, space)
    if min(len(x), sample_size) < 4 or repeats < 1:
        raise ValueError("δ needs at least 4 points, a sample_size of 4 and one repeat")
    if precomputed:
        require_finite(x, "x")
        if manifold is not None or x.shape[1] != len(x) or not x.allclose(x.T, rtol=1e-3):
            raise ValueError("precomputed distances are a symmetric matrix, and take no manifold")
    generator = torch.Generator().manual_seed(random_state)
    found, noise = [], []
    for _ in range(repeats):
        rows = torch.randperm(len(x), generator=generator)[:sample_size]
        sample = x[rows]
        found.append(_delta(sample[:, rows] if precomputed else cdist(sample, sample, space)))
        if manifold is None and not precomputed:
            source = x[torch.randperm(len(x), generator=generator)[: 10 * sample_size]]
            mix = torch.randn(len(rows), len(source), generator=generator).to(x)
            cloud = mix @ (source - source.mean(0))
            noise.append(_delta(cdist(cloud, cloud, space))[1])
    delta, relative = torch.tensor(found, dtype=torch.float64).mean(0).tolist()
    return Hyperbolicity(delta, relative, sum(noise) / repeats if noise else None)


def _delta(distances: Tensor) -> tuple[float, float]:
    """δ from the first point, and its share of half the diameter."""
    products = (distances[:1] + distances[:, :1] - distances) / 2
    through = products.clone()
    for row in products:
        torch.maximum(through, row.minimum(row[:, None]), out=through)
    delta, diameter = float((through - products).max()), float(distances.max())
    return delta, 2 * delta / diameter if diameter else 0.0
