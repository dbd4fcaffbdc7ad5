import torch

from hyperood.nn.gate import EdgeGate
from hyperood.nn.propagation import Adjacency, edge_ends, pool, propagate

# The path 0 - 1 - 2, and a lone node 3.
PATH = Adjacency(torch.tensor([0, 1, 3, 4, 4]), torch.tensor([1, 0, 2, 1]))


def test_sums_neighbours_with_a_weight_for_each_direction():
    x = torch.tensor([[1.0], [10.0], [100.0], [1000.0]])
    assert propagate(x, PATH).flatten().tolist() == [10, 101, 10, 0]
    weight = torch.tensor([1.0, 2.0, 3.0, 4.0])
    assert propagate(x, PATH, weight).flatten().tolist() == [10, 302, 40, 0]


def test_first_and_second_derivatives_match_finite_differences():
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(4, 3, generator=generator, dtype=torch.float64, requires_grad=True)
    weight = torch.rand(4, generator=generator, dtype=torch.float64, requires_grad=True)

    def twice(x, weight):
        return propagate(propagate(x, PATH, weight).tanh(), PATH, weight)

    assert torch.autograd.gradcheck(twice, (x, weight))
    assert torch.autograd.gradgradcheck(twice, (x, weight))


def test_pooling_and_edge_ends_give_sums_and_two_derivatives():
    x = torch.tensor([[1.0], [10.0], [100.0], [1000.0]], dtype=torch.float64, requires_grad=True)
    ptr, groups = torch.tensor([0, 3, 3, 4]), torch.tensor([0, 0, 0, 2])
    assert pool(x, ptr, groups).flatten().tolist() == [111, 0, 1000]
    assert edge_ends(x, -x, PATH).flatten().tolist() == [-9, 9, -90, 90]
    for function in (lambda x: pool(x, ptr, groups), lambda x: edge_ends(x, 2 * x, PATH)):
        assert torch.autograd.gradcheck(function, x)
        assert torch.autograd.gradgradcheck(function, x)


def test_a_graph_without_edges_gives_zeros_and_gradients():
    lone = Adjacency(torch.zeros(3, dtype=torch.long), torch.zeros(0, dtype=torch.long))
    x = torch.ones(2, 3, requires_grad=True)
    out = propagate(x, lone, EdgeGate(3)(x, lone))
    out.sum().backward()
    assert not out.any()
    assert not x.grad.any()


def test_the_gate_gives_both_directions_one_weight():
    generator = torch.Generator().manual_seed(0)
    states, noise = torch.rand(4, 3, generator=generator), torch.rand(4, generator=generator)
    gate = EdgeGate(3)
    quiet, noisy = gate(states, PATH), gate(states, PATH, noise)
    assert torch.equal(quiet, quiet[PATH.reverse])
    assert torch.equal(noisy, noisy[PATH.reverse])
    torch.testing.assert_close((noisy.logit() - quiet.logit())[[0, 2]], noise[[0, 2]].logit())
