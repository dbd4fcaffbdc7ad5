import numpy as np
import pandas as pd
import pytest

from hyperood.io import holds_embeddings, read_embeddings, read_graphs, read_table

VALUES = np.array([[0.5, -1.25, 3.0], [2.5, 0.0, 1e-7], [1.125, 4.0, 5.5]])
FRAME = pd.DataFrame(VALUES, ["007", "b", "c"], ["x", "y", "z"]).rename_axis("id")
ROWS = ["1", "2", "3"]


@pytest.mark.parametrize(
    ("name", "save", "ids"),
    [
        ("a.npy", lambda path: np.save(path, VALUES), ROWS),
        ("a.txt", lambda path: np.savetxt(path, VALUES), ROWS),
        ("a.csv", lambda path: np.savetxt(path, VALUES, delimiter=",", header="x,y,z"), ROWS),
        ("a.csv", FRAME.to_csv, FRAME.index),
        ("a.csv", lambda path: FRAME.to_csv(path, header=["u", "v", "w"]), FRAME.index),
        ("a.csv", lambda path: FRAME.to_csv(path, sep=";", decimal=","), FRAME.index),
        ("a.csv", lambda path: FRAME.to_csv(path, header=False), FRAME.index),
        ("a.csv", lambda path: FRAME.to_csv(path, header=["0", "1", "2"]), FRAME.index),
        ("a.csv", lambda path: path.write_text("Run 3,,,\n\n" + FRAME.to_csv()), FRAME.index),
        ("a.csv", FRAME.assign(label=[0, 1, 1], note=list("pqp")).to_csv, FRAME.index),
        ("a.csv", pd.DataFrame(VALUES).to_csv, ["0", "1", "2"]),
        ("a.csv", lambda path: pd.DataFrame(VALUES).to_csv(path, index=False), ROWS),
        ("a.csv.gz", FRAME.to_csv, FRAME.index),
        ("a.xlsx", FRAME.to_excel, FRAME.index),
        ("a.parquet", FRAME.to_parquet, FRAME.index),
    ],
)
def test_embeddings_however_saved(tmp_path, name, save, ids):
    save(tmp_path / name)
    assert holds_embeddings(tmp_path / name)
    embeddings = read_embeddings(tmp_path / name)
    assert np.array_equal(embeddings.values, VALUES)
    assert embeddings.ids.tolist() == list(ids)


def test_kept_columns_are_not_coordinates(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    embeddings = read_embeddings(tmp_path / "a.csv", keep_columns=["y"])
    assert embeddings.names == ["x", "z"]
    assert embeddings.columns["y"].tolist() == ["-1.25", "0.0", "4.0"]


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "about 3", '"1,234"', '"1,234.5"'])
@pytest.mark.parametrize("line", [2, 4])
def test_a_bad_number_is_named_with_its_line(tmp_path, cell, line):
    lines = ["id,x,y", "a,1.5,2", "b,2.5,3", "c,3.5,4", "d,4.5,5"]
    lines[line - 1] = f"e,0.5,{cell}"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"line {line}: .* under 'y'"):
        read_embeddings(tmp_path / "a.csv")


@pytest.mark.parametrize("cells", [("1,234", "2,345"), ("1.234,5", "2.345,5")])
def test_a_column_with_thousands_marks_is_never_guessed_or_dropped(tmp_path, cells):
    (tmp_path / "a.csv").write_text("id;x;y\na;1;{}\nb;2;{}\n".format(*cells))
    with pytest.raises(ValueError, match="line 2"):
        read_embeddings(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(3), "shape"),
        (np.array([[1.0], [np.nan]]), "row 2"),
        (np.array([[{}]]), "not a readable .npy"),
    ],
)
def test_a_bad_array(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=message):
        read_embeddings(tmp_path / "a.npy")
    with pytest.raises(ValueError, match="holds embeddings"):
        read_graphs(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("node,label\na,x\nb,y\n", ["node", "label"], ["a", "x"]),
        ("Classes\n\nNode;Label\na;x\nb;y\n", ["Node", "Label"], ["a", "x"]),
        ("Classes,\nnode,label\na,\nb,1\nc,2\n", ["node", "label"], ["a", ""]),
        ("a,x\nb,y\n", None, ["a", "x"]),
        ("a,\nb,1\nc,2\nd,1\n", None, ["a", ""]),
        ("a,\nb,x\nc,y\nd,x\n", None, ["a", ""]),
        ("a,NA\nb,1\nc,2\nd,1\n", None, ["a", "NA"]),
        ("paper,topic\n1,x\n2,y\n", ["paper", "topic"], ["1", "x"]),
        ("0 1\n1 2\n", None, ["0", "1"]),
        ("label\nx\ny\n", ["label"], ["x"]),
        ("x\ny\n", None, ["x"]),
    ],
)
def test_the_header_is_found_and_no_record_is_lost(tmp_path, text, names, first):
    (tmp_path / "a.csv").write_text(text)
    table = read_table(tmp_path / "a.csv", header_names={"node", "label"})
    assert (table.names, table.sample[0]) == (names, first)
