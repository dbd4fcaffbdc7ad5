import geoopt
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from hyperood.cluster import Tree
from hyperood.cluster.tree import likeness
from hyperood.manifolds import Euclidean, Lorentz, PoincareBall, Sphere, cdist, to_manifold
from hyperood.neighbors import graph as graphs
from hyperood.neighbors.graph import neighbor_graph

quick = settings(derandomize=True, max_examples=25, deadline=None)
PRODUCT = geoopt.ProductManifold((PoincareBall(c=1.0), 2), (Euclidean(), 2))


def blobs(size, seed, count=3):
    rng, labels = np.random.default_rng(seed), np.arange(size) % count
    return rng.normal(size=(count, 4))[labels] / 2 + rng.normal(size=(size, 4)) / 100, labels


@quick
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=40),
    st.integers(1, 6),
)
def test_branches_nest_and_cover_every_point_even_among_copies(points, k):
    tree, size = Tree.of(np.array(points, float), Euclidean(), k), len(points)
    assert sorted(tree.order) == list(range(size)) and tree.sizes[tree.parents < 0].sum() == size
    for node in range(size, len(tree.sizes)):
        halves = [tree.members(child) for child in np.flatnonzero(tree.parents == node)]
        assert len(halves) == 2 and sorted(np.concatenate(halves)) == sorted(tree.members(node))
    assert tree.totals(np.arange(size)).tolist() == [
        tree.members(node).sum() for node in range(len(tree.sizes))
    ]


@quick
@given(st.integers(3, 30), st.integers(0, 99))
def test_it_is_average_linkage_on_the_likeness_of_neighbours(size, seed):
    points = torch.tensor(np.random.default_rng(seed).normal(size=(size, 3)))
    graph, alike = neighbor_graph(points, Euclidean(), size), np.zeros((size, size))
    np.put_along_axis(alike, graph.rows, likeness(graph.distances), 1)
    heights = linkage(1 - squareform(alike + alike.T) / 2, "average")[:, 2]
    np.testing.assert_allclose(np.sort(1 - Tree.of_graph(graph).bonds[size:]), heights, atol=1e-6)


@pytest.mark.parametrize("manifold", [PoincareBall(c=1.0), Lorentz(c=1.0), Sphere(), PRODUCT])
def test_clusters_are_branches_on_any_manifold(manifold):
    vectors, labels = blobs(60, 0)
    tree = Tree.of(to_manifold(vectors, manifold), manifold)
    branches = {tuple(sorted(tree.members(node))) for node in range(len(tree.sizes))}
    assert all(tuple(np.flatnonzero(labels == label)) in branches for label in range(3))


def test_cells_find_nearly_all_neighbours_of_a_large_set(monkeypatch):
    monkeypatch.setattr(graphs, "EXACT_SIZE", 200)
    monkeypatch.setattr(graphs, "_CELL_SIZE", 60)
    points = torch.tensor(np.random.default_rng(0).normal(size=(1500, 3)))
    distances, rows = neighbor_graph(points, Euclidean(), 8)
    apart = cdist(points, points, Euclidean()).fill_diagonal_(np.inf).numpy()
    np.testing.assert_allclose(distances, np.take_along_axis(apart, rows, 1), rtol=1e-5)
    assert all(len(set(row)) == 8 for row in rows) and (np.diff(distances) >= 0).all()
    assert (distances <= np.sort(apart)[:, 7:8] * 1.0001).mean() > 0.97
