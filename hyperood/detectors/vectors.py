"""Arrays, tensors, data frames and sparse matrices as the vectors of `EmbeddingDetector`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack

from hyperood.data import Records
from hyperood.data.assembly import row_ids
from hyperood.detectors.base import OnError
from hyperood.detectors.items import Items
from hyperood.encoders.vectors import Points, Recipe, VectorEncoder
from hyperood.encoders.vectors.recipe import WIDE, Vectors
from hyperood.io import Embeddings
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode
from hyperood.scoring.views import Views, checked, concat, count, point_keys, select

Data = Views | Vectors


@dataclass(frozen=True)
class VectorSchema:
    """The vectors that a model takes.

    Attributes:
        width: The number of columns.
        columns: Their names, or None.
        sparse: Whether the model holds them sparse.
    """

    width: int
    columns: list[str] | None = None
    sparse: bool = False

    @classmethod
    def of(cls, vectors: Vectors, columns: Sequence[str] | None) -> "VectorSchema":
        """Return the schema of training vectors. A narrow sparse table is treated as any table."""
        width, names = vectors.shape[1], None if columns is None else [str(n) for n in columns]
        if names and len(names) != width:
            raise ValueError(f"There are {len(names)} names for {width} columns.")
        return cls(width, names or None, issparse(vectors) and width >= WIDE)

    def conform(self, vectors: Vectors, columns: Sequence[str] | None) -> Vectors:
        """Return (n, d) vectors in the model's form, with named columns in the model's order."""
        if vectors.shape[1] != self.width:
            odd = sorted(set(columns) ^ set(self.columns)) if columns and self.columns else []
            raise ValueError(
                f"X has {vectors.shape[1]} features, but EmbeddingDetector is expecting "
                f"{self.width} features as input."
                + (f" Only one of the two has the columns {odd[:10]}." if odd else "")
            )
        vectors = self.aligned(vectors, columns)
        if not self.sparse:
            return vectors.toarray() if isinstance(vectors, csr_array) else vectors
        vectors = csr_array(vectors, copy=True)
        vectors.sum_duplicates()
        vectors.eliminate_zeros()
        return vectors

    def aligned(self, vectors: Any, columns: Sequence[str] | None) -> Any:
        """Put named columns in the order of training. Letter case and outer spaces don't count."""
        if not columns or not self.columns or len(columns) != len(self.columns):
            return vectors
        wanted, given = ([n.strip().casefold() for n in names] for names in (self.columns, columns))
        if wanted == given:
            return vectors
        if missing := [name for name in wanted if name not in given]:
            raise ValueError(
                f"The model was fitted with a column {missing[0]!r}, which is missing."
            )
        if len(set(wanted)) < len(wanted):
            raise ValueError(
                "Column names repeat, so the columns must be in the order of training."
            )
        return vectors[:, [given.index(name) for name in wanted]]


def holds_views(X: Any) -> bool:
    """Whether X is a dict of views. One of SciPy's sparse formats is a dict too."""
    return isinstance(X, Mapping) and not issparse(X)


def holds_vectors(X: Any) -> bool:
    """Whether X is for `EmbeddingDetector`, and not for a detector of graphs."""
    if isinstance(X, Mapping) or issparse(X):
        return True
    if getattr(X, "ndim", 1) == 2:
        return not isinstance(np.asarray(X[:1]).flat[0], str) if isinstance(X, np.ndarray) else True
    first = next(iter(X), None) if isinstance(X, list | tuple) or hasattr(X, "ndim") else None
    return isinstance(first, list) or getattr(first, "ndim", 0) == 1


def as_vectors(X: Any) -> Vectors:
    """Return an (n, d) array or CSR matrix of floats, with NaN for what is missing."""
    if isinstance(X, torch.Tensor):
        X = X.detach().cpu().to(torch.promote_types(X.dtype, torch.float32))
        if X.layout != torch.strided:
            X = X.to_sparse_coo().coalesce()
            X = csr_array((X.values().numpy(), tuple(X.indices().numpy())), tuple(X.shape))
    if (pandas := sys.modules.get("pandas")) and isinstance(X, pandas.Series | pandas.DataFrame):
        if X.ndim == 1:
            X = X.tolist()
        else:
            _require_numbers(X)
            X = X.astype(object).where(X.notna(), np.nan) if (X.dtypes == "object").any() else X
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1:
        X = X.tolist()
    if isinstance(X, list | tuple):
        X = _filled(X)
    if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] and X.dtype in (np.float64, np.float32):
        return X  # so that a command need not import scikit-learn
    from sklearn.utils import check_array

    vectors = check_array(
        X,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        ensure_all_finite=False,
        ensure_min_samples=0,
    )
    return csr_array(vectors) if issparse(vectors) else vectors


def _require_numbers(frame: Any) -> None:
    """Name the first column of a data frame that holds text or lists."""
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        try:
            column.dropna().astype(float)
        except (TypeError, ValueError):
            raise ValueError(
                f"The column {name!r} does not hold one number a row. Drop it, or encode it; if it "
                f"holds the vectors, pass table[{name!r}] alone."
            ) from None


def one_row(item: Any) -> Any:
    """Return one vector as a table of one row. A data frame's row keeps its column names."""
    if np.ndim(item) != 1:
        return item
    return item.to_frame().T if hasattr(item, "to_frame") else [item]


def _filled(rows: Sequence) -> Sequence:
    """Give NaN to each missing one of a list of vectors, so that it keeps its place."""
    widths = [len(row) if np.ndim(row) == 1 else -1 for row in rows]
    if len(found := set(widths) - {-1}) > 1:
        raise ValueError(f"The vectors differ in width: {min(found)} and {max(found)}.")
    if not found:
        return rows
    missing = np.full(found.pop(), np.nan)
    return [missing if width < 0 else row for row, width in zip(rows, widths, strict=True)]


def finite_rows(X: Any, on_error: OnError) -> tuple[Vectors, NDArray[np.object_]]:
    """Return the finite ones of n vectors, and every row's error."""
    if on_error not in ("raise", "keep"):
        raise ValueError(f"on_error must be 'raise' or 'keep', not {on_error!r}.")
    vectors = as_vectors(X)
    if isinstance(vectors, csr_array):
        finite = np.diff(np.append(0, np.cumsum(~np.isfinite(vectors.data)))[vectors.indptr]) == 0
    else:
        finite = np.isfinite(vectors).all(1)
    if on_error == "raise" and not finite.all():
        raise ValueError(f"The vector in row {finite.argmin()} holds NaN or infinity.")
    errors = np.array(["holds NaN or infinity", ""], object)[finite.astype(int)]
    return vectors if finite.all() else vectors[finite], errors


def vector_keys(vectors: Vectors) -> NDArray[np.int64]:
    """Return (n,) keys that are equal for equal rows. Sparse ones must be canonical."""
    if not isinstance(vectors, csr_array):
        return point_keys(vectors)
    entries = np.column_stack([vectors.indices, vectors.data.astype(np.float64).view(np.int64)])
    rows = (entries[start:stop].tobytes() for start, stop in pairwise(vectors.indptr))
    return np.frombuffer(b"".join(blake2b(row, digest_size=8).digest() for row in rows), "<i8")


def as_records(X: Any, schema: VectorSchema | None) -> Records:
    """Return vectors, or those of a file, as records with their columns in the model's order."""
    if holds_views(X) or schema is None:
        raise ValueError("This takes raw vectors, and a model that was fitted on raw vectors.")
    if isinstance(X, Embeddings):
        return Records(schema.aligned(X.values, X.names), X.ids, X.rows, X.columns)
    values = schema.aligned(as_vectors(X), column_names(X))
    return Records(values, row_ids(1, values.shape[0]), np.arange(1, values.shape[0] + 1))


def stacked(records: Records) -> NDArray:
    """Return the vectors of records as one array. Those from an iterable come one by one."""
    return records.items if records.items.ndim == 2 else np.stack(records.items)


def column_names(X: Any) -> list[str] | None:
    """Return a data frame's column names, if they are text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def read_items(
    X: Any, schema: VectorSchema | None, names: Any, on_error: OnError, device: str
) -> Items:
    """Read vectors by the schema or, if there is none, the views of these names."""
    if schema and not holds_views(X):
        vectors, errors = finite_rows(X, on_error)
        return Items(schema.conform(vectors, column_names(X)), row_ids(1, len(errors)), errors)
    if schema or not holds_views(X) or X.keys() != names.keys():
        wanted = "an array of vectors" if schema else f"the views {[*names]}"
        raise ValueError(f"This detector was fitted on {wanted}; give it the same.")
    views = checked({name: X[name] for name in names}, device)
    return Items(views, row_ids(1, count(views)), np.full(count(views), "", object))


def encoding(encoder: VectorEncoder | Points | None, data: Any) -> Encode:
    """Return the function from rows of the data to their views."""
    return partial(select, data) if encoder is None else lambda rows: encoder(data[rows])


def refitted(recipe: Recipe, data: Any, classes: NDArray[np.int64] | None, rows: Rows) -> Encode:
    """Return the `encoding` of an encoder that has learned from these rows alone."""
    labels = None if classes is None else classes[rows]
    return encoding(VectorEncoder.fit(data[rows], labels, recipe), data)


def joined(first: Any, second: Any) -> Data:
    """Join two sets of vectors, or of views."""
    if isinstance(first, dict):
        return concat([first, second])
    return vstack([first, second], "csr") if issparse(first) else np.concatenate([first, second])


def widest_gaps(
    vectors: Vectors, row: int, names: list[str] | None, columns: NDArray, gaps: NDArray
) -> list[tuple[str, float, float]]:
    """Return the name, value and share of the five `columns` of a row with the largest `gaps`."""
    widest, total = np.argsort(gaps)[:-6:-1], gaps.sum()
    return [
        (names[k] if names else f"column {k + 1}", float(vectors[row, k]), float(gap / total))
        for k, gap in zip(columns[widest], gaps[widest], strict=True)
        if gap > 1e-12
    ]
