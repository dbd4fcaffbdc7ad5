import shutil

import numpy as np

from benchmarks.graphs.datasets import load_set
from benchmarks.graphs.protocols import anomaly_split, pair_sets, pair_split


def test_a_pair_holds_out_a_tenth_and_drops_labels(root):
    train, pool, truth = pair_split(root, "BZR+COX2", 0, first=True)
    assert sorted([*train.sizes, *pool.sizes[~truth]]) == list(range(3, 43))
    assert len(train) == 36
    assert sorted(pool.sizes[truth]) == [50, 51, 52, 53]
    assert train.labels.size == pool.labels.size == pool.attributes.size == 0


def test_pools_share_their_training_set(root):
    first, rare = (pair_split(root, "BZR+COX2", 1, **o) for o in ({"first": True}, {"share": 0.05}))
    assert first.train.sizes.tolist() == rare.train.sizes.tolist()
    assert rare.truth.sum() == 2
    assert first.truth.tolist() != sorted(first.truth)


def test_swapping_drops_ood_graphs_that_are_also_familiar(root):
    known, novel = pair_sets(root, "BZR+COX2", swapped=True)
    assert len(known) == 35
    assert novel.sizes.tolist() == list(range(8, 43))


def test_folds_test_each_graph_once_with_the_lowest_class_as_the_anomaly(root):
    splits = [anomaly_split(root, "BZR", fold) for fold in range(5)]
    assert sorted(np.concatenate([split.pool.sizes for split in splits])) == list(range(3, 43))
    for train, pool, truth in splits:
        assert truth.tolist() == (pool.sizes < 13).tolist()
        assert set(train.sizes) == set(range(13, 43)) - set(pool.sizes)
        assert train.labels.shape[1] == 1


def test_tox21_trains_on_inactive_graphs(root):
    train, pool, truth = anomaly_split(root, "Tox21_HSE", 0)
    assert train.sizes.tolist() == list(range(13, 43))
    assert sorted(pool.sizes[truth]) == [50, 51]


def test_a_packed_set_needs_no_raw_files(root, tmp_path):
    graphs, _ = load_set(root, "esol")
    (packed,) = root.glob("packed-*")
    shutil.copytree(packed, tmp_path / packed.name)
    again, _ = load_set(tmp_path, "esol")
    assert len(again) == 30
    assert again.smiles.tolist() == graphs.smiles.tolist()
    np.testing.assert_array_equal(again.structure, graphs.structure)
