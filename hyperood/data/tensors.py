"""Graphs that are held as arrays: PyG's `Data` and data sets, and OGB's dictionaries.

They are recognised by their fields, so that neither library, nor torch, is imported.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import RawGraphs
from hyperood.data.edges import WEIGHT, real_features

_ROW_MULTIPLIER = 1_000_003


def from_pyg(data: Any) -> RawGraphs:
    """Convert one PyG `Data`."""
    if hasattr(data, "edge_types"):
        raise ValueError("the graph is heterogeneous; convert it with to_homogeneous()")
    fields = data.to_dict()
    x, edge_index = fields.get("x"), fields.get("edge_index")
    if edge_index is None and ("adj_t" in fields or "adj" in fields):
        raise ValueError("the graph has an adjacency matrix; give its edges as edge_index")
    size = len(x) if x is not None else data.num_nodes or 0
    weights, plain = fields.get("edge_weight"), fields.get("weight")
    # PyG's from_networkx keeps NetworkX's name, which may also be a node's or the graph's weight.
    if weights is None and np.shape(plain) == np.shape(edge_index)[1:]:
        weights = plain
    return _from_arrays(size, x, edge_index, fields.get("edge_attr"), weights)


def from_ogb(graph: dict[str, Any]) -> RawGraphs:
    """Convert one of OGB's library-agnostic dictionaries."""
    if not {"edge_index", "num_nodes"} <= graph.keys():
        raise ValueError("a graph given as a dictionary needs edge_index and num_nodes")
    return _from_arrays(
        graph["num_nodes"], graph.get("node_feat"), graph["edge_index"], graph.get("edge_feat")
    )


def from_collated(dataset: Any) -> RawGraphs | None:
    """Convert a whole PyG `InMemoryDataset` at once, before its selection of indices.

    Returns None for any other object, and where the items may differ from the stored arrays.
    """
    getter = getattr(getattr(type(dataset), "get", None), "__qualname__", "")
    if getter != "InMemoryDataset.get" or dataset.transform is not None or not dataset.slices:
        return None
    data, slices = dataset._data, dataset.slices
    if "edge_index" not in slices or "weight" in slices:
        return None
    if "x" in slices:
        sizes = np.diff(_array(slices["x"]))
    elif "_num_nodes" in data._store.__dict__:
        sizes = np.array(data._num_nodes, np.int64)
    else:
        return None
    edge_bounds = _array(slices["edge_index"])
    for name in slices.keys() & {"edge_attr", "edge_weight"}:
        if not np.array_equal(_array(slices[name]), edge_bounds):
            return None
    whole = _from_arrays(sizes.sum(), data.x, data.edge_index, data.edge_attr, data.edge_weight)
    return whole._replace(sizes=sizes, edge_counts=np.diff(edge_bounds))


def split_features(x: NDArray) -> tuple[NDArray, NDArray]:
    """Return (N, F) features as labels if they are integers, and as attributes if not."""
    none = np.empty((len(x), 0), np.int64)
    return (none, x) if x.dtype.kind == "f" else (x, none)


def edge_categories(features: NDArray) -> NDArray[np.int64]:
    """Give one code to each row of (E, F) integers, or of zeros and ones. Other rows get 0."""
    if features.dtype.kind == "f":
        features = (features == 1) & ((features == 0) | (features == 1)).all(1, keepdims=True)
    return features.astype(np.int64) @ _ROW_MULTIPLIER ** np.arange(features.shape[1])


def _from_arrays(
    size: int, x: Any, edge_index: Any, edge_attr: Any, edge_weight: Any = None
) -> RawGraphs:
    edges = np.empty(0) if edge_index is None else _array(edge_index)
    if edges.size == 0:
        edges = np.empty((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        raise ValueError(
            f"edge_index must be integers of shape (2, edges), not {edges.dtype} {edges.shape}"
        )
    edge_labels, features = np.zeros(edges.shape[1], np.int64), {}
    if edge_attr is not None and edges.size:
        values = _rows(edge_attr, edges.shape[1], "edge")
        edge_labels, features = edge_categories(values), real_features(values)
    if edge_weight is not None and edges.size:
        features[WEIGHT] = _rows(edge_weight, edges.shape[1], "edge")
        if features[WEIGHT].shape[1] != 1:
            raise ValueError("edge_weight must hold one number for each edge; use edge_attr")
    labels, attributes = split_features(
        np.empty((size, 0)) if x is None else _rows(x, size, "node")
    )
    return RawGraphs.one(edges.T, edge_labels, labels, attributes, features)


def _rows(features: Any, count: int, kind: str) -> NDArray:
    array = np.atleast_1d(_array(features))
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the {kind} features are not numbers")
    if len(array) != count:
        raise ValueError(f"there are {len(array)} rows of {kind} features for {count} {kind}s")
    return array if array.ndim == 2 else array.reshape(count, int(np.prod(array.shape[1:])))


def _array(values: Any) -> NDArray:
    if not hasattr(values, "to_dense"):
        return np.asarray(values)
    if values.is_floating_point():
        values = values.float()  # NumPy has no bfloat16
    return values.to_dense().numpy(force=True)
