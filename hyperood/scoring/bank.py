"""The training points of one view, and how far an item lies from them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.cluster import HierarchicalKMeans
from hyperood.manifolds import as_points, midpoint
from hyperood.manifolds.names import frozen
from hyperood.neighbors.cells import CellIndex, Cells
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.measures import MEASURES, Measures, Surroundings, measure_names
from hyperood.scoring.views import View

# A bank is in the order of its hashes, so its first points are a fair sample to find prototypes in.
_CLUSTERED = 20_000


class Scale(NamedTuple):
    """The (s,) mean and spread of s measures over familiar items."""

    mean: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def of(cls, measured: NDArray[np.float64]) -> "Scale":
        """Learn from (n, s) measures."""
        mean = measured.mean(0)
        # Evenly spaced points have no spread, and would make any deviation infinite.
        return cls(mean, measured.std(0).clip(0.01 * np.abs(mean) + 1e-12))


@dataclass(frozen=True, eq=False)
class ViewBank:
    """The training points of one view, with their prototypes.

    Attributes:
        view: The points.
        centers: The prototypes at each level, finest first; with classes, one level of them.
        parents: For each level but the last, the parent of each prototype.
        n_neighbors: How many neighbours a measure sees.
        measures: Each measure with its share of the view's score.
        cells: If the search is approximate, the `Cells` that it goes by.
    """

    view: View
    centers: list[Tensor]
    parents: list[Tensor]
    n_neighbors: int
    measures: Measures
    cells: tuple | None = None

    @classmethod
    def fit(
        cls,
        view: View,
        classes: NDArray[np.int64] | None,
        *,
        n_neighbors: int,
        measures: Measures,
        levels: Sequence[int],
        random_state: int | None,
        exact: bool = True,
    ) -> "ViewBank":
        """Find the prototypes: of the (n,) classes, where −1 is none, or else by k-means.

        The view's own come first. Without those or `levels` there are none. Unless it must be
        `exact`, the search of a large flat view may miss about one nearest neighbour in a hundred.
        """
        centers, parents = [], []
        view = replace(view, manifold=frozen(view.manifold))
        if view.prototypes is not None:
            centers = [as_points(view.prototypes, view.manifold, "prototypes").detach().clone()]
        elif levels and classes is not None and (labelled := classes >= 0).any():
            segments = np.unique(classes[labelled], return_inverse=True)[1]
            points = view.dense()[torch.from_numpy(labelled)]
            centers = [midpoint(points, view.manifold, segments=segments)]
        elif levels:
            sizes = [min(size, len(view) // 2) for size in levels]
            tree = HierarchicalKMeans(sizes, manifold=view.manifold, random_state=random_state)
            found = tree.fit(view[:_CLUSTERED].dense()).cluster_centers_
            centers = [torch.as_tensor(level.data) for level in found]
            parents = tree.parents_
        cells = None
        if not exact and isinstance(view.points, Tensor) and "neighbors" in measures:
            cells = Cells.of(view.points, view.manifold)
        return cls(view, centers, parents, min(n_neighbors, len(view) - 1), measures, cells)

    @cached_property
    def index(self) -> Any:
        """The points, prepared for searching."""
        if self.cells is None:
            return self.view.index()
        return CellIndex(self.view.dense(), Cells(*self.cells))

    @cached_property
    def atlas(self) -> Atlas:
        """The points under their prototypes, on the CPU."""
        centers = [level.cpu() for level in self.centers]
        parents = [level.cpu().numpy() for level in self.parents]
        return Atlas(self.view.dense().cpu(), self.view.manifold, centers, parents)

    @torch.no_grad()
    def measure(self, around: Surroundings) -> NDArray[np.float64]:
        """Return the (n, s) measures of n items."""
        measured = np.empty((len(around.view), len(self.measures)))
        for column, measure in enumerate(self.measures):
            values = (measure if callable(measure) else MEASURES[measure])(around)
            measured[:, column] = values.numpy(force=True) if isinstance(values, Tensor) else values
        return measured

    def evidence(self, measured: NDArray[np.float64], scale: Scale) -> NDArray[np.float64]:
        """Return (n,) softplus(z), where z mixes the measures in deviations of familiar items."""
        z = ((measured - scale.mean) / scale.spread * list(self.measures.values())).sum(1)
        return np.logaddexp(0, z)

    def get_state(self) -> dict[str, Any]:
        """Return the bank as JSON values and arrays."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"view": self.view.get_state(), "measures": measure_names(self.measures)}

    @classmethod
    def from_state(cls, state: dict[str, Any], device: str) -> "ViewBank":
        """Rebuild the bank that gave `state`."""
        view = View.from_state(state["view"]).checked("saved", device)
        return replace(cls(**state), view=view)
