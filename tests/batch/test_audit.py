import numpy as np
import pandas as pd
import pytest

from hyperood import audit, demo_molecules
from hyperood.cli import run

TRAIN, FAMILIAR, _ = demo_molecules(train=200, test=60)
VECTORS = np.random.default_rng(0).normal(size=(300, 8))
LONG = "CCCCCCCCCCC(=O)Nc1ccc(cc1)S(=O)(=O)N1CCN(CC1)c1ccccc1"


def test_one_set_gives_each_record_its_outlier_rank_duplicates_and_nearest_other():
    smiles = ["C(C", "[Xe]", *TRAIN, "[Xe]", f"{TRAIN[0]}.Cl", TRAIN[0], LONG, f"C{LONG}"]
    found = audit(smiles)
    table = pd.DataFrame(found.table).set_index("row")
    assert len(table) == len(smiles) and table.error[1] and np.isnan(table.score[1])
    assert table.score.nlargest(2).index.tolist() == [2, 203] and table.ood[2] == 1
    assert table.duplicates[[2, 3, 4, 204]].tolist() == [1, 2, 0, 2]
    assert table.duplicate_of[[2, 3, 4, 203, 204, 205]].tolist() == [
        "203",
        "204",
        "",
        "2",
        "3",
        "3",
    ]
    assert table.nearest[[206, 207]].tolist() == ["207", "206"] and table.near_copy[206] == 1
    assert not (table.nearest == table.id).any() and table.nearest[204] != "3"
    assert "206 readable rows, 203 are distinct" in found.summary.sentences[0]
    assert "stereoisomers count as one" in found.summary.sentences[0]
    assert "inspect row 2, " in found.summary.sentences[1]


def test_a_test_set_shows_its_leaks_and_its_new_family():
    huddle = np.random.default_rng(1).normal(size=(25, 8)) / 10 + 1
    found = audit(VECTORS[:200], np.r_[VECTORS[:10], VECTORS[10:15] + 1e-3, VECTORS[200:], huddle])
    table = pd.DataFrame(found.table)
    assert table.known.to_numpy().nonzero()[0].tolist() == list(range(10))
    assert table.near_copy.to_numpy().nonzero()[0].tolist() == list(range(10, 15))
    assert (table.family[115:] == 0).all() and found.screening.shift_p_value < 0.01
    assert found.summary.sentences[0].endswith("140 (7.1%), and a near copy of 5 more (3.6%).")


def test_a_small_set_with_repeats_counts_near_copies_once_and_claims_no_flags():
    first, second = audit([*TRAIN[:6], *[LONG, f"C{LONG}"] * 10]).summary.sentences
    assert "8 are distinct, and 2 of those have a near copy" in first
    assert second.startswith("Flags need 20 distinct rows. The most isolated are row ")


def test_an_unreadable_test_set_is_refused_with_a_reason():
    with pytest.raises(ValueError, match=r"No record is readable \(row 1: not a valid SMILES"):
        audit(TRAIN[:30], ["C(C", "C1CC"])


@pytest.mark.parametrize("files", [["data.csv"], ["data.csv", "test.csv"]])
def test_the_command_writes_what_python_finds(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, smiles in {"data.csv": TRAIN, "test.csv": FAMILIAR + TRAIN[:5]}.items():
        table = pd.DataFrame({"smiles": smiles, "family": "mine"})
        table.iloc[:, : 1 + (name == files[-1])].to_csv(name, index=False)
    assert run(["audit", *files, "-o", "audit.csv", "--keep-columns", "family"]) == 0
    written, expected = pd.read_csv("audit.csv"), audit(*files)
    np.testing.assert_allclose(written.score, expected.table["score"], rtol=1e-5)
    assert written.iloc[:, -1].eq("mine").all() and written.known.sum() == 5 * (len(files) - 1)
    assert expected.summary.sentences[0] in capsys.readouterr().err


def test_a_list_of_lists_is_audited_as_vectors():
    rows = np.random.default_rng(0).normal(size=(40, 3))
    assert audit(rows.tolist()).table["score"] == pytest.approx(audit(rows).table["score"])


@pytest.mark.parametrize("size", [80, 300])
def test_a_lone_foreign_element_is_flagged_on_an_ordinary_scaffold(size):
    silane = "O=C(Nc1ccccc1)c1ccc(cc1)[Si](C)(C)C"
    assert audit([silane, *demo_molecules(train=size, test=1).train]).table["ood"][0] == 1
