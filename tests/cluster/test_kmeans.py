import pickle
from itertools import pairwise

import pytest
import sklearn.cluster
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from hyperood.cluster import KMeans
from hyperood.manifolds import (
    Euclidean,
    ManifoldParameter,
    PoincareBall,
    cdist,
    midpoint,
    squared_chord,
    to_manifold,
)
from tests.manifolds.spaces import KINDS, Space, in_spaces

# isort: split
import geoopt

BALL = PoincareBall(c=1.0)
LINE = torch.tensor([[0.0], [1.0], [10.0], [12.0]])


def test_four_points_on_a_line():
    fit = KMeans(2, manifold=Euclidean(), init=LINE[:2]).fit(LINE)
    assert isinstance(fit.cluster_centers_, ManifoldParameter)
    assert fit.cluster_centers_.tolist() == [[0.5], [11.0]]
    assert fit.labels_.tolist() == [0, 0, 1, 1]
    assert fit.inertia_ == 2.5
    assert fit.transform([[1.5]]).tolist() == [[1.0, 9.5]]
    assert fit.predict([[7.0], [-3.0]]).tolist() == [1, 0]


@in_spaces(examples=2)
def test_the_objective_never_rises(space):
    m, x, weights = space.manifold, space.points(60, reach=3), space.normal(60).abs()
    objectives = []
    for steps in (1, 2, 3, 5):
        fit = KMeans(5, manifold=m, init=x[:5], max_iter=steps, tol=0).fit(x, None, weights)
        objectives.append(float(squared_chord(fit.transform(x.double()), m).amin(1) @ weights))
        assert fit.inertia_ == pytest.approx(objectives[-1], rel=1e-9)
    assert all(later <= earlier * (1 + 1e-9) for earlier, later in pairwise(objectives))


@pytest.mark.parametrize(
    ("manifold", "scale"),
    [
        *((Space(kind).manifold, 1) for kind in KINDS),
        (BALL, 9),
        (Euclidean(), 1e-25),
        (Euclidean(), 1e25),
        (geoopt.ProductManifold((BALL, 2), (Euclidean(), 1)), 1),
    ],
)
def test_a_converged_fit_is_a_fixed_point(manifold, scale):
    x = to_manifold(Space("euclidean").vectors(80) * scale, manifold)
    fit = KMeans(4, manifold=manifold, tol=0).fit(x)
    assert fit.n_iter_ < fit.max_iter
    assert fit.labels_.equal(fit.predict(x))
    centers = midpoint(x, manifold, segments=fit.labels_)
    assert cdist(centers, fit.cluster_centers_, manifold).diagonal().max() < 1e-6 * scale


def test_flat_space_matches_scikit_learn_across_blocks():
    x = 1000 + Space("euclidean").normal(5000, 40)
    ours = KMeans(300, manifold=Euclidean(), init=x[:300], max_iter=4, tol=0).fit(x)
    theirs = sklearn.cluster.KMeans(300, init=x[:300].numpy(), max_iter=4, tol=0).fit(x.numpy())
    assert ours.labels_.tolist() == theirs.labels_.tolist()
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_weights_act_as_repeats():
    x, counts = Space("poincare").points(30), torch.arange(30) % 4
    weighted = KMeans(3, manifold=BALL, init=x[1:4]).fit(x, sample_weight=counts)
    repeated = KMeans(3, manifold=BALL, init=x[1:4]).fit(x.repeat_interleave(counts, 0))
    torch.testing.assert_close(weighted.cluster_centers_, repeated.cluster_centers_)


def test_starts_find_small_far_clusters_and_follow_the_seed():
    x = Space("euclidean").normal(203, 2)
    x[:3] += 1000 * torch.tensor([[1, 0], [0, 1], [-1, 0]])
    state = torch.get_rng_state()
    fit = KMeans(4, manifold=Euclidean()).fit(x)
    assert sorted(fit.labels_.bincount().tolist()) == [1, 1, 1, 200]
    assert clone(fit).fit(x).labels_.equal(fit.labels_)
    assert torch.get_rng_state().equal(state)


def test_more_starts_lower_the_objective():
    x = Space("poincare").points(200)
    one, many = (KMeans(12, manifold=BALL, n_init=n).fit(x).inertia_ for n in (1, 8))
    assert many < one


def test_empty_clusters_are_repaired():
    fit = KMeans(3, manifold=Euclidean(), init=[[5.0], [500.0], [600.0]]).fit(LINE)
    assert fit.labels_.bincount(minlength=3).all()


def test_fewer_distinct_points_than_clusters():
    fit = KMeans(3, manifold=BALL).fit(torch.full((6, 2), 0.5))
    assert fit.cluster_centers_.tolist() == [[0.5, 0.5]] * 3
    assert fit.inertia_ == 0


def test_a_warm_start_continues_and_leaves_earlier_centres_alone():
    x = Space("poincare").points(200)
    fit = KMeans(6, manifold=BALL, warm_start=True, tol=0).fit(x)
    assert fit.n_iter_ > 1
    assert fit.fit(x).n_iter_ == 1
    before, copy = fit.cluster_centers_, fit.cluster_centers_.clone()
    fit.fit(-x)
    assert before.equal(copy)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_gives_the_midpoint_of_all_its_points(kind):
    space = Space(kind)
    x, weights = space.points(40, reach=2), space.normal(40).abs()
    stream = KMeans(1, manifold=space.manifold)
    for batch, batch_weights in zip(x.split(7), weights.split(7), strict=True):
        stream.partial_fit(batch, sample_weight=batch_weights)
    space.assert_close(stream.cluster_centers_[0], midpoint(x, space.manifold, weights))


def test_a_batch_moves_only_the_centres_that_it_reaches():
    stream = KMeans(2, manifold=Euclidean(), init=LINE[:2]).partial_fit(LINE).partial_fit([[14.0]])
    assert stream.cluster_centers_.tolist() == [[0.5], [12.0]]


def test_a_fit_pickles():
    x = Space("poincare").points(20)
    fit = KMeans(3, manifold=BALL).fit(x.numpy())
    assert pickle.loads(pickle.dumps(fit)).predict(x).equal(fit.labels_)


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"n_clusters": 5}, LINE, "5 clusters need as many points"),
        ({"n_clusters": 0}, LINE, "n_clusters must be a positive integer"),
        ({}, LINE.log(), "row 0 of x holds NaN or infinity"),
        ({"manifold": BALL}, LINE, "row 1 of x is not on"),
        ({"init": torch.zeros(2, 3)}, LINE, "differ in width"),
        ({"init": LINE}, LINE, "4 starting centres for 2"),
    ],
)
def test_bad_input_names_its_cause(options, x, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**{"n_clusters": 2, "manifold": Euclidean(), **options}).fit(x)


def test_predict_needs_a_fit():
    with pytest.raises(NotFittedError):
        KMeans(2, manifold=BALL).predict(LINE)
