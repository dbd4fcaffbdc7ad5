"""From raw vectors to their views."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hyperood.encoders.vectors import scatter
from hyperood.encoders.vectors.head import fit_head, head_views, new_head
from hyperood.encoders.vectors.recipe import Recipe, Vectors
from hyperood.encoders.vectors.sparse import SparseScale, class_directions, cosines
from hyperood.manifolds import Manifold, to_manifold
from hyperood.nn import PrototypeHead
from hyperood.scoring.lift import RADIUS, Lift, in_half_space
from hyperood.scoring.views import View, Views, checked, concat
from hyperood.scoring.whitening import Whitener

_LOCAL_RIDGE = 0.2
_GLOBAL_RIDGE = 0.03
# Beside a head with this share, a third search changes too little to be worth its time.
_DOMINANT = 0.75
_BLOCK = 2**19  # values that are encoded at a time, so that they stay in cache


@dataclass(frozen=True, eq=False)
class VectorEncoder:
    """The maps from vectors to at most four views.

    - "vectors": the scaled vectors. Wide ones are whitened by the differences between neighbours,
      and rectified ones are first split into their direction and the logarithm of their norm.
    - "whitened": wide vectors, whitened by their scatter within classes, in the half-space.
    - "head": the head's linear map of them, in the half-space.
    - "classes": the head's points, among its prototypes.

    Attributes:
        recipe: What was chosen.
        scale: Brings the columns to one scale.
        local: The whitening of "vectors", or None.
        within: That of "whitened", or None.
        head: The head, or None.
        directions: For sparse vectors, the class means. The head reads the cosines to them.
    """

    recipe: Recipe
    scale: Lift | SparseScale
    local: Whitener | None = None
    within: Whitener | None = None
    head: PrototypeHead | None = None
    directions: csr_array | None = None

    @classmethod
    def fit(
        cls, vectors: Vectors, classes: NDArray[np.int64] | None, recipe: Recipe
    ) -> "VectorEncoder":
        """Learn from (n, d) vectors and their (n,) classes, where −1 is no class."""
        kind = SparseScale if isinstance(vectors, csr_array) else Lift
        fitted = cls(recipe, kind.fit(vectors, recipe.by_column))
        if not (recipe.whiten or recipe.head_share):
            return fitted
        x = fitted._inputs(vectors)
        within_classes = recipe.whiten and recipe.head_share < _DOMINANT
        if recipe.whiten and not (recipe.spherical and within_classes):
            z = fitted._compared(vectors, x)
            local = scatter.whitening(z, scatter.neighbor_offsets(z), _LOCAL_RIDGE)
            fitted = replace(fitted, local=local)
        if within_classes:
            within = scatter.whitening(x, scatter.class_offsets(x, classes), _GLOBAL_RIDGE)
            fitted = replace(fitted, within=within)
        if recipe.head_share and classes is not None:
            rows, labels = _labelled(classes)
            x = x[rows]
            if isinstance(x, csr_array):
                fitted = replace(fitted, directions=class_directions(x, labels))
                x = cosines(x, fitted.directions)
            fitted = replace(fitted, head=fit_head(x, labels, recipe))
        return fitted

    @torch.no_grad()
    def __call__(self, vectors: Vectors) -> Views:
        """Return the views of (n, d) vectors. The products are in float64, whatever the batch."""
        size = 4096 if isinstance(vectors, csr_array) else max(256, _BLOCK // vectors.shape[1])
        starts = range(0, max(vectors.shape[0], 1), size)
        return concat([self._views(vectors[start : start + size]) for start in starts])

    def gaps(self, first: Vectors, second: Vectors) -> tuple[NDArray[np.integer], NDArray]:
        """Return the columns of two (1, d) vectors, and their scaled differences there, squared."""
        if isinstance(self.scale, SparseScale):
            gaps = self.scale(first) - self.scale(second)
            return gaps.indices, gaps.data**2
        gaps = self.scale.scaled(first) - self.scale.scaled(second)
        return np.arange(gaps.shape[1]), gaps[0].square().numpy()

    def get_state(self) -> dict[str, Any]:
        """Return the encoder as JSON values, arrays and manifolds."""
        return vars(self) | {
            "recipe": vars(self.recipe),
            "scale": vars(self.scale),
            "local": self.local and vars(self.local),
            "within": self.within and vars(self.within),
            "head": self.head and dict(self.head.state_dict()),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "VectorEncoder":
        """Rebuild the encoder that gave `state`."""
        recipe, head = Recipe(**state["recipe"]), None
        if weights := state.get("head"):
            classes = len(weights["prototypes.tables.0.weight"])
            head = new_head(weights["weight"].shape[1], classes, recipe.manifold)
            head.requires_grad_(False).load_state_dict(weights)
        scale = (Lift if "mean" in state["scale"] else SparseScale)(**state["scale"])
        local, within = (state.get(n) and Whitener(**state[n]) for n in ("local", "within"))
        return cls(recipe, scale, local, within, head, state.get("directions"))

    def _inputs(self, vectors: Vectors) -> Any:
        if isinstance(self.scale, SparseScale):
            return self.scale(vectors)
        scaled = self.scale.scaled(vectors)
        return scatter.narrowed(scaled) if self.recipe.whiten else scaled

    def _compared(self, vectors: Vectors, x: Any) -> Any:
        """What the view "vectors" compares. In activations, the norm is one coordinate of many."""
        if not self.recipe.rectified:
            return x
        x = torch.from_numpy(vectors.astype(np.float64)).clamp_(-1e150, 1e150)
        norms = x.norm(dim=1, keepdim=True).clamp_min_(1e-150)
        return torch.cat([scatter.narrowed(x / norms), norms.log()], 1)

    def _views(self, vectors: Vectors) -> Views:
        x, manifold, share = self._inputs(vectors), self.recipe.manifold, self.recipe.head_share
        weight = (1 - share) / (1 if self.within is None else 2)
        if isinstance(x, csr_array):
            views = {"vectors": View(x, manifold, weight)}
        else:
            z = x if self.local is None else RADIUS * self.local(self._compared(vectors, x))
            views = {"vectors": View(to_manifold(z.float(), manifold), manifold, weight)}
        if self.within is not None:
            points = in_half_space(self.within(x), manifold)
            views["whitened"] = View(points, manifold, weight, {"neighbors": 1})
        if self.head is not None:
            x = x if self.directions is None else cosines(x, self.directions)
            views |= head_views(self.head, x, share)
        return views


@dataclass(frozen=True)
class Points:
    """Stands in for the encoder where the rows are already points of a manifold."""

    manifold: Manifold

    def __call__(self, points: Vectors) -> Views:
        """Return the view "points"."""
        return checked({"points": View(points, self.manifold)})

    def get_state(self) -> dict[str, Any]:
        """Return the manifold."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Points":
        """Rebuild what gave `state`."""
        return cls(**state)


def _labelled(classes: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows that have a class, and their classes, numbered from 0."""
    rows = np.flatnonzero(classes >= 0)
    names, labels = np.unique(classes[rows], return_inverse=True)
    if len(names) < 2:  # a fold took all the other classes away, and its head can know nothing
        return np.arange(len(classes)), np.arange(len(classes)) % 2
    return rows, labels
