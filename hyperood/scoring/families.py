"""Families: the branches of a tree that a pool crowds beyond chance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from hyperood.cluster import Tree
from hyperood.cluster.tree import likeness
from hyperood.jit import kernel
from hyperood.neighbors.graph import NeighborGraph

# A branch that is hardly denser in the pool than elsewhere is a shift, and no family.
_LEAST_DENSITY = 3
_ROOT_RATIO = 100
_GROWTH_ROUNDS = 3


class Family(NamedTuple):
    """Items of a pool that are alike, and too many to have come as the training items did.

    Attributes:
        members: Their positions in the pool, ascending.
        n_known: How many distinct training items lie among them.
        p_value: The chance that a familiar pool has any branch so crowded.
        typical: The position of the member that is most like the others.
        substructure: For molecules, the SMILES of a large part that most members share; or "".
    """

    members: NDArray[np.int64]
    n_known: int
    p_value: float
    typical: int
    substructure: str = ""


class Sides(NamedTuple):
    """Which of n items are tested, which they are compared with, and the tested ones' `draws`.

    `draws` is at least their number: repeats and known items took draws that show no new item.
    """

    tested: NDArray[np.bool_]
    compared: NDArray[np.bool_]
    draws: float

    def tail(self, tested: NDArray, compared: NDArray) -> NDArray[np.float64]:
        """Bound the hypergeometric chance of so many tested items, among these and `compared`."""
        ours, theirs = np.ceil(self.draws), self.compared.sum()
        log_mass = (
            _log_choose(ours, tested)
            + _log_choose(theirs, compared)
            - _log_choose(ours + theirs, tested + compared)
        )
        # Later terms of the tail fall at least as fast as the first, so a geometric sum bounds it.
        fall = (ours - tested) * compared / ((tested + 1) * (theirs - compared + 1))
        return np.where(fall < 1, np.exp(log_mass) / (1 - fall).clip(1e-9), 1).clip(1e-300, 1)


def _log_choose(n: NDArray, k: NDArray) -> NDArray[np.float64]:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def branch_p_values(
    tree: Tree, sides: Sides, level: float, among: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    """Return (m,) p-values of the nodes, corrected for all that are tested; 1 for the others.

    The correction is Bonferroni's, weighted towards branches that stand apart from the rest. By
    Tarone's rule, one too small ever to reach `level` is neither tested nor counted. With `among`,
    only those nodes are tested, with equal weights.
    """
    tested, compared = tree.totals(sides.tested), tree.totals(sides.compared)
    nodes = np.flatnonzero(tested + compared > 1) if among is None else among
    weights = _isolation(tree)[nodes] if among is None else np.ones(len(nodes))
    sizes = (tested + compared)[nodes]
    most = np.minimum(sizes, int(sides.draws))
    best = sides.tail(most, sizes - most) / weights
    order = np.argsort(best, kind="stable")
    kept = order[best[order] * weights[order].cumsum() <= level]
    nodes, weights, found = nodes[kept], weights[kept], np.ones(len(tree.sizes))
    found[nodes] = sides.tail(tested[nodes], compared[nodes]) * (weights.sum() / weights)
    return found.clip(max=1)


def _isolation(tree: Tree) -> NDArray[np.float64]:
    """Weigh each branch by how much more it holds together than it holds to its sibling."""
    ratios = np.where(tree.parents >= 0, tree.bonds / tree.bonds[tree.parents], _ROOT_RATIO)
    return np.log(ratios.clip(1.01, _ROOT_RATIO)) ** 2 / tree.sizes


def crowded_branches(
    tree: Tree, sides: Sides, p_values: NDArray[np.float64], level: float
) -> NDArray[np.int64]:
    """Return the disjoint significant nodes that hold the most evidence, most significant first."""
    expected = tree.totals(sides.compared) * sides.draws / max(sides.compared.sum(), 1)
    dense = tree.totals(sides.tested) >= _LEAST_DENSITY * expected
    worth = np.where(dense & (p_values <= level), 1e-9 - np.log(p_values / level), 0)
    # Beyond the smallest p-value, two halves would always seem worth more than their whole.
    worth[dense & (p_values < 1e-250)] = np.inf
    nodes = np.flatnonzero(_best_cut(tree.parents, worth))
    return nodes[np.lexsort((-tree.sizes[nodes], p_values[nodes]))]


@kernel(nogil=True)
def _best_cut(parents: NDArray, worth: NDArray) -> NDArray:
    below = np.zeros(len(worth))
    for node, parent in enumerate(parents):
        if parent >= 0:
            below[parent] += max(below[node], worth[node])
    chosen, covered = np.zeros(len(worth), np.bool_), np.zeros(len(worth), np.bool_)
    for node in range(len(worth) - 1, -1, -1):
        above = parents[node] >= 0 and covered[parents[node]]
        chosen[node] = not above and worth[node] > 0 and worth[node] >= below[node]
        covered[node] = above or chosen[node]
    return chosen


def membership(
    tree: Tree,
    graph: NeighborGraph,
    nodes: NDArray[np.int64],
    new: NDArray[np.bool_],
    suspects: NDArray[np.bool_],
) -> NDArray[np.int64]:
    """Return (n,) each new item's family, as an index into `nodes`, or -1.

    A branch ends sharply where a family does not. An item is within a neighbour's reach if it lies
    within twice that one's mean distance to its eight nearest. A member that is out of the reach of
    most of its own eight only borders on the family, and leaves. One of the `suspects` joins, if it
    is within reach of a member that is nearer to it than any training item.
    """
    close = graph.distances <= 2 * graph.distances[:, :8].mean(1)[graph.rows]
    belongs, family = new & (close[:, :8].mean(1) >= 0.5), np.full(len(new), -1)
    for index, node in enumerate(nodes):
        members = tree.members(node)
        family[members[(belongs if belongs[members].any() else new)[members]]] = index
    for _ in range(_GROWTH_ROUNDS):
        rows = np.flatnonzero(belongs & suspects & (family < 0))
        nearer = np.logical_and.accumulate(new[graph.rows[rows]], 1)
        around = np.where(nearer & close[rows], family[graph.rows[rows]], -1)
        family[rows] = around[np.arange(len(rows)), (around >= 0).argmax(1)]
    return family


def typical_members(graph: NeighborGraph, family: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each family, the item that its other members find the most alike."""
    members = np.flatnonzero(family >= 0)
    rows = graph.rows[members]
    votes = likeness(graph.distances[members]) * (family[rows] == family[members, None])
    order = np.lexsort(
        (-np.bincount(rows.ravel(), votes.ravel(), len(family))[members], family[members])
    )
    return members[order[np.unique(family[members][order], return_index=True)[1]]]
