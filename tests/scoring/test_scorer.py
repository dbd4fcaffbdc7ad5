import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood import Scorer, View
from hyperood.manifolds import Euclidean
from hyperood.scoring import Plan
from hyperood.scoring.views import point_keys, select


def cloud(size, seed, shift=0.0, **view):
    points = np.random.default_rng(seed).normal(size=(size, 3)) + shift
    return {"x": View(torch.tensor(points), Euclidean(), **view)}


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(5, 150), st.integers(0, 99))
def test_a_model_is_a_function_of_the_training_set(size, seed):
    train, new = cloud(size, seed), cloud(20, 100)
    rows = np.random.default_rng(seed).permutation(np.r_[:size, :3])
    one, other = Scorer().fit(train), Scorer().fit(select(train, rows))
    np.testing.assert_array_equal(other.decision_scores_, one.decision_scores_[rows])
    np.testing.assert_array_equal(other.assess(new).p_values, one.assess(new).p_values)
    found = one.assess(train)
    assert found.known.all() and (found.p_values == 1).all() and not one.assess(new).known.any()


def test_no_item_is_calibrated_by_a_model_that_saw_it_or_its_group():
    train, groups, calibrated = cloud(200, 0), np.arange(200) // 4, []

    def refit(fitted):
        def encode(rows):
            if not np.array_equal(rows, fitted):
                assert not set(groups[rows]) & set(groups[fitted])
                calibrated.extend(rows)
            return select(train, rows)

        return encode

    Scorer().fit(train, Plan.of(point_keys(train), groups=groups), refit=refit)
    assert sorted(calibrated) == list(range(200))


@pytest.mark.parametrize("size", [20, 40])
def test_false_alarms_average_alpha_in_small_sets(size):
    scorers = (Scorer(measures={"neighbors": 1}).fit(cloud(size, seed)) for seed in range(80))
    rates = [(scorer.assess(cloud(400, 999)).p_values <= 0.05).mean() for scorer in scorers]
    assert 0.03 < np.mean(rates) < 0.06


@pytest.mark.parametrize("on_the_view", [False, True])
def test_a_measure_of_ones_own_is_standardised_and_calibrated(on_the_view):
    own = {"measures": {lambda around: around.view.points[:, 0]: 1}}
    scorer = Scorer().fit(cloud(99, 0, **own)) if on_the_view else Scorer(**own).fit(cloud(99, 0))
    high, low = (scorer.assess(cloud(9, 1, shift)).p_values for shift in (9, -9))
    assert (high == 0.01).all() and (low == 1).all()
    with pytest.raises(ValueError, match="can be saved"):
        scorer.get_state()


def test_scores_of_ones_own_are_calibrated_without_a_bank():
    scorer = Scorer().calibrate(torch.arange(99.0, requires_grad=True))
    assert scorer.p_values([49.5, 500]).tolist() == [0.5, 0.01]
    assert scorer.flag([49.5, 500]).tolist() == [False, True]
    assert scorer.discover([49.5, 500, 600]).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="finite"):
        scorer.p_values([np.nan])


def test_a_score_that_is_not_finite_is_named():
    with pytest.raises(ValueError, match="row 1 is nan"):
        Scorer().calibrate([1.0, np.nan, 2.0])


def test_an_unfitted_scorer_says_what_to_call():
    with pytest.raises(ValueError, match="call fit first"):
        Scorer().flag([1.0])
    with pytest.raises(ValueError, match="call fit first"):
        Scorer().calibrate([1.0]).assess({})
