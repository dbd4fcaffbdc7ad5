import csv
import gzip
import json
import re
from base64 import b64decode
from html import unescape

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem

from hyperood import EmbeddingDetector
from hyperood.cli import run
from hyperood.report import cards, findings, payload, write_report
from hyperood.report.histogram import Histogram
from hyperood.report.rendering import percent
from hyperood.scoring import CalibrationWarning, Family


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def words(path):
    body = re.sub(r"<(style|script).*?</\1>", "", path.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def stored(path):
    data = re.search(r'id="data"[^>]*>([^<]*)', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(b64decode(data)))


def columns(path):
    """The table's visible columns, by their headings."""
    return {
        c["label"]: [c["values"][code] for code in c["codes"]] if "codes" in c else c.get("values")
        for c in stored(path)["columns"]
    }


def detail(path, row):
    data = stored(path)
    return data["details"][data["detailOfRow"][row]]


@pytest.mark.parametrize("command, rate", [("score", "--alpha=0.1"), ("screen", "--fdr=0.3")])
def test_the_report_says_what_the_csv_says(chemist, molecules, command, rate, path, capsys):
    smiles = [*molecules.familiar, "C(C", *molecules.novel]
    lines = [f"m{number},{text},batch {number % 3}" for number, text in enumerate(smiles)]
    model, source, output = (path.with_name(name) for name in ("model", "in.csv", "out.csv"))
    source.write_text("\n".join(["id,smiles,batch", *lines]))
    chemist.save(model)
    for name, target in ((command, output), ("report", path)):
        assert (
            run([name, str(model), str(source), rate, "--keep-columns=batch", f"-o{target}"]) == 0
        )
    first, second = capsys.readouterr().err.splitlines()
    assert first.split(" at ")[0] == second.split(" at ")[0]

    rows, shown = list(csv.DictReader(output.read_text().splitlines())), columns(path)
    assert shown["Result"] == [int(row["ood"]) if row["ood"] else None for row in rows]
    for ours, theirs in {"ID": "id", "Closest known": "nearest", "Problem": "error"}.items():
        assert shown[ours] == [row[theirs] for row in rows]
    for ours, theirs in {"Score": "score", "p-value": "p_value"}.items():
        expected = [float(row[theirs] or "nan") for row in rows]
        np.testing.assert_array_equal(np.array(shown[ours], float), expected)
    assert shown["SMILES"] == smiles and shown["batch"][:2] == ["batch 0", "batch 1"]
    flagged, text = shown["Result"].count(1), words(path)
    assert flagged and f"{flagged} of 80 molecules are flagged" in text
    assert "41 m40 not a valid SMILES" in text and "in.csv" in text
    assert ("false discovery rate of 0.3" if command == "screen" else "at most 0.1 (alpha)") in text


def test_a_known_item_among_the_flagged_does_not_move_the_threshold(vectors):
    huddle = vectors[:40] / 10 + 2
    detector = EmbeddingDetector().fit(np.r_[vectors[:200], huddle[:1]])
    found = findings.Findings.of(
        detector, detector.records(np.r_[huddle, vectors[200:]]), 0.05, 0.1, None, 1, None
    )
    least_flagged = found.table["score"][found.flagged].min()
    assert found.table["score"][0] > least_flagged > Histogram.of(found).threshold


def test_a_tile_shows_only_members_that_have_its_shared_part(chemist):
    smiles = [f"{tail}C12CC3CC(CC(C3)C1)C2" for tail in ("C", "CC", "N")] + ["CC1CC2CCC1C2"] * 2
    found = findings.Findings.of(chemist, chemist.records(smiles), 0.05, 0.1, None, 1, None)
    family = Family(np.array([0, 3, 4]), 0, 0.01, 0, "C1C2CC3CC1CC(C2)C3")
    assert cards._typical(found, family) == [0]
    assert cards._typical(found, family._replace(substructure="")) == [0, 3]


def test_cards_give_reasons_and_identical_molecules_share_one(chemist, molecules, path):
    arsenical = "O=C(Nc1ccccc1)c1ccc(cc1)[As](=O)(O)O"
    smiles = [arsenical] * 300 + [arsenical + ".Cl", "C" * 60, molecules.train[0]]
    write_report(chemist, smiles, path, cards=5)
    data = stored(path)
    assert sorted(data["highest"]) in ([0, 301, 302], [300, 301, 302])
    assert data["copies"] == [list(range(301))] and len(data["details"]) == 4
    assert "Contains arsenic (As), which no known molecule has." in detail(path, 7)["reasons"]
    assert detail(path, 301)["reasons"][0].startswith("Large, at 60 heavy atoms")
    # The salt is the same to the model, and is still drawn as it was given.
    assert len(detail(path, 300)["sketch"]["xy"]) == len(detail(path, 0)["sketch"]["xy"]) + 2


def test_shading_follows_the_atoms_past_explicit_hydrogens_and_counter_ions(chemist, path):
    write_report(chemist, ["Cl.[H]N([H])c1ccc(cc1)C(=O)Nc1ccc([Se]C)cc1"], path)
    sketch = detail(path, 0)["sketch"]
    hottest = sketch["heat"].index("9")
    symbols = {atom: symbol for atom, symbol, *_ in sketch["labels"]}
    selenium = next(atom for atom, symbol in symbols.items() if symbol == "Se")
    assert abs(hottest - selenium) <= 1 and sketch["heat"][0] == "0" and "H" not in symbols.values()


def test_a_large_input_explains_its_highest_rows_and_leaves_families_to_fdr(
    chemist, molecules, path, monkeypatch
):
    monkeypatch.setattr(cards, "ALL_EXPLAINED", 20)
    monkeypatch.setattr(cards, "HIGHEST_EXPLAINED", 8)
    monkeypatch.setattr(findings, "MOST_FOR_FAMILIES", 100)
    write_report(chemist, molecules.novel, path, cards=2)
    explained = np.array(stored(path)["detailOfRow"]) >= 0
    scores = np.array(columns(path)["Score"])
    assert explained.sum() == 10 and scores[explained].min() >= scores[~explained].max()
    assert "They were not looked for" in words(path) and "Family tree" not in words(path)


def test_with_no_cards_the_page_holds_no_training_structure(chemist, molecules, path):
    write_report(chemist, molecules.novel, path, cards=0)
    data = stored(path)
    assert all(list(known) == ["id"] for known in data["known"])
    assert not any(json.dumps(smiles) in json.dumps(data) for smiles in molecules.train)
    write_report(chemist, molecules.novel, path)
    assert f"structures of {len(stored(path)['known'])} training molecules" in words(path)


def test_molecules_that_are_not_text_are_shown_as_smiles(chemist, path):
    source = path.with_name("in.sdf")
    source.write_text(Chem.MolToMolBlock(Chem.MolFromSmiles("OCC(N)Br")))
    for given in (source, [Chem.MolFromSmiles("OCC(N)Br")], np.array(["OCC(N)Br"])):
        write_report(chemist, given, path, cards=0)
        assert columns(path)["SMILES"] == ["OCC(N)Br"]
        assert "1 of 1 molecule is flagged" in words(path)


def test_graphs_of_any_size_get_cards(forester, path):
    graphs = [nx.empty_graph(1), nx.complete_graph(9), nx.path_graph(900), nx.Graph()]
    summary = write_report(forester, graphs, path, ids=list("abcd"))
    assert (summary.flagged, summary.unreadable) == (3, 1)
    assert [len(detail(path, 2)["sketch"]["links"]), detail(path, 2)["sketch"]["size"]] == [
        200,
        900,
    ]
    assert detail(path, 0)["reasons"][0].startswith("Small, at 1 node:")
    assert "SMILES" not in columns(path)


def test_a_vector_card_names_the_column_to_blame(surveyor, vectors, path):
    queries = torch.tensor(vectors[:5], requires_grad=True).clone()
    queries[1, 3], queries[2, 0] = 25, torch.nan
    assert write_report(surveyor, queries, path, cards=1).unreadable == 1
    name, value, share = detail(path, 1)["differences"][0]
    assert (name, value) == ("column 4", 25) and share > 0.9


def test_named_columns_keep_their_names_in_any_order(vectors, path):
    frame = pd.DataFrame(vectors, columns=list("abcdef"))
    query = frame[:1].assign(b=25.0)[list("fedcba")]
    write_report(EmbeddingDetector().fit(frame), query, path)
    assert detail(path, 0)["differences"][0][:2] == ["b", 25]


@pytest.mark.parametrize("rate", [{"alpha": 0.001}, {"fdr": 0.001}])
@pytest.mark.parametrize(
    "calibration, cause", [(0, "without calibration"), (0.1, "smallest usable")]
)
def test_a_model_that_cannot_flag_ranks_and_says_why(vectors, rate, calibration, cause, path):
    detector = EmbeddingDetector(calibration=calibration).fit(vectors[:100])
    with pytest.warns(CalibrationWarning, match=cause) as caught:
        assert write_report(detector, vectors[:9] + 5, path, cards=1, **rate).flagged is None
    assert len(caught) == 1 and cause in words(path)
    assert "9 vectors, ranked" in words(path) and "Not flagged" not in words(path)
    assert "Result" not in columns(path) and ("p-value" in columns(path)) == bool(calibration)


def test_the_same_input_gives_the_same_file(surveyor, vectors, path):
    pages = []
    for _ in range(2):
        write_report(surveyor, vectors[:20], path, cards=1)
        pages.append(path.read_bytes())
    assert pages[0] == pages[1]


@pytest.mark.parametrize(
    "source, options, message",
    [
        ([], {}, "no records"),
        (["C(C"], {}, "No record is readable"),
        (["C"], {"alpha": 5}, "alpha must lie between"),
        (["C"], {"fdr": 0}, "fdr must lie between"),
        (["C"], {"cards": 999}, "cards must be from 0 to 200"),
        (["C"], {"ids": ["a", "b"]}, "one value for each of 1"),
        ([nx.path_graph(3)], {}, "fitted on molecules"),
    ],
)
def test_bad_input_leaves_an_earlier_report_alone(chemist, source, options, message, path):
    path.write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write_report(chemist, source, path, **options)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_too_many_rows_are_refused_before_any_is_scored(chemist, path, monkeypatch):
    monkeypatch.setattr(findings, "MAX_ROWS", 1500)
    monkeypatch.setattr(findings, "score_chunks", None)
    path.with_name("in.smi").write_text("CCO\n" * 4000)
    for source in (path.with_name("in.smi"), ["CCO"] * 1501):
        with pytest.raises(ValueError, match=r"at most 1,500 rows.*hyperood score"):
            write_report(chemist, source, path)


def test_too_much_text_is_refused(surveyor, vectors, path, monkeypatch):
    monkeypatch.setattr(payload, "MAX_TEXT", 1000)
    with pytest.raises(ValueError, match="Keep fewer columns"):
        write_report(surveyor, vectors[:1], path, ids=["x" * 1000])


@pytest.mark.parametrize(
    "options, message",
    [
        (["-o", "out.csv"], "end its name with .html"),
        (["-o", "model.html"], "would overwrite the input"),
        (["-o", "out.html", "--alpha=0.05", "--fdr=0.1"], "not both"),
    ],
)
def test_the_command_refuses_in_one_line(surveyor, options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    surveyor.save("model.html")
    assert run(["report", "model.html", "in.npy", *options])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_audit_writes_the_page_beside_its_table_or_alone(vectors, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("train.npy", vectors[:200])
    np.save("test.npy", np.r_[vectors[:7], vectors[200:], vectors[:25] / 10 + 2])
    assert run(["audit", "train.npy", "test.npy", "-o", "a.csv", "--report", "a.html"]) == 0
    table, shown = pd.read_csv("a.csv"), columns(tmp_path / "a.html")
    assert shown["Result"] == table.ood.tolist() and shown["Discovery"] == table.discovery.tolist()
    text = words(tmp_path / "a.html")
    assert "holds 7 of the test set's 132 (5.3%)" in text and "One family stands out" in text

    assert run(["audit", "train.npy", "-o", "b.html"]) == 0
    assert "200 vectors, ranked" in words(tmp_path / "b.html") and not capsys.readouterr().out
    assert detail(tmp_path / "b.html", 0)["differences"]
    assert "Distinct vectors 200" in words(tmp_path / "b.html")
    assert "Calibrated on" not in words(tmp_path / "b.html")
    assert run(["audit", "train.npy", "--report", "c.csv"]) != 0


def test_an_explanation_displays_as_a_card_with_its_family(chemist):
    html = chemist.explain("CCO")._repr_html_()
    assert html.count("<img") == 6 and html.count("typical of") == 2
    assert "&lt;i&gt;T" in html and "<i>" not in html


def test_shares_never_round_to_none_or_all():
    shares = [0, 1e-6, 0.05, 0.2091, 0.999, 1]
    assert list(map(percent, shares)) == ["0%", "0.0001%", "5%", "21%", "over 99%", "100%"]
