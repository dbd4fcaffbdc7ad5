import math

import pytest
import torch

from hyperood.losses import (
    adaptive_weights,
    bottleneck_loss,
    hierarchical_loss,
    info_nce,
    prototype_nce,
)
from hyperood.manifolds import Euclidean, nearest, to_manifold
from tests.manifolds.spaces import KINDS, Space, in_spaces

FLAT = Euclidean()
X, Y = torch.tensor([[0.0], [3.0]]), torch.tensor([[1.0], [7.0]])


def softplus(*values):
    return pytest.approx([math.log1p(math.exp(value)) for value in values])


def test_info_nce_within_a_batch():
    assert info_nce(X, Y, FLAT, temperature=2).tolist() == softplus((1 - 7) / 2, (4 - 2) / 2)


def test_info_nce_against_given_negatives():
    losses = info_nce(X, Y, FLAT, temperature=1, negatives=torch.tensor([[-2.0]]))
    assert losses.tolist() == softplus(1 - 2, 4 - 5)


def test_prototype_nce():
    losses = prototype_nce(X, Y, torch.tensor([1, 0]), FLAT, temperature=1)
    assert losses.tolist() == softplus(7 - 1, 2 - 4)


@in_spaces(examples=1)
def test_the_hierarchical_loss_is_equation_20(space):
    m, x, y = space.manifold, space.points(7), space.points(7)
    levels_x, levels_y = ([space.points(4), space.points(2)] for _ in range(2))

    def predict(a, b, centers):
        return prototype_nce(a, centers, nearest(b, centers, m)[1][:, 0], m, space.radius)

    terms = [predict(x, y, q) + predict(y, x, p) for p, q in zip(levels_x, levels_y, strict=True)]
    losses = hierarchical_loss(x, y, levels_x, levels_y, m, space.radius)
    space.assert_close(losses, (terms[0] + terms[1] / 2) / 2, unit=1)


def test_the_bottleneck_terms_are_equation_9():
    space = Space("lorentz")
    m, (part, other, whole) = space.manifold, space.points(15).split(5)
    instance, excess = bottleneck_loss(part, other, whole, m)
    space.assert_close(instance, info_nce(part, other, m))
    space.assert_close(excess, info_nce(whole, other, m) - info_nce(whole, part, m))


def test_adaptive_weights_are_powers_of_the_deviation():
    losses = torch.tensor([[1.0, 9.0], [5.0, 7.0]], requires_grad=True)
    assert adaptive_weights(losses, 0.5).tolist() == [2, 1]
    assert not adaptive_weights(losses).requires_grad


def every_loss(z, manifold):
    x, y = to_manifold(z, manifold, clip=2.3).chunk(2)
    levels, targets = [y[:4], y[:2]], torch.arange(len(x), device=z.device) % 4
    return (
        info_nce(x, y, manifold, negatives=y)
        + prototype_nce(x, levels[0], targets, manifold)
        + hierarchical_loss(x, y, levels, levels, manifold)
        + sum(bottleneck_loss(x, y, x, manifold))
    ).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_no_loss_reads_a_value_on_an_accelerator(kind):
    # Meta tensors hold no values, so whatever would make the host wait raises an error.
    z = torch.empty(256, 128, device="meta", requires_grad=True)
    every_loss(z, Space(kind).manifold).backward()
    assert z.grad.shape == z.shape


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_keeps_full_precision(kind):
    space = Space(kind)
    z = space.vectors(16).bfloat16().requires_grad_()
    with torch.autocast("cpu"):
        loss = every_loss(z, space.manifold)
    loss.backward()
    assert loss == every_loss(z.float(), space.manifold)
    assert z.grad.isfinite().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info_nce(X, Y[:1], FLAT), "same rows and width"),
        (lambda: info_nce(X, Y, FLAT, temperature=0), "temperature must be positive"),
        (lambda: info_nce(X / 0, Y, FLAT), "NaN"),
        (lambda: prototype_nce(X, Y, torch.tensor([0, -100]), FLAT), "from 0 to 1"),
        (lambda: hierarchical_loss(X, Y, [X], [Y[:1]], FLAT), "same sizes"),
        (lambda: adaptive_weights(torch.ones(3)), "shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
