"""The Poincaré ball and the hyperboloid, both of curvature −c."""

import math
from numbers import Real
from typing import Any

import geoopt
import torch
from torch import Tensor, nn

from hyperood.manifolds.base import Charted, in_float64
from hyperood.manifolds.charts import SATURATION, TINY, BallChart, LorentzChart, dot, norm


def _positive(name: str, value: float | Tensor) -> float:
    number = value.item() if isinstance(value, Tensor) else value
    if not isinstance(number, Real) or not 0 < float(number) < math.inf:
        raise ValueError(
            f"{name} must be a positive number, not {number!r}; use Euclidean() for flat space"
        )
    return float(number)


class Hyperbolic(Charted, geoopt.Manifold):
    """The curvature and the Möbius operations, which both models share."""

    chart_type: type[BallChart]
    _c: float
    log_c: nn.Parameter | None

    def __init__(self, c: float | Tensor = 1.0, learnable: bool = False) -> None:
        # geoopt's constructors would store the curvature in float32, through a softplus.
        geoopt.Manifold.__init__(self)
        self._c = _positive("c", c)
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
        length = norm(u).clamp_min(TINY)
        angle = length * chart.scale(x) / (2 * chart.radius)
        # A step across the ball lies too near the rim for its coordinates to give its room.
        room = angle.clamp_max(4 * SATURATION[dtype]).cosh() ** -2
        return chart.points(chart.add(x, u * (chart.radius * angle.tanh() / length), room), dtype)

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
        k: The squared radius 1/c, which geoopt's `Lorentz` takes. Give this or `c`.
        learnable: Whether log c is a parameter.
        c: The size of the curvature, tested from 1e-8 to 100. The default is 1.
    """

    chart_type = LorentzChart

    def __init__(
        self,
        k: float | Tensor | None = None,
        learnable: bool = False,
        *,
        c: float | Tensor | None = None,
    ) -> None:
        if k is not None:
            if c is not None:
                raise ValueError("give the curvature as c or as k = 1/c, not both")
            c = 1 / _positive("k", k)
        super().__init__(1.0 if c is None else c, learnable)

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
    def proju(self, x: Tensor, v: Tensor, dtype: torch.dtype) -> Tensor:
        """v + c ⟨x, v⟩ x, the part of v that is tangent at x."""
        return self._project(x, v, dtype)

    @in_float64
    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        """The Riemannian gradient from the Euclidean one."""
        x = self.chart.complete(x[..., 1:])
        return self._tangent(x, u + x * (dot(x, u) / self.chart.radius**2))

    @in_float64
    def inner(
        self,
        x: Tensor | None,
        u: Tensor,
        v: Tensor | None = None,
        keepdim: bool = False,
        dtype: torch.dtype = torch.float64,
    ) -> Tensor:
        """The Minkowski product −u₀v₀ + u₁v₁ + … of any two vectors.

        x may be None. It only serves to keep the digits of vectors that are tangent there.
        """
        v = u if v is None else v
        product = dot(u[..., 1:], v[..., 1:]) - u[..., :1] * v[..., :1]
        if x is None or torch.broadcast_shapes(x[..., :1].shape, product.shape) != product.shape:
            return product
        with torch.no_grad():
            tangent = (self._excess(x, u, dtype) == 0) & (self._excess(x, v, dtype) == 0)
            value = self._metric(x, u, v).where(tangent, product)
        return value + (product - product.detach())

    @in_float64
    def expmap0(self, u: Tensor, dtype: torch.dtype) -> Tensor:
        """The exponential map at the origin, where the first coordinate of u is zero."""
        return self._exp0(u[..., 1:] / 2, dtype)

    @in_float64
    def logmap0(self, y: Tensor) -> Tensor:
        """The inverse of `expmap0`."""
        return nn.functional.pad(2 * self.chart.log0(y), (1, 0))

    @in_float64
    def expmap(
        self, x: Tensor, u: Tensor, norm_tan: bool = True, dtype: torch.dtype = torch.float64
    ) -> Tensor:
        """cosh(√c‖u‖) x + sinh(√c‖u‖) u / (√c‖u‖). With `norm_tan`, `proju` is applied first."""
        u = self._project(x, u, dtype) if norm_tan else u
        angle = self._metric(x, u, u).clamp_min(TINY).sqrt() / self.chart.radius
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
        return self._tangent(x, toward * (angle / angle.sinh()))

    @in_float64
    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        """Parallel transport of v from x to y, which keeps its norm."""
        chart = self.chart
        half_square = chart.chord(x, y) ** 2 / 2
        along = self._metric(x, y - x - x * (half_square / chart.radius**2), v)
        return self._tangent(y, v + (x + y) * (along / (2 * chart.radius**2 + half_square)))

    def _tangent(self, x: Tensor, u: Tensor) -> Tensor:
        """The tangent vector at x that has the space coordinates of u."""
        x, u = torch.broadcast_tensors(x[..., 1:], u[..., 1:])
        return torch.cat([dot(x, u) / self.chart.time(x), u], -1)

    def _excess(self, x: Tensor, u: Tensor, dtype: torch.dtype) -> Tensor:
        """How far the time coordinate of u is above a tangent's, or 0 where that is rounding."""
        excess = u[..., :1] - dot(x[..., 1:], u[..., 1:]) / self.chart.time(x[..., 1:])
        rounding = excess.abs() <= 8 * torch.finfo(dtype).eps * norm(u)
        return excess - excess.detach() * rounding

    def _project(self, x: Tensor, u: Tensor, dtype: torch.dtype) -> Tensor:
        # ⟨x, u⟩ is −time × excess. Far out, rounding in it would swamp a u that is already tangent.
        product = -self.chart.time(x[..., 1:]) * self._excess(x, u, dtype)
        return self._tangent(x, u + x * (product / self.chart.radius**2))

    def _metric(self, x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """The product of tangent vectors, split along and across x so that nothing cancels."""
        x, u, v = x[..., 1:], u[..., 1:], v[..., 1:]
        time = self.chart.time(x)
        shrink = x / (time * (time + self.chart.radius))
        return dot(u - shrink * dot(x, u), v - shrink * dot(x, v))
