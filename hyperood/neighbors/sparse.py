"""Sparse vectors as points of a manifold, without making them dense.

In hyperbolic space a vector x stands in the half-space at height ‖x‖, so that distance compares
relative change: cosh(√c d) = (‖x‖² + ‖y‖² − x·y) / (‖x‖ ‖y‖). On the sphere it is normalised, and
in flat space it stays as it is. Each distance needs only norms and one sparse product.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hyperood.jit import kernel
from hyperood.manifolds import Manifold, describe, from_half_space, to_manifold

SKETCH_WIDTH = 64
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# A column that this share of the bank has is faster to add as a dense row than entry by entry.
_DENSE_SHARE = 0.15


class KeyTable:
    """Finds the positions of int64 keys among distinct ones, in constant time each."""

    def __init__(self, keys: NDArray[np.int64]) -> None:
        self.keys = np.ascontiguousarray(keys, np.int64)
        self._slots = np.full(4 << len(keys).bit_length(), -1, np.int32)
        _probe(self._slots, self.keys, self.keys, True)

    def find(self, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return each key's position, or -1 for one that is absent."""
        return _probe(self._slots, self.keys, np.ascontiguousarray(keys, np.int64), False)


@kernel(nogil=True)
def _probe(slots: NDArray, known: NDArray, keys: NDArray, insert: bool) -> NDArray[np.int64]:
    found, mask = np.empty(len(keys), np.int64), len(slots) - 1
    for position, key in enumerate(keys):
        slot = np.int64((np.uint64(key) * _GOLDEN) >> np.uint64(32)) & mask
        while slots[slot] >= 0 and known[slots[slot]] != key:
            slot = (slot + 1) & mask
        if insert:
            slots[slot] = position
        found[position] = slots[slot]
    return found


def _rows(x: csr_array) -> NDArray[np.int64]:
    return np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))


def _squared_norms(x: csr_array) -> NDArray[np.float64]:
    """An empty row would lie at infinity, so it gets a tiny norm."""
    return np.bincount(_rows(x), np.square(x.data, dtype=np.float64), x.shape[0]).clip(1e-12)


def sketch(x: csr_array, manifold: Manifold) -> Tensor:
    """Return dense float64 points of `manifold` whose distances approximate those of x.

    Columns are added, with random signs, into `SKETCH_WIDTH` buckets. Norms are kept exactly.
    """
    mixed = x.indices.astype(np.uint64) * _GOLDEN
    cells = _rows(x) * SKETCH_WIDTH + ((mixed >> np.uint64(32)) % SKETCH_WIDTH).astype(np.int64)
    signed = np.where(mixed >> np.uint64(63), x.data, -x.data)
    dense = np.zeros((x.shape[0], SKETCH_WIDTH))
    np.add.at(dense.reshape(-1), cells, signed.astype(np.float64))
    dense[~dense.any(1), 0] = 1
    heights = torch.from_numpy(_squared_norms(x)).sqrt()
    positions = torch.nn.functional.normalize(torch.from_numpy(dense)) * heights[:, None]
    if describe(manifold)["c"]:
        return from_half_space(positions, heights, manifold)
    return to_manifold(positions / 2, manifold)


class SparseIndex:
    """An inverted index over a bank of sparse vectors, (m, d), for exact distances to it."""

    def __init__(self, bank: csr_array, manifold: Manifold) -> None:
        self._geometry = describe(manifold)
        self._squares = _squared_norms(bank)
        columns, slots = np.unique(bank.indices, return_inverse=True)
        self._columns = KeyTable(columns)
        shape = (bank.shape[0], len(columns))
        postings = csr_array((bank.data.astype(np.float32), slots, bank.indptr), shape).tocsc()
        common = np.diff(postings.indptr) > _DENSE_SHARE * shape[0]
        self._postings = (
            postings.indptr.astype(np.int64),
            postings.indices.astype(np.uint32),
            postings.data,
            np.where(common, np.cumsum(common) - 1, -1),
            np.ascontiguousarray(postings[:, common].T.toarray()),
        )
        # Neighbours rank by u ‖x‖² + v − w x·y, which rises with distance.
        norms, ones = np.sqrt(self._squares), np.ones(shape[0])
        if self._geometry["c"]:
            self._ranking = np.stack([1 / norms, norms, 1 / norms])
        elif self._geometry["kind"] == "sphere":
            self._ranking = np.stack([0 * ones, ones, 1 / norms])
        else:
            self._ranking = np.stack([ones, self._squares, 2 * ones])

    def query(self, x: csr_array, k: int = 1) -> tuple[Tensor, Tensor]:
        """Return distances and indices of the k nearest bank rows, both (n, k), nearest first."""
        squares, products, indices = self._search(x, k)
        distances = self._distances(squares, self._squares[indices], products)
        return distances, torch.from_numpy(indices)

    def cdist(self, x: csr_array) -> Tensor:
        """Return the (n, m) distances to every bank row."""
        squares, products, _ = self._search(x, 0)
        return self._distances(squares, self._squares, products)

    def _search(self, x: csr_array, k: int) -> tuple[NDArray, NDArray, NDArray]:
        squares = _squared_norms(x)
        rows = (x.indptr.astype(np.int64), self._columns.find(x.indices), x.data.astype(np.float32))
        products, indices = _search(rows, squares, self._postings, self._ranking, k)
        return squares[:, None], products, indices

    def _distances(self, *terms: NDArray[np.float64]) -> Tensor:
        a, b, product = map(torch.from_numpy, terms)
        if self._geometry["kind"] == "euclidean":
            return (a + b - 2 * product).clamp_(min=0).sqrt_()
        scale = a.rsqrt() * b.rsqrt()
        if self._geometry["kind"] == "sphere":
            return (product * scale).clamp_(-1, 1).acos_()
        cosh = (a + b).sub_(product).mul_(scale).clamp_(min=1)
        return cosh.square().sub_(1).sqrt_().add_(cosh).log_().div_(self._geometry["c"] ** 0.5)


@kernel(nogil=True, fastmath={"contract"})
def _search(
    rows: tuple, squares: NDArray, postings: tuple, ranking: NDArray, k: int
) -> tuple[NDArray, NDArray]:
    """The products with the k best bank rows, and their indices; for k = 0, all products."""
    row_ptr, slots, values = rows
    posting_ptr, members, weights, dense_row, dense = postings
    size = ranking.shape[1]
    found = np.empty((len(squares), k or size))
    indices = np.zeros((len(squares), k), np.int64)
    products, keys, best = np.empty(size), np.empty(size), np.empty(k)
    for row in range(len(squares)):
        products[:] = 0
        for entry in range(row_ptr[row], row_ptr[row + 1]):
            slot, value = slots[entry], np.float64(values[entry])
            if slot < 0:
                continue
            if dense_row[slot] >= 0:
                column = dense[dense_row[slot]]
                for member in range(size):
                    products[member] += value * column[member]
            else:
                for at in range(np.uint64(posting_ptr[slot]), np.uint64(posting_ptr[slot + 1])):
                    products[members[at]] += value * weights[at]
        if k == 0:
            found[row] = products
            continue
        u, v, w = ranking[0], ranking[1], ranking[2]
        for member in range(size):
            keys[member] = u[member] * squares[row] + v[member] - w[member] * products[member]
        best[:] = worst = np.inf
        for member in range(size):
            if keys[member] < worst:
                place = k - 1
                while place and best[place - 1] > keys[member]:
                    best[place], indices[row, place] = best[place - 1], indices[row, place - 1]
                    place -= 1
                best[place], indices[row, place] = keys[member], member
                worst = best[k - 1]
        for place in range(k):
            found[row, place] = products[indices[row, place]]
    return found, indices
