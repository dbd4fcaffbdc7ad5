import torch

from hyperood.manifolds import Euclidean, Sphere, midpoint


def test_a_generic_midpoint_of_float32_points_stays_on_the_manifold():
    from geoopt import ProductManifold

    product = ProductManifold((Sphere(), 3), (Euclidean(), 2))
    points = product.projx(torch.randn(400, 5, generator=torch.Generator().manual_seed(0)))
    centers = midpoint(points, product, segments=torch.arange(400) % 100)
    torch.testing.assert_close(centers[:, :3].norm(dim=1), torch.ones(100))
