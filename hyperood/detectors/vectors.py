"""Arrays, tensors and data frames as the vectors that `EmbeddingDetector` lifts."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse

from hyperood.detectors.base import OnError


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


def column_names(X: Any) -> list[str] | None:
    """Return a data frame's column names, if they are text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
