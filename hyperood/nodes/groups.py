"""Sort flagged nodes into candidate new classes."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from hyperood.cluster import KMeans
from hyperood.manifolds import Sphere

MAX_GROUPS = 12
_DIMENSIONS = 32
# The axes and the centres are learned from so many nodes.
_SAMPLE = 4096
_NODES_PER_GROUP = 5
# Parts of one class share its direction, so their centres have a cosine above this.
_UNRELATED = 0.05
# A last group that gains this many times as much as any further one is real, wherever it points.
# One that gains only a negligible share of the whole objective is not.
_ELBOW, _NEGLIGIBLE = 4, 0.005
# One further fit may gain little by a poor start, so each count is compared with at least so many.
_FURTHER = 3


def group_points(points: Tensor, n_groups: int | None, seed: int | None) -> NDArray[np.int64]:
    """Cluster n nodes by k-means on a sphere, within their main axes.

    Args:
        points: (n, d) how the nodes differ from the mean node of their graph.
        n_groups: None makes the most groups that all point in unrelated directions, or after which
            the objective suddenly stops falling.
        seed: Decides the sample and the starts.

    Returns:
        (n,) group numbers, from 0 for the largest.
    """
    from sklearn.utils.extmath import randomized_svd

    if n_groups is not None and not 1 <= n_groups <= max(min(len(points), _SAMPLE), 1):
        raise ValueError(
            f"The number of groups must be from 1 to {min(len(points), _SAMPLE):,}, as there are "
            f"{len(points):,} flagged nodes; not {n_groups}."
        )
    if len(points) < 2:
        return np.zeros(len(points), np.int64)
    points, sample = points.cpu(), np.random.default_rng(seed).permutation(len(points))[:_SAMPLE]
    axes = randomized_svd(points[sample].numpy(), _DIMENSIONS, random_state=seed)[2]
    # The last coordinate gives a direction to a node that has none along the axes.
    points = torch.nn.functional.pad(points @ torch.from_numpy(axes).T, (0, 1), value=1e-6)
    points = normalize(points)
    fitted = (
        _kmeans(points[sample], n_groups, seed) if n_groups else _clearest(points[sample], seed)
    )
    groups = fitted.predict(points).numpy()
    return np.argsort(-np.bincount(groups), kind="stable").argsort()[groups]


def _kmeans(points: Tensor, count: int, seed: int | None) -> KMeans:
    return KMeans(count, manifold=Sphere(), n_init=3, random_state=seed).fit(points)


def _clearest(points: Tensor, seed: int | None) -> KMeans:
    distinct = len(points.round(decimals=3).unique(dim=0))
    most = max(1, min(MAX_GROUPS, len(points) // _NODES_PER_GROUP, distinct))
    fits = [_kmeans(points, count, seed) for count in range(1, min(most + _FURTHER, distinct) + 1)]
    # What each further group gains. Beyond the number of distinct points that is nothing.
    gains = np.append(-np.diff([fit.inertia_ for fit in fits]), 0)
    floor = _NEGLIGIBLE * fits[0].inertia_

    def is_clear(count: int) -> bool:
        centers = fits[count - 1].cluster_centers_.detach()
        unrelated = (centers @ centers.T).triu(1).max() <= _UNRELATED
        return bool(unrelated or gains[count - 2] > _ELBOW * gains[count - 1 :].max(initial=floor))

    return fits[max(filter(is_clear, range(1, most + 1))) - 1]
