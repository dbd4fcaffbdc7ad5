import numpy as np
import pytest

from benchmarks.graphs.__main__ import main
from benchmarks.graphs.experiments import experiments
from benchmarks.graphs.harness import METHODS, judge, method, plan, run
from benchmarks.graphs.methods import ALONE, FLAGS
from benchmarks.graphs.protocols import ANOMALY_SETS, PAIRS, TEN_ANOMALY_SETS, pair_split
from benchmarks.graphs.summary import Column, Line, Summary, published
from benchmarks.store import Results
from hyperood.scoring import CalibrationWarning

POOLS = {"first": 2, "random": 1, "swapped": 1, "rare": 1}


@pytest.fixture
def fits():
    """Register the method `size`, and return the list of its fits."""
    made = []

    @method("Size", sees_pool=["centred"])
    def size(train, seed, sign=1):
        made.append((len(train), seed))
        return lambda pool: {"centred": sign * (pool.sizes - pool.sizes.mean())}

    yield made
    del METHODS["size"]


def test_scores_get_an_auc_and_flags_a_false_alarm_rate():
    outputs = {"score": [0, 2, 1, 3], "flags": [True, False, True, True]}
    assert judge(outputs, np.array([False, False, True, True])) == {
        "auc": {"score": 75},
        "false_alarms": {"flags": 50},
    }


def test_one_fit_serves_every_pool_and_a_second_run_only_fills_gaps(root, tmp_path, fits):
    run(plan("size", ["BZR+COX2"], POOLS), root, tmp_path)
    assert fits == [(36, 0), (31, 0), (36, 1)]
    run(plan("size", ["BZR+COX2"], POOLS | {"first": 3}), root, tmp_path)
    assert fits[3:] == [(36, 2)]
    assert len(Results("size", tmp_path).rows()) == 6


def test_no_fit_starts_after_the_deadline(root, tmp_path, fits):
    run(plan("size", ["BZR+COX2"], POOLS), root, tmp_path, deadline=0)
    assert not fits


def test_a_fit_that_another_worker_has_begun_is_skipped(root, tmp_path, fits):
    def fit(train, seed):
        run(trials, root, tmp_path)
        return inner(train, seed)

    trials, inner = plan("size", ["BZR+COX2"], {"first": 2}), METHODS["size"].fit
    METHODS["size"] = METHODS["size"]._replace(fit=fit)
    run(trials, root, tmp_path)
    assert fits == [(36, 1), (36, 0)]


def test_a_grid_keeps_settings_apart_and_counts_only_whole_seeds(root, tmp_path, fits):
    trials = plan("size", ["BZR+COX2"], POOLS) + plan("size", ["BZR+COX2"], {"first": 1}, sign=-1)
    run(trials, root, tmp_path)
    summary = Summary(tmp_path)
    (line,) = summary.lines("size")
    gain = Line("Gain", "size", "centred", minus=line._replace(settings={"sign": -1}))
    columns = [Column("One", ["BZR+COX2"], ["first"]), Column("Ten", PAIRS, ["first"])]
    assert summary.grid([line, gain], columns, {"GOOD-D": ["1", "2"]}).splitlines()[2:5] == [
        "| Size, centred | yes | 2 | 100.0 ± 0.0 | not run |",
        "| Gain | yes | 1 | 100.0 | not run |",
        "| *GOOD-D (quoted)* | yes |  | 1 | 2 |",
    ]


def test_quoted_figures_have_the_papers_means():
    assert published("table1", [Column("", PAIRS, [])])["HGOOD-D"] == ["85.75"]
    assert published("table2", [Column("", TEN_ANOMALY_SETS, [])])["HGOOD-D"] == ["78.28"]


def test_experiments_name_known_methods_and_reported_seeds():
    trials = [trial for planned in experiments().values() for trial in planned]
    assert {trial.method for trial in trials} == set(METHODS) - {"paper"}
    assert {trial.seed for trial in trials} == set(range(5))
    assert {trial.data for trial in trials} >= {*PAIRS, *ANOMALY_SETS}


def test_the_command_writes_a_new_method_into_the_tables(root, tmp_path, fits, monkeypatch):
    monkeypatch.setattr("benchmarks.graphs.__main__.PAIRS", ["BZR+COX2"])
    main([str(root), "size", "--results", str(tmp_path)])
    table = (tmp_path / "graph_table1.md").read_text(encoding="utf-8")
    assert "| Size, centred | yes | 5 | 100.0 ± 0.0 | not run |" in table


def test_worker_processes_know_the_methods(root, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.graphs.__main__.PAIRS", ["BZR+COX2"])
    main([str(root), "node_count", "--results", str(tmp_path), "--workers", "2"])
    assert len(Results("node_count", tmp_path / "graphs").rows()) == 14


@pytest.mark.parametrize(
    ("name", "settings"),
    [("tanimoto", {}), ("wl_kernel", {}), ("propagation_kernel", {}), ("ocgin", {"steps": 5})],
)
def test_a_baseline_scores_each_graph_alone(root, name, settings):
    train, pool, _ = pair_split(root, "esol+muv", 0)
    score = METHODS[name].fit(train, 0, **settings)
    for together, apart in zip(score(pool).values(), score(pool[2:4]).values(), strict=True):
        np.testing.assert_allclose(together[2:4], apart, rtol=1e-4)
        assert np.ptp(np.asarray(together)) > 0


@pytest.mark.parametrize("name", ["untrained", "hgoodd_untrained"])
def test_a_detector_gives_flags_and_the_pool_score_that_it_declares(root, name):
    train, pool, truth = pair_split(root, "BZR+COX2", 0, first=True)
    with pytest.warns(CalibrationWarning):
        judged = judge(METHODS[name].fit(train, 0)(pool), truth)
    assert list(judged["auc"]) == [ALONE, *METHODS[name].sees_pool]
    assert judged["auc"][ALONE] == 100
    assert list(judged["false_alarms"]) == [FLAGS]
