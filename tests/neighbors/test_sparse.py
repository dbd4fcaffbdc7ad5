from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, vstack

from hyperood.manifolds import Euclidean, PoincareBall, Sphere, cdist, from_half_space, to_manifold
from hyperood.neighbors import pruning, sparse
from hyperood.neighbors.keys import KeyTable
from hyperood.neighbors.sparse import SparseIndex, sketch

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


def test_numbering_gives_each_distinct_key_one_position():
    keys = np.random.default_rng(0).integers(-3000, 3000, 20_000) << 40
    table, positions = KeyTable.numbering(keys)
    assert len(table.keys) == len(set(keys)) and (table.keys[positions] == keys).all()
    assert (table.find(keys) == positions).all()


def parts(seed, rows):
    """Sets of weighted parts, with copies, an empty row, and a few faded values."""
    rng, shares = np.random.default_rng(seed), np.geomspace(0.9, 0.002, 700)
    present = rng.random((rows, 700)) < shares * rng.random((rows, 1))
    values = (
        present * np.sqrt(1 - np.log(shares)) * rng.choice([1, 0.5], present.shape, p=[0.98, 0.02])
    )
    values[1::7], values[2] = values[0], 0
    return csr_array(values.astype(np.float32))


@pytest.mark.parametrize("manifold", MANIFOLDS[1:])
@settings(derandomize=True, max_examples=6, deadline=None)
@given(seed=st.integers(0, 999), k=st.integers(1, 5), small=st.sampled_from([0, 500]))
def test_ruling_rows_out_changes_no_neighbour(manifold, seed, k, small):
    bank = parts(seed, 500)
    queries = vstack([parts(seed + 1, 30), bank[:5], -bank[5:7]], "csr")
    expected = SparseIndex(bank, manifold).query(queries, k)
    with patch.object(sparse, "_FEWEST_PRUNED", 0), patch.object(pruning, "SMALL_BANK", small):
        index = SparseIndex(bank, manifold)
    distances, rows = index.query(queries, k)
    assert "_postings" not in vars(index)
    torch.testing.assert_close(distances, expected[0], atol=1e-6, rtol=1e-9)
    assert rows[30].tolist() == expected[1][30].tolist()  # of copies, the first ones


def test_threads_change_no_result(monkeypatch):
    index, queries = SparseIndex(parts(0, 100), Euclidean()), parts(1, 600)
    expected = index.query(queries, 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    torch.testing.assert_close(index.query(queries, 2), expected, atol=0, rtol=0)
