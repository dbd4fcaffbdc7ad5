"""What the four manifolds share: exact distances and checks, read from their chart."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hyperood.manifolds.charts import Chart, result_dtype


def in_float64(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Run a method in float64 along the last axis, under geoopt's calling convention.

    The wrapper takes geoopt's `dim`, `keepdim` and `project` keywords. A method that has a `dtype`
    parameter is told the precision of its result, which sets how near the rim it may go. Such
    results are always projected.
    """
    signature = inspect.signature(method)
    names = list(signature.parameters)

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, dim: int = -1, project: bool = True, **named: Any) -> Tensor:
        named.update(zip(names[1:], args, strict=False))
        tensors = {name: x for name, x in named.items() if isinstance(x, Tensor) and x.ndim}
        dtype = result_dtype(*tensors.values())
        named.update({name: x.double().movedim(dim, -1) for name, x in tensors.items()})
        if "dtype" in names:
            named["dtype"] = dtype
        squeeze = "keepdim" in names and not named.get("keepdim")
        result = method(self, **named).to(dtype)
        return result.squeeze(-1) if squeeze else result.movedim(-1, dim)

    # geoopt.Scaled binds arguments by the signature.
    public = [parameter for name, parameter in signature.parameters.items() if name != "dtype"]
    vars(wrapper)["__signature__"] = signature.replace(parameters=public)
    return wrapper


class Charted:
    """Overrides the geoopt methods that lose digits or reject valid float32 points."""

    @property
    def chart(self) -> Chart:
        """The formulas of this space, at its current curvature."""
        raise NotImplementedError

    @in_float64
    def dist(self, x: Tensor, y: Tensor, keepdim: bool = False) -> Tensor:
        """The geodesic distance: exactly zero at x = y, where its gradient is zero."""
        return self.chart.distance(x, y)

    @in_float64
    def dist2(self, x: Tensor, y: Tensor, keepdim: bool = False) -> Tensor:
        """The squared geodesic distance."""
        return self.chart.distance(x, y).square()

    def _check_point_on_manifold(
        self, x: Tensor, *, atol: float = 1e-5, rtol: float = 1e-5
    ) -> tuple[bool, str | None]:
        with torch.no_grad():
            return (True, None) if self.chart.contains(x).all() else (False, self.chart.rule)
