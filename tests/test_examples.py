from examples import embed_tree, prototype_head
from hyperood.manifolds import Euclidean, PoincareBall


def test_a_tree_fits_the_disk_better_than_the_plane():
    points, curved = embed_tree.embed(PoincareBall(c=4.0), depth=3, steps=60)
    _, flat = embed_tree.embed(Euclidean(), depth=3, steps=60)
    assert points.shape == (40, 2)
    assert curved < flat / 2


def test_the_prototype_head_classifies_and_finds_new_digits():
    accuracy, auc = prototype_head.run(steps=100)
    assert accuracy > 0.95
    assert auc > 0.85
