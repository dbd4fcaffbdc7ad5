import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError

from hyperood import EmbeddingDetector, View, load
from hyperood.manifolds import Euclidean, Lorentz, PoincareBall, Sphere, to_manifold
from hyperood.scoring import CalibrationWarning, PoolLearner
from hyperood.scoring.metrics import evaluate


def normal(rows, seed, shift=0.0):
    vectors = np.random.default_rng(seed).normal(size=(rows, 6))
    vectors[:, 0] += shift
    return vectors


def auc(detector, familiar, novel):
    return evaluate(*map(detector.decision_function, (familiar, novel)))["auroc"]


@pytest.fixture(scope="module")
def detector():
    return EmbeddingDetector(calibration=0.4, learner=PoolLearner(landmarks=64)).fit(normal(500, 0))


@pytest.mark.parametrize("labelled", [False, True])
def test_unseen_digits_are_found(labelled):
    images, digits = load_digits(return_X_y=True)
    known, classes = images[digits < 6], digits[digits < 6].astype(str)
    detector = EmbeddingDetector().fit(known[::2], classes[::2] if labelled else None)
    assert auc(detector, known[1::2], images[digits >= 6]) > 0.95
    assert len(detector.atlas().centers[0]) == (6 if labelled else 10)


def test_units_offsets_and_constant_columns_change_no_score(detector):
    def convert(x):
        return np.c_[x * [1e-6, 1, 30, 1e6, 2, 5] + 100, np.full(len(x), 7)]

    # The same keys give both the same folds.
    train, keys, queries = normal(500, 0), detector.keys(normal(500, 0)), normal(50, 1, 2)
    other = clone(detector).fit(convert(train), keys=keys)
    np.testing.assert_allclose(
        other.decision_function(convert(queries)), detector.decision_function(queries), rtol=1e-3
    )


def test_scores_keep_rising_with_the_norm_and_stay_finite(detector):
    scores = detector.decision_function(np.outer([2, 5, 20, 1e300], np.ones(6)))
    assert np.isfinite(scores).all() and (np.diff(scores) > 0).all()


def test_false_alarms_average_alpha():
    rates = [
        EmbeddingDetector(calibration=0.33)
        .fit(normal(300, seed))
        .predict(normal(500, 99), 0.1)
        .mean()
        for seed in range(15)
    ]
    assert 0.07 < np.mean(rates) < 0.125


@pytest.mark.filterwarnings("ignore::hyperood.scoring.CalibrationWarning")
@pytest.mark.parametrize("novel", [0, 10, 100])
def test_screening_controls_false_discoveries(detector, novel):
    false, found = [], []
    for seed in range(25):
        fitted = clone(detector).fit(normal(400, seed))
        flagged = fitted.screen(
            np.r_[normal(novel, 100 + seed, 4), normal(200 - novel, 200 + seed)]
        ).flagged
        false.append(flagged[novel:].sum() / max(flagged.sum(), 1))
        found.append(flagged[:novel].sum())
    assert np.mean(false) <= 0.1 + 2 * np.std(false) / 5
    assert novel < 100 or np.mean(found) > 80


def test_the_learner_cannot_tell_calibration_from_pool():
    bank, first, second = normal(200, 0), normal(60, 1), normal(60, 2, 2)
    one, other = (
        EmbeddingDetector().fit(bank, held_out=held).screen(np.r_[second[:30], pool]).scores[:30]
        for held, pool in ((first, second[30:]), (second[30:], first))
    )
    np.testing.assert_allclose(one, other, rtol=1e-6)


def test_screening_learns_what_each_item_alone_cannot_show(detector):
    huddle = normal(150, 2) * 0.3 + 0.5
    found = detector.screen(np.r_[normal(150, 1), huddle])
    assert auc(detector, normal(150, 1), huddle) < 0.5
    assert evaluate(found.scores[:150], found.scores[150:])["auroc"] > 0.95
    assert 0.35 < found.ood_share < 0.65


def test_a_repeated_item_counts_once(detector):
    pool = normal(100, 1)
    once, often = detector.screen(pool), detector.screen(np.r_[pool, [pool[0]] * 30])
    np.testing.assert_array_equal(often.p_values[:100], once.p_values)
    assert not often.flagged.any()


def test_training_items_in_the_pool_do_not_switch_the_learner_off(detector):
    huddle = normal(60, 2) * 0.3 + 0.5
    scores = detector.screen(np.r_[normal(500, 0), huddle]).scores
    assert evaluate(scores[:500], scores[500:])["auroc"] > 0.95


def test_a_useless_view_does_little_harm():
    def views(x, seed, useless):
        noise = {"noise": View(torch.tensor(normal(len(x), seed)), Euclidean())}
        return {"signal": View(torch.tensor(x), Euclidean())} | (noise if useless else {})

    sets = normal(400, 0), normal(300, 1), normal(300, 2, 5)
    found = []
    for useless in (False, True):
        train, familiar, novel = (views(x, 10 + i, useless) for i, x in enumerate(sets))
        found.append(auc(EmbeddingDetector().fit(train), familiar, novel))
    assert found[1] > found[0] - 0.03 > 0.9


@pytest.mark.parametrize("manifold", [None, Lorentz(c=0.5), Euclidean(), Sphere()])
def test_a_saved_model_gives_the_same_results(manifold, tmp_path):
    detector = EmbeddingDetector(manifold=manifold, learner=PoolLearner(ridge=3))
    detector.fit(normal(200, 0), ids=[f"={i}" for i in range(200)]).save(tmp_path / "model")
    loaded, pool = load(tmp_path / "model"), normal(40, 1, 3)
    for before, after in zip(
        *((d.assess(pool), d.screen(pool, 0.5)) for d in (detector, loaded)), strict=True
    ):
        np.testing.assert_equal(vars(after), vars(before))
    assert loaded.learner == detector.learner


def test_named_columns_are_matched_by_name():
    train, queries = (
        pd.DataFrame(normal(100, seed) * np.arange(1, 7), columns=list("abcdef")) for seed in (0, 1)
    )
    detector = EmbeddingDetector().fit(train)
    reordered = queries[list("fedcba")].rename(columns=str.upper)
    np.testing.assert_array_equal(*map(detector.decision_function, (reordered, queries)))
    with pytest.raises(ValueError, match="column 'a'"):
        detector.decision_function(queries.rename(columns={"a": "z"}))


def test_an_unreadable_row_keeps_its_place_and_is_never_familiar(detector):
    vectors = np.array([[0.0] * 6, [np.nan] * 6, [9.0] * 6])
    np.testing.assert_array_equal(detector.predict(vectors, on_error="keep"), [0, np.nan, 1])
    with pytest.raises(ValueError, match="row 1"):
        detector.predict(vectors)


def test_without_calibration_there_are_scores_but_no_flags():
    detector = EmbeddingDetector(calibration=0).fit(normal(50, 0))
    with pytest.raises(ValueError, match="without calibration"):
        detector.predict(normal(5, 1))
    with pytest.warns(CalibrationWarning, match="without calibration"):
        found = detector.screen(normal(5, 1))
    assert np.isfinite(found.scores).all() and np.isnan(found.p_values).all()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda d: d.decision_function(np.zeros((2, 5))), "5 features.*expecting 6"),
        (lambda d: d.decision_function(np.zeros(6)), "Expected 2D array"),
        (lambda d: d.decision_function({"x": None}), "array of vectors"),
        (lambda d: d.screen(np.zeros((0, 6))), "pool is empty"),
        (lambda d: d.screen(normal(5, 0), fdr=10), "between 0 and 1"),
        (lambda d: clone(d).fit(np.ones((50, 3))), "1 distinct among 50"),
        (lambda d: clone(d).fit(normal(50, 0), [0, 1]), "y needs one value"),
        (lambda d: clone(d).set_params(scaling="rows").fit(normal(50, 0)), "scaling must be"),
        (lambda d: clone(d).set_params(lift=False).fit(normal(50, 0)), "which manifold"),
        (lambda d: clone(d).fit([[1.0, 2.0], [3.0]]), "differ in width: 1 and 2"),
        (lambda d: clone(d).fit(normal(50, 0), columns="abc"), "3 names for 6"),
        (lambda d: clone(d).fit({"x": View(normal(9, 0), PoincareBall(c=1.0))}), "not on the"),
    ],
)
def test_bad_input_names_its_cause(detector, call, message):
    with pytest.raises(ValueError, match=message):
        call(detector)


def test_views_on_manifolds_are_used_as_they_are():
    ball = PoincareBall(c=1.0)
    train = {"z": View(to_manifold(normal(100, 0) / 5, ball), ball)}
    detector = EmbeddingDetector().fit(train, ids=range(100))
    distances, rows = detector.neighbors(train, 1)
    assert not distances.any()
    assert detector.bank_ids_[rows[:, 0]].astype(int).tolist() == list(range(100))


def test_an_unfitted_detector_says_so(detector):
    with pytest.raises(NotFittedError, match="call fit"):
        EmbeddingDetector().predict(normal(2, 0))
    assert "calibration</th><td>200" in detector._repr_html_()
    assert "<th>" not in EmbeddingDetector()._repr_html_().split("<style")[0]
