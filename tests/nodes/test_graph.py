from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal

from hyperood.nodes import FeatureMap, Labels, NodeGraph, features

PATH = [[0, 1], [1, 2]]


def graph(x=None, edges=PATH, **others):
    return NodeGraph.from_data(SimpleNamespace(x=x, edge_index=edges, **others))


def test_edges_become_simple_and_undirected_with_one_loop_a_node():
    edges = graph(edges=[[0, 0, 1, 2, 2], [1, 1, 0, 1, 2]], num_nodes=4).adjacency
    assert edges.edge_ptr.tolist() == [0, 2, 5, 7, 8]
    assert edges.neighbors.tolist() == [0, 1, 0, 1, 2, 1, 2, 3]


def test_diffusion_averages_and_leaves_an_isolated_node_alone():
    pair = graph(edges=[[0], [1]], num_nodes=3)
    assert_allclose(pair.diffuse(torch.tensor([1.0, 0, 7]), 0.2), [0.6, 0.4, 7], rtol=1e-6)


@pytest.mark.parametrize("x", [np.eye(3), np.arange(9.0).reshape(3, 3)])
def test_storage_does_not_change_the_graph(x):
    forms = x, torch.tensor(x), torch.tensor(x).to_sparse(), sp.coo_matrix(x), np.asfortranarray(x)
    assert len({graph(form).fingerprint for form in forms}) == 1
    assert graph(x[::-1]).fingerprint != graph(x).fingerprint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [[1, 2], [3, np.nan], [0, 1]]}, "Row 1 of x holds nan in column 1"),
        ({"x": sp.csr_array([[0, 0], [0, 0], [1e300, 0]])}, "Row 2 of x holds inf"),
        ({"x": np.eye(2)}, r"Edge 1 joins \[1, 2\]"),
        ({"edges": [[0], [-1]]}, "Edge 0"),
        ({"edges": [[0, 1], [1, 2], [2, 0]]}, r"shape \(2, E\)"),
        ({"edges": [[0], [10**12]]}, "1 to 20,000,000 nodes"),
        ({"edges": None}, "one PyG Data"),
    ],
)
def test_a_bad_graph_is_refused_by_row(arguments, message):
    with pytest.raises(ValueError, match=message):
        graph(**arguments)


def test_one_sparse_column_in_large_units_does_not_drown_the_others():
    x = np.eye(4)
    x[:, 3] = [1e6, 0, 0, 0]
    assert FeatureMap.fit(graph(x)).transform(graph(x))[0, 0] > 0.3


def test_measurements_do_not_depend_on_their_units():
    x = np.random.default_rng(0).normal(size=(3, 2))
    first, second = (FeatureMap.fit(g).directions(g) for g in (graph(x), graph(x * [1e4, 1] + 5)))
    assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("x", [None, np.ones((3, 2)), np.zeros((3, 2)), np.zeros((3, 0))])
def test_without_varying_features_the_map_knows_only_its_own_graph(x):
    fitted = FeatureMap.fit(graph(x))
    assert_allclose(fitted.directions(graph(x)).norm(dim=1), 1, rtol=1e-5)
    with pytest.raises(ValueError, match="without node features"):
        fitted.transform(graph(x, [[0, 0], [1, 2]]))


def test_wide_features_are_hashed_and_keep_their_angles(monkeypatch):
    wide = graph(sp.csr_array(np.random.default_rng(0).random((3, 4000)) < 0.2))
    exact = FeatureMap.fit(wide).transform(wide)
    monkeypatch.setattr(features, "_WIDTHS", (256, 1024))
    hashed = FeatureMap.fit(wide).transform(wide)
    assert hashed.shape == (3, 1024)
    assert_allclose((hashed @ hashed.T).toarray(), (exact @ exact.T).toarray(), atol=0.1)


def labels(y, train, validation=None, calibration=0.5):
    data = SimpleNamespace(y=np.array(y), train_mask=train, val_mask=validation)
    return Labels.from_data(data, len(y), calibration, seed=0)


def test_calibration_comes_from_the_validation_nodes_and_every_class_trains():
    found = labels([3, 3, 8, 3, 3, 3, 3, 5], [1, 1] + [0] * 6, [0, 1, 1, 1, 1, 1, 1, 0])
    assert_array_equal(found.classes, [3, 8])
    assert sorted(found.train) == [0, 1, 2]
    assert sorted([*found.validation, *found.calibration]) == [3, 4, 5, 6]
    assert len(found.calibration) == 2 and found.targets[7] == -1


def test_without_a_validation_mask_the_labels_are_cut_in_three():
    found = labels([0, 1] * 30 + [-1, np.nan], [True] * 62)
    assert [len(found.train), len(found.validation), len(found.calibration)] == [20, 20, 20]


@pytest.mark.parametrize("validation", [None, np.arange(40) >= 30])
def test_a_small_graph_holds_out_enough_nodes_to_flag(validation):
    found = labels(
        [0, 1] * 20, np.ones(40, bool) if validation is None else ~validation, validation
    )
    assert sorted([*found.train, *found.validation, *found.calibration]) == list(range(40))
    assert len(found.calibration) == 19
    assert validation is None or set(range(30, 40)) < set(found.calibration)


@pytest.mark.parametrize(
    ("y", "mask", "message"),
    [
        ([0, 1, 0], None, "No node is labelled"),
        ([0, -1, -1], [1, 1, 1], "Only one node"),
        ([0, 1.5, 0], [1, 1, 1], "Row 1 of y holds 1.5"),
        ([0, 1, 0], [0, 2], "one True or False for each of the 3"),
        ([0, 1, 0], np.ones((3, 10), bool), r"10 splits; pick one, as in .*train_mask\[:, 0\]"),
        (["a", "b", "a"], [1, 1, 1], "one class number"),
        (range(2001), [1] * 2001, "the limit is 2,000"),
    ],
)
def test_bad_labels_are_refused(y, mask, message):
    with pytest.raises(ValueError, match=message):
        labels(y, mask)
