"""NetworkX graphs: which of their node and edge keys are features, and of which type."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import RawGraphs
from hyperood.data.edges import WEIGHT
from hyperood.data.schema import GraphSchema, match_key

_NAMES = {"id", "name", "title", "description", "url", "index", "node_id", "suid", "shared name"}
_POSITIONS = {"y", "pos", "position", "coords", "vx", "vy", "fx", "fy"}
_TOOLS_OWN = {"graphics", "labelgraphics", "viz", "shape_type", "fillcolor", "selected"}
_COLORS = {"color", "colour", "fill", "border", "outline"}
# These are features, unless other keys show that a drawing tool wrote them.
_LOOKS = {*_COLORS, "r", "g", "b", "size", "shape", "style", "width", "height"}
_COLOR_CODE = re.compile(r"#[\da-f]{3,8}|(?:rgb|hsl)a?\(.*\)", re.IGNORECASE)
_EDGE_LABEL_KEYS = ("bond_type", "edge_type", "type", "edge_label", "label", "relation", "order")
_NO_EDGE_FEATURES = {*_NAMES, *_LOOKS, *_EDGE_LABEL_KEYS, "key", "penwidth", "source", "target"}
_DECIMAL = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)


class Network:
    """A NetworkX graph of any class, with its node keys not yet turned into columns.

    Args:
        graph: Its nodes keep their order.
        named_by_label: Whether its format keeps the nodes' names under `label`, as GML does.

    Attributes:
        values: Each node key's values, with None where a node has none.
        drawing: The keys that say how the graph is drawn.
        captioned: Whether `label` gives each node a name of its own.
    """

    def __init__(self, graph: Any, named_by_label: bool = False) -> None:
        nodes = dict(graph.nodes(data=True))
        position = {node: index for index, node in enumerate(nodes)}
        edges = list(graph.edges(data=True))
        self.size = len(nodes)
        self.bare = RawGraphs.one(
            np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2),
            np.array([_edge_label(fields) if fields else 0 for _, _, fields in edges], np.int64),
            np.empty((self.size, 0), np.int64),
            np.empty((self.size, 0)),
            _edge_features([fields for _, _, fields in edges]),
        )
        self.values: dict[str, list] = {
            name: [fields.get(key) for fields in nodes.values()]
            for key in sorted({key for fields in nodes.values() for key in fields}, key=str)
            if (name := str(key)).lower() not in _NAMES and not name.startswith("_")
        }
        self.drawing = drawing_keys(self.values)
        self._blocks: dict[str, NDArray] = {}
        labels = self.values.get(match_key("label", list(self.values)), [])
        texts = [str(label) for label in labels if label is not None]
        self.repeats_a_label = len(set(texts)) < len(texts)
        worded = all(isinstance(label, str) for label in labels)
        many = worded and (self.size >= 10 or labels == list(map(str, nodes)))
        self.captioned = bool(labels) and not self.repeats_a_label and (named_by_label or many)

    def block(self, key: str) -> NDArray:
        """Return one key's values as (N, width) int64 labels or float attributes."""
        if key not in self._blocks:
            self._blocks[key] = _feature_block(key, self.values[key])
        return self._blocks[key]

    def raw(self, schema: GraphSchema) -> RawGraphs:
        """Return the graph with the schema's columns, in the schema's types."""
        if schema.molecules:
            raise schema.mismatch("other graphs")
        if not schema.keys and schema.labels + schema.attributes:
            return self._by_position(schema)
        labels, attributes = [self.bare.labels], [self.bare.attributes]
        for wanted, width in Counter(schema.keys).items():
            if not (key := match_key(wanted, list(self.values))):
                raise ValueError(
                    f"the node key {wanted!r} is missing; its keys are {list(self.values)[:10]}"
                )
            if schema.keys.index(wanted) < schema.labels:
                labels.append(block := self._labels(key))
            else:
                attributes.append(block := self._attributes(key))
            if block.shape[1] != width:
                raise ValueError(f"node key {key!r} holds {block.shape[1]} values, not {width}")
        return self.bare._replace(labels=np.hstack(labels), attributes=np.hstack(attributes))

    def _labels(self, key: str) -> NDArray[np.int64]:
        with suppress(ValueError):
            if self.block(key).dtype.kind != "f":
                return self.block(key)
            return np.vectorize(category, [np.int64])(self.block(key).astype(object))
        return np.array([category(value) for value in self.values[key]], np.int64)[:, None]

    def _attributes(self, key: str) -> NDArray:
        block = self.block(key)
        if block.dtype.kind != "f" and not _is_numeric(self.values[key]):
            raise ValueError(f"node key {key!r} must hold a number on every node")
        return block.astype(np.float64)

    def _by_position(self, schema: GraphSchema) -> RawGraphs:
        """For a model that knows no keys. Those of format 1 saw no looks, and no long labels."""
        every = [key for key in self.values if key not in self.drawing]
        plain = [key for key in every if key.lower() not in _LOOKS]
        for keys in (plain, [key for key in plain if key.lower() != "label"], every):
            blocks = [self.block(key) for key in keys]
            if sum(block.shape[1] for block in blocks) == schema.labels + schema.attributes:
                break
        return self.bare._replace(
            labels=np.hstack([self.bare.labels, *(b for b in blocks if b.dtype.kind != "f")]),
            attributes=np.hstack(
                [self.bare.attributes, *(b for b in blocks if b.dtype.kind == "f")]
            ),
        )


def settle_keys(networks: Sequence[Network]) -> GraphSchema:
    """Choose the features: the keys that most graphs have, each real-valued if any graph's is."""
    spelling: dict[str, str] = {}
    for key in sorted({key for network in networks for key in network.values}):
        spelling.setdefault(key.strip().casefold(), key)
    labels: list[str] = []
    attributes: list[str] = []
    unused: dict[str, list[str]] = {}
    for name in spelling.values():
        holders = [(n, key) for n in networks if (key := match_key(name, list(n.values)))]
        name = Counter(key for _, key in holders).most_common(1)[0][0]
        if 2 * sum(key in network.drawing for network, key in holders) > len(holders) or (
            name.lower() == "label"
            and any(network.captioned for network, _ in holders)
            and not any(network.repeats_a_label for network, _ in holders)
        ):
            unused.setdefault("positions, looks or captions", []).append(name)
        elif 2 * len(holders) < len(networks):
            unused.setdefault("most graphs lack them", []).append(name)
        else:
            real, width = _column_type(holders)
            (attributes if real else labels).extend([name] * width)
    for reason, keys in unused.items():
        warn_of_unused(keys, reason)
    return GraphSchema(False, len(labels), len(attributes), (*sorted(labels), *sorted(attributes)))


def warn_of_unused(keys: Sequence[str], reason: str) -> None:
    """Say which node keys are not used as features."""
    listed = ", ".join(map(repr, keys[:12]))
    warnings.warn(f"Ignoring the node keys {listed} ({reason}).", stacklevel=2)


def category(value: Any) -> int:
    """Return a whole number as it is, and a 63-bit hash of the text of anything else."""
    value = _typed(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | np.integer | np.bool_) and abs(int(value)) < 2**63:
        return int(value)
    digest = blake2b(str(value).encode(errors="backslashreplace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def _column_type(holders: list[tuple[Network, str]]) -> tuple[bool, int]:
    """Return whether a key holds real values, and how many a node."""
    widths: Counter[int] = Counter()
    real, whole = 0, []
    for network, key in holders:
        try:
            block = network.block(key)
        except ValueError:  # real values with gaps
            real += 1
            continue
        widths[block.shape[1]] += 1
        if block.dtype.kind == "f":
            real += 1
        else:
            whole.append(network.values[key])
    is_real = real > 0 and real >= sum(not _is_numeric(values) for values in whole)
    return is_real, max(sorted(widths), key=widths.__getitem__, default=1)


def drawing_keys(values: dict[str, list]) -> set[str]:
    """Return those node keys, given with their values, that say how a graph is drawn."""
    first: dict[str, Any] = {
        key.lower(): next((value for value in column if value is not None), None)
        for key, column in values.items()
    }
    found = first.keys() & (_POSITIONS | _TOOLS_OWN)
    if "y" in first and np.ndim(first.get("x", 0)) == 0:
        found |= {"x", "z"}
    placed = {"x", "y"} <= first.keys() or bool(found - {"x", "y", "z"})
    styled = first.keys() & {*_COLORS, "shape", "style"} or {"r", "g", "b", "size"} <= first.keys()
    if placed and (styled or isinstance(first.get("pos"), str)):  # Graphviz writes pos as text
        found |= _LOOKS
    found |= {key for key in _COLORS & first.keys() if _COLOR_CODE.fullmatch(str(first[key]))}
    return {key for key in values if key.lower() in found}


def _feature_block(key: str, values: list) -> NDArray:
    if (types := set(map(type, values))) in ({float}, {int}):
        with suppress(OverflowError):
            return np.array(values, np.float64 if float in types else np.int64)[:, None]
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


def _is_numeric(values: list) -> bool:
    return all(np.asarray(_typed(value)).dtype.kind in "biuf" for value in values)


def _typed(value: Any) -> Any:
    """Read a number that was stored as text."""
    if isinstance(value, str) and len(value) < 30 and (match := _DECIMAL.fullmatch(value)):
        return float(value) if match[1] or match[2] else int(value)
    return value


def _edge_features(edges: list[dict]) -> dict[str, NDArray]:
    """Return the edge keys that hold numbers, except names, labels and looks."""
    features: dict[str, NDArray] = {}
    for key in sorted({key for fields in edges for key in fields}, key=str):
        name = str(key).strip().casefold()
        if name in _NO_EDGE_FEATURES or name.startswith("_") or name.endswith("_id"):
            continue
        values = [_typed(fields.get(key)) for fields in edges]
        if any(numbers := [isinstance(value, Real) for value in values]):
            absent = 1.0 if name == WEIGHT else np.nan
            column = [v if number else absent for v, number in zip(values, numbers, strict=True)]
            features[name] = np.array(column, np.float64)[:, None]
    return features


def _edge_label(fields: dict) -> int:
    return category(next((fields[key] for key in _EDGE_LABEL_KEYS if key in fields), 0))
