"""Every method that we override, beside stock geoopt, where geoopt's own results are accurate."""

import inspect

import pytest
import torch

from hyperood.manifolds import Lorentz, PoincareBall, Sphere, cdist
from tests.manifolds.spaces import HYPERBOLIC, KINDS, Space, in_spaces

# isort: split
import geoopt

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")

OTHER_TESTS = {"random", "random_normal", "origin", "extra_repr"}


def stock(space):
    c = torch.tensor(space.c, dtype=torch.float64)
    if space.kind in HYPERBOLIC:
        return geoopt.PoincareBall(c) if space.kind == "poincare" else geoopt.Lorentz(1 / c)
    return geoopt.Sphere() if space.kind == "sphere" else geoopt.Euclidean(1)


def overridden(space):
    ours = [cls for cls in type(space.manifold).__mro__ if cls.__module__.startswith("hyperood")]
    names = {name for cls in ours for name, member in vars(cls).items() if callable(member)}
    return {name for name in names if name[0] != "_" and hasattr(stock(space), name)}


def arguments(space):
    """For each method, keyword arguments under geoopt's names."""
    x, y, lorentz = space.points(5), space.points(5), space.kind == "lorentz"
    u, v, free = space.tangents(x), space.tangents(x), space.normal(*x.shape) * space.radius / 9
    at_origin = space.tangents(space.manifold.origin(*x.shape, dtype=x.dtype))
    calls = {
        "dist": [{"x": x, "y": y}, {"x": x[:, None], "y": y, "keepdim": True}],
        "dist2": [{"x": x, "y": y}],
        "dist0": [{"x": x}],
        "expmap": [{"x": x, "u": u}],
        "retr": [{"x": x, "u": u / 100}],
        "logmap": [{"x": x, "y": y}],
        "transp": [{"x": x, "y": y, "v": v}],
        "expmap0": [{"u": at_origin}],
        "logmap0": [{"y" if lorentz else "x": x}],
        "projx": [{"x": x + free if lorentz else x}],
        "proju": [{"x": x, "v": free}, {"x": x, "v": u}],
        "egrad2rgrad": [{"x": x, "u": free}],
        "inner": [{"x": x, "u": u, "v": v, "keepdim": True}],
        "norm": [{"x": x, "u": u}],
        "mobius_add": [{"x": x, "y": y}, {"x": x.T, "y": y.T, "dim": 0, "project": False}],
        "mobius_scalar_mul": [{"r": torch.tensor(1.5), "x": x}],
    }
    if lorentz:
        calls["inner"] += [{"x": x, "u": x}, {"x": None, "u": x, "v": y}, {"x": x, "u": free[0]}]
        calls["expmap"] += [{"x": x, "u": free}, {"x": x, "u": u, "norm_tan": False}]
    if space.kind == "sphere":
        # geoopt projects where we transport. The two agree across the direction of travel.
        way = torch.nn.functional.normalize(space.manifold.logmap(x, y))
        calls["transp"][0]["v"] = v - way * (v * way).sum(1, keepdim=True)
    return calls


@in_spaces(dtypes=[torch.float64], examples=2)
def test_overridden_methods_match_geoopt(space):
    if space.c < 0.01:
        return  # geoopt's hyperboloid cancels there
    calls = arguments(space)
    for name in overridden(space) - OTHER_TESTS:
        for named in calls[name]:
            ours = getattr(space.manifold, name)(**named)
            if name == "egrad2rgrad":
                named = named | {"u": named["u"].clone()}  # geoopt's overwrites it
            expected = getattr(stock(space), name)(**named)
            torch.testing.assert_close(ours, expected, rtol=1e-6, atol=1e-6, msg=name)


@pytest.mark.parametrize("kind", KINDS)
def test_constructors_take_geoopts_arguments(kind):
    space = Space(kind)
    ours, theirs = (inspect.signature(type(m)).parameters for m in (space.manifold, stock(space)))
    assert list(ours)[: len(theirs)] == list(theirs)
    origins = (m.origin(2, 3, dtype=torch.float64) for m in (space.manifold, stock(space)))
    torch.testing.assert_close(*(origin.data for origin in origins))


def test_the_first_argument_means_what_it_does_in_geoopt():
    assert PoincareBall(0.5).c == 0.5
    assert Lorentz(4.0).c == Lorentz(k=4.0).c == 0.25
    assert Lorentz(4.0, True).k.requires_grad


def test_minkowski_products_have_geoopts_gradients():
    space = Space("lorentz", c=2.0)
    x = space.points(4)
    u = space.tangents(x).requires_grad_()
    for call in (lambda m: m.inner(x, u), lambda m: m.proju(x, u)):
        gradients = (torch.autograd.grad(call(m).sum(), u) for m in (space.manifold, stock(space)))
        torch.testing.assert_close(*gradients)


def test_far_out_a_tangent_vector_survives_projection():
    m, x = Lorentz(), Space("lorentz", dtype=torch.float32).points(20, reach=5)
    u = m.logmap(x, x.flip(0))
    torch.testing.assert_close(m.proju(x, u), u)
    torch.testing.assert_close(m.inner(x, u).sqrt(), m.dist(x, x.flip(0)), rtol=1e-3, atol=0)


def test_a_sphere_within_a_subspace_stays_there():
    m = Sphere(intersection=torch.eye(4)[:, :3])
    x, y = m.random(2, 5, 4).data
    torch.testing.assert_close(m.expmap(x, m.logmap(x, y)), y)
    torch.testing.assert_close(cdist(x, y, m), cdist(x, y, Sphere()))
