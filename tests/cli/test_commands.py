import io
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hyperood import GraphDetector, load, read_graphs
from hyperood.batch import feeding
from hyperood.cli import demo, terminal
from hyperood.scoring.metrics import evaluate

# These commands print their warnings, and the tests read them.
pytestmark = pytest.mark.filterwarnings("default::UserWarning")
QUERY = 'name,smiles,score\n=1+1,CCO,-1.5\nbad,C(C,2\n"a,b",c1ccccc1C(=O)Nc1ccccc1,3\nend,C(C,4\n'


@pytest.fixture(autouse=True)
def _folder(molecule_files, tmp_path, monkeypatch):
    shutil.copytree(molecule_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("query.csv").write_text(QUERY)


@pytest.mark.parametrize("name", ["score", "screen"])
def test_each_record_keeps_its_row(command, name):
    result = command(name, "model", "query.csv", "--keep-columns", "score, smiles")
    assert result.status == 0
    family = "family," * (name == "screen")
    notes = "nearest_smiles,similarity,reason,dropped"
    header = f"row,id,score,p_value,ood,nearest,error,known,{notes},{family}input_score,smiles"
    assert result.out.splitlines()[0] == header
    assert [row["id"] for row in result.rows] == ["'=1+1", "bad", "a,b", "end"]
    assert [row["input_score"] for row in result.rows] == ["-1.5", "2", "3", "4"]
    for row, readable in zip(result.rows, [True, False, True, False], strict=True):
        filled = [bool(row[column]) for column in ("score", "p_value", "ood", "nearest", "error")]
        assert filled == [readable] * 4 + [not readable]
    assert "4 rows" in result.err[-1] and "2 unreadable (row 2: " in result.err[-1]


def test_file_summary_and_predict_give_the_same_flags(command):
    result = command("score", "model", "novel.smi", "-o", "out.parquet", "--alpha", 0.1)
    flags = load("model").predict(read_graphs("novel.smi"), alpha=0.1)
    assert 0 < flags.sum() < 40
    assert pd.read_parquet("out.parquet")["ood"].tolist() == flags.tolist()
    assert result.out == "" and len(result.err) == 1
    assert result.err[0].startswith(f"Scored 40 rows: {flags.sum()} flagged")


def test_screen_in_chunks_agrees_with_python(command, monkeypatch):
    monkeypatch.setattr(feeding, "CHUNK_SIZE", 16)
    rows = command("screen", "model", "novel.smi", "--fdr", 0.2, "--workers", 2).rows
    expected = load("model").screen(read_graphs("novel.smi"), fdr=0.2)
    assert expected.flagged.any()
    assert [int(row["ood"]) for row in rows] == expected.flagged.tolist()
    np.testing.assert_allclose([float(row["score"]) for row in rows], expected.scores, atol=1e-4)


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"CCO one\nCCN two\n")))
    assert command("score", "model", "-", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv")["id"].tolist() == ["one", "two"]


@pytest.mark.parametrize(("name", "option"), [("score", "--alpha"), ("screen", "--fdr")])
def test_a_rate_out_of_reach_warns_and_leaves_the_flags_blank(command, name, option):
    result = command(name, "model", "novel.smi", option, 0.001)
    assert result.status == 0
    assert all(row["score"] and not row["ood"] for row in result.rows)
    warning, summary = result.err
    assert warning.startswith("warning: ") and "smallest usable" in warning
    assert "cannot flag" in summary


def test_fit_names_unreadable_rows_and_keeps_groups_together(command):
    smiles = Path("train.smi").read_text().split()
    smiles[1] = smiles[6] = "C(C"
    pd.DataFrame({"smiles": smiles, "series": np.arange(300) // 10}).to_csv("a.csv", index=False)
    result = command("fit", "a.csv", "-o", "new", "--fast", "--group-column", "series")
    assert result.status == 0
    assert result.err[0].startswith("warning: Left out 2 unreadable rows: 2, 7 ")
    scores = load("new").decision_scores_
    expected = GraphDetector().fit(smiles, groups=np.arange(300) // 10, on_error="keep")
    np.testing.assert_allclose(scores, expected.decision_scores_, rtol=1e-4)
    assert np.isnan(scores).nonzero()[0].tolist() == [1, 6]


def test_the_training_file_is_all_known_and_never_flagged(command):
    result = command("score", "model", "train.smi", "--alpha", 0.5)
    assert {(row["known"], row["ood"], row["p_value"]) for row in result.rows} == {("1", "0", "1")}
    assert "0 flagged" in result.err[0] and "300 known" in result.err[0]


def test_fit_has_options_for_scaffolds_and_the_network(command):
    Path("few.smi").write_text("\n".join(Path("train.smi").read_text().split()[:12]))
    result = command("fit", "few.smi", "-o", "new", "--group-by-scaffold")
    assert "smallest usable alpha is 0.077" in result.err[-2]
    expected = GraphDetector().fit(read_graphs("few.smi"), groups="scaffold")
    np.testing.assert_allclose(load("new").decision_scores_, expected.decision_scores_, rtol=1e-4)
    assert command("fit", "few.smi", "-o", "new", "--network").status == 0
    assert list(load("new").encoders_) == ["hgood-d", "counts", "moments"]
    assert command("fit", "few.smi", "-o", "new", "--network", "--fast").status == 2


def test_a_folder_of_graphs(command):
    for folder, graphs in {
        "rings": map(nx.cycle_graph, range(5, 95)),
        "new": [nx.cycle_graph(30), nx.complete_graph(9)],
    }.items():
        Path(folder).mkdir()
        for number, graph in enumerate(graphs):
            nx.write_edgelist(graph, f"{folder}/{number}.edges", data=False)
    assert command("fit", "rings", "-o", "new.model", "--fast").status == 0
    assert [row["ood"] for row in command("score", "new.model", "new").rows] == ["0", "1"]
    assert "fitted on molecules" in command("score", "model", "new").err[0]


def test_embeddings(command):
    vectors = np.random.default_rng(0).normal(size=(300, 4)) * [1, 2, 3, 50]
    table = pd.DataFrame(vectors, [f"v{row}" for row in range(300)], list("abcd"))
    table.to_csv("train.csv", index_label="id")
    np.save("new.npy", [vectors[0], [40, 0, 0, 0]])
    np.save("wide.npy", np.ones((2, 5)))
    assert command("fit", "train.csv", "-o", "vectors").status == 0
    rows = command("score", "vectors", "new.npy").rows
    assert [row["ood"] for row in rows] == ["0", "1"] and rows[0]["nearest"].startswith("v")
    assert len(command("screen", "vectors", "new.npy").rows) == 2
    assert "vector norm" in command("evaluate", "vectors", "train.csv", "new.npy").out
    assert command("score", "vectors", "wide.npy").status == 1
    assert "holds embeddings" in command("score", "model", "new.npy").err[0]

    table[list("dcba")].to_csv("reordered.csv", index_label="id")
    table.rename(columns={"b": "z"}).to_csv("renamed.csv", index_label="id")
    assert command("score", "vectors", "reordered.csv") == command("score", "vectors", "train.csv")
    assert "'b'" in command("score", "vectors", "renamed.csv").err[0]


def test_a_label_column_gives_classes_and_never_measurements(command):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table["kind"] = ["cat", "dog", ""] * 20
    table.to_csv("labelled.csv", index=False)
    fit = "fit", "labelled.csv", "-o", "labelled"
    assert command(*fit, "--label-column", "kind", "--fast", "--scaling", "shared").status == 0
    detector = load("labelled")
    assert (detector.info()["classes"], detector.train, detector.scaling) == (2, False, "shared")
    assert "holds measurements" in command(*fit, "--label-column", "c").err[-1]


def test_evaluate_and_info(command):
    detector = load("model")
    familiar, novel = read_graphs("familiar.smi"), read_graphs("novel.smi")
    metrics = evaluate(detector.decision_function(familiar), detector.decision_function(novel))
    lines = command("evaluate", "model", "familiar.smi", "novel.smi").out.splitlines()
    assert lines[1].split() == ["hyperood", *(f"{value:.1%}" for value in metrics.values())]
    assert lines[2].startswith("node count")
    assert f"false-alarm rate is {detector.predict(familiar).mean():.1%}" in lines[3]
    assert "training items 300" in " ".join(command("info", "model").out.split())


def test_evaluate_warns_of_training_items(command):
    assert not command("evaluate", "model", "familiar.smi", "novel.smi").err
    (warning,) = command("evaluate", "model", "train.smi", "novel.smi").err
    assert "train.smi has 300 rows from the training set" in warning


def test_demo(command, monkeypatch):
    monkeypatch.setattr(demo, "TRAIN", 200)
    monkeypatch.setattr(demo, "TEST", 20)
    result = command("demo", "--fast")
    assert (result.status, result.err) == (0, [])
    assert "AUC" in result.out and "false-alarm rate" in result.out
    assert "40 molecules" in Path("hyperood-demo.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit empty.csv -o out.csv", "empty.csv"),
        ("fit query.csv -o out.csv --id-column nope", "nope"),
        ("fit few.smi -o out.csv", "Too few"),
        ("fit broken.smi -o out.csv", "No record is readable"),
        ("fit nan.npy -o out.csv", "NaN"),
        ("fit train.smi -o train.smi", "overwrite"),
        ("fit train.smi -o out.csv --device gpu9", "no device 'gpu9'"),
        ("fit train.smi", "--output"),
        ("score model missing.csv -o out.csv", "missing.csv"),
        ("score model broken.smi -o out.csv", "No record is readable"),
        ("score cut query.csv -o out.csv", "cut"),
        ("score query.csv model -o out.csv", "query.csv"),
        ("score model query.csv -o query.csv", "overwrite"),
        ("score model query.csv -o model", "overwrite"),
        ("score model query.csv -o out.sdf", ".parquet"),
        ("score model query.csv -o nowhere/out.csv", "nowhere"),
        ("score model query.csv -o out.csv --keep-columns nope", "nope"),
        ("score model query.csv -o out.csv --alpha 5", "between 0 and 1"),
        ("score model query.csv --resume", "file to a file"),
        ("screen model broken.smi -o out.csv", "readable"),
        ("screen model query.csv -o model", "overwrite"),
        ("evaluate model familiar.smi broken.smi", "broken.smi"),
        ("info cut", "cut"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(command, line, message):
    Path("out.csv").write_text("earlier")
    Path("empty.csv").touch()
    Path("few.smi").write_text("CCO\nCCN\n")
    Path("broken.smi").write_text("C(C\nC1CC\n")
    Path("cut").write_bytes(Path("model").read_bytes()[:-100])
    np.save("nan.npy", np.full((9, 2), np.nan))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = command(*line.split())
    assert status in (1, 2) and out == ""
    assert len(err) == 1 and err[0].startswith("error: ") and message in err[0]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_progress_shows_the_rate_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.monotonic", iter(range(1, 1000)).__next__)
    with terminal.progress("Scoring", "rows") as update:
        update(1000, None)
        update(3000, None)
    shown = capsys.readouterr().err
    assert "3,000 rows" in shown and "a second" in shown


def test_start_up_imports_only_what_it_needs():
    script = """
import sys
from hyperood.cli import run
assert run(["--help"]) == 0 and not {"torch", "numpy"} & set(sys.modules)
assert run(["score", "model", "query.csv"]) == 0
assert not {"torch_geometric", "networkx", "matplotlib", "dask"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_closed_pipe_ends_the_command_quietly():
    arguments = [sys.executable, "-m", "hyperood", "score", "model", "train.smi"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
