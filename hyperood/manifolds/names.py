"""Manifolds by name, and copies that a fitted model can keep."""

from copy import deepcopy
from math import isclose

from geoopt import Manifold

from hyperood.manifolds.catalog import chart_of, describe, rebuild


def as_manifold(manifold: Manifold | str, c: float = 1.0) -> Manifold:
    """Return a manifold as it is, or the one of this name, with curvature −c if it is hyperbolic.

    The names are "poincare", "lorentz", "euclidean" and "sphere".
    """
    return manifold if isinstance(manifold, Manifold) else rebuild({"kind": manifold, "c": c})


def frozen(manifold: Manifold) -> Manifold:
    """Return a manifold whose curvature no optimiser can move: itself, or a copy."""
    if next(manifold.parameters(), None) is None:
        return manifold
    if chart_of(manifold) is not None:
        return rebuild(describe(manifold))
    return deepcopy(manifold).requires_grad_(False)


def check_same(given: Manifold, fitted: Manifold) -> None:
    """Refuse points of another space than a model's. A learnable curvature may have moved since."""
    if chart_of(given) is None or chart_of(fitted) is None:
        return
    new, old = describe(given), describe(fitted)
    learnable = any(parameter.requires_grad for parameter in given.parameters())
    if new["kind"] != old["kind"] or not (learnable or isclose(new["c"], old["c"], rel_tol=1e-5)):
        raise ValueError(f"These points lie on {new}, and the model was fitted on {old}.")
