import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from hyperood.manifolds import Euclidean, PoincareBall, Sphere, cdist, from_half_space, to_manifold
from hyperood.neighbors.sparse import KeyTable, SparseIndex, sketch

MANIFOLDS = [PoincareBall(c=1.0), PoincareBall(c=0.01), Euclidean(), Sphere()]


def counts(seed, rows):
    """Columns from nearly always to nearly never filled, so both kinds of posting are used."""
    rng = np.random.default_rng(seed)
    dense = rng.poisson(np.geomspace(3, 0.02, 30), (rows, 30)).astype(np.float32)
    dense[:, 0] += 1
    return dense


def lift(dense, manifold):
    x = torch.tensor(dense).double()
    if isinstance(manifold, PoincareBall):
        return from_half_space(x, x.norm(dim=1), manifold)
    return to_manifold(x / 2, manifold)


@pytest.mark.parametrize("manifold", MANIFOLDS)
@settings(derandomize=True, max_examples=10, deadline=None)
@given(seed=st.integers(0, 999), k=st.integers(1, 5))
def test_sparse_distances_are_those_of_the_lifted_points(manifold, seed, k):
    bank, x = counts(seed, 40), counts(seed + 1, 7)
    bank[:, -3:] = 0  # columns that only queries have
    index, exact = (
        SparseIndex(csr_array(bank), manifold),
        cdist(lift(x, manifold), lift(bank, manifold), manifold),
    )
    torch.testing.assert_close(index.cdist(csr_array(x)), exact)
    distances, rows = index.query(csr_array(x), k)
    torch.testing.assert_close(distances, exact.sort().values[:, :k])
    torch.testing.assert_close(distances, exact.gather(1, rows))


@pytest.mark.parametrize("manifold", MANIFOLDS)
def test_a_sketch_keeps_distances_roughly(manifold):
    x = csr_array(counts(0, 50))
    points, exact = sketch(x, manifold), SparseIndex(x, manifold).cdist(x)
    assert (cdist(points, points, manifold) - exact).abs().mean() < 0.1 * exact.mean()


def test_an_empty_row_is_far_but_finite():
    index = SparseIndex(csr_array(counts(0, 5)), PoincareBall(c=1.0))
    assert 10 < index.query(csr_array((1, 30)))[0].item() < 100


def test_key_table_finds_present_and_absent_keys():
    keys = np.array([5, -3, 2**62, 0])
    assert KeyTable(keys).find(np.array([0, 7, 2**62, -3])).tolist() == [3, -1, 2, 1]
    assert KeyTable(keys[:0]).find(keys).tolist() == [-1] * 4
