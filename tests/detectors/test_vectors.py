"""What `EmbeddingDetector` makes of each kind of vector, and of labels."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hyperood import EmbeddingDetector, View, load
from hyperood.detectors.labels import class_numbers
from hyperood.encoders.vectors.recipe import shares_a_unit
from hyperood.manifolds import Euclidean, Lorentz, ManifoldParameter, PoincareBall, to_manifold
from hyperood.scoring import PoolLearner
from hyperood.scoring.metrics import evaluate

# isort: split
import geoopt


def normal(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


def clusters(rows, classes, seed):
    """Classes that differ in 12 of 64 directions, and vary more in the others."""
    labels = np.resize(classes, rows)
    vectors = normal(rows, 64, seed) * np.where(np.arange(64) < 12, 0.4, 1.2)
    vectors[:, :12] += normal(40, 12, 99)[labels]
    return vectors, labels


def documents(rows, topics, seed, width=2**20):
    rng, labels = np.random.default_rng(seed), np.resize(topics, rows)
    words = np.c_[100 * labels[:, None] + rng.integers(30, size=(rows, 8)), 5000 + labels * 0]
    entries = np.arange(rows).repeat(9), words.ravel()
    return csr_array((np.ones(words.size), entries), (rows, width)), labels


def auc(detector, familiar, novel):
    return evaluate(*map(detector.decision_function, (familiar, novel)))["auroc"]


@pytest.fixture(scope="module")
def trained():
    return EmbeddingDetector().fit(*clusters(450, range(30), 0))


@pytest.mark.filterwarnings("ignore")
def test_it_keeps_scikit_learns_conventions():
    check_estimator(EmbeddingDetector(calibration=0.2))


@pytest.mark.parametrize(
    ("vectors", "expected"),
    [
        (normal(200, 96), True),
        (np.maximum(normal(200, 96) + np.linspace(-4, 2, 96), 0), True),
        (normal(200, 20), False),
        (np.c_[normal(200, 96), 1000 * normal(200, 1)], False),
        (normal(200, 96) * np.repeat([1, 1e-3], 48), False),
        (np.c_[normal(200, 48) / 2, normal(200, 48) > 0], False),
    ],
    ids=["embedding", "activations", "narrow", "a price", "two units", "flags and fractions"],
)
def test_embeddings_are_told_from_tables(vectors, expected):
    assert shares_a_unit(vectors) == expected


def test_the_user_can_choose_the_scaling():
    train, familiar, novel = (normal(200, 3, seed) * [1, 1, 1e-3] for seed in range(3))
    novel[:, 2] += 0.01
    columns, shared = (EmbeddingDetector(scaling=s).fit(train) for s in ("columns", "shared"))
    assert auc(columns, familiar, novel) > 0.99
    assert auc(shared, familiar, novel) < 0.6
    assert shared.info()["scaling"] == "shared"


@pytest.mark.parametrize("width", [80, 2100])
def test_a_step_off_the_embeddings_subspace_is_flagged(width):
    basis, calibration = normal(20, width), "auto" if width < 100 else 0.3
    train, familiar = (normal(150, 20, seed) @ basis for seed in (1, 2))
    detector = EmbeddingDetector(calibration=calibration).fit(train)
    assert detector.predict(familiar).mean() < 0.12
    assert detector.predict(familiar + normal(150, width, 3)).mean() > 0.9


def test_rectified_vectors_of_an_unusual_norm_are_flagged():
    train, new = (np.maximum(normal(200, 64, seed), 0) for seed in (0, 1))
    detector = EmbeddingDetector().fit(train)
    assert detector.predict(np.r_[3 * new, new / 10, 0 * new]).mean() > 0.9


@pytest.mark.parametrize("width", [6, 70])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("constant", [0, 7])
def test_a_constant_column_that_moves_is_flagged_in_any_unit(width, unit, constant):
    train, new = (np.c_[unit * normal(100, width, s), np.full(100, constant)] for s in (0, 1))
    detector = EmbeddingDetector(calibration=0.4).fit(train)
    assert detector.predict(new).mean() < 0.2
    new[:, -1] += 100
    assert detector.predict(new).all()


def test_labels_train_a_head_that_finds_new_classes(trained):
    train, familiar, novel = (
        clusters(450, classes, seed)[0]
        for seed, classes in enumerate([range(30), range(30), range(30, 40)])
    )
    untrained = EmbeddingDetector(train=False).fit(*clusters(450, range(30), 0))
    found = [auc(d, familiar, novel) for d in (EmbeddingDetector().fit(train), untrained, trained)]
    assert found[0] < found[1] < found[2] - 0.03
    assert isinstance(next(trained.encoder_.head.prototypes.parameters()), ManifoldParameter)


def test_a_head_is_calibrated_on_items_that_it_has_not_seen(trained):
    assert 0.06 < trained.predict(clusters(3000, range(30), 1)[0], 0.1).mean() < 0.13


def test_a_trained_model_depends_on_the_set_of_rows_alone(trained, tmp_path):
    (train, labels), new = clusters(450, range(30), 0), clusters(20, range(40), 1)[0]
    state = torch.get_rng_state()
    with torch.no_grad():
        other = EmbeddingDetector().fit(train[::-1], labels[::-1])
    other.save(tmp_path / "model")
    scores = trained.decision_function(new)
    np.testing.assert_array_equal(load(tmp_path / "model").decision_function(new), scores)
    np.testing.assert_allclose(trained.decision_function(new[3:4]), scores[3:4], rtol=1e-5)
    assert torch.get_rng_state().equal(state)


def test_labels_that_say_nothing_get_almost_no_say():
    train = clusters(300, range(5), 0)[0]
    labels = np.random.default_rng(0).integers(30, size=300)
    assert EmbeddingDetector(train=False).fit(train, labels).encoder_.recipe.head_share < 0.1


def test_groups_may_take_a_whole_class_out_of_a_fold():
    train, labels = clusters(60, range(2), 0)
    assert np.isfinite(EmbeddingDetector().fit(train, labels, labels).decision_scores_).all()


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (["b", "", "a", None, " a"], [1, -1, 0, -1, 0]),
        ([2.0, np.nan, 10.0], [0, -1, 1]),
        (["2", "10", "2.0", pd.NA], [0, 1, 0, -1]),
        (np.array([[True], [False]]), [1, 0]),
        (np.arange(100) // 2, np.arange(100) // 2),
        ([0.5, 1.5, 0.5], None),
        (["0.5", "1.5", "0.5"], None),
        (np.arange(100) ** 2, None),
        ([f"id{k}" for k in range(50)], None),
        (np.ones((4, 2)), None),
        (["", ""], None),
    ],
)
def test_classes_are_told_from_targets_and_blanks(y, expected):
    np.testing.assert_equal(class_numbers(y, np.ones(len(y), bool)), expected)


def test_blank_labels_are_no_class():
    train, labels = clusters(90, range(3), 0)
    detector = EmbeddingDetector().fit(train, np.where(np.arange(90) % 4, labels, np.nan))
    assert detector.info()["classes"] == len(detector.atlas().centers[0]) == 3


def test_a_pipeline_for_regression_passes_targets_that_are_not_used():
    train, new = normal(80, 4), normal(10, 4, 1)
    with_targets, without = (
        make_pipeline(StandardScaler(), EmbeddingDetector()).fit(train, y).decision_function(new)
        for y in (train[:, 0], None)
    )
    np.testing.assert_array_equal(with_targets, without)


@pytest.mark.parametrize("labelled", [False, True])
def test_sparse_vectors_stay_sparse(labelled, tmp_path):
    train, labels = documents(200, range(4), 0)
    familiar, novel = documents(50, range(4), 1)[0], documents(50, [7], 2)[0]
    detector = EmbeddingDetector().fit(csr_matrix(train), labels if labelled else None)
    detector.save(tmp_path / "model")
    detector = load(tmp_path / "model")
    assert issparse(detector.views(novel)["vectors"].points)
    assert auc(detector, familiar, novel) > 0.99
    assert detector.assess(train[:3].toarray()).known.all()
    assert detector.screen(novel).flagged.all()
    assert detector.explain(novel[:1]).differences


def test_a_narrow_sparse_table_scores_as_the_dense_one():
    train, new = (np.maximum(normal(60, 5, seed), 0) * [1, 1, 1, 1, 1e3] for seed in (0, 1))
    dense, sparse = (EmbeddingDetector().fit(form(train)) for form in (np.asarray, csr_array))
    np.testing.assert_array_equal(sparse.decision_function(new), dense.decision_function(new))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-3, 0), (1e4, 1.7e9)])
def test_a_measurement_beside_sparse_categories_counts_in_any_unit(unit, offset, tmp_path):
    def table(rows, seed, shift=0):
        categories = np.eye(80)[np.random.default_rng(seed).integers(80, size=rows)]
        return csr_array(np.c_[categories, offset + unit * (normal(rows, 1, seed) + shift)])

    EmbeddingDetector().fit(table(400, 0)).save(tmp_path / "model")
    detector, novel = load(tmp_path / "model"), table(50, 2, shift=8)
    assert detector.info()["scaling"] == "columns"
    assert auc(detector, table(100, 1), novel) > 0.95
    assert detector.explain(novel[:1]).differences[0][0] == "column 81"


@pytest.mark.parametrize("other", [PoincareBall(0.1), Euclidean()])
@pytest.mark.parametrize(
    "form", [lambda x, m: {"z": View(x, m)}, lambda x, m: geoopt.ManifoldTensor(x, manifold=m)]
)
def test_points_of_another_space_are_refused(form, other):
    points = to_manifold(normal(30, 3) / 4, PoincareBall(0.7))
    detector = EmbeddingDetector().fit(form(points, PoincareBall(0.7)))
    assert detector.assess(form(points, geoopt.PoincareBall(0.7))).known.all()
    with pytest.raises(ValueError, match="the model was fitted on"):
        detector.predict(form(points, other))


def test_points_are_not_lifted_again(tmp_path):
    space = Lorentz(c=0.5)
    train, new = (to_manifold(normal(60, 3, seed), space) for seed in (0, 1))
    by_view = EmbeddingDetector().fit({"points": View(train, space)})
    expected = by_view.decision_function({"points": View(new, space)})
    for detector in (
        EmbeddingDetector(manifold=space, lift=False).fit(train.numpy()),
        EmbeddingDetector().fit(geoopt.ManifoldTensor(train, manifold=space)),
    ):
        detector.save(tmp_path / "model")
        assert load(tmp_path / "model").embed(new).equal(new)
        np.testing.assert_allclose(detector.decision_function(new), expected, rtol=0.2, atol=0.05)
        with pytest.raises(ValueError, match="not on the Lorentz"):
            detector.decision_function(2 * new)


@pytest.mark.parametrize("as_views", [False, True])
def test_a_fitted_detector_keeps_its_own_curvature(as_views):
    ball = PoincareBall(0.5, learnable=True)
    train, new = (to_manifold(normal(40, 3, seed) / 4, ball) for seed in (0, 1))
    train, new = ({"z": View(x, ball)} if as_views else x for x in (train, new))
    detector = EmbeddingDetector(manifold=ball).fit(train, np.arange(40) % 2)
    before = detector.decision_function(new)
    ball.log_c.data -= 2
    np.testing.assert_array_equal(detector.decision_function(new), before)
    assert ball.log_c.requires_grad and ball.log_c.grad is None


def test_vectors_as_pandas_holds_them():
    train = normal(40, 3)
    frame = pd.DataFrame(train, columns=list("abc"))
    detector = EmbeddingDetector().fit(pd.Series(list(train)), columns=frame.columns)
    expected = detector.decision_function(train)
    expected[1] = np.nan
    lists = pd.Series([None if k == 1 else row for k, row in enumerate(train.tolist())])
    gaps = [frame.astype(kind) for kind in ("Float64", object)]
    for table in gaps:
        table.iloc[1, 2] = pd.NA
    for given in (lists, lists.to_numpy(), *gaps):
        np.testing.assert_array_equal(detector.decision_function(given, on_error="keep"), expected)


def test_screening_leans_on_the_scores_alone_when_familiar_items_drift(trained):
    pool = np.r_[clusters(300, range(30), 1)[0], clusters(100, range(30, 40), 2)[0]]
    pool[:300, 20:24] += 0.3
    unanchored = copy.copy(trained)
    unanchored.scorer_ = copy.copy(trained.scorer_)
    unanchored.scorer_.learner = PoolLearner()
    alone, anchored, learned = (
        evaluate(scores[:300], scores[300:])["auroc"]
        for scores in (
            trained.assess(pool).scores,
            *(d.screen(pool).scores for d in (trained, unanchored)),
        )
    )
    assert anchored > (learned + alone) / 2


def test_embeddings_that_were_trained_for_their_cosines_keep_them_in_one_view():
    train = normal(60, 64) * np.linspace(1, 3, 64)
    train /= np.linalg.norm(train, axis=1, keepdims=True)
    on_the_sphere, in_a_cone = (EmbeddingDetector().fit(x).encoder_ for x in (train, train + 1))
    assert on_the_sphere.local is None and on_the_sphere.within and in_a_cone.local


def test_slight_noise_in_a_dead_coordinate_of_an_embedding_is_not_flagged():
    train, new = (normal(150, 70, seed) * (np.arange(70) > 2) / 8 for seed in (0, 1))
    noisy = new + normal(150, 70, 2) / 1000
    assert EmbeddingDetector().fit(train).predict(noisy).mean() < 0.15


def test_explain_reads_a_row_of_a_table_by_its_names():
    table = pd.DataFrame(normal(100, 3) + 10 * np.arange(3), columns=["a", "b", "c"])
    detector, row = EmbeddingDetector().fit(table), pd.Series({"c": 20, "a": 0, "b": 15})
    found = detector.explain(row)
    assert found.score == detector.explain([0, 15, 20]).score
    assert found.differences[0][:2] == ("b", 15)


def test_a_table_is_refused_by_the_column_that_is_wrong():
    table = pd.DataFrame(normal(30, 2), columns=["a", "b"])
    for values in ("text", list(normal(30, 4))):
        with pytest.raises(ValueError, match="column 'c' does not hold one number"):
            EmbeddingDetector().fit(table.assign(c=values))
    with pytest.raises(ValueError, match=r"has the columns \['label'\]"):
        EmbeddingDetector().fit(table).predict(table.assign(label=1))
