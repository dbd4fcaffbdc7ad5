"""An explanation as a notebook shows it: a card of finished pictures, since no script may run."""

from base64 import b64encode
from typing import NamedTuple

from hyperood.data import Graphs
from hyperood.detectors.explanation import Explanation
from hyperood.report import depiction
from hyperood.report.depiction import Diagram, Marks
from hyperood.report.rendering import asset, render


class Tile(NamedTuple):
    """One item's id, its picture as a data address, and a line beneath."""

    id: str
    image: str
    note: str


def explanation_html(found: Explanation) -> str:
    """Return a card like the report's, with the path through the prototypes beneath it."""
    return render(
        "notebook.html",
        found=found,
        item=_tile(found.id, found.graph, "", Marks.of_scores(found.node_scores)),
        neighbors=[_tile(n.id, n.graph, f"distance {n.distance:.2f}") for n in found.neighbors],
        path=[_tile(p.id, p.graph, f"typical of {p.size:,}") for p in found.prototype_path],
        smiles=found.graph.smiles[0].split(" ")[0],
        style=asset("card.css"),
    )


def _tile(name: str, graph: Graphs, note: str, marks: Marks | None = None) -> Tile:
    """Draw one molecule or graph; larger if it has marks."""
    if depiction.is_drawable_molecule(graph):
        size = (360, 250) if marks else (240, 170)
        svg = depiction.molecule_svg(graph.smiles[0], marks, *size)
    else:
        diagram = Diagram.of(graph, marks)
        svg = render("diagram.html", diagram=diagram)
        note = ", ".join(filter(None, [note, diagram.note]))
    return Tile(name, f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}", note)
