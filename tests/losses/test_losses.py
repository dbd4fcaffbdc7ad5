import math

import pytest
import torch

from hyperood.losses import (
    adaptive_weights,
    bottleneck_loss,
    hierarchical_loss,
    info_nce,
    prototype_nce,
    supervised_contrastive,
)
from hyperood.manifolds import Euclidean, Lorentz, Sphere, nearest, to_manifold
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


def test_soft_targets_mix_the_hard_losses():
    first, second = (prototype_nce(X, Y, torch.tensor([k, k]), FLAT) for k in (0, 1))
    soft = prototype_nce(X, Y, torch.tensor([[0.25, 0.75]] * 2), FLAT, ignore_index=0)
    torch.testing.assert_close(soft, 0.25 * first + 0.75 * second)


@pytest.mark.parametrize("ignored", [-100, -1, 255])
def test_an_ignored_row_has_no_loss_and_no_gradient(ignored):
    x = X.clone().requires_grad_()
    losses = prototype_nce(x, Y, torch.tensor([1, ignored]), FLAT, 1, ignore_index=ignored)
    losses.sum().backward()
    assert losses.tolist() == softplus(7 - 1, -math.inf)
    assert x.grad[1] == 0


def test_supervised_contrastive_skips_ignored_rows_and_lone_classes():
    x = torch.tensor([[0.0], [1.0], [5.0], [0.5], [0.6]], requires_grad=True)
    losses = supervised_contrastive(x, torch.tensor([7, 7, 2, -100, -100]), FLAT, temperature=1)
    assert losses.tolist() == pytest.approx(
        [math.log1p(math.exp(1 - 5)), math.log1p(math.exp(1 - 4)), 0, 0, 0], abs=1e-6
    )
    losses.sum().backward()
    assert x.grad[:3].all()
    assert not x.grad[3:].any()
    (alone,) = torch.autograd.grad(supervised_contrastive(x[:1], [0], FLAT).sum(), x)
    assert not alone.any()


def test_supervised_contrastive_averages_over_the_positives():
    x = torch.tensor([[0.0], [1.0], [3.0]])
    loss = supervised_contrastive(x, torch.zeros(3, dtype=torch.long), FLAT, temperature=1)[0]
    assert loss == pytest.approx((1 + 3) / 2 + math.log(math.exp(-1) + math.exp(-3)))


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
        + prototype_nce(x, levels[0], x[:, :1].expand(-1, 4).softmax(1), manifold)
        + supervised_contrastive(x, targets, manifold)
        + hierarchical_loss(x, y, levels, levels, manifold)
        + sum(bottleneck_loss(x, y, x, manifold))
    ).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_no_loss_reads_a_value_on_an_accelerator(kind):
    # Meta tensors hold no values, so whatever would make the host wait raises an error.
    z = torch.empty(256, 128, device="meta", requires_grad=True)
    every_loss(z, Space(kind).manifold).backward()
    assert z.grad.shape == z.shape


@pytest.mark.parametrize("manifold", [Lorentz(c=2, learnable=True), Sphere()], ids=str)
def test_the_losses_compile_as_one_graph(manifold):
    z = Space("euclidean").vectors(16).requires_grad_()
    compiled = torch.compile(every_loss, fullgraph=True, backend="eager")
    results = [
        (loss, *torch.autograd.grad(loss, [z, *manifold.parameters()]))
        for loss in (compiled(z, manifold), every_loss(z, manifold))
    ]
    torch.testing.assert_close(*results)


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
        (lambda: prototype_nce(X, Y, torch.tensor([0, -1]), FLAT), "from 0 to 1"),
        (lambda: prototype_nce(X, Y, torch.tensor([0.0, 1.0]), FLAT), "2 probabilities"),
        (lambda: prototype_nce(X, Y, -torch.eye(2), FLAT), "2 probabilities"),
        (lambda: supervised_contrastive(X, torch.tensor([0]), FLAT), "one integer for each"),
        (lambda: info_nce(X[None], Y[None], FLAT), "flatten the leading axes"),
        (lambda: hierarchical_loss(X, Y, [X], [Y[:1]], FLAT), "same sizes"),
        (lambda: adaptive_weights(torch.ones(3)), "shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
