"""NetworkX graphs: which of their node and edge keys are features."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import RawGraphs

_NOT_FEATURES = {
    *("id", "name", "title", "description", "url", "index", "node_id", "suid", "shared name"),
    *("y", "pos", "position", "coords", "vx", "vy", "fx", "fy", "graphics", "labelgraphics", "viz"),
    *("color", "colour", "fill", "fillcolor", "border", "outline", "r", "g", "b"),
    *("size", "shape", "shape_type", "style", "width", "height", "selected"),
}
_EDGE_LABEL_KEYS = ("bond_type", "edge_type", "type", "edge_label", "label", "relation", "order")
_DECIMAL = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)


def from_networkx(graph: Any) -> RawGraphs:
    """Convert a NetworkX graph of any class. Nodes keep their order; features go by key name."""
    nodes = dict(graph.nodes(data=True))
    labels = [np.empty((len(nodes), 0), np.int64)]
    attributes = [np.empty((len(nodes), 0))]
    for key in _feature_keys(nodes):
        block = _feature_block(key, [fields.get(key) for fields in nodes.values()])
        (attributes if block.dtype.kind == "f" else labels).append(block)
    position = {node: index for index, node in enumerate(nodes)}
    edges = list(graph.edges(data=True))
    return RawGraphs.one(
        np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2),
        np.array([_edge_label(fields) if fields else 0 for _, _, fields in edges], np.int64),
        np.hstack(labels),
        np.hstack(attributes),
    )


def category(value: Any) -> int:
    """Return a whole number as it is, and a 63-bit hash of the text of anything else."""
    value = _typed(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | np.integer | np.bool_) and abs(int(value)) < 2**63:
        return int(value)
    digest = blake2b(str(value).encode(errors="backslashreplace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def _feature_keys(nodes: dict[Any, dict]) -> list:
    keys = {key for fields in nodes.values() for key in fields}
    skipped = set(_NOT_FEATURES)
    if "y" in keys and all(np.ndim(fields.get("x", 0)) == 0 for fields in nodes.values()):
        skipped |= {"x", "z"}
    return [
        key
        for key in sorted(keys, key=str)
        if (name := str(key).lower()) not in skipped
        and not name.startswith("_")
        and not (name == "label" and _are_names(nodes, key))
    ]


def _are_names(nodes: dict[Any, dict], key: str) -> bool:
    """Tell captions, as drawing programs write them, from a few short codes such as C, N, O."""
    values: list = [fields.get(key) for fields in nodes.values()]
    if not all(isinstance(value, str) for value in values) or len(set(values)) < len(values):
        return False
    return len(values) >= 10 or max(map(len, values)) > 3 or values == list(map(str, nodes))


def _feature_block(key: Any, values: list) -> NDArray:
    """Turn one key's values into (N, width) int64 labels or float attributes."""
    values = list(map(_typed, values))
    numeric = sum(isinstance(value, float) for value in values)
    mostly_text = sum(isinstance(value, str) for value in values) > numeric
    if mostly_text or all(value is None or isinstance(value, int | np.integer) for value in values):
        return np.array([category(value) for value in values], np.int64)[:, None]
    try:
        block = np.array([np.ravel(value) for value in values])
    except ValueError:
        block = np.empty(0, object)
    if block.dtype.kind == "U" and not numeric:
        return np.vectorize(category, [np.int64])(block)
    if block.dtype.kind not in "biuf":
        raise ValueError(
            f"node key {key!r} must hold numbers of one length on every node; fill it or remove it"
        )
    return block if block.dtype.kind == "f" else block.astype(np.int64)


def _typed(value: Any) -> Any:
    """Read a number that was stored as text."""
    if isinstance(value, str) and len(value) < 30 and (match := _DECIMAL.fullmatch(value)):
        return float(value) if match[1] or match[2] else int(value)
    return value


def _edge_label(fields: dict) -> int:
    return category(next((fields[key] for key in _EDGE_LABEL_KEYS if key in fields), 0))
