"""Edge weights and real-valued edge features, which graphs hold by name as (E, k) float32.

A missing value is NaN, except that a missing weight is 1.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

EdgeFeatures: TypeAlias = Mapping[str, NDArray]

WEIGHT = "weight"
EDGE_ATTR = "edge_attr"


def real_features(values: NDArray) -> dict[str, NDArray]:
    """Name an (E, k) matrix of features, if it is real-valued. Other widths get other names."""
    real = values.dtype.kind == "f" and values.size
    return {f"{EDGE_ATTR}[{values.shape[1]}]": values} if real else {}


def with_names(features: EdgeFeatures, like: EdgeFeatures, edges: int) -> dict[str, NDArray]:
    """Return the features that `like` has, with the missing ones filled in."""
    return {
        name: features[name]
        if name in features
        else np.full((edges, other.shape[1]), 1 if name == WEIGHT else np.nan, np.float32)
        for name, other in like.items()
    }


def join_features(parts: Sequence[EdgeFeatures], edges: Sequence[int]) -> dict[str, NDArray]:
    """Join the features of parts that have these numbers of edges, under all of their names."""
    like = dict(sorted({name: values for part in parts for name, values in part.items()}.items()))
    if not like:
        return {}
    filled = [with_names(part, like, count) for part, count in zip(parts, edges, strict=True)]
    return {name: np.concatenate([part[name] for part in filled]) for name in like}


def informative(name: str, values: NDArray) -> NDArray[np.bool_]:
    """Return (E,): which edges' values say more than the edge itself and its label do."""
    plain = np.isnan(values).all(1)
    if name == WEIGHT:
        plain |= values[:, 0] == 1
    elif name.startswith(EDGE_ATTR):
        plain |= ((values == 0) | (values == 1)).all(1)
    return ~plain


def informative_ones(features: EdgeFeatures) -> dict[str, NDArray]:
    """Leave out one-hot features, which the labels hold, and weights that are all 1."""
    return {name: values for name, values in features.items() if informative(name, values).any()}


def merge_copies(
    features: EdgeFeatures, ends: NDArray, packed: NDArray, nodes: int
) -> EdgeFeatures:
    """Give each packed edge the mean of the finite values of its copies, in either direction.

    Args:
        features: Those of the m edges as they were listed.
        ends: (m, 2) Their ends, numbered across all graphs.
        packed: (2, E) The ends of the packed edges, in ascending order.
        nodes: The number of nodes.
    """
    wanted = np.concatenate([ends @ (nodes, 1), ends @ (1, nodes)])
    present = np.append(packed[0] * nodes + packed[1], nodes**2)
    slots = np.searchsorted(present, wanted).clip(max=len(present) - 1)
    slots[present[slots] != wanted] = len(present) - 1  # loops
    result = {}
    for name, values in sorted(features.items()):
        means = np.empty((len(present) - 1, values.shape[1]), np.float32)
        for mean, column in zip(means.T, values.T, strict=True):
            both = np.tile(column, 2)
            finite = np.abs(both) <= np.finfo(np.float32).max
            sums = np.bincount(slots[finite], both[finite], len(present))
            with np.errstate(invalid="ignore"):
                mean[:] = (sums / np.bincount(slots[finite], minlength=len(present)))[:-1]
        result[name] = means
    return result
