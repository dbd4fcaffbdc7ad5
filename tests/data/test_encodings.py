import networkx as nx
import numpy as np
import pytest

from hyperood.data import Graphs, encodings, pack
from hyperood.data.colors import graph_keys


def returns(graph):
    adjacency = nx.to_numpy_array(graph, weight=None)
    walk = adjacency / adjacency.sum(1, keepdims=True).clip(1)
    return np.stack([np.linalg.matrix_power(walk, k).diagonal() for k in range(1, 17)], 1)


@pytest.mark.parametrize("size, density", [(1, 0), (12, 0.3), (70, 0.04), (70, 0.5)])
def test_return_probabilities_are_the_diagonals_of_walk_powers(size, density):
    graph = nx.gnp_random_graph(size, density, seed=1)
    structure = pack([nx.path_graph(3), graph]).structure[3:]
    np.testing.assert_allclose(structure[:, :16], returns(graph), atol=1e-7)
    assert structure[:, 16:].argmax(1).tolist() == [min(degree, 15) for _, degree in graph.degree]


def test_the_linear_time_walks_of_huge_graphs_are_exact_on_trees(monkeypatch):
    monkeypatch.setattr(encodings, "EXACT_WORK", 100)
    tree = nx.random_labeled_tree(60, seed=0)
    structure = pack([nx.path_graph(3), tree]).structure[3:]
    np.testing.assert_allclose(structure[:, :16], returns(tree), atol=1e-7)


def test_keys_ignore_numbering_and_tell_apart_what_weisfeiler_lehman_confuses():
    decalin, renumbered, bicyclopentyl = "C1CCC2CCCCC2C1", "C12CCCCC1CCCC2", "C1CCC(C1)C1CCCC1"
    first, second, third = graph_keys(pack([decalin, renumbered, bicyclopentyl]))
    assert first == second != third


def test_keys_can_ignore_stereocentres():
    alanines = pack(["C[C@H](N)C(=O)O", "CC(N)C(=O)O"], standardize=False)
    assert len(set(graph_keys(alanines))) == 2


def test_selecting_chunking_and_joining_keep_every_graph():
    graphs = pack(["CCO", "C", "c1ccccc1", "C(C", "CCN"], on_error="keep")
    parts = list(graphs.chunks(5))
    assert len(parts) > 1
    np.testing.assert_array_equal(Graphs.concat(parts).edge_index, graphs.edge_index)
    assert graphs[[4, 0]].edge_index.tolist() == pack(["CCN", "CCO"]).edge_index.tolist()
    assert graphs.pool(np.ones((13, 1)))[:, 0].tolist() == [3, 1, 6, 0, 3]
