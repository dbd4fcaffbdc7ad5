"""`fit` settles how its input is read, and later commands read by that."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hyperood import GraphDetector, demo_molecules, load
from hyperood.data import pack

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(result):
    assert result.status == 0, result.err
    return [float(row["score"]) for row in result.rows]


def graphs(count, seed, **shifts):
    rng, made = np.random.default_rng(seed), []
    for _ in range(count):
        made.append(graph := nx.path_graph(6))
        for key, shift in shifts.items():
            nx.set_node_attributes(graph, dict(enumerate(shift + rng.normal(size=6))), key)
    return made


def test_molecules_are_read_from_the_models_columns(command):
    train = demo_molecules(train=40, test=1).train
    table = pd.DataFrame({"name": range(40), "drawn": "CCO", "parent": train, "exp": 1.5})
    table.to_csv("a.csv", index=False)
    fitted = command("fit", "a.csv", "--structure-column", "parent", "-o", "model")
    assert fitted.err[0] == (
        "Read 40 molecules from `parent`, ids from `name`; ignoring `drawn`, `exp`."
    )
    Path("b.csv").write_text("smiles,Parent,key,name\nCCO,CCCCN,k,x\n")
    Path("c.csv").write_text("Ligand SMILES,CID,Title\nCCCCN,7,y\n")
    result = command("score", "model", "b.csv", "c.csv")
    assert scores(result) == pytest.approx([*load("model").decision_function(["CCCCN"])] * 2, 1e-5)
    assert [(row["row"], row["id"]) for row in result.rows] == [("1", "x"), ("2", "7")]
    other = command("score", "model", "c.csv")
    assert (
        other.err[0] == "Reading molecules from `Ligand SMILES`, ids from `CID`; ignoring `Title`."
    )


def test_vectors_are_read_by_name_and_without_their_row_numbers(command):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table[:50].sample(frac=1, random_state=0).reset_index().to_csv("a.csv", index=False)
    assert "50 vectors from `a`, `b`, `c`, ids" in command("fit", "a.csv", "-o", "model").err[0]
    table[50:][list("cab")].assign(d=0.5).reset_index().to_csv("b.csv", index=False)
    expected = load("model").decision_function(table[50:])
    assert scores(command("score", "model", "b.csv")) == pytest.approx(expected, abs=1e-4)
    table.rename(columns={"b": "d"}).to_csv("b.csv")
    assert "column 'b', which is missing" in command("score", "model", "b.csv").err[0]


def test_no_graph_of_a_file_depends_on_its_place(command):
    train = [nx.node_link_data(graph, edges="links") for graph in graphs(30, 0, w=0)]
    whole = {"nodes": [{"id": 0, "W": 0}, {"id": 1, "W": 1}], "links": [{"source": 0, "target": 1}]}
    for name, content in {"a": train, "b": [*train, whole], "c": whole}.items():
        Path(f"{name}.json").write_text(json.dumps(content))
    command("fit", "a.json", "-o", "model")
    alone = scores(command("score", "model", "c.json"))
    assert scores(command("score", "model", "b.json"))[-1:] == pytest.approx(alone, 1e-4)


def test_large_attributes_and_node_keys_survive_saving():
    GraphDetector().fit(graphs(60, 0, time=1.7e9)).save("model")
    detector = load("model")
    assert detector.predict(graphs(20, 1, time=1.7e9 + 30)).all()
    assert detector.predict(graphs(40, 2, time=1.7e9)).mean() <= 0.2
    with pytest.raises(ValueError, match="'time' is missing"), pytest.warns(UserWarning):
        detector.predict(graphs(1, 1, age=0))


def test_molecules_that_were_packed_as_drawn_get_the_same_scores(molecule_files):
    detector, salts = load(molecule_files / "model"), ["CC(=O)[O-].[Na+]", "C[C@H](N)CC.Cl"]
    drawn = detector.decision_function(pack(salts, standardize=False))
    assert drawn.tolist() == detector.decision_function(salts).tolist()


def test_a_device_that_cannot_work_is_refused_by_name(command):
    result = command("score", "model", "a.smi", "--device", "mps")
    assert result.status == 1 and "'mps'; use --device cpu or cuda" in result.err[0]
