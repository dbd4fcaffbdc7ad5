"""The one table of formats. To add a format, add its entry."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hyperood.io import graph_files as graphs
from hyperood.io.cells import datawarrior_grid, text_grid
from hyperood.io.classify import Grids, table_contents
from hyperood.io.edge_tables import sif_graph
from hyperood.io.molecule_files import mol2_molecules, sdf_molecules
from hyperood.io.schema import Choices, Contents
from hyperood.io.sheets import excel_sheets, parquet_grid
from hyperood.io.sources import Source
from hyperood.io.vector_files import array_vectors


class Format(NamedTuple):
    """How to read one format.

    Attributes:
        suffixes: Its files' suffixes, with spaces between them.
        read: Opens a file.
        grids: For a table, returns its cells.
        signature: Matches its first lines, for a file that is only known to be text.
    """

    suffixes: str
    read: Callable[[Source, Choices], Contents]
    grids: Grids | None = None
    signature: str = ""


def _table(suffixes: str, grids: Grids = text_grid, signature: str = "") -> Format:
    return Format(suffixes, partial(table_contents, grids), grids, signature)


def _network(suffixes: str, parse: Callable[[bytes], list], signature: str = "") -> Format:
    return Format(suffixes, partial(graphs.network_graphs, parse), None, signature)


_FORMATS = {
    "csv": _table("csv"),
    "tsv": _table("tsv tab"),
    "txt": _table("txt dat data"),
    "xlsx": _table("xlsx xlsm", excel_sheets),
    "parquet": _table("parquet pq", parquet_grid),
    "dwar": _table("dwar", datawarrior_grid, r"\A<datawarrior-fileinfo>"),
    "smi": _table("smi smiles ism can cxsmi cxsmiles inchi"),
    "sdf": Format("sdf sd mol", sdf_molecules, signature=r"^[ \d]+ V[23]000\s*$"),
    "mol2": Format("mol2", mol2_molecules, signature="^@<TRIPOS>"),
    "edges": _table("edges edgelist el"),
    "sif": Format("sif", sif_graph),
    "graphml": _network("graphml", graphs.parse_graphml, r"^(<\?xml.*>)?\s*<graphml"),
    "gexf": _network("gexf", graphs.parse_gexf, r"^(<\?xml.*>)?\s*<gexf"),
    "gml": _network("gml", graphs.parse_gml, r"^graph\s*\["),
    "json": _network("json cyjs", graphs.parse_json, r'\A\s*\[?\s*\{\s*"'),
    "graph6": Format("g6 graph6", graphs.graph6_graphs, signature=r"\A>>graph6<<"),
    "mtx": Format("mtx", graphs.matrix_market_graph, signature=r"\A%+MatrixMarket"),
    "vectors": _table("vec emb w2v"),
    "npy": Format("npy", array_vectors),
    "npz": Format("npz", array_vectors),
}
FORMATS = tuple(_FORMATS)
_NAME_OF = {suffix: name for name in FORMATS for suffix in (name, *_FORMATS[name].suffixes.split())}
_ANY_TEXT = "txt"


def is_known(source: Source) -> bool:
    """Whether a file's name tells its format."""
    return source.suffix in _NAME_OF


def identify(source: Source, chosen: str | None = None) -> Format:
    """Set `source.format` by the user's choice, else by the file's name, and return its entry."""
    name = _NAME_OF.get((chosen or source.suffix or _ANY_TEXT).lower().lstrip("."))
    if name is None and chosen:
        raise ValueError(f"unknown format {chosen!r}; choose from {', '.join(FORMATS)}")
    if name is None:
        if not source.path.exists():
            source.peek(1)  # raises, and says that first
        raise source.error(
            f".{source.suffix} is not a format that can be read. Convert it or, if it is misnamed, "
            f"give --format; the formats are {', '.join(FORMATS)}"
        )
    own = _FORMATS[_NAME_OF.get(source.suffix, _ANY_TEXT)]
    source.format = name
    if name in ("edges", "vectors") and own.grids:  # these say what a table holds
        return own
    if name == _ANY_TEXT and not chosen:
        head = "".join(line[:1000] for line in source.peek(12))
        if re.search(r"^\*vertices\s+\d", head, re.M | re.I):
            raise source.error("Pajek is not a format that can be read; save it as GraphML")
        signed = (
            n for n, f in _FORMATS.items() if f.signature and re.search(f.signature, head, re.M)
        )
        source.format = next(signed, name)
    return _FORMATS[source.format]
