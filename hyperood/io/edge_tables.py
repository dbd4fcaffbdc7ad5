"""Graphs in tables of edges, and in Cytoscape's SIF."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import count, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import RawGraphs
from hyperood.data.edges import WEIGHT
from hyperood.data.networks import category
from hyperood.io.cells import Row
from hyperood.io.columns import is_edge_value, table_schema
from hyperood.io.edge_rows import edge_rows, refuse_header
from hyperood.io.names import id_fields, named_ends
from hyperood.io.numbers import NumberReader
from hyperood.io.schema import GRAPHS, Choices, Contents, Entry, Schema
from hyperood.io.sources import Source
from hyperood.io.tables import Table
from hyperood.io.values import (
    is_fraction,
    is_integer,
    is_missing,
    is_number,
    is_whole,
    near_match,
    plain,
)

_GRAPH_ID = re.compile(r"(?:graph|network|net|mol|molecule|g)(?:id|name|index|idx|no|number)?")
_SUBJECT = re.compile(r"(?:patient|subject|sample|participant|session|case|run)(?:id|name|no)?")
_WEIGHT_NAMES = ("weight", "weights", "edge_weight", "w")
_WEIGHT_ENTRY = re.compile(r"""['"]weight['"]:\s*(?:np\.\w+\()?([^,)}]+)""")
_EDGE_LABEL_NAMES = ("edge_label", "edge_type", "bond_type", "relation")


def edge_table_graphs(table: Table, ends: tuple[int, int], choices: Choices) -> Contents:
    """Read one graph for each graph id, or one for the whole table if it has no such column."""
    if not all(map(table.values, ends)):
        raise table.source.error("the source or the target column is empty")
    labels = table.find(_EDGE_LABEL_NAMES)
    kept = [table.column(name) for name in choices.keep]
    rows: Iterable[Row] = edge_rows(table, ends, table.rows)
    ids, doubtful = _graph_column(table, ends, labels, choices)
    if doubtful:
        rows = list(rows)
        ids = _splitting_column(table, ends, doubtful, [cells for _, cells in rows])

    measures = _measures(table, choices, {*ends, labels, ids, *kept})

    def entries() -> Iterator[Entry]:
        graphs: dict[str, _EdgeList] = {}
        name, current, (start, end) = table.source.stem, None, ends
        texts: dict[int, list[str]] = {column: [] for column, _ in measures}
        lines: list[int] = []
        for line, cells in rows:
            name = name if ids is None else cells[ids]
            first, second = cells[start] or cells[end], cells[end] or cells[start]
            if not name or not first:
                raise table.source.error("the row lacks its graph id or both of its nodes", line)
            if name != current:
                graph = graphs.get(name) or _EdgeList([cells[column] for column in kept])
                graphs[current := name] = graph
                nodes, kinds, triples = graph.nodes, graph.labels, graph.triples
            triples += nodes[first], nodes[second], kinds["" if labels is None else cells[labels]]
            if measures:
                graph.rows.append(len(lines))
                lines.append(line)
                for column in texts:
                    texts[column].append(cells[column])
        reader = NumberReader()
        values = {key: _edge_values(table, reader, texts[c], lines, c, key) for c, key in measures}
        reader.finish()
        doubts = (_doubt(graph.nodes, "nodes") for graph in graphs.values())
        if doubt := _doubt(graphs, "graphs") or next(filter(None, doubts), ""):
            warnings.warn(f"{table.source.name}: {doubt}.", stacklevel=2)
        for name, graph in graphs.items():
            if table.spaced:
                graph.refuse_comments(table.source)
            if table.names is None:
                refuse_header(table, list(graph.nodes), graph.triples[::3], graph.triples[1::3])
            yield Entry(graph.raw(table.source, values), name, graph.kept)

    used = [*ends, *([] if labels is None else [labels]), *(column for column, _ in measures)]
    return Contents(table_schema(table, choices, GRAPHS, used, ids), entries())


def sif_graph(source: Source, choices: Choices) -> Contents:
    """Read lines of a node, a kind of interaction and its partners."""
    if choices.named:
        raise source.error("a SIF file has no named columns")
    graph = _EdgeList([])
    nodes = graph.nodes
    separator = "\t" if any("\t" in line.strip() for line in source.peek(1000)) else None
    for number, line in enumerate(source.lines, 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if not cells or re.match(r"#+\s", line):
            source.skip("comment" if cells else "blank line", number)
        elif len(cells) == 2:
            raise source.error("expected a node, an interaction and one or more nodes", number)
        elif not nodes and len(cells) == 3 and named_ends(cells) == (0, 2):
            continue  # the header of a table, which SIF itself does not have
        elif len(cells) > 3 and is_fraction(cells[-1]) and not is_number(cells[0]):
            raise source.error(
                f"{cells[-1]!r} could be a node or a weight; for weights, save a table with the "
                "header source, target, weight",
                number,
            )
        else:
            for partner in cells[2:] or cells:
                graph.triples += nodes[cells[0]], nodes[partner], graph.labels["".join(cells[1:2])]
    entries = [Entry(graph.raw(source, {}), source.stem)] if graph.nodes else []
    return Contents(Schema(GRAPHS), iter(entries))


def graph_id_columns(table: Table, columns: list[int]) -> list[int]:
    """Return those of the columns that are named as graph ids are."""
    return [column for column in columns if _GRAPH_ID.fullmatch(plain(table.name(column)))]


def _graph_column(
    table: Table, ends: tuple[int, int], labels: int | None, choices: Choices
) -> tuple[int | None, list[int]]:
    """Return the column of graph ids if a name settles it, and else the columns that could be."""
    if choices.id is not None:
        return table.column(choices.id), []
    others = [column for column in table.columns if column not in (*ends, labels)]
    if table.names is None:
        first, second, rest = (set(table.values(c)) for c in (*ends, (others or ends)[0]))
        if (
            others
            and not first & second
            and rest & (first | second)
            and not all(map(is_number, first | second))
        ):
            raise table.source.error(
                "its nodes seem not to be in the first two columns; add a header that names two "
                "columns source and target, or give --format sif"
            )
        third = table.values(others[0]) if others and table.source.format != "edges" else []
        if third and not any(c[0] == "{" or (is_number(c) and not is_integer(c)) for c in third):
            raise table.source.error(
                "three columns could be source, target, weight or graph, source, target; "
                "add a header, or give the format as edges"
            )
        return None, []
    found = [column for column in table.matches(choices.fitted_on(GRAPHS).id) if column in others]
    found = found or graph_id_columns(table, others)
    if found:
        return table.only(found, "the graph id", "choose one with --id-column"), []
    stems = tuple(plain(table.name(end)) for end in ends if len(table.name(end)) > 1)
    return None, [
        column
        for column in others
        if not is_edge_value(table, column)
        and not plain(table.name(column)).startswith(stems)  # it describes a node
        and not any(is_fraction(cell) for cell in table.values(column))
    ]


def _splitting_column(
    table: Table, ends: tuple[int, int], doubtful: list[int], rows: list[list[str]]
) -> int | None:
    """Return the column that the whole table shows to be the graph id, or ask about it."""
    edges = [(cells[ends[0]], cells[ends[1]]) for cells in rows]
    found = [
        column
        for column in doubtful
        if 1 < len(set(values := [cells[column] for cells in rows])) < len(rows)
        and (_SUBJECT.fullmatch(plain(table.name(column))) or _splits(edges, values))
    ]
    likely = [found[i] for i in id_fields(list(map(table.name, found)))]
    likely = likely or [column for column in found if column < min(ends)]
    if found and not likely:
        raise table.source.error(
            f"{table.label(found[0])} could say which graph each edge is in. If so, name it with "
            "--id-column; if all the edges are one graph, name it with --ignore-columns"
        )
    return table.only(likely, "the graph id", "choose one with --id-column")


def _splits(edges: list[tuple[str, str]], values: list[str]) -> bool:
    """Whether values behave as graph ids: an edge comes under two, or they keep rows apart."""
    distinct = len(set(values))
    members = {(node, value) for edge, value in zip(edges, values, strict=True) for node in edge}
    if len({node for node, _ in members if node}) == sum(bool(node) for node, _ in members):
        return True  # no node is under two values
    for nodes in zip(*edges, strict=True):
        if len(set(nodes)) == distinct == len(set(zip(nodes, values, strict=True))):
            return False  # another name for one end
    repeated = len(set(zip(edges, values, strict=True))) > len(set(edges))
    least_run = 3 if all(map(is_number, set(values))) else 1.5  # numbers may merely be sorted
    return repeated or sum(1 for _ in groupby(values)) == distinct <= len(values) / least_run


def _measures(table: Table, choices: Choices, taken: set[int | None]) -> list[tuple[int, str]]:
    """Return the weights' column and those of real values, each with its feature's name."""
    free = [column for column in table.columns if column not in taken]
    if table.names is None:
        third = [column for column in free[:1] if column == 2]
        worded = table.spaced and third and "weight" in "".join(table.values(2))
        return [(column, WEIGHT) for column in third if worded or table.is_numeric(column)]
    found = {c: table.name(c) for c in free if any(map(is_fraction, table.values(c)))}
    found |= {c: name for name in choices.fitted_on(GRAPHS).columns for c in table.matches(name)}
    found = {
        column: name.casefold()
        for column, name in found.items()
        if column in free and table.is_numeric(column) and not id_fields([name])
    }
    weight = table.find(_WEIGHT_NAMES)
    if weight is not None and weight in free and re.search(r"\d", "".join(table.values(weight))):
        found[weight] = WEIGHT
    return sorted(found.items())


def _edge_values(
    table: Table, reader: NumberReader, cells: list[str], lines: list[int], column: int, name: str
) -> NDArray[np.float64]:
    """Read a column of weights or of another feature. NetworkX writes a weight as {'weight': 2}."""

    def blame(row: int) -> ValueError:
        return table.source.error(
            f"{cells[row][:60]!r} under {table.label(column)} is not a finite number with one "
            "clear reading; write it as 1234.5, or leave the column out with --ignore-columns",
            lines[row],
        )

    if "{" in "".join(cells):
        cells = ["".join(_WEIGHT_ENTRY.findall(c)[:1]) if c[:1] == "{" else c for c in cells]
    marks = {cell for cell in set(cells) if not cell[-1:].isdigit() and is_missing(cell)}
    if not marks:
        return reader.read(cells, blame)
    values = reader.read(["0" if cell in marks else cell for cell in cells], blame)
    return np.where([cell in marks for cell in cells], 1 if name == WEIGHT else np.nan, values)


def _doubt(names: Collection[str], kind: str) -> str:
    """Point out a name that may be a slip of the hand, which adds a node or a graph."""
    words = [name for name in names if not name.isdecimal() and not is_number(name)]
    if pair := near_match(words):
        return f"took {pair[0]!a} and {pair[1]!a} for two {kind}; spell them alike if they are one"
    if marks := [word for word in words if word in ("NA", "nan", "NaN", "NULL", "None", "#N/A")]:
        return f"took {marks[0]!r} for one of the {kind}; if it stands for none, leave it blank"
    if 0 < 10 * len(words) < len(names):
        return f"took {words[0]!r} for one of the {kind}, though most are numbers"
    return ""


class _EdgeList:
    """The edges of one graph, between named nodes."""

    def __init__(self, kept: list[str]) -> None:
        self.kept = kept
        self.nodes: dict[str, int] = defaultdict(count().__next__)  # numbered on first mention
        self.labels: dict[str, int] = defaultdict(count().__next__)
        self.triples: list[int] = []
        self.rows: list[int] = []  # in the table, where that has real values

    def refuse_comments(self, source: Source) -> None:
        """Refuse a node such as #alice if its line may as well be a comment."""
        marked = [name for name in self.nodes if name[0] in "#%"]
        if not marked:
            return
        firsts, seconds = self.triples[::3], self.triples[1::3]
        partners, targets = dict(zip(firsts, seconds, strict=True)), set(seconds)
        degrees = Counter(firsts + seconds)
        for name in marked:
            node = self.nodes[name]
            if node not in targets and (
                name[1:] in self.nodes or degrees[node] == degrees[partners[node]] == 1
            ):
                raise source.error(
                    f"{name!r} could be a node or start a comment; put a space after a comment's "
                    "mark, or separate the nodes with commas"
                )

    def _refuse_padding(self, source: Source) -> None:
        seen: dict[int, str] = {}
        for name in filter(is_integer, self.nodes):
            if (other := seen.setdefault(int(name), name)) != name:
                raise source.error(
                    f"{other!r} and {name!r} could be one node or two; spell them alike, or put a "
                    "letter before one"
                )

    def raw(self, source: Source, features: Mapping[str, NDArray]) -> RawGraphs:
        """Numbered nodes come in ascending order, and others in order of first mention."""
        triples = np.array(self.triples, np.int64).reshape(-1, 3)
        positions = np.arange(len(self.nodes))
        digits = "".join(self.nodes).isdecimal() and max(map(len, self.nodes)) < 99
        if digits or all(map(is_whole, self.nodes)):  # then 1 and 1.0 are one node
            numbers: list[Any] = list(map(int if digits else Decimal, self.nodes))
            ranks = {number: rank for rank, number in enumerate(sorted(set(numbers)))}
            if len(ranks) < len(numbers):
                self._refuse_padding(source)
            positions = np.array([ranks[number] for number in numbers])
        codes = [category(label or 0) for label in self.labels]
        none = np.empty((positions.max() + 1, 0), np.int64)
        named = {name: values[self.rows, None] for name, values in features.items()}
        edges, labels = positions[triples[:, :2]], np.array(codes)[triples[:, 2]]
        return RawGraphs.one(edges, labels, none, none, named)
