from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from hyperood import GraphDetector, demo_molecules, load, score_chunks
from hyperood.batch.feeding import parse_whole
from hyperood.batch.screening import screen_records
from hyperood.data import Records
from hyperood.detectors.reasons import BY_COMPANY, NO_REASON

TRAIN = ["O=c1cccc(Cc2ccccc2)[nH]1", *demo_molecules(train=300, test=1).train]
TAUTOMER = "Oc1cccc(Cc2ccccc2)n1"


@pytest.fixture(scope="module")
def detector():
    return GraphDetector().fit(Records.of(TRAIN, ids=["same id"] * len(TRAIN)))


def test_columns_name_the_neighbour_the_reason_and_what_was_dropped(detector):
    items = [
        f"{TAUTOMER}.Cl",
        f"{TRAIN[5]}.N.N.Cl[Pt]Cl",
        f"{TRAIN[5]}.ClCCSCCCl",
        "C(C",
        "C#CC#CC#CC#CC#CC#CC#CC#CC#CC#C",
    ]
    (table,) = score_chunks(detector, items)
    assert table["known"].tolist() == [1, 0, 0, None, 0]
    assert table["nearest_smiles"][:4].tolist() == [TRAIN[0], TRAIN[5], TRAIN[5], ""]
    assert table["similarity"][0] == 1 > table["similarity"][1] > table["similarity"][2] > 0.6
    assert np.isnan(table["similarity"][3]) and table["similarity"][4] < 0.05
    assert table["dropped"].tolist() == ["Cl", "N.[Cl]", "", "", ""]
    assert [bool(reason) for reason in table["reason"]] == (table["ood"].filled(0) == 1).tolist()
    assert table["reason"][1].startswith(
        "Contains platinum (Pt), which no known molecule has. In 2"
    )
    assert "with neighbours unlike those in any known molecule" in table["reason"][4]


def test_a_known_drug_does_not_hide_a_strange_partner(detector, tmp_path):
    partner = "CC(C)OP(C)(=O)F"
    mixtures = [f"{drug}.{partner}" for drug in TRAIN[:20]]
    scores = detector.decision_function(mixtures)
    assert detector.predict(mixtures).all()
    assert scores.min() >= detector.decision_function([partner])[0] * (1 - 1e-6)
    assert detector.explain(mixtures[0]).score == pytest.approx(scores[0])
    detector.save(tmp_path / "model")
    assert load(tmp_path / "model").decision_function(mixtures) == pytest.approx(scores)


def test_training_mixtures_calibrate_as_new_ones_are_scored():
    partner = "CC(C)OP(C)(=O)F"
    mixtures = [f"{drug}.{partner}" for drug in TRAIN[:80]]
    some = GraphDetector().fit(mixtures[:40] + TRAIN[80:])
    assert some.judges_parts_ and some.predict(mixtures[40:]).mean() < 0.2
    assert some.decision_scores_[:40].min() >= some.decision_function([partner])[0] * (1 - 1e-6)
    assert not GraphDetector().fit(mixtures).judges_parts_


def test_other_graphs_get_a_reason_only():
    detector = GraphDetector().fit([nx.random_labeled_tree(20, seed=seed) for seed in range(40)])
    items = [nx.path_graph(90)]
    notes = detector.notes(items, detector.assess(items), [True])
    assert {k: v.tolist() for k, v in notes.items()} == {
        "reason": ["Large, at 90 nodes: nearly all known graphs have 20."]
    }


def test_the_tautomer_setting_is_stored_and_off_in_format_1(detector, tmp_path):
    GraphDetector(merge_tautomers=False).fit(TRAIN[:30]).save(tmp_path / "model")
    assert detector.assess([TAUTOMER]).known.all()
    assert load(tmp_path / "model").assess([TRAIN[0], TAUTOMER]).known.tolist() == [True, False]
    released = load(Path(__file__).parent / "released/1/molecules.hyperood")
    assert len(set(released.decision_function([TRAIN[0], TAUTOMER]))) == 2


def test_a_graph_of_usual_size_is_told_by_its_density_or_its_hub():
    rings = [nx.gnm_random_graph(20, 30 + seed % 10, seed=seed) for seed in range(40)]
    detector = GraphDetector().fit(rings)
    hub = nx.wheel_graph(20)
    assert "More links a node than all known graphs, at 19 on average." in (
        detector.explain(nx.complete_graph(20)).reasons
    )
    assert "A larger hub than all known graphs, with 19 links at its busiest node." in (
        detector.explain(hub).reasons
    )


def test_a_discovery_that_is_ordinary_alone_is_not_called_far_from_the_known():
    tails = [
        a + b + c for a in ("C", "N", "O", "FC") for b in ("C", "CC") for c in ("C", "CO", "N")
    ]
    series = [f"{tail}Cc1ccc2ncccc2c1" for tail in tails]
    detector = GraphDetector().fit([*TRAIN, *series[::6]])
    pool = detector.records([*demo_molecules(train=300, test=40).familiar, *series])
    table, summary, found = screen_records(detector, parse_whole(detector, pool, workers=1), 0.1)
    ordinary = found.flagged & (detector.p_values(pool.items) > 0.05)
    assert BY_COMPANY in table["reason"][ordinary] and NO_REASON not in table["reason"][ordinary]
    assert BY_COMPANY not in table["reason"][~ordinary]
    assert f"{ordinary.sum()} would pass alone" in " ".join(summary.sentences)
