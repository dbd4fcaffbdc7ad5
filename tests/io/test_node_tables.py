import pytest

from hyperood.io.node_tables import read_node_tables

CLEAN = {
    "edges": "source,target\nb,a\na,c\n",
    "features": "id,f,g\nb,1,2\na,3,4\nc,5,6\nd,7,8\n",
    "labels": "id,label\na,x\nb,y\n",
}


@pytest.fixture
def read(tmp_path):
    def read(options=None, **texts):
        paths = {}
        for name, text in (CLEAN | texts).items():
            if text is not None:
                paths[name] = tmp_path / f"{name}.csv"
                paths[name].write_text(text, "utf-8")
        return read_node_tables(**paths, **options or {})

    return read


def check(found):
    assert found.ids[found.order].tolist() == ["b", "a", "c", "d"]
    assert found.edge_index.tolist() == [[1, 0], [0, 2]]
    assert found.x.tolist() == [[3, 4], [1, 2], [5, 6], [7, 8]]
    assert found.y.tolist() == [0, 1, -1, -1] and found.class_names == ["x", "y"]


@pytest.mark.parametrize(
    "texts",
    [
        {},
        {"edges": "b a\na c\n", "features": "b 1 2\na 3 4\nc 5 6\nd 7 8\n", "labels": "a x\nb y\n"},
        {"edges": "year;Target;Source\n1;a;b\n2;c;a\n"},
        {"features": ",node,f,g,label\n0,b,1,2,1\n1,a,3,4,0\n2,c,5,6,\n3,d,7,8,\n"},
        {"features": "\ufeffMy nodes\n\npaper;f;g\nb;1,0;2\na;3;4\nc;5;6\nd;7;8\n"},
        {"labels": "Class,Node\nx,a\ny,b\n,c\nx,a\n"},
    ],
)
def test_forms_of_the_same_graph(read, texts):
    check(read(**texts))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"edges": "citing,cited\nb,a\na,c\n"}, "took 'citing', 'cited' for the header"),
        ({"edges": "source,target,amount\nb,a,2\na,c,1\n"}, "left out 'amount'; --weight-col"),
        ({"edges": "graph,source,target\n1,b,a\n2,a,c\n"}, "took all the edges for one graph"),
        ({"edges": "b a 2\na c 1\n"}, "took column 3 for the edges' weights"),
        ({"features": "id,f,g,note\nb,1,2,w\na,3,4,v\nc,5,6,\nd,7,8,u\n"}, "left out 'note'"),
        ({"labels": "id,label\na,x\nb,y\nc,-1\nd,NA\n"}, "took '-1' and 'NA'"),
    ],
)
def test_what_is_left_out_is_named(read, texts, message):
    with pytest.warns(UserWarning, match=message):
        check(read(**texts))


def test_weights_come_from_the_column_of_that_name_or_from_the_one_asked_for(read):
    edges = "Weight,source,target,amount\n2,b,a,7\n0,a,c,0.5\n"
    assert read(edges=edges).edge_weight.tolist() == [2, 0]
    assert read({"weight_column": "amount"}, edges=edges).edge_weight.tolist() == [7, 0.5]
    assert read({"weights": False}, edges=edges).edge_weight is None


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("source,target,weight\nb,a,2\n\na,c,-1\n", "line 4.*-1 under 'weight' is negative"),
        ("source,target,weight\nb,a,2\na,c,\n", "line 3.*under 'weight'"),
        ("source,target,weight\nb,a,NaN\na,c,1\n", "line 2.*under 'weight'"),
        ("b a {'weight': 2}\na c {'weight': 1}\n", "inside Python dicts"),
    ],
)
def test_a_bad_weight_names_its_line(read, edges, message):
    with pytest.raises(ValueError, match=message):
        read(edges=edges)


def test_minus_one_is_a_class_beside_one_alone(read):
    assert read(labels="id,label\na,-1\nb,1\n").class_names == ["-1", "1"]


def test_one_file_may_hold_features_and_classes(tmp_path):
    edges, nodes = tmp_path / "edges.csv", tmp_path / "nodes.csv"
    edges.write_text(CLEAN["edges"])
    nodes.write_text("id,kind,f,g\nb,y,1,2\na,x,3,4\nc,,5,6\nd,,7,8\n")
    check(read_node_tables(edges, nodes, nodes, label_column="kind"))


def test_without_features_the_other_tables_name_the_nodes(read):
    found = read(features=None, edges="01,1\n1,2\n", labels="id,label\n01,x\n9,y\n")
    assert found.x is None and found.ids.tolist() == ["01", "1", "2", "9"]
    found = read(features=None, edges="citing,cited\np1,p2\np2,p3\n", labels=None)
    assert found.ids.tolist() == ["p1", "p2", "p3"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"edges": "source,target\nb,a\n\na,z\n"}, "edges.csv, line 4: the id 'z' is not in"),
        ({"edges": "source,target\nb,a\na,\n"}, "line 3: an id is missing"),
        ({"labels": "id,label\na,x\nz,y\n"}, "labels.csv, line 3: the id 'z' is not in"),
        (
            {"labels": "id,label\na,x\nb,y\na,y\n"},
            "line 4: 'a' is labelled 'y' here and 'x' on line 2",
        ),
        ({"labels": "id,label\na,\nb,\n"}, "fewer than two nodes have a class"),
        ({"labels": "label\na\nb\n"}, "needs a column of ids beside the classes"),
        ({"labels": "who,topic\na,\nb,\n"}, "fewer than two nodes have a class under 'topic'"),
        ({"features": None, "edges": "boss,aide\nb,a\na,c\nc,b\n"}, "a header or an edge"),
        ({"labels": "id,p,q\na,x,1\nb,y,2\n"}, "--label-column"),
        ({"features": "id,f\nb,1\na,2\nb,3\n"}, "line 4: the id 'b' under 'id' is also on line 2"),
        ({"features": "id,f\nb,1\na,NaN\nc,3\n"}, "line 3: 'NaN' under 'f'"),
        ({"features": "id,f\nb,1\na,high\nc,low\n"}, "line 3: 'high' under 'f'"),
        ({"features": "id,f\nb,1\na,2\nc,3\nTotal,6\n"}, "line 5: this row is a total"),
        ({"labels": "id,label\na,Theory\nb,theory.\n"}, "'Theory' and 'theory.' nearly match"),
        ({"options": {"feature_names": ["f", "h"]}}, "no column 'h'"),
    ],
)
def test_errors_name_the_row(read, texts, message):
    with pytest.raises(ValueError, match=message):
        read(**texts)


def test_numbered_ids_may_have_turned_into_floats(read):
    found = read(features=None, edges="0,1\n1,2\n", labels="id,label\n0.0,x\n2.0,y\n")
    assert (found.ids.tolist(), found.y.tolist()) == (["0", "1", "2"], [0, -1, 1])
    with pytest.raises(ValueError, match="such as '002', are in no edge"):
        read(features=None, edges="0,1\n1,2\n", labels="id,label\n000,x\n002,y\n")


RING = "source,target\n" + "".join(f"{i},{(i + 1) % 20}\n" for i in range(20))


def table(header, row):
    return header + "".join(row.format(i=i, odd=i % 2, back=19 - i) + "\n" for i in range(20))


def test_a_class_may_have_turned_into_a_float(read):
    assert read(labels="id,label\na,1\nb,1.0\nc,2\n").class_names == ["1", "2"]


def test_gephis_captions_are_no_classes(read):
    found = read(edges=RING, features=None, labels=table("Id,Label,class\n", "{i},n{i},{odd}"))
    assert found.class_names == ["0", "1"]


def test_row_numbers_beside_numbered_ids_are_asked_about(read):
    with pytest.raises(ValueError, match="column 1 and 'paper' could each be the id"):
        read(edges=RING, features=None, labels=table(",paper,label\n", "{i},{back},{odd}"))


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [("paper_id", "{back}", "ids are no features"), ("y", "{odd}", "it repeats the classes")],
)
def test_ids_and_classes_are_no_features(read, name, cell, reason):
    labels = table("id,label\n", "{i},{odd}")
    features = table(f"id,{name},f\n", f"{{i}},{cell},{{i}}.5")
    with pytest.warns(UserWarning, match=f"left out '{name}': {reason}"):
        found = read(edges=RING, features=features, labels=labels)
    assert (found.feature_names, found.x.shape) == (["f"], (20, 1))


def test_classes_among_unnamed_features_are_refused(read):
    features, labels = table("", "{i},{i}.5,{odd}"), table("id,label\n", "{i},{odd}")
    with pytest.raises(ValueError, match="feature 2 repeats the classes"):
        read(edges=RING, features=features, labels=labels)
