"""What the page needs to show rows as cards, and families as tiles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.batch import feeding
from hyperood.data import Graphs, to_molecule
from hyperood.data.similarity import tanimoto
from hyperood.data.substructures import have_substructure
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.graph_base import BaseGraphDetector
from hyperood.detectors.reasons import NO_REASON, Familiar, last_resorts
from hyperood.manifolds import cdist
from hyperood.report.depiction import MOST_EDGES
from hyperood.report.findings import Findings
from hyperood.report.projection import sample_rows
from hyperood.report.sketches import molecule_sketch, sketches
from hyperood.scoring import Family
from hyperood.scoring.plan import Rows
from hyperood.scoring.summary import p_in_words

MAX_CARDS = 200
# Up to this many rows, each is explained. Beyond, it would take as long as the scoring.
ALL_EXPLAINED, HIGHEST_EXPLAINED = 10_000, 2000
_MOST_SKETCHED_EDGES = 3000 * MOST_EDGES
_MOST_DRAWN_FAMILIES = 200
_NEIGHBORS = 3
# Identical items in different chunks may differ in score by rounding.
_ROUNDING = 1e-3


@dataclass
class Deck:
    """The cards and tiles of n rows, as JSON values.

    Attributes:
        details: For each distinct item that is explained: its `reasons`; its `sketch`, or a
            vector's `differences`; its `neighbors`, each an index into `known` and a distance or
            also a similarity; and, if it has any, an index into `copies`.
        detail_of_row: (n,) Indices into `details`, or -1.
        copies: Sets of rows that the model holds identical.
        known: The `id` and `sketch` of each training item that is a neighbour.
        highest: The rows whose cards are open from the start.
        families: What each tile shows.
    """

    details: list[dict[str, Any]] = field(default_factory=list)
    detail_of_row: list[int] = field(default_factory=list)
    copies: list[list[int]] = field(default_factory=list)
    known: list[dict[str, Any]] = field(default_factory=list)
    highest: list[int] = field(default_factory=list)
    families: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, findings: Findings, cards: int, workers: int | None) -> "Deck":
        """Explain the families' typical members, and then the highest scores.

        With no `cards`, no training structure is drawn.
        """
        detector = findings.detector
        families = [
            _tile(findings, family, drawn=index < _MOST_DRAWN_FAMILIES)
            for index, family in enumerate(findings.families)
        ]
        typical = np.array([row for tile in families for row in tile["typical"]], np.int64)
        size = len(findings.records)
        most = size if size <= ALL_EXPLAINED else HIGHEST_EXPLAINED + len(typical) + cards
        rows = _candidates(findings, most, typical)
        items = findings.records[rows]
        items = feeding.parse_whole(detector, items, workers=workers).items
        keys = detector.keys(items)
        deck = cls(highest=rows[_firsts(keys)[:cards]].tolist(), families=families)

        # A salt or an isomer is drawn as it was given, though the model takes it for its parent.
        looks: NDArray = keys
        if isinstance(items, Graphs):
            looks = items.smiles if items.smiles[0] else np.arange(len(rows))
        _, firsts, same = np.unique(looks, return_index=True, return_inverse=True)
        wanted = np.isin(looks, looks[np.isin(rows, [*typical, *deck.highest])])
        chosen = firsts[np.lexsort((firsts, ~wanted[firsts]))][:most]
        if isinstance(items, Graphs):
            edges = (items.edge_counts[chosen] // 2).clip(max=MOST_EDGES)
            chosen = chosen[edges.cumsum() <= _MOST_SKETCHED_EDGES]
        deck._explain(findings, items[chosen], rows[chosen], bool(cards), workers)

        numbers, detail_of_row = np.full(len(firsts), -1), np.full(len(findings.records), -1)
        numbers[same[chosen]] = np.arange(len(chosen))
        detail_of_row[rows] = numbers[same]
        deck.detail_of_row = detail_of_row.tolist()
        deck._note_copies(rows, keys, keys[chosen])
        return deck

    def _explain(
        self, findings: Findings, items: Any, rows: Rows, draw_known: bool, workers: int | None
    ) -> None:
        detector = findings.detector
        distances, nearest = _nearest(findings, items)
        needed, places = np.unique(nearest, return_inverse=True)
        measures = [places.reshape(nearest.shape), distances.astype(float).round(2)]
        self.known = [{"id": name} for name in detector.bank_ids_[needed]]
        stated: list[list[str]] = [[] for _ in rows]
        if isinstance(detector, BaseGraphDetector):
            near, scores = detector.bank_graphs(needed), detector.node_scores(items)
            drawn = Graphs.concat([items, near]) if draw_known else items
            found = sketches(drawn, np.pad(scores, (0, len(drawn.labels) - len(scores))), workers)
            self.details = [{"sketch": sketch} for sketch in found[: len(rows)]]
            for neighbor, sketch in zip(self.known, found[len(rows) :], strict=False):
                neighbor["sketch"] = sketch
            ranks = findings.rule == "ranks"
            stated = (Familiar(detector.bank_, own=True) if ranks else detector).reasons(items)
            if near.smiles[0]:
                alike = [tanimoto(items, near, column) for column in measures[0].T]
                measures.append(np.stack(alike, 1).round(2))
        else:
            assert isinstance(detector, EmbeddingDetector)
            self.details = [
                {"differences": [(name, x, round(share, 3)) for name, x, share in own]}
                for own in detector.differences(items, nearest[:, 0])
            ]
        known, why = np.ma.filled(findings.table["known"], 0)[rows], _last_resorts(findings)[rows]
        for index, detail in enumerate(self.details):
            detail["neighbors"] = list(zip(*(m[index].tolist() for m in measures), strict=True))
            detail["reasons"] = _in_words(stated[index], known[index], why[index], detail)

    def _note_copies(self, rows: Rows, keys: NDArray, keys_of_details: NDArray) -> None:
        alike: dict[int, list[int]] = {}
        for row, key in sorted(zip(rows.tolist(), keys.tolist(), strict=True)):
            alike.setdefault(key, []).append(row)
        numbers: dict[int, int] = {}
        for detail, key in zip(self.details, keys_of_details.tolist(), strict=True):
            if len(alike[key]) > 1:
                detail["copies"] = numbers.setdefault(key, len(numbers))
        self.copies = [alike[key] for key in numbers]


def _nearest(findings: Findings, items: Any) -> tuple[NDArray[np.floating], Rows]:
    """Return (n, 3) distances and bank rows. In a set against itself, none is the item's own."""
    detector = findings.detector
    if findings.rule != "ranks":
        return detector.neighbors(items, _NEIGHBORS)
    distances, rows = detector.neighbors(items, _NEIGHBORS + 1)
    own = detector.scorer_.reference_.keys[rows] == detector.keys(items)[:, None]
    others = np.argsort(own, 1, kind="stable")[:, :-1]
    return np.take_along_axis(distances, others, 1), np.take_along_axis(rows, others, 1)


def _last_resorts(findings: Findings) -> NDArray:
    pool = findings.pool if findings.rule == "screen" else None
    why = NO_REASON if pool is None else last_resorts(pool)
    return np.where(findings.flagged, why, "No part of it is new, and its size is usual.")


def _in_words(stated: list[str], known: bool, otherwise: str, detail: dict[str, Any]) -> list[str]:
    if known:
        return ["The model takes it for one of its training items, and so never flags it."]
    if stated or "differences" in detail:
        return stated
    return [str(otherwise)]


def _candidates(findings: Findings, most: int, typical: Rows) -> Rows:
    """Return, from the highest score down, the rows that may get a card and all their copies."""
    scores, readable = findings.table["score"], findings.readable
    ranked = readable[np.argsort(-scores[readable], kind="stable")]
    distinct = np.unique(scores[ranked].round(3))[-2 * MAX_CARDS :]
    least = min(scores[ranked[:most][-1]], distinct[0]) - _ROUNDING
    of_tiles = np.isin(scores[ranked], scores[typical])
    return ranked[(scores[ranked] >= least) | of_tiles]


def _firsts(values: NDArray) -> Rows:
    return np.sort(np.unique(values, return_index=True)[1])


def _tile(findings: Findings, family: Family, drawn: bool) -> dict[str, Any]:
    chance = p_in_words(family.p_value)
    tile = {"known": family.n_known, "chance": chance, "smiles": family.substructure}
    if family.substructure:
        tile["sketch"] = sketch = molecule_sketch(to_molecule(family.substructure))
        for label in sketch["labels"]:  # a member may have anything in place of a hydrogen
            label[2] = label[5] = 0
    return tile | {"typical": _typical(findings, family) if drawn else [family.typical]}


def _typical(findings: Findings, family: Family) -> list[int]:
    """Return the most typical member, and two from the nearer half that show what varies."""
    detector = findings.detector
    rows = np.append(family.typical, family.members[sample_rows(len(family.members), 60)])
    items = findings.items(rows)
    distinct = _firsts(detector.keys(items))
    if family.substructure:  # a stray member is no example
        distinct = distinct[
            have_substructure(items[distinct], family.substructure) | (distinct == 0)
        ]
    points = detector.embed(items[distinct])
    distances = cdist(points[:1], points, detector.atlas().manifold)[0].detach().numpy()
    distances[0], last = -1, len(distinct) - 1
    ranks = np.unique(np.minimum([0, max(last // 4, 1), max(last // 2, 2)], last))
    return rows[distinct[np.argsort(distances, kind="stable")[ranks]]].tolist()
