"""Graphs as the user gave them, kept beside the packed ones for the user's own network.

Each is a dict from the names of PyG's `Data` to arrays, or None for any other kind of graph.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Original: TypeAlias = dict[str, NDArray] | None

# A target or a serial number is no input, and would make copies of a graph differ.
_NO_INPUTS = {"y", "idx", "id", "graph_id", "batch", "ptr"}
_OGB_NAMES = {"node_feat": "x", "edge_feat": "edge_attr", "edge_index": "edge_index"}


def original(item: Any) -> Original:
    """Copy the tensors of a PyG `Data`, or the arrays of an OGB dictionary."""
    item = item[0] if isinstance(item, tuple) and item else item
    if isinstance(item, dict):
        names = (name for name in _OGB_NAMES if item.get(name) is not None)
        return {_OGB_NAMES[name]: np.array(item[name]) for name in names}
    if not hasattr(type(item), "edge_stores"):
        return None
    return {
        name: (value.float() if "bfloat" in str(value.dtype) else value)
        .to_dense()
        .numpy(force=True)
        .copy()
        for name, value in item.to_dict().items()
        if hasattr(value, "to_dense") and name not in _NO_INPUTS
    }


def flattened(originals: Sequence[Original]) -> list[dict[str, Any]]:
    """Return a few flat arrays for each field, as a model file holds them."""
    kinds: dict[tuple, list[tuple[int, NDArray]]] = {}
    for row, fields in enumerate(originals):
        for name, array in (fields or {}).items():
            kinds.setdefault((name, array.ndim, array.dtype), []).append((row, array))
    return [
        {
            "name": name,
            "rows": np.array([row for row, _ in found], np.int64),
            "shapes": np.array([array.shape for _, array in found], np.int64),
            "values": np.concatenate([array.ravel() for _, array in found]),
        }
        for (name, _, _), found in kinds.items()
    ]


def unflattened(fields: list[dict[str, Any]], count: int) -> NDArray[np.object_]:
    """The inverse of `flattened`, for `count` graphs."""
    originals = np.full(count if fields else 0, None)
    for field in fields:
        parts = np.split(field["values"], field["shapes"].prod(1).cumsum()[:-1])
        for row, shape, values in zip(field["rows"], field["shapes"], parts, strict=True):
            originals[row] = (originals[row] or {}) | {field["name"]: values.reshape(shape)}
    return originals
