"""The training items of `ErrorModel`, whichever detector they are for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import row_ids
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.items import ItemDetector
from hyperood.detectors.vectors import as_vectors, column_names, holds_views
from hyperood.scoring.views import count, select


def training_items(
    detector: ItemDetector, X: Any, fitting: dict[str, Any]
) -> tuple[Any, int, NDArray[np.bool_]]:
    """Return the items in a form whose rows can be picked, their number, and which are readable."""
    if not isinstance(detector, EmbeddingDetector):
        graphs = detector.packer()(X, on_error=fitting.get("on_error", "raise"))  # type: ignore[call-arg]
        return graphs, len(graphs), graphs.errors == ""
    if holds_views(X):
        data, size = X, count(X)
    else:
        fitting.setdefault("columns", column_names(X))
        data = X if hasattr(X, "manifold") else as_vectors(X)
        size = data.shape[0]
    if fitting.get("ids") is None:
        fitting["ids"] = row_ids(1, size)
    return data, size, np.ones(size, bool)


def rows_of(data: Any, rows: NDArray[np.int64]) -> Any:
    """Return some rows of what `training_items` gave."""
    if hasattr(data, "manifold"):  # a geoopt tensor, which indexing would strip of its manifold
        return type(data)(data[rows], manifold=data.manifold)
    return select(data, rows) if holds_views(data) else data[rows]
