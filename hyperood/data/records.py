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
from hyperood.data.graphs import Graphs
from hyperood.data.molecules import Form, Molecule, pack_molecules
from hyperood.data.networks import from_networkx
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
        """Number `items` from `first_row`. The number stands in for an id that is empty."""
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
    standardize: bool = True,
    merge_tautomers: bool = True,
    on_error: Literal["raise", "keep"] = "raise",
) -> Graphs:
    """Convert graphs or molecules to flat arrays.

    Args:
        items: A PyG or OGB data set; a list, array or Series of SMILES, RDKit molecules, PyG
            `Data`, OGB dictionaries or NetworkX graphs; one such item alone; `Records`; or
            `Graphs`, which are returned as they are.
        standardize: Reduce each molecule to its neutral parent, without stereochemistry.
        merge_tautomers: When standardising, also give a compound's tautomers one graph.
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
    graphs = _pack(items, Form.of(standardize, merge_tautomers))
    if on_error == "raise" and len(bad := np.flatnonzero(graphs.errors != "")):
        row = items.rows[bad[0]] if isinstance(items, Records) else bad[0] + 1
        name = graphs.ids[bad[0]]
        raise ValueError(
            f"record {row}{'' if name == str(row) else f' ({name!r})'} is unreadable: "
            f"{graphs.errors[bad[0]]}. Correct it, or pass on_error='keep' "
            f"({len(bad):,} of {len(graphs):,} records are unreadable)"
        )
    return graphs


def _pack(items: Any, form: Form) -> Graphs:
    if isinstance(items, Graphs):
        return items
    if isinstance(items, Records):
        return replace(_pack(items.items, form), ids=items.ids)
    if (collated := from_collated(items)) is not None:
        graphs, chosen = assemble(collated), np.asarray(items.indices(), np.int64)
        if np.array_equal(chosen, np.arange(len(graphs))):
            return graphs
        return replace(graphs[chosen], ids=row_ids(1, len(chosen)))
    items = _as_list(items)
    if all(isinstance(item, Molecule) for item in items):
        return pack_molecules(items, form)
    if all(isinstance(item, Records | Graphs) for item in items):
        return Graphs.concat([_pack(item, form) for item in items])
    return _pack_mixed(items, form)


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
    """Return the function that turns a graph object into `RawGraphs`, or None."""
    if isinstance(item, RawGraphs):
        return lambda raw: raw
    if isinstance(item, dict):
        return from_ogb
    if isinstance(item, tuple) and len(item) == 2 and _is_ogb_pair(*item):
        return lambda pair: from_ogb(pair[0])
    if hasattr(type(item), "edge_stores"):
        return from_pyg
    return from_networkx if hasattr(type(item), "is_multigraph") else None


def _is_ogb_pair(graph: Any, target: Any) -> bool:
    return isinstance(graph, dict) and not isinstance(target, dict)


def _convert(item: Any) -> RawGraphs:
    if converter := _converter(item):
        return converter(item)
    if isinstance(item, Unreadable):
        raise ValueError(item.reason)
    if item is None or str(item) in ("nan", "<NA>"):
        raise ValueError("the structure is empty")
    raise ValueError(f"{type(item).__name__} is not a graph or a molecule")


def _pack_mixed(items: list, form: Form) -> Graphs:
    """Pack the kind of item that is commonest. The others cannot share its arrays."""
    errors = np.full(len(items), "", object)
    kinds: dict[int, str] = {}
    for index, item in enumerate(items):
        if isinstance(item, Molecule):
            kinds[index] = "a molecule"
            continue
        try:
            items[index] = raw = _convert(item)
            if not len(raw.labels):
                raise ValueError("the graph has no nodes")
        except ValueError as error:
            errors[index] = str(error)
        else:
            widths = raw.labels.shape[1], raw.attributes.shape[1]
            kinds[index] = "a graph with {} label and {} attribute columns".format(*widths)
    usual = Counter(kinds.values()).most_common(1)[0][0] if kinds else "a molecule"
    for index, kind in kinds.items():
        if kind != usual:
            errors[index] = f"this is {kind}, but the usual record here is {usual}"
    sound = [items[index] for index in np.flatnonzero(errors == "")]
    if usual == "a molecule":
        return spread(pack_molecules(sound, form), errors)
    return spread(assemble(RawGraphs.concat(sound)), errors)


def _objects(values: Sequence) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))
