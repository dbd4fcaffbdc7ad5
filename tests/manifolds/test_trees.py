import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from hyperood.manifolds import (
    Lorentz,
    PoincareBall,
    Sphere,
    cdist,
    delta_hyperbolicity,
    distance,
    embed_tree,
)

BALL = PoincareBall(c=1.0)
TERNARY = [-1] + [node // 3 for node in range(120)]
trees = st.lists(st.floats(0, 0.999), min_size=3, max_size=30).map(
    lambda picks: [-1] + [int(pick * node) for node, pick in enumerate(picks, 1)]
)
quickly = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def hops(parents):
    n = len(parents)
    edges = coo_array((np.ones(n - 1), (np.arange(1, n), parents[1:])), (n, n))
    return torch.from_numpy(shortest_path(edges.tocsr(), directed=False))


@quickly
@given(trees, st.integers(2, 6), st.sampled_from([PoincareBall(c=0.25), Lorentz(c=0.25)]))
def test_edges_have_one_length_and_no_nodes_meet(parents, dim, manifold):
    points = embed_tree(parents, dim, manifold, reach=8, dtype=torch.float64)
    edge = 16 / hops(parents)[0].max()
    lengths = distance(points[1:], points[parents[1:]], manifold)
    torch.testing.assert_close(lengths, edge.expand_as(lengths))
    assert cdist(points, points, manifold).fill_diagonal_(1).min() > 1e-3


@pytest.mark.parametrize("dim", [2, 3, 16])
def test_long_edges_keep_the_trees_distances(dim):
    points = embed_tree(TERNARY, dim, BALL, reach=24, dtype=torch.float64)
    assert (cdist(points, points, BALL) / 6 / hops(TERNARY)).nan_to_num(1).min() > 0.88


def test_many_roots_spread_evenly_round_the_origin():
    points = embed_tree([-1] * 12, 3, BALL, reach=1)
    torch.testing.assert_close(BALL.dist0(points), torch.ones(12))
    assert cdist(*[torch.nn.functional.normalize(points)] * 2, Sphere()).sort()[0][:, 1].min() > 1


@quickly
@given(trees)
def test_a_tree_has_no_delta(parents):
    assert delta_hyperbolicity(hops(parents), precomputed=True) == (0, 0, None)


def test_delta_is_the_four_point_condition():
    x = torch.randn(4, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    d = torch.cdist(x, x)
    sums = sorted(d[0, a] + d[b, c] for a, b, c in itertools.permutations((1, 2, 3)) if b < c)
    found = delta_hyperbolicity(x)
    assert found.delta == pytest.approx((sums[2] - sums[1]) / 2)
    assert found.relative == pytest.approx(2 * found.delta / d.max())


def test_delta_tells_a_hierarchy_from_noise():
    rng = np.random.default_rng(0)
    noise, branching = rng.normal(size=(2, len(TERNARY), 300))
    for node, parent in list(enumerate(TERNARY))[1:]:
        branching[node] += branching[parent]
    line = np.outer(rng.normal(size=100), noise[0]) + noise[:100] / 100
    assert delta_hyperbolicity(line).relative < 0.02
    found = delta_hyperbolicity(noise)
    assert found.relative == pytest.approx(found.gaussian, abs=0.15)
    found = delta_hyperbolicity(branching)
    assert found.relative < 0.75 * found.gaussian
    assert delta_hyperbolicity(embed_tree(TERNARY, 8, BALL, reach=12), BALL).relative < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: embed_tree([-1, 2, 1], 2, BALL), "cycle: node 1"),
        (lambda: embed_tree([-1, 5], 2, BALL), "parent 5"),
        (lambda: embed_tree([-1, 0], 2, BALL, reach=13), "at most 12"),
        (lambda: embed_tree([-1, 0], 2, Sphere()), "needs a PoincareBall"),
        (lambda: embed_tree([-1] * 5001, 3, BALL), "at most 5,000"),
        (lambda: delta_hyperbolicity(torch.eye(3)), "at least 4"),
        (lambda: delta_hyperbolicity(torch.ones(5, 4), precomputed=True), "symmetric"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
