"""The labels under a graph's masks, split into training, validation and calibration nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.nodes.graph import as_array

MAX_CLASSES = 2_000
MAX_CALIBRATION = 4096
# A distance between training nodes needs two of them.
_FEWEST = 2
# With fewer calibration nodes, nothing can be flagged at alpha 0.05.
_ENOUGH = 19


@dataclass(frozen=True, eq=False)
class Labels:
    """Three disjoint sets of labelled nodes, each in random order.

    Attributes:
        classes: (C,) the known classes, ascending.
        targets: (N,) each node's position in `classes`, or -1 for a node in none of the sets.
        train: Node numbers. Every class is among the first C of them.
        validation: Node numbers.
        calibration: Node numbers. Nothing behind a p-value may learn from their labels.
    """

    classes: NDArray[np.int64]
    targets: NDArray[np.int64]
    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    calibration: NDArray[np.int64]

    @classmethod
    def from_data(cls, data: Any, size: int, calibration: float, seed: int) -> "Labels":
        """Read `y` under `train_mask` and `val_mask`, where negative or NaN means unlabelled.

        Args:
            data: A PyG `Data`. If it has no validation nodes, two thirds of the others are taken.
            size: The number of nodes, N.
            calibration: The share of the validation nodes that is set aside to calibrate. A
                share above 0 is raised to 19 nodes, if that is at most half of all labelled nodes.
                Training nodes make up what the validation nodes lack.
            seed: Decides the split.

        Raises:
            ValueError: If fewer than two nodes are labelled, or a label is not a whole number.
        """
        if not 0 <= calibration < 1:
            raise ValueError(f"calibration must be at least 0 and below 1, not {calibration}.")
        in_train, in_validation = _mask(data, "train_mask", size), _mask(data, "val_mask", size)
        nodes, values = _read_labels(getattr(data, "y", None), in_train | in_validation)
        classes, positions = np.unique(values, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"The labels name {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
            )
        targets = np.full(size, -1)
        targets[nodes] = positions

        nodes = np.random.default_rng(seed).permutation(nodes)
        trains = in_train[nodes]
        if trains.all():
            trains[len(nodes) // 3 :] = False
        # A class's first node leads, and trains even where the class has only validation nodes.
        nodes, count = np.concatenate([nodes[trains], nodes[~trains]]), trains.sum()
        leads = np.zeros(len(nodes), bool)
        leads[np.unique(targets[nodes], return_index=True)[1]] = True
        train = np.concatenate([nodes[leads], nodes[:count][~leads[:count]]])
        rest = nodes[count:][~leads[count:]]
        held = min(int(np.ceil(calibration * len(rest))), len(nodes) - _FEWEST, MAX_CALIBRATION)
        if calibration and len(nodes) >= _ENOUGH + max(_ENOUGH, len(classes)):
            held = max(held, _ENOUGH)
            train, spared = np.split(train, [min(len(train), len(nodes) - held)])
            rest = np.concatenate([rest, spared])
        return cls(classes, targets, train, rest[held:], rest[:held])


def _mask(data: Any, name: str, size: int) -> NDArray[np.bool_]:
    if getattr(data, name, None) is None:
        return np.zeros(size, bool)
    mask = as_array(getattr(data, name))
    if mask.ndim == 2 and size in mask.shape and mask.size > size:
        first = "[:, 0]" if len(mask) == size else "[0]"
        raise ValueError(
            f"{name} holds {mask.size // size} splits; pick one, as in data.{name} = "
            f"data.{name}{first}, and the same one for the other masks."
        )
    mask = mask.ravel() if mask.shape in ((size, 1), (1, size)) else mask
    if mask.shape != (size,) or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"{name} must hold one True or False for each of the {size:,} nodes, "
            f"not {mask.dtype} {mask.shape}."
        )
    return mask.astype(bool)


def _read_labels(y: Any, mask: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the labelled nodes under `mask`, and their labels."""
    y = np.full(len(mask), -1) if y is None else as_array(y)
    if y.shape not in ((len(mask),), (len(mask), 1)) or y.dtype.kind not in "biuf":
        raise ValueError(
            f"y must hold one class number for each of the {len(mask):,} nodes, "
            f"not {y.dtype} {y.shape}."
        )
    y = y.ravel()
    nodes = np.flatnonzero(mask & (y >= 0))
    if len(nodes) < _FEWEST:
        raise ValueError(
            f"{'Only one' if len(nodes) else 'No'} node is labelled; give y, and mark at least "
            f"{_FEWEST} labelled nodes in train_mask (38 to flag at alpha 0.05)."
        )
    if len(odd := nodes[np.isinf(y[nodes]) | (y[nodes] != np.floor(y[nodes]))]):
        raise ValueError(f"Row {odd[0]} of y holds {y[odd[0]]}, which is not a class number.")
    return nodes, y[nodes].astype(np.int64)
