"""Plots that show structures: one molecule or graph, and the prototype hierarchy."""

from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hyperood.data import Graphs, pack
from hyperood.detectors.explanation import Explanation
from hyperood.report import depiction
from hyperood.report.depiction import INK, MUTED, UNFAMILIAR, Diagram, Marks
from hyperood.report.plots import PLAIN, blank_axes
from hyperood.scoring.atlas import Atlas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_graph(
    graph: Any,
    highlight: Literal["nodes", "edges"] = "nodes",
    *,
    threshold: float | None = None,
    title: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a molecule or graph. Beyond 200 nodes or 1,000 edges, a part is drawn, and named so.

    Args:
        graph: An `Explanation`, whose findings are highlighted, or one graph that `pack` takes.
        highlight: "nodes" shades the nodes that add to the novelty. "edges" marks the bottleneck.
        threshold: The least weight of a bottleneck edge; by default the graph's median.
        title: By default an explanation's id, and otherwise none.
        ax: Where to draw.
    """
    if highlight not in ("nodes", "edges"):
        raise ValueError(f"highlight must be 'nodes' or 'edges', not {highlight!r}.")
    marks = None
    if isinstance(graph, Explanation):
        marks = Marks.of_scores(graph.node_scores)
        if highlight == "edges":
            marks = _bottleneck(graph, threshold)
        graph, title = graph.graph, graph.id if title is None else title
    graph = pack(graph)
    if len(graph) != 1:
        raise ValueError(f"plot_graph takes one graph, not {len(graph)}.")
    ax = blank_axes(ax, 4, 3.4)
    _draw(ax, graph, marks, numbered=highlight == "nodes")
    ax.set_title(title or "", size=10, **PLAIN)
    return ax


def plot_hierarchy(atlas: Atlas, bank: Graphs | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the prototypes as a tree, finest at the bottom, each with its number of members.

    Args:
        atlas: From `detector.atlas()`.
        bank: `detector.bank_`, to show each prototype by its most typical member.
        ax: Where to draw. Each of the finest prototypes wants about an inch of its width.
    """
    levels, leaves = len(atlas.centers), len(atlas.centers[0])
    ax = blank_axes(ax, min(1.3 * leaves, 40), 1.7 * levels)
    across = _tree_positions(atlas)
    half_height = 0.3 if bank else 0.06
    for level, places in enumerate(across):
        sizes = np.bincount(atlas.paths[:, level], minlength=len(places))
        for index, x in enumerate(places):
            if level + 1 < levels:
                end = across[level + 1][atlas.parents[level][index]], level + 0.88 - half_height
                arrow = {"arrowstyle": "-|>", "color": MUTED, "lw": 1}
                ax.annotate("", end, (x, level + half_height), arrowprops=arrow)
            ax.text(
                x, level - half_height - 0.02, f"{sizes[index]:,}", ha="center", va="top", size=8
            )
            if bank:
                box = (x - 0.48, level - half_height, 0.96, 2 * half_height)
                inset = blank_axes(ax.inset_axes(box, transform=ax.transData), 0, 0)
                _draw(inset, bank[atlas.typical[level][index]], None, numbered=False)
        if not bank:
            ax.scatter(places, np.full(len(places), level), 30 + 300 * sizes / sizes.sum(), INK)
    ax.set(xlim=(-0.55, max(map(max, across)) + 0.55), ylim=(-0.45, levels - 0.65))
    return ax


def _tree_positions(atlas: Atlas) -> list[np.ndarray]:
    """Set siblings side by side, and each parent above the middle of its children."""
    ancestors = [np.arange(len(atlas.centers[0]))]
    for parents in atlas.parents:
        ancestors.append(parents[ancestors[-1]])
    leaves = np.argsort(np.lexsort(ancestors)).astype(np.float64)
    positions = []
    for centers, owners in zip(atlas.centers, ancestors, strict=True):
        counts = np.bincount(owners, minlength=len(centers))
        places = np.bincount(owners, leaves, len(centers)) / counts.clip(1)
        places[counts == 0] = len(leaves) + np.arange((counts == 0).sum())
        positions.append(places)
    return positions


def _bottleneck(explanation: Explanation, threshold: float | None) -> Marks:
    weights, heat = explanation.edge_weights, np.zeros(len(explanation.node_scores))
    if threshold is None:
        threshold = float(np.median(weights)) if len(weights) else 0
    edges = explanation.edge_index[:, weights >= threshold]
    heat[edges] = 1
    return Marks(heat, edges)


def _draw(ax: "Axes", graph: Graphs, marks: Marks | None, numbered: bool) -> None:
    from matplotlib.collections import EllipseCollection, LineCollection
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.image import imread

    if depiction.is_drawable_molecule(graph):
        ax.imshow(imread(BytesIO(depiction.molecule_png(graph.smiles[0], marks, 720, 540))))
        return
    diagram = Diagram.of(graph, marks)
    places = np.column_stack([diagram.places.real, diagram.places.imag])
    shade = LinearSegmentedColormap.from_list("heat", [MUTED, UNFAMILIAR])
    heat, width = diagram.edge_heat, 2 * diagram.radius
    lines = list(places[diagram.ends.T])
    ax.add_collection(LineCollection(lines, colors=shade(heat), lw=0.8 + 1.2 * heat, zorder=1))
    dots = EllipseCollection(width, width, 0, units="xy", offsets=places, zorder=2)
    dots.set(offset_transform=ax.transData, color=shade(diagram.node_heat))
    ax.add_collection(dots)
    for node in diagram.hottest if numbered else ():
        x, y = places[node] + diagram.radius
        ax.text(x, y, str(diagram.numbers[node]), size=8, color=INK)
    ax.text(0, -1.12, diagram.note, ha="center", va="top", size=7, color=INK)
    ax.set(xlim=(-1.12, 1.12), ylim=(-1.12, 1.12), aspect="equal")
