"""Flat space and the unit sphere."""

import geoopt
import torch
from torch import Tensor

from hyperood.manifolds.base import Charted, in_float64
from hyperood.manifolds.charts import TINY, Chart, SphereChart, dot, norm


class Euclidean(Charted, geoopt.Euclidean):
    """Flat space whose points are vectors: `dist` gives one value for each pair."""

    chart = Chart()

    def __init__(self, ndim: int = 1) -> None:
        if ndim != 1:
            raise ValueError(f"points are vectors here; use geoopt.Euclidean for ndim={ndim}")
        super().__init__(ndim)


class Sphere(Charted, geoopt.Sphere):
    """The unit sphere, with exact distances between near points and true parallel transport."""

    chart = SphereChart()

    def _project_on_subspace(self, x: Tensor) -> Tensor:
        return x if self.projector is None else x @ self.projector.to(x).mT

    @in_float64
    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        """Follow the great circle from x along u for the length ‖u‖."""
        angle = norm(u).clamp_min(TINY)
        return self.chart.points(x * angle.cos() + u * (angle.sin() / angle), torch.float64)

    @in_float64
    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """The tangent vector at x that `expmap` takes to y."""
        x, y = self.projx(x), self.projx(y)
        toward = self.proju(x, y - x)
        sine = norm(toward).clamp_min(TINY)
        return toward * (sine.atan2(dot(x, y)) / sine)

    @in_float64
    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        """Parallel transport of v from x to y, which keeps its norm."""
        middle = self.projx(x) + self.projx(y)
        return v - middle * (2 * dot(middle, v) / dot(middle, middle).clamp_min(TINY))
