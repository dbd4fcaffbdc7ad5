import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn

from hyperood import GraphDetector, GraphEncoder, PyGEncoder, View, check_encoder, load
from hyperood.data import pack
from hyperood.encoders import CountsEncoder, HGOODEncoder, MomentsEncoder
from hyperood.encoders.features import NodeFeatures
from hyperood.encoders.tally import Coloring, Tally, copies
from hyperood.manifolds import Euclidean

GRAPHS = [nx.gnp_random_graph(5 + seed % 9, 0.4, seed=seed) for seed in range(40)]
MOLECULES = ["C" * length + end for length in range(1, 9) for end in ("N", "O", "c1ccccc1")]


class Degrees(nn.Module):
    """One round of message passing, with a row for each node."""

    def __init__(self, seed=0, activation=torch.tanh):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(1, 4, generator=torch.Generator().manual_seed(seed)))
        self.dropout, self.activation = nn.Dropout(), activation

    def forward(self, x, edge_index):
        summed = x.index_add(0, edge_index[0], x[edge_index[1]])
        return self.dropout(self.activation(summed @ self.weight / 4))


class Pooled(Degrees):
    def forward(self, data):
        nodes = super().forward(data.x, data.edge_index)
        return torch.zeros(data.num_graphs, 4).index_add(0, data.batch, nodes)


@pytest.mark.parametrize("graphs", [None, MOLECULES])
@pytest.mark.parametrize("encoder", [CountsEncoder(), MomentsEncoder(), HGOODEncoder(max_steps=3)])
def test_built_in_encoders_keep_the_contract(encoder, graphs):
    assert check_encoder(encoder, graphs) is None


@pytest.mark.parametrize(
    "points, message",
    [
        (lambda sizes: sizes + torch.rand(len(sizes), 1), "not deterministic"),
        (lambda sizes: sizes - sizes.mean(), "other graphs"),
        (lambda sizes: sizes.cumsum(0), "other graphs"),
        (lambda sizes: sizes[1:], "31 points for 32"),
        (lambda sizes: sizes * torch.nan, "NaN"),
    ],
)
def test_check_encoder_names_the_fault(points, message):
    class Faulty(GraphEncoder):
        def transform(self, graphs):
            return {"x": View(points(torch.tensor(graphs.sizes[:, None]).float()), Euclidean())}

    with pytest.raises(ValueError, match=message):
        check_encoder(Faulty())


def test_check_encoder_notices_state_that_is_not_saved():
    class Forgetful(CountsEncoder):
        def set_state(self, state):
            return self

    with pytest.raises(ValueError, match="does not restore"):
        check_encoder(Forgetful())


@pytest.mark.parametrize("network", [Degrees, Pooled])
def test_a_users_network_is_wrapped_saved_and_checked_on_load(network, tmp_path):
    module, path = network(), tmp_path / "model"
    check_encoder(PyGEncoder(module))
    detector = GraphDetector([PyGEncoder(module), "counts"]).fit(GRAPHS)
    detector.save(path)
    assert module.training and detector.encoders_["PyGEncoder"].module.dropout.training
    loaded = load(path, encoders={"PyGEncoder": PyGEncoder(network(seed=1))})
    np.testing.assert_array_equal(*(d.decision_function(GRAPHS) for d in (loaded, detector)))
    with pytest.raises(ValueError, match="'PyGEncoder': your_encoder"):
        load(path)
    with pytest.raises(ValueError, match="does not compute what the saved one did"):
        load(path, encoders={"PyGEncoder": PyGEncoder(network(activation=torch.relu))})
    with pytest.raises(ValueError, match="does not match the saved weights"):
        load(path, encoders={"PyGEncoder": PyGEncoder(nn.Linear(1, 1))})


def coloring(*graphs):
    colors, strengths = np.array([node for graph in graphs for node in graph]).T[:, :, None]
    bounds = np.cumsum([0, *map(len, graphs)])
    return copies(Coloring(bounds, 1000 * colors.astype(np.uint64), strengths.astype(np.float32)))


def test_a_tally_multiplies_to_the_shared_copies_weighted_by_rarity():
    tally = Tally.fit([coloring([(1, 1), (1, 1)], [(1, 1)], [(1, 1), (2, 1)])])
    rows = tally(coloring([(1, 1), (1, 1), (9, 1)]))
    rarest = 1 + np.log(3)
    assert sorted(rows.data**2) == pytest.approx([1, rarest / np.sqrt(2), rarest])


def test_faded_colours_count_the_same_in_any_node_order():
    tally = Tally.fit([coloring([(1, 1)])])
    rows = tally(coloring([(1, 0.25), (1, 1)], [(1, 1), (1, 0.25)]))
    np.testing.assert_array_equal(rows.data[:2], rows.data[2:])
    assert sorted(rows.data[:2]) == pytest.approx([0.25 / 2**0.25, 1])


def test_counts_use_edge_labels():
    graphs = pack([nx.path_graph(3)] * 2)
    graphs.edge_labels[4:] = 1
    view = CountsEncoder().fit(graphs).transform(graphs)["subtrees"]
    assert view.distances_to()(view.points)[0, 1] > 0.5


def test_an_unseen_label_has_a_slot_of_its_own():
    features = NodeFeatures().fit(pack(["CO"]))
    elements = features.transform(pack(["C", "O", "S", "B"]))[:, 1:4]
    assert elements.argmax(1).tolist() == [0, 1, 2, 2]
