from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy.stats import hypergeom

from hyperood import GraphDetector, Scorer, View, demo_molecules
from hyperood.cluster import Tree
from hyperood.data import pack
from hyperood.detectors.explanation import with_substructures
from hyperood.manifolds import Euclidean
from hyperood.neighbors.graph import neighbor_graph
from hyperood.scoring import Family, Plan, crowds
from hyperood.scoring.families import Sides, branch_p_values
from hyperood.scoring.repeats import independent_draws
from hyperood.scoring.summary import describe_pool, percent
from hyperood.scoring.views import point_keys

pytestmark = pytest.mark.filterwarnings("ignore::hyperood.scoring.CalibrationWarning")
quick = settings(derandomize=True, max_examples=30, deadline=None)
RNG = np.random.default_rng(0)
TRAIN, FAMILIAR = RNG.normal(size=(2, 600, 6))
HUDDLE = RNG.normal(size=(25, 6)) / 10 + 0.8


def views(*parts):
    return {"x": View(torch.tensor(np.concatenate(parts), dtype=torch.float64), Euclidean())}


def fitted(train, **plan):
    train = views(train)
    return Scorer(measures={"neighbors": 1}).fit(train, Plan.of(point_keys(train), **plan))


def sentences(found):
    rows = np.arange(1, len(found.scores) + 1)
    return " ".join(describe_pool(found, 0.1, rows, rows.astype(str)))


@pytest.fixture(scope="module")
def scorer():
    return fitted(TRAIN)


@quick
@given(st.integers(1, 60), st.integers(1, 60), st.data())
def test_the_tail_bounds_the_exact_one_and_is_close_where_it_matters(ours, theirs, data):
    tested, compared = (np.array(data.draw(st.integers(0, n))) for n in (ours, theirs))
    bound = Sides(np.ones(ours, bool), np.ones(theirs, bool), ours).tail(tested, compared)
    exact = hypergeom.sf(tested - 1, ours + theirs, ours, tested + compared)
    assert exact <= bound * (1 + 1e-9) and (exact > 0.01 or bound < 1.2 * exact)


def test_random_sides_seldom_crowd_any_branch():
    tree, rng = Tree.of(TRAIN, Euclidean()), np.random.default_rng(1)
    pools = (rng.permutation(600) < 200 for _ in range(300))
    least = [branch_p_values(tree, Sides(new, ~new, 200), 0.1).min() for new in pools]
    assert 0 < np.mean(np.array(least) <= 0.1) <= 0.1


@quick
@given(st.integers(0, 199))
def test_no_evidence_counts_the_items_own_side(item):
    graph, sides = neighbor_graph(torch.tensor(TRAIN[:200]), Euclidean(), 32), np.arange(200) < 80
    tree = Tree.of_graph(graph)
    # It trades sides with an item that is none of its neighbours, so the pool keeps its size.
    far = np.setdiff1d(np.flatnonzero(sides != sides[item]), graph.rows[item])[0]
    traded = sides.copy()
    traded[[item, far]] = sides[[far, item]]
    assert crowds.ball_evidence(graph, traded)[item] == crowds.ball_evidence(graph, sides)[item]
    twins = np.flatnonzero(tree.parents == tree.parents[item])
    if twins.max() < 200:  # two points that form a branch see the same others, and each other
        sides[twins] = True, False
        first = crowds.branch_evidence(tree, sides)[twins]
        sides[twins] = False, True
        np.testing.assert_allclose(crowds.branch_evidence(tree, sides)[twins], first[::-1])


@pytest.mark.parametrize("plan", [{}, {"calibration": 0.3}, {"groups": np.arange(600) // 2}])
def test_a_small_crowd_is_named_though_each_member_looks_ordinary(plan):
    scorer, pool = fitted(TRAIN, **plan), views(FAMILIAR[:400], HUDDLE, HUDDLE[:1])
    assert (scorer.assess(pool).p_values[400:] > 0.05).all()
    found = scorer.screen(pool)
    (family,) = found.families
    assert set(range(400, 426)) <= set(family.members) and len(family.members) < 32
    assert family.typical >= 400 and family.n_known < 3 and family.p_value < 0.01
    assert np.flatnonzero(found.family == 0).tolist() == family.members.tolist()
    assert found.ood_share >= len(family.members) / 426 and found.shift_p_value < 0.01
    assert f"Family 0, of {len(family.members)} rows" in sentences(found)


def test_a_small_crowd_is_flagged(scorer):
    flagged = scorer.screen(views(FAMILIAR[:400], HUDDLE)).flagged
    assert flagged[400:].sum() > 20 and flagged[:400].sum() < flagged.sum() / 3


@pytest.mark.parametrize("copies", [1, 4])
def test_chance_repeats_in_a_large_clean_pool_yield_nothing(copies):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        train, pool = (rng.geometric(0.2, size=(size, 2)) for size in (300, 10_000))
        found = fitted(np.repeat(train, copies, 0)).screen(views(pool))
        assert not found.flagged.any() and not found.families and found.ood_share == 0


@pytest.mark.parametrize("copies", [1, 7])
def test_the_draws_are_bounded_whichever_way_items_repeat(copies):
    rng = np.random.default_rng(0)
    train, pool = (rng.geometric(0.002, size) for size in (1000, 8000))
    items, counts = np.unique(pool, return_counts=True)
    training, in_both = len(set(train)), len(set(train) & set(items))
    ratio = independent_draws(copies * counts, training, in_both) / training
    assert 0.9 * 8 <= ratio <= 1.2 * 8 * copies
    assert independent_draws(np.full(500, copies), 100, 0) == 500


def test_repeats_that_are_artefacts_cost_no_flags(scorer):
    pool = np.r_[FAMILIAR[:200], HUDDLE]
    once, often = scorer.screen(views(pool)), scorer.screen(views(*[pool] * 8))
    assert once.flagged.any() and often.flagged.tolist() == once.flagged.tolist() * 8


def test_the_share_lies_between_the_flagged_and_the_unknown(scorer):
    few = scorer.screen(views(FAMILIAR[:8], FAMILIAR[8:10] + 9))
    assert few.flagged.sum() == 2 and few.ood_share >= 0.2
    mostly = scorer.screen(views(TRAIN[:12], FAMILIAR[:88] + 9))
    assert mostly.flagged.sum() == 88 and mostly.ood_share == pytest.approx(0.88)


def test_the_summary_gives_no_share_that_is_only_noise(scorer):
    found = scorer.screen(views(FAMILIAR[:400], HUDDLE))
    named = percent((found.flagged | (found.family >= 0)).mean())
    assert 0.04 < found.ood_share_error < 0.08
    assert f"about {named} or more of it" in sentences(replace(found, ood_share=0.15))
    assert "about 40% of it" in sentences(replace(found, ood_share=0.4))
    assert "and nearly all of it" in sentences(replace(found, ood_share=0.997))
    assert "and all of it" in sentences(scorer.screen(views(FAMILIAR[:50] + 9)))


def test_nothing_confirmed_names_rows_to_inspect(scorer):
    found = scorer.screen(views(FAMILIAR[:300], FAMILIAR[300:301] + 3, TRAIN[:50]))
    assert not found.flagged.any() and found.shift_p_value > 0.1
    assert "does not show that the pool is clean: inspect row 301, " in sentences(found)


@pytest.mark.parametrize("copies", [1, 50])
def test_a_pool_of_one_item_gets_a_true_summary(scorer, copies):
    far, near, known = (views(*[x] * copies) for x in (FAMILIAR[:1] + 9, TRAIN[:1] / 9, TRAIN[:1]))
    found = scorer.screen(far)
    assert found.flagged.all() and found.ood_share == 1 and not found.families
    assert sentences(scorer.screen(near)).endswith("inspect row 1 first.")
    assert sentences(scorer.screen(known)) == "Every readable row is in the training set."


def test_a_family_of_molecules_has_its_shared_part_and_its_places():
    train, familiar, _ = demo_molecules(train=400, test=150)
    cage = "C12CC3CC(CC(C3)C1)C2"
    tails = [a + b for a in ("C", "CC", "N", "O", "FC") for b in ("C", "CC", "C(=O)", "CN")]
    pool = ["C(C", *familiar, *(tail + cage for tail in tails)]
    found = GraphDetector().fit(train).screen(pool, on_error="keep")
    (family,) = found.families
    assert set(range(151, 171)) <= set(family.members) and family.typical > 150
    assert found.family[0] == -1 and (found.family[family.members] == 0).all()
    assert Chem.MolFromSmiles(family.substructure).HasSubstructMatch(Chem.MolFromSmiles(cage))


def test_a_part_that_much_of_the_training_set_has_names_no_family():
    pool = pack([f"{tail}NC(=O)c1ccccc1" for tail in ("FC", "O", "N#C", "BrC", "C1CC1", "S")])
    family = Family(np.arange(6), n_known=0, p_value=0.01, typical=0)
    chains = ["C" * length for length in range(2, 42)]
    amides = pack(chains + [f"{chain}NC(=O)c1ccccc1" for chain in chains[:8]])

    def part(family, bank):
        return with_substructures([family], pool, bank)[0].substructure

    assert part(family, pack(chains)) == "CNC(=O)c1ccccc1"
    assert part(family, amides) == ""
    assert part(family._replace(n_known=8), amides) == "CNC(=O)c1ccccc1"


def test_a_family_is_compared_with_a_far_larger_training_set_by_its_share():
    crowd = np.random.default_rng(1).normal(size=(50, 6)) / 10 + 9
    found = fitted(np.r_[TRAIN, crowd[:30]]).screen(views(FAMILIAR[:20], crowd[30:]))
    assert "of 20 rows, is 10 times as common as in training, which has 30" in sentences(found)


def test_a_large_bank_is_fitted_and_screened_in_chunks_to_the_same_result(monkeypatch):
    train, familiar, novel = demo_molecules(train=1500, test=100)
    detector, pool = GraphDetector().fit(train), [*familiar, *novel]
    monkeypatch.setattr("hyperood.detectors.graph_base.CHUNK", 10**9)
    plain = detector.screen(pool)
    assert detector.bank_.costs.sum() > 20_000  # so that the encoders read it in parts
    monkeypatch.setattr("hyperood.detectors.graph_base.CHUNK", 1000)
    monkeypatch.setattr("hyperood.scoring.views._CHUNK", 500)
    again = GraphDetector().fit(train)
    np.testing.assert_allclose(again.decision_scores_, detector.decision_scores_, atol=1e-5)
    monkeypatch.setattr("hyperood.data.Graphs.widened", None)
    np.testing.assert_allclose(detector.screen(pool).scores, plain.scores, atol=1e-4)


def test_fitting_and_screening_report_progress_to_the_end(monkeypatch):
    monkeypatch.setattr("hyperood.neighbors.graph.EXACT_SIZE", 200)
    monkeypatch.setattr("hyperood.neighbors.graph._CELL_SIZE", 90)
    train, familiar, _ = demo_molecules(train=400, test=50)
    fitting, screening = [], []
    detector = GraphDetector().fit(train, progress=lambda done, all: fitting.append(done / all))
    detector.screen(familiar, progress=lambda done, all: screening.append(done / all))
    for shares in (fitting, screening):
        assert shares[-1] == 1 and 0 <= np.diff(shares).min() <= np.diff(shares).max() < 0.3
