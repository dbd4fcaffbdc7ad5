"""What a model's graphs hold, settled once by `fit`, and how other graphs are made to match."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperood.data.edges import EdgeFeatures, informative_ones, with_names
from hyperood.data.graphs import Graphs

# float32 must resolve this share of an attribute's spread, or the attribute gets an origin.
_RESOLUTION = 1e-3
# Larger labels are hashes of text.
_LARGEST_NUMBER = 2**53


@dataclass(frozen=True)
class GraphSchema:
    """The kind of graph that a model takes.

    Attributes:
        molecules: Whether the graphs are molecules.
        labels: The number of label columns, L.
        attributes: The number of attribute columns, A.
        keys: The node key of each of the L + A columns, or none where columns go by position.
        origin: What is taken off each of the A attributes before it is rounded to float32, or
            nothing where all are 0.
    """

    molecules: bool = False
    labels: int = 0
    attributes: int = 0
    keys: tuple[str, ...] = ()
    origin: tuple[float, ...] = ()

    @staticmethod
    def of(graphs: Graphs) -> "GraphSchema":
        """Return the schema that packed graphs have."""
        widths = graphs.labels.shape[1], graphs.attributes.shape[1]
        keys, origin = tuple(graphs.keys.tolist()), tuple(graphs.origin.tolist())
        return GraphSchema(any(graphs.smiles), *widths, keys, origin)

    def __str__(self) -> str:
        if self.molecules:
            return "molecules"
        if self.keys:
            return f"graphs with the node keys {', '.join(map(repr, dict.fromkeys(self.keys)))}"
        return f"graphs with {self.labels} label and {self.attributes} attribute columns"

    def mismatch(self, other: object) -> ValueError:
        """Make the error for a record that is of another kind."""
        return ValueError(f"the model was fitted on {self}, but these are {other}")

    def columns(
        self, labels: NDArray, attributes: NDArray, keys: tuple[str, ...] = ()
    ) -> tuple[NDArray, NDArray, NDArray[np.bool_]]:
        """Turn N nodes' labels and attributes into this schema's, by key or else by position.

        Returns:
            (N, L) labels, (N, A) attributes, and (N,) which nodes have a value that cannot take
            its column's type.
        """
        given = GraphSchema(False, labels.shape[1], attributes.shape[1], keys)
        width = self.labels + self.attributes
        order, unfit = list(range(width)), np.zeros(len(labels), bool)
        if self.molecules:
            raise self.mismatch(given)
        if keys and (self.keys or not width):
            found = {key: match_key(key, keys) for key in self.keys}
            order = [i for key in found for i, own in enumerate(keys) if own == found[key]]
            if any(keys.count(found[key]) != self.keys.count(key) for key in found):
                raise self.mismatch(given)
        elif given.labels + given.attributes != width:
            raise self.mismatch(given)
        if given.labels == self.labels and order == list(range(given.labels + given.attributes)):
            return labels, attributes, unfit
        sources = [*labels.T, *attributes.T]
        new_labels = np.empty((len(labels), self.labels), np.int64)
        new_attributes = np.empty((len(labels), self.attributes))
        for target, source in zip([*new_labels.T, *new_attributes.T], order, strict=True):
            values = sources[source]
            if (values.dtype.kind == "f") != (target.dtype.kind == "f"):
                fits = (np.abs(values) < _LARGEST_NUMBER) & (values == np.round(values))
                values, unfit = np.where(fits, values, 0), unfit | ~fits
            target[:] = values
        return new_labels, new_attributes, unfit


def match_key(wanted: str, keys: Sequence[str]) -> str:
    """Return the key that is `wanted`, or that differs only in case and outer spaces, or ""."""
    if wanted in keys:
        return wanted
    return next((key for key in keys if key.strip().casefold() == wanted.strip().casefold()), "")


def exact_attributes(graphs: Graphs) -> NDArray[np.float64]:
    """Return the (N, A) attributes as they were given, before any origin and rounding."""
    values = graphs.attributes.astype(np.float64)
    if graphs.remainders.shape == values.shape:
        values += graphs.remainders
    return values + graphs.origin if len(graphs.origin) else values


def with_origin(graphs: Graphs, origin: NDArray[np.float64]) -> Graphs:
    """Return the same graphs, with attributes that count from the (A,) `origin`, or from 0."""
    attributes = graphs.attributes
    if not np.array_equal(origin, graphs.origin):
        width = attributes.shape[1]
        old, new = (
            values if len(values) else np.zeros(width) for values in (graphs.origin, origin)
        )
        moved = (exact_attributes(graphs) - new).astype(np.float32)
        attributes = np.where(old == new, attributes, moved)
    elif not graphs.remainders.size:
        return graphs
    return graphs.changed(attributes=attributes, origin=origin, remainders=np.empty(0, np.float32))


def with_edge_features(graphs: Graphs, like: EdgeFeatures) -> Graphs:
    """Give graphs the edge features that a model was fitted with, and say where theirs differ."""
    own = graphs.edge_features
    if own.keys() == like.keys():
        return graphs
    unused = [name for name in informative_ones(own) if name not in like]
    missing = [name for name in informative_ones(like) if name not in own and len(graphs.neighbors)]
    for names, fate in (
        (unused, "are ignored, since the model was fitted without them"),
        (missing, "are missing, which makes these graphs unlike the training ones"),
    ):
        if names:
            warnings.warn(f"The edge features {names} {fate}.", stacklevel=2)
    return graphs.changed(edge_features=with_names(own, like, len(graphs.neighbors)))


def settle(graphs: Graphs) -> Graphs:
    """Prepare training graphs, so that `GraphSchema.of` them serves for all that follow.

    An attribute that is large beside its spread, as a timestamp is, would lose its differences in
    float32. It is counted from its median instead.
    """
    if not graphs.remainders.size:
        return graphs
    values = exact_attributes(graphs)
    steps = np.spacing(np.abs(graphs.attributes).max(0))
    spread = values.std(0)
    coarse = steps > _RESOLUTION * np.where(np.ptp(values, axis=0) > 0, spread, 1)
    origin = np.zeros(len(coarse) * coarse.any())
    origin[np.flatnonzero(coarse)] = np.median(values[:, coarse], 0) if coarse.any() else 0
    return with_origin(graphs, origin)
