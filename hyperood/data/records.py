"""Records as they come from a file, and `pack`, which turns anything graph-like into `Graphs`."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data.assembly import RawGraphs, assemble, row_ids, spread
from hyperood.data.graphs import UNKNOWN_FORM, Graphs
from hyperood.data.molecules import Form, Molecule, pack_molecules, to_molecule
from hyperood.data.networks import Network, settle_keys, warn_of_unused
from hyperood.data.originals import original
from hyperood.data.schema import GraphSchema, exact_attributes, match_key, with_origin
from hyperood.data.tensors import from_collated, from_ogb, from_pyg

_FILE_NAME = re.compile(r"\.(?:csv|tsv|txt|smi|sdf|xlsx|parquet|gz)$", re.IGNORECASE)


@dataclass(frozen=True)
class Unreadable:
    """Keeps the place of a record that a reader could not make sense of."""

    reason: str


@dataclass(frozen=True, eq=False)
class Records:
    """G records that are read but not yet parsed. Cheap to slice, and to send to another process.

    Attributes:
        items: (G,) object array of anything that `pack` takes in a list; once parsed, `Graphs` or
            an (G, d) array of vectors.
        ids: (G,) object array of str.
        rows: (G,) int64, each record's number in its file, from 1.
        columns: The user's own columns that were asked for, each a (G,) object array of str.
    """

    items: Any
    ids: NDArray[np.object_]
    rows: NDArray[np.int64]
    columns: dict[str, NDArray[np.object_]] = field(default_factory=dict)

    @staticmethod
    def of(
        items: Sequence,
        ids: Sequence[str] | None = None,
        columns: Mapping[str, Sequence[str]] | None = None,
        first_row: int = 1,
    ) -> "Records":
        """Number `items` from `first_row`. The number stands in for an id that is empty.

        Args:
            items: G items, as `pack` takes them in a list.
            ids: (G,) Their names.
            columns: Further (G,) text by name, which outputs keep.
            first_row: The number of the first.
        """
        rows = np.arange(first_row, first_row + len(items))
        names = row_ids(first_row, len(items))
        if ids is not None:
            given = _objects(ids)
            names = np.where(given == "", names, given)
        kept = {name: _objects(values) for name, values in (columns or {}).items()}
        return Records(_objects(items), names, rows, kept)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Records({len(self)} records)"

    def __getitem__(self, index: slice | ArrayLike) -> "Records":
        """Select records by a position, a slice, a mask or an array of positions."""
        chosen: Any = index if isinstance(index, slice) else np.atleast_1d(index)
        if not isinstance(chosen, slice) and chosen.size == 0:
            chosen = slice(0)
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Records(self.items[chosen], self.ids[chosen], self.rows[chosen], columns)

    @cached_property
    def errors(self) -> NDArray[np.object_]:
        """(G,) why each record is unreadable, or "". The first use parses every record."""
        return pack(self, on_error="keep").errors


def pack(
    items: Any,
    *,
    standardize: bool | None = None,
    merge_tautomers: bool = True,
    schema: GraphSchema | None = None,
    originals: bool = False,
    on_error: Literal["raise", "keep"] = "raise",
) -> Graphs:
    """Convert graphs or molecules to flat arrays.

    Args:
        items: A PyG or OGB data set; a list, array or Series of SMILES, RDKit molecules, PyG
            `Data`, OGB dictionaries or NetworkX graphs; one such item alone; `Records`; or
            `Graphs`.
        standardize: Reduce each molecule to its neutral parent, without stereochemistry. By
            default that is done, except to molecules that are packed already.
        merge_tautomers: When standardising, also give a compound's tautomers one graph.
        schema: What a model takes. Each item is then converted alone, to the schema's keys and
            types. By default the items settle it, and the commonest kind of item is kept.
        originals: Also keep each PyG or OGB graph's arrays as they are, for a network of your own.
        on_error: "raise" stops at an unreadable item. "keep" leaves it in its place, as a graph
            with no nodes and a reason under `errors`.

    Raises:
        ValueError: An item is unreadable and `on_error` is "raise".

    Example:
        >>> pack(["CCO", "CC(=O)[O-].[Na+]"]).sizes
        array([3, 4])
    """
    if on_error not in ("raise", "keep"):
        raise ValueError(f"on_error must be 'raise' or 'keep', not {on_error!r}")
    form = Form.of(standardize is None or standardize, merge_tautomers)
    if originals and not isinstance(items, Records | Graphs):
        items = _as_list(items)
    graphs = _pack(items, form, standardize is not None, schema)
    listed = items.items if isinstance(items, Records) else items
    if originals and not isinstance(listed, Graphs) and len(listed) == len(graphs):
        pairs = zip(listed, graphs.errors, strict=True)
        kept = _objects([None if error else original(item) for item, error in pairs])
        graphs = graphs.changed(originals=kept) if any(kept) else graphs
    if on_error == "raise" and len(bad := np.flatnonzero(graphs.errors != "")):
        row = items.rows[bad[0]] if isinstance(items, Records) else bad[0] + 1
        name = graphs.ids[bad[0]]
        raise ValueError(
            f"record {row}{'' if name == str(row) else f' ({name!r})'} is unreadable: "
            f"{graphs.errors[bad[0]]}. Correct it, or pass on_error='keep' "
            f"({len(bad):,} of {len(graphs):,} records are unreadable)"
        )
    return graphs


def _pack(items: Any, form: Form, repack: bool, schema: GraphSchema | None) -> Graphs:
    if isinstance(items, Records):
        return _pack(items.items, form, repack, schema).changed(ids=items.ids)
    if isinstance(items, Graphs):
        stale = repack and items.form not in (UNKNOWN_FORM, form)
        graphs = _repack(items, form) if stale else items
    elif (collated := from_collated(items)) is not None:
        graphs, chosen = assemble(collated), np.asarray(items.indices(), np.int64)
        if not np.array_equal(chosen, np.arange(len(graphs))):
            graphs = replace(graphs[chosen], ids=row_ids(1, len(chosen)))
    else:
        items = _as_list(items)
        if all(isinstance(item, Molecule) for item in items):
            graphs = _pack_molecules(items, form)
        elif all(isinstance(item, Records | Graphs) for item in items):
            graphs = Graphs.concat([_pack(item, form, repack, schema) for item in items])
        else:
            graphs = _pack_mixed(items, form, schema)
    return graphs if schema is None else _conform(graphs, schema)


def _pack_molecules(items: Sequence[Molecule], form: Form) -> Graphs:
    return pack_molecules(items, form).changed(form=np.int8(form))


def _repack(graphs: Graphs, form: Form) -> Graphs:
    """Pack molecules again from their SMILES, with their atoms numbered as before."""
    known = graphs.smiles != ""
    items = [to_molecule(text) if "|$_AV:" in text else text for text in graphs.smiles[known]]
    again = spread(_pack_molecules(items, form), np.where(known, "", graphs.errors))
    return again.changed(ids=graphs.ids, smiles=graphs.smiles)


def _conform(graphs: Graphs, schema: GraphSchema) -> Graphs:
    """Give packed graphs the schema's columns. Those that cannot take them become errors."""
    own = GraphSchema.of(graphs)
    if own.molecules and schema.molecules:
        return graphs
    if replace(own, origin=schema.origin) != schema:
        try:
            if own.molecules:
                raise schema.mismatch(own)
            labels, exact, unfit = schema.columns(graphs.labels, exact_attributes(graphs), own.keys)
            faulty, reason = np.unique(graphs.batch[unfit]), schema.mismatch(own)
        except ValueError as error:
            labels = np.zeros((len(graphs.labels), schema.labels), np.int64)
            exact = np.zeros((len(labels), schema.attributes))
            faulty, reason = np.flatnonzero(graphs.errors == ""), error
        attributes = exact.astype(np.float32)
        graphs = graphs.changed(
            labels=labels,
            attributes=attributes,
            keys=np.array(schema.keys, object),
            origin=np.empty(0),
            remainders=(exact - attributes).astype(np.float32),
        )
        if len(faulty):
            errors = graphs.errors.copy()
            errors[faulty] = str(reason)
            graphs = spread(graphs[errors == ""], errors).changed(ids=graphs.ids)
    return with_origin(graphs, np.array(schema.origin, np.float64))


def _as_list(items: Any) -> list:
    if isinstance(items, os.PathLike) or (isinstance(items, str) and _FILE_NAME.search(items)):
        raise ValueError(f"{items} is a path; pass read_graphs(path)")
    if hasattr(items, "columns"):
        raise ValueError("pass one column of the table, such as table['smiles']")
    if hasattr(items, "to_data_list"):
        return items.to_data_list()
    if isinstance(items, Molecule) or _converter(items):
        return [items]
    if not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise ValueError(f"expected graphs or molecules, not {type(items).__name__}")
    if isinstance(items, np.ndarray) and items.shape[1:] == (1,):
        items = items[:, 0]
    return list(items)


def _converter(item: Any) -> Any:
    """Return the function that turns a graph object into `RawGraphs` or a `Network`, or None."""
    if isinstance(item, RawGraphs | Network):
        return lambda raw: raw
    if isinstance(item, dict):
        return from_ogb
    if isinstance(item, tuple) and len(item) == 2 and _is_ogb_pair(*item):
        return lambda pair: from_ogb(pair[0])
    if hasattr(type(item), "edge_stores"):
        return from_pyg
    return Network if hasattr(type(item), "is_multigraph") else None


def _is_ogb_pair(graph: Any, target: Any) -> bool:
    return isinstance(graph, dict) and not isinstance(target, dict)


def _convert(item: Any) -> RawGraphs | Network:
    if converter := _converter(item):
        graph = converter(item)
        if not (graph.size if isinstance(graph, Network) else len(graph.labels)):
            raise ValueError("the graph has no nodes")
        return graph
    if isinstance(item, Unreadable):
        raise ValueError(item.reason)
    if item is None or str(item) in ("nan", "<NA>"):
        raise ValueError("the structure is empty")
    raise ValueError(f"{type(item).__name__} is not a graph or a molecule")


def _pack_mixed(items: list, form: Form, fitted: GraphSchema | None) -> Graphs:
    """Pack the items that fit the schema. The others cannot share its arrays."""
    errors = np.full(len(items), "", object)
    for index, item in enumerate(items):
        try:
            items[index] = item if isinstance(item, Molecule) else _convert(item)
        except ValueError as error:
            errors[index] = str(error)
    places = np.flatnonzero(errors == "").tolist()
    schema = fitted or _commonest([items[index] for index in places])
    if fitted and not fitted.molecules and (fitted.keys or not fitted.labels + fitted.attributes):
        _warn_of_new_keys(items, fitted)
    sound = []
    for index in places:
        try:
            sound.append(_fitted(items[index], schema))
        except ValueError as error:
            usual = str(error).replace("the model was fitted on", "most records are")
            errors[index] = str(error) if fitted else usual.replace(", but these are ", ", not ")
    if schema.molecules or not sound:
        return spread(_pack_molecules(sound, form), errors)
    graphs = assemble(RawGraphs.concat(sound)).changed(keys=np.array(schema.keys, object))
    return spread(graphs, errors)


def _commonest(items: list) -> GraphSchema:
    """Return the schema of the commonest kind of item."""
    networks = [item for item in items if isinstance(item, Network)]
    kinds = Counter(
        (False, item.labels.shape[1], item.attributes.shape[1])
        for item in items
        if isinstance(item, RawGraphs)
    )
    counts = Counter({GraphSchema(*kind): count for kind, count in kinds.items()})
    counts[GraphSchema(molecules=True)] = len(items) - len(networks) - kinds.total()
    if networks:
        counts[settle_keys(networks)] += len(networks)
    return max(counts, key=lambda schema: (counts[schema], schema.attributes, schema.labels))


def _fitted(item: Any, schema: GraphSchema) -> Any:
    """Return a molecule as it is, and any other graph as `RawGraphs` of the schema's columns."""
    if isinstance(item, Molecule):
        if not schema.molecules:
            raise schema.mismatch("molecules")
        return item
    raw = item.raw(schema) if isinstance(item, Network) else item
    widths = raw.labels.shape[1], raw.attributes.shape[1]
    if not schema.molecules and widths == (schema.labels, schema.attributes):
        return raw
    labels, attributes, unfit = schema.columns(raw.labels, raw.attributes)
    if unfit.any():
        raise schema.mismatch(GraphSchema(False, *widths))
    return raw._replace(labels=labels, attributes=attributes)


def _warn_of_new_keys(items: list, schema: GraphSchema) -> None:
    networks = (item for item in items if isinstance(item, Network))
    keys = {key for network in networks for key in network.values.keys() - network.drawing}
    if new := sorted(k for k in keys if k.lower() != "label" and not match_key(k, schema.keys)):
        warn_of_unused(new, "the model was fitted without them")


def _objects(values: Sequence) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))
