import numpy as np
import pytest
import torch

from hyperood import GraphDetector, demo_molecules, load
from hyperood.manifolds import Euclidean, Sphere, nearest
from hyperood.neighbors import cells
from hyperood.neighbors.cells import CellIndex, Cells


@pytest.fixture(autouse=True)
def _small_banks(monkeypatch):
    monkeypatch.setattr(cells, "FEWEST_POINTS", 500)
    monkeypatch.setattr(cells, "_TRIALS", 200)


def points(size, width, seed):
    return torch.randn(size, width, generator=torch.Generator().manual_seed(seed))


def test_cells_find_nearly_every_nearest_neighbour_whatever_else_is_asked():
    bank, queries = points(6000, 5, 0), points(500, 5, 1)
    index = CellIndex(bank, Cells.of(bank, Euclidean()))
    (distances, rows), exact = index.query(queries, 2), nearest(queries, bank, Euclidean(), 2)
    assert (rows[:, 0] == exact[1][:, 0]).float().mean() > 0.98
    torch.testing.assert_close(distances, (queries[:, None] - bank[rows]).norm(dim=2))
    assert index.query(queries[7:8], 2)[0].equal(distances[7:8])


def test_the_search_stays_exact_where_cells_would_not_help():
    assert Cells.of(points(3000, 100, 0), Euclidean()) is None
    assert Cells.of(torch.nn.functional.normalize(points(3000, 3, 0)), Sphere()) is None


def test_a_model_keeps_its_cells_and_an_exact_main_view(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_LEAST_GAIN", 1)
    train, familiar, _ = demo_molecules(train=600, test=50)
    detector = GraphDetector(calibration=0.1).fit(train)
    assert [bank.cells is None for bank in detector.scorer_.banks_.values()] == [True, False]
    detector.save(tmp_path / "model")
    scores = load(tmp_path / "model").decision_function(familiar)
    np.testing.assert_array_equal(scores, detector.decision_function(familiar))
