"""The scale of sparse vectors, and a few dense features of them for a head."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor


@dataclass(frozen=True)
class SparseScale:
    """Divides each of the `columns` that training had by its `scale`, and others by the last.

    The columns `full`, which are never 0, are first counted from their `origins`. They are dense
    already, and an offset such as a timestamp's would otherwise mute them.
    """

    columns: NDArray[np.int64]
    scale: NDArray[np.float64]
    full: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    origins: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @classmethod
    def fit(cls, vectors: csr_array, by_column: bool) -> "SparseScale":
        """Scale each column by its largest value, or its range if it is full; or all alike."""
        values = np.abs(vectors.data)
        if not (by_column and vectors.nnz):
            return cls(np.empty(0, np.int64), np.array([values.max(initial=0) or 1.0], np.float64))
        columns, slots = np.unique(vectors.indices, return_inverse=True)
        largest = np.zeros(len(columns))
        np.maximum.at(largest, slots, values)
        full = np.flatnonzero(np.bincount(slots) == vectors.shape[0])
        narrow = csr_array((vectors.data, slots, vectors.indptr))  # the width may be a hash's range
        dense = narrow[:, full].toarray().astype(np.float64)
        varies = np.ptp(dense, axis=0) > 0
        full, dense, columns = full[varies], dense[:, varies], columns.astype(np.int64)
        largest[full] = np.ptp(dense, axis=0)
        scale = np.append(largest, np.median(largest))
        return cls(columns, scale, columns[full], np.median(dense, axis=0))

    def __call__(self, vectors: csr_array) -> csr_array:
        """Return the scaled (n, d) vectors."""
        if len(self.full):
            size, width = vectors.shape[0], len(self.full)
            entries = np.tile(self.origins, size), np.tile(self.full, size)
            vectors = vectors - csr_array((*entries, width * np.arange(size + 1)), vectors.shape)
        slots = np.searchsorted(self.columns, vectors.indices)
        slots[np.append(self.columns, -1)[slots] != vectors.indices] = -1
        values = (vectors.data / self.scale[slots]).clip(-1e6, 1e6).astype(np.float32)
        return csr_array((values, vectors.indices, vectors.indptr), vectors.shape)


def column_facts(vectors: csr_array) -> tuple[NDArray, NDArray[np.bool_]]:
    """Return the sum of squares of each column that has values, and whether they are all whole."""
    slots = np.unique(vectors.indices, return_inverse=True)[1]
    squares = np.bincount(slots, np.square(vectors.data, dtype=np.float64))
    return squares, np.bincount(slots, vectors.data % 1) == 0


def class_directions(vectors: csr_array, classes: NDArray[np.int64]) -> csr_array:
    """Return the (c, d) unit vectors along the means of classes that are numbered from 0."""
    members = csr_array((np.ones(len(classes), np.float32), (classes, np.arange(len(classes)))))
    return _unit(members @ _unit(vectors))


def cosines(vectors: csr_array, directions: csr_array) -> Tensor:
    """Return the (n, c) cosines between vectors and `class_directions`."""
    return torch.from_numpy((_unit(vectors) @ directions.T).toarray()).double()


def _unit(vectors: csr_array) -> csr_array:
    norms = np.sqrt(vectors.power(2).sum(1)).clip(1e-30)
    values = vectors.data / norms.repeat(np.diff(vectors.indptr))
    return csr_array((values, vectors.indices, vectors.indptr), vectors.shape)
