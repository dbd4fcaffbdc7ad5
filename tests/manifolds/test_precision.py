"""Values against mpmath, and gradients, at the origin, near the rim and at x = y."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from hyperood.manifolds import (
    PoincareBall,
    cdist,
    distance,
    midpoint,
    nearest,
    to_manifold,
    to_tangent,
)
from tests.manifolds.spaces import DTYPES, HYPERBOLIC, KINDS, Space, in_spaces

RIM = 4.95  # tanh gives 0.9999


def hard_points(space):
    """The origin, an inner point, two at the rim, and one very near to each."""
    directions = torch.nn.functional.normalize(space.normal(4, space.dim))
    z = directions * torch.tensor([[0], [0.5], [RIM], [RIM]]) * space.radius
    z = torch.cat([z, z + 1e-6 * space.radius * space.normal(*z.shape)])
    return to_manifold(z.to(space.dtype), space.manifold)


@in_spaces(examples=2)
def test_distances_match_mpmath(space):
    x = hard_points(space)
    rows, columns = torch.triu_indices(len(x), len(x), 1)
    exact = [space.exact_distance(x[i], x[j]) for i, j in zip(rows, columns, strict=True)]
    exact = torch.tensor(exact, dtype=space.dtype)
    close = {"rtol": 1e-6 if space.dtype == torch.float32 else 1e-8, "atol": 1e-20}
    torch.testing.assert_close(cdist(x, x, space.manifold)[rows, columns], exact, **close)
    torch.testing.assert_close(space.manifold.dist(x[rows], x[columns]), exact, **close)


def test_a_tight_cluster_far_from_the_origin_keeps_its_digits():
    space = Space("euclidean")
    x = 1e8 + space.normal(9, 3)
    torch.testing.assert_close(cdist(x, x, space.manifold), (x[:, None] - x).norm(dim=2))


@pytest.mark.parametrize("kind", HYPERBOLIC)
def test_a_midpoint_near_the_rim_lies_halfway(kind):
    m = Space(kind).manifold
    x = to_manifold(torch.tensor([[9, 0], [9, 1e-7]], dtype=torch.float64), m)
    halves = cdist(midpoint(x, m)[None], x, m)[0]
    torch.testing.assert_close(halves, cdist(x, x, m)[0, 1].expand(2) / 2, rtol=1e-5, atol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("where", ["origin", "inside", "rim", "same"])
def test_gradcheck(kind, where):
    space = Space(kind, c=0.7, dim=2)
    m, z, w = space.manifold, space.vectors(2), space.vectors(3)
    if where == "origin" and kind != "sphere":
        z = 0 * z
    if where == "rim":
        z = torch.nn.functional.normalize(z) * RIM * space.radius
    if where == "same":
        w[:2] = z

    def everything(z, w):
        x, y = to_manifold(z, m, clip=10), to_manifold(w, m)
        middle = midpoint(torch.cat([x, y]), m)
        return cdist(x, y, m), distance(x, y[:2], m), nearest(x, y, m, 2)[0], middle

    inputs = z.requires_grad_(), w.requires_grad_()
    assert gradcheck(everything, inputs, eps=1e-6, atol=1e-4, rtol=1e-4, fast_mode=True)


@pytest.mark.parametrize("kind", KINDS)
def test_first_and_second_derivatives_with_a_learned_curvature(kind):
    space = Space(kind, dim=2)
    m = type(space.manifold)(c=0.7, learnable=True) if kind in HYPERBOLIC else space.manifold
    inputs = space.vectors(2).requires_grad_(), space.vectors(3).requires_grad_(), *m.parameters()

    def distances(z, w, *_):  # gradcheck moves the curvature in place
        return cdist(to_manifold(z, m), to_manifold(w, m), m)

    assert gradcheck(distances, inputs)
    assert gradgradcheck(distances, inputs, fast_mode=True)
    plain = torch.autograd.grad(distances(*inputs).sum(), inputs)
    traced = torch.autograd.grad(distances(*inputs).sum(), inputs, create_graph=True)
    torch.testing.assert_close(plain, traced)


@in_spaces(examples=1)
def test_gradients_are_finite_at_the_origin_the_rim_and_equal_points(space):
    m, x = space.manifold, hard_points(space).requires_grad_()
    values = cdist(x, x, m), cdist(x, x, m) ** 2, m.dist(x[:, None], x), m.expmap(x, m.logmap(x, x))
    for value in values:
        assert torch.autograd.grad(value.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("gap", [1e-5, 1e-2])
@pytest.mark.parametrize("reach", [1, RIM])
def test_float32_gradients_match_float64(gap, reach):
    space = Space("poincare", dtype=torch.float32, dim=16)
    m, z = space.manifold, space.vectors(20, reach)
    x, y = to_manifold(z, m).requires_grad_(), to_manifold(z + gap * z.roll(1, 1), m)
    (rough,) = torch.autograd.grad(cdist(x, y, m).sum(), x)
    (exact,) = torch.autograd.grad(m.dist(x.double()[:, None], y.double()).sum(), x)
    assert ((rough - exact).norm(dim=1) <= 2e-5 * exact.norm(dim=1)).all()


def test_antipodes_are_pi_apart_with_a_finite_gradient():
    space = Space("sphere")
    x = space.points(20).requires_grad_()
    for d in cdist(x, -x, space.manifold).diagonal(), distance(x, -x, space.manifold):
        torch.testing.assert_close(d, torch.full_like(d, torch.pi))
        assert torch.autograd.grad(d.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("kind", HYPERBOLIC)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("c", [0.2, 5])
def test_long_vectors_saturate_at_the_documented_radius(kind, dtype, c):
    space, norms = Space(kind, c, dtype, dim=128), torch.logspace(-3, 4, 30, dtype=dtype)
    z = torch.nn.functional.normalize(space.vectors(30)) * norms[:, None]
    x = to_manifold(z, space.manifold)
    assert space.manifold.check_point_on_manifold(x)
    limit = (6 if dtype == torch.float32 else 12) / c**0.5
    expected = 2 * norms.clamp_max(limit)
    torch.testing.assert_close(space.manifold.dist0(x), expected, rtol=1e-3, atol=0)


@pytest.mark.parametrize("kind", HYPERBOLIC)
def test_the_round_trip_at_the_origin_is_exact_in_float64(kind):
    space = Space(kind, c=0.1, dim=16)
    z = torch.nn.functional.normalize(space.normal(50, 16)) * torch.linspace(0, 10, 50)[:, None]
    m, u = space.manifold, torch.nn.functional.pad(z, (int(kind == "lorentz"), 0))
    assert (to_tangent(to_manifold(z, m), m) - z).abs().max() < 1e-12
    assert (m.logmap0(m.expmap0(u)) - u).abs().max() < 1e-12


def test_float32_points_far_out_on_the_hyperboloid():
    space, x = Space("lorentz"), torch.tensor([[1e12, 1e12, 0], [1e12, 0, 1e12]])
    assert cdist(x[:1], x[1:], space.manifold) == pytest.approx(space.exact_distance(*x))


def test_float32_points_at_the_very_rim_are_accepted():
    x = torch.tensor([[1 - 2**-24, 0.0], [0.0, 0.9999]])
    assert cdist(x, x, PoincareBall(c=1.0)).isfinite().all()
