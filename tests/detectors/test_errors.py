import geoopt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError

from hyperood import EmbeddingDetector, ErrorModel, GraphDetector, View, demo_molecules, load
from hyperood.manifolds import Euclidean
from hyperood.scoring.error_clues import _kernel_ridge
from hyperood.scoring.error_scale import ErrorScale


def task(size, seed=0):
    """Vectors, values and predictions, whose errors grow away from the origin."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    return X, X[:, 0] + 0.15 * (X**2).sum(1) * rng.normal(size=size), X[:, 0]


@pytest.fixture(scope="module")
def fitted():
    return ErrorModel().fit(*task(600))


def test_intervals_hold_at_every_familiarity_where_flat_ones_do_not(fitted):
    X, y, predicted = task(2000, seed=1)
    table = fitted.evaluate(X, y, predicted)
    assert table["items"].tolist() == [500] * 4 + [2000]
    assert table["coverage"] == pytest.approx(0.9, abs=0.06)
    assert table["flat_coverage"][3] < 0.75
    assert table["expected_error"] == pytest.approx(table["error"], rel=0.25)
    low, high = fitted.interval(X, predicted).T
    assert np.mean((low <= y) & (y <= high)) == table["coverage"][-1]
    assert spearmanr(fitted.predict(X, predicted), abs(y - predicted))[0] > 0.5


def test_a_prediction_that_its_neighbours_contradict_is_expected_to_be_wrong():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=400)
    model = ErrorModel().fit(X, y, X[:, 0] + rng.normal(size=400) * (rng.random(400) < 0.2))
    agrees, contradicts = model.predict([[0.5, 0], [0.5, 0]], [0.5, -1])
    assert contradicts > 5 * agrees


def test_the_models_own_spread_is_used_and_then_required(fitted):
    X, _, predicted = task(800)
    rng = np.random.default_rng(1)
    spread = rng.uniform(0.05, 1, 800)
    y = predicted + spread * rng.normal(size=800)
    model = ErrorModel().fit(X[:400], y[:400], predicted[:400], spread[:400])
    assert spearmanr(model.predict(X[400:], predicted[400:], spread[400:]), spread[400:])[0] > 0.9
    with pytest.raises(ValueError, match="needs one"):
        model.predict(X, predicted)
    with pytest.raises(ValueError, match="negative"):
        model.predict(X, predicted, -spread)
    with pytest.raises(ValueError, match="without a spread"):
        fitted.predict(X, predicted, spread)


def test_neither_order_nor_units_nor_company_change_a_result(fitted):
    (X, y, predicted), (new, _, guess) = task(600), task(50, seed=1)
    expected = fitted.predict(new, guess)
    again = ErrorModel().fit(X[::-1], 1e6 * y[::-1] + 7, 1e6 * predicted[::-1] + 7)
    assert again.predict(new, 1e6 * guess + 7) / 1e6 == pytest.approx(expected, rel=1e-3)
    assert fitted.predict(new[7:8], guess[7:8]) == pytest.approx(expected[7], rel=1e-4)


def test_rows_beyond_the_bank_and_the_landmarks_still_calibrate(monkeypatch):
    monkeypatch.setattr("hyperood.scoring.error_clues.MAX_LANDMARKS", 100)
    monkeypatch.setattr("hyperood.detectors.errors.MAX_CALIBRATION", 500)
    model = ErrorModel(EmbeddingDetector(calibration=0.2, max_bank=300)).fit(*task(700))
    assert model.evaluate(*task(1000, seed=1))["coverage"][-1] == pytest.approx(0.9, abs=0.04)


def test_repeated_measurements_do_not_make_intervals_too_narrow():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))[rng.integers(150, size=1400)]
    y = X[:, 0] + rng.normal(size=1400)
    model = ErrorModel().fit(X[:400], y[:400], X[:400, 0])
    table = model.evaluate(X[400:], y[400:], X[400:, 0])
    assert table["coverage"][-1] == pytest.approx(0.9, abs=0.04)


KINDS = {
    "molecules": lambda X: pd.Series(demo_molecules(train=len(X), test=1).train),
    "graphs": lambda X: [nx.gnp_random_graph(12, 0.3, seed=seed) for seed in range(len(X))],
    "lists": lambda X: X.tolist(),
    "frame": lambda X: pd.DataFrame(X, columns=list("abc")),
    "tensor": torch.tensor,
    "sparse": csr_array,
    "views": lambda X: {"own": View(torch.tensor(X), Euclidean())},
    "points": lambda X: geoopt.ManifoldTensor(torch.tensor(X / 9), manifold=geoopt.PoincareBall()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_item_fits_and_survives_saving(kind, tmp_path):
    X, y, predicted = task(40)
    items = KINDS[kind](X)
    model = ErrorModel(refuse_in_sample=False).fit(items, y, predicted)  # y ignores the items
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    bounds = model.interval(items, predicted)
    assert np.all((bounds[:, 0] < predicted) & (predicted < bounds[:, 1]))
    assert np.array_equal(loaded.interval(items, predicted), bounds)
    assert loaded.info() == model.info()
    assert loaded.detector_.assess(items).known.all()


def test_a_given_detector_is_copied_with_its_settings(tmp_path):
    detector, (_, y, predicted) = GraphDetector(merge_tautomers=False), task(31)
    smiles = ["C(C", *demo_molecules(train=30, test=1).train]
    model = ErrorModel(detector, refuse_in_sample=False)
    model.fit(smiles, y, predicted, groups="scaffold", on_error="keep")
    assert not hasattr(detector, "scorer_")
    model.save(tmp_path / "model")
    assert not load(tmp_path / "model").detector_.merge_tautomers
    found = model.predict(smiles[:2], predicted[:2], on_error="keep")
    assert np.isnan(found).tolist() == [True, False]


def test_predictions_made_in_sample_are_refused():
    X, y, _ = task(200)
    nearly = y + 0.01 * np.random.default_rng(1).normal(size=200)
    for predicted in (y, nearly):
        with pytest.raises(ValueError, match="made in sample"):
            ErrorModel().fit(X, y, predicted)
    assert ErrorModel(refuse_in_sample=False).fit(X, y, nearly).predict(X, nearly).max() < 0.03
    with pytest.raises(ValueError, match="seem made in sample"):
        ErrorModel().fit(X, y, RandomForestRegressor(30, random_state=0).fit(X, y).predict(X))


def test_censored_and_missing_values_are_named_and_left_out():
    X, y, predicted = task(60)
    values = [">10000", None, *(str(value).replace(".", ",") for value in y[2:])]
    guesses = np.where(np.arange(60) == 2, np.inf, predicted)
    named = r"3 of 60 .* row 1 \(the true value is '>10000'\), row 2 .* row 3 \(the prediction"
    with pytest.warns(UserWarning, match=named):
        model = ErrorModel().fit(X, values, guesses)
    clean = ErrorModel().fit(X[3:], y[3:], predicted[3:])
    assert np.array_equal(model.predict(X, predicted), clean.predict(X, predicted))
    assert model.detector_.assess(X[9:10]).nearest.tolist() == ["10"]


def test_a_row_without_a_prediction_keeps_its_score(fitted):
    table = fitted.table(np.zeros((3, 3)), ["0.1", "", pd.NA])
    assert np.isfinite(table.pop("score")).all()
    assert np.isnan(list(table.values())).tolist() == [[False, True, True]] * 3


def test_what_cannot_be_answered_is_refused(fitted):
    X, y, predicted = task(30)
    with pytest.raises(NotFittedError):
        ErrorModel().predict(X, predicted)
    with pytest.raises(ValueError, match="at least 20 rows"):
        ErrorModel().fit(X[:19], y[:19], predicted[:19])
    with pytest.raises(ValueError, match="Every true value is 1"):
        ErrorModel().fit(X, np.ones(30), predicted)
    with pytest.raises(ValueError, match="one value for each of 30"):
        fitted.predict(X, predicted[1:])
    with pytest.raises(ValueError, match="decimals or thousands"):
        fitted.predict(X[:2], ["1,250", "0.5"])
    with pytest.raises(ValueError, match=r"0\.9983 at most"):
        fitted.interval(X, predicted, 0.999)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.interval(X, predicted, 90)


def test_leave_one_out_predictions_are_those_of_a_regression_without_that_row():
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=12), rng.normal(size=(12, 1))
    kernel = np.exp(-((x[:, None] - x) ** 2))
    weights, left_out = _kernel_ridge(kernel, targets)
    ridge = ((targets - kernel @ weights) / weights)[0, 0]
    rest = np.linalg.solve(kernel[1:, 1:] + ridge * np.eye(11), targets[1:])
    assert left_out[0] == pytest.approx(kernel[0, 1:] @ rest)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(20, 600), st.floats(0.5, 0.95), st.booleans())
def test_each_band_holds_its_own_share_of_training_ratios(size, coverage, tied):
    rng = np.random.default_rng(size)
    scores = rng.random(size).round(0 if tied else 9)
    scale = ErrorScale.fit(rng.normal(size=(size, 2)), rng.exponential(size=size), scores)
    multiples, bands = scale.multiples(scores, coverage), np.searchsorted(scale.cuts, scores)
    for band, ratios in enumerate(scale.ratios):
        held = (ratios <= multiples[bands == band][0]).sum() / (len(ratios) + 1)
        assert coverage - 1e-9 <= held < coverage + 1 / (len(ratios) + 1)
