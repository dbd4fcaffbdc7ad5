import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood.scoring import CalibrationWarning
from hyperood.scoring.conformal import alarms, conformal_p_values, discoveries, ood_share
from hyperood.scoring.metrics import evaluate

quick = settings(derandomize=True, max_examples=60, deadline=None)


@quick
@given(st.lists(st.integers(-5, 5), min_size=2, max_size=30), st.floats(0.01, 0.99))
def test_at_most_alpha_of_exchangeable_scores_are_flagged_even_with_ties(values, alpha):
    scores = np.array(values, float)
    p_values = [conformal_p_values(scores[[i]], np.delete(scores, i)) for i in range(len(scores))]
    assert np.mean(np.concatenate(p_values) <= alpha) <= alpha


def test_p_values_count_ties_and_near_ties_against_the_item():
    p_values = conformal_p_values(np.array([0, 2, 2 + 1e-7, 2.5, 9]), np.array([1.0, 2, 3]))
    assert p_values.tolist() == [1, 0.75, 0.75, 0.5, 0.25]


@quick
@given(st.integers(1, 500))
def test_the_alpha_that_the_warning_names_can_flag(calibrated):
    smallest = np.array([1 / (calibrated + 1)])
    with pytest.warns(CalibrationWarning) as caught:
        assert not alarms(smallest, 0.001, calibrated).any()
    named = float(re.search(r"usable alpha is ([\d.]+\d)", str(caught[0].message))[1])
    assert alarms(smallest, named, calibrated).all()


def test_benjamini_hochberg_steps_up():
    flagged = discoveries(np.array([0.04, 0.045, 0.2, 0.9]), 0.1, 999)
    assert flagged.tolist() == [True, True, False, False]


def test_a_pool_too_large_for_its_calibration_names_the_reachable_fdr():
    p_values = np.r_[np.full(60, 0.01), np.linspace(0.05, 1, 940)]
    with pytest.warns(CalibrationWarning, match="at least 100.*is 0.167"):
        assert not discoveries(p_values, 0.1, 99).any()
    assert discoveries(p_values, 0.167, 99)[:60].all()


def test_ood_share_counts_the_missing_large_p_values():
    assert ood_share(np.r_[np.zeros(30), np.linspace(0.001, 1, 70)]) == pytest.approx(0.28)
    assert ood_share(np.array([0.4])) == 0
    assert np.isnan(ood_share(np.array([np.nan])))


def test_metrics():
    found = evaluate([0, 1, 2, 5], [3, 4])
    assert found == pytest.approx({"auroc": 0.75, "aupr": 7 / 12, "fpr95": 0.25})
