"""Whether `explain` finds what was planted in a familiar graph, and whether those nodes matter."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
from rdkit import Chem

from benchmarks.graphs.protocols import pair_split
from benchmarks.store import Results
from benchmarks.tables import mean_spread, table
from hyperood import HGOODD, GraphDetector
from hyperood.data import Graphs, to_molecule
from hyperood.scoring.metrics import evaluate

SEEDS, GRAPHS = 3, 40
GROUPS = ("S(F)(F)(F)(F)F", "B(O)O", "[Si](C)(C)C", "N=[N+]=[N-]")

# A planter returns the changed graph, and the number of its nodes that came before the new ones.
Planter = Callable[[Graphs, np.random.Generator], tuple[nx.Graph | Chem.Mol, int]]


def plant_house(graph: Graphs, rng: np.random.Generator) -> tuple[nx.Graph, int]:
    """Join a five-node house to a random node."""
    size = len(graph.labels)
    host = nx.empty_graph(size)
    host.add_edges_from(graph.edge_index.T.tolist())
    planted = nx.disjoint_union(host, nx.house_graph())
    planted.add_edge(int(rng.integers(size)), size)
    return planted, size


def plant_group(graph: Graphs, rng: np.random.Generator) -> tuple[Chem.Mol, int]:
    """Put one of `GROUPS` in place of a hydrogen of a random carbon."""
    host = Chem.RemoveHs(to_molecule(graph.smiles[0]))
    carbon = rng.choice(host.GetSubstructMatches(Chem.MolFromSmarts("[#6;h;!H0]")))[0]
    planted = Chem.RWMol(Chem.CombineMols(host, Chem.MolFromSmiles(rng.choice(GROUPS))))
    planted.AddBond(int(carbon), host.GetNumAtoms(), Chem.BondType.SINGLE)
    for index in (int(carbon), host.GetNumAtoms()):
        atom = planted.GetAtomWithIdx(index)
        atom.SetNoImplicit(False)
        atom.SetNumExplicitHs(0)
        atom.SetNumRadicalElectrons(0)
    Chem.SanitizeMol(planted)
    return planted.GetMol(), host.GetNumAtoms()


CASES: dict[str, tuple[str, Planter]] = {
    "A house in unlabelled AIDS graphs": ("AIDS+DHFR", plant_house),
    "A foreign group in Lipophilicity molecules": ("lipo+bace", plant_group),
}
DETECTORS = {"GraphDetector": GraphDetector, "HGOODD": HGOODD}


def without_nodes(graph: nx.Graph | Chem.Mol, removed: list[int]) -> nx.Graph | Chem.Mol:
    """Return a graph less some nodes. A molecule keeps its largest piece, filled with hydrogens."""
    if isinstance(graph, nx.Graph):
        return graph.subgraph(set(graph) - set(removed)).copy()
    rest = Chem.RWMol(graph)
    Chem.Kekulize(rest, clearAromaticFlags=True)
    for index in sorted(removed, reverse=True):
        for neighbor in rest.GetAtomWithIdx(index).GetNeighbors():
            neighbor.SetNoImplicit(False)
        rest.RemoveAtom(index)
    Chem.SanitizeMol(rest)
    return max(Chem.GetMolFrags(rest, asMols=True), key=Chem.Mol.GetNumAtoms)


def measure(root: Path, case: str, detector_name: str, seed: int) -> dict[str, float]:
    """Return means over held-out graphs. As many nodes are removed as were planted."""
    (pair, plant), rng = CASES[case], np.random.default_rng(seed)
    train, pool, truth = pair_split(root, pair, seed, standardize=True)
    detector = DETECTORS[detector_name](random_state=seed).fit(train)
    outcomes = []
    for row in np.flatnonzero(~truth)[:GRAPHS]:
        planted, size = plant(pool[row], rng)
        found = detector.explain(planted)
        nodes = found.graph.source_nodes
        scores, is_new = found.node_scores[nodes], nodes >= size
        orders = nodes[np.argsort(-scores)], rng.permutation(nodes)
        rests = [without_nodes(planted, order[: is_new.sum()].tolist()) for order in orders]
        auc = evaluate(scores[~is_new], scores[is_new])["auroc"]
        outcomes.append([auc, *(found.score - detector.decision_function(rests))])
    return dict(zip(("auc", "top", "random"), np.mean(outcomes, 0), strict=True))


def main() -> None:
    """Run what is not stored yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results, lines = parser.parse_args().data, Results("explanations"), []
    for case, name in product(CASES, DETECTORS):
        key = {"case": case, "detector": name}
        rows = [
            results.compute(key | {"seed": seed}, partial(measure, root, case, name, seed))
            for seed in range(SEEDS)
        ]
        cells = (mean_spread((row[what] for row in rows), 2) for what in ("auc", "top", "random"))
        lines.append([case, f"`{name}`", SEEDS, *cells])
    falls = ["Fall in score without the top nodes", "Without random nodes"]
    results.write_table(table(["Planted", "Detector", "Seeds", "Node AUC", *falls], lines, 2))


if __name__ == "__main__":
    main()
