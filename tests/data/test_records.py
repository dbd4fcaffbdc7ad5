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

from hyperood.data import Records, pack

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
        ("CCO", "this is a molecule"),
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
    graphs = pack(with_nodes(kind=[6, 7, 6], mass=[1, 2.5, 3], vec=np.ones((3, 2)), **drawn))
    assert graphs.labels.tolist() == [[6], [7], [6]]
    assert graphs.attributes.tolist() == [[1, 1, 1], [2.5, 1, 1], [3, 1, 1]]
    assert pack(with_nodes(x=np.eye(3), y=[0, 1, 0])).attributes.shape == (3, 3)
    assert pack(with_nodes(label=["Anna", "Bo", "Cy"])).labels.shape == (3, 0)
    assert pack(with_nodes(label="CNO")).labels.shape == (3, 1)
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
