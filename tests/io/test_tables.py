import numpy as np
import pandas as pd
import pytest

from hyperood.io import Input, holds_embeddings, read_embeddings, read_graphs, read_table

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

VALUES = np.array([[0.5, -1.25, 3.0], [2.5, 0.0, 1e-7], [1.125, 4.0, 5.5]])
FRAME = pd.DataFrame(VALUES, ["007", "b", "c"], ["x", "y", "z"]).rename_axis("id")
ROWS = ["1", "2", "3"]
LISTS = pd.DataFrame(
    {"id": FRAME.index, "a": 1.5, "b": [1, 2, 3], "emb": VALUES.tolist(), "c": 2.5}
)
WORDS = FRAME.set_axis(["7", "%", "#metoo"])
MANY = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 12)).round(6)).rename("s{}".format)


def lists(spell):
    """Save each vector in one cell, as `spell` writes its list of numbers."""
    return pd.DataFrame({"emb": list(map(spell, VALUES.tolist()))}, FRAME.index).to_csv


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
        ("a.parquet", FRAME.set_axis([9, 2, 5]).rename_axis("n").to_parquet, ["9", "2", "5"]),
        ("a.parquet", LISTS.to_parquet, FRAME.index),
        ("a.csv", LISTS.to_csv, FRAME.index),
        ("a.npz", lambda path: np.savez(path, x=VALUES, y=np.arange(3)), ROWS),
        ("a.txt", lambda path: WORDS.to_csv(path, sep=" ", header=False), WORDS.index),
        ("a.txt", lambda path: FRAME.to_csv(path, sep=" ", decimal=","), FRAME.index),
        (
            "a.vec",
            lambda path: path.write_text("3 3\n" + WORDS.to_csv(sep=" ", header=False)),
            WORDS.index,
        ),
        ("a.csv", FRAME.set_axis([9, 2, 5]).reset_index().to_csv, ["0", "1", "2"]),
        ("a.csv", pd.concat([FRAME, FRAME.agg(["sum", "mean"])]).to_csv, FRAME.index),
        (
            "a.csv",
            pd.concat([FRAME, FRAME.agg(["mean"]).set_axis(["Moyenne"])]).to_csv,
            FRAME.index,
        ),
        ("a.csv", FRAME.assign(SUID=[9, 70, 500]).to_csv, FRAME.index),
        ("a.csv", FRAME.assign(day="24.12.2023").to_csv, FRAME.index),
        ("a.csv", lambda path: FRAME.to_csv(path, header=["2020", "2021", "2022"]), FRAME.index),
        ("a.csv", lists(lambda row: f"c{tuple(row)}"), FRAME.index),
        ("a.csv", lists(lambda row: f"tensor({row}, device='cuda:0')"), FRAME.index),
        (
            "a.csv",
            lists(lambda row: str([f"np.float32({x})" for x in row]).replace("'", "")),
            FRAME.index,
        ),
        ("a.csv", lists(lambda row: str(row).replace(",", ";").replace(".", ",")), FRAME.index),
        ("a.csv", lists(lambda row: " ".join(map(str, row)).replace(".", ",")), FRAME.index),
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


def test_truth_values_are_coordinates_and_row_numbers_are_not(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(30), "case": rng.permutation(40)[:30], "site": "p"})
    frame.assign(flag=frame.x > 0.5).to_csv(tmp_path / "a.csv", index=False)
    table = read_embeddings(tmp_path / "a.csv")
    assert (table.names, table.ids[0]) == (["x", "flag"], str(frame.case[0]))
    assert np.array_equal(table.values[:, 1], frame.x > 0.5)


@pytest.mark.parametrize(
    ("names", "index"),
    [
        (range(1, 5), False),
        (np.arange(12) / 2 + 400, False),
        (np.arange(12) ** 2 + 400.5, False),
        ([7157, 1956, 672], True),
        ([1, 2], True),
    ],
)
def test_columns_may_be_named_by_numbers(tmp_path, names, index):
    frame = MANY.iloc[:, : len(names)].set_axis(names, axis=1)
    frame.to_csv(tmp_path / "a.csv", index=index)
    assert np.array_equal(read_embeddings(tmp_path / "a.csv").values, frame)


def test_a_short_file_has_the_models_numbered_header(tmp_path):
    frame = MANY.iloc[:, :4].set_axis(range(1, 5), axis=1)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    schema = Input(path).schema
    frame[:2].to_csv(path, index=False)
    assert np.array_equal(Input(path, schema=schema).vectors().values, frame[:2])


@pytest.mark.parametrize(("names", "index"), [([7157, 1956, 672], False), ([9.5, 2.5, 7.5], True)])
def test_a_first_row_that_may_be_names_is_asked_about(tmp_path, names, index):
    MANY.iloc[:, :3].set_axis(names, axis=1).to_csv(tmp_path / "a.csv", index=index)
    with pytest.raises(ValueError, match="could be the header or a vector"):
        read_embeddings(tmp_path / "a.csv")
    assert read_embeddings(tmp_path / "a.csv", format="vectors").values[0].tolist() == names


@pytest.mark.parametrize(("label", "first"), [("s30", range(12)), ("pad", [0] * 12)])
def test_a_first_vector_may_rise_or_be_zero(tmp_path, label, first):
    first = pd.DataFrame([np.array(first) / 7], [label])
    pd.concat([first, MANY]).to_csv(tmp_path / "a.csv", header=False)
    assert read_embeddings(tmp_path / "a.csv").ids[0] == label


def test_the_rows_of_describe_are_skipped(tmp_path):
    pd.concat([MANY, MANY.describe()]).to_csv(tmp_path / "a.csv")
    assert np.array_equal(read_embeddings(tmp_path / "a.csv").values, MANY)


def test_a_word_vectors_key_may_hold_spaces(tmp_path):
    (tmp_path / "a.vec").write_text("3 2\nNew York .1 .2\n\xa0 .3 .4\nb .5 .6\n", "utf-8")
    table = read_embeddings(tmp_path / "a.vec")
    assert (table.ids.tolist(), table.values[1].tolist()) == (["New York", "\xa0", "b"], [0.3, 0.4])


def test_a_cell_of_counts_is_a_vector_and_truth_has_many_names(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,fp,x,y\na,0 1 0 2 0 0 1 1,.5,.1\n")
    assert read_embeddings(path).values.tolist() == [[0, 1, 0, 2, 0, 0, 1, 1]]
    path.write_text("id;x;ok\na;0,5;WAHR\nb;1,5;FALSCH\n")
    assert read_embeddings(path).values.tolist() == [[0.5, 1], [1.5, 0]]


def test_coordinates_go_by_the_models_names(tmp_path):
    FRAME.to_csv(path := tmp_path / "a.csv")
    schema = Input(path).schema
    FRAME.assign(w=0.5)[["z", "w", "y", "x"]].rename(columns=str.upper).to_csv(path)
    assert np.array_equal(Input(path, schema=schema).vectors().values, VALUES)
    FRAME.rename(columns={"y": "w"}).to_csv(path)
    with pytest.raises(ValueError, match="column 'y', which is missing"):
        Input(path, schema=schema)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "s,x,y\n[C][C][O],.5,.1\n[C][=C][C],.2,.3\n", "SELFIES"),
        ("a.csv", "p,q,x,y,z\nal,bo,.1,.2,.3\nbo,cy,.1,.2,.3\ncy,di,.1,.2,.3\n", "ends of edges"),
        ("a.csv", "id,x,y\na,.5,.1\nb,.2,.3\nTotal,9.5,9.5\n", "line 4: 'Total' may be a total"),
        ("a.csv", 'id,v\na,"[.5, .1]"\nb,"[.5]"\nc,"[1, 2]"\n', "line 3: the cell under 'v'"),
        ("a.csv", "id;x;y\na;1.250;2,5\nb;2;3,5\n", "one clear reading"),
        ("a.csv", "id,x,y,z\na,1.5 mg,.1,.2\nb,2.5 mg,.3,.4\n", "'1.5 mg' under 'x'"),
        ("a.csv", "fp,x,y\n0101010101010101,.5,.1\n1101010101010101,.2,.3\n", "whole vectors"),
        ("a.csv", "key,x,y\n" + "RZVAJINKPMORJF-UHFFFAOYSA-N,.5,.1\n" * 2, "InChIKeys"),
        ("a.csv", "".join(f"{i * i},.5,.{i}1\n" for i in range(10)), "ids or a coordinate"),
        ("a.csv", "s,x,y,z\n" + ",.5,.1,.2\n" * 120 + "CC(C)O,.5,.1,.2\n", "'s' is empty here"),
        ("a.csv", "id,x,y,z\na,tensor(.5),.1,.2\nb,tensor(.2),.3,.4\n", "tensor.* under 'x'"),
        ("a.csv", "id,x,y,z\na,<1,.1,.2\nb,<2,.3,.4\n", "'<1' under 'x'"),
        ("a.txt", "1.5D-01 .1 .2\n2.5D+00 .3 .4\n", "'1.5D-01' under column 1"),
        ("a.csv", "x,y\n.5,.1\n.2,.3\n1_2,.4\n", "line 4: '1_2'"),
        ("a.csv", 'id,v\na,"[1,234 2,345]"\nb,"[3,456 4,567]"\n', "line 2: the cell under 'v'"),
        ("a.csv", "e,x,y\n" + '"[[0, 1], [1, 0]]",.5,.1\n' * 2, "whole vectors"),
        ("a.csv", "m,x,y\n" + "{'smiles': 'CC(=O)NCCO'},.5,.1\n" * 2, "seems to hold structures"),
        ("a.csv", "emb,x,y\n" + f"{'Ab3+' * 24},.5,.1\n" * 2, "whole vectors"),
        ("a.csv", "m,x,y\n" + "b'CC(=O)NCCO',.5,.1\n" * 2, "'m' seems to hold structures"),
        ("a.csv", "m,x,y\n" + "C C ( = O ) N C C O,.5,.1\n" * 2, "'m' seems to hold structures"),
        ("a.csv", "userId,movieId,rating,timestamp\n1,1,4.5,9\n1,3,2,8\n2,1,.5,7\n", "one node"),
        ("a.csv", "drug,gene,score,time\nal,X,.5,9\nal,Y,.2,8\nbo,X,.5,7\n", "ends of edges"),
        ("a.txt", "0 .5 0 1\n.5 0 1 0\n0 1 0 .2\n1 0 .2 0\n", "adjacency matrix"),
        ("a.csv", "SUID,name,p,q\n7,al (pp) bo,.1,.2\n9,bo (pp) cy,.3,.4\n", "Cytoscape's edge"),
        ("a.vec", "3 2\na .1 .2\nb .3 .4\n", "promises 3 vectors, and it has 2"),
    ],
)
def test_what_could_be_silently_wrong_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        Input(tmp_path / name)
