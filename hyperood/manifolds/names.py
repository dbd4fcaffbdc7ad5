"""Manifolds by name."""

from geoopt import Manifold

from hyperood.manifolds.catalog import rebuild


def as_manifold(manifold: Manifold | str, c: float = 1.0) -> Manifold:
    """Return a manifold as it is, or the one of this name, with curvature −c if it is hyperbolic.

    The names are "poincare", "lorentz", "euclidean" and "sphere".
    """
    return manifold if isinstance(manifold, Manifold) else rebuild({"kind": manifold, "c": c})
