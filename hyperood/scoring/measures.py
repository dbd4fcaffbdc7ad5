"""The ways to measure how far an item lies from a bank. A new score is one more function here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from numpy.typing import ArrayLike
from torch import Tensor

from hyperood.manifolds import Sphere, cdist
from hyperood.manifolds.distances import ambiguity
from hyperood.neighbors.sparse import SparseIndex


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What a measure sees of n items in one view. Each distance is computed on first use.

    Attributes:
        view: The items' `View`.
        bank: The `ViewBank`, with the training points as its `view`.
        own: Whether the items are in that bank. Each is then no neighbour of itself.
    """

    view: Any
    bank: Any
    own: bool = False

    @cached_property
    def nearest(self) -> tuple[Tensor, Tensor]:
        """The (n, k) distances to the nearest training items, rising, and their rows."""
        distances, rows = self.bank.index.query(self.view.points, self.bank.n_neighbors + self.own)
        return distances[:, int(self.own) :], rows[:, int(self.own) :]

    @cached_property
    def to_prototypes(self) -> Tensor:
        """(n, c) The distances to the finest prototypes: with labels, those of the classes."""
        points = self.view.dense()
        return cdist(points, self.bank.centers[0].to(points.device), self.bank.view.manifold)


Measure: TypeAlias = Callable[[Surroundings], Tensor | ArrayLike]
Measures: TypeAlias = Mapping[str | Measure, float]


def neighbor_distance(around: Surroundings) -> Tensor:
    """Return (n,) the mean distance to the nearest training items."""
    return around.nearest[0].double().mean(1)


def neighbor_angle(around: Surroundings) -> Tensor:
    """Return (n,) the mean angle to the sparse training vectors that point the most alike."""
    if isinstance(around.view.points, Tensor):
        raise ValueError('The measure "angle" is for sparse views; put dense ones on a sphere.')
    index, skipped = SparseIndex(around.bank.view.points, Sphere()), int(around.own)
    angles, _ = index.query(around.view.points, around.bank.n_neighbors + skipped)
    return angles[:, skipped:].mean(1)


def prototype_distance(around: Surroundings) -> Tensor:
    """Return (n,) the distance to the nearest prototype."""
    return around.to_prototypes.amin(1)


def prototype_ambiguity(around: Surroundings) -> Tensor:
    """Return (n,) how little nearer the nearest prototype is than the next ones."""
    return ambiguity(around.to_prototypes)


# A model file names its measures by this closed table.
MEASURES: dict[str, Measure] = {
    "neighbors": neighbor_distance,
    "angle": neighbor_angle,
    "prototype": prototype_distance,
    "ambiguity": prototype_ambiguity,
}


def usual_measures(prototype_weight: float = 0.1) -> dict[str | Measure, float]:
    """Return the shares of the neighbour and the prototype distance."""
    if not 0 <= prototype_weight <= 1:
        raise ValueError(f"prototype_weight must be from 0 to 1, not {prototype_weight}.")
    return {"neighbors": 1 - prototype_weight, "prototype": prototype_weight}


def checked_measures(measures: Measures) -> dict[str | Measure, float]:
    """Return the measures that have a share, after checking them."""
    for measure, share in measures.items():
        if not (callable(measure) or measure in MEASURES) or not share >= 0:
            raise ValueError(
                f"A measure is a function or one of {', '.join(MEASURES)}, with a share of 0 or "
                f"more; not {measure!r} with {share}."
            )
    if not any(measures.values()):
        raise ValueError("At least one measure needs a share above 0.")
    return {measure: share for measure, share in measures.items() if share}


def measure_names(measures: Measures) -> dict[str, float]:
    """Return the measures as a model file holds them."""
    if any(map(callable, measures)):
        raise ValueError(f"Only the measures {', '.join(MEASURES)} can be saved, and no function.")
    return {str(name): share for name, share in measures.items()}
