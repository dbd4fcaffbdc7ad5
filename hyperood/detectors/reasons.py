"""Plain sentences on what is certainly unusual in a graph."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data import Graphs
from hyperood.data.atom_tables import ELEMENT
from hyperood.data.components import component_counts
from hyperood.data.similarity import environments
from hyperood.scoring import Assessment, Screening
from hyperood.words import counted

NO_REASON = "No single part is new, but the whole is far from the known ones."
BY_COMPANY = "Ordinary alone, but the pool has too many like it."
# What `_shapes` measures: its lead when low and when high, and how its value is put.
_SHAPES = (
    ("Smaller than", "Larger than", "at {:,.0f} nodes"),
    ("Fewer links a node than", "More links a node than", "at {:.3g} on average"),
    ("Sparser than", "Denser than", "with {:.1%} of all pairs of nodes linked"),
    ("A smaller hub than", "A larger hub than", "with {:,.0f} links at its busiest node"),
)
_NOTABLE = 0.8


class Familiar:
    """What the graphs of a bank have, gathered once.

    Args:
        bank: Distinct graphs.
        own: Whether the graphs to explain are among them. What only one has is then unfamiliar.
    """

    def __init__(self, bank: Graphs, own: bool = False) -> None:
        def gathered(values: NDArray) -> NDArray:
            return _shared(values, bank.batch) if own else np.unique(values)

        self.molecules, self.known = bool(bank.smiles[0]), "other" if own else "known"
        self.labels = list(map(gathered, self._labels(bank).T))
        self.sizes = np.quantile(bank.sizes, (0.01, 0.99), method="nearest").tolist()
        self.environments = gathered(environments(bank)[:, 1])
        self.whole = bool(np.mean(component_counts(bank) > 1) <= 0.05)
        self.shapes = np.empty(0) if self.molecules else np.sort(_shapes(bank), 1)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild the one whose `vars` are `state`."""
        familiar = cls.__new__(cls)
        vars(familiar).update(state)
        return familiar

    def reasons(self, graphs: Graphs) -> list[list[str]]:
        """Return each graph's: a new element or label, loose parts, size, shape, surroundings."""
        noun, part = ("molecule", "heavy atom") if self.molecules else ("graph", "node")
        labels, (low, high), others = self._labels(graphs), self.sizes, f"{self.known} {noun}"
        new_label = np.zeros(len(labels), bool)
        for column, known in zip(labels.T, self.labels, strict=True):
            new_label |= _absent(column, known)
        new_around = _absent(environments(graphs)[:, 1], self.environments)
        parts = component_counts(graphs)
        shapes = [""] * len(graphs) if self.molecules else self._rarest_shapes(graphs)
        found, ranges = [], pairwise(graphs.node_ptr.tolist())
        for (start, stop), pieces, shape in zip(ranges, parts, shapes, strict=True):
            own, size, sentences = slice(start, stop), stop - start, []
            if new_label[own].any() and self.molecules:
                names = " and ".join(map(_element, np.unique(labels[own][new_label[own]]).tolist()))
                sentences.append(f"Contains {names}, which no {others} has.")
            elif new_label[own].any():
                sentences.append(f"Has a node label that no {others} has.")
            if pieces > 1 and self.whole:
                sentences.append(f"In {pieces:,} parts: nearly all {others}s are in one.")
            if not low <= size <= high:
                sentences.append(
                    f"{'Small' if size < low else 'Large'}, at {counted(size, part)}: nearly all "
                    f"{others}s have {f'{low:,} to ' * int(low < high)}{high:,}."
                )
            unexplained = not sentences
            if shape and low <= size <= high:
                sentences.append(shape)
            if unexplained and (count := int(new_around[own].sum())):
                sentences.append(
                    f"Has {counted(count, part)} of {size:,} with neighbours unlike those in any "
                    f"{others}."
                )
            found.append(sentences)
        return found

    def _rarest_shapes(self, graphs: Graphs) -> list[str]:
        """Name the measure in which each graph passes the most known ones, if four in five."""
        values, total = _shapes(graphs), self.shapes.shape[1]
        passed = np.array(
            [
                [total - np.searchsorted(known, own, "right"), np.searchsorted(known, own)]
                for known, own in zip(self.shapes, values, strict=True)
            ]
        ).reshape(2 * len(_SHAPES), -1)
        sentences = []
        for graph, best in enumerate(passed.argmax(0)):
            (measure, is_high), count = divmod(best, 2), passed[best, graph]
            *leads, value = _SHAPES[measure]
            share = "all" if count == total else f"{100 * count // total}% of"
            value = value.format(values[measure, graph])
            sentence = f"{leads[is_high]} {share} {self.known} graphs, {value}."
            sentences.append(sentence if count >= _NOTABLE * total else "")
        return sentences

    def _labels(self, graphs: Graphs) -> NDArray[np.int64]:
        return graphs.labels[:, [ELEMENT]] if self.molecules else graphs.labels


def last_resorts(found: Assessment) -> NDArray[np.object_]:
    """Return (n,) what to say of each item, if it is flagged and nothing in it is unusual."""
    reasons = np.full(len(found.scores), NO_REASON, object)
    if isinstance(found, Screening):
        reasons[found.by_company] = BY_COMPANY
    return reasons


def _shapes(graphs: Graphs) -> NDArray[np.float64]:
    """Return (4, G): nodes, mean degree, density and highest degree."""
    sizes, links = graphs.sizes, graphs.edge_counts
    hubs = np.maximum.reduceat(graphs.degrees, graphs.node_ptr[:-1])
    return np.stack([sizes, links / sizes, links / (sizes * (sizes - 1)).clip(1), hubs])


def _shared(values: NDArray, owners: NDArray[np.int64]) -> NDArray:
    """Return, ascending, the values that occur under more than one of the ascending `owners`."""
    distinct, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    return distinct[np.unique(which[owners != owners[firsts][which]])]


def _absent(values: NDArray, ascending: NDArray) -> NDArray[np.bool_]:
    if not len(ascending):
        return np.ones(len(values), bool)
    return ascending.take(np.searchsorted(ascending, values), mode="clip") != values


def _element(number: int) -> str:
    table = Chem.GetPeriodicTable()
    name = table.GetElementName(number).lower() if number else "an attachment point"
    return f"{name} ({table.GetElementSymbol(number)})"
