import pickle
import warnings
from dataclasses import fields
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem

from hyperood.data import GraphSchema, Records, atom_tables, pack
from hyperood.data.colors import graph_keys
from hyperood.data.schema import settle

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

PATH = torch.tensor([[0, 1], [1, 2]])


def assert_same(first, second):
    for field in fields(first):
        assert np.array_equal(getattr(first, field.name), getattr(second, field.name)), field.name


def data_set(items, transform=None):
    dataset = InMemoryDataset(transform=transform)
    dataset.data, dataset.slices = dataset.collate(items)
    return dataset


def with_nodes(**columns):
    graph = nx.path_graph(3)
    for key, values in columns.items():
        nx.set_node_attributes(graph, dict(enumerate(values)), key)
    return graph


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=20), min_size=1, max_size=3))
def test_any_edges_become_a_sorted_simple_graph(edge_lists):
    expected, items = {}, []
    for g, edges in enumerate(edge_lists):
        table = np.array(edges, np.int64).reshape(-1, 3)
        items.append({"num_nodes": 6, "edge_index": table[:, :2].T, "edge_feat": table[:, 2]})
        for u, v, label in edges:
            for pair in [(6 * g + u, 6 * g + v), (6 * g + v, 6 * g + u)] * (u != v):
                expected[pair] = max(label, expected.get(pair, 0))
    graphs = pack(items)
    found = zip(map(tuple, graphs.edge_index.T), graphs.edge_labels, strict=True)
    assert list(found) == sorted(expected.items())


def test_integers_are_labels_and_floats_are_attributes():
    assert pack(Data(torch.tensor([6, 7, 6]), PATH)).labels.tolist() == [[6], [7], [6]]
    graphs = pack(Data(torch.eye(3, dtype=torch.bfloat16, requires_grad=True), PATH))
    assert graphs.labels.shape == (3, 0)
    assert np.array_equal(graphs.attributes, np.eye(3))
    assert pack(Data(num_nodes=4)).sizes.tolist() == [4]


def test_each_edge_gets_its_label_alone():
    def labels(rows):
        return pack(Data(edge_index=PATH, edge_attr=torch.tensor(rows), num_nodes=3)).edge_labels

    assert labels([3, 5]).tolist() == [3, 3, 5, 5]
    assert labels([[1.0, 0.0], [0.3, 0.7]]).tolist() == [1, 1, 0, 0]
    assert labels([[1.0, 0.0], [0.0, 1.0]]).tolist() == labels([[1, 0], [0, 1]]).tolist()
    assert len(set(labels([[1, 0], [1, 1]]))) == 2


@pytest.mark.parametrize("x", [None, torch.arange(9).view(9, 1), torch.eye(9)])
def test_a_data_set_packs_like_its_items(x):
    items = [
        Data(None if x is None else x[:n], PATH, torch.tensor([n, 1]), num_nodes=n)
        for n in range(3, 9)
    ]
    dataset = data_set(items)
    assert_same(pack(dataset), pack(items))
    assert_same(pack(dataset[[4, 0, 4]]), pack([items[4], items[0], items[4]]))
    assert_same(pack(Batch.from_data_list(items)), pack(items))
    assert pack(data_set(items, lambda data: Data(num_nodes=1))).sizes.tolist() == [1] * 6


def test_ogb_dictionaries_pack_like_pyg():
    x = torch.tensor([[1, 2], [3, 4], [5, 6]])
    graph = {"num_nodes": 3, "edge_index": PATH.numpy(), "node_feat": x.numpy(), "edge_feat": None}

    class Dataset:  # OGB's has no __iter__, and pairs each graph with its target
        def __getitem__(self, index):
            return [(graph, np.zeros(1))][index]

    for items in (graph, [graph], Dataset(), Dataset()[0]):
        assert_same(pack(items), pack(Data(x, PATH)))


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (Data(torch.tensor([[0.0], [torch.nan], [1.0]]), PATH), "NaN"),
        (Data(torch.full((3, 1), 1e200, dtype=torch.float64), PATH), "too large"),
        (Data(torch.ones(3, 2), PATH), "2 attribute columns"),
        (Data(torch.ones(2, 1), PATH), "does not have"),
        (Data(torch.ones(3, 1), -PATH), "does not have"),
        (Data(torch.ones(3, 1), PATH.float()), "must be integers"),
        (Data(torch.ones(3, 1), PATH, torch.ones(5)), "5 rows of edge features"),
        (Data(torch.ones(0, 1)), "no nodes"),
        (HeteroData(), "heterogeneous"),
        (nx.Graph(), "no nodes"),
        (with_nodes(mass=[1.5, 2.5]), "'mass'"),
        ("CCO", "not molecules"),
        (3, "int is not a graph"),
    ],
)
def test_a_faulty_graph_is_an_error_of_its_own_record(item, reason):
    good = Data(torch.ones(3, 1), PATH)
    graphs = pack([item, good, good], on_error="keep")
    assert reason in graphs.errors[0]
    assert graphs.sizes.tolist() == [0, 3, 3]
    assert np.array_equal(graphs.edge_index, pack([good, good]).edge_index)
    with pytest.raises(ValueError, match="record 1"):
        pack(graphs)


def test_networkx_keys():
    drawn = {"x": [0.0, 1.0, 2.0], "y": [1.0, 1.0, 0.0], "color": "rgb", "name": "abc"}
    with pytest.warns(UserWarning, match="Ignoring the node keys 'color', 'x', 'y'"):
        graphs = pack(with_nodes(kind=[6, 7, 6], mass=[1, 2.5, 3], vec=np.ones((3, 2)), **drawn))
    assert graphs.labels.tolist() == [[6], [7], [6]]
    assert graphs.attributes.tolist() == [[1, 1, 1], [2.5, 1, 1], [3, 1, 1]]
    assert_same(
        pack(with_nodes(a="123", b=["0.5", "1", "2"])), pack(with_nodes(a=[1, 2, 3], b=[0.5, 1, 2]))
    )


def test_text_labels_do_not_depend_on_the_call_or_the_process():
    graphs = pack([with_nodes(element="NNO"), with_nodes(element="COC")])
    assert graphs.labels[2] == graphs.labels[4] != graphs.labels[3]
    assert graphs.labels[3, 0] == 404799973914955058  # saved models hold this number


def test_networkx_edges():
    graph = nx.MultiDiGraph([("b", "a", {"type": 2}), ("a", "b", {"type": 2}), ("a", "a", {})])
    graph.add_edge("a", "c", weight=7)
    graphs = pack(graph)
    assert graphs.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert graphs.edge_labels.tolist() == [2, 2, 0, 0]


def test_a_long_path_packs():
    ends = np.arange(199_999)
    graphs = pack({"num_nodes": 200_000, "edge_index": np.stack([ends, ends + 1])})
    assert np.bincount(graphs.degrees).tolist() == [0, 2, 199_998]


def test_containers():
    smiles = ["CCO", "CN"]
    for items in (np.array(smiles), pd.Series(smiles, [7, 3]), tuple(smiles), iter(smiles)):
        assert_same(pack(items), pack(smiles))
    graphs = pack(smiles)
    assert pack(graphs) is graphs
    assert graphs.ids.tolist() == ["1", "2"]
    assert len(pack([])) == 0
    with pytest.raises(ValueError, match="one column"):
        pack(pd.DataFrame({"smiles": smiles}))
    for path in (Path("train.csv"), "data/train.csv"):
        with pytest.raises(ValueError, match="read_graphs"):
            pack(path)


def test_records_slice_pickle_and_name_their_errors():
    records = Records.of(["C", "C(C", "CCC"], ["a", "b", ""], {"note": "xyz"}, first_row=11)
    chosen = pickle.loads(pickle.dumps(records[[2, 0]]))
    assert (chosen.ids.tolist(), chosen.rows.tolist()) == (["13", "a"], [13, 11])
    assert chosen.columns["note"].tolist() == ["z", "x"]
    assert_same(pack(list(chosen)), pack(chosen))
    assert (records.errors != "").tolist() == [False, True, False]
    assert len(records[[]]) == 0
    with pytest.raises(ValueError, match=r"record 12 \('b'\) is unreadable"):
        pack(records[1:])


@pytest.mark.filterwarnings("ignore:Ignoring the node keys")
@pytest.mark.parametrize(
    ("columns", "used"),
    [
        ({"size": [1.5, 2, 3], "width": [1, 2, 2], "color": "rgr"}, {"size", "width", "color"}),
        ({"size": [1.5, 2, 3], "x": [1.0, 2, 3], "y": [1.0, 2, 3]}, {"size"}),
        ({"label": ["carbon", "oxygen", "nitrogen"]}, {"label"}),
        ({"x": np.eye(3), "y": [0, 1, 0]}, {"x"}),
        ({"label": "012"}, set()),
        ({"fill": ["#ff0000"] * 3, "group": [1, 1, 2]}, {"group"}),
        (dict.fromkeys(["x", "y", "r", "g", "b", "size"], (1, 2, 3)), set()),
        ({"pos": ["1,2"] * 3, "width": [0.75] * 3, "height": [0.5] * 3}, set()),
    ],
)
def test_only_a_drawing_tools_keys_are_dropped(columns, used):
    assert set(pack(with_nodes(**columns)).keys) == used


@pytest.mark.parametrize("packed", [False, True])
def test_node_keys_go_by_name_and_types_by_the_schema(packed):
    def convert(**columns):
        graph = with_nodes(**columns)
        return pack(pack(graph) if packed else graph, schema=schema)

    train = pack(with_nodes(charge=[0.5, 1, 2], mass=[12.5, 14, 16], kind=[1, 2, 1]))
    schema = GraphSchema.of(train)
    graphs = convert(charge=[0, 1, 2], Mass=[3.5, 4, 5], kind=[2.0, 1.0, 1.0])
    assert graphs.attributes.tolist() == [[0, 3.5], [1, 4], [2, 5]]
    assert graphs.labels.tolist() == [[2], [1], [1]]
    with pytest.raises(ValueError, match="'kind'"):
        convert(age=[0.5, 1, 2], income=[1.5, 2, 3], sex=[1, 2, 1])
    with pytest.raises(ValueError, match="'mass'"):
        convert(charge=[0, 1, 2], mass="abc", kind=[1, 1, 1])


def test_a_key_that_the_model_lacks_is_named():
    schema = GraphSchema.of(pack(with_nodes(kind=[1, 2, 1])))
    with pytest.warns(UserWarning, match="'mass' .*fitted without"):
        assert pack(with_nodes(kind=[1, 1, 1], mass=[1.5] * 3), schema=schema).attributes.size == 0


def test_no_graph_depends_on_its_company():
    real, whole, odd = with_nodes(w=[0.5, 1, 2]), with_nodes(w=[0, 0, 0]), Data(torch.eye(3), PATH)
    assert pack([whole, whole, real]).attributes.shape == (9, 1)
    schema = GraphSchema.of(pack(real))
    assert_same(pack(whole, schema=schema), pack(with_nodes(w=[0.0] * 3), schema=schema))
    graphs = pack([odd, "CCO", odd, whole], schema=schema, on_error="keep")
    assert graphs.sizes.tolist() == [0, 0, 0, 3]
    assert "fitted on graphs with the node keys 'w', but these are molecules" in graphs.errors[1]
    for other in (["CCO"], [odd], []):
        graphs = pack(other, schema=schema, on_error="keep")
        assert graphs.attributes.shape == (0, 1) and all(graphs.errors)


def test_a_schema_with_no_keys_goes_by_position_as_format_1_did():
    graph = with_nodes(kind=[6, 7, 6], size=[1.5, 2, 3], label=["carbon", "oxygen", "nitrogen"])
    assert pack(graph, schema=GraphSchema(labels=1)).labels.tolist() == [[6], [7], [6]]


def test_large_attributes_keep_their_differences():
    def timed(shift):
        return with_nodes(t=1.7e9 + shift + np.array([0.0, 1, 2]), w=[0.1, 0.2, 0.3])

    train = settle(pack(timed(0)))
    schema = GraphSchema.of(train)
    assert schema.origin == (1.7e9 + 1, 0)
    for items in (timed(30), pack(timed(30)), pack(timed(30), schema=schema)):
        later = pack(items, schema=schema)
        assert np.array_equal(later.attributes, np.float32([[29, 0.1], [30, 0.2], [31, 0.3]]))
        assert graph_keys(later) != graph_keys(train)
    assert GraphSchema.of(settle(pack(with_nodes(w=[0.1, 0.2, 0.3])))).origin == ()


def test_molecules_are_packed_again_in_the_form_that_is_asked_for():
    items = ["CC(=O)[O-].[Na+]", None, Chem.RenumberAtoms(Chem.MolFromSmiles("CCO"), [1, 2, 0])]
    drawn = pack(items, standardize=False, on_error="keep")
    assert pack(drawn, on_error="keep") is drawn
    assert_same(pack(drawn, standardize=True, on_error="keep"), pack(items, on_error="keep"))


def test_rdkits_binary_form_is_checked_before_it_is_trusted(monkeypatch):
    binaries = [Chem.MolFromSmiles(smiles).ToBinary(0) for smiles in atom_tables._PROBES]
    expected = atom_tables.atom_tables(binaries)
    assert atom_tables._decoder_agrees()
    counts = atom_tables._counts
    monkeypatch.setattr(atom_tables, "_counts", lambda *joined: counts(*joined)[:, ::-1])
    monkeypatch.setattr(atom_tables, "_decoder_agrees", atom_tables._decoder_agrees.__wrapped__)
    assert all(map(np.array_equal, atom_tables.atom_tables(binaries), expected))


@pytest.mark.parametrize("smiles", atom_tables._PROBES)
def test_no_read_goes_beyond_a_molecules_bytes(smiles):
    mol = Chem.MolFromSmiles(smiles)
    data = np.frombuffer(mol.ToBinary(0), np.uint8).astype(int)

    def decode(length):  # uncompiled, so that a read out of bounds raises
        atoms, bonds = np.zeros((mol.GetNumAtoms(), 8), int), np.zeros((mol.GetNumBonds(), 3), int)
        return atom_tables._decode.py_func(data[:length], atoms, bonds)

    decoded = [decode(length) for length in range(len(data) + 1)]
    assert decoded == sorted(decoded) and decoded[-1] and not decoded[35]
