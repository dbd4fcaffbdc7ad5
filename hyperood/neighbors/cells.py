"""A nearly exact search of a large bank in flat space, within the cells nearest to each query."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.jit import kernel
from hyperood.manifolds import Manifold, cdist, midpoint, nearest
from hyperood.manifolds.catalog import chart_of
from hyperood.manifolds.charts import Chart
from hyperood.neighbors.threads import by_rows

FEWEST_POINTS = 12_000
_WIDEST = 256
_TRIALS = 1000
_LEAST_GAIN = 10
_LANES = 32


class Cells(NamedTuple):
    """m points in c cells: the (c, d) centres, each point's cell, and how many a query sees."""

    centers: Tensor
    cells: NDArray[np.int64]
    probes: int

    @classmethod
    def of(cls, bank: Tensor, manifold: Manifold) -> "Cells | None":
        """Divide a large flat bank, in random order; None where an exact search is about as fast.

        A query sees twice the cells in which 99% of a sample find their nearest neighbour, since
        an unfamiliar query has to look further.
        """
        if type(chart_of(manifold)) is not Chart or bank.dtype != torch.float32:
            return None
        if len(bank) < FEWEST_POINTS or bank.shape[1] > _WIDEST:
            return None
        count = 2 * math.isqrt(len(bank))
        sample, centers = bank[: 16 * count], bank[:count]
        for _ in range(3):
            centers = midpoint(sample, manifold, segments=_assigned(sample, centers, manifold)[1])
        centers, cells = _assigned(bank, centers, manifold)
        trial = bank[-_TRIALS:]
        wanted = cells[nearest(trial, bank[:-_TRIALS], manifold)[1][:, 0].cpu().numpy()]
        apart = cdist(trial, centers, manifold).cpu().numpy()
        ranks = (apart <= apart[np.arange(_TRIALS), wanted][:, None]).sum(1)
        probes = int(np.quantile(ranks, 0.99, method="higher"))
        return (
            cls(centers.cpu(), cells, max(2 * probes, 16))
            if probes * _LEAST_GAIN <= len(centers)
            else None
        )


def _assigned(points: Tensor, centers: Tensor, manifold: Manifold) -> tuple[Tensor, NDArray]:
    """Return the centres that are nearest to some point, and each point's among those."""
    closest = nearest(points, centers, manifold)[1][:, 0].cpu().numpy()
    used, cells = np.unique(closest, return_inverse=True)
    return centers[used], cells


class CellIndex:
    """A bank of (m, d) points in `Cells`. A query's result does not depend on the other queries."""

    def __init__(self, bank: Tensor, cells: Cells) -> None:
        self._probes = cells.probes
        self._centers = _tiled(cells.centers, np.zeros(len(cells.centers), np.int64), 1)
        self._bank = _tiled(bank, cells.cells, len(cells.centers))

    def query(self, x: Tensor, k: int = 1) -> tuple[Tensor, Tensor]:
        """Return (n, k) distances and rows, nearest first."""
        points = np.ascontiguousarray(x.cpu().float().numpy())

        def search(rows: slice) -> tuple[NDArray, NDArray]:
            part = points[rows]
            # Every cell holds a point, so k cells are enough for k neighbours.
            start = np.zeros((len(part), 1), np.int64)
            cells = _scan(part, start, *self._centers, max(self._probes, k))[1]
            return _scan(part, cells, *self._bank, k)

        squares, rows = by_rows(search, len(points))
        return torch.from_numpy(squares).sqrt_(), torch.from_numpy(rows)


def _tiled(points: Tensor, cells: NDArray[np.int64], count: int) -> tuple[NDArray, ...]:
    """Lay each cell out as tiles of (d, _LANES). Return them, their rows, and the cells' bounds."""
    sizes, order = np.bincount(cells, minlength=count), np.argsort(cells, kind="stable")
    tile_ptr = np.append(0, (-(-sizes // _LANES)).cumsum())
    places = np.arange(len(cells)) + (tile_ptr[:-1] * _LANES - (sizes.cumsum() - sizes)).repeat(
        sizes
    )
    rows = np.full(tile_ptr[-1] * _LANES, -1)
    rows[places] = order
    rows = rows.reshape(-1, _LANES)
    return _transposed(np.ascontiguousarray(points.cpu().float().numpy()), rows), rows, tile_ptr


@kernel(nogil=True)
def _transposed(points: NDArray, rows: NDArray) -> NDArray[np.float32]:
    tiles = np.full((len(rows), points.shape[1], _LANES), np.inf, np.float32)
    for tile in range(len(rows)):
        for lane, row in enumerate(rows[tile]):
            if row >= 0:
                tiles[tile, :, lane] = points[row]
    return tiles


@kernel(nogil=True, fastmath={"contract"})
def _scan(
    points: NDArray, cells: NDArray, tiles: NDArray, rows: NDArray, tile_ptr: NDArray, k: int
) -> tuple[NDArray, NDArray]:
    """Return the (n, k) least squared distances in each point's cells, and their rows."""
    best = np.full((len(points), k), np.inf, np.float32)
    found, squares = np.zeros((len(points), k), np.int64), np.empty(_LANES, np.float32)
    width = points.shape[1]
    # Cell by cell, so that a tile is read from memory once for all the points that visit it.
    for visit in np.argsort(cells.ravel(), kind="mergesort"):
        query = visit // cells.shape[1]
        point, cell = points[query], cells[query, visit % cells.shape[1]]
        for tile in range(tile_ptr[cell], tile_ptr[cell + 1]):
            block = tiles[tile]
            squares[:] = 0
            for group in range(width // 4):
                axis = 4 * group
                a, b, c, d = point[axis], point[axis + 1], point[axis + 2], point[axis + 3]
                for lane in range(_LANES):
                    squares[lane] += (
                        (block[axis, lane] - a) ** 2 + (block[axis + 1, lane] - b) ** 2
                    ) + ((block[axis + 2, lane] - c) ** 2 + (block[axis + 3, lane] - d) ** 2)
            for axis in range(width - width % 4, width):
                for lane in range(_LANES):
                    squares[lane] += (block[axis, lane] - point[axis]) ** 2
            worst = best[query, k - 1]
            for lane in range(_LANES):
                if squares[lane] < worst:
                    place = k - 1
                    while place and best[query, place - 1] > squares[lane]:
                        best[query, place] = best[query, place - 1]
                        found[query, place] = found[query, place - 1]
                        place -= 1
                    best[query, place], found[query, place] = squares[lane], rows[tile, lane]
                    worst = best[query, k - 1]
    return best, found
