import numpy as np

from hyperood.report.tree import DiskTree
from hyperood.scoring.outline import Outline

# The root, with a crowded branch that holds a family and a twig, an even one and a thin one.
OUTLINE = Outline(
    parents=np.array([-1, 0, 1, 1, 0, 0]),
    pool=np.array([1000, 400, 12, 300, 500, 100]),
    training=np.array([1000, 150, 0, 140, 450, 400]),
    family=np.array([-1, -1, 0, -1, -1, -1]),
)


def test_branches_lead_outwards_within_the_disk_and_never_cross():
    tree = DiskTree.of(OUTLINE)
    radii, angles = np.abs(tree.places), np.angle(tree.places) % (2 * np.pi)
    assert radii[0] < 1e-9 and (radii[1:] > radii[OUTLINE.parents[1:]]).all() and radii.max() < 1
    assert angles[2] < angles[1] < angles[3] < angles[4] < angles[5]
    np.testing.assert_allclose(tree.line(2)[[0, -1]], tree.places[[1, 2]])


def test_colours_follow_the_pool_against_what_the_training_set_predicts():
    tree = DiskTree.of(OUTLINE)
    assert tree.crowding.tolist() == [1, 2, 3, 2, 1, 0]
    assert list(tree.pins) == [2] and tree.ends.tolist() == [6, 4, 3, 4, 5, 6]
