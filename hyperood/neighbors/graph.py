"""Each point's nearest others within one set, in nearly linear time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperood.jit import kernel
from hyperood.manifolds import Manifold
from hyperood.neighbors.index import Points, index_over

# Up to this many points, every pair is compared.
EXACT_SIZE = 12_000
# Beyond it, each point joins the cells of its few nearest pivots, and is compared within those.
_CELL_SIZE = 2000
_CELLS_A_POINT = 3


class NeighborGraph(NamedTuple):
    """For each of n points, (n, k) distances to its nearest others, rising, and their rows."""

    distances: NDArray[np.float32]
    rows: NDArray[np.int32]


def neighbor_graph(
    points: Points, manifold: Manifold, k: int, progress: Callable[[float], object] | None = None
) -> NeighborGraph:
    """Find the k nearest others of each of n > 1 points, or all others if there are fewer.

    It is exact up to `EXACT_SIZE` points. Beyond that, it may miss a neighbour that shares no cell.
    Pivots are evenly spaced rows, and ties go to the lower row. `progress` gets the share done.
    """
    size = points.shape[0]
    k = min(k, size - 1)
    if size <= EXACT_SIZE:
        distances, rows = (
            x.cpu().numpy() for x in index_over(points, manifold).query(points, k + 1)
        )
        others = rows != np.arange(size)[:, None]
        others[others.all(1), -1] = False  # so many points coincide that it missed itself
        return NeighborGraph(
            distances[others].reshape(size, k).astype(np.float32),
            rows[others].reshape(size, k).astype(np.int32),
        )
    graph = NeighborGraph(np.full((size, k), np.inf, np.float32), np.full((size, k), -1, np.int32))
    marks = np.full(size, -1)
    cells = _cells(points, manifold)
    for done, cell in enumerate(cells, 1):
        _merge(*graph, cell, *neighbor_graph(points[cell], manifold, k), marks)
        if progress:
            progress(done / len(cells))
    # Those whose cells were all small still need k neighbours.
    if len(short := np.flatnonzero(graph.rows[:, -1] < 0)):
        for start in range(0, len(short), _CELL_SIZE):
            cell = np.union1d(short[start : start + _CELL_SIZE], np.arange(k + 1))
            _merge(*graph, cell, *neighbor_graph(points[cell], manifold, k), marks)
    return graph


def _cells(points: Points, manifold: Manifold) -> list[NDArray[np.int64]]:
    size = points.shape[0]
    pivots = np.arange(0, size, _CELL_SIZE // _CELLS_A_POINT)
    chosen = index_over(points[pivots], manifold).query(points, _CELLS_A_POINT)[1].cpu().numpy()
    members = np.argsort(chosen.ravel(), kind="stable") // _CELLS_A_POINT
    cells = np.split(members, np.bincount(chosen.ravel()).cumsum()[:-1])
    # A pivot that is near to most points divides nothing, so its cell is cut blindly.
    largest = max(EXACT_SIZE, size // 4)
    pieces = (np.array_split(c, len(c) // _CELL_SIZE if len(c) > largest else 1) for c in cells)
    return [cell for parts in pieces for cell in parts if len(cell) > 1]


@kernel(nogil=True)
def _merge(
    distances: NDArray,
    rows: NDArray,
    cell: NDArray,
    found: NDArray,
    places: NDArray,
    marks: NDArray,
) -> None:
    """Merge the neighbours that were found within a cell into each member's sorted list."""
    k = rows.shape[1]
    for member, point in enumerate(cell):
        old_distances, old_rows = distances[point].copy(), rows[point].copy()
        marks[old_rows[old_rows >= 0]] = point
        old = new = 0
        for slot in range(k):
            while new < found.shape[1] and marks[cell[places[member, new]]] == point:
                new += 1
            if new < found.shape[1] and found[member, new] < old_distances[old]:
                distances[point, slot] = found[member, new]
                rows[point, slot] = cell[places[member, new]]
                new += 1
            else:
                distances[point, slot], rows[point, slot] = old_distances[old], old_rows[old]
                old += 1
        marks[old_rows] = -1
