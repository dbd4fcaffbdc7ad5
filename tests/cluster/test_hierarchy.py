import pytest
import torch

from hyperood.cluster import HierarchicalKMeans
from hyperood.manifolds import Euclidean, cdist, distance
from tests.manifolds.spaces import in_spaces

LINE = torch.tensor([[0.0], [1.0], [10.0], [11.0], [100.0], [101.0]])


def test_centres_parents_and_paths():
    tree = HierarchicalKMeans((3, 2, 1), manifold=Euclidean()).fit(LINE)
    fine, coarse, root = tree.cluster_centers_
    assert fine[tree.paths_[:, 0], 0].tolist() == [0.5, 0.5, 10.5, 10.5, 100.5, 100.5]
    assert coarse[tree.paths_[:, 1], 0].tolist() == [5.5] * 4 + [100.5] * 2
    assert root.item() == 53
    assert tree.parents_[0][tree.paths_[:, 0]].equal(tree.paths_[:, 1])
    assert tree.predict(LINE + 0.1).equal(tree.paths_)


def test_a_warm_start_keeps_the_numbering():
    tree = HierarchicalKMeans((3, 2), manifold=Euclidean(), warm_start=True).fit(LINE)
    paths = tree.paths_
    assert tree.fit(LINE.flip(0) + 1).paths_.equal(paths.flip(0))


@pytest.mark.parametrize("levels", [(), (2, 3)])
def test_levels_run_from_fine_to_coarse(levels):
    with pytest.raises(ValueError, match="fine to coarse"):
        HierarchicalKMeans(levels, manifold=Euclidean()).fit(LINE)


@in_spaces(examples=2)
def test_distances_lie_within_the_bounds_of_equation_25(space):
    m, x = space.manifold, space.points(1, reach=0.3)
    for step in (1, 0.1, 0.005):  # each point splits in two, ever closer
        u = step * space.tangents(x)
        x = torch.cat([m.expmap(x, u), m.expmap(x, -u)])
    tree = HierarchicalKMeans((4, 2), manifold=m).fit(x)

    d, distinct = cdist(x, x, m), ~torch.eye(len(x), dtype=torch.bool)
    alphas, betas = [d[distinct].min()], []  # level 0 has each point alone
    for level, centers in enumerate(tree.cluster_centers_, 1):
        radius = distance(x, centers[tree.paths_[:, level - 1]], m).max()
        gaps = cdist(centers, centers, m)[~torch.eye(len(centers), dtype=torch.bool)]
        assert gaps.min() > 2 * radius
        alphas.append((gaps.min() - 2 * radius) / (level + 1))
        betas.append((2 * radius + gaps.max()) / level)
    first_shared_level = 1 + (tree.paths_[:, None] != tree.paths_).sum(2)
    assert (min(alphas) * first_shared_level <= d)[distinct].all()
    assert (d <= max(betas) * first_shared_level).all()
