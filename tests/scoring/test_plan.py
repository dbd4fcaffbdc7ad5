import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood.scoring import CalibrationWarning, Plan
from hyperood.scoring.plan import MIN_BANK

quick = settings(derandomize=True, max_examples=60, deadline=None)
KEYS = np.random.default_rng(0).integers(-(2**63), 2**63, 5000)
tables = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 40), st.integers(0, 3)), max_size=80)


@pytest.mark.filterwarnings("ignore:One group")
@quick
@given(tables, st.sampled_from(["auto", 0, 0.2, 0.9]), st.booleans(), st.randoms())
def test_a_plan_keeps_twins_and_groups_together_in_any_order(rows, share, refits, random):
    def planned(rows):
        items, groups, classes = np.array(rows).T
        plan = Plan.of(KEYS[items], share, refits=refits, groups=groups, classes=classes)
        assert (plan.keys[plan.items] == KEYS[items]).all()
        assert len(set(zip(groups, plan.folds[plan.items], strict=True))) == len(set(groups))
        assert set(classes[plan.rows]) == set(classes[plan.bank])
        return plan.keys, plan.folds, plan.in_bank, classes[plan.rows]

    rows = [*rows, *((70 + i, 50 + i, 0) for i in range(5))]
    first = planned(rows)
    np.testing.assert_equal(planned(random.sample(rows, len(rows))), first)
    assert first[2].sum() >= MIN_BANK


@pytest.mark.parametrize("size", [5, 40, 1000])
def test_every_item_is_a_neighbour_and_calibrates(size):
    plan = Plan.of(KEYS[:size])
    assert plan.in_bank.all() and (plan.folds >= 0).all()
    assert np.bincount(plan.folds).max() <= 1 + 0.13 * size


def test_more_rows_move_no_item_to_another_fold():
    few, more = Plan.of(KEYS[:500]), Plan.of(KEYS[:600])
    np.testing.assert_array_equal(more.folds[more.items[:500]], few.folds[few.items])


@pytest.mark.parametrize("size, held", [(76, 19), (300, 50), (4000, 400)])
def test_a_model_that_cannot_be_fitted_again_holds_a_share_out(size, held):
    plan = Plan.of(KEYS[:size], refits=False)
    assert (plan.folds == 0).sum() == held == size - len(plan.bank)


def test_missing_groups_tie_nothing_together():
    assert not Plan.of(KEYS[:100], groups=[None, "", float("nan"), None] * 25).grouped


def test_items_beyond_the_bank_still_calibrate():
    plan = Plan.of(KEYS[:1000], max_bank=50)
    assert len(plan.bank) == 50 and (plan.folds >= 0).all()


@pytest.mark.parametrize("others", [0, 1, 5])
def test_one_group_that_holds_nearly_everything_is_named(others):
    with pytest.warns(CalibrationWarning, match=f"One group holds {100 - others} of the 100"):
        Plan.of(KEYS[:100], groups=np.arange(100).clip(min=99 - others))
