import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

from hyperood import EmbeddingDetector, GraphDetector, demo_molecules
from hyperood.data import Records
from hyperood.detectors.graph import FAST_ENCODERS


@pytest.fixture(scope="session")
def molecules():
    return demo_molecules(train=300, test=40)


@pytest.fixture(scope="session")
def chemist(molecules):
    """A model of molecules. Its ids are hostile too, since they are shown as neighbours."""
    ids = [f"<i>T{number}</i>" for number in range(len(molecules.train))]
    return GraphDetector(FAST_ENCODERS).fit(Records.of(molecules.train, ids))


@pytest.fixture(scope="session")
def forester():
    """A model of trees."""
    trees = [nx.random_labeled_tree(12 + seed % 8, seed=seed) for seed in range(120)]
    return GraphDetector(FAST_ENCODERS).fit(trees)


@pytest.fixture(scope="session")
def vectors():
    return np.random.default_rng(0).normal(size=(300, 6))


@pytest.fixture(scope="session")
def surveyor(vectors):
    """A model of vectors."""
    return EmbeddingDetector().fit(vectors)


@pytest.fixture
def ax():
    """Axes whose figure is drawn at the end of the test, when bad text would raise."""
    figure = Figure(dpi=40)
    yield figure.subplots()
    figure.draw_without_rendering()
