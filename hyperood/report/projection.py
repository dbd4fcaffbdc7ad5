"""From any manifold to the Poincaré disk, keeping distances as well as two dimensions can.

A place in the disk is a complex number z with |z| < 1. The method is multidimensional scaling in
the hyperbolic plane: it minimises the stress, Σ (drawn distance − wanted distance)².
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.manifolds import Manifold, PoincareBall, cdist, midpoint
from hyperood.manifolds.catalog import chart_of
from hyperood.manifolds.charts import BallChart
from hyperood.scoring.atlas import Atlas

Places = NDArray[np.complex128]

_LANDMARKS = 200
_STEPS = 30
_BLOCK = 256
# The median distance at which a cloud of points fills the disk without crowding its rim.
_LEGIBLE = 2.0
# In a plane, the long distances of a cloud are about e to this power times the short ones.
_CONTRAST = 1.0
_HIGHEST_POWER = 3
# Beyond this distance, places are too near the rim to tell apart.
_FARTHEST = 16.0


class Distortion(NamedTuple):
    """How far a picture departs from the true distances.

    Attributes:
        stress: The root-mean-square error of the drawn distances, at their best scale, relative to
            the true ones.
        order: How often the nearer of two pairs is drawn nearer: 1 is always, 0.5 is chance.
    """

    stress: float
    order: float


@dataclass(frozen=True, eq=False)
class DiskProjection:
    """Places points in the Poincaré disk by their distances to a few landmarks.

    Each point is placed alone, so its place does not depend on the others in the call. Points that
    fill a hyperbolic plane keep their distances exactly.

    Attributes:
        landmarks: (k, d) Points of `manifold`.
        manifold: Any geoopt manifold.
        places: (k,) The landmarks in the disk, as complex numbers.
        scale: The distance d on the manifold is drawn as (scale · d) ** power.
        power: 1, or more where distances differ too little to show, as in many dimensions.
    """

    landmarks: Tensor
    manifold: Manifold
    places: Places
    scale: float
    power: float

    @classmethod
    def fit(cls, points: Tensor, manifold: Manifold) -> "DiskProjection":
        """Lay out a sample of (n, d) points, at a scale that fills the disk."""
        landmarks = points[sample_rows(len(points), _LANDMARKS)].detach().cpu()
        distances = _distances(landmarks, landmarks, manifold)
        low, typical, high = np.quantile(
            distances[distances > 0] if distances.any() else 1, (0.1, 0.5, 0.9)
        )
        power = float(np.clip(_CONTRAST / np.log(high / low + 1e-9), 1, _HIGHEST_POWER))

        def attempt(scale: float, power: float) -> tuple["DiskProjection", float]:
            wanted = (scale * distances) ** power
            places = lay_out(wanted)
            stress = _stress(disk_distances(places), wanted)
            return cls(landmarks, manifold, places, float(scale), power), stress

        legible, stress = attempt(_LEGIBLE ** (1 / power) / typical, power)
        chart = chart_of(manifold)
        if not isinstance(chart, BallChart) or typical / chart.radius < _LEGIBLE / 2:
            return legible
        # The true curvature may crowd the rim, which only a far better fit is worth.
        true_to_scale, its_stress = attempt(float(1 / chart.radius), 1.0)
        return true_to_scale if its_stress < stress / 2 else legible

    def __call__(self, points: Tensor) -> Places:
        """Return the (n,) places of (n, d) points."""
        # In a plane, cosh(d) is linear in a point's coordinates. Far landmarks are weighted down.
        known = _on_hyperboloid(self.places) * [1, -1, -1]
        solver = np.linalg.pinv(known / known[:, :1], 1e-4) / known[:, 0]
        places = []
        for block in points.detach().cpu().split(_BLOCK):
            wanted = (self.scale * _distances(block, self.landmarks, self.manifold)) ** self.power
            # A point beyond reach is brought nearer to all landmarks, which keeps its direction.
            excess = (wanted.min(1, keepdims=True) - _FARTHEST / 2).clip(0)
            wanted = (wanted - excess).clip(max=_FARTHEST)
            found = _from_hyperboloid(np.cosh(wanted) @ solver.T)
            for _ in range(_STEPS):
                found = _relax(found, self.places, wanted)
            places.append(found)
        return np.concatenate(places)

    def distortion(self, points: Tensor) -> Distortion:
        """Measure the picture of (n, d) points, on all pairs of a sample of 200."""
        from scipy.stats import kendalltau

        points = points[sample_rows(len(points), 200, seed=1)].detach().cpu()
        pairs = np.triu_indices(len(points), 1)
        true = _distances(points, points, self.manifold)[pairs]
        drawn = disk_distances(self(points))[pairs]
        tau = kendalltau(true, drawn).statistic if len(np.unique(true)) > 1 else 1.0
        return Distortion(_stress(drawn, true), float(1 + np.nan_to_num(tau)) / 2)


@dataclass(frozen=True, eq=False)
class DiskMap:
    """An atlas and some queries in the disk.

    Attributes:
        training: (m,) The places of a sample of the bank.
        prototypes: For each level, (k,) places. Each is the midpoint of its members as drawn.
        links: The geodesic from each prototype to its parent.
        queries: (n,) The queries' places.
        distortion: Measured on the training sample and the queries together.
    """

    training: Places
    prototypes: list[Places]
    links: list[Places]
    queries: Places
    distortion: Distortion

    @classmethod
    def of(cls, atlas: Atlas, queries: Tensor | None = None, most: int = 1200) -> "DiskMap":
        """Project up to `most` training points, and all (n, d) `queries`."""
        projection = DiskProjection.fit(atlas.points, atlas.manifold)
        shown = atlas.points[sample_rows(len(atlas.points), most)]
        training, paths, prototypes = projection(shown), atlas.paths_of(shown), []
        for centers, members in zip(atlas.centers, paths.T, strict=True):
            # A prototype joins its own members, so that one without any still has a place.
            places = torch.from_numpy(np.append(projection(centers), training))
            segments = np.append(np.arange(len(centers)), members)
            middles = midpoint(torch.view_as_real(places), PoincareBall(c=1.0), segments=segments)
            prototypes.append(torch.view_as_complex(middles).numpy())
        links = [
            geodesic(child, above[parent])
            for level, above, parents in zip(
                prototypes, prototypes[1:], atlas.parents, strict=False
            )
            for child, parent in zip(level, parents, strict=True)
        ]
        queries = shown[:0] if queries is None else torch.as_tensor(queries).cpu()
        distortion = projection.distortion(torch.cat([shown, queries]))
        return cls(training, prototypes, links, projection(queries), distortion)


def sample_rows(size: int, most: int, seed: int = 0) -> NDArray[np.int64]:
    """Return at most `most` of `size` rows, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(seed).choice(size, min(size, most), replace=False))


def lay_out(distances: NDArray[np.float64]) -> Places:
    """Return (n,) places whose distances come close to the (n, n) given ones."""
    distances = distances.clip(max=_FARTHEST)
    # cosh(d) is minus the Minkowski product, so its eigenvectors are coordinates on a hyperboloid.
    # Dividing by each row's size keeps the far points from deciding them.
    sizes = np.cosh(np.median(distances, 1, keepdims=True))
    values, vectors = np.linalg.eigh(np.cosh(distances) / sizes / sizes.T)
    axes = [-1, 0, 1 % len(distances)]
    coordinates = sizes * vectors[:, axes] * np.sqrt((values[axes] * [1, -1, -1]).clip(0))
    # Points that start in one place would never part.
    jitter = np.random.default_rng(0).normal(0, 1e-6, coordinates.shape)
    places = _from_hyperboloid(coordinates + jitter)
    for _ in range(2 * _STEPS):
        places = _relax(places, places, distances)
        places = _shift(places, -places.mean() / 2)  # or a few outliers would claim the centre
    return places


def disk_distances(places: Places) -> NDArray[np.float64]:
    """Return the (n, n) hyperbolic distances between places."""
    return 2 * np.arctanh(np.abs(_shift(places, -places[:, None])))


def geodesic(start: complex, end: complex) -> Places:
    """Return places along the shortest path between two."""
    return _shift(np.linspace(0, 1, 12) * _shift(np.asarray(end), -start), start)


def _shift(places: Places, to: Places | complex) -> Places:
    """The isometry that takes the centre to `to`."""
    return (places + to) / (1 + np.conj(to) * places)


def _relax(places: Places, anchors: Places, wanted: NDArray[np.float64]) -> Places:
    """Move each place by the mean of the moves that would put it right with each anchor."""
    seen = _shift(anchors, -places[:, None])
    reach = np.abs(seen).clip(1e-12, 1 - 1e-12)
    move = (seen * ((2 * np.arctanh(reach) - wanted) / reach)).mean(1)
    return _shift(np.tanh(np.abs(move) / 2) * np.exp(1j * np.angle(move)), places)


def _on_hyperboloid(places: Places) -> NDArray[np.float64]:
    square = np.abs(places) ** 2
    return np.stack([1 + square, 2 * places.real, 2 * places.imag], 1) / (1 - square)[:, None]


def _from_hyperboloid(coordinates: NDArray[np.float64]) -> Places:
    across = coordinates[:, 1] + 1j * coordinates[:, 2]
    return across / (1 + np.sqrt(1 + np.abs(across) ** 2))


def _distances(x: Tensor, y: Tensor, manifold: Manifold) -> NDArray[np.float64]:
    with torch.no_grad():
        return cdist(x, y, manifold).double().numpy()


def _stress(drawn: NDArray[np.float64], true: NDArray[np.float64]) -> float:
    if not true.any():
        return 0.0
    scale = np.vdot(drawn, true) / (np.vdot(drawn, drawn) or 1.0)
    return float(np.linalg.norm(scale * drawn - true) / np.linalg.norm(true))
