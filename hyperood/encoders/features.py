"""Node labels and attributes as one real-valued matrix."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyperood.data.graphs import Graphs

MAX_CATEGORIES = 128
# Whitening takes time cubic in the width.
MAX_WIDTH = 4096
# An attribute this many deviations out is as novel as can be; more would overflow float32.
_MAX_DEVIATIONS = 1e4


class NodeFeatures:
    """A constant, then one-hot labels, then attributes in units of their training spread.

    Each label column has a slot for values that training never saw, or saw too rarely to be among
    its `MAX_CATEGORIES` commonest. Attributes that were only ever 0 or 1 are left as they are.
    """

    categories: list[NDArray[np.int64]]
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]

    def fit(self, graphs: Graphs) -> Self:
        """Learn the categories and scales of the training graphs."""
        self.categories = []
        for column in graphs.labels.T:
            values, counts = np.unique(column, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
            self.categories.append(np.sort(values[commonest]))
        attributes = graphs.attributes
        binary = binary_columns(attributes)
        spread = attributes.std(0, dtype=np.float64)
        self.mean = np.where(binary, 0, attributes.mean(0, dtype=np.float64))
        self.spread = np.where(binary | (spread == 0), 1, spread)
        if self.width > MAX_WIDTH:
            raise ValueError(
                f"Node attributes and one-hot labels may take {MAX_WIDTH:,} columns, and these "
                f"take {self.width:,}. Reduce them first, for example by PCA."
            )
        return self

    @property
    def width(self) -> int:
        """The number of features, F."""
        return 1 + sum(len(values) + 1 for values in self.categories) + len(self.mean)

    def transform(self, graphs: Graphs) -> NDArray[np.float32]:
        """Return the (N, F) features."""
        features = np.zeros((len(graphs.labels), self.width), np.float32)
        features[:, 0] = 1
        cells, first = features.reshape(-1), np.arange(1, features.size, self.width)
        for values, column in zip(self.categories, graphs.labels.T, strict=True):
            slot = np.searchsorted(values, column)
            slot[values.take(slot, mode="clip") != column] = len(values)
            cells[first + slot] = 1
            first += len(values) + 1
        scaled = (graphs.attributes - self.mean) / self.spread
        features[:, self.width - len(self.mean) :] = scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return features

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return dict(vars(self))

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.categories, self.mean, self.spread = (
            state["categories"],
            state["mean"],
            state["spread"],
        )
        return self


def binary_columns(attributes: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return (A,): which columns hold only 0 and 1, as PyG's one-hot labels do."""
    return np.asarray(((attributes == 0) | (attributes == 1)).all(0))
