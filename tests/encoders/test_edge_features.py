"""Edge weights and real-valued edge features, in the built-in encoders and in a user's network."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.nn import GATConv, GINEConv, global_mean_pool
from torch_geometric.utils import from_networkx

from hyperood import GraphDetector, PyGEncoder, check_encoder, load
from hyperood.data import Graphs, pack
from hyperood.data.colors import graph_keys
from hyperood.encoders import MomentsEncoder
from hyperood.scoring.metrics import evaluate

RING = torch.stack([torch.arange(12), (torch.arange(12) + 1) % 12])


def rings(count, seed, shift=0.0):
    """One directed topology, with three real values on each edge."""
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(count, 12, 3, generator=generator) + shift
    return [Data(torch.ones(12, 4), RING, edge_attr) for edge_attr in values]


def weighted(count, seed, scale=1.0):
    rng, graphs = np.random.default_rng(seed), [nx.cycle_graph(12) for _ in range(count)]
    for graph in graphs:
        for _, _, fields in graph.edges(data=True):
            fields["weight"] = scale * rng.lognormal(sigma=0.5)
    return graphs


def path(**fields):
    graph = nx.path_graph(3)
    for name, values in fields.items():
        nx.set_edge_attributes(graph, dict(zip(graph.edges, values, strict=False)), name)
    return graph


def auc(detector, familiar, novel):
    return evaluate(*map(detector.decision_function, (familiar, novel)))["auroc"]


class Gine(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = GINEConv(nn.Linear(4, 8), edge_dim=3)

    def forward(self, x, edge_index, edge_attr, batch):
        return global_mean_pool(self.conv(x, edge_index, edge_attr), batch)


class Gat(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = GATConv(4, 8, edge_dim=3)

    def forward(self, x, edge_index, edge_attr=None, batch=None):
        x = x + torch.arange(len(x))[:, None] % 12
        return global_mean_pool(self.conv(x, edge_index, edge_attr), batch)


class Spy(nn.Module):
    def forward(self, data):
        self.seen = data
        return data.x.float()


def test_copies_of_an_edge_are_averaged_and_loops_are_dropped():
    edges, weights = [[0, 1, 2, 1, 2], [1, 0, 2, 2, 1]], [1.0, 3.0, 9.0, 5.0, np.nan]
    data = Data(edge_index=torch.tensor(edges), edge_weight=torch.tensor(weights), num_nodes=3)
    stray = Data(edge_index=torch.tensor([[0], [7]]), edge_weight=torch.ones(1), num_nodes=2)
    graphs = pack([nx.path_graph(2), stray, data], on_error="keep")
    assert graphs.edge_features["weight"][:, 0].tolist() == [1, 1, 2, 2, 5, 5]
    again = Graphs.concat([graphs[2], pack(nx.path_graph(2))])
    assert again.edge_features["weight"][:, 0].tolist() == [2, 2, 5, 5, 1, 1]


def test_a_collated_data_set_packs_as_its_list():
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(rings(3, 0))
    np.testing.assert_equal(pack(dataset).edge_features, pack(rings(3, 0)).edge_features)


def test_keys_see_real_values_and_nothing_else():
    keys = graph_keys(
        pack(
            [
                path(),
                path(weight=[1, 1], id=[4, 5], width=[0.5, 2.0]),
                path(weight=[1, 2.5]),
                path(weight=["2.5", 1]),
                path(weight=[0, 1]),
                path(length=[2.5, 1]),
            ]
        )
    )
    assert keys[0] == keys[1] == graph_keys(pack(path()))[0]
    assert keys[2] == keys[3]
    assert len(set(keys)) == 4
    one_hot = pack(Data(torch.ones(12, 1), RING, torch.eye(3).repeat(4, 1)))
    assert graph_keys(one_hot) == graph_keys(one_hot.changed(edge_features={}))


@pytest.mark.parametrize(("make", "shift"), [(rings, 1.0), (weighted, 2.0)])
def test_weighted_graphs_of_one_topology_differ(make, shift, tmp_path):
    check_encoder(MomentsEncoder(), make(12, 0))
    GraphDetector().fit(make(80, 0)).save(tmp_path / "model")
    detector, familiar = load(tmp_path / "model"), make(60, 1)
    assert detector.assess(make(80, 0)[:2] + familiar).known.tolist() == [True] * 2 + [False] * 60
    assert auc(detector, familiar, make(60, 2, shift)) > 0.9
    assert detector.predict(make(300, 1)).mean() < 0.15
    assert detector.screen(make(60, 2, shift)).flagged.mean() > 0.5


def test_edge_features_that_only_one_side_has_are_named():
    plain = [nx.cycle_graph(size) for size in range(5, 30)]
    detector = GraphDetector().fit(plain)
    with pytest.warns(UserWarning, match="'weight'.* are ignored"):
        assert detector.assess(weighted(1, 0)).known.all()
    bare = Data(torch.ones(12, 4), RING)
    with pytest.warns(UserWarning, match="edge_attr.* are missing"):
        assert GraphDetector().fit(rings(30, 0)).predict(bare).all()


@pytest.mark.parametrize("network", [Gine, Gat])
def test_a_network_computes_its_own_embeddings(network, tmp_path):
    torch.manual_seed(0)
    module, new = network(), rings(20, 1, 1.0)
    check_encoder(PyGEncoder(module), new)
    detector = GraphDetector([PyGEncoder(module)]).fit(rings(40, 0))
    detector.save(tmp_path / "model")
    loaded = load(tmp_path / "model", encoders={"PyGEncoder": PyGEncoder(network())})
    batch, encoder = Batch.from_data_list(new), loaded.encoders_["PyGEncoder"].encoder_
    own = module(batch.x, batch.edge_index, batch.edge_attr, batch.batch).detach().numpy()
    views = loaded.transform(new)
    torch.testing.assert_close(views["PyGEncoder/output"].points, encoder(own)["vectors"].points)
    np.testing.assert_array_equal(loaded.screen(new, 0.5).scores, detector.screen(new, 0.5).scores)


def test_the_data_arrives_as_it_was_given():
    edges = torch.tensor([[2, 0, 0, 1], [1, 1, 1, 1]])  # unsorted, directed, a repeat and a loop
    given = [
        Data(torch.randn(3, 2), edges, torch.eye(4)[:, :3], y=torch.ones(1), pos=torch.randn(3, 3))
        for _ in range(2)
    ]
    spy = Spy()
    PyGEncoder(spy).fit(pack(given, originals=True))
    expected = Batch.from_data_list(given)
    for name in ("x", "edge_index", "edge_attr", "pos", "batch"):
        assert spy.seen[name].equal(expected[name])
    assert spy.seen.y is None


def test_what_only_the_network_sees_keeps_graphs_apart():
    out, into = torch.tensor([[0, 0], [1, 2]]), torch.tensor([[1, 2], [0, 0]])
    renumbered, pos = torch.tensor([[2, 2], [1, 0]]), torch.tensor([[0.0], [1.0], [2.0]])
    graphs = [
        Data(edge_index=edges, pos=places)
        for edges, places in ((out, pos), (renumbered, pos.flip(0)), (into, pos), (out, 2 * pos))
    ]
    keys = graph_keys(pack(graphs, originals=True))
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_field_that_the_network_needs_is_asked_for():
    class Positions(nn.Module):
        def forward(self, pos, batch):
            return pos

    with pytest.raises(ValueError, match="takes pos"):
        GraphDetector([PyGEncoder(Positions())]).fit(rings(9, 0))


def test_weights_survive_pygs_conversion_from_networkx():
    graphs = weighted(3, 0)
    converted, collated = [from_networkx(graph) for graph in graphs], InMemoryDataset()
    collated.data, collated.slices = collated.collate([g.clone() for g in converted])
    for given in (converted, collated):
        found, expected = (pack(form).edge_features["weight"] for form in (given, graphs))
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    for graph in converted:
        graph.weight = torch.rand(12)  # one for each node
    assert not pack(converted).edge_features


def test_a_network_with_several_outputs_is_told_to_give_one():
    class Both(Gine):
        def forward(self, data):
            embeddings = super().forward(data.x, data.edge_index, data.edge_attr, data.batch)
            return embeddings.sum(1), embeddings

    with pytest.raises(ValueError, match="one tensor, not a tuple"):
        GraphDetector([PyGEncoder(Both())]).fit(rings(20, 0))
