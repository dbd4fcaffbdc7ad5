"""Fast lower bounds on squared chords, from one matrix product.

For a point p, the targets q are ranked by the key t ‖p − q‖², which is the product of
[p, ‖p‖², 1] and t [−2q, 1, ‖q‖²]. Shrinking the last two terms by the worst rounding error makes
the product a lower bound in any precision. A search can then discard targets in float32, and
still be exact.
"""

import functools

import torch
from torch import Tensor

from hyperood.manifolds.charts import Chart, Located, norm


def _onednn_product(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")


@functools.cache
def _has_onednn() -> bool:
    """Whether torch's private oneDNN operator is there, and still gives a bᵀ.

    On AMD processors it is twice as fast as the MKL behind `torch.mm`, which leaves AVX-512 idle.
    """
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    a = torch.arange(6, dtype=torch.float32, device="cpu").view(2, 3)
    try:
        return _onednn_product(a, a[:1]).tolist() == [[5], [14]]
    except (AttributeError, RuntimeError, TypeError):
        return False


def product(a: Tensor, b: Tensor) -> Tensor:
    """a bᵀ in the precision of the inputs, whatever autocast asks for."""
    if a.is_cpu and a.dtype == torch.float32 and a.numel() * len(b) >= 2**22 and _has_onednn():
        return _onednn_product(a, b)
    return torch.mm(a, b.T, out=a.new_empty(len(a), len(b)))


def rounding(width: int, dtype: torch.dtype) -> float:
    """The most that rounding moves a key, as a share of t (‖p‖² + ‖q‖²)."""
    return (width + 8) * torch.finfo(dtype).eps


def middle(x: Tensor, chart: Chart) -> Tensor:
    """Coordinates amid the points x. Measured from there, the terms of a key cancel less."""
    sample = chart.coordinates(x[:: max(1, len(x) // 16)])
    return sample.sort(0).values[len(sample) // 2]


def screening_dtype(x: Tensor, *squares: Tensor) -> torch.dtype:
    """float32, unless torch may round its products further or the squares leave its range."""
    backend = torch.backends.mkldnn if x.is_cpu else torch.backends.cuda
    in_range = all(1e-15 < square.max() < 1e15 for square in squares)
    exact = backend.matmul.fp32_precision in ("none", "ieee")
    return torch.float32 if exact and in_range else torch.float64


def point_terms(p: Tensor, origin: Tensor) -> Tensor:
    """[p, ‖p‖², 1], measured from `origin`, (n, d + 2)."""
    terms = p.new_empty(len(p), p.shape[1] + 2)
    terms[:, -2:-1] = norm(torch.sub(p, origin, out=terms[:, :-2])).square_()
    terms[:, -1] = 1
    return terms


def target_terms(targets: Located, origin: Tensor, dtype: torch.dtype, shrink: float) -> Tensor:
    """t [−2q, 1, ‖q‖²], measured from `origin`, with the last two terms shrunk, (m, d + 2)."""
    q, t = targets.coordinates - origin, targets.scale
    shrunk = t * (1 - shrink)
    return torch.cat([q * (-2 * t), shrunk, shrunk * norm(q).square_()], 1).to(dtype)
