import geoopt
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood import EmbeddingDetector
from hyperood.manifolds import Euclidean, Lorentz, PoincareBall, Sphere, cdist, to_manifold
from hyperood.report import DiskProjection
from hyperood.report.projection import DiskMap, disk_distances

MANIFOLDS = [PoincareBall(c=1.0), Lorentz(c=0.01), Euclidean(), Sphere()]


def cloud(size, width, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(size, width)))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([PoincareBall, Lorentz]), st.floats(0.1, 5), st.floats(0.4, 0.9))
def test_a_hyperbolic_plane_in_many_dimensions_keeps_its_distances(kind, c, spread):
    manifold, plane = kind(c=c), torch.linalg.qr(cloud(7, 2))[0]
    points = to_manifold(cloud(90, 2) @ plane.T * spread / c**0.5, manifold)
    projection, unseen = DiskProjection.fit(points[:60], manifold), points[60:]
    true = c**0.5 * cdist(unseen, unseen, manifold).numpy()
    np.testing.assert_allclose(disk_distances(projection(unseen)), true, atol=1e-3)
    assert projection.distortion(unseen) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize("manifold", [*MANIFOLDS, geoopt.Stereographic(-1.0)], ids=str)
def test_clusters_stay_apart_on_any_manifold(manifold):
    groups = np.arange(60) % 3
    points = to_manifold(0.25 * cloud(3, 8, seed=1)[groups] + 0.03 * cloud(60, 8), manifold)
    projection = DiskProjection.fit(points, manifold)
    apart, same = disk_distances(projection(points)), groups == groups[:, None]
    assert apart[same].max() < apart[~same].min()
    assert projection.distortion(points).order > 0.8


def test_distortion_grows_with_the_dimension():
    flat, deep = (
        DiskProjection.fit(points, Euclidean()).distortion(points)
        for points in (cloud(80, 2), cloud(80, 40))
    )
    assert flat.stress < 0.15 < 0.3 < deep.stress
    assert flat.order > 0.9 > 0.75 > deep.order


def test_a_place_does_not_depend_on_the_other_points():
    points = cloud(300, 5)
    projection = DiskProjection.fit(points[:50], Euclidean())
    assert projection(points)[-1] == pytest.approx(projection(points[-1:])[0])


def test_outliers_lie_inside_the_rim_and_leave_the_centre_to_the_rest():
    points = torch.cat([cloud(80, 6), 1e4 * cloud(3, 6)])
    places = DiskProjection.fit(points, Euclidean())(points)
    assert np.abs(places[:80]).max() < np.abs(places[80:]).min() <= np.abs(places).max() < 1
    assert abs(places.mean()) < 0.05


@pytest.mark.parametrize("points", [cloud(1, 3), cloud(2, 3), torch.ones(9, 3), torch.eye(3)])
def test_degenerate_sets_get_finite_places(points):
    projection = DiskProjection.fit(points, Euclidean())
    assert (np.abs(projection(torch.cat([points, points + 1]))) < 1).all()
    assert np.isfinite(projection.distortion(points)).all()


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=str)
def test_each_prototype_lies_among_its_members(manifold):
    classes = np.arange(90) % 3
    vectors = 6 * cloud(3, 8, seed=1)[classes] + cloud(90, 8)
    found = DiskMap.of(EmbeddingDetector(manifold=manifold, calibration=0).fit(vectors).atlas())
    assert [len(level) for level in found.prototypes] == [10, 5]
    ends = np.array([link[[0, -1]] for link in found.links])
    np.testing.assert_allclose(ends[:, 0], found.prototypes[0])
    assert np.abs(ends[:, 1:] - found.prototypes[1]).min(1).max() < 1e-9
    assert np.abs(found.prototypes[0][:, None] - found.training).min(1).max() < 0.15
