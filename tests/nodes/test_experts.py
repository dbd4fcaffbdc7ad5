from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score

from hyperood.nodes import NodeGraph
from hyperood.nodes import groups as grouping
from hyperood.nodes.experts import Expert, Panel
from hyperood.nodes.groups import group_points
from hyperood.nodes.reach import NEIGHBORS, OWN


def panel(width, y, noise=1.0):
    rng, size = np.random.default_rng(0), len(y)
    x = torch.from_numpy(np.eye(width)[y] + noise * rng.normal(size=(size, width))).float()
    graph = NodeGraph.from_data(SimpleNamespace(x=x, edge_index=rng.integers(size, size=(2, 99))))
    return Panel(x, graph, np.arange(size), y, n_train=size - 10)


@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("expert", [Expert(NEIGHBORS, NEIGHBORS), Expert(OWN, NEIGHBORS)])
def test_held_out_and_final_outputs_are_those_of_a_plain_ridge_regression(width, expert):
    y = np.arange(60) % 3
    found = panel(width, y)
    learns, reads = (found.graph.diffuse(found.points, *reach).numpy() for reach in expert)
    unit = np.square(learns[:50]).sum(1).mean()

    def expected(rows):
        fits = [
            Ridge(p * unit, fit_intercept=False).fit(learns[rows], np.eye(3)[y[rows]])
            for p in (1, 4)
        ]
        return 2 * fits[0].predict(reads) + 3 * fits[1].predict(reads)

    fold = found.folds[0]
    held_out = np.tensordot([2, 3], found._held_out(expert), 1)[: len(fold)]
    assert_allclose(held_out, expected(np.delete(np.arange(50), fold))[fold], atol=1e-4)
    mix = SimpleNamespace(weights={expert: np.array([2.0, 3.0])}, bias=np.zeros(3))
    for everything, count in ((False, 50), (True, 60)):
        support = found.classifier(mix, everything).support(found.points, found.graph)
        assert_allclose(support, expected(np.arange(count)), atol=1e-4)


def test_an_expert_that_knows_nothing_gains_nothing():
    found = panel(200, np.arange(200) % 2, noise=0.2)
    chance, alone = found.mix([]).loss, found.mix([Expert(OWN, OWN)]).loss
    assert chance == pytest.approx(190 * np.log(2), abs=0.01) and alone < chance / 4
    assert found.mix([Expert(OWN, NEIGHBORS)]).loss > chance - 2


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.integers(15, 60), min_size=1, max_size=5), st.sampled_from([0.0, 1.0]))
def test_distinct_clusters_are_found_and_numbered_by_size(sizes, shared):
    truth, rng = np.repeat(np.arange(len(sizes)), sizes), np.random.default_rng(0)
    points = np.eye(50)[truth] + shared * np.eye(50)[-1] + rng.normal(0, 0.04, (len(truth), 50))
    groups = group_points(torch.from_numpy(points).float(), None, 0)
    assert adjusted_rand_score(truth, groups) == 1
    assert np.bincount(groups).tolist() == sorted(sizes, reverse=True)


def test_one_poor_fit_beyond_the_most_groups_is_no_elbow(monkeypatch):
    kmeans, gains = grouping._kmeans, [226, 94, 80, 45, 40, 23, 46, 30, 29, 22, 29, 7, 25, 20]

    def poor_at_the_end(points, count, seed):
        fit = kmeans(points, count, seed)
        fit.inertia_ = 1122 - sum(gains[: count - 1])
        return fit

    monkeypatch.setattr(grouping, "_kmeans", poor_at_the_end)
    cloud = torch.from_numpy(np.random.default_rng(0).normal(size=(400, 4)) + 3).float()
    assert not group_points(cloud, None, 0).any()


@pytest.mark.parametrize("size", [1, 2, 30])
def test_identical_points_are_one_group(size):
    assert not group_points(torch.ones(size, 3), None, 0).any()
    assert not group_points(torch.zeros(size, 3), None, 0).any()
