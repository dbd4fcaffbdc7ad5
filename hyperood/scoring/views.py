"""A view: one point on a manifold for each item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack
from torch import Tensor

from hyperood.manifolds import Manifold, NeighborIndex, as_points, describe, rebuild
from hyperood.neighbors import Points, distances_to, index_over
from hyperood.neighbors.sparse import SparseIndex, sketch
from hyperood.scoring.measures import Measures

_CHUNK = 16_384


@dataclass(frozen=True, eq=False)
class View:
    """Points with the manifold that they lie on.

    Attributes:
        points: (n, d) points of `manifold`, or a SciPy `csr_array` of vectors such as counts.
            In hyperbolic space, sparse vectors stand in the half-space at the height of their norm.
        manifold: Any geoopt manifold.
        weight: How much the view counts beside others.
        measures: How this view is scored, if not as the `Scorer` scores the others.
        prototypes: (c, d) Points that stand in for those of k-means or the class midpoints.

    Example:
        >>> from hyperood.manifolds import Euclidean
        >>> len(View(torch.zeros(5, 2), Euclidean()))
        5
    """

    points: Points
    manifold: Manifold
    weight: float = 1.0
    measures: Measures | None = None
    prototypes: Tensor | None = None

    def __len__(self) -> int:
        return int(self.points.shape[0])

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> "View":
        return replace(self, points=self.points[rows])

    def checked(self, name: str, device: str = "cpu") -> "View":
        """Return the view with validated points, the dense ones on `device`."""
        if not 0 < self.weight < np.inf:
            raise ValueError(f"The weight of view {name!r} must be positive, not {self.weight}.")
        if not issparse(self.points):
            points = as_points(self.points, self.manifold, f"view {name!r}")
            return replace(self, points=points.detach().to(device))
        if not np.isfinite(self.points.data).all():
            raise ValueError(f"View {name!r} holds NaN or infinity.")
        if isinstance(self.points, csr_array) and self.points.has_canonical_format:
            return self
        vectors = csr_array(self.points, copy=True)
        vectors.sum_duplicates()
        return replace(self, points=vectors)

    def dense(self) -> Tensor:
        """Return points of the manifold; sparse vectors are approximated in fewer dimensions."""
        if isinstance(self.points, Tensor):
            return self.points
        return sketch(self.points, self.manifold)

    def index(self) -> NeighborIndex | SparseIndex:
        """Prepare the points for `query(points, k)`."""
        return index_over(self.points, self.manifold)

    def distances_to(self) -> Callable[[Any], Tensor]:
        """Return the function from n other points to their (n, m) distances to these."""
        return distances_to(self.points, self.manifold)

    def get_state(self) -> dict[str, Any]:
        """Return the view as JSON values and arrays."""
        return {"points": self.points, "manifold": describe(self.manifold), "weight": self.weight}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "View":
        """Rebuild the view that gave `state`."""
        points = state["points"]
        if isinstance(points, tuple):  # as format 1 holds sparse points
            points = csr_array(*points)
            points.check_format()
        return View(points, rebuild(state["manifold"]), state["weight"])


Views = dict[str, View]


def count(views: Views) -> int:
    """Return the number of items."""
    return len(next(iter(views.values())))


def main_view(views: Views) -> str:
    """Return the name of the weightiest view."""
    return max(views, key=lambda name: views[name].weight)


def select(views: Views, rows: slice | NDArray[np.integer]) -> Views:
    """Return the views of some items."""
    return {name: view[rows] for name, view in views.items()}


def concat(parts: Sequence[Views]) -> Views:
    """Join the views of several sets of items."""
    if len(parts) == 1:
        return parts[0]
    joined = {}
    for name, view in parts[0].items():
        points: list[Any] = [part[name].points for part in parts]
        dense = isinstance(view.points, Tensor)
        joined[name] = replace(view, points=torch.cat(points) if dense else vstack(points, "csr"))
    return joined


def in_chunks(
    encode: Callable[[NDArray[np.int64]], Views],
    size: int,
    done: Callable[[float], object] = lambda _: None,
) -> Views:
    """Return the views of rows 0 to `size`, in bounded working memory. `done` gets the share."""
    parts = []
    for start in range(0, size, _CHUNK):
        parts.append(checked(encode(np.arange(start, min(start + _CHUNK, size)))))
        done(start / size)
    del encode  # it may hold as much as the parts do
    return concat(parts)


def checked(views: Views, device: str = "cpu") -> Views:
    """Return validated views, all of one length."""
    if not views or not all(isinstance(view, View) for view in views.values()):
        raise ValueError(
            "Views are a dict from names to View(points, manifold), with at least one."
        )
    lengths = {name: len(view) for name, view in views.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"Every view needs one point for each item, but they have {lengths}.")
    return {name: view.checked(name, device) for name, view in views.items()}


def point_keys(data: Views | NDArray[np.floating]) -> NDArray[np.int64]:
    """Return (n,) keys that are equal for equal rows, or for equal points in every view."""
    tables = [v.dense().cpu().numpy() for v in data.values()] if isinstance(data, dict) else [data]
    keys = np.zeros(len(tables[0]), np.int64)
    for table in tables:
        # Adding 0 turns -0 into 0, and float32 into float64.
        digests = (
            blake2b((row + np.float64(0)).tobytes(), digest_size=8).digest() for row in table
        )
        keys = 31 * keys + np.frombuffer(b"".join(digests), "<i8")
    return keys
