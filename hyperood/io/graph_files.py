"""Graphs in GraphML, GML, node-link JSON and tables of edges."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from hyperood.data.assembly import RawGraphs
from hyperood.data.networks import Network, category
from hyperood.data.records import Unreadable
from hyperood.io.columns import id_fields
from hyperood.io.headers import is_integer, is_number, is_whole, plain
from hyperood.io.sources import Choices, Entry, Source
from hyperood.io.tables import Table

MAX_GRAPH_FILE_BYTES = 500_000_000
_GRAPHML_ROOT = b'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
_GRAPH_ID = re.compile(r"(?:graph|network|net|mol|molecule|g)(?:id|name|index|idx|no|number)?")
_EDGE_LABEL_NAMES = ("edge_label", "edge_type", "bond_type", "relation")


def network_graphs(source: Source, choices: Choices) -> Iterator[Entry]:
    """Yield the graphs of a GraphML, GML or JSON file. Columns are a graph's own attributes."""
    import networkx as nx

    with source.open() as stream:
        content = stream.read(MAX_GRAPH_FILE_BYTES + 1)
    if len(content) > MAX_GRAPH_FILE_BYTES:
        raise source.error(f"over the limit of {MAX_GRAPH_FILE_BYTES:,} bytes; use an edge table")
    if not content.strip():
        raise source.error("there are no records in it")
    parse = {"graphml": _graphml, "gml": _gml, "json": _node_link}[source.format or ""]
    try:
        graphs = parse(nx, content)
    except Exception as error:  # NetworkX passes on whatever a damaged file leads to
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise source.error(f"this is not readable as {source.format}: {problem}") from None
    for name in filter(None, (choices.id, *choices.keep)):
        if not any(name in graph.graph for graph in graphs):
            raise source.error(f"no graph has the attribute {name!r}")
    for graph in graphs:
        try:
            item: Network | Unreadable = Network(graph)
        except ValueError as error:
            item = Unreadable(str(error))
        fields = graph.graph
        name = fields.get("id", fields.get("name", "")) if len(graphs) > 1 else source.stem
        kept = [str(fields.get(key, "")) for key in choices.keep]
        yield Entry(item, str(fields.get(choices.id, name)), kept)


def _graphml(nx: Any, content: bytes) -> list:
    # `read_graphml` would return only the first graph, and leave out the keys' default values.
    content = content.lstrip().replace(b"<graphml>", _GRAPHML_ROOT)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about ports, and keys with no type
        graphs = list(nx.GraphMLReader()(path=io.BytesIO(content)))
    if not graphs:
        raise ValueError("it holds no graph")
    for graph in graphs:
        for kind, members in (("node", graph.nodes), ("edge", graph.edges)):
            for key, value in graph.graph.get(f"{kind}_default", {}).items():
                for fields in members.values():
                    fields.setdefault(key, value)
    return graphs


def _gml(nx: Any, content: bytes) -> list:
    text = content.decode("utf-8-sig", "backslashreplace")
    # NetworkX refuses repeated edges unless the file says that it may have them.
    graph = nx.parse_gml(re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label=None)
    labels = nx.get_node_attributes(graph, "label")
    if len(set(map(str, labels.values()))) == len(labels):  # in GML, these are the nodes' names
        for node in labels:
            del graph.nodes[node]["label"]
    return [graph]


def _node_link(nx: Any, content: bytes) -> list:
    document = json.loads(content)
    graphs = []
    for data in document if isinstance(document, list) else [document]:
        edges = "links" if "links" in data else "edges"
        graph = nx.node_link_graph({**data, "multigraph": True}, edges=edges)
        if len(graph) != len(data["nodes"]):
            raise ValueError("a link names a node that is not listed, or a node is listed twice")
        graphs.append(graph)
    return graphs


def edge_table_graphs(table: Table, ends: tuple[int, int], choices: Choices) -> Iterator[Entry]:
    """Yield one graph for each graph id, or one for the whole table if it has no such column."""
    if table.source.format == "edges" and table.names is None and choices == Choices():
        table.rows = ((line, cells[:2]) for line, cells in table.rows)  # weights may follow
    ids = _graph_column(table, ends, choices)
    if not all(map(table.values, ends)):
        raise table.source.error("the source or the target column is empty")
    labels = table.find(_EDGE_LABEL_NAMES)
    kept = [table.column(name) for name in choices.keep]
    graphs: dict[str, _EdgeList] = {}
    for line, cells in table.rows:
        name = table.source.stem if ids is None else cells[ids]
        first, second = cells[ends[0]], cells[ends[1]]
        if len(cells) > table.width and (problem := table.overflow(cells)):
            raise table.source.error(problem, line)
        if not name or not (first or second):
            raise table.source.error("the row lacks its graph id or both of its nodes", line)
        if name not in graphs:
            graphs[name] = _EdgeList([cells[column] for column in kept])
        graphs[name].add(first or second, second or first, "" if labels is None else cells[labels])
    for name, graph in graphs.items():
        yield Entry(graph.raw(), name, graph.kept)


def _graph_column(table: Table, ends: tuple[int, int], choices: Choices) -> int | None:
    if choices.id is not None:
        return table.column(choices.id)
    others = [column for column in range(table.width) if column not in ends]
    if table.names is None:
        third = table.values(2) if others and table.source.format != "edges" else []
        if third and not any(c[0] == "{" or (is_number(c) and not is_integer(c)) for c in third):
            raise table.source.error(
                "three columns could be source, target, weight or graph, source, target; "
                "add a header, or give the format as edges"
            )
        return None
    found = [column for column in others if _GRAPH_ID.fullmatch(plain(table.names[column]))]
    if not found:
        # An id that never repeats numbers the edges.
        repeating = [c for c in others if len(set(table.values(c))) < len(table.values(c))]
        found = [repeating[i] for i in id_fields([table.names[c] for c in repeating])]
        found = found or [column for column in repeating if column < min(ends)]
    return table.only(found, "the graph id", "choose one with --id-column")


class _EdgeList:
    """The edges of one graph, between named nodes."""

    def __init__(self, kept: list[str]) -> None:
        self.kept = kept
        self.nodes: dict[str, int] = {}
        self.labels: dict[str, int] = {}
        self.triples: list[int] = []

    def add(self, first: str, second: str, label: str) -> None:
        nodes, labels = self.nodes, self.labels
        self.triples += (
            nodes.setdefault(first, len(nodes)),
            nodes.setdefault(second, len(nodes)),
            labels.setdefault(label, len(labels)),
        )

    def raw(self) -> RawGraphs:
        """Numbered nodes come in ascending order, and others in order of first mention."""
        triples = np.array(self.triples, np.int64).reshape(-1, 3)
        positions = np.arange(len(self.nodes))
        if all(map(is_whole, self.nodes)):  # then 1 and 1.0 are one node
            numbers = list(map(Decimal, self.nodes))
            ranks = {number: rank for rank, number in enumerate(sorted(set(numbers)))}
            positions = np.array([ranks[number] for number in numbers])
        codes = [category(label or 0) for label in self.labels]
        none = np.empty((positions.max() + 1, 0), np.int64)
        return RawGraphs.one(positions[triples[:, :2]], np.array(codes)[triples[:, 2]], none, none)
