"""The tree of a screening, pruned to what one picture can hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperood.cluster import Tree

_TWIGS, _FEWEST_ITEMS = 300, 4
_SHRINKING = 2.5
_MOST_FAMILIES, _OPENED_FAMILIES, _FAMILY_TWIGS = 100, 10, 12


class Outline(NamedTuple):
    """The b largest branches over the training items and a pool's new ones; b is under 1,000.

    Branch 0 holds everything, and each branch is directly followed by all that lie within it.
    Identical items count once. A branch also holds the items of twigs that were pruned.

    Attributes:
        parents: (b,) The branch that each lies in; -1 for branch 0.
        pool: (b,) How many items of the pool it holds.
        training: (b,) How many training items.
        family: (b,) The family that was found in it, or -1. The first 100 families have a branch.
    """

    parents: NDArray[np.int64]
    pool: NDArray[np.int64]
    training: NDArray[np.int64]
    family: NDArray[np.int64]


def prune(
    tree: Tree, new: NDArray[np.bool_], families: Sequence[int] | NDArray[np.int64]
) -> tuple[Outline, NDArray[np.int64]]:
    """Return the outline, and (n,) the smallest of its branches that each point lies in.

    Sizes fall into classes, each 2.5 times smaller than the last. A branch is kept if it is the
    first of its class on the way from the root, so that long chains of small splits collapse.

    Args:
        tree: Over n points.
        new: (n,) Which of them are the pool's.
        families: Their nodes, which are kept however small, the first with some twigs.
    """
    total = len(new)
    classes = np.ceil(np.log(total / tree.sizes) / np.log(_SHRINKING) - 0.5).clip(0)
    above = np.where(tree.parents >= 0, classes[tree.parents], 0)
    family = np.full(len(classes), -1)
    named = np.asarray(families[:_MOST_FAMILIES], np.int64)
    family[named] = np.arange(len(named))
    large = tree.sizes >= max(total / _TWIGS, _FEWEST_ITEMS)
    for top in named[:_OPENED_FAMILIES]:
        start, size = tree.starts[top], tree.sizes[top]
        inside = (tree.starts >= start) & (tree.starts + tree.sizes <= start + size)
        large |= inside & (tree.sizes >= max(size / _FAMILY_TWIGS, 2))
    nodes = np.flatnonzero(((classes > above) & large) | (family >= 0))
    nodes = nodes[np.lexsort((-tree.sizes[nodes], tree.starts[nodes]))]
    parents, branches = [-1], np.zeros(total, np.int64)
    for node in nodes.tolist():
        members = tree.members(node)
        parents.append(branches[members[0]])
        branches[members] = len(parents) - 1
    pool, training = (np.append(side.sum(), tree.totals(side)[nodes]) for side in (new, ~new))
    return Outline(np.array(parents), pool, training, np.append(-1, family[nodes])), branches
