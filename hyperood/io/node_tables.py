"""One large graph from an edge list, a feature table and a label table, joined by node ids."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from hyperood.io.columns import edge_columns
from hyperood.io.edge_rows import edge_rows, refuse_header
from hyperood.io.edge_tables import graph_id_columns
from hyperood.io.names import id_fields
from hyperood.io.node_ids import (
    id_header_names,
    node_id_column,
    node_ids,
    node_numbers,
    numbers_the_rows,
)
from hyperood.io.reading import read_table
from hyperood.io.sources import PathLike
from hyperood.io.tables import Table
from hyperood.io.values import (
    BOOLEANS,
    is_missing,
    is_number,
    is_total,
    near_match,
    plain,
)
from hyperood.io.vector_files import row_number_columns

_LABEL_NAMES = ("label", "class", "category", "target")
_EDGE_NAMES = ("source", "src", "from", "node1", "from node id")
_WEIGHT_NAMES = ("weight", "weights", "edge weight", "w")
_MAYBE_WEIGHT = re.compile("weight|count|amount|score|value|strength|similarity|confidence")
_NO_LABEL = ("unknown", "unlabeled", "unlabelled")


@dataclass(frozen=True, eq=False)
class NodeTables:
    """N nodes, in a form that the node detectors take in place of a PyG `Data`.

    Nodes are numbered in the order of their ids, so that the order of rows changes no result.

    Attributes:
        ids: (N,) object array of str.
        order: (N,) The nodes in the order in which the files name them.
        edge_index: (2, E) node numbers.
        edge_weight: (E,), or None.
        x: (N, F) features, or None.
        feature_names: The F column names, or None.
        y: (N,) positions in `class_names`, or -1 for a node without a label.
        class_names: The labels as they are written.
    """

    ids: NDArray[np.object_]
    order: NDArray[np.int64]
    edge_index: NDArray[np.int64]
    edge_weight: NDArray[np.float64] | None
    x: NDArray[np.float64] | None
    feature_names: list[str] | None
    y: NDArray[np.int64]
    class_names: list[str]

    @property
    def train_mask(self) -> NDArray[np.bool_]:
        """(N,) Which nodes have a label."""
        return self.y >= 0


def read_node_tables(
    edges: PathLike,
    features: PathLike | None = None,
    labels: PathLike | None = None,
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    feature_names: Sequence[str] | None = None,
    weight_column: str | None = None,
    weights: bool = True,
) -> NodeTables:
    """Join the tables. Each may be delimited text, an Excel workbook or Parquet.

    Args:
        edges: The two ends of an edge in each row.
        features: An id and numbers for each node. Without it, the other tables name the nodes.
        labels: An id and a class for some nodes. It may be the same file as `features`.
        id_column: The column of ids in `features` and `labels`, by name or by number from 1.
        label_column: The column of classes.
        feature_names: The columns to read as features, in order; by default all numeric ones.
        weight_column: The column of weights in `edges`. By default it is the one named like
            `weight`, or the third of three without a header.
        weights: False reads no weights.

    Raises:
        ValueError: With the file and line of an unknown or repeated id, or of a bad number.
    """
    nodes: dict[str, int] = {}
    x = names = None
    if features is not None:
        taken = label_column if labels == features else None
        nodes, x, names = _read_features(features, id_column, taken, feature_names)
    edge_index, edge_weight = _read_edges(edges, nodes, features, weight_column, weights)
    labelled = (
        {} if labels is None else _read_labels(labels, nodes, features, id_column, label_column)
    )
    class_names = sorted(set(labelled.values()))
    position = {name: index for index, name in enumerate(class_names)}
    y = np.array([position[labelled[n]] if n in labelled else -1 for n in range(len(nodes))])
    if x is not None and feature_names is None and (copies := _copies(x, y, class_names)):
        if names is None:  # a later run could not tell which column to leave out
            raise ValueError(f"{features}: feature {copies[0] + 1} repeats the classes; remove it")
        listed = ", ".join(repr(names[column]) for column in copies)
        warnings.warn(f"{features}: left out {listed}: it repeats the classes.", stacklevel=2)
        x, names = np.delete(x, copies, 1), np.delete(names, copies).tolist()
    ids = np.array(list(nodes), object)
    by_id = ids.argsort()
    order = by_id.argsort()
    x = None if x is None else x[by_id]
    return NodeTables(
        ids[by_id], order, order[edge_index], edge_weight, x, names, y[by_id], class_names
    )


def _read_features(
    path: PathLike, id_column: str | None, label_column: str | None, wanted: Sequence[str] | None
) -> tuple[dict[str, int], NDArray[np.float64], list[str] | None]:
    table = read_table(path, header_names=id_header_names(id_column))
    key, names = node_id_column(table, id_column), table.names
    if wanted is not None and names is not None and list(wanted) != names[key + 1 :]:
        columns = [table.column(name) for name in wanted]
    else:
        columns = _feature_columns(table, key, label_column)
    (ids,), values = table.read([key], columns)
    ids, lines = node_ids(ids), table.lines
    if is_total(ids[-1]) and np.allclose(values[-1], values[:-1].sum(0), rtol=1e-3):
        raise table.source.error("this row is a total and not a node; remove it", lines[-1])
    nodes: dict[str, int] = {}
    for row, name in enumerate(ids):
        if not name:
            raise table.source.error(f"there is no id under {table.label(key)}", lines[row])
        if nodes.setdefault(name, row) != row:
            raise table.source.error(
                f"the id {name!r} under {table.label(key)} is also on line {lines[nodes[name]]}; "
                "keep one row for each node, or choose another column with --id-column",
                lines[row],
            )
    return nodes, values, names and [names[column] for column in columns]


def _feature_columns(table: Table, key: int, label_column: str | None) -> list[int]:
    """Return the columns of numbers, without classes: those would give the answer away."""
    names = table.names or []
    skipped = {key, *(c for c, name in enumerate(names) if plain(name) in _LABEL_NAMES)}
    skipped |= {table.column(label_column)} if label_column else set()
    skipped |= set(row_number_columns(table, table.columns))
    if ids := [c for c in id_fields(names) if c not in skipped and numbers_the_rows(table, c)]:
        _warn(table, f"left out {', '.join(map(table.label, ids[:8]))}: ids are no features")
    free = [column for column in range(table.width) if column not in skipped and column not in ids]
    # A column with any number in it is read, so that its other cells are reported.
    words = [c for c in free if table.values(c) and not any(map(_has_no_words, table.values(c)))]
    if len(words) == len(free):
        raise table.source.error(f"there are no columns of numbers; {table.describe()}")
    if words:
        _warn(table, f"left out {', '.join(map(table.label, words[:8]))}: features must be numbers")
    return [column for column in free if column not in words]


def _copies(x: NDArray[np.float64], y: NDArray[np.int64], classes: list[str]) -> list[int]:
    """Return the features that equal the class on every labelled node, unless all of them do."""
    labelled = np.flatnonzero(y >= 0)
    if len(labelled) < 20 or len(classes) < 2 or not all(map(_is_count, classes)):
        return []
    same = (x[labelled] == np.array(classes, float)[y[labelled], None]).all(0)
    return [] if same.all() else np.flatnonzero(same).tolist()


def _read_edges(
    path: PathLike,
    nodes: dict[str, int],
    known: PathLike | None,
    weight_column: str | None,
    weighted: bool,
) -> tuple[NDArray[np.int64], NDArray[np.float64] | None]:
    table = read_table(path, header_names=_EDGE_NAMES)
    ends = edge_columns(table, expected=True) or ((0, 1) if table.width == 2 else None)
    if ends is None:
        raise table.source.error(f"name two columns source and target; {table.describe()}")
    _skip_unfamiliar_header(table, ends, nodes)
    for column in graph_id_columns(table, table.columns):
        if len(set(table.values(column))) > 1:
            _warn(table, f"left out {table.label(column)}, and took all the edges for one graph")
    weight = _weight_column(table, ends, weight_column) if weighted else None
    table.rows = edge_rows(table, ends, table.rows)
    columns, values = table.read(ends, [] if weight is None else [weight])
    firsts, seconds = (node_numbers(table, ids, nodes, known) for ids in columns)
    if table.names is None and known is None:
        refuse_header(table, list(nodes), firsts, seconds)
    edge_index = np.array([firsts, seconds], np.int64)
    if weight is None:
        return edge_index, None
    if len(negative := np.flatnonzero(values < 0)):
        raise table.source.error(
            f"the weight {values[negative[0], 0]:g} under {table.label(weight)} is negative; "
            "weights must be at least 0, or be ignored with --no-weights",
            table.lines[negative[0]],
        )
    return edge_index, values[:, 0]


def _weight_column(table: Table, ends: Sequence[int], given: str | None) -> int | None:
    """Return the column of weights, and name any other that might be one."""
    others = [column for column in table.columns if column not in ends]
    if given is not None:
        if (column := table.column(given)) in ends:
            raise table.source.error(f"{table.label(column)} holds nodes, and not weights")
        return column
    if table.names is None and any("'weight':" in v for c in others for v in table.values(c)):
        raise table.source.error(
            "its weights are inside Python dicts; save it with NetworkX's write_weighted_edgelist, "
            "or ignore them with --no-weights"
        )
    named = [c for c in others if plain(table.name(c)) in map(plain, _WEIGHT_NAMES)]
    if named:
        return table.only(named, "the weight", "choose one with --weight-column")
    numeric = [column for column in others if table.is_numeric(column)]
    if table.names is None and numeric == others == [2]:
        _warn(table, "took column 3 for the edges' weights; --no-weights ignores it")
        return 2
    if maybe := [
        c for c in numeric if not table.names or _MAYBE_WEIGHT.search(plain(table.name(c)))
    ]:
        _warn(table, f"left out {table.label(maybe[0])}; --weight-column would weigh edges by it")
    return None


def _read_labels(
    path: PathLike,
    nodes: dict[str, int],
    known: PathLike | None,
    id_column: str | None,
    label_column: str | None,
) -> dict[int, str]:
    table = read_table(
        path, header_names=(*id_header_names(id_column, label_column), *_LABEL_NAMES)
    )
    column = table.column(label_column) if label_column else _label_column(table)
    key = node_id_column(table, id_column, column)
    if table.width == 1 or key == column:
        raise table.source.error(f"it needs a column of ids beside the classes; {table.describe()}")
    if column is None and table.width != 2:
        raise table.source.error(f"choose the classes with --label-column; {table.describe()}")
    column = 1 - key if column is None else column
    _skip_unfamiliar_header(table, [key], nodes)
    (ids, cells), _ = table.read([key, column])
    spelling: dict[Decimal, str] = {}  # 1 and 1.0 are one class
    alike = {c: spelling.setdefault(Decimal(c), c) for c in sorted(set(cells)) if _is_count(c)}
    cells = [alike.get(cell, cell) for cell in cells]
    blanks = {cell for cell in set(cells) if is_missing(cell) or cell.lower() in _NO_LABEL}
    if set(cells) - blanks - {"-1", "1", "+1"}:  # beside 1 alone, -1 is a class
        blanks |= {"-1", "-1.0"}
    if marks := sorted(blanks.intersection(cells) - {""}):
        _warn(table, f"took {' and '.join(map(repr, marks))} to mean that a node has no label")
    _check_spellings(table, [cell for cell in dict.fromkeys(cells) if cell not in blanks])
    found: dict[int, tuple[str, int]] = {}
    linked = len(nodes)
    for node, cell, line in zip(
        node_numbers(table, ids, nodes, known), cells, table.lines, strict=True
    ):
        if cell not in blanks and (first := found.setdefault(node, (cell, line)))[0] != cell:
            raise table.source.error(
                f"{list(nodes)[node]!r} is labelled {cell!r} here and {first[0]!r} on line "
                f"{first[1]}; keep one label for each node",
                line,
            )
    if linked and 2 * sum(node < linked for node in found) < len(found):
        stray = list(nodes)[max(found)]
        raise table.source.error(
            f"most of its ids, such as {stray!r}, are in no edge; the first id there is "
            f"{next(iter(nodes))!r}. Spell the ids alike in both files"
        )
    if len(found) < 2:
        raise table.source.error(f"fewer than two nodes have a class under {table.label(column)}")
    return {node: cell for node, (cell, _) in found.items()}


def _label_column(table: Table) -> int | None:
    """Return the column that is named as classes are, unless it holds captions, as Gephi's does."""
    named = [column for name in _LABEL_NAMES for column in table.matches(name)]
    if table.width > 2:
        named = [c for c in named if not len(set(table.values(c))) == len(table.values(c)) > 4]
    return table.only(named, "the classes", "choose one with --label-column")


def _is_count(cell: str) -> bool:
    return re.fullmatch(r"(?:0|-?[1-9]\d*)(?:\.0+)?", cell) is not None


def _check_spellings(table: Table, classes: list[str]) -> None:
    """Refuse two labels that are probably one class, typed in two ways."""
    if pair := near_match(classes):
        raise table.source.error(
            f"the labels {pair[0]!a} and {pair[1]!a} nearly match; spell them alike if they are "
            "one class, and rename one if not"
        )


def _skip_unfamiliar_header(table: Table, columns: Sequence[int], nodes: dict[str, int]) -> None:
    """Take unknown words for a header, such as citing,cited, above known or numbered ids."""
    first, *rest = ([row[column] for column in columns] for row in table.sample)
    words = not any(cell in nodes or cell[-1:].isdigit() for cell in first)
    ids = all(cell in nodes or cell[-1:].isdigit() for row in rest for cell in row)
    if table.names is None and rest and words and ids:
        _warn(table, f"took {', '.join(map(repr, table.sample[0]))} for the header")
        table.take_header()


def _has_no_words(cell: str) -> bool:
    return is_number(cell) or cell.lower() in BOOLEANS or not any(map(str.isalpha, cell))


def _warn(table: Table, text: str) -> None:
    warnings.warn(f"{table.source.name}: {text}.", stacklevel=5)
