"""Sparse vectors as points of a manifold, without making them dense.

In hyperbolic space a vector x stands in the half-space at height ‖x‖, so that distance compares
relative change: cosh(√c d) = (‖x‖² + ‖y‖² − x·y) / (‖x‖ ‖y‖). On the sphere it is normalised, and
in flat space it stays as it is. Each distance needs only norms and one sparse product.
"""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hyperood.jit import kernel
from hyperood.manifolds import Manifold, describe, from_half_space, to_manifold
from hyperood.neighbors import pruning
from hyperood.neighbors.keys import GOLDEN, KeyTable
from hyperood.neighbors.threads import by_rows

SKETCH_WIDTH = 64
# A smaller bank, or a search for more neighbours, gains nothing from ruling rows out.
_FEWEST_PRUNED, _MOST_NEIGHBORS_PRUNED = 1000, 8
# A column that this share of the bank has is faster to add as a dense row than entry by entry.
_DENSE_SHARE = 0.15


def _parts(x: csr_array) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """The boundaries, columns and values, in the types that the kernels are compiled for."""
    kinds = zip((x.indptr, x.indices, x.data), (np.int64, np.int64, np.float32), strict=True)
    row_ptr, columns, values = (np.require(part, kind, ["C", "W"]) for part, kind in kinds)
    return row_ptr, columns, values


@kernel(nogil=True)
def _squared_norms(row_ptr: NDArray, values: NDArray) -> NDArray[np.float64]:
    """An empty row would lie at infinity, so it gets a tiny norm."""
    squares = np.zeros(len(row_ptr) - 1)
    for row in range(len(squares)):
        for value in values[row_ptr[row] : row_ptr[row + 1]]:
            squares[row] += np.float64(value) ** 2
    return np.maximum(squares, 1e-12)


@kernel(nogil=True)
def _bucket_sums(row_ptr: NDArray, columns: NDArray, values: NDArray) -> NDArray[np.float64]:
    sums = np.zeros((len(row_ptr) - 1, SKETCH_WIDTH))
    for row in range(len(sums)):
        for entry in range(row_ptr[row], row_ptr[row + 1]):
            mixed = np.uint64(columns[entry]) * GOLDEN
            bucket = (mixed >> np.uint64(32)) % np.uint64(SKETCH_WIDTH)
            sums[row, bucket] += values[entry] if mixed >> np.uint64(63) else -values[entry]
    return sums


def sketch(x: csr_array, manifold: Manifold) -> Tensor:
    """Return dense float64 points of `manifold` whose distances approximate those of x.

    Columns are added, with random signs, into `SKETCH_WIDTH` buckets. Norms are kept exactly.
    """
    row_ptr, columns, values = _parts(x)
    dense = _bucket_sums(row_ptr, columns, values)
    dense[~dense.any(1), 0] = 1
    heights = torch.from_numpy(_squared_norms(row_ptr, values)).sqrt()
    positions = torch.nn.functional.normalize(torch.from_numpy(dense)) * heights[:, None]
    if describe(manifold)["c"]:
        return from_half_space(positions, heights, manifold)
    return to_manifold(positions / 2, manifold)


class SparseIndex:
    """An inverted index over a bank of sparse vectors, (m, d), for exact distances to it."""

    def __init__(self, bank: csr_array, manifold: Manifold) -> None:
        self._geometry = describe(manifold)
        self._bank = _parts(bank)
        self._squares = _squared_norms(self._bank[0], self._bank[2])
        self._columns, slots = KeyTable.numbering(self._bank[1])
        # Neighbours rank by u ‖x‖² + v − w x·y, which rises with distance.
        norms, ones = np.sqrt(self._squares), np.ones(bank.shape[0])
        if self._geometry["c"]:
            self._ranking = np.stack([1 / norms, norms, 1 / norms])
        elif self._geometry["kind"] == "sphere":
            self._ranking = np.stack([0 * ones, ones, 1 / norms])
        else:
            self._ranking = np.stack([ones, self._squares, 2 * ones])
        self._bounds = None
        if len(ones) >= _FEWEST_PRUNED and bank.has_sorted_indices:
            self._bounds = pruning.Bounds.of(self._bank, slots, self._squares, self._ranking)

    @cached_property
    def _postings(self) -> tuple[NDArray, ...]:
        """Every column's rows and values, for the search that rules nothing out."""
        row_ptr, columns, values = self._bank
        shape = len(self._squares), len(self._columns.keys)
        postings = csr_array((values, self._columns.find(columns), row_ptr), shape).tocsc()
        common = np.diff(postings.indptr) > _DENSE_SHARE * shape[0]
        return (
            postings.indptr.astype(np.int64),
            postings.indices.astype(np.uint32),
            postings.data,
            np.where(common, np.cumsum(common) - 1, -1),
            np.ascontiguousarray(postings[:, common].T.toarray()),
        )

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
        row_ptr, columns, values = _parts(x)
        squares, slots = _squared_norms(row_ptr, values), self._columns.find(columns)
        fits = np.diff(row_ptr).max(initial=0) <= pruning.MAX_ENTRIES and x.has_sorted_indices
        bounds = self._bounds if fits and 0 < k <= _MOST_NEIGHBORS_PRUNED else None
        postings = None if bounds else self._postings

        def search(rows: slice) -> tuple[NDArray, NDArray]:
            ptr = row_ptr[rows.start : rows.stop + 1]
            if bounds:
                queries = ptr, columns, values
                return pruning.search(queries, slots, squares[rows], self._bank, bounds, k)
            return _search((ptr, slots, values), squares[rows], postings, self._ranking, k)

        products, indices = by_rows(search, len(squares))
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
