"""Our manifolds beside geoopt's own, their descriptions, and bad input."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from hyperood import manifolds as geometry
from hyperood.manifolds import Lorentz, PoincareBall, Sphere, cdist, midpoint, nearest, to_manifold
from tests.manifolds.spaces import CURVATURES, HYPERBOLIC, KINDS, Space

# isort: split
import geoopt

BALL = PoincareBall(c=1.0)
POINTS = torch.tensor([[0.1, 0.2], [0.3, -0.4], [0.0, 0.5]])


def test_importing_warns_of_nothing():
    command = [sys.executable, "-W", "error", "-c", "import hyperood.manifolds"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize("kind", HYPERBOLIC)
@pytest.mark.parametrize("c", CURVATURES)
def test_curvature_survives_casts_and_descriptions(kind, c):
    description = geometry.describe(Space(kind, c).manifold.float())
    assert description == {"kind": kind, "c": c}
    assert geometry.rebuild(json.loads(json.dumps(description))).c == c


def test_a_tensor_given_as_curvature_is_left_alone():
    c = torch.tensor(2.0)
    assert PoincareBall(c=c, learnable=True).c.item() == pytest.approx(2)
    assert c == 2


@pytest.mark.parametrize(
    ("kind", "stock"),
    [
        ("poincare", geoopt.PoincareBall(torch.tensor(4.0).double())),
        ("lorentz", geoopt.Lorentz(0.25)),
        ("euclidean", geoopt.Euclidean()),
        ("sphere", geoopt.Sphere()),
    ],
)
def test_stock_manifolds_give_our_results(kind, stock):
    space = Space(kind, c=4.0)
    m, z = space.manifold, space.vectors(6)
    x = to_manifold(z, m)
    space.assert_close(to_manifold(z, stock), x)
    space.assert_close(cdist(x, x, stock), cdist(x, x, m))
    space.assert_close(midpoint(x, stock), midpoint(x, m))
    assert geometry.describe(stock) == pytest.approx(geometry.describe(m))


def test_geoopt_keywords_and_inherited_methods_work():
    x, y = POINTS, POINTS.flip(0)
    torch.testing.assert_close(BALL.dist(x.T, y.T, dim=0, keepdim=True), BALL.dist(x, y)[None])
    torch.testing.assert_close(BALL.expmap_transp(x, y, y)[0], BALL.expmap(x, u=y))
    torch.testing.assert_close(BALL.weighted_midpoint(x), midpoint(x, BALL))
    torch.testing.assert_close(geoopt.Scaled(BALL, 2).dist(x, y), 2 * BALL.dist(x, y))


@pytest.mark.parametrize("kind", KINDS)
def test_random_points_and_the_origin_are_valid(kind):
    m = Space(kind, c=2.0).manifold
    for x in m.random(4, 3), m.random(4, 3, dtype=torch.float32), m.origin(4, 3):
        assert x.dtype == torch.float32
        assert m.check_point_on_manifold(x)


def test_a_product_takes_the_generic_path():
    product = geoopt.ProductManifold((BALL, 2), (geometry.Euclidean(), 3))
    z = Space("euclidean", dim=5).vectors(30)
    x = to_manifold(z, product)
    parts = cdist(x[:, :2], x[:, :2], BALL), cdist(x[:, 2:], x[:, 2:], geometry.Euclidean())
    distances = cdist(x, x, product)
    torch.testing.assert_close(distances, torch.hypot(*parts))
    torch.testing.assert_close(cdist(0 * x[:1], x, product)[0], 2 * z.norm(dim=1))
    torch.testing.assert_close(geometry.to_tangent(x, product), z)
    assert nearest(x, x, product, 3)[1].equal(distances.argsort()[:, :3])
    assert product.logmap(midpoint(x, product).expand_as(x), x).mean(0).norm() < 1e-6
    assert torch.autograd.grad(cdist(x.requires_grad_(), x, product).sum(), x)[0].isfinite().all()


def test_the_frechet_mean_converges_on_widely_spread_points():
    scaled, x = geoopt.Scaled(BALL, 1.0), Space("poincare").points(30, reach=5)
    assert BALL.logmap(midpoint(x, scaled), x).mean(0).norm() < 1e-6


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # geoopt compiles on first use
def test_points_that_are_matrices():
    cone = geoopt.SymmetricPositiveDefinite()
    x = torch.eye(2) * torch.tensor([1.0, 4.0]).view(2, 1, 1)
    torch.testing.assert_close(midpoint(x, cone), 2 * torch.eye(2))
    assert cdist(x, x, cone)[0, 1] == pytest.approx(2**0.5 * np.log(4))


def test_arrays_of_any_layout_and_half_precision_are_accepted():
    frozen = POINTS.numpy()[::-1]
    frozen.flags.writeable = False
    assert cdist(frozen, POINTS, BALL).equal(cdist(POINTS.flip(0), POINTS, BALL))
    assert cdist([[0, 0]], [[3, 4]], geometry.Euclidean()).item() == 5
    assert to_manifold(POINTS.bfloat16(), BALL).dtype == torch.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cdist(POINTS, POINTS.log(), BALL), "row 1 of y holds NaN"),
        (lambda: cdist(1 / POINTS, POINTS, geometry.Euclidean()), "row 2 of x holds NaN or inf"),
        (lambda: to_manifold(POINTS.log(), BALL), "row 1 of z holds NaN"),
        (lambda: cdist(POINTS * 3, POINTS, BALL), "row 1 of x is not on.*to_manifold"),
        (lambda: midpoint(POINTS, Sphere()), "norm must be 1"),
        (lambda: nearest(POINTS, POINTS, Lorentz(c=1.0)), "row 0 of bank is not on"),
        (lambda: cdist(POINTS, POINTS[:, :1], BALL), "differ in width: 2 and 1"),
        (lambda: nearest(POINTS[:, :1], POINTS, BALL), "differ in width"),
        (lambda: cdist(POINTS[0], POINTS, BALL), "needs 2 axes"),
        (lambda: cdist(POINTS, POINTS, "poincare"), "expected a manifold"),
        (lambda: geometry.distance(POINTS, POINTS[:1], BALL), "3 and 1 rows"),
        (lambda: nearest(POINTS, POINTS, BALL, 4), "from 1 to the bank's 3"),
        (lambda: nearest(POINTS, POINTS[:0], BALL), "bank is empty"),
        (lambda: midpoint(POINTS[:0], BALL), "at least one point"),
        (lambda: midpoint(POINTS, BALL, [1, -1, 1]), "not negative"),
        (lambda: midpoint(POINTS, BALL, [1, 1]), "2 weights for 3 points"),
        (lambda: midpoint(POINTS, BALL, segments=[0, 2, 10**12]), "segment 1 has no point"),
        (lambda: to_manifold(POINTS, BALL, clip=0), "clip must be positive"),
        (lambda: PoincareBall(c=0), "use Euclidean"),
        (lambda: Lorentz(2.0, c=0.5), "not both"),
        (lambda: geometry.Euclidean(2), "use geoopt.Euclidean"),
        (lambda: cdist(POINTS.expand(2, 3, 2), POINTS.expand(3, 3, 2), BALL), "do not broadcast"),
        (lambda: geometry.from_half_space(POINTS, [1, 0, 1], BALL), "one positive number"),
        (lambda: geometry.to_klein(POINTS, Sphere()), "needs a PoincareBall or Lorentz"),
        (lambda: geometry.rebuild({"kind": "torus"}), "unknown manifold 'torus'"),
        (lambda: geometry.rebuild({"kind": "lorentz", "c": "1"}), "c must be"),
        (lambda: geometry.describe(geoopt.Stiefel()), "cannot be saved"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
