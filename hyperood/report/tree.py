"""Where a screening's tree lies in the Poincaré disk, and how far the pool crowds each branch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hyperood.report.projection import Places, geodesic
from hyperood.scoring.outline import Outline

# A branch with the share s of the turn lies at this times log(1 / s) from the centre.
_REACH = 0.62
_FAMILY_ROOM, _ALL_FAMILIES_ROOM = 0.05, 0.3
# The pool's items for each one expected, at which a branch takes the next colour.
_CROWDING = (0.5, 2, 4)
_MOST_PINS, _PIN_WIDTH, _PIN_RADIUS = 24, 0.115, 1.075


@dataclass(frozen=True, eq=False)
class DiskTree:
    """The b branches of an `Outline`, each within a wedge of its parent's.

    The disk's circumference grows exponentially with its radius, as a tree's width does with its
    depth, so that every level has the same room.

    Attributes:
        outline: The branches.
        places: (b,) Where each ends, as a complex number.
    """

    outline: Outline
    places: Places

    @classmethod
    def of(cls, outline: Outline) -> "DiskTree":
        """Share out the turn among the tips, by their sizes, and give small families more."""
        parents, sizes = outline.parents, outline.pool + outline.training
        tips = ~np.isin(np.arange(len(parents)), parents)
        families = outline.family >= 0
        least = min(_FAMILY_ROOM, _ALL_FAMILIES_ROOM / max(families.sum(), 1))
        room = np.sqrt(sizes) * tips
        room /= room.sum()
        ends = _subtree_ends(parents)
        for branch in np.flatnonzero(families).tolist():
            inside = room[branch : ends[branch]]
            inside *= max(1, least / inside.sum())
        turns = np.append(0, room.cumsum() / room.sum())
        first, last = turns[:-1], turns[ends]
        depths = _REACH * np.log(1 / (last - first))
        for branch, parent in enumerate(parents[1:], 1):  # an only child still has a line
            depths[branch] = max(depths[branch], depths[parent] + 0.25)
        return cls(outline, np.tanh(depths / 2) * np.exp(1j * np.pi * (first + last)))

    @property
    def expected(self) -> NDArray[np.float64]:
        """(b,) How many items of the pool each branch would hold, if it were like the training."""
        pool, training = self.outline.pool, self.outline.training
        return training * pool[0] / training[0]

    @property
    def crowding(self) -> NDArray[np.int64]:
        """(b,) 0 for under half of the expected items, 2 for twice as many, 3 for four times."""
        pool, training = self.outline.pool, self.outline.training
        # A few items on both sides of the ratio keep chance from colouring the smallest branches.
        prior = 3 * max(1, pool[0] / training[0])
        found = np.digitize((pool + prior) / (self.expected + prior), _CROWDING)
        # A family's twigs are too small to judge alone.
        for top in np.flatnonzero(self.outline.family >= 0):
            found[top : self.ends[top]] = max(found[top], 2)
        return found

    @property
    def widths(self) -> NDArray[np.float64]:
        """(b,) Of each branch's line, where the disk's radius is 500."""
        sizes = self.outline.pool + self.outline.training
        return 2.2 + 16 * np.sqrt(sizes / sizes[0])

    @property
    def pins(self) -> dict[int, complex]:
        """The places beyond the rim where branches show their family's number, none on another."""
        family, chosen = self.outline.family, dict[int, complex]()
        for branch in np.argsort(family)[(family < 0).sum() :][:_MOST_PINS]:
            place = _PIN_RADIUS * self.places[branch] / abs(self.places[branch])
            if all(abs(place - other) > _PIN_WIDTH for other in chosen.values()):
                chosen[int(branch)] = place
        return chosen

    @cached_property
    def ends(self) -> NDArray[np.int64]:
        """(b,) The first later branch that does not lie within each."""
        return _subtree_ends(self.outline.parents)

    def line(self, branch: int) -> Places:
        """Return places along the geodesic from a branch's parent to it."""
        return geodesic(self.places[self.outline.parents[branch]], self.places[branch])


def _subtree_ends(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    ends = np.arange(1, len(parents) + 1)
    for branch in range(len(parents) - 1, 0, -1):
        ends[parents[branch]] = max(ends[parents[branch]], ends[branch])
    return ends
