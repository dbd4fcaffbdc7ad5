import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close

from benchmarks.nodes.__main__ import main
from benchmarks.nodes.baselines import BASELINES, propagated_energy
from benchmarks.nodes.datasets import ARXIV, open_set, synthetic, thinned
from benchmarks.nodes.networks import STRATEGIES, chosen_edges, measure

DATA = synthetic(400, 2400, features=8, classes=40)


@pytest.fixture
def arxiv(tmp_path):
    """A small graph in the layout of OGB's ogbn-arxiv."""
    edges = DATA.edge_index[:, DATA.edge_index[0] <= DATA.edge_index[1]]
    files = {
        "raw/edge": edges.T,
        "raw/node-feat": DATA.x,
        "raw/node-label": DATA.y,
        "raw/num-node-list": [400],
        "raw/num-edge-list": [edges.shape[1]],
        "split/time/train": np.arange(160),
        "split/time/valid": np.arange(160, 280),
        "split/time/test": np.arange(280, 400),
    }
    for name, values in files.items():
        path = tmp_path / "ogb" / "ogbn_arxiv" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, values, "%.9g", ",")
    return tmp_path


def test_arxiv_loads_with_its_last_15_classes_left_out(arxiv):
    data = open_set(arxiv, ARXIV)
    assert_close(data.x, DATA.x)
    assert torch.equal(data.edge_index, DATA.edge_index)
    assert data.y[data.train_mask | data.val_mask].unique().tolist() == list(range(25))
    assert data.ood[data.test_mask].sum() == 45


def test_one_command_writes_the_tables_and_marks_what_was_not_run(arxiv):
    out = arxiv / "out"
    options = f"--parts detector networks --sets {ARXIV} --seeds 1 --epochs 1 --folder"
    main([str(arxiv), *options.split(), str(out)])
    lines = (out / "nodes_networks.md").read_text("utf-8").splitlines()
    for name in ("LMN", *BASELINES):
        cells = next(line for line in lines if line.startswith(f"| {name} |")).split(" | ")
        assert cells[1:4] == ["not run"] * 3 and 0 <= float(cells[4].rstrip(" |")) <= 100
    assert "`screen`, AUROC" in (out / "nodes_detector.md").read_text("utf-8")
    assert (out / "nodes_studies.png").exists()


def test_a_graph_of_low_homophily_gets_a_split_and_a_row_for_each_choice(tmp_path):
    data, out = synthetic(200, 1200, features=8, classes=5), tmp_path / "out"
    edges = csr_array((np.ones(data.num_edges), data.edge_index.numpy()))
    arrays = {
        f"{kind}_{part}": getattr(matrix, part)
        for kind, matrix in {"adj": edges, "attr": csr_array(data.x.numpy())}.items()
        for part in ("data", "indices", "indptr", "shape")
    }
    (tmp_path / "nodes").mkdir()
    np.savez(tmp_path / "nodes" / "cornell.npz", labels=data.y, **arrays)
    found = open_set(tmp_path, "cornell", 1)
    assert torch.equal(found.edge_index, data.edge_index) and found.test_mask.sum() == 80
    assert found.y[found.train_mask | found.val_mask].unique().tolist() == [0, 1, 2]
    options = "--parts edges --sets cornell --seeds 1 --folder"
    main([str(tmp_path), *options.split(), str(out)])
    assert (out / "nodes_edges.md").read_text("utf-8").count("| cornell |") == 5


def test_each_strategy_trains_a_different_model():
    assert (
        len({measure(DATA, name, 0, epochs=4)["auroc"] for name in (*STRATEGIES, "backbone")}) == 6
    )


def test_truth_takes_the_crossing_edges_and_random_as_many():
    truth, random = (DATA.ood[chosen_edges(DATA, name, 0)] for name in ("TruthDrop", "RandomDrop"))
    assert truth.shape == random.shape
    assert (truth.sum(0) == 1).all() and not (random.sum(0) == 1).all()


def test_thinning_leaves_five_percent():
    assert thinned(DATA, seed=0).ood.float().mean() == pytest.approx(0.05, abs=0.002)


def test_energy_is_averaged_with_the_neighbours():
    energy = propagated_energy(torch.tensor([[4.0], [0.0], [8.0]]), torch.tensor([[0, 1], [1, 0]]))
    assert energy.tolist() == [-2, -2, -8]
