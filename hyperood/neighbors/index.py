"""One way to search a bank, whether it is dense or sparse."""

from collections.abc import Callable
from typing import TypeAlias

from scipy.sparse import csr_array
from torch import Tensor

from hyperood.manifolds import Manifold, NeighborIndex, cdist
from hyperood.neighbors.sparse import SparseIndex

Points: TypeAlias = Tensor | csr_array


def index_over(bank: Points, manifold: Manifold) -> NeighborIndex | SparseIndex:
    """Prepare m points for `query(points, k)`, which gives (n, k) distances and rows."""
    kind = NeighborIndex if isinstance(bank, Tensor) else SparseIndex
    return kind(bank, manifold)


def distances_to(bank: Points, manifold: Manifold) -> Callable[[Points], Tensor]:
    """Return the function from n other points to their (n, m) distances to these m."""
    if isinstance(bank, Tensor):
        return lambda points: cdist(points, bank, manifold)
    return SparseIndex(bank, manifold).cdist
