import gzip
import json
import shutil

import networkx as nx
import numpy as np
import pytest

from hyperood.data import pack
from hyperood.io import holds_embeddings, read_graphs

pytestmark = pytest.mark.filterwarnings("ignore:Skipped", "ignore:Ignoring the node keys")

TU = {
    "A": "1, 2\n2, 1\n3, 4\n4, 5\n5, 5\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "node_labels": "6\n7\n6\n6\n8\n",
    "node_attributes": "0.5, 1\n1, 1\n2, 1\n3, 1\n4, 1\n",
    "edge_labels": "1\n1\n2\n0\n0\n",
    "graph_labels": "-1\n1\n",
}


def write_tu(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {**TU, **changes}.items():
        (folder / f"SET_{name}.txt").write_text(text)
    return folder


def write_json(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))


def edges(graphs):
    return [(u, v) for u, v in graphs.edge_index.T.tolist() if u < v]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text, **options):
        (tmp_path / name).write_text(text)
        return read_graphs(tmp_path / name, **options)

    return write_and_read


def test_a_tu_folder_keeps_labels_and_attributes_apart(tmp_path):
    write_tu(tmp_path / "raw")
    records = read_graphs(tmp_path, keep_columns=["label"])
    graphs = pack(records)
    assert records.columns["label"].tolist() == ["-1", "1"]
    assert graphs.labels[:, 0].tolist() == [6, 7, 6, 6, 8]
    assert graphs.attributes[:2].tolist() == [[0.5, 1], [1, 1]]
    assert edges(graphs) == [(0, 1), (2, 3), (3, 4)]
    assert graphs.edge_labels.tolist() == [1, 1, 2, 2, 0, 0]


def test_a_label_means_the_same_in_two_tu_folders(tmp_path):
    first = pack(read_graphs(write_tu(tmp_path / "a")))
    second = pack(read_graphs(write_tu(tmp_path / "b", node_labels="6\n1\n1\n1\n1\n")))
    assert first.labels[0] == second.labels[0] == 6


def test_tu_files_in_any_order_and_spacing(tmp_path):
    changes = {"graph_indicator": "2\n1\n2\n1\n2\n \n", "A": "1 3\n2 4\n3 5\n3 1\n5 3\n"}
    graphs = pack(read_graphs(write_tu(tmp_path, **changes)))
    assert graphs.labels[:, 0].tolist() == [7, 6, 6, 6, 8]
    assert edges(graphs) == [(0, 1), (2, 3), (3, 4)]
    assert edges(pack(read_graphs(write_tu(tmp_path, A="", edge_labels="")))) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n2, x\n"}, "SET_A.txt, line 2"),
        ({"A": "1, 2\n2, 1\n3"}, "SET_A.txt, line 3"),
        ({"A": "1, 2\n0, 1\n"}, "SET_A.txt, line 2: node numbers"),
        ({"node_labels": "6\n"}, "1 lines where the other files need 5"),
        ({"node_attributes": "1\nnan\n1\n1\n1\n"}, "record 1.*NaN"),
        ({"A": "1, 2\n2, 1\n3, 1\n4, 5\n5, 5\n"}, "record 2.*does not have"),
    ],
)
def test_a_damaged_tu_folder(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        pack(read_graphs(write_tu(tmp_path, **changes)))


@pytest.mark.parametrize(("features", "widths"), [("5,0", (2, 0)), ("0.5,0", (0, 2))])
def test_an_ogb_folder(tmp_path, features, widths):
    (tmp_path / "raw").mkdir()
    files = {"num-node-list": "2\n1", "num-edge-list": "1\n0", "edge": "0,1", "edge-feat": "3,0"}
    for name, text in {**files, "node-feat": f"1,1\n1,1\n{features}"}.items():
        (tmp_path / "raw" / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    graphs = pack(read_graphs(tmp_path))
    assert (graphs.sizes.tolist(), graphs.edge_labels.tolist()) == ([2, 1], [3, 3])
    assert (graphs.labels.shape[1], graphs.attributes.shape[1]) == widths


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("ring.graphml", nx.write_graphml),
        ("ring.graphml.gz", nx.write_graphml),
        ("ring.gml", nx.write_gml),
        ("ring.json", write_json),
        ("ring.gexf", nx.write_gexf),
        ("ring.cyjs", lambda graph, path: path.write_text(json.dumps(nx.cytoscape_data(graph)))),
    ],
)
def test_a_graph_file_packs_like_the_graph(tmp_path, name, write):
    graph = nx.cycle_graph("abcd")
    for i, node in enumerate(graph):
        graph.nodes[node].update(kind="CN"[i % 2], mass=i / 2, x=1.0 * i, y=2.0, color="red")
    graph.edges["a", "b"]["bond_type"] = "double"
    write(graph, tmp_path / name)
    found, expected = pack(read_graphs(tmp_path / name)), pack(graph)
    assert found.ids.tolist() == ["ring"]
    assert (found.labels.shape, found.attributes.shape) == ((4, 1), (4, 1))
    for field in ("neighbors", "edge_labels", "labels", "attributes"):
        assert np.array_equal(getattr(found, field), getattr(expected, field))


@pytest.mark.parametrize("scope", ['for="node"', 'for="all"', ""])
@pytest.mark.parametrize("namespace", ["", ' xmlns="http://graphml.graphdrawing.org/xmlns"'])
def test_every_graph_in_a_graphml_file_is_read_with_its_defaults(read, namespace, scope):
    key = f'<key id="k" {scope} attr.name="kind" attr.type="int"><default>6</default></key>'
    graph = '<graph><node id="a"/><node id="b"><data key="k">7</data></node></graph>'
    graphs = pack(read("a.graphml", f"<graphml{namespace}>{key}{graph}{graph}</graphml>"))
    assert graphs.labels[:, 0].tolist() == [6, 7, 6, 7]


def test_gml_may_repeat_edges_and_json_may_list_graphs(read):
    text = 'graph [ node [ id 0 label "é" ] node [ id 1 ]' + " edge [ source 0 target 1 ]" * 2
    assert edges(pack(read("a.gml", text + "]"))) == [(0, 1)]
    listed = [nx.node_link_data(nx.Graph([(0, 1)], name=name), edges="edges") for name in "ab"]
    assert read("a.json", json.dumps(listed)).ids.tolist() == ["a", "b"]
    assert edges(pack(read("a.json", json.dumps(listed[0] | {"links": []})))) == [(0, 1)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.edges", "0 1\n2 1\n2 3\n"),
        ("a.edges", "0 1 5\n2 1 7\n2 3 1\n"),
        ("a.edgelist", "0 1 {'weight': 2, 'b': 1}\n2 1 {}\n2 3 {}\n"),
        ("a.txt", "# FromNodeId\tToNodeId\n10\t20\n30\t20\n30\t100\n"),
        ("a.txt", "0 1 0.5\n2 1 0.25\n2 3 1.5\n"),
        ("a.txt", "0 1 {'weight': 2, 'b': 1}\n2 1 {}\n2 3 {}\n"),
        ("a.csv", "0,1\n2,1\n2,3\n"),
        ("a.edges", "# my edges\nal #python\n#python bob\n#rust bob\n"),
        ("a.txt", "protein1 protein2 fusion score\n1.A 1.B 0 9\n1.B 1.C 1 8\n1.C 1.D 1 7\n"),
        ("a.tsv", "#node1\tnode2\tnode1_id\nA\tB\t1.A\nC\tB\t1.C\nC\tD\t1.C\n"),
        ("a.csv", "Gene A,Gene B,p,q\nTP53,MDM2,.1,.2\nMDM2,ATM,.2,.3\nATM,CHEK2,.3,.4\n"),
        ("a.csv", "source,target,n\n0,1,2\n2,1,3\n2,3,4\nTotal,,9\n"),
        ("a.csv", "source,target,how\n0,1,met\n2,1,wed\n2,3,met\n"),
        ("a.csv", ",a,b\n0,0,1\n1,1,2\n2,2,3\n"),
        ("a.csv", '"","V1","V2"\n"1","al","bo"\n"2","bo","cy"\n"3","cy","di"\n'),
        ("a.tsv", "stringId_A\tstringId_B\tp\tq\nA\tB\t.1\t.2\nC\tB\t.1\t.2\nC\tD\t.1\t.2\n"),
        ("a.edges", "0 1 2.5\n2 1 # as measured\n2 3\n2 3\n"),
        ("a.sif", "Source\tinteraction\tTarget\na\tpp\tb\nc\tpp\tb\td\n"),
        ("a.sif", "a pp b\nc pp b d\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n4 4 3\n1 2\n3 2\n3 4"),
        ("a.csv", "source,target\n0,1\n2,1.0\n2,3\n"),
        ("a.csv", "a,b\n0,1\n1,2\n2,3\n"),
        ("a.csv", "B,C\nC,N\nN,O\n"),
        ("a.csv", "Friends\n\nFrom;To\nAl B;Cy\nCy;Di\nDi;Ed\n"),
        ("a.csv", "Id,Source,Target,Type\n0,B,C,Undirected\n1,C,N,Undirected\n2,N,O,Undirected\n"),
    ],
)
def test_edge_lists(read, tmp_path, name, text):
    graphs = pack(read(name, text))
    assert (graphs.ids.tolist(), edges(graphs)) == (["a"], [(0, 1), (1, 2), (2, 3)])
    assert not holds_embeddings(tmp_path / name)


@pytest.mark.parametrize("column", ["graph_id", "Graph", "id", "patient"])
def test_an_edge_table_holds_a_graph_for_each_id(read, column):
    text = f"{column},src,dst,bond_type,set\n07,0,1,2,x\n8,5,,,y\n07,1,2,1,x\n"
    records = read("a.csv", text, keep_columns=["set"])
    graphs = pack(records)
    assert (graphs.ids.tolist(), graphs.sizes.tolist()) == (["07", "8"], [3, 1])
    assert graphs.edge_labels.tolist() == [2, 2, 1, 1]
    assert records.columns["set"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,0,1\n1,1,2\n2,0,1\n", "add a header"),
        ("a.csv", "graph,source,target\n1,0,1\n,1,2\n", "line 3"),
        ("a.csv", "source,target\n0,\n1,\n", "column is empty"),
        ("a.csv", "source,target,who\n1,2,A\n1,2,B\n2,3,A\n", "'who' could say.*--id-column"),
        ("a.csv", "source,target,who\n1,2,A\n4,5,B\n2,3,A\n", "'who' could say"),
        ("a.csv", "boss,aide\nal,bo\nbo,cy\ncy,al\n", "could be a header or an edge"),
        ("a.csv", "source,target\nal,bo\nbo,cy\nMade by us\n", "line 4.*not an edge"),
        ("a.edges", "al bo\n#bo cy\nal cy\n", "'#bo' could be a node or start a comment"),
        ("a.txt", "1 2 .5 .1\n1 3 .2 .2\n2 3 .1 .7\n3 4 .3 .3\n", "--format edges"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("a.mtx", f"%%MatrixMarket matrix coordinate real general\n{10**9} {10**9} 0\n", "claims"),
        ("a.edges", "3 3\n0 1\n1 2\n2 0\n", "'3' and '3' could be a header"),
        ("a.txt", "*Vertices 3\n1 2\n2 3\n3 1\n", "Pajek is not a format"),
        ("a.csv", "0,1\n5,6\n6,7\n7,5\n", "'0' and '1' could be a header"),
        ("a.edges", "0 1 2 3\n1 2\n2 3\n3 4\n", "line 1: lines of unequal length"),
        ("a.edges", "0 1\n1 2 3 4\n2 3 4 5\n3 4 5 6\n", "lines of unequal length"),
        ("a.edges", "al bo {}\nbo cy jr {}\ncy jr al {}\n", "names with spaces"),
        ("a.edges", "(0, 0) (0, 1)\n(0, 1) (1, 1)\n", "only a part of a node"),
        ("a.sif", "a\tpp\tb\t0.5\n", "line 1: '0.5' could be a node or a weight"),
        ("a.csv", "from,to\n1,07\n7,2\n", "'07' and '7' could be one node or two"),
        ("a.csv", "from,to\n1.23457E+17,1.23458E+17\n", "spreadsheet has rounded"),
        ("a.edges", "al pp bo\nbo pp cy\n", "--format sif"),
        ("a.csv", "from,to,subject\n1,2,A\n1,3,B\n2,3,A\n3,4,B\n", "'subject' could say"),
        ("a.csv", "from,to,country\n1,2,A\n1,2,B\n2,3,A\n", "'country' could say"),
        ("a.csv", ",a,b,c\na,0,1,.5\nb,1,0,1\nc,.5,1,0\n", "adjacency matrix"),
        ("a.net", "*Vertices 2\n", r"\.net is not a format"),
        (
            "a.graphml",
            '<graphml><graph><node id="a"><graph><node id="b"/></graph></node></graph></graphml>',
            "nested",
        ),
        ("a.graphml", "<graphml>\n<graph>\n<node", "a.graphml.*line 3"),
        ("a.gml", "graph [\nnode [ id 0 ]\nedge ?", r"a.gml.*\(3, "),
        ("a.json", '{"nodes": [],\n"links": [', "a.json.*line 2"),
        ("a.json", '{"links": []}', "'nodes' is missing"),
        ("a.json", '{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 0}]}', "not listed"),
    ],
)
def test_a_damaged_or_ambiguous_graph_file(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(name, text)


def test_a_folder_of_files(tmp_path):
    nx.write_gml(nx.path_graph(10), tmp_path / "g10.gml")
    nx.write_edgelist(nx.path_graph(2), tmp_path / "g2.edges")
    (tmp_path / "g3.graphml").write_text("<graphml")
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "t.csv").write_text("graph,source,target\nx,0,1\ny,0,1\n")
    for name in (".DS_Store", "README.txt", "plot.png"):
        (tmp_path / name).write_text("x")
    with pytest.warns(UserWarning, match=r"1 README or licence .*, 1 unknown file .*plot\.png"):
        graphs = pack(read_graphs(tmp_path), on_error="keep")
    assert graphs.ids.tolist() == ["g2", "g3", "g10", "more/t/x", "more/t/y"]
    assert graphs.sizes.tolist() == [2, 0, 10, 2, 2]
    assert "g3.graphml" in graphs.errors[1]


def test_graph_files_may_have_any_name(tmp_path):
    names = ["README_graph", "__x", "licensee", "readme"]
    for name in names:
        nx.write_graphml(nx.path_graph(2), tmp_path / f"{name}.graphml")
    assert read_graphs(tmp_path).ids.tolist() == names


def test_a_zipped_data_set(tmp_path):
    folder = write_tu(tmp_path / "download" / "SET")
    zipped = pack(read_graphs(shutil.make_archive(tmp_path / "SET", "zip", folder.parent)))
    assert edges(zipped) == edges(pack(read_graphs(folder)))


def test_graphs_may_compress_to_a_fraction_of_a_byte_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr("hyperood.io.sources.FREE_BYTES", 100_000)
    ones = "1\n" * 5000
    write_tu(tmp_path / "SET", graph_indicator=ones, node_labels=ones, node_attributes=ones)
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "SET")
    assert pack(read_graphs(zipped)).sizes.tolist() == [5000]
    (tmp_path / "a.edges.gz").write_bytes(gzip.compress(b"0 1\n" * 2500 + b"1 2\n" * 2500))
    assert pack(read_graphs(tmp_path / "a.edges.gz")).sizes.tolist() == [3]


def test_options_settle_a_column_that_could_be_the_graph_id(read):
    text = "source,target,who\n1,2,A\n1,2,B\n2,3,A\n"
    assert pack(read("a.csv", text, id_column="who")).sizes.tolist() == [3, 2]
    assert pack(read("a.csv", text, ignore_columns=["who"])).sizes.tolist() == [3]


def test_nodes_with_no_edge_are_kept(read):
    text = "%%MatrixMarket matrix coordinate real symmetric\n4 4 1\n2 1 1.0\n"
    assert pack(read("a.mtx", text)).sizes.tolist() == [4]
    assert pack(read("a.sif", "a b\tpp\tc\nd\n")).degrees.tolist() == [1, 1, 0]
    graphs = pack(read("a.g6", "C_\nC\nBw\n"), on_error="keep")
    assert (graphs.sizes.tolist(), graphs.edge_counts.tolist()) == ([4, 0, 3], [2, 0, 6])


def test_a_folder_cannot_merely_claim_its_nodes(tmp_path):
    for name, text in {"num-node-list": "2000000000", "num-edge-list": "1", "edge": "0,1"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(ValueError, match="claims 2,000,000,000 nodes"):
        read_graphs(tmp_path)


def test_graph_tools_own_types(read):
    key = '<key id="k" for="node" attr.name="v" attr.type="vector_float"/>'
    graph = '<graph><node id="a"><data key="k">0x1.8p+1, 0.5</data></node></graph>'
    graphs = pack(read("a.graphml", f"<graphml>{key}{graph}</graphml>"))
    assert graphs.attributes.tolist() == [[3, 0.5]]


def test_a_name_that_may_be_a_slip_is_pointed_out(read):
    with pytest.warns(UserWarning, match="took 'Bo' and 'bo.' for two nodes"):
        assert pack(read("a.csv", "```\nfrom,to\nAl,Bo\nbo.,Cy\n```\n")).sizes.tolist() == [4]
    with pytest.warns(UserWarning, match="took 'NA' for one of the nodes"):
        read("a.csv", "from,to\nAl,Bo\nBo,NA\n")
    with pytest.warns(UserWarning, match="left out the words in column 3"):
        read("a.edges", "Al Lee E1\nAl Lee E2\nBo Day E1\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Weight;source;target\n2,5;0;1\n;1;2\n"),
        ("a.edges", "0 1 2.5\n1 2 1\n"),
        ("a.edges", "0 1 {'weight': 2.5, 'b': 1}\n1 2 {}\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 2.5\n3 2 1\n"),
    ],
)
def test_edge_weights(read, name, text):
    features = pack(read(name, text)).edge_features
    assert {key: values[:, 0].tolist() for key, values in features.items()} == {
        "weight": [2.5, 2.5, 1, 1]
    }


def test_real_values_of_edges(read, tmp_path):
    features = pack(read("a.csv", "u,v,Length,year\n0,1,0.5,1999\n")).edge_features
    assert list(features) == ["length"]
    with pytest.raises(ValueError, match="line 3: '1,234' under 'weight'"):
        read("a.csv", "source;target;weight\n0;1;2\n1;2;1,234\n")
    records = read("a.csv", "graph;u;v;weight\na;0;1;2,5\nb;0;1;1,234\na;1;2;NA\n")
    assert pack(records).edge_features["weight"][:, 0] == pytest.approx(
        [2.5, 2.5, 1, 1, 1.234, 1.234]
    )
    folder = write_tu(tmp_path / "tu", edge_attributes="0.5\n0.5\n2\n3\n9\n")
    (values,) = pack(read_graphs(folder)).edge_features.values()
    assert values[:, 0].tolist() == [0.5, 0.5, 2, 2, 3, 3]
