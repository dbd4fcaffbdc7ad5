"""A pool's scores: the evidence that it crowds the place where an item lies.

Each of n items has a side: False in the training set, True in the pool. No item's evidence counts
its own side, so the scores of training items show what those of familiar pool items look like.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from hyperood.cluster import Tree
from hyperood.jit import kernel
from hyperood.neighbors.graph import NeighborGraph
from hyperood.scoring.pool import Scores, effect_size, standardized

NEIGHBORS = 32
_BALLS = np.array([2, 3, 4, 6, 8, 12, 16, 24, NEIGHBORS])
_DENSITIES = np.array([3, 10, 100])
_LARGEST_CROWD = 300
# The weights of the contrast, the rarity and the balls: in a pool that hardly differs, beside the
# crowds; and in one that does, beside the weights that separate its sides best.
_FOR_NEEDLES = np.array([0.3, 0.5, 0.0])
_FOR_SHIFTS = np.array([1.0, 0.2, 0.3])


def evidence(count: NDArray, size: NDArray, share: float) -> Scores:
    """Return the log Bayes factor that the pool is 3, 10 or 100 times as dense here as by chance.

    `count` of `size` items are in the pool, where chance gives it `share` of them.
    """
    terms = [count * np.log(r) - size * np.log(r * share + 1 - share) for r in _DENSITIES]
    return np.logaddexp.reduce(terms) - np.log(len(terms))


def ball_evidence(graph: NeighborGraph, sides: NDArray) -> Scores:
    """Return (n,) the evidence among each item's 2 to 32 nearest others, averaged."""
    sizes = np.unique(_BALLS.clip(max=graph.rows.shape[1]))
    counts = sides[graph.rows].cumsum(1, np.int8)[:, sizes - 1]
    return logsumexp(evidence(counts, sizes, sides.mean()), 1) - np.log(len(sizes))


def branch_evidence(tree: Tree, sides: NDArray) -> Scores:
    """Return (n,) the evidence among the others in each item's branches, averaged over those.

    A branch weighs the logarithm of how much it grew, so every scale counts alike.
    """
    parents, counts = tree.parents, tree.totals(sides)
    counted = (parents >= 0) & (tree.sizes[parents] <= _LARGEST_CROWD)
    weights = np.where(counted, np.log(tree.sizes[parents] / tree.sizes), 0)
    found, total = np.zeros(len(sides)), _along_paths(parents, weights)[: len(sides)]
    for own in (0, 1):
        logs = evidence(counts - own, tree.sizes - 1, sides.mean())[parents].clip(max=600)
        rows = (sides == own) & (total > 0)
        sums = _along_paths(parents, weights * np.exp(logs * counted))[: len(sides)]
        found[rows] = np.log((sums[rows] / total[rows]).clip(1e-300))
    return found


@kernel(nogil=True)
def _along_paths(parents: NDArray, values: NDArray) -> NDArray:
    """Sum each node's value with those of its ancestors."""
    sums = values.copy()
    for node in range(len(sums) - 1, -1, -1):
        if parents[node] >= 0:
            sums[node] += sums[parents[node]]
    return sums


def blend(
    contrast: Scores,
    alone: Scores,
    balls: Scores,
    branches: Scores,
    sides: NDArray,
    separation: tuple[float, float],
    fair: bool,
    anchor: float = 0.0,
) -> Scores:
    """Return (n,) scores that find small crowds and, as far as the sides differ, a broad shift.

    Args:
        contrast: The regression of each item's side on the other items.
        alone: The scores alone.
        balls: From `ball_evidence`.
        branches: From `branch_evidence`.
        sides: The sides.
        separation: The range of the gap between the sides over which the shift takes over.
        fair: Whether `alone` treats both sides alike, so that it can help to tell them apart.
        anchor: The further weight of the rarity of `alone`, in deviations of the rest.
    """
    from scipy.optimize import nnls

    ranked = np.sort(alone if fair else alone[sides])
    rarity = -np.log((1 + len(ranked) - np.searchsorted(ranked, alone)) / (len(ranked) + 2))
    parts = np.stack([standardized(contrast), rarity, np.arcsinh(balls)], 1)
    needles = np.logaddexp(0, [balls - 0.5, branches - 0.5]).mean(0) + parts @ _FOR_NEEDLES
    usable = (parts - parts.mean(0)) * [1, fair, 1]
    best = usable @ nnls(usable, sides - sides.mean())[0]
    gap, noise = effect_size(best, sides), np.sqrt(1 / sides.sum() + 1 / (~sides).sum())
    trust = np.interp(gap, separation, (0, 1)) * np.interp(gap / noise, (1, 3), (0, 1))
    usual = parts @ _FOR_SHIFTS
    shift = sum(scores / (scores.std() or 1) for scores in (usual, best * fair)) / 2
    scores = trust * shift + (1 - trust) * needles
    return scores + anchor * scores.std() * rarity
