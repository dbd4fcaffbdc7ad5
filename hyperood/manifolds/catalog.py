"""The one place that asks which manifold it has, and the checks of points against it."""

from collections.abc import Callable, Mapping
from typing import Any

import geoopt
import numpy as np
import torch
from torch import Tensor

from hyperood.manifolds.charts import BallChart, Chart, LorentzChart, SphereChart
from hyperood.manifolds.classical import Euclidean, Sphere
from hyperood.manifolds.hyperbolic import Lorentz, PoincareBall

_KINDS: dict[str, tuple[type[Chart], Callable[[float], geoopt.Manifold]]] = {
    "poincare": (BallChart, lambda c: PoincareBall(c=c)),
    "lorentz": (LorentzChart, lambda c: Lorentz(c=c)),
    "euclidean": (Chart, lambda c: Euclidean()),
    "sphere": (SphereChart, lambda c: Sphere()),
}


def block_rows(x: Tensor, width: int = 1) -> int:
    """How many rows of x, or of `width` values if that is more, to work on at a time.

    On a CPU a block then stays in cache. An accelerator wants few, large kernels.
    """
    return max(1, (2**17 if x.is_cpu else 2**25) // max(x.shape[1:].numel(), width))


def chart_of(manifold: geoopt.Manifold) -> Chart | None:
    """The chart of a known manifold, or None for one that needs the generic path."""
    # Exact types only: a subclass may have another metric.
    kind = type(manifold)
    if kind in (PoincareBall, Lorentz, Euclidean):
        return manifold.chart
    if kind in (geoopt.PoincareBall, geoopt.PoincareBallExact):
        return BallChart(manifold.c.double().rsqrt())
    if kind is geoopt.Lorentz:
        return LorentzChart(manifold.k.double().sqrt())
    if kind is geoopt.Euclidean and manifold.ndim <= 1:
        return Chart()
    if kind in (Sphere, geoopt.Sphere, geoopt.SphereExact) and manifold.projector is None:
        return SphereChart()
    if not isinstance(manifold, geoopt.Manifold):
        raise ValueError(f"expected a manifold such as PoincareBall(c=1.0), not {manifold!r}")
    return None


def describe(manifold: geoopt.Manifold) -> dict[str, Any]:
    """A manifold as JSON values: its `kind`, and `c`, which is 0 unless it is hyperbolic."""
    chart = chart_of(manifold)
    for kind, (chart_type, _) in _KINDS.items():
        if type(chart) is chart_type:
            if not isinstance(chart, BallChart):
                return {"kind": kind, "c": 0.0}
            c = manifold.c if hasattr(manifold, "c") else 1 / manifold.k.double()
            return {"kind": kind, "c": c.item()}
    raise ValueError(f"{manifold} cannot be saved; the kinds that can are {', '.join(_KINDS)}")


def rebuild(description: Mapping[str, Any]) -> geoopt.Manifold:
    """The manifold that `describe` described. Flat space and the sphere ignore `c`.

    Example:
        >>> describe(rebuild({"kind": "lorentz", "c": 2.0}))
        {'kind': 'lorentz', 'c': 2.0}
    """
    kind = description.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(f"unknown manifold {kind!r}; choose from {', '.join(_KINDS)}")
    return _KINDS[kind][1](description.get("c", 1.0))


def readable(x: Tensor) -> bool:
    """Whether values can be read without stalling an accelerator or breaking a compiled graph."""
    return x.is_cpu and not torch.compiler.is_compiling()


def as_tensor(x: Any) -> Tensor:
    """An array as a tensor, copied only if torch cannot share it."""
    return x if isinstance(x, Tensor) else torch.from_numpy(np.require(x, None, ("C", "W", "E")))


def as_rows(x: Any, name: str, axes: int = 2) -> Tensor:
    """An array or tensor as a floating-point tensor with one row for each item."""
    x = as_tensor(x)
    if x.ndim != axes:
        raise ValueError(
            f"{name} needs {axes} axes, with one row for each point, but has shape {tuple(x.shape)}"
        )
    return x if x.is_floating_point() else x.float()


def as_points(x: Any, manifold: geoopt.Manifold, name: str = "x", *, sync: bool = True) -> Tensor:
    """Check that x holds points of a manifold.

    Args:
        x: An array or tensor, (n, d).
        manifold: Any geoopt manifold.
        name: What to call x in an error.
        sync: If false, values go unchecked on an accelerator and under `torch.compile`.

    Returns:
        x as a floating-point tensor.

    Raises:
        ValueError: For a wrong shape, NaN, infinity or a point off the manifold.
    """
    chart = chart_of(manifold)
    x = as_rows(x, name, 1 + max(manifold.ndim, 1))
    if not (sync or readable(x)):
        return x
    values = x.detach()
    if chart is None:
        require_finite(values, name)
        valid, reason = manifold.check_point_on_manifold(values, explain=True, atol=1e-3, rtol=1e-3)
        if not valid:
            raise ValueError(f"{name} is not on the {manifold}: {reason}")
        return x
    size = block_rows(x)
    blocks = values.split(size) if len(x) > size else [values]
    if not all(chart.contains(block).all() for block in blocks):
        require_finite(values, name)
        row = int(chart.contains(values).byte().argmin())
        raise ValueError(
            f"row {row} of {name} is not on the {manifold}: {chart.rule}; "
            "map raw vectors with to_manifold"
        )
    return x


def require_finite(x: Tensor, name: str) -> None:
    """Raise an error that names the first row with NaN or infinity."""
    broken = ~x.isfinite()
    if broken.any():
        raise ValueError(f"row {int(broken.nonzero()[0, 0])} of {name} holds NaN or infinity")


def require_same_width(x: Tensor, y: Tensor, names: str = "x and y") -> None:
    """Raise an error unless both tensors hold points of one size."""
    if x.shape[1:] != y.shape[1:]:
        raise ValueError(f"{names} differ in width: {x.shape[-1]} and {y.shape[-1]} coordinates")


def as_weights(weights: Any, x: Tensor) -> Tensor:
    """One finite, non-negative float64 weight for each row of x. None gives ones."""
    if weights is None:
        return x.new_ones(len(x), dtype=torch.float64)
    weights = as_rows(weights, "weights", 1).to(x.device, torch.float64)
    if len(weights) != len(x):
        raise ValueError(f"there are {len(weights)} weights for {len(x)} points")
    if not (weights.isfinite() & (weights >= 0)).all():
        raise ValueError("weights must be finite and not negative")
    return weights
