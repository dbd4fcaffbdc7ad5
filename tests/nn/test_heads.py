import pytest
import torch
from safetensors.torch import load, save

from hyperood.manifolds import (
    ManifoldParameter,
    PoincareBall,
    Sphere,
    cdist,
    to_manifold,
    to_poincare,
)
from hyperood.nn import HyperbolicLogisticRegression, PrototypeHead, Prototypes
from tests.manifolds.spaces import HYPERBOLIC, KINDS, Space, in_spaces

# isort: split
import geoopt

BALL = PoincareBall(c=1.0)


def blobs(classes=4):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(40 * classes) % classes
    return 4 * torch.eye(12)[labels] + torch.randn(len(labels), 12, generator=generator) / 2, labels


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@in_spaces(HYPERBOLIC, [torch.float64], examples=1)
def test_logits_are_scaled_distances_to_hyperplanes(space):
    if space.c < 0.01:
        return  # geoopt's epsilon swamps the distance there
    layer = HyperbolicLogisticRegression(space.dim, 3, space.manifold, generator=space.generator)
    layer.double().offset.data = space.normal(3) * space.radius / 2
    x, ball, weight = space.points(5), PoincareBall(space.c), layer.weight.data
    feet = to_manifold(layer.offset.data[:, None] * torch.nn.functional.normalize(weight), ball)
    signed = ball.dist2plane(to_poincare(x, space.manifold)[:, None], feet, weight, signed=True)
    torch.testing.assert_close(layer(x), 2 * weight.norm(dim=1) * signed, rtol=1e-5, atol=1e-6)
    assert layer(x[None]).shape == (1, 5, 3)


def test_logistic_regression_learns_with_a_plain_optimiser():
    x, labels = blobs()
    layer = HyperbolicLogisticRegression(12, 4, BALL, generator=torch.Generator().manual_seed(0))
    points, optimizer = to_manifold(x / 4, BALL), torch.optim.Adam(layer.parameters(), 0.05)
    for _ in range(30):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(layer(points), labels).backward()
        optimizer.step()
    assert layer(points).argmax(1).equal(labels)


@pytest.mark.parametrize("kind", KINDS)
def test_the_head_trains_on_a_network_and_scores_a_new_class(kind):
    x, labels = blobs(5)
    known, generator = labels < 4, torch.Generator().manual_seed(0)
    head = PrototypeHead(12, 4, 6, Space(kind).manifold, temperature=0.5, generator=generator)
    assert any(isinstance(part, ManifoldParameter) for part in head.parameters())
    optimizer = geoopt.optim.RiemannianAdam(head.parameters(), 0.02)
    for _ in range(40):
        optimizer.zero_grad()
        head.loss(x, labels.where(known, -100)).mean().backward()
        optimizer.step()
    assert head(x[known]).argmax(1).equal(labels[known])
    assert head.ood_score(x[~known]).median() > head.ood_score(x[known]).quantile(0.9)
    copy = PrototypeHead(12, 4, 6, Space(kind).manifold, temperature=0.5)
    copy.load_state_dict(load(save(head.state_dict())))
    assert copy(x).equal(head(x))


def test_the_heads_loss_is_the_same_for_one_hot_targets():
    (x, labels), head = blobs(), PrototypeHead(12, 4, 6)
    torch.testing.assert_close(head.loss(x, torch.eye(4)[labels]), head.loss(x, labels))


@pytest.mark.parametrize("rows", [8, 160])
def test_an_initialised_head_classifies_whatever_the_units(rows):
    x, labels = blobs()
    head, x = PrototypeHead(12, 4, dim=16), 1000 * x + 5000
    head.initialize(x[:rows], labels[:rows])
    assert head(x).argmax(1).equal(labels)


def test_the_heads_compile_as_one_graph():
    x, labels = blobs()
    head, layer = PrototypeHead(12, 4, 6), HyperbolicLogisticRegression(6, 4, BALL)

    def loss(x):
        return head.loss(x, labels).mean() + layer(head.embed(x)).mean()

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    gradients = (torch.autograd.grad(f(x), list(head.parameters())) for f in (compiled, loss))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_prototypes_from_a_tree_keep_relatives_close():
    tree = {"cat": "pet", "dog": "pet", "bus": "road", "car": "road", "pet": None}
    (centers,) = Prototypes.from_tree(tree, ["bus", "cat", "car", "dog"], 3, BALL).centers
    assert cdist(centers, centers, BALL).argsort()[:, 1].tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Prototypes.from_tree({"cat": "pet"}, ["cow"], 3, BALL), "'cow' is not in"),
        (lambda: HyperbolicLogisticRegression(3, 2, Sphere()), "needs a PoincareBall"),
        (lambda: HyperbolicLogisticRegression(3, 2, BALL)(torch.ones(1, 3)), "to_manifold"),
        (lambda: HyperbolicLogisticRegression(3, 2, BALL)(torch.zeros(1, 2)), "dimension 3"),
        (lambda: PrototypeHead(3, 1), "2 classes"),
        (lambda: PrototypeHead(12, 5).initialize(*blobs()), "cover 0 to 4"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
