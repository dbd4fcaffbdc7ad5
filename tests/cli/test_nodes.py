import csv

import numpy as np
import pytest

from hyperood.cli import run

SIZE = 240
KINDS = np.arange(SIZE) % 3
X = np.eye(3)[KINDS].repeat(2, 1) + np.random.default_rng(0).normal(0, 0.3, (SIZE, 6))
NAMES = ["=1+1", *(f"n{node}" for node in range(1, SIZE))]
FIT = ["nodes", "edges.csv", "--features", "x.csv", "--labels", "y.csv"]


def write(path, *rows):
    with open(path, "w", newline="") as stream:  # noqa: PTH123
        csv.writer(stream).writerows(rows)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("edges.csv", ("source", "target"), *zip(NAMES, NAMES[3:], strict=False))
    write("x.csv", ("id", *"abcdef"), *zip(NAMES, *X.T, strict=True))
    known = [node for node in range(SIZE) if KINDS[node] < 2 and node % 4]
    write("y.csv", ("id", "label"), *((NAMES[n], ["cat", "dog"][KINDS[n]]) for n in known))


def table(capsys, *arguments):
    assert run(arguments) == 0
    out, err = capsys.readouterr()
    return list(csv.DictReader(out.splitlines())), err


@pytest.mark.parametrize("rate", [[], ["--fdr", "0.1"]])
def test_it_names_known_nodes_and_flags_the_others(capsys, rate):
    rows, summary = table(capsys, *FIT, *rate)
    assert list(rows[0]) == ["id", "class", "confidence", "score", "p_value", "ood", "group"]
    assert [row["id"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert {row["class"] for row in rows[::3]} == {"cat"}
    flags = np.array([int(row["ood"]) for row in rows])
    assert flags[KINDS == 2].all() and flags[KINDS < 2].mean() < 0.15
    assert f"240 nodes against 2 known classes: {flags.sum()} flagged" in summary
    assert "Edges: features and scores diffused." in summary
    assert {row["group"] for row in rows[2::3]} == {"1"}
    assert [bool(row["group"]) for row in rows] == flags.tolist()


def test_a_labelled_node_is_never_flagged(capsys):
    rows = table(capsys, *FIT, "--alpha", "0.5")[0]
    labelled = [row for node, row in enumerate(rows) if KINDS[node] < 2 and node % 4]
    assert min(float(row["p_value"]) for row in labelled) < 0.5
    assert {(row["ood"], row["group"]) for row in labelled} == {("0", "")}


def test_edges_of_weight_zero_change_nothing_and_a_model_remembers_their_column(capsys):
    plain, real = table(capsys, *FIT)[0], zip(NAMES, NAMES[3:], [2] * SIZE, strict=False)
    idle = zip(NAMES, NAMES[1:], [0] * SIZE, strict=False)
    write("edges.csv", ("source", "target", "calls"), *real, *idle)
    assert table(capsys, *FIT, "--weight-column", "calls", "--save", "model")[0] == plain
    assert table(capsys, *FIT[:4], "--model", "model")[0] == plain
    assert table(capsys, *FIT[:4], "--model", "model", "--no-weights")[0] != plain


def test_a_saved_model_finds_its_rows_and_columns_in_any_order(capsys):
    rows, _ = table(capsys, *FIT, "--save", "model", "--fdr", "0.1")
    write("x.csv", (*"fedcba", "id"), *zip(*X[::-1, ::-1].T, NAMES[::-1], strict=True))
    assert table(capsys, *FIT[:4], "--model", "model", "--fdr", "0.1")[0] == rows[::-1]


def test_too_few_labels_give_scores_and_blank_flags(capsys):
    write("y.csv", ("n3", "cat"), ("n1", "dog"), ("n4", "dog"))
    rows, err = table(capsys, *FIT[:2], *FIT[4:])
    assert all(row["score"] and not row["ood"] for row in rows)
    assert "smallest usable alpha" in err and "cannot flag" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FIT[:4], "either --labels"),
        ([*FIT, "--model", "model"], "either --labels"),
        ([*FIT, "-o", "y.csv"], "would overwrite"),
        ([*FIT, "-o", "out.csv", "--save", "out.csv"], "two files"),
    ],
)
def test_mistakes_are_one_line(capsys, arguments, message):
    assert run(arguments) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
