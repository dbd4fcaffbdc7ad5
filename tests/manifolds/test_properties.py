"""Identities that hold in every space, in both precisions and at every curvature."""

import pytest
import torch

from hyperood import manifolds as geometry
from hyperood.manifolds import Euclidean, cdist, distance, midpoint, squared_chord, to_manifold
from tests.manifolds.spaces import HYPERBOLIC, Space, in_spaces


@in_spaces(HYPERBOLIC)
def test_mobius_identity_inverse_and_left_cancellation(space):
    m, z, y = space.manifold, space.vectors(8), space.points(8)
    x, minus_x, origin = (to_manifold(v, m) for v in (z, -z, 0 * z))
    space.assert_close(m.mobius_add(origin, x), x)
    space.assert_close(m.mobius_add(x, origin), x)
    space.assert_close(m.mobius_add(minus_x, x), origin)
    space.assert_close(m.mobius_add(minus_x, m.mobius_add(x, y)), y)
    space.assert_close(m.dist0(m.mobius_add(minus_x, y)), m.dist(x, y))


@in_spaces(HYPERBOLIC)
def test_mobius_scaling_is_repeated_addition(space):
    m, x = space.manifold, space.points(8)
    space.assert_close(m.mobius_scalar_mul(2, x), m.mobius_add(x, x))


@in_spaces()
def test_exp_and_log_are_inverse_and_keep_lengths(space):
    m, x, y = space.manifold, space.points(8), space.points(8)
    u = space.tangents(x)
    space.assert_close(m.logmap(x, m.expmap(x, u)), u)
    space.assert_close(m.expmap(x, m.logmap(x, y)), y)
    space.assert_close(space.length(x, m.logmap(x, y)), m.dist(x, y))
    space.assert_close(m.expmap(x, 0 * u), x)
    assert not m.logmap(x, x).any()


@in_spaces(HYPERBOLIC)
def test_maps_at_the_origin_match_the_general_ones(space):
    m, x = space.manifold, space.points(8)
    origin = to_manifold(0 * space.vectors(8), m)
    space.assert_close(m.logmap0(x), m.logmap(origin, x))
    space.assert_close(m.expmap0(m.logmap0(x)), x)


@in_spaces()
def test_transport_keeps_products_and_follows_the_geodesic(space):
    m, x, y = space.manifold, space.points(8), space.points(8)
    u, v = space.tangents(x), space.tangents(x)
    moved_u, moved_v = m.transp(x, y, u), m.transp(x, y, v)
    space.assert_close(space.length(y, moved_u), space.length(x, u))
    space.assert_close(m.inner(y, moved_u, moved_v), m.inner(x, u, v), unit=space.radius**2)
    space.assert_close(m.transp(x, y, m.logmap(x, y)), -m.logmap(y, x))


@in_spaces()
def test_the_riemannian_gradient_of_distance_points_away_from_the_other_point(space):
    m, x, y = space.manifold, space.points(8).requires_grad_(), space.points(8)
    (gradient,) = torch.autograd.grad(m.dist2(x, y).sum() / 2, x)
    space.assert_close(m.egrad2rgrad(x, gradient), -m.logmap(x, y))


@in_spaces()
def test_distance_is_a_metric_that_isometries_keep(space):
    m, x, move = space.manifold, space.points(12), space.isometry()
    d = cdist(x, x, m)
    assert d.dtype == space.dtype
    assert not d.diagonal().any()
    space.assert_close(d, d.T)
    assert (d[:, None] <= d[:, :, None] + d + space.tolerance * space.radius).all()
    space.assert_close(cdist(move(x), move(x), m), d)
    space.assert_close(distance(x, x.roll(-1, 0), m)[:-1], d.diagonal(1))


@in_spaces(examples=1)
def test_leading_axes_of_cdist_broadcast(space):
    m, x, y = space.manifold, space.points(12).requires_grad_(), space.points(15)
    y[7] = x[1].detach()
    x_stacks, y_stacks = x.view(2, 1, 6, -1), y.requires_grad_().view(3, 5, -1)
    together = cdist(x_stacks, y_stacks, m)
    apart = torch.stack([torch.stack([cdist(a[0], b, m) for b in y_stacks]) for a in x_stacks])
    assert together[0, 1, 1, 2] == 0
    results = [(d, *torch.autograd.grad(d.sum(), [x, y])) for d in (together, apart)]
    for ours, expected in zip(*results, strict=True):
        space.assert_close(ours, expected, unit=expected.abs().max().item())


@pytest.mark.parametrize("c", [0.01, 1.0, 100.0])
def test_expmap_reaches_the_far_side_of_the_ball(c):
    space = Space("poincare", c)
    z = 8 * space.radius * torch.nn.functional.normalize(space.normal(20, 3))
    m, (x, y) = space.manifold, to_manifold(z, space.manifold).chunk(2)
    assert m.dist(x, y).min() > 25 * space.radius
    assert m.dist(m.expmap(x, m.logmap(x, y)), y).max() < 0.05 * space.radius


@in_spaces((*HYPERBOLIC, "euclidean"))
def test_a_vector_lands_at_twice_its_clipped_norm(space):
    m, z, clip = space.manifold, space.vectors(8), space.radius / 2
    origin = to_manifold(0 * z, m)
    space.assert_close(distance(origin, to_manifold(z, m), m), 2 * z.norm(dim=1))
    space.assert_close(
        distance(origin, to_manifold(z, m, clip), m), 2 * z.norm(dim=1).clamp_max(clip)
    )
    space.assert_close(geometry.to_tangent(to_manifold(z, m), m), z)


@pytest.mark.parametrize("kind", HYPERBOLIC)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_flat_limit(kind, dtype):
    m, flat, z = Space(kind, 1e-8).manifold, Euclidean(), Space("euclidean", 1, dtype).vectors(20)
    x, flat_x = to_manifold(z, m), to_manifold(z, flat)
    torch.testing.assert_close(cdist(x, x, m), cdist(flat_x, flat_x, flat), rtol=1e-5, atol=0)
    center = geometry.to_tangent(midpoint(x, m)[None], m)[0]
    torch.testing.assert_close(center, z.mean(0), rtol=0, atol=1e-6)


@in_spaces(HYPERBOLIC)
def test_the_four_models_agree(space):
    m, c, x, y = space.manifold, space.c, space.points(8), space.points(8)
    cosh = (distance(x, y, m) * c**0.5).cosh()

    p, q = geometry.to_poincare(x, m), geometry.to_poincare(y, m)
    space.assert_close(distance(p, q, geometry.PoincareBall(c=c)), distance(x, y, m))
    space.assert_close(geometry.from_poincare(p, m), x)

    lorentz = geometry.Lorentz(c=c)
    a, b = geometry.from_poincare(p, lorentz), geometry.from_poincare(q, lorentz)
    space.assert_close(c * (a[:, 0] * b[:, 0] - (a[:, 1:] * b[:, 1:]).sum(1)), cosh, unit=1)

    a, b = geometry.to_klein(x, m), geometry.to_klein(y, m)
    rooms = (1 - c * a.square().sum(1)) * (1 - c * b.square().sum(1))
    space.assert_close((1 - c * (a * b).sum(1)) / rooms.sqrt(), cosh, unit=1)
    space.assert_close(geometry.from_klein(a, m), x)

    (a, g), (b, h) = geometry.to_half_space(x, m), geometry.to_half_space(y, m)
    space.assert_close(1 + ((a - b).square().sum(1) + (g - h) ** 2) / (2 * g * h), cosh, unit=1)
    space.assert_close(geometry.from_half_space(a, g, m), x)


@in_spaces()
def test_the_midpoint_commutes_with_isometries(space):
    m, x, move, weights = space.manifold, space.points(9), space.isometry(), space.normal(9).abs()
    space.assert_close(midpoint(move(x), m, weights), move(midpoint(x, m, weights)[None])[0])


@in_spaces(dtypes=[torch.float64])
def test_the_midpoint_minimises_the_squared_chords(space):
    m, x, weights = space.manifold, space.points(9), space.normal(9).abs()
    center = midpoint(x, m, weights).expand(20, -1)
    rivals = torch.cat([center[:1], m.expmap(center, 1e-4 * space.tangents(center))])
    assert (squared_chord(cdist(rivals, x, m), m) @ weights).argmin() == 0


@in_spaces()
def test_segments_match_separate_midpoints(space):
    m, x, weights = space.manifold, space.points(9), space.normal(9).abs()
    segments = torch.tensor([2, 0, 0, 2, 1, 2, 2, 0, 2])
    separate = [midpoint(x[segments == s], m, weights[segments == s]) for s in range(3)]
    space.assert_close(midpoint(x, m, weights, segments), torch.stack(separate))
    space.assert_close(separate[1], x[4])
