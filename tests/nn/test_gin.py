import copy

import networkx as nx
import pytest
import torch

from hyperood.nn.gin import GIN
from hyperood.nn.propagation import Adjacency


def random_graph(nodes):
    matrix = nx.to_scipy_sparse_array(nx.gnp_random_graph(nodes, 3 / nodes, seed=0))
    return Adjacency(torch.tensor(matrix.indptr).long(), torch.tensor(matrix.indices).long())


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize(("nodes", "inputs", "width", "layers"), [(131, 7, 16, 3), (30, 1, 32, 1)])
def test_the_form_for_padding_gives_the_same_values_and_gradients(nodes, inputs, width, layers):
    adjacency, plain = random_graph(nodes), GIN(inputs, width, layers)
    x, weight = torch.randn(nodes, inputs), torch.rand(len(adjacency.neighbors))
    direction = torch.randn(nodes, layers * width)

    def results(gin, dtype, real=None):
        edges = weight.to(dtype).detach().requires_grad_()
        states = gin(x.to(dtype), adjacency, edges, real)
        grads = torch.autograd.grad(states, [edges, *gin.parameters()], direction.to(dtype))
        with torch.no_grad():
            other = gin.eval()(-x.to(dtype), adjacency)
        return states, other, gin.moments, *grads

    padded = results(copy.deepcopy(plain).double(), torch.float64, torch.ones(nodes).double())
    pairs = zip(results(plain, torch.float32), padded, strict=True)
    for found, expected in pairs:
        assert (found - expected).abs().max() < 1e-4 * expected.abs().max()


def test_one_layer_is_the_textbook_layer():
    adjacency, gin, x = random_graph(20), GIN(3, 16, 1), torch.randn(20, 3)
    dense = torch.eye(20).index_put((adjacency.rows, adjacency.neighbors), torch.ones(()))
    inner_bias, outer_bias, *_ = gin.vectors[0]
    output = ((dense @ x @ gin.first + inner_bias).relu() @ gin.matrices[0] + outer_bias).relu()
    expected = torch.nn.BatchNorm1d(16)(output)
    torch.testing.assert_close(gin(x, adjacency), expected, atol=1e-4, rtol=1e-4)


def test_evaluation_uses_the_moments_of_the_last_training_call():
    adjacency, gin, x = random_graph(20), GIN(3), torch.randn(20, 3)
    with torch.no_grad():
        trained = gin(x, adjacency)
        assert torch.allclose(gin.eval()(x, adjacency), trained, atol=1e-3)


@pytest.mark.parametrize("width", [16, 5])
def test_states_stay_finite_far_outside_the_training_range(width):
    adjacency, gin = random_graph(20), GIN(1, width, layers=12)
    with torch.no_grad():
        gin(torch.zeros(20, 1), adjacency, torch.zeros(len(adjacency.neighbors)))
        states = gin.eval()(torch.randn(20, 1), adjacency, torch.full(adjacency.rows.shape, 1e4))
    assert states.abs().max() == 1e6


def test_arrays_of_another_shape_or_type_are_refused():
    adjacency, x = random_graph(20), torch.randn(20, 3)
    with pytest.raises(ValueError, match="3 features a node"):
        GIN(3)(x[:-1], adjacency)
    with pytest.raises(ValueError, match="edges"):
        GIN(3)(x, adjacency, torch.ones(2))
    with pytest.raises(RuntimeError, match="dtype"):
        GIN(3).double()(x, adjacency)


def test_features_get_gradients():
    x = torch.randn(20, 3, requires_grad=True)
    GIN(3)(x, random_graph(20)).square().sum().backward()
    assert x.grad.any()
