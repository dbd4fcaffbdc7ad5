import pytest
import torch

from hyperood.manifolds import (
    Lorentz,
    ManifoldParameter,
    PoincareBall,
    cdist,
    distance,
    to_manifold,
)
from hyperood.nn import ManifoldEmbedding
from tests.manifolds.spaces import KINDS, Space

# isort: split
from geoopt.optim import RiemannianAdam


def train(table, loss, steps, lr=0.1):
    optimizer = RiemannianAdam(table.parameters(), lr=lr)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


@pytest.mark.parametrize("kind", KINDS)
def test_riemannian_adam_reaches_its_targets(kind):
    space = Space(kind, c=2.0, dtype=torch.float32)
    m, targets = space.manifold, space.points(5)
    table = ManifoldEmbedding(5, 3, m, generator=space.generator)
    train(table, lambda: distance(table(torch.arange(5)), targets, m).square().sum(), 80)
    assert isinstance(table.weight, ManifoldParameter)
    assert distance(table(), targets, m).max() < 0.1


@pytest.mark.parametrize("model", [PoincareBall, Lorentz])
def test_the_curvature_is_learned_with_the_points(model):
    truth, m = Space("poincare", c=2.0, dim=2), model(c=0.5, learnable=True)
    z = truth.vectors(12)
    x = to_manifold(z, truth.manifold)
    table, target = ManifoldEmbedding(12, 2, m).double(), cdist(x, x, truth.manifold)
    table.assign(to_manifold(z, m))
    train(table, lambda: (cdist(table(), table(), m) - target).square().mean(), 200, lr=0.05)
    assert m.c.item() == pytest.approx(2, rel=0.2)


def test_assign_writes_rows_in_place():
    table = ManifoldEmbedding(3, 2, PoincareBall(c=1.0))
    before, address = table().clone(), table.weight.data_ptr()
    table.assign(torch.tensor([[0.5, 0.25]]), torch.tensor([1]))
    assert table().tolist() == [before[0].tolist(), [0.5, 0.25], before[2].tolist()]
    assert table.weight.data_ptr() == address
    with pytest.raises(ValueError, match="shape"):
        table.assign(torch.zeros(1, 2))
    with pytest.raises(ValueError, match="not on"):
        table.assign(torch.ones(3, 2))
