import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.testing import assert_close
from torch_geometric.nn import GCN2Conv

from hyperood.nodes import (
    Backbone,
    FeatureMap,
    Labels,
    MixingNetwork,
    NetworkInput,
    NodeGraph,
    bilevel,
    outer_loss,
    train_network,
)

EDGES = torch.tensor([[0, 1, 2, 3, 4, 5, 0], [1, 2, 3, 4, 5, 0, 3]])
LABELS = Labels(*map(np.array, ([0, 1], [0, 1, 0, 1, -1, -1], [0, 1], [2, 3], [])))


def tiny(sparse=True, kind="gcnii"):
    rng = np.random.default_rng(0)
    x = rng.random((6, 5)) * (rng.random((6, 5)) < (0.4 if sparse else 1))
    graph = NodeGraph.from_data(SimpleNamespace(x=x, edge_index=EDGES))
    torch.manual_seed(0)
    network = MixingNetwork.with_gate(Backbone(5, 2, kind, hidden=8, layers=2), 0.3).double()
    return network, NetworkInput(graph, FeatureMap.fit(graph).transform(graph), torch.float64)


@pytest.mark.parametrize(("sparse", "kind"), [(True, "gcnii"), (False, "appnp")])
def test_the_outer_gradient_matches_finite_differences(sparse, kind, monkeypatch):
    network, inputs = tiny(sparse, kind)
    torch.nn.init.normal_(network.predictor.logit.weight)
    phi = list(network.predictor.parameters())
    start = parameters_to_vector(phi).detach()
    slope = parameters_to_vector(torch.autograd.grad(outer_loss(network, inputs, LABELS), phi))

    def loss_at(point):
        vector_to_parameters(point, phi)
        return outer_loss(network, inputs, LABELS).detach()

    steps = 1e-6 * torch.randn(8, len(start), dtype=torch.float64)
    changes = torch.stack([(loss_at(start + step) - loss_at(start - step)) / 2 for step in steps])
    assert_close(steps @ slope, changes, rtol=1e-6, atol=1e-14)

    # The comparison is sharp enough to miss the path through the inner step, were it cut.
    vector_to_parameters(start, phi)
    grad = torch.autograd.grad
    monkeypatch.setattr(torch.autograd, "grad", lambda *a, **k: [g.detach() for g in grad(*a, **k)])
    direct = parameters_to_vector(grad(outer_loss(network, inputs, LABELS), phi))
    assert not torch.allclose(steps @ direct, changes, rtol=1e-4, atol=1e-14)


def test_at_the_prior_the_network_is_pygs_gcnii():
    network, inputs = tiny(sparse=False)
    backbone = network.backbone
    state = start = backbone.first(inputs.values).relu()
    for depth, matrix in enumerate(backbone.maps, 1):
        layer = GCN2Conv(8, alpha=0.1, theta=0.5, layer=depth).double()
        layer.weight1.data = matrix.data
        state = layer(state, start, torch.cat([EDGES, EDGES.flip(0)], 1)).relu()
    assert_close(network(inputs)[0], backbone.last(state))


def test_the_negative_elbo_has_its_two_terms():
    network, inputs = tiny()
    logits = torch.tensor([[0.9, 0.1]] * 6).double().log()
    posterior, nodes = torch.full_like(inputs.weights, 0.8), torch.tensor([0])
    surprise = -0.8 * math.log(0.9) + 0.2 * math.log(2)
    divergence = 0.8 * math.log(0.8 / 0.3) + 0.2 * math.log(0.2 / 0.7)
    loss = network.loss(inputs, logits, posterior, nodes, torch.zeros(6, dtype=torch.int64))
    assert loss.item() == pytest.approx(surprise + divergence)


def test_a_sparse_product_has_first_and_second_derivatives():
    _, inputs = tiny()
    matrix = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda m: inputs.times(inputs.values, m), matrix)
    assert torch.autograd.gradgradcheck(lambda m: inputs.times(inputs.values, m), matrix)


@pytest.mark.parametrize("two_levels", [True, False])
def test_validation_labels_teach_the_predictor_only_with_two_levels(two_levels):
    found = []
    for targets in ([0, 1, 0, 1, -1, -1], [0, 1, 1, 0, -1, -1]):
        network, inputs = tiny()
        labels = Labels(**vars(LABELS) | {"targets": np.array(targets)})
        train_network(network, inputs, labels, epochs=bilevel._ROUND, bilevel=two_levels)
        found.append([parameters_to_vector(part.parameters()) for part in network.children()])
    (theta, phi), (other_theta, other_phi) = found
    assert torch.equal(theta, other_theta)
    assert torch.equal(phi, other_phi) != two_levels
