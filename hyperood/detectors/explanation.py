"""Why an item got its score."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data import Graphs, to_molecule
from hyperood.data.substructures import shared_substructure
from hyperood.encoders import GraphEncoder
from hyperood.exports import resolve
from hyperood.scoring import Family

# Node scores that spread less than this differ only by rounding, which must not become the unit.
_ROUNDING = 1e-3
# A part tells nothing of a family if over this share of the training molecules outside it have it.
_COMMONPLACE, _SAMPLE = 0.05, 400


@dataclass(frozen=True, eq=False)
class Neighbor:
    """A training graph: its id, its distance from the explained graph, and the graph itself."""

    id: str
    distance: float
    graph: Graphs = field(repr=False)


@dataclass(frozen=True, eq=False)
class Prototype:
    """A prototype, shown by its most typical member.

    Attributes:
        level: 0 is the finest.
        index: Its number within the level.
        size: How many training graphs lie under it.
        id: The typical member's id.
        graph: The typical member.
    """

    level: int
    index: int
    size: int
    id: str
    graph: Graphs = field(repr=False)


@dataclass(frozen=True, eq=False)
class Explanation:
    """What makes one graph unfamiliar. Indices are those of its nodes or atoms as they were given.

    Attributes:
        id: The graph's id.
        score: As from `decision_function`.
        p_value: As from `p_values`; NaN without calibration.
        node_scores: (n,) How much each node adds to the novelty. An ordinary training node has
            about 0.7 and a strange one 2 or more. Atoms that were set aside, such as hydrogens and
            counter-ions, have 0.
        edge_index: (2, e) Each edge, once.
        edge_weights: (e,) Each edge's weight in the bottleneck subgraph; all 1 in a model without
            an extractor.
        neighbors: The nearest training graphs, nearest first.
        prototype_path: The nearest prototype, then its ancestors.
        graph: The packed graph. Its node v is node `graph.source_nodes[v]` here.
        reasons: Plain sentences on what is certainly unusual, if anything is.
    """

    id: str
    score: float
    p_value: float
    node_scores: NDArray[np.float64] = field(repr=False)
    edge_index: NDArray[np.int64] = field(repr=False)
    edge_weights: NDArray[np.float64] = field(repr=False)
    neighbors: list[Neighbor]
    prototype_path: list[Prototype]
    graph: Graphs = field(repr=False)
    reasons: list[str]

    def _repr_html_(self) -> str:
        return resolve("explanation_html")(self)


@dataclass(frozen=True, eq=False)
class VectorExplanation:
    """What makes one vector unfamiliar.

    Attributes:
        score: As from `decision_function`.
        p_value: As from `p_values`; NaN without calibration.
        neighbors: The id and distance of the nearest training vectors, nearest first.
        differences: The name, value and share of the gap of the columns that differ most from the
            nearest one.
    """

    score: float
    p_value: float
    neighbors: list[tuple[str, float]]
    differences: list[tuple[str, float, float]]


def node_scales(encoders: dict[str, GraphEncoder], bank: Graphs) -> dict[str, list[float]]:
    """Return the mean and spread of each encoder's node scores, on a sample of training graphs."""
    sample = bank[:: 1 + int(bank.costs.sum()) // 10_000]
    found = {name: encoder.node_scores(sample) for name, encoder in encoders.items()}
    return {
        name: [float(scores.mean()), float(scores.std()) if scores.std() > _ROUNDING else 1.0]
        for name, scores in found.items()
        if scores is not None
    }


def node_scores(
    graphs: Graphs, encoders: dict[str, GraphEncoder], scales: dict[str, list[float]]
) -> NDArray[np.float64]:
    """Return (N,) the mean softplus of the encoders' standardised node scores."""
    scores = np.zeros(len(graphs.labels))
    for name, (mean, spread) in scales.items():
        z = (np.asarray(encoders[name].node_scores(graphs)) - mean) / spread
        scores += np.logaddexp(0, z) / len(scales)
    return scores


def as_given(graph: Graphs, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Put the values of one graph's nodes in the user's order, with 0 for atoms set aside."""
    size = to_molecule(graph.smiles[0]).GetNumAtoms() if graph.smiles[0] else len(graph.labels)
    given = np.zeros(size)
    given[graph.source_nodes] = values
    return given


def edge_weights(
    graph: Graphs, encoders: dict[str, GraphEncoder]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each edge of one graph once, in the user's numbering, with its mean weight."""
    found = [encoder.edge_weights(graph) for encoder in encoders.values()]
    offered = [weights for weights in found if weights is not None]
    ends = graph.source_nodes[graph.edge_index]
    once = ends[0] < ends[1]
    return ends[:, once], np.array(offered or [np.ones(len(once))], np.float64)[:, once].mean(0)


def with_substructures(families: list[Family], pool: Graphs, bank: Graphs) -> list[Family]:
    """Give each family of molecules the part that most members share, unless it is commonplace."""
    if not families or not bank.smiles[0]:
        return families
    # A bank is in the order of its hashes, so its first molecules are a fair sample.
    sample = list(map(to_molecule, bank.smiles[:_SAMPLE]))

    def telling(family: Family) -> str:
        typical = int(np.searchsorted(family.members, family.typical))
        smiles = shared_substructure(pool[family.members], typical)
        part = Chem.MolFromSmiles(smiles)
        share = np.mean([known.HasSubstructMatch(part) for known in sample])
        return smiles if share <= _COMMONPLACE + 2 * family.n_known / len(bank) else ""

    return [family._replace(substructure=telling(family)) for family in families]
