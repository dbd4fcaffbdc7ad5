"""A NetworkX graph, as the arrays that the node detectors read."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.networks import drawing_keys

_VECTOR_KEYS = ("x", "features", "feature", "feat")
# Classes and masks would give the answer away, and ids say nothing.
_NOT_FEATURES = {
    *("y", "label", "class", "category", "target", "id"),
    *("train_mask", "val_mask", "test_mask"),
}


@dataclass(frozen=True, eq=False)
class NetworkData:
    """The N nodes of a NetworkX graph, in its own order, under the names of a PyG `Data`.

    Attributes:
        edge_index: (2, E) node numbers. An undirected edge is there in both directions.
        edge_weight: (E,), or None.
        x: (N, F) the values under `feature_names`, side by side, or None.
        feature_names: The node keys that were read, or None.
        y: (N,) class numbers, or -1 for a node without a label.
        class_names: What each class number stands for, or None if the labels were whole numbers.
    """

    edge_index: NDArray[np.int64]
    edge_weight: NDArray[np.float64] | None
    x: NDArray[np.float64] | None
    feature_names: list[str] | None
    y: NDArray[np.int64]
    class_names: list[str] | None

    @property
    def train_mask(self) -> NDArray[np.bool_]:
        """(N,) Which nodes have a label."""
        return self.y >= 0


def read_network(
    graph: Any,
    labels: str | Mapping[Any, Any] | None = None,
    features: str | Sequence[str] | None = None,
    weight: str | None = "weight",
) -> NetworkData:
    """Convert a NetworkX graph of any class.

    Args:
        graph: The graph.
        labels: The node key that holds the classes, or a mapping from nodes to classes. A node
            without one, or with None, NaN, "" or a negative number, is unlabelled.
        features: The node keys that hold numbers or vectors. None takes a vector under a key like
            `x` or `features`, or else every key with numbers that is not a class, mask or id, nor
            says how the graph is drawn.
        weight: The edge key that holds the weights. None ignores them.

    Raises:
        ValueError: With the node or edge whose feature or weight is missing or not a number.
    """
    nodes = dict(graph.nodes(data=True))
    y, class_names = _classes(_label_values(nodes, labels))
    if features is None:
        keys = _feature_keys(nodes, labels if isinstance(labels, str) else None, y)
    else:
        present = {str(key): key for fields in nodes.values() for key in fields}
        keys = [present.get(k, k) for k in ([features] if isinstance(features, str) else features)]
    position = {node: index for index, node in enumerate(nodes)}
    edges = list(graph.edges(data=True))
    ends = np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2).T
    weights = _weights(edges, weight)
    if not graph.is_directed():
        ends = np.hstack([ends, ends[::-1]])
        weights = None if weights is None else np.tile(weights, 2)
    return NetworkData(
        edge_index=ends,
        edge_weight=weights,
        x=np.hstack([_feature(nodes, key) for key in keys]) if keys and nodes else None,
        feature_names=list(map(str, keys)) or None,
        y=y,
        class_names=class_names,
    )


def _label_values(nodes: dict[Any, dict], labels: Any) -> list:
    if labels is None:
        return [None] * len(nodes)
    if isinstance(labels, str):
        if not any(labels in fields for fields in nodes.values()):
            raise ValueError(f"No node has the key {labels!r}; {_describe_keys(nodes)}.")
        return [fields.get(labels) for fields in nodes.values()]
    if not hasattr(labels, "items"):
        raise ValueError(
            "labels must be a node key or a mapping from nodes to classes, "
            f"not a {type(labels).__name__}."
        )
    labels = dict(labels.items())
    if strays := [node for node in labels if node not in nodes]:
        raise ValueError(
            f"labels names the node {strays[0]!r}, which is not in the graph; "
            f"its first node is {next(iter(nodes), None)!r}."
        )
    return [labels.get(node) for node in nodes]


def _classes(values: list) -> tuple[NDArray[np.int64], list[str] | None]:
    """Return each node's class number, and the classes' names unless they are numbers already."""
    from pandas import isna

    values = [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]
    if odd := [value for value in values if not isinstance(value, Hashable)]:
        raise ValueError(f"A node has one class, such as a name or a number, not {odd[0]!r}.")
    given = {value for value in values if not isna(value) and value != ""}
    numbers = {value for value in given if isinstance(value, Real) and not isinstance(value, bool)}
    if odd := [value for value in numbers if not float(value).is_integer()]:
        raise ValueError(f"The label {odd[0]} is not a class; use names or whole numbers.")
    names = None
    codes = {value: int(float(value)) for value in numbers if not value < 0}
    if given - numbers:
        texts = {value: str(codes.get(value, value)) for value in (given - numbers) | set(codes)}
        names = sorted(set(texts.values()))
        places = {name: place for place, name in enumerate(names)}
        codes = {value: places[text] for value, text in texts.items()}
    return np.array([codes.get(value, -1) for value in values], np.int64), names


def _feature_keys(nodes: dict[Any, dict], label_key: str | None, y: NDArray[np.int64]) -> list:
    # A key with any number under it is read, so that its other values are reported.
    numeric = {
        key: value
        for fields in nodes.values()
        for key, value in fields.items()
        if key != label_key and np.asarray(value).dtype.kind in "biuf"
    }
    if vectors := [key for key in _VECTOR_KEYS if np.ndim(numeric.get(key, 0))]:
        return vectors[:1]
    keys = sorted((key for key in numeric if str(key).lower() not in _NOT_FEATURES), key=str)
    values = {str(k): [v] for fields in nodes.values() for k, v in fields.items() if k != label_key}
    if drawn := sorted(drawing_keys(values) & set(map(str, keys))):
        warnings.warn(
            f"Left out the node keys {drawn}, which say how the graph is drawn; "
            "name them in features=[...] to use them.",
            stacklevel=5,
        )
        keys = [key for key in keys if str(key) not in drawn]
    if copies := [
        key for key in keys if not np.ndim(numeric[key]) and _is_the_class(nodes, key, y)
    ]:
        warnings.warn(
            f"Left out the node key {copies[0]!r}, which repeats the labels; "
            "name it in features=[...] to use it.",
            stacklevel=5,
        )
    return [key for key in keys if key not in copies]


def _is_the_class(nodes: dict[Any, dict], key: Any, y: NDArray[np.int64]) -> bool:
    """Whether a key only repeats the labels, as when their mapping was drawn from it."""
    labelled = zip(nodes.values(), y.tolist(), strict=True)
    pairs = {(str(fields.get(key)), label) for fields, label in labelled if label >= 0}
    classes = {label for _, label in pairs}
    return 1 < len(classes) == len(pairs) == len({value for value, _ in pairs}) < (y >= 0).sum()


def _feature(nodes: dict[Any, dict], key: Any) -> NDArray[np.float64]:
    """Return (N, width) the numbers under one key."""
    rows: list[NDArray] = []
    for node, fields in nodes.items():
        if fields.get(key) is None:
            raise ValueError(
                f"The node {node!r} has no value under the feature key {key!r}; "
                f"{_describe_keys({node: fields})}. Fill it in, or fit with features=[...]."
            )
        rows.append(row := np.asarray(fields[key]).ravel())
        if row.dtype.kind not in "biuf" or len(row) != len(rows[0]) or not np.isfinite(row).all():
            raise ValueError(
                f"The node {node!r} has {fields[key]!r:.60} under the feature key {key!r}, which "
                "must hold finite numbers, as many on every node."
            )
    return np.array(rows, np.float64)


def _weights(edges: list[tuple[Any, Any, dict]], key: str | None) -> NDArray[np.float64] | None:
    if key is None or not edges:
        return None
    if not any(key in fields for _, _, fields in edges):
        if key != "weight":
            raise ValueError(f"The graph has no edge weights named {key!r}.")
        return None
    for u, v, fields in edges:
        value = np.asarray(fields.get(key))
        if value.ndim or value.dtype.kind not in "biuf" or not 0 <= value < np.inf:
            found = f"the {key} {fields[key]!r}" if key in fields else f"no {key}"
            raise ValueError(
                f"The edge from {u!r} to {v!r} has {found}; give every edge a finite number of at "
                "least 0, or ignore the weights with weight=None."
            )
    return np.array([float(fields[key]) for _, _, fields in edges])


def _describe_keys(nodes: dict[Any, dict]) -> str:
    keys = sorted({str(key) for fields in nodes.values() for key in fields})
    return f"the keys there are {', '.join(keys[:12])}" if keys else "there are no keys"
