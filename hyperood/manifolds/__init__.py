"""Manifolds of constant curvature, and exact operations on any geoopt manifold."""

import warnings

with warnings.catch_warnings():
    # geoopt decorates its functions with torch.jit.script, which warns once for each.
    warnings.filterwarnings("ignore", message=".*torch.jit.script")
    from geoopt import Manifold, ManifoldParameter

from hyperood.manifolds.catalog import as_points, describe, rebuild
from hyperood.manifolds.classical import Euclidean, Sphere
from hyperood.manifolds.distances import cdist, distance, squared_chord
from hyperood.manifolds.hyperbolic import Lorentz, PoincareBall
from hyperood.manifolds.maps import (
    from_half_space,
    from_klein,
    from_poincare,
    to_half_space,
    to_klein,
    to_manifold,
    to_poincare,
    to_tangent,
)
from hyperood.manifolds.midpoints import midpoint
from hyperood.manifolds.neighbors import NeighborIndex, nearest
from hyperood.manifolds.trees import Hyperbolicity, delta_hyperbolicity, embed_tree

__all__ = [
    "Euclidean",
    "Hyperbolicity",
    "Lorentz",
    "Manifold",
    "ManifoldParameter",
    "NeighborIndex",
    "PoincareBall",
    "Sphere",
    "as_points",
    "cdist",
    "delta_hyperbolicity",
    "describe",
    "distance",
    "embed_tree",
    "from_half_space",
    "from_klein",
    "from_poincare",
    "midpoint",
    "nearest",
    "rebuild",
    "squared_chord",
    "to_half_space",
    "to_klein",
    "to_manifold",
    "to_poincare",
    "to_tangent",
]
