import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Batch, Data

from benchmarks.nodes.datasets import accuracy, auroc, synthetic
from hyperood import LMN, NodeDetector, load
from hyperood.detectors import node
from hyperood.nodes import Labels
from hyperood.scoring import CalibrationWarning

DATA = synthetic(800, 8000, features=96, classes=5)
LABELLED = (DATA.train_mask | DATA.val_mask).numpy()
FAMILIAR = ~DATA.ood.numpy()


def changed(**values):
    return Data(**DATA.to_dict() | values)


def outputs(detector, data=DATA):
    found = [
        detector.decision_function(data),
        detector.p_values(data),
        *detector.class_proba(data).T,
    ]
    if isinstance(detector, NodeDetector):
        screening = detector.screen(data)
        found += [screening.scores, screening.p_values, screening.flagged]
    return np.array(found)


@pytest.fixture(
    scope="module", params=[NodeDetector(), LMN(epochs=24, layers=4)], ids=["node", "lmn"]
)
def fitted(request):
    return clone(request.param).fit(DATA)


def test_it_finds_new_classes_and_names_the_known_ones(fitted):
    assert auroc(DATA, fitted.decision_function(DATA)) > 75
    assert accuracy(DATA, fitted.class_proba(DATA)) > 85
    flags, classes = fitted.predict(DATA), fitted.classify(DATA)
    assert flags[FAMILIAR & ~LABELLED].mean() < 0.15 < flags[~FAMILIAR].mean()
    assert_array_equal(classes == -1, flags == 1)


def test_a_labelled_node_is_never_flagged_in_its_own_graph():
    detector, other = NodeDetector().fit(DATA), changed(x=DATA.x.roll(1, 0))
    low = detector.p_values(DATA) <= 0.2
    assert low[LABELLED].any()
    assert_array_equal(detector.predict(DATA, 0.2), low & ~LABELLED)
    assert_array_equal(detector.predict(other, 0.2), detector.p_values(other) <= 0.2)


def test_labels_outside_the_masks_change_nothing(fitted):
    y = torch.where(torch.from_numpy(LABELLED), DATA.y, 1000 - DATA.y.roll(1))
    state = torch.get_rng_state()
    assert_array_equal(outputs(clone(fitted).fit(changed(y=y)), changed(y=None)), outputs(fitted))
    assert torch.equal(state, torch.get_rng_state())


def test_calibration_labels_change_no_p_value(fitted):
    y, held = DATA.y.clone(), Labels.from_data(DATA, 800, 0.5, seed=0).calibration
    y[held] = (y[held] + 1) % 3
    other = clone(fitted).fit(changed(y=y))
    assert_array_equal(other.p_values(DATA), fitted.p_values(DATA))
    if isinstance(fitted, NodeDetector):
        assert_array_equal(other.screen(DATA).p_values, fitted.screen(DATA).p_values)


def test_a_saved_model_gives_the_same_results(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(outputs(loaded), outputs(fitted))
    assert loaded.info() == fitted.info() and loaded.get_params() == fitted.get_params()


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_torchs_global_modes_change_no_result(fitted, mode, tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        with mode():
            clone(fitted).fit(DATA).save(tmp_path / "model")
            found = outputs(load(tmp_path / "model"))
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(found, outputs(fitted))


def test_a_score_depends_only_on_the_nodes_own_component(fitted):
    both = Batch.from_data_list([changed(x=50 * DATA.x.flip(1)), DATA])
    assert_allclose(fitted.decision_function(both)[800:], fitted.decision_function(DATA), rtol=1e-4)


def test_loops_repeats_and_one_way_edges_change_nothing(fitted):
    one_way = DATA.edge_index[:, DATA.edge_index[0] < DATA.edge_index[1]]
    untidy = torch.cat([one_way, one_way[:, :50], torch.tensor([[3, 4], [3, 4]])], 1)
    assert_array_equal(outputs(fitted, changed(edge_index=untidy)), outputs(fitted))


def test_edges_of_weight_zero_change_nothing_and_light_ones_little(fitted):
    noise = torch.randint(800, (2, 30_000), generator=torch.Generator().manual_seed(0))
    real = torch.arange(DATA.num_edges + 30_000) < DATA.num_edges
    noisy = changed(edge_index=torch.cat([DATA.edge_index, noise], 1), edge_weight=3.0 * real)
    assert_array_equal(outputs(clone(fitted).fit(noisy), noisy), outputs(fitted))
    noisy.edge_weight += 1e-6
    assert_allclose(fitted.class_proba(noisy), fitted.class_proba(DATA), atol=1e-3)
    blind = clone(fitted).set_params(weight=None).fit(noisy)
    assert accuracy(DATA, blind.class_proba(noisy)) < accuracy(DATA, fitted.class_proba(noisy)) - 3


def test_a_networkx_graph_gives_the_results_of_its_tensors(fitted):
    data, graph = changed(train_mask=torch.from_numpy(LABELLED), val_mask=None), nx.Graph()
    data.edge_weight = data.edge_index.sum(0) % 5
    graph.add_nodes_from((f"n{node}", {"x": x}) for node, x in enumerate(data.x))
    edges = zip(*data.edge_index.tolist(), data.edge_weight.tolist(), strict=True)
    graph.add_weighted_edges_from((f"n{u}", f"n{v}", w) for u, v, w in edges)
    labels = {f"n{node}": "abc"[data.y[node]] for node in np.flatnonzero(LABELLED)}
    detector = clone(fitted).fit(graph, labels)
    assert_array_equal(outputs(detector, graph), outputs(clone(fitted).fit(data), data))
    assert detector.info()["classes"] == "a, b, c" and detector.info()["edge weights"] == "yes"
    with pytest.raises(ValueError, match="Say where the classes are"):
        detector.fit(graph)
    with pytest.raises(ValueError, match="for a NetworkX graph"):
        detector.fit(data, labels)


def test_flagged_nodes_are_grouped_by_their_new_classes(fitted):
    groups = fitted.group(DATA, ~FAMILIAR)
    assert (groups[FAMILIAR] == -1).all()
    assert adjusted_rand_score(DATA.y[~FAMILIAR], groups[~FAMILIAR]) > 0.8
    assert set(fitted.group(DATA, DATA.y == 4)) == {-1, 0}
    sizes = np.bincount(fitted.group(DATA, n_groups=5) + 1)[1:]
    assert len(sizes) == 5 and (np.diff(sizes) <= 0).all()
    assert sizes.sum() == fitted.predict(DATA).sum()
    assert (fitted.group(DATA, np.zeros(800)) == -1).all()
    with pytest.raises(ValueError, match="one True or False"):
        fitted.group(DATA, [3, 4])


def linked(partner, features=96, both_ways=True):
    """`synthetic`'s nodes, each with edges to random nodes of the class `partner(own class)`."""
    data, generator = synthetic(800, 8000, features, 5), torch.Generator().manual_seed(0)
    near, far = torch.randint(800, (2, 3000), generator=generator)
    edges = torch.stack([near, far - data.y[far] + partner(data.y[near], data.y[far]) % 5])
    data.edge_index = torch.cat([edges, edges.flip(0)], 1) if both_ways else edges
    return data


@pytest.mark.parametrize(
    ("partner", "both_ways", "said"),
    [
        (lambda near, far: near, False, "features and scores diffused"),
        (lambda near, far: far, False, "not used"),
        (lambda near, far: near + 1, True, "neighbours' features kept apart from a node's own"),
        (lambda near, far: 4 - near, True, "neighbours' features kept apart from a node's own"),
        (lambda near, far: near + 1, False, "kept apart from a node's own, with direction"),
    ],
    ids=["alike", "random", "unlike", "partly alike", "directed"],
)
def test_the_labels_choose_a_use_of_the_edges_that_is_as_good_as_any(partner, both_ways, said):
    data = linked(partner, both_ways=both_ways)
    detector = NodeDetector().fit(data)
    assert detector.info()["edges"].endswith(said)
    for edges in ("diffuse", "ignore"):
        other = NodeDetector(edges=edges).fit(data)
        for measure, method in ((auroc, "decision_function"), (accuracy, "class_proba")):
            ours, theirs = (measure(data, getattr(d, method)(data)) for d in (detector, other))
            assert ours > theirs - 1.5


def test_a_model_that_uses_direction_keeps_it_and_needs_it(tmp_path):
    data = linked(lambda near, far: near + 1, both_ways=False)
    detector = NodeDetector().fit(data)
    detector.save(tmp_path / "model")
    assert_array_equal(outputs(load(tmp_path / "model"), data), outputs(detector, data))
    with pytest.raises(ValueError, match="every edge goes both ways"):
        detector.predict(DATA)


def test_the_classifier_counts_also_in_a_graph_without_new_classes():
    data = linked(lambda near, far: near, features=300)
    assert NodeDetector().fit(data.subgraph(~data.ood)).support_weight_ > 0


def test_with_many_features_the_classifier_counts_and_calibration_labels_still_do_not():
    data = linked(lambda near, far: near + (near == far), features=300)
    detector = NodeDetector().fit(data)
    assert detector.support_weight_ > 0 and auroc(data, detector.decision_function(data)) > 95
    data.y = data.y.clone()
    data.y[detector.split_.calibration] = 0
    assert_array_equal(NodeDetector().fit(data).p_values(data), detector.p_values(data))


def test_one_class_can_also_refuse_the_edges():
    for partner, kind in ((lambda near, far: near, "diffuse"), (lambda near, far: far, "ignore")):
        data = linked(partner)
        data.x[:, :48] += (data.y == 0)[:, None] / 3
        data.train_mask, data.val_mask = data.train_mask & (data.y == 0), None
        assert NodeDetector().fit(data).edge_use_.kind == kind


def test_a_graph_without_edges_and_a_lone_node_are_scored(fitted):
    none = torch.zeros(2, 0, dtype=torch.int64)
    for data in (changed(edge_index=none), Data(DATA.x[:1], none)):
        assert np.isfinite(fitted.decision_function(data)).all()


def test_classes_keep_their_numbers_and_may_have_one_example(fitted):
    y = 10 * DATA.y + 5
    y[DATA.val_mask.nonzero()[0]] = 2
    detector = clone(fitted).fit(changed(y=y[:, None]))
    assert_array_equal(detector.classes_, [2, 5, 15, 25])
    assert {-1, 5, 15, 25} <= set(detector.classify(DATA))


def test_mistakes_are_named(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).class_proba(DATA)
    with pytest.raises(ValueError, match="needs 96 features a node, not 3"):
        fitted.decision_function(changed(x=DATA.x[:, :3]))
    with pytest.warns(CalibrationWarning, match="smallest usable alpha"):
        assert not fitted.predict(DATA, alpha=0.001).any()
    with pytest.raises(ValueError, match="without calibration"):
        clone(fitted).set_params(calibration=0).fit(DATA).p_values(DATA)


def test_a_failed_fit_leaves_no_half_fitted_model():
    detector = LMN(backbone="gat")
    with pytest.raises(ValueError, match="backbone must be"):
        detector.fit(DATA)
    with pytest.raises(NotFittedError):
        detector.decision_function(DATA)


@pytest.mark.parametrize("x", [None, (DATA.x > 1).to_sparse()], ids=["none", "sparse"])
def test_features_may_be_sparse_or_absent(x):
    data = changed(x=x, val_mask=None)
    assert auroc(data, NodeDetector().fit(data).screen(data).scores) > 85
    assert accuracy(data, LMN(layers=4).fit(data).class_proba(data)) > 70


def test_one_measurement_and_one_class_are_enough():
    data = changed(x=torch.where(DATA.ood, 3, 1) + DATA.x[:, 0] / 4, y=DATA.y * 0)
    detector = NodeDetector().fit(data)
    assert auroc(data, detector.decision_function(data)) > 95
    assert_array_equal(detector.class_proba(data), np.ones((800, 1)))
    with pytest.raises(ValueError, match="two classes"):
        LMN().fit(data)


def test_an_unknown_use_of_edges_is_refused():
    with pytest.raises(ValueError, match="edges must be one of auto, diffuse"):
        NodeDetector(edges="all").fit(DATA)


def test_two_labels_give_scores():
    data = changed(train_mask=torch.arange(800) < 2, val_mask=None)
    assert np.isfinite(NodeDetector().fit(data).decision_function(data)).all()


@pytest.mark.parametrize("references", [4096, 100])
def test_screen_flags_only_unlabelled_nodes_and_mostly_rightly(references, monkeypatch):
    monkeypatch.setattr(node, "MAX_BANK", references)
    found = NodeDetector().fit(DATA).screen(DATA, fdr=0.1)
    assert not found.flagged[LABELLED].any()
    assert FAMILIAR[found.flagged].mean() < 0.2 and found.flagged[~FAMILIAR].mean() > 0.7
    assert found.ood_share == pytest.approx((~FAMILIAR)[~LABELLED].mean(), abs=0.2)
    assert found.ids[0] == "0" and LABELLED[found.nearest.astype(int)].all()


def test_a_densely_labelled_graph_does_not_make_a_new_one_look_unfamiliar(fitted):
    data, first = synthetic(1600, 32_000, features=128, classes=5), torch.arange(1600) < 800
    old, new = data.subgraph(first), data.subgraph(~first)
    old.val_mask, old.train_mask = None, ~old.ood
    detector, familiar = clone(fitted).fit(old), ~new.ood.numpy()
    assert detector.predict(new)[familiar].mean() < 0.1
    if isinstance(detector, NodeDetector):
        found = detector.screen(new)
        assert auroc(new, found.scores) > 95
        assert found.flagged.any() and familiar[found.flagged].mean() < 0.15
