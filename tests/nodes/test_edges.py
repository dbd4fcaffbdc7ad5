from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperood.nodes import NetworkInput, NodeGraph, read_network

STAR = [[0, 0, 3], [1, 2, 0]]
EDGE = st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0.0, 1e-9, 0.1, 1, 7, 1e9]))


def graph(edges=STAR, weights=None, **others):
    data = SimpleNamespace(edge_index=edges, edge_weight=weights, **{"num_nodes": 6} | others)
    return NodeGraph.from_data(data)


def listed(edges, unit=1.0):
    sources, targets, weights = zip(*edges, strict=True)
    return graph([sources, targets], np.multiply(weights, unit))


def steps(graph, toward="all"):
    return graph.diffuse(torch.eye(len(graph)), 0, 1, toward).numpy()


def test_a_step_follows_the_weights_and_may_stay_as_long_as_a_typical_edge():
    # Node 0 has the typical weight (1 + 9) / (1 + 3) and the degree 2.6; the others have degree 2.
    odds = np.array([2.5 / 2.6**0.5, 1 / 2**0.5, 3 / 2**0.5, 0, 0, 0])
    assert_allclose(steps(graph(weights=[1, 3, 0]))[0], odds / odds.sum(), rtol=1e-6)


def test_a_step_may_follow_the_direction_or_go_against_it():
    assert_allclose(steps(graph(), "targets")[0], [0, 0.5, 0.5, 0, 0, 0])
    assert_allclose(steps(graph(), "sources")[0], [0, 0, 0, 1, 0, 0])
    assert_allclose(steps(graph(), "neighbors")[0], [0, 1 / 3, 1 / 3, 1 / 3, 0, 0])
    assert not steps(graph(), "targets")[1].any()
    assert graph([[0, 1], [1, 0]], [2, 2]).outgoing is None


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(EDGE, min_size=1, max_size=12), st.sampled_from([1e-200, 3.0, 1e200]))
def test_units_order_and_edges_of_weight_zero_change_no_walk(edges, unit):
    plain, padded = listed(edges), listed([(4, 5, 0), *edges[::-1], (*edges[0][:2], 0)])
    assert padded.fingerprint == plain.fingerprint
    assert_allclose(steps(plain).sum(1), 1, rtol=1e-6)
    for toward in ("all", "neighbors", "sources", "targets"):
        assert_array_equal(steps(padded, toward), steps(plain, toward))
        assert_allclose(steps(listed(edges, unit), toward), steps(plain, toward), atol=1e-6)


def test_repeats_add_up_and_equal_weights_are_no_weights():
    added = listed([(0, 1, 1), (0, 1, 2), (1, 0, 3), (0, 2, 6)])
    assert added.fingerprint == listed([(0, 1, 1), (2, 0, 2)]).fingerprint
    assert graph([[0, 0, 0], [1, 1, 2]], [5, 5, 5]).weights is None


def test_a_light_edge_hardly_counts_in_the_network_or_in_a_cut_graph():
    light, without = graph(weights=[1, 1, 1e-9]), graph(weights=[1, 1, 0])
    inputs = [NetworkInput(each, np.ones((6, 1), "f")) for each in (light, without)]
    assert_allclose(inputs[0].weights[:4], [*inputs[1].weights[:3], 0], atol=1e-4)
    assert_allclose(steps(light.cut(np.array([3]))), steps(without), atol=1e-6)


def test_weights_are_found_under_the_name_that_pyg_gives_networkxs():
    assert graph(weight=[1, 2, 3]).fingerprint == graph(weights=[1, 2, 3]).fingerprint
    assert graph(weight=np.arange(6)).weights is None  # one for each node
    with pytest.raises(ValueError, match="no edge weights named 'cost'"):
        NodeGraph.from_data(SimpleNamespace(edge_index=STAR), weight="cost")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], r"Edge 1, which joins \[0, 2\], has the weight -2"),
        ([1, 1, np.nan], "Edge 2.*nan"),
        ([1, 1], "one number for each of the 3 edges"),
    ],
)
def test_a_bad_weight_is_refused_by_edge(weights, message):
    with pytest.raises(ValueError, match=message):
        graph(weights=weights)


@pytest.fixture
def network():
    network = nx.Graph([("b", "a", {"weight": 2}), ("a", "c", {"weight": 0.5})])
    network.add_node("d")
    for node, kind, age in zip("bacd", ["dog", "cat", None, "dog"], [4, 9, 2, 1], strict=True):
        network.nodes[node].update(kind=kind, age=age, y=age % 2)
    return network


def test_a_networkx_graph_keeps_its_order_and_its_classes_are_no_features(network):
    nx.set_node_attributes(network, dict(zip("bacd", [3, 4, 5, 3], strict=True)), "code")
    with pytest.warns(UserWarning, match="'code', which repeats the labels"):
        data = read_network(network, "kind")
    assert data.class_names == ["cat", "dog"]
    assert data.y.tolist() == [1, 0, -1, 1]
    assert data.feature_names == ["age"] and data.x.tolist() == [[4], [9], [2], [1]]
    found = NodeGraph.from_data(data)
    assert found.outgoing is None and found.weights.tolist() == [0, 1, 1, 0, 0.25, 0.25, 0, 0]
    assert NodeGraph.from_data(read_network(nx.DiGraph(network.edges))).outgoing is not None


def test_how_a_graph_is_drawn_is_no_feature(network):
    for place, fields in enumerate(network.nodes.values()):
        fields.update(x=1.5 * place, size=10.0, r=place, g=0, b=0)  # as Gephi writes them
    with pytest.warns(UserWarning, match="'size', 'x'], which say how the graph is drawn"):
        assert read_network(network, "kind").feature_names == ["age"]
    assert read_network(network, "kind", ["x", "size"]).x.shape == (4, 2)


def test_labels_may_be_a_mapping_of_numbers_and_features_a_vector(network):
    nx.set_node_attributes(network, torch.ones(3), "x")
    data = read_network(network, {"a": 7.0, "b": np.nan, "c": torch.tensor(3), "d": -1})
    assert data.y.tolist() == [-1, 7, 3, -1] and data.class_names is None
    assert data.x.shape == (4, 3)
    assert read_network(network, features=["age", "x"]).x[0].tolist() == [4, 1, 1, 1]


@pytest.mark.parametrize(
    ("change", "labels", "message"),
    [
        (lambda g: None, "Kind", "No node has the key 'Kind'; the keys there are age, kind"),
        (lambda g: None, {1: "cat"}, "names the node 1, which is not in the graph"),
        (lambda g: None, ["cat"] * 4, "a node key or a mapping"),
        (lambda g: None, {"a": 0.5}, "0.5 is not a class"),
        (lambda g: g.nodes["c"].pop("age"), "kind", "node 'c' has no value under .* 'age'"),
        (lambda g: g.nodes["c"].update(age="old"), "kind", "node 'c' has 'old'"),
        (lambda g: g.nodes["d"].update(age="old"), "kind", "node 'd' has 'old'"),
        (lambda g: g.add_edge("c", "d"), "kind", "from 'c' to 'd' has no weight"),
        (lambda g: g.add_edge("c", "d", weight=-1), "kind", "from 'c' to 'd' has the weight -1"),
    ],
)
def test_a_bad_networkx_graph_is_refused_by_name(network, change, labels, message):
    change(network)
    with pytest.raises(ValueError, match=message):
        read_network(network, labels)
