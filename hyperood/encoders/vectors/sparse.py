"""The scale of sparse vectors, and a few dense features of them for a head."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor


@dataclass(frozen=True)
class SparseScale:
    """Divides each of the `columns` that training had by its `scale`, and others by the last."""

    columns: NDArray[np.int64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, vectors: csr_array, by_column: bool) -> "SparseScale":
        """Scale by the largest value of each column, or else of all."""
        values = np.abs(vectors.data)
        if not (by_column and vectors.nnz):
            return cls(np.empty(0, np.int64), np.array([values.max(initial=0) or 1.0], np.float64))
        columns, slots = np.unique(vectors.indices, return_inverse=True)
        largest = np.zeros(len(columns))
        np.maximum.at(largest, slots, values)
        return cls(columns.astype(np.int64), np.append(largest, np.median(largest)))

    def __call__(self, vectors: csr_array) -> csr_array:
        """Return the scaled (n, d) vectors."""
        slots = np.searchsorted(self.columns, vectors.indices)
        slots[np.append(self.columns, -1)[slots] != vectors.indices] = -1
        values = (vectors.data / self.scale[slots]).clip(-1e6, 1e6).astype(np.float32)
        return csr_array((values, vectors.indices, vectors.indptr), vectors.shape)


def column_squares(vectors: csr_array) -> NDArray:
    """Return the sum of squares in each column that has values."""
    slots = np.unique(vectors.indices, return_inverse=True)[1]
    return np.bincount(slots, np.square(vectors.data, dtype=np.float64))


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
