"""Arrays, tensors and data frames as the vectors that `EmbeddingDetector` lifts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse

from hyperood.data import Records
from hyperood.data.assembly import row_ids
from hyperood.detectors.base import OnError
from hyperood.io import Embeddings, read_embeddings
from hyperood.io.sources import PathLike


def finite_rows(X: Any, on_error: OnError) -> tuple[NDArray[np.floating], NDArray[np.object_]]:
    """Return the finite rows of an (n, d) array, and every row's error."""
    if on_error not in ("raise", "keep"):
        raise ValueError(f"on_error must be 'raise' or 'keep', not {on_error!r}.")
    if isinstance(X, torch.Tensor):
        X = X.detach().cpu().to(torch.promote_types(X.dtype, torch.float32))
    vectors = np.asarray(X.toarray() if issparse(X) else X)
    if vectors.dtype not in (np.float32, np.float64):
        vectors = vectors.astype(np.float64)
    if vectors.ndim != 2 or not vectors.shape[1]:
        raise ValueError(f"Vectors need the shape (items, columns), not {vectors.shape}.")
    finite = np.isfinite(vectors).all(1)
    if on_error == "raise" and not finite.all():
        raise ValueError(f"The vector in row {finite.argmin()} holds NaN or infinity.")
    errors = np.array(["holds NaN or infinity", ""], object)[finite.astype(int)]
    return vectors if finite.all() else vectors[finite], errors


def read_vectors(path: PathLike, structure_column: str | None = None, **reading: Any) -> Embeddings:
    """Call `read_embeddings` with the options of `read_graphs`."""
    if structure_column is not None:
        raise ValueError("Embeddings have no structure column; leave that option out.")
    return read_embeddings(path, **reading)


def as_table(X: Any) -> Embeddings:
    """Return vectors as if they had been read from a file."""
    if isinstance(X, Mapping):
        raise ValueError("This takes an array of vectors, not views.")
    names, X = column_names(X), X.detach().cpu().double() if isinstance(X, torch.Tensor) else X
    values = np.atleast_1d(X.toarray() if issparse(X) else X)
    return Embeddings(values, names, row_ids(1, len(values)), np.arange(1, len(values) + 1), {})


def stacked(records: Records) -> NDArray:
    """Return the vectors of records as one array. Those from an iterable come one by one."""
    return records.items if records.items.ndim == 2 else np.stack(records.items)


def column_names(X: Any) -> list[str] | None:
    """Return a data frame's column names, if they are text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
