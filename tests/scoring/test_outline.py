import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood import EmbeddingDetector
from hyperood.cluster import Tree
from hyperood.manifolds import Euclidean
from hyperood.scoring.outline import prune


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 1500), st.integers(1, 12), st.integers(0, 99))
def test_branches_nest_and_count_what_lies_in_them(size, clusters, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(size, 3)) + 50 * rng.integers(clusters, size=(size, 1))
    tree, new = Tree.of(points, Euclidean()), rng.random(size) < 0.4
    pair = tree.parents[0]
    outline, branches = prune(tree, new, [pair])

    count = len(outline.parents)
    assert count < 1000 and (outline.parents < np.arange(count)).all()
    for side, totals in ((new, outline.pool), (~new, outline.training)):
        below = np.bincount(branches[side], minlength=count)
        for branch in range(count - 1, 0, -1):
            below[outline.parents[branch]] += below[branch]
        assert below.tolist() == totals.tolist()
    assert (outline.pool + outline.training)[outline.family == 0].tolist() == [tree.sizes[pair]]


def test_a_screening_places_its_family_and_its_new_rows_in_the_tree():
    rng = np.random.default_rng(0)
    train = rng.normal(size=(300, 4))
    pool = np.vstack([rng.normal(9, 0.2, (20, 4)), rng.normal(size=(100, 4)), train[:2]])
    pool[-1] = np.nan
    found = EmbeddingDetector().fit(train).screen(pool, on_error="keep")

    tree = found.tree
    (branch,) = np.flatnonzero(tree.family == 0)
    assert (tree.pool[[0, branch]].tolist(), tree.training[[0, branch]].tolist()) == (
        [120, 20],
        [300, 0],
    )
    assert (found.branch[:20] >= branch).all() and found.branch[-2:].tolist() == [-1, -1]
