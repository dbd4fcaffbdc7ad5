"""The score of an item alone: how far it lies from training neighbours and prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.cluster import HierarchicalKMeans
from hyperood.manifolds import NeighborIndex, cdist, midpoint
from hyperood.manifolds.sparse import SparseIndex
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.views import View, Views

# Enough bank items to measure a mean and a spread on.
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class ViewBank:
    """The training points of one view, with their prototypes.

    Attributes:
        view: The points.
        centers: The prototypes at each level, finest first; with classes, one level of them.
        parents: For each level but the last, the parent of each prototype.
        n_neighbors: How many neighbours the neighbour distance is a mean over.
        prototype_weight: The prototype distance's share of the score.
        mean: (2,) The mean neighbour and prototype distance of the training points themselves.
        spread: (2,) Their standard deviations.
    """

    view: View
    centers: list[Tensor]
    parents: list[Tensor]
    n_neighbors: int
    prototype_weight: float
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def fit(
        cls,
        view: View,
        classes: NDArray[np.int64] | None,
        *,
        n_neighbors: int,
        prototype_weight: float,
        levels: Sequence[int],
        random_state: int | None,
    ) -> "ViewBank":
        """Find the prototypes, and how far training points lie from them and from each other."""
        points, parents = view.dense(), []
        if classes is None:
            sizes = [min(size, len(view) // 2) for size in levels]
            tree = HierarchicalKMeans(sizes, manifold=view.manifold, random_state=random_state)
            centers = [torch.as_tensor(level.data) for level in tree.fit(points).cluster_centers_]
            parents = tree.parents_
        else:
            segments = torch.as_tensor(classes, device=points.device)
            centers = [midpoint(points, view.manifold, segments=segments)]
        k = min(n_neighbors, len(view) - 1)
        if points is not view.points:
            prototype_weight = 0  # those of a sparse view are only approximate
        raw = cls(view, centers, parents, k, prototype_weight, np.zeros(2), np.ones(2))
        sample = view[np.random.default_rng(random_state).permutation(len(view))[:_SAMPLE]]
        distances = raw._distances(sample, leave_out=1)[0]
        mean = distances.mean(0)
        # Evenly spaced points have no spread, and would make any deviation infinite.
        return replace(raw, mean=mean, spread=distances.std(0).clip(0.01 * mean + 1e-12))

    @cached_property
    def index(self) -> NeighborIndex | SparseIndex:
        """The points, prepared for searching."""
        return self.view.index()

    @cached_property
    def atlas(self) -> Atlas:
        """The points under their prototypes, on the CPU."""
        centers = [level.cpu() for level in self.centers]
        parents = [level.cpu().numpy() for level in self.parents]
        return Atlas(self.view.dense().cpu(), self.view.manifold, centers, parents)

    def score(self, view: View) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return (n,) scores, in deviations of the training points', and each nearest row."""
        distances, closest = self._distances(view)
        shares = np.array([1 - self.prototype_weight, self.prototype_weight])
        return ((distances - self.mean) / self.spread * shares).sum(1), closest

    def _distances(self, view: View, leave_out: int = 0) -> tuple[NDArray, NDArray]:
        apart, rows = self.index.query(view.points, self.n_neighbors + leave_out)
        distances = np.zeros((len(view), 2))
        distances[:, 0] = apart[:, leave_out:].double().mean(1).cpu()
        if self.prototype_weight:
            points = view.dense()
            to_centers = cdist(points, self.centers[0].to(points.device), self.view.manifold)
            distances[:, 1] = to_centers.amin(1).cpu()
        return distances, rows[:, 0].cpu().numpy()

    def get_state(self) -> dict[str, Any]:
        """Return the bank as JSON values and arrays."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"view": self.view.get_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], device: str) -> "ViewBank":
        """Rebuild the bank that gave `state`."""
        view = View.from_state(state["view"]).checked("saved", device)
        return replace(cls(**state), view=view)


def main_view(banks: dict[str, ViewBank]) -> str:
    """Return the name of the weightiest view, in which neighbours are named and pictures drawn."""
    return max(banks, key=lambda name: banks[name].view.weight)


@torch.no_grad()
def fused_scores(
    banks: dict[str, ViewBank], views: Views
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return (n,) scores over all views, and each item's nearest bank row in the main view.

    The score is the weighted mean of softplus(z) over the views. A view that finds an item
    ordinary then says little, so it cannot outvote one that finds it strange.
    """
    found = {name: bank.score(views[name]) for name, bank in banks.items()}
    evidence = [np.logaddexp(0, scores) for scores, _ in found.values()]
    weights = [bank.view.weight for bank in banks.values()]
    return np.average(evidence, 0, weights), found[main_view(banks)][1]
