import numpy as np
import pandas as pd
import pytest

from hyperood import demo_molecules, load
from hyperood.cli import run

COLUMNS = ["--value-column", "y", "--prediction-column", "guess"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """train.csv, new.csv and a model of errors. The value is about the length of the SMILES."""
    folder, rng = tmp_path_factory.mktemp("errors"), np.random.default_rng(0)
    table = pd.DataFrame({"smiles": demo_molecules(train=200, test=1).train})
    table["guess"] = table["smiles"].str.len() / 10
    table["y"] = table["guess"] + rng.normal(size=200)
    table[:120].to_csv(folder / "train.csv", index=False)
    table[120:].to_csv(folder / "new.csv", index=False)
    assert run(["fit", f"{folder}/train.csv", *COLUMNS, "-o", f"{folder}/model"]) == 0
    return folder


def test_score_adds_the_intervals_that_python_gives(command, folder, tmp_path):
    new = pd.read_csv(folder / "new.csv").astype({"guess": object})
    new.loc[1, "guess"], new.loc[2, "smiles"] = "", "C(C"
    new.to_csv(tmp_path / "in.csv", index=False)
    options = ["--prediction-column", "guess", "--coverage", 0.8, "-o", tmp_path / "out.csv"]
    done = command("score", folder / "model", tmp_path / "in.csv", *options)
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found)[-5:] == ["dropped", "expected_error", "low", "high", "guess"]
    assert found[["score", "low"]][:3].isna().to_numpy().tolist() == [[0, 0], [0, 1], [1, 1]]
    bounds = load(folder / "model").interval(new["smiles"], new["guess"], 0.8, on_error="keep")
    assert found[["low", "high"]].to_numpy() == pytest.approx(bounds, abs=1e-4, nan_ok=True)
    assert "1 without a prediction" in done.err[-1]


def test_the_file_also_serves_as_a_plain_model(command, folder):
    plain = command("score", folder / "model", folder / "new.csv")
    assert "low" not in plain.rows[0] and "--prediction-column" in plain.err[0]
    assert len(command("screen", folder / "model", folder / "new.csv").rows) == 80
    assert "errors learned from  120" in command("info", folder / "model").out


def test_evaluate_prints_and_draws_errors_by_familiarity(command, folder, tmp_path):
    done = command("evaluate", folder / "model", folder / "new.csv", "--plot", tmp_path / "e.svg")
    new = pd.read_csv(folder / "new.csv")
    lines = done.out.splitlines()
    assert lines[4].split()[:3] == ["least", "familiar", "20"]
    assert lines[5].split()[:3] == ["all", "80", f"{(new['y'] - new['guess']).abs().mean():.3g}"]
    assert "least familiar" in (tmp_path / "e.svg").read_text("utf-8")


def test_a_table_of_vectors_takes_a_spread_and_names_censored_rows(command, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4)), columns=["a", "b", "y", "guess"])
    table = table.assign(sd=rng.random(60)).astype({"y": object})
    table.loc[4, "y"] = ">10000"
    table.to_csv(path := tmp_path / "table.csv", index=False)
    done = command("fit", path, *COLUMNS, "--spread-column", "sd", "-o", tmp_path / "model")
    assert "row 5 (the true value is '>10000')" in done.err[0]
    assert "59 rows of vectors of width 2" in done.err[-1]
    rows = command("score", tmp_path / "model", path, "--prediction-column", "guess").rows
    assert all(float(row["low"]) < float(row["guess"]) < float(row["high"]) for row in rows)
    assert len(rows) == 60


def test_mistakes_are_named(command, folder, molecule_files, tmp_path):
    train, plain = folder / "train.csv", molecule_files / "model"
    same = ["--value-column", "y", "--prediction-column", "y"]
    for arguments, message in [
        (["fit", train, *same, "-o", tmp_path / "m"], "made in sample"),
        (["fit", train, *same[:2], "-o", tmp_path / "m"], "give both"),
        (["score", plain, train, *same[2:]], "has not learned"),
        (["score", folder / "model", train, "--prediction-column", "absent"], "absent"),
        (["evaluate", plain, train], "give OOD"),
        (["evaluate", folder / "model", train, train, *same], "leave OOD out"),
    ]:
        done = command(*arguments)
        assert done.status and message in done.err[-1], arguments
