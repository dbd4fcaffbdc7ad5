"""Where to draw one molecule or graph, and which of its parts to mark."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from hyperood.data import Graphs, to_molecule
from hyperood.report.projection import Places, lay_out

INK, MUTED, FAMILIAR, UNFAMILIAR = "#1f2933", "#a9b1ba", "#3d7dc4", "#e2622b"
MOST_NODES, MOST_EDGES = 200, 1000
_ORDINARY, _STRANGE = 1.0, 2.2
# Attributes that RDKit repeats on every line of an SVG, and that change nothing.
_SVG_PADDING = re.compile(
    r"class='[^']*' |fill-rule:evenodd;|;stroke-linecap:butt;stroke-linejoin:miter;stroke-opacity:1"
)


@dataclass(frozen=True, eq=False)
class Marks:
    """What to highlight, in the user's numbering.

    Attributes:
        nodes: (n,) Each node's heat, from 0 to 1.
        edges: (2, e) The marked edges. None gives each edge the heat of its cooler end.
    """

    nodes: NDArray[np.float64]
    edges: NDArray[np.int64] | None = None

    @classmethod
    def of_scores(cls, scores: NDArray[np.float64]) -> "Marks":
        """Mark the nodes by an explanation's (n,) scores."""
        return cls(heat_of(scores))

    def on_edges(self, ends: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the (e,) heat of (2, e) edges."""
        if self.edges is None:
            return self.nodes[ends].min(0)
        asked, marked = ([len(self.nodes), 1] @ np.sort(pairs, 0) for pairs in (ends, self.edges))
        return np.isin(asked, marked).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Diagram:
    """A graph as dots and lines. A large one is cut down to the surroundings of its hottest node.

    Attributes:
        places: (n,) Complex, within the square from -1 - i to 1 + i.
        ends: (2, e) Positions in `places`.
        node_heat: (n,) From 0 to 1.
        edge_heat: (e,) From 0 to 1.
        numbers: (n,) The nodes' indices as the user gave them.
        note: Says how much is shown, if that is not all.
    """

    places: Places
    ends: NDArray[np.int64]
    node_heat: NDArray[np.float64]
    edge_heat: NDArray[np.float64]
    numbers: NDArray[np.int64]
    note: str

    @classmethod
    def of(cls, graph: Graphs, marks: Marks | None = None) -> "Diagram":
        """Lay out one graph so that distances on paper follow its shortest paths."""
        size, marks = len(graph.labels), marks or Marks(np.zeros(graph.source_nodes.max() + 1))
        heat = marks.nodes[graph.source_nodes]
        nodes, shown = excerpt(graph, int(heat.argmax()))
        hops = shortest_path(csr_array(shown))
        hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() / 2 + 2
        # So small a patch of the hyperbolic plane is flat.
        hop = 0.1 / max(hops.max(), 1)
        places = lay_out(hops * hop)
        places -= complex(*((part.min() + part.max()) / 2 for part in (places.real, places.imag)))
        places /= max(np.abs(places.real).max(), np.abs(places.imag).max(), hop)
        ends, numbers = np.stack(np.nonzero(np.triu(shown))), graph.source_nodes[nodes]
        note = f"{len(nodes):,} of {size:,} nodes shown" if len(nodes) < size else ""
        return cls(places, ends, heat[nodes], marks.on_edges(numbers[ends]), numbers, note)

    @property
    def radius(self) -> float:
        """A node's radius, in the units of `places`."""
        return float(np.clip(0.22 / len(self.places) ** 0.5, 0.018, 0.06))

    @property
    def hottest(self) -> NDArray[np.int64]:
        """The few nodes that are worth a number."""
        best = np.argsort(-self.node_heat, kind="stable")[:5]
        return best[self.node_heat[best] > 0.3]


def heat_of(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map (n,) node scores to 0 to 1. Where all are strange, the strangest still stand out."""
    low = max(_ORDINARY, float(np.median(scores[scores > 0])) / 2 if scores.any() else 0)
    return ((scores - low) / (max(_STRANGE, scores.max()) - low)).clip(0)


def excerpt(graph: Graphs, center: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the k nodes nearest to `center` that a picture can hold, and their (k, k) links."""
    size = len(graph.labels)
    links = csr_array((np.ones(len(graph.neighbors)), graph.neighbors, graph.edge_ptr), (size,) * 2)
    nodes = np.argsort(shortest_path(links, indices=center), kind="stable")[:MOST_NODES]
    shown = links[nodes][:, nodes].toarray()
    count = np.searchsorted(np.tril(shown).sum(1).cumsum(), MOST_EDGES, "right")
    return nodes[:count], shown[:count, :count]


def is_drawable_molecule(graph: Graphs) -> bool:
    """Whether it is a molecule that `fits_a_formula`."""
    return bool(graph.smiles[0]) and fits_a_formula(to_molecule(graph.smiles[0]))


def fits_a_formula(given: Chem.Mol) -> bool:
    """Whether a molecule, with all its fragments, is small enough for a structural formula."""
    return given.GetNumHeavyAtoms() <= MOST_NODES and given.GetNumAtoms() <= 4 * MOST_NODES


def molecule_svg(smiles: str, marks: Marks | None, width: int, height: int) -> str:
    """Draw a structural formula on a clear background."""
    return _SVG_PADDING.sub("", _draw("MolDraw2DSVG", smiles, marks, width, height))


def molecule_png(smiles: str, marks: Marks | None, width: int, height: int) -> bytes:
    """As `molecule_svg`, in pixels."""
    return _draw("MolDraw2DCairo", smiles, marks, width, height)


def _draw(canvas: str, smiles: str, marks: Marks | None, width: int, height: int) -> Any:
    from rdkit.Chem.Draw import rdMolDraw2D

    given = to_molecule(smiles)
    for atom in given.GetAtoms():
        atom.SetIntProp("given", atom.GetIdx())
    marks = marks or Marks(np.zeros(given.GetNumAtoms()))
    drawer = getattr(rdMolDraw2D, canvas)(width, height)
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.clearBackground = options.includeMetadata = False
    options.fixedBondLength, options.padding = height / 8, 0.06
    options.bondLineWidth, options.minFontSize, options.highlightRadius = height / 150, 5, 0.38
    with rdBase.BlockLogs():
        mol = Chem.RemoveHs(given, sanitize=False)
        mol.RemoveAllConformers()
        numbers = np.array([atom.GetIntProp("given") for atom in mol.GetAtoms()])
        pairs = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
        ends = numbers[np.array(pairs, np.int64).reshape(-1, 2).T]
        atoms, bonds = _tints(marks.nodes[numbers]), _tints(marks.on_edges(ends))
        drawer.DrawMolecule(mol, list(atoms), list(bonds), atoms, bonds)
    drawer.FinishDrawing()
    return drawer.GetDrawingText()


def _tints(heat: NDArray[np.float64]) -> dict[int, tuple[float, ...]]:
    """Opaque tints, since clear ones would darken where an atom's mark overlaps a bond's."""
    full = np.array([1.0, 0.56, 0.3])
    return {int(i): tuple(1 + (full - 1) * heat[i]) for i in np.flatnonzero(heat > 0.1)}
