"""The Poincaré ball and the hyperboloid, both of curvature −c."""

import math
from numbers import Real
from typing import Any

import geoopt
import torch
from torch import Tensor, nn

from hyperood.manifolds.base import Charted, in_float64
from hyperood.manifolds.charts import SATURATION, TINY, BallChart, LorentzChart, dot, norm


class Hyperbolic(Charted, geoopt.Manifold):
    """The curvature and the Möbius operations, which both models share."""

    chart_type: type[BallChart]
    _c: float
    log_c: nn.Parameter | None

    def __init__(self, *, c: float | Tensor = 1.0, learnable: bool = False) -> None:
        # geoopt's constructors would store the curvature in float32, through a softplus.
        geoopt.Manifold.__init__(self)
        number = c.item() if isinstance(c, Tensor) else c
        if not isinstance(number, Real) or not 0 < float(number) < math.inf:
            raise ValueError(f"c must be a positive number, not {number!r}; use Euclidean() for 0")
        self._c = float(number)
        log_c = torch.tensor(math.log(self._c), dtype=torch.float64)
        self.log_c = nn.Parameter(log_c) if learnable else None

    @property
    def c(self) -> Tensor:
        """The size of the curvature, as a float64 scalar."""
        if self.log_c is None:
            return torch.tensor(self._c, dtype=torch.float64)
        return self.log_c.double().exp()

    @property
    def chart(self) -> Any:
        # A fixed radius is a Python number: it needs no device and adds nothing to the graph.
        return self.chart_type((self._c if self.log_c is None else self.c) ** -0.5)

    def extra_repr(self) -> str:
        return f"c={self.c.item():g}"

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        # safetensors rejects one tensor under two names, as when two modules share a manifold.
        if self.log_c is not None:
            destination[prefix + "log_c"] = self.log_c if keep_vars else self.log_c.detach().clone()

    @in_float64
    def mobius_add(self, x: Tensor, y: Tensor, dtype: torch.dtype) -> Tensor:
        """x ⊕ y: y moved by the translation that takes the origin to x."""
        chart = self.chart
        return chart.points(chart.add(chart.coordinates(x), chart.coordinates(y)), dtype)

    @in_float64
    def mobius_scalar_mul(self, r: float | Tensor, x: Tensor, dtype: torch.dtype) -> Tensor:
        """r ⊗ x: the point r times as far from the origin, on the same line."""
        return self._exp0(r * self.chart.log0(x), dtype)

    @in_float64
    def dist0(self, x: Tensor, keepdim: bool = False) -> Tensor:
        """The distance from the origin."""
        return 2 * norm(self.chart.log0(x))

    def random_normal(
        self, *size: Any, mean: Any = 0, std: Any = 1, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """`expmap0` of normal vectors about `mean`, whose norms are near `std`."""
        noise = torch.randn(*size, dtype=dtype, device=device)
        points = self.expmap0(noise * std / noise.shape[-1] ** 0.5 + mean)
        return geoopt.ManifoldTensor(points, manifold=self)

    random = random_normal

    def origin(self, *size: Any, dtype: Any = None, device: Any = None, seed: Any = None) -> Tensor:
        """Copies of the origin."""
        points = self.expmap0(torch.zeros(*size, dtype=dtype, device=device))
        return geoopt.ManifoldTensor(points, manifold=self)

    def _exp0(self, z: Tensor, dtype: torch.dtype) -> Tensor:
        length = norm(z).clamp_min(TINY)
        return self.chart.exp0(z, length, length, dtype)


class PoincareBall(Hyperbolic, geoopt.PoincareBall):
    """The Poincaré ball of curvature −c and radius 1/√c.

    Args:
        c: The size of the curvature, tested from 1e-8 to 100.
        learnable: Whether log c is a parameter.
    """

    chart_type = BallChart

    @in_float64
    def projx(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Pull x in to the saturation radius."""
        return self.chart.points(x, dtype)

    @in_float64
    def inner(self, x: Tensor, u: Tensor, v: Tensor | None = None, keepdim: bool = False) -> Tensor:
        """λₓ² ⟨u, v⟩. Without `keepdim`, geoopt's broadcasts every λₓ against every product."""
        return self.chart.scale(x) ** 2 * dot(u, u if v is None else v)

    @in_float64
    def norm(self, x: Tensor, u: Tensor, keepdim: bool = False) -> Tensor:
        """λₓ ‖u‖."""
        return self.chart.scale(x) * norm(u)

    @in_float64
    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        """The Riemannian gradient from the Euclidean one."""
        return u / self.chart.scale(x) ** 2

    def retr(self, x: Tensor, u: Tensor, *, dim: int = -1) -> Tensor:
        """The first-order step x + u, kept inside the ball."""
        return self.projx(x + u, dim=dim)

    @in_float64
    def expmap0(self, u: Tensor, dtype: torch.dtype) -> Tensor:
        """tanh(√c‖u‖) u / (√c‖u‖)."""
        return self._exp0(u, dtype)

    @in_float64
    def logmap0(self, x: Tensor) -> Tensor:
        """The inverse of `expmap0`."""
        return self.chart.log0(x)

    @in_float64
    def expmap(self, x: Tensor, u: Tensor, dtype: torch.dtype) -> Tensor:
        """x ⊕ exp₀(λₓ u / 2)."""
        chart = self.chart
        step = self._exp0(u * (chart.scale(x) / 2), torch.float64)
        return chart.points(chart.add(x, step), dtype)

    @in_float64
    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """The tangent vector at x that `expmap` takes to y."""
        chart = self.chart
        s, t = chart.scale(x), chart.scale(y)
        gap = norm(y - x)
        toward = y - x - x * (s * gap**2 / (2 * chart.radius**2))  # along (−x) ⊕ y
        length = chart.arc(gap.clamp_min(TINY) * (s * t).sqrt()) / s
        return toward * (length / norm(toward).clamp_min(TINY))

    @in_float64
    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        """Parallel transport of v from x to y: gyr[y, −x] v λₓ / λᵧ."""
        chart = self.chart
        s, t, step, c = chart.scale(x), chart.scale(y), y - x, chart.radius**-2
        # The gyration is a rotation by A = c x ∧ y. Written in y − x, it keeps its digits.
        turned = c * (step * dot(x, v) - x * dot(step, v))
        twice = c * (step * dot(x, turned) - x * dot(step, turned))
        along = 2 / s - c * dot(x, step)
        size = 4 / (s * t) + c * dot(step, step)
        return (v + 2 * (twice - along * turned) / size) * (s / t)


class Lorentz(Hyperbolic, geoopt.Lorentz):
    """The hyperboloid of curvature −c. A point of dimension d has d + 1 coordinates, time first.

    Args:
        c: The size of the curvature, tested from 1e-8 to 100. geoopt's `k` is 1/c.
        learnable: Whether log c is a parameter.
    """

    chart_type = LorentzChart

    @property
    def k(self) -> Tensor:
        """The squared radius, as geoopt's functions take it."""
        return 1 / self.c

    @in_float64
    def projx(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Recompute the time coordinate, within the saturation radius."""
        chart = self.chart
        limit = chart.radius * math.sinh(2 * SATURATION[dtype])
        return chart.complete(x[..., 1:] / (norm(x[..., 1:]) / limit).clamp_min(1))

    @in_float64
    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        """Recompute the time coordinate of u, so that it is tangent at x."""
        x, u = torch.broadcast_tensors(x[..., 1:], u[..., 1:])
        return torch.cat([dot(x, u) / self.chart.time(x), u], -1)

    @in_float64
    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        """The Riemannian gradient from the Euclidean one."""
        x = self.chart.complete(x[..., 1:])
        return self.proju(x, u + x * (dot(x, u) / self.chart.radius**2))

    @in_float64
    def inner(self, x: Tensor, u: Tensor, v: Tensor | None = None, keepdim: bool = False) -> Tensor:
        """The Minkowski product of tangent vectors at x, split along and across x.

        The split leaves no difference of large numbers, so a squared norm is never negative.
        """
        x, u, v = x[..., 1:], u[..., 1:], (u if v is None else v)[..., 1:]
        time = self.chart.time(x)
        shrink = x / (time * (time + self.chart.radius))
        return dot(u - shrink * dot(x, u), v - shrink * dot(x, v))

    @in_float64
    def expmap0(self, u: Tensor, dtype: torch.dtype) -> Tensor:
        """The exponential map at the origin, where the first coordinate of u is zero."""
        return self._exp0(u[..., 1:] / 2, dtype)

    @in_float64
    def logmap0(self, y: Tensor) -> Tensor:
        """The inverse of `expmap0`."""
        return nn.functional.pad(2 * self.chart.log0(y), (1, 0))

    @in_float64
    def expmap(self, x: Tensor, u: Tensor, dtype: torch.dtype) -> Tensor:
        """cosh(√c‖u‖) x + sinh(√c‖u‖) u / (√c‖u‖)."""
        angle = self.inner(x, u, keepdim=True).clamp_min(TINY).sqrt() / self.chart.radius
        reach = angle.clamp_max(4 * SATURATION[dtype])
        return self.projx((reach.cosh() * x + (reach.sinh() / angle) * u).to(dtype))

    retr = expmap

    @in_float64
    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """The tangent vector at x that `expmap` takes to y."""
        chart = self.chart
        chord = chart.chord(x, y)
        angle = chart.arc(chord.clamp_min(TINY)) / chart.radius
        toward = y - x - x * (chord / chart.radius) ** 2 / 2
        return self.proju(x, toward * (angle / angle.sinh()))

    @in_float64
    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        """Parallel transport of v from x to y, which keeps its norm."""
        chart = self.chart
        half_square = chart.chord(x, y) ** 2 / 2
        along = self.inner(x, y - x - x * (half_square / chart.radius**2), v, keepdim=True)
        return self.proju(y, v + (x + y) * (along / (2 * chart.radius**2 + half_square)))
