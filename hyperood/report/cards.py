"""A card: one item beside its nearest known neighbours, with the reasons in plain words."""

from base64 import b64encode
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any

import numpy as np

from hyperood.data import Graphs
from hyperood.detectors.explanation import Explanation, VectorExplanation
from hyperood.report import depiction
from hyperood.report.depiction import Diagram, Marks
from hyperood.report.findings import Findings
from hyperood.report.rendering import render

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
    chosen: dict[int, int] = {}
    for start in range(0, len(ranked), 256):
        if len(chosen) >= count:
            break
        block = ranked[start : start + 256]
        for key, position in zip(detector.keys(findings.items(block)), block, strict=True):
            chosen.setdefault(key, position)
    cards = []
    for position in list(chosen.values())[:count]:
        card = card_of(detector.explain(findings.items(np.array([position]))))
        card.item = replace(card.item, id=table["id"][position])
        # A screen has scores of its own.
        card.score, card.p_value = table["score"][position], table["p_value"][position]
        card.position = position
        cards.append(card)
    return cards


@singledispatch
def card_of(found: Any) -> Card:
    """Return the card of any detector's explanation."""
    raise TypeError(f"There is no card for a {type(found).__name__}.")


@card_of.register
def _vector_card(found: VectorExplanation) -> Card:
    neighbors = [Tile(name, "", f"distance {distance:.2f}") for name, distance in found.neighbors]
    item = Tile("", "", "")
    return Card(item, found.score, found.p_value, neighbors, differences=found.differences)


@card_of.register
def _graph_card(found: Explanation) -> Card:
    item = tile(found.id, found.graph, "", Marks.of_scores(found.node_scores))
    neighbors = [tile(n.id, n.graph, f"distance {n.distance:.2f}") for n in found.neighbors]
    smiles = found.graph.smiles[0].split(" ")[0]
    return Card(item, found.score, found.p_value, neighbors, smiles, found.reasons)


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
