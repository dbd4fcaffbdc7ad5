"""Graphs in GraphML, GML, GEXF, JSON, graph6 and Matrix Market files."""

import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hyperood.data.assembly import RawGraphs
from hyperood.data.edges import WEIGHT
from hyperood.data.networks import Network
from hyperood.data.records import Unreadable
from hyperood.io.schema import GRAPHS, Choices, Contents, Entry, Schema
from hyperood.io.sources import Source

MAX_UNLISTED_NODES = 1_000_000
_GRAPHML = "http://graphml.graphdrawing.org/xmlns"


def network_graphs(parse: Callable[[bytes], list], source: Source, choices: Choices) -> Contents:
    """Read the graphs that NetworkX parses. Columns are a graph's own attributes."""
    content = source.content()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about ports, and keys with no type
            graphs = parse(content)
    except Exception as error:  # NetworkX passes on whatever a damaged file leads to
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise source.error(f"this is not readable as {source.format}: {problem}") from None
    for name in choices.named:
        if not any(name in graph.graph for graph in graphs):
            raise source.error(f"no graph has the attribute {name!r}")
    id_key = choices.id or choices.fitted_on(GRAPHS).id

    def entry(graph: Any) -> Entry:
        try:
            item: Network | Unreadable = Network(graph, named_by_label=source.format == "gml")
        except ValueError as error:
            item = Unreadable(str(error))
        fields = graph.graph
        name = fields.get("id", fields.get("name", "")) if len(graphs) > 1 else source.stem
        kept = [str(fields.get(key, "")) for key in choices.keep]
        return Entry(item, str(fields.get(id_key, name)), kept)

    return Contents(Schema(GRAPHS, id=choices.id or ""), map(entry, graphs))


def parse_graphml(content: bytes) -> list:
    """Return every graph, with the keys' default values. `read_graphml` would do neither."""
    import networkx as nx

    content = re.sub(rb"<graphml\s*>", f'<graphml xmlns="{_GRAPHML}">'.encode(), content.lstrip())
    reader = nx.GraphMLReader(force_multigraph=True)  # which saves it a copy of each graph
    # graph-tool has types of its own, such as vector_float.
    reader.python_type = defaultdict(lambda: _vector, reader.python_type)
    graphs = list(reader(path=io.BytesIO(content)))
    if not graphs:
        raise ValueError("it holds no graph")
    keys, defaults = reader.find_graphml_keys(reader.xml)
    for graph, element in zip(graphs, reader.xml.findall(f"{{{_GRAPHML}}}graph"), strict=True):
        listed = [node.get("id") for node in element.iter(f"{{{_GRAPHML}}}node")]
        if not all(map(graph.has_node, listed)) or (
            element.find(f".//{{{_GRAPHML}}}graph") is not None and b"yfiles" not in content
        ):
            raise ValueError("it has nodes nested in other nodes; export it as a flat graph")
        if len(set(listed)) < len(listed):
            raise ValueError("a node is listed twice")
        for key, value in defaults.items():
            for kind, members in (("node", graph.nodes), ("edge", graph.edges)):
                if keys[key]["for"] in (kind, "all", None):
                    _fill(members, {keys[key]["name"]: value})
    return graphs


def parse_gexf(content: bytes) -> list:
    """Return the one graph, with the keys' default values."""
    import networkx as nx

    graph = nx.read_gexf(io.BytesIO(content.lstrip()))
    _fill(graph.nodes, graph.graph.get("node_default", {}))
    _fill(graph.edges, graph.graph.get("edge_default", {}))
    for node, fields in graph.nodes.items():
        if fields.get("label") is None:  # NetworkX adds the key to every node
            fields["label"] = node
    return [graph]


def parse_gml(content: bytes) -> list:
    """Return the one graph."""
    import networkx as nx

    text = content.decode("utf-8-sig", "backslashreplace")
    # NetworkX refuses repeated edges unless the file says that it may have them.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    return [nx.parse_gml(text, label=None)]


def parse_json(content: bytes) -> list:
    """Return the graphs of node-link JSON or of Cytoscape's, alone or in a list."""
    import networkx as nx

    document = json.loads(content)
    graphs = []
    for data in document if isinstance(document, list) else [document]:
        if not isinstance(data, dict):
            raise ValueError("expected an object with nodes and links, or a list of them")
        data = _from_cytoscape(data) if "elements" in data else data
        edges = "links" if data.get("links") or "edges" not in data else "edges"
        graph = nx.node_link_graph({**data, "multigraph": True}, edges=edges)
        if len(graph) != len(data["nodes"]):
            raise ValueError("a link names a node that is not listed, or a node is listed twice")
        graphs.append(graph)
    return graphs


def graph6_graphs(source: Source, choices: Choices) -> Contents:
    """Read one graph from each line."""
    import networkx as nx

    def entries() -> Iterator[Entry]:
        for number, line in enumerate(source.lines, 1):
            if line.isspace():
                source.skip("blank line", number)
                continue
            try:
                if not re.fullmatch(r"(?:>>graph6<<)?[?-~]+", line.strip()):
                    raise ValueError("it has other characters")
                yield Entry(Network(nx.from_graph6_bytes(line.strip().encode())))
            except (ValueError, IndexError, nx.NetworkXError) as error:
                yield Entry(Unreadable(f"line {number} is not graph6: {error}"))

    if choices.named:
        raise source.error("a graph6 file has no named columns")
    return Contents(Schema(GRAPHS), entries())


def matrix_market_graph(source: Source, choices: Choices) -> Contents:
    """Read a square sparse matrix as the adjacency of one graph."""
    from scipy.io import mminfo, mmread

    if choices.named:
        raise source.error("a Matrix Market file has no named columns")
    content = "".join(source.lines).encode()
    try:
        rows, columns, count, layout, *_ = mminfo(io.BytesIO(content))
        if layout != "coordinate" or rows != columns:
            raise ValueError(f"a graph is square and sparse, not a {rows} by {columns} {layout}")
        if count > len(content):
            raise ValueError(f"it promises {count:,} entries, and is cut short")
        check_node_count(rows, count)
        matrix = mmread(io.BytesIO(content + b"\n"))
    except (ValueError, OverflowError) as error:
        raise source.error(f"this is not readable as a Matrix Market graph: {error}") from None
    if matrix.dtype.kind == "c" or not np.isfinite(matrix.data).all():
        raise source.error("an edge's weight must be a real and finite number")
    matrix.eliminate_zeros()
    edges, weights = np.stack([matrix.row, matrix.col], axis=1), matrix.data[:, None].astype(float)
    none = np.empty((rows, 0), np.int64)
    graph = RawGraphs.one(edges, np.zeros(len(edges), np.int64), none, none, {WEIGHT: weights})
    return Contents(Schema(GRAPHS), iter([Entry(graph, source.stem)]))


def check_node_count(nodes: int, edges: int) -> None:
    """Refuse a count of nodes that a file merely claims, if it could fill the memory."""
    if nodes > 2 * edges + MAX_UNLISTED_NODES:
        raise ValueError(
            f"it claims {nodes:,} nodes for {edges:,} edges; the limit is "
            f"{MAX_UNLISTED_NODES:,} nodes with no edge and no feature"
        )


def _from_cytoscape(data: dict) -> dict:
    nodes = [dict(node["data"]) for node in data["elements"]["nodes"]]
    if any("parent" in node for node in nodes):
        raise ValueError("it has nodes nested in other nodes; export it as a flat graph")
    for node in nodes:
        node["id"] = str(node["id"])
        if str(node.get("value")) == node["id"]:  # as NetworkX repeats the id
            del node["value"]
    edges = [edge["data"] for edge in data["elements"].get("edges", [])]
    links = [edge | {end: str(edge[end]) for end in ("source", "target")} for edge in edges]
    return {"graph": dict(data.get("data") or {}), "nodes": nodes, "links": links}


def _fill(members: Any, defaults: dict) -> None:
    for fields in members.values():
        for key, value in defaults.items():
            fields.setdefault(key, value)


def _vector(text: str) -> Any:
    try:
        return [float.fromhex(x) if "0x" in x else float(x) for x in text.split(",")]
    except ValueError:
        return text
