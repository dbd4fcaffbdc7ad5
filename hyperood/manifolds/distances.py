"""Distances between all pairs of points, or row by row."""

import math
from typing import Any

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds.catalog import (
    as_points,
    as_tensor,
    block_rows,
    chart_of,
    require_same_width,
)
from hyperood.manifolds.charts import Chart, norm, result_dtype

# A float64 Gram matrix gives ‖p − q‖² to about 1e-16 ‖p‖². Below this share of ‖p‖², that is
# coarser than the result's precision, and the pair is subtracted directly.
_NEAR = {torch.float32: 1e-8, torch.float64: 1e-4}
# Above this share, float32 is enough for all that follows the Gram matrix, the gradient included.
_FAR = 1e-5


def cdist(x: Any, y: Any, manifold: Manifold) -> Tensor:
    """The geodesic distance between every row of x and every row of y.

    Near pairs and points near the rim keep their digits. d(x, x) is 0, with a gradient of 0.

    Args:
        x: Points, (..., n, d).
        y: Points, (..., m, d). The leading axes broadcast, as in `torch.cdist`.
        manifold: Any geoopt manifold.

    Returns:
        Distances, (..., n, m), in float64 if either input is and otherwise in float32.

    Example:
        >>> from hyperood.manifolds import PoincareBall
        >>> cdist(torch.zeros(1, 2), torch.tensor([[0.5, 0.0], [0.0, 0.9]]), PoincareBall())
        tensor([[1.0986, 2.9444]])
    """
    chart = chart_of(manifold)
    x, y, batch = _stacks(as_tensor(x), as_tensor(y), manifold)
    dtype = result_dtype(x, y)
    if chart is None:
        result = x.new_empty(len(x), x.shape[1], y.shape[1], dtype=dtype)
        for number, pair in enumerate(zip(x, y, strict=True)):
            result[number] = generic_cdist(*pair, manifold)
    elif torch.compiler.is_compiling():
        (p, s), (q, t) = chart.locate(x), chart.locate(y)
        result = chart.arc(_gaps(p, q, _NEAR[dtype]) * s.sqrt() * t.sqrt().mT).to(dtype)
    else:
        (p, s), (q, t) = chart.locate(x), chart.locate(y)
        result = _PairwiseDistance.apply(p, q, chart.radius, s.detach(), t.detach(), chart, dtype)
    return result.view(*batch, *result.shape[1:])


def _stacks(x: Tensor, y: Tensor, manifold: Manifold) -> tuple[Tensor, Tensor, torch.Size]:
    """Checked points with one leading axis, (b, n, d) and (b, m, d), and the axes that it joins."""
    axes = 1 + max(manifold.ndim, 1)
    rows = [
        as_points(z.flatten(0, -axes) if z.ndim > axes else z, manifold, name, sync=False)
        for z, name in ((x, "x"), (y, "y"))
    ]
    require_same_width(rows[0], rows[1])
    batch = x.shape[:-axes]
    if batch != y.shape[:-axes]:
        try:
            batch = torch.broadcast_shapes(batch, y.shape[:-axes])
        except RuntimeError:
            shapes = f"{tuple(x.shape)} and {tuple(y.shape)}"
            raise ValueError(f"the leading axes of x and y do not broadcast: {shapes}") from None
    x, y = (z.expand(*batch, *z.shape[-axes:]) if batch else z for z in (x, y))
    x, y = (z.reshape(math.prod(batch), *z.shape[-axes:]) for z in (x, y))
    return x, y, batch


def distance(x: Any, y: Any, manifold: Manifold) -> Tensor:
    """The geodesic distance between matching rows of x and y.

    On the ball it is arcosh(1 + 2c‖x − y‖² / ((1 − c‖x‖²)(1 − c‖y‖²))) / √c.

    Args:
        x: Points, (n, d).
        y: Points, (n, d).
        manifold: Any geoopt manifold.

    Returns:
        Distances, (n,), as on the diagonal of `cdist`.
    """
    x, y = as_points(x, manifold, sync=False), as_points(y, manifold, "y", sync=False)
    require_same_width(x, y)
    if len(x) != len(y):
        raise ValueError(f"x and y must match row by row, but have {len(x)} and {len(y)} rows")
    chart = chart_of(manifold)
    exact = chart.distance(x, y)[:, 0] if chart else _generic_distance(x, y, manifold)
    return exact.to(result_dtype(x, y))


def squared_chord(distances: Tensor, manifold: Manifold) -> Tensor:
    """Turn distances into the cost that `midpoint` minimises the sum of.

    That is 2 (cosh(√c d) − 1) / c in hyperbolic space, 2 (1 − cos d) on the sphere, and d² in
    flat space and on a generic manifold.

    Args:
        distances: Geodesic distances d, of any shape, which the result keeps.
        manifold: Any geoopt manifold.
    """
    chart = chart_of(manifold)
    if chart is None or chart.sign == 0:
        return distances.square()
    half = distances / (2 * chart.radius)
    return (2 * chart.radius * (half.sin() if chart.sign > 0 else half.sinh())).square()


def ambiguity(distances: Tensor) -> Tensor:
    """Return (n,) the least of each row's (n, c) distances over the mean of its ten least."""
    near = distances.topk(min(10, distances.shape[1]), largest=False).values
    return near[:, 0] / near.mean(1).clamp_min(1e-30)


def _generic_distance(x: Tensor, y: Tensor, manifold: Manifold) -> Tensor:
    x, y = torch.broadcast_tensors(x.double(), y.double())
    axes = max(manifold.ndim, 1)
    result = manifold.dist(x, y)
    if manifold.ndim == 0:
        result = norm(result).squeeze(-1)
    return result.masked_fill((x == y).flatten(-axes).all(-1), 0)


def generic_cdist(x: Tensor, y: Tensor, manifold: Manifold) -> Tensor:
    """`cdist` from the manifold's own `dist`, a block of rows at a time."""
    blocks = x.split(block_rows(x, y.numel()))
    rows = [_generic_distance(block[:, None], y[None], manifold) for block in blocks]
    return torch.cat(rows).to(result_dtype(x, y))


def pair_squares(p: Tensor, q: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """‖p[rows] − q[columns]‖² by direct subtraction, in bounded memory."""
    size = block_rows(p)
    pairs = zip(rows.split(size), columns.split(size), strict=True)
    gaps = (p.index_select(0, i).sub_(q.index_select(0, j)) for i, j in pairs)
    return torch.cat([gap.square_().sum(1) for gap in gaps])


def _all_squares(p: Tensor, q: Tensor, near: float) -> tuple[Tensor, bool]:
    """‖p − q‖² for all pairs, (b, n, m), and whether all are known to be above `_FAR`."""
    # Looking for near pairs would make the host wait for an accelerator, and break a CUDA graph.
    small = p.numel() * q.shape[1] <= 2**24
    if p.is_cpu or not (small or (p.is_cuda and torch.cuda.is_current_stream_capturing())):
        p_square = norm(p).square_()
        squares = (p_square + norm(q).square_().mT).baddbmm_(p, q.mT, alpha=-2)
        p_square.add_(1e-15)  # so that squares too small for float32 never count as far
        closest = float((squares.amin(2, keepdim=True) / p_square).min()) if squares.numel() else 1
        if closest > near:
            return squares, closest > _FAR
        close = squares <= near * p_square
        if close.count_nonzero() <= close.numel() // 4:
            stack, rows, columns = pairs = close.nonzero(as_tuple=True)
            rows, columns = rows + stack * p.shape[1], columns + stack * q.shape[1]
            exact = pair_squares(p.flatten(0, 1), q.flatten(0, 1), rows, columns)
            return squares.index_put_(pairs, exact), False
    return torch.cdist(p, q, compute_mode="donot_use_mm_for_euclid_dist").square_(), False


# The search for near pairs branches on values, so `torch.compile` gets it as one opaque operator.
@torch.library.custom_op("hyperood::gaps", mutates_args=())
def _gaps(p: Tensor, q: Tensor, near: float) -> Tensor:
    return _all_squares(p, q, near)[0].sqrt_()


def _gaps_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
    p, q, gaps = ctx.saved_tensors
    slope = grad / gaps.where(gaps > 0, math.inf)
    return p * slope.sum(2)[..., None] - slope @ q, q * slope.sum(1)[..., None] - slope.mT @ p, None


_gaps.register_fake(lambda p, q, near: p.new_empty(*p.shape[:2], q.shape[1]))
_gaps.register_autograd(
    _gaps_backward,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2], output),
)


class _PairwiseDistance(torch.autograd.Function):
    """Distances from chart coordinates, with a backward pass of two matrix products.

    With v = chord² / 2R², hyperbolic distance is R arcosh(1 + v) and spherical distance is
    arccos(1 − v). Their slope in v is R / sine, where sine is the sinh or sin of d / R. The
    scales s and t come detached, and the backward pass adds their slope, s² p / R², itself.
    """

    @staticmethod
    def forward(
        ctx: Any,
        p: Tensor,
        q: Tensor,
        radius: float | Tensor,
        s: Tensor,
        t: Tensor,
        chart: Chart,
        dtype: torch.dtype,
    ) -> Tensor:
        v, all_far = _all_squares(p, q, _NEAR[dtype])
        if chart.sign < 0:
            v, s, t = (part.to(dtype) if all_far else part for part in (v, s, t))
            v.mul_(s / (2 * radius**2)).mul_(t.mT)
            sine = (v + 2).sqrt_().mul_(v.sqrt())
            result = (v + sine).log1p_().mul_(radius)
        elif chart.sign > 0:
            v.mul_(0.5)
            sine = (2 - v).clamp_min_(0).mul_(v).sqrt_()
            result = sine.atan2(1 - v)
        else:
            sine = result = v.sqrt_()
        result = result.to(dtype, copy=result is sine)
        if any(ctx.needs_input_grad):
            # Where the distance has a kink, an infinite sine makes the gradient zero.
            torch.threshold_(sine, 0, math.inf)
            ctx.save_for_backward(p, s, q, t, v, sine)
            ctx.chart = chart
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        p, s, q, t, v, sine = ctx.saved_tensors
        radius, needs = ctx.chart.radius, ctx.needs_input_grad
        if torch.is_grad_enabled():
            return _differentiable_gradients(ctx.chart, p, q, needs, grad)
        grads: list[Tensor | None] = [None] * len(needs)
        slope = grad / sine
        p, q = p.to(slope.dtype), q.to(slope.dtype)
        outward_p = outward_q = 0.0
        if ctx.chart.sign < 0:
            stretch = slope * v
            by_row, by_column = stretch.sum(2)[..., None], stretch.sum(1)[..., None]
            s_over_r, t_over_r = s / radius, t / radius
            outward_p, outward_q = by_row * s_over_r, by_column * t_over_r
            slope.mul_(s_over_r).mul_(t.mT)
            if needs[2]:
                angles = (v + sine.nan_to_num(posinf=0)).log1p_().mul_(grad).sum()
                grads[2] = angles - (by_row * (s - 1)).sum() - (by_column * (t - 1)).sum()
        if needs[0]:
            grads[0] = (p * slope.sum(2)[..., None].add_(outward_p)).baddbmm_(slope, q, alpha=-1)
        if needs[1]:
            grads[1] = (q * slope.sum(1)[..., None].add_(outward_q)).baddbmm_(slope.mT, p, alpha=-1)
        return tuple(grads)


def _differentiable_gradients(
    chart: Chart, p: Tensor, q: Tensor, needs: tuple[bool, ...], grad: Tensor
) -> tuple[Tensor | None, ...]:
    """The backward pass by broadcasting, for second derivatives. It takes n m d memory."""
    # Views keep the partial derivatives apart, though p may be q or depend on the radius.
    inputs: list[Any] = [x.view_as(x) if isinstance(x, Tensor) else x for x in (p, q, chart.radius)]
    p, q, chart = inputs[0], inputs[1], type(chart)(inputs[2])
    gaps = norm(p[:, :, None] - q[:, None])[..., 0]
    result = chart.arc(gaps * (chart.scale(p) * chart.scale(q).mT).sqrt())
    wanted = [x for x, needed in zip(inputs, needs, strict=False) if needed]
    grads = iter(torch.autograd.grad(result, wanted, grad.double(), create_graph=True))
    return tuple(next(grads) if needed else None for needed in needs)
