"""A card: one item beside its nearest known neighbours, with the reasons in plain words."""

from base64 import b64encode
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data import Graphs
from hyperood.data.atom_tables import ELEMENT
from hyperood.data.colors import graph_keys
from hyperood.detectors.base import ItemDetector
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.explanation import Explanation
from hyperood.detectors.graph_base import BaseGraphDetector
from hyperood.manifolds import to_tangent
from hyperood.report import depiction
from hyperood.report.depiction import Diagram, Marks
from hyperood.report.findings import Findings
from hyperood.report.plots import core_of
from hyperood.report.projection import sample_rows
from hyperood.report.rendering import render
from hyperood.scoring.views import select

MAX_CARDS = 200
# Looking further for distinct items would parse a repetitive input all over again.
_CANDIDATES = 10_000


@dataclass(frozen=True)
class Tile:
    """One item's id and picture, which is a data address or "", with a line beneath."""

    id: str
    image: str
    note: str


@dataclass
class Card:
    """What a card shows.

    Attributes:
        item: The item itself.
        score: Its score.
        p_value: Its p-value, or NaN.
        neighbors: The nearest training items.
        smiles: A molecule's SMILES.
        reasons: Plain sentences on what is unusual.
        differences: For a vector, the name, value and share of the columns that differ most.
        position: Its place in the input, from 0.
    """

    item: Tile
    score: float
    p_value: float
    neighbors: list[Tile]
    smiles: str = ""
    reasons: list[str] = field(default_factory=list)
    differences: list[tuple[str, float, float]] = field(default_factory=list)
    position: int = 0


def top_cards(findings: Findings, count: int) -> list[Card]:
    """Return cards for the highest scores. Identical items share one."""
    detector, table, readable = findings.detector, findings.table, findings.readable
    ranked = readable[np.argsort(-table["score"][readable], kind="stable")[:_CANDIDATES]]
    chosen: dict[bytes, int] = {}
    for start in range(0, len(ranked), 256):
        if len(chosen) >= count:
            break
        items = findings.items(block := ranked[start : start + 256])
        keys = graph_keys(items) if isinstance(items, Graphs) else items
        for key, position in zip(keys, block, strict=True):
            chosen.setdefault(key.tobytes(), position)
    cards = []
    for position in list(chosen.values())[:count]:
        item = findings.items(np.array([position]))
        if isinstance(detector, BaseGraphDetector):
            card = graph_card(detector.explain(item))
            card.reasons = _reasons(item, detector.bank_)
        else:
            assert isinstance(detector, EmbeddingDetector)
            card = _vector_card(detector, item, table["id"][position])
        # A screen has scores of its own.
        card.score, card.p_value = table["score"][position], table["p_value"][position]
        card.position = position
        cards.append(card)
    return cards


def usual_distance(detector: ItemDetector) -> float | None:
    """Return the median distance from a calibration item to its nearest training item."""
    core = core_of(detector)
    if not core.n_calibration_:
        return None
    rows = sample_rows(core.n_calibration_, 200)
    return float(np.median(core.neighbors(select(core.held_out_, rows), 1)[0]))


def graph_card(found: Explanation) -> Card:
    """Return the card of an explanation."""
    item = tile(found.id, found.graph, "", Marks.of_scores(found.node_scores))
    neighbors = [tile(n.id, n.graph, f"distance {n.distance:.2f}") for n in found.neighbors]
    return Card(item, found.score, found.p_value, neighbors, found.graph.smiles[0].split(" ")[0])


def tile(name: str, graph: Graphs, note: str, marks: Marks | None = None) -> Tile:
    """Draw one molecule or graph; larger if it has marks."""
    if depiction.is_drawable_molecule(graph):
        size = (360, 250) if marks else (240, 170)
        svg = depiction.molecule_svg(graph.smiles[0], marks, *size)
    else:
        diagram = Diagram.of(graph, marks)
        svg = render("diagram.html", diagram=diagram)
        note = ", ".join(filter(None, [note, diagram.note]))
    return Tile(name, f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}", note)


def _reasons(graph: Graphs, bank: Graphs) -> list[str]:
    """State what can be said for certain: a new element or node label, and an unusual size."""
    reasons, size, sizes = [], len(graph.labels), bank.sizes
    noun, parts = ("molecule", "heavy atom") if graph.smiles[0] else ("graph", "node")
    if graph.smiles[0]:
        if new := _unseen(graph.labels[:, ELEMENT], bank.labels[:, ELEMENT]):
            names = " and ".join(map(_element, new))
            reasons.append(f"Contains {names}, which no known molecule has.")
    elif any(map(_unseen, graph.labels.T, bank.labels.T)):
        reasons.append("Has a node label that no known graph has.")
    low, high = np.quantile(sizes, (0.01, 0.99), method="nearest")
    if not low <= size <= high:
        reasons.append(
            f"{'Small' if size < low else 'Large'}, at {size:,} {parts}{'s' * (size != 1)}: nearly "
            f"all known {noun}s have {f'{low:,} to ' * int(low < high)}{high:,}."
        )
    return reasons


def _element(number: int) -> str:
    table = Chem.GetPeriodicTable()
    name = table.GetElementName(number).lower() if number else "an attachment point"
    return f"{name} ({table.GetElementSymbol(number)})"


def _unseen(values: NDArray[np.int64], known: NDArray[np.int64]) -> list[int]:
    return [value for value in np.unique(values).tolist() if value not in known]


def _vector_card(detector: EmbeddingDetector, vector: NDArray[np.floating], name: str) -> Card:
    (distances,), (rows,) = detector.neighbors(vector)
    neighbors = [
        Tile(detector.bank_ids_[row], "", f"distance {distance:.2f}")
        for distance, row in zip(distances, rows, strict=True)
    ]
    atlas = detector.atlas()
    own, known = (
        to_tangent(x, atlas.manifold) for x in (detector.embed(vector), atlas.points[rows])
    )
    gaps = (own - known)[0].square().numpy()
    names = detector.lift_.columns if detector.lift_ else None
    differences = [
        (f"column {k + 1}" if names is None else names[k], vector[0, k], gaps[k] / gaps.sum())
        for k in np.argsort(-gaps)[:5]
        if gaps[k] > 1e-12
    ]
    return Card(Tile(name, "", ""), np.nan, np.nan, neighbors, differences=differences)
