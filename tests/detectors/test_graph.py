import pickle
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from sklearn.base import clone
from torch_geometric.data import Data

from hyperood import GraphDetector, demo_molecules, load
from hyperood.detectors.graph import FAST_ENCODERS
from hyperood.encoders import HGOODEncoder
from hyperood.scoring import CalibrationWarning
from hyperood.scoring.metrics import evaluate

TRAIN, FAMILIAR, NOVEL = demo_molecules(train=400, test=100)
ENCODERS = (HGOODEncoder(max_steps=10), *FAST_ENCODERS)


def same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-4, atol=1e-5)


def trees(count, first_seed=0):
    return [nx.random_labeled_tree(15 + i % 10, seed=first_seed + i) for i in range(count)]


@pytest.fixture(scope="module")
def detector():
    return GraphDetector(ENCODERS).fit(TRAIN)


@pytest.fixture(scope="module")
def tree_detector():
    return GraphDetector(ENCODERS).fit(trees(120))


def test_other_chemistry_is_found_alone_and_better_in_a_pool(detector):
    alone, found = detector.decision_function(FAMILIAR + NOVEL), detector.screen(FAMILIAR + NOVEL)
    aucs = [evaluate(scores[:100], scores[100:])["auroc"] for scores in (alone, found.scores)]
    assert 0.8 < aucs[0] <= aucs[1]
    assert found.flagged[100:].mean() > 0.5 and found.flagged[:100].mean() < 0.25
    flagged = GraphDetector().fit(TRAIN).screen(FAMILIAR + NOVEL).flagged
    assert flagged[100:].mean() > 0.75 and flagged[:100].mean() < 0.25


def test_a_score_is_the_same_alone_shuffled_and_among_outliers(detector):
    scores, order = detector.decision_function(FAMILIAR), np.random.default_rng(0).permutation(100)
    same(detector.decision_function(np.array(FAMILIAR)[order]), scores[order])
    same(detector.decision_function(NOVEL + FAMILIAR)[100:], scores)
    same([detector.decision_function([smiles])[0] for smiles in FAMILIAR[:10]], scores[:10])


def test_every_spelling_gets_the_same_score(detector):
    smiles = FAMILIAR + NOVEL[:30] + TRAIN[:100]
    molecules, scores = list(map(Chem.MolFromSmiles, smiles)), detector.decision_function(smiles)
    for spell in (
        lambda m: Chem.MolToRandomSmilesVect(m, 1, randomSeed=1, kekuleSmiles=True)[0],
        lambda m: Chem.MolFromMolBlock(Chem.MolToMolBlock(Chem.AddHs(m)), removeHs=False),
        lambda m: Chem.MolToSmiles(m) + ".Cl",
        lambda m: "Cc1ccc(cc1)S(=O)(=O)O." + Chem.MolToSmiles(m),
    ):
        same(detector.decision_function(list(map(spell, molecules))), scores)
    same(*detector.decision_function(["C[C@H](N)C(=O)O", "N[C@@H](C)C(=O)O"]))


def test_too_small_is_as_unfamiliar_as_too_large(detector):
    odd = ["C", "CCO", "C" * 60, "[Na+].[Cl-]", "N[Pt@SP1](N)(Cl)Cl"]
    assert detector.predict(odd).all()
    assert all(detector.predict([smiles]) for smiles in odd)


def test_an_unseen_element_is_evidence(detector):
    seen, unseen = detector.decision_function([f"{TRAIN[0]}{atom}" for atom in ("Cl", "[At]")])
    assert unseen > seen


def test_too_few_calibration_graphs_name_the_smallest_alpha():
    detector = GraphDetector().fit(TRAIN[:9])
    with pytest.warns(CalibrationWarning, match="smallest usable alpha is 0.1"):
        assert not detector.predict(["[Xe]"])
    assert detector.predict(["[Xe]"], alpha=0.1)


def test_a_repeated_familiar_molecule_is_no_discovery(detector):
    respelled = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(FAMILIAR[0]), 30, randomSeed=1)
    assert not detector.screen(FAMILIAR + list(respelled)).flagged.any()


def test_repeated_rows_do_not_inflate_false_alarms():
    once, often = (GraphDetector(FAST_ENCODERS).fit(TRAIN[:120] * n) for n in (1, 5))
    np.testing.assert_array_equal(often.p_values(FAMILIAR), once.p_values(FAMILIAR))
    assert often.predict(FAMILIAR, 0.1).mean() <= 0.15


def test_unreadable_items_keep_their_place(detector):
    smiles = [FAMILIAR[0], "C(C", "C" * 60, "C(C"]
    np.testing.assert_array_equal(detector.predict(smiles, on_error="keep"), [0, np.nan, 1, np.nan])
    found = detector.screen(smiles, on_error="keep")
    assert np.isnan(found.scores).tolist() == (found.errors != "").tolist() == [False, True] * 2
    assert np.isnan(detector.decision_function(["C(C"], on_error="keep")).all()
    assert detector.decision_function([]).shape == (0,)
    with pytest.raises(ValueError, match="record 2"):
        detector.decision_function(smiles)


def test_labels_and_groups_stay_with_their_rows_when_some_are_unreadable():
    smiles, classes = ["C(C", *TRAIN[:40]], ["lost", *["a", "b"] * 20]
    detector = GraphDetector(FAST_ENCODERS).fit(smiles, classes, range(41), on_error="keep")
    assert len(detector.atlas().centers[0]) == 2


def test_a_loaded_model_scores_screens_and_explains_as_before(detector, tmp_path):
    detector.save(tmp_path / "model")
    loaded = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    np.testing.assert_equal(vars(loaded.assess(NOVEL)), vars(detector.assess(NOVEL)))
    np.testing.assert_equal(vars(loaded.screen(NOVEL)), vars(detector.screen(NOVEL)))
    before, after = detector.explain(NOVEL[0]), loaded.explain(NOVEL[0])
    assert repr(after) == repr(before)
    np.testing.assert_array_equal(after.node_scores, before.node_scores)
    np.testing.assert_array_equal(after.edge_weights, before.edge_weights)
    assert repr(clone(loaded)) == repr(detector)


def test_another_process_gets_the_same_scores_without_importing_pyg(detector):
    script = """
import sys, hyperood
from hyperood.encoders import HGOODEncoder
train, familiar, _ = hyperood.demo_molecules(train=400, test=100)
detector = hyperood.GraphDetector((HGOODEncoder(max_steps=10), "counts", "moments")).fit(train)
print(*detector.decision_function(familiar))
assert "torch_geometric" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    same(np.array(printed.split(), float), detector.decision_function(FAMILIAR))


def test_an_explanation_uses_the_given_atom_numbers(detector):
    molecule = Chem.MolFromSmiles(f"Cl.{FAMILIAR[0]}[Se]C")
    explanation = detector.explain(molecule)
    assert explanation.node_scores[0] == 0
    assert molecule.GetAtomWithIdx(int(explanation.node_scores.argmax())).GetSymbol() == "Se"
    assert len(explanation.edge_weights) == molecule.GetNumBonds()
    assert all(molecule.GetBondBetweenAtoms(*ends) for ends in explanation.edge_index.T.tolist())
    found = detector.assess([molecule])
    assert (explanation.score, explanation.neighbors[0].id) == (found.scores[0], found.nearest[0])
    fine, coarse = explanation.prototype_path
    assert fine.size <= coarse.size and fine.graph.smiles[0] == TRAIN[int(fine.id) - 1]


def test_node_scores_find_a_planted_clique(tree_detector):
    graph = nx.disjoint_union(trees(1, 999)[0], nx.complete_graph(4))
    graph.add_edge(0, 15)
    scores = tree_detector.explain(graph).node_scores
    assert scores[15:].min() > scores[:15].max()


def test_graphs_without_edges_are_scored_alone_and_last(tree_detector):
    bare = [nx.empty_graph(1), nx.empty_graph(5)]
    alone = [tree_detector.decision_function([graph])[0] for graph in bare]
    same(tree_detector.decision_function(trees(3) + bare)[3:], alone)
    assert tree_detector.predict(bare).all()


def test_a_path_of_200000_nodes_is_scored_in_linear_memory(tree_detector):
    steps = torch.arange(199_999)
    path = Data(edge_index=torch.stack([steps, steps + 1]), num_nodes=200_000)
    tracemalloc.start()
    flagged = tree_detector.predict([path])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert flagged and peak < 200_000 * 4000


@pytest.mark.parametrize("one_hot", [False, True])
def test_attributes_alone_can_make_a_graph_unfamiliar(one_hot):
    def graphs(count, seed, strange):
        generator, edges = (
            torch.Generator().manual_seed(seed),
            torch.tensor([range(9), range(1, 10)]),
        )
        for _ in range(count):
            x = torch.randn(10, 3, generator=generator) + torch.tensor([0, 0, 3.0 * strange - 2])
            yield Data(x=torch.eye(3)[x.argmax(1)] if one_hot else x, edge_index=edges)

    detector = GraphDetector(FAST_ENCODERS).fit(graphs(150, 0, False))
    scores = [detector.decision_function(graphs(30, 1, strange)) for strange in (False, True)]
    assert evaluate(*scores)["auroc"] > 0.95


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda d: d.decision_function(["CCO"]), "fitted on graphs with 0 label.*are molecules"),
        (lambda d: d.predict([Data(x=torch.ones(2, 3))]), "0 attribute.*3 attribute"),
        (lambda d: d.screen([]), "pool is empty"),
        (lambda d: d.explain(trees(2)), "one graph"),
        (lambda d: clone(d).fit(trees(3)), "Too few"),
        (lambda d: clone(d).fit([]), "Too few"),
        (lambda d: clone(d).fit([Data(x=torch.ones(n, 5000)) for n in range(1, 9)]), "4,096"),
        (lambda d: GraphDetector(["wl"]).fit(trees(9)), "choose from hgood-d"),
        (lambda d: GraphDetector([torch.nn.ReLU()]).fit(trees(9)), "PyGEncoder"),
        (lambda d: GraphDetector([]).fit(trees(9)), "at least one encoder"),
    ],
)
def test_bad_input_names_its_cause(tree_detector, call, message):
    with pytest.raises(ValueError, match=message):
        call(tree_detector)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode", [float64_by_default, torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_torchs_global_modes_change_no_result(tree_detector, mode, tmp_path):
    pool = trees(20, 500)
    with mode():
        clone(tree_detector).fit(trees(120)).save(tmp_path / "model")
        loaded = load(tmp_path / "model")
        found = loaded.screen(pool).scores, loaded.explain(pool[0]).node_scores
    same(found[0], tree_detector.screen(pool).scores)
    same(found[1], tree_detector.explain(pool[0]).node_scores)
