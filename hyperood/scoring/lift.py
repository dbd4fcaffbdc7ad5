"""Raw vectors to points of a manifold, at a scale learned from the training set."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.manifolds import Manifold, from_half_space, to_manifold
from hyperood.manifolds.catalog import chart_of
from hyperood.scoring.views import View

# The typical norm before the exponential map. At c = 1 it leaves vectors 24 times as long room
# before the map saturates, so an unusual norm still shows as distance.
RADIUS = 0.25
_FARTHEST = 1e6
# A constant column has moved for certain once it is off by this share of its value.
_BEYOND_ROUNDING = 1e-4
# In few dimensions familiar vectors lie near the mean too, and must not sink to infinity.
_LOWEST = 0.5


@dataclass(frozen=True)
class Lift:
    """The map x -> exp₀((x − mean) / scale), with each coordinate clipped to ±`limit`."""

    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    limit: NDArray[np.float64] | float = _FARTHEST

    @classmethod
    def fit(cls, vectors: NDArray[np.floating], by_column: bool = True) -> "Lift":
        """Centre (n, d) vectors, and scale them by their typical norm.

        With `by_column`, each column is first scaled by its range, so that its unit changes no
        result. A standard deviation would inflate columns that are nearly always 0. The range
        leaves out the outer 1% at each end where more is left, so a stray value mutes no column.

        A constant column has no unit to go by. Any move in it counts as twice the typical norm,
        unless it is a rectifier's unit that never fired.
        """
        least, most = (ends.astype(np.float64) for ends in (vectors.min(0), vectors.max(0)))
        spread, constant = most - least, most == least
        if by_column:
            ranked = np.sort(vectors.T).T.astype(np.float64)
            low, mean, high = (_quantile(ranked, share) for share in (0.01, 0.5, 0.99))
            spread = np.where(high > low, np.minimum(spread, 3 * (high - low)), spread)
        else:
            mean = np.where(constant, least, vectors.mean(0, dtype=np.float64))
            spread = np.full(len(mean), spread.max())
            constant &= (mean != 0) | (least.min() < 0)
        usual = np.median(spread[spread > 0]) if spread.any() else 1
        spread[spread == 0] = usual
        norms = np.linalg.norm((vectors - mean) / spread, axis=1)
        typical = np.median(norms[norms > 0]) if norms.any() else 1
        limit = np.where(constant, 2 * RADIUS, _FARTHEST)
        # An embedding may have dead coordinates, in which a little noise means nothing.
        from_zero = min(usual, 1) * (_BEYOND_ROUNDING if by_column else 1)
        move = np.where(mean != 0, _BEYOND_ROUNDING * np.abs(mean), from_zero)
        return cls(mean, np.where(constant, move / limit, spread * typical / RADIUS), limit)

    def scaled(self, vectors: NDArray[np.floating]) -> Tensor:
        """Return the (n, d) float64 vectors that are lifted. Their typical norm is `RADIUS`."""
        with np.errstate(over="ignore"):
            scaled = vectors - self.mean
            scaled /= self.scale
        return torch.from_numpy(scaled.clip(-self.limit, self.limit, out=scaled))

    def __call__(
        self, vectors: NDArray[np.floating], manifold: Manifold, weight: float = 1.0
    ) -> View:
        """Return the view of (n, d) vectors."""
        return View(to_manifold(self.scaled(vectors).float(), manifold), manifold, weight)


def in_half_space(z: Tensor, manifold: Manifold) -> Tensor:
    """Lift (n, d) vectors of norm near 1 to the half-space, each at the height of its norm.

    Distance then compares relative change. On a manifold that is not hyperbolic they are lifted
    by `to_manifold`.
    """
    chart = chart_of(manifold)
    if chart is None or chart.sign >= 0:
        return to_manifold(z.float() * RADIUS, manifold)
    return from_half_space(z.float(), z.norm(dim=1).clamp_min(_LOWEST), manifold)


def _quantile(ranked: NDArray[np.float64], share: float) -> NDArray[np.float64]:
    below, part = divmod(share * (len(ranked) - 1), 1)
    low, high = ranked[int(below)], ranked[min(int(below) + 1, len(ranked) - 1)]
    return low + part * (high - low)
