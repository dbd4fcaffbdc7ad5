"""Raw vectors to points of a manifold, at a scale learned from the training set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hyperood.manifolds import Manifold, to_manifold
from hyperood.scoring.views import View

# The typical norm before the exponential map. At c = 1 it leaves vectors 24 times as long room
# before the map saturates, so an unusual norm still shows as distance.
_RADIUS = 0.25
_FARTHEST = 1e6


@dataclass(frozen=True)
class Lift:
    """The map x -> exp₀((x − mean) / scale). A column's unit or offset changes no result."""

    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    columns: list[str] | None = None

    @classmethod
    def fit(cls, vectors: NDArray[np.floating], columns: Sequence[str] | None = None) -> "Lift":
        """Scale each column of (n, d) vectors by its range, then all by their typical norm.

        A standard deviation would inflate columns that are nearly always 0. The range leaves out
        the outer 1% at each end where more is left, so that a stray value cannot mute a column.
        """
        mean = np.median(vectors, 0).astype(np.float64)
        least, low, high, most = np.quantile(vectors, (0, 0.01, 0.99, 1), 0).astype(np.float64)
        spread = np.where(high > low, np.minimum(most - least, 3 * (high - low)), most - least)
        varies = spread > 0
        spread[~varies] = np.median(spread[varies]) if varies.any() else 1
        norms = np.linalg.norm((vectors - mean) / spread, axis=1)
        typical = np.median(norms[norms > 0]) if norms.any() else 1
        return cls(mean, spread * typical / _RADIUS, list(columns) if columns else None)

    def aligned(self, vectors: NDArray, columns: Sequence[str] | None) -> NDArray[np.floating]:
        """Put named columns in the order of training. Letter case and outer spaces don't count."""
        if not columns or not self.columns or len(columns) != len(self.columns):
            return vectors
        wanted, given = ([n.strip().casefold() for n in names] for names in (self.columns, columns))
        if wanted == given:
            return vectors
        if missing := [name for name in wanted if name not in given]:
            raise ValueError(
                f"The model was fitted with a column {missing[0]!r}, which is missing."
            )
        if len(set(wanted)) < len(wanted):
            raise ValueError(
                "Column names repeat, so the columns must be in the order of training."
            )
        return vectors[:, [given.index(name) for name in wanted]]

    def __call__(
        self, vectors: NDArray[np.floating], manifold: Manifold, weight: float = 1.0
    ) -> View:
        """Return the view of (n, d) vectors."""
        if vectors.shape[1] != len(self.mean):
            raise ValueError(
                f"The vectors have {vectors.shape[1]} columns, but the model was fitted on "
                f"{len(self.mean)}."
            )
        scaled = ((vectors - self.mean) / self.scale).clip(-_FARTHEST, _FARTHEST)
        return View(to_manifold(torch.from_numpy(scaled).float(), manifold), manifold, weight)
