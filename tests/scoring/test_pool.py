import numpy as np
import torch
from sklearn.linear_model import Ridge

from hyperood.manifolds import Euclidean
from hyperood.scoring import PoolLearner, View, pool
from hyperood.scoring.metrics import evaluate


def test_leave_one_out_predictions_equal_refits():
    features, unlabelled = (
        torch.randn(30, 5, generator=torch.Generator().manual_seed(0)),
        np.arange(30) < 10,
    )
    left_out, _, mean = pool._ridge(features.clone(), unlabelled, 2.0, True)
    x, weights = (features - mean).numpy(), np.where(unlabelled, 4 / 3, 2 / 3)
    for row in (0, 29):
        rest = np.arange(30) != row
        refit = Ridge(2.0, fit_intercept=False).fit(x[rest], unlabelled[rest] - 0.5, weights[rest])
        np.testing.assert_allclose(left_out[row], refit.predict(x[[row]])[0], atol=1e-5)


def test_rows_beyond_those_fitted_on_are_still_told_apart(monkeypatch):
    monkeypatch.setattr(pool, "_FITTED_ROWS", 100)
    points = torch.randn(900, 4, generator=torch.Generator().manual_seed(0))
    points[600:, 0] += 4
    views, known = {"x": View(points, Euclidean())}, np.arange(900) < 300
    scores = PoolLearner(landmarks=50).scores(views, known, np.zeros(900), 0)
    assert evaluate(scores[300:600], scores[600:])["auroc"] > 0.97
