"""How training vectors scatter about their class or their neighbours, and its whitening."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hyperood.manifolds import Euclidean, Sphere
from hyperood.neighbors import index_over
from hyperood.scoring.whitening import Whitener

# Whitening takes time cubic in the width.
WIDEST = 2048
_QUERIES = 3000


def neighbor_rows(x: Tensor | csr_array, k: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return m evenly spaced rows of x, and the (m, k) other rows that are nearest to each."""
    size = x.shape[0]
    rows = np.linspace(0, size - 1, min(size, _QUERIES)).astype(np.int64)
    index = index_over(x, Euclidean() if isinstance(x, Tensor) else Sphere())
    return rows, index.query(x[rows], min(k + 1, size))[1][:, 1:].numpy()


def neighbor_offsets(x: Tensor) -> Tensor:
    """Return differences between near vectors: the variation that leaves an item what it is."""
    rows, near = neighbor_rows(x, 2)
    return (x[rows, None] - x[near]).flatten(0, 1)


def class_offsets(x: Tensor, classes: NDArray[np.int64] | None) -> Tensor:
    """Return each vector less the mean of its class. Those with no class count as one more."""
    labels = np.zeros(len(x)) if classes is None else classes
    numbers = torch.from_numpy(np.unique(labels, return_inverse=True)[1])
    sums = x.new_zeros(int(numbers.max()) + 1, x.shape[1]).index_add_(0, numbers, x)
    return x - (sums / numbers.bincount()[:, None])[numbers]


def whitening(x: Tensor, offsets: Tensor, ridge: float) -> Whitener:
    """Return the map that whitens `offsets`, and gives the rows of x mean 0 and norms near 1.

    `ridge` times the mean variance is added to the variance in every direction.
    """
    offsets = offsets.float()
    scatter = (offsets.T @ offsets).double()
    identity = torch.eye(len(scatter), dtype=torch.float64)
    scatter = scatter / scatter.diagonal().mean().clamp_min(1e-200) + ridge * identity
    matrix = torch.linalg.solve_triangular(torch.linalg.cholesky(scatter), identity, upper=False).T
    norms = Whitener(x.mean(0), matrix)(x[:: 1 + len(x) // 500]).norm(dim=1)
    return Whitener(x.mean(0), matrix / norms[norms > 0].median().nan_to_num(1))


def narrowed(x: Tensor) -> Tensor:
    """Add the columns beyond `WIDEST` onto the first ones, with fixed random signs.

    Like any random projection, this keeps distances nearly as they are.
    """
    if x.shape[1] <= WIDEST:
        return x
    signs = 1 - 2 * torch.randint(2, x.shape[1:], generator=torch.Generator().manual_seed(0))
    padded = torch.nn.functional.pad(x * signs, (0, -x.shape[1] % WIDEST))
    return padded.unflatten(1, (-1, WIDEST)).sum(1)
