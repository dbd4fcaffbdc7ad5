from types import SimpleNamespace

import pytest
import torch

from hyperood.manifolds import (
    Euclidean,
    NeighborIndex,
    PoincareBall,
    bounds,
    cdist,
    nearest,
    to_manifold,
)
from tests.manifolds.spaces import Space, in_spaces


def assert_exact(x, bank, manifold, k):
    distances, indices = nearest(x, bank, manifold, k)
    expected = manifold.dist(x.double()[:, None], bank.double()).sort(stable=True)
    torch.testing.assert_close(distances, expected.values[:, :k].to(x.dtype), rtol=1e-6, atol=0)
    assert indices.equal(expected.indices[:, :k])


def test_four_points_on_a_line():
    distances, indices = nearest([[2.5]], [[0.0], [2.0], [3.0], [9.0]], Euclidean(), k=3)
    assert distances.tolist() == [[0.5, 0.5, 2.5]]
    assert indices.tolist() == [[1, 2, 0]]


@in_spaces(examples=2)
def test_the_search_is_exact(space):
    bank = space.points(333, reach=5)
    assert_exact(torch.cat([bank[:3], space.points(5, reach=5)]), bank, space.manifold, 4)


@pytest.mark.parametrize(("size", "k"), [(1, 1), (17, 17), (4097, 3), (9000, 1), (4200, 4150)])
def test_any_bank_size_and_k(size, k):
    space = Space("poincare", dtype=torch.float32)
    assert_exact(space.points(5), space.points(size), space.manifold, k)


def test_ties_go_to_the_lower_index_across_tiles():
    space = Space("euclidean")
    assert_exact(space.normal(9, 3).round(), space.normal(9000, 3).round(), space.manifold, 7)


def test_a_sorted_bank():
    bank = torch.arange(9000.0)[:, None]
    assert_exact(torch.tensor([[8998.8], [-5.0], [4095.6]]), bank, Euclidean(), 5)


@pytest.mark.parametrize("gap", [1e2, 1e4, 1e9])
def test_clusters_too_tight_for_a_float32_product(gap):
    space = Space("euclidean")
    bank = space.normal(3000, 8) + gap * space.normal(3, 8).repeat(1000, 1)
    assert_exact(bank[:9] + 0.1, bank, space.manifold, 3)


@pytest.mark.parametrize(("queries", "bank"), [(1e-30, 1e-30), (1e30, 1e30), (1e9, 1), (0, 0)])
def test_magnitudes_whose_squares_leave_float32(queries, bank):
    space = Space("euclidean", dtype=torch.float32)
    assert_exact(space.points(4) * queries, space.points(300) * bank, space.manifold, 2)


def test_a_result_does_not_depend_on_the_other_queries():
    space = Space("poincare", dtype=torch.float32, dim=40)
    x, index = space.points(700, reach=3), NeighborIndex(space.points(5000), space.manifold)
    distances, indices = index.query(x, 3)
    for row in (0, 511, 699):
        alone = index.query(x[row : row + 1], 3)
        assert alone[0].equal(distances[row : row + 1])
        assert alone[1].equal(indices[row : row + 1])


def test_autocast_changes_nothing():
    space = Space("poincare", dtype=torch.float32, dim=64)
    m, x, bank = space.manifold, space.points(80), space.points(1000)
    with torch.autocast("cpu"):
        inside = nearest(x, bank, m, 3), nearest(x[:2], bank, m, 3), cdist(x, bank, m)
    outside = nearest(x, bank, m, 3), nearest(x[:2], bank, m, 3), cdist(x, bank, m)
    torch.testing.assert_close(inside, outside, rtol=0, atol=0)


def test_lowered_matmul_precision_changes_nothing():
    space = Space("euclidean", dtype=torch.float32)
    bank = space.points(2000).repeat(1, 22)
    matmul = torch.backends.mkldnn.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        assert_exact(bank[:40] * 1.01, bank, space.manifold, 3)
    finally:
        matmul.fp32_precision = before


def test_no_queries():
    bank = to_manifold(torch.ones(4, 2), PoincareBall(c=1.0))
    distances, indices = nearest(bank[:0], bank, PoincareBall(c=1.0), 2)
    assert distances.shape == indices.shape == (0, 2)


@pytest.mark.parametrize("operators", [{}, {"_linear_pointwise": lambda a, b, *rest: -a @ b.T}])
def test_the_search_survives_a_missing_or_changed_onednn_operator(monkeypatch, operators):
    space = Space("poincare", dtype=torch.float32, dim=32)
    x, bank = space.points(200), space.points(1000)
    expected = nearest(x, bank, space.manifold, 2)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    monkeypatch.setattr(bounds, "_has_onednn", bounds._has_onednn.__wrapped__)
    assert all(map(torch.equal, nearest(x, bank, space.manifold, 2), expected))
