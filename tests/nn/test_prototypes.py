import copy

import pytest
import safetensors.torch
import torch

from hyperood.cluster import HierarchicalKMeans
from hyperood.manifolds import Lorentz, ManifoldParameter, cdist
from hyperood.nn import Prototypes
from tests.manifolds.spaces import Space


def test_prototypes_take_a_hierarchy_and_give_distances():
    space = Space("lorentz", dtype=torch.float32)
    m, x = space.manifold, space.points(30)
    tree, prototypes = HierarchicalKMeans((4, 2), manifold=m).fit(x), Prototypes((4, 2), 3, m)
    prototypes.assign(tree.cluster_centers_)
    assert prototypes(x).argmin(1).equal(tree.paths_[:, 0])
    assert prototypes(x, level=1).equal(cdist(x, tree.cluster_centers_[1], m))
    with pytest.raises(ValueError, match="2 levels, not 1"):
        prototypes.assign(tree.cluster_centers_[:1])


@pytest.mark.parametrize(
    ("save", "load"),
    [(torch.save, torch.load), (safetensors.torch.save_file, safetensors.torch.load_file)],
)
def test_a_safe_load_restores_points_and_a_shared_curvature(save, load, tmp_path):
    saved, loaded = (Prototypes((4, 2), 3, Lorentz(c=c, learnable=True)) for c in (0.3, 1.0))
    save(saved.state_dict(), tmp_path / "state")
    loaded.load_state_dict(load(tmp_path / "state"))
    assert loaded.manifold.c == saved.manifold.c
    torch.testing.assert_close(loaded.centers, saved.centers)


def test_copies_and_casts_keep_manifold_parameters():
    twin = copy.deepcopy(Prototypes(4, 3, Lorentz(c=0.3))).double()
    (weight,) = twin.parameters()
    assert isinstance(weight, ManifoldParameter)
    assert weight.manifold is twin.manifold
    assert weight.dtype == torch.float64
