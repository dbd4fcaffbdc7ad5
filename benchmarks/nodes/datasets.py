"""The citation graphs with some classes left out, and a synthetic graph of any size.

The data folder holds PyG's `planetoid/` and OGB's `ogb/`. A set that is missing is downloaded.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.utils import index_to_mask, to_undirected

from hyperood.scoring.metrics import evaluate

PLANETOID = ("Cora", "CiteSeer", "PubMed")
ARXIV = "ogbn-arxiv"
# The slides' choice comes first. PubMed has three classes, so its last choice leaves out two.
LEFT_OUT = {
    "Cora": [(4, 5, 6), (0, 1, 2), (3,), (1, 3, 5)],
    "CiteSeer": [(4, 5), (0, 1), (2, 3), (1, 4)],
    "PubMed": [(2,), (0,), (1,), (0, 2)],
    ARXIV: [tuple(range(25, 40))],
}


def open_set(root: Path, name: str, choice: int = 0) -> Data:
    """Return a graph whose left-out classes, marked `ood`, are in neither training mask."""
    data = _load(root, name).clone()
    data.ood = torch.isin(data.y, torch.tensor(LEFT_OUT[name][choice]))
    data.train_mask &= ~data.ood
    data.val_mask &= ~data.ood
    return data


def thinned(data: Data, seed: int, share: float = 0.05) -> Data:
    """Remove OOD nodes at random, with their edges, until they are `share` of the graph."""
    novel = np.random.default_rng(seed).permutation(np.flatnonzero(data.ood))
    keep = ~data.ood
    keep[novel[: round(int(keep.sum()) * share / (1 - share))]] = True
    return data.subgraph(keep)


def halves(data: Data, seed: int) -> tuple[Data, Data]:
    """Cut a graph in two at random: one to fit on, without OOD nodes, and one that is all test.

    The first gets as many labelled nodes as `data` has, drawn at random.
    """
    rng = np.random.default_rng(seed)
    side = torch.from_numpy(rng.random(data.num_nodes) < 0.5)
    first, second = data.subgraph(side & ~data.ood), data.subgraph(~side)
    labelled = int((data.train_mask | data.val_mask).sum())
    first.train_mask = torch.from_numpy(rng.permutation(first.num_nodes) < labelled)
    first.val_mask = None
    second.test_mask = torch.ones_like(second.ood)
    return first, second


def synthetic(nodes: int, edges: int, features: int = 128, classes: int = 40) -> Data:
    """Return noisy class means on a graph where two thirds of the edges stay within a class.

    As in ogbn-arxiv, 54% of the nodes train, 18% validate, and the last 3/8 of the classes are OOD.
    `edges` counts both directions.
    """
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(nodes) % classes
    near, far = torch.randint(nodes, (2, edges // 2), generator=generator)
    within = torch.rand(len(near), generator=generator) < 2 / 3
    far = torch.where(within, (far - y[far] + y[near]) % nodes, far)
    means = torch.randn(classes, features, generator=generator) / 6
    place, ood = torch.rand(nodes, generator=generator), y >= classes * 5 // 8
    return Data(
        x=means[y] + torch.randn(nodes, features, generator=generator),
        edge_index=to_undirected(torch.stack([near, far])),
        y=y,
        ood=ood,
        train_mask=(place < 0.54) & ~ood,
        val_mask=(place >= 0.54) & (place < 0.72) & ~ood,
        test_mask=place >= 0.72,
    )


def auroc(data: Data, scores: np.ndarray | Tensor) -> float:
    """Return the AUROC in percent with which (N,) scores find the OOD test nodes."""
    scores, ood = np.asarray(scores)[data.test_mask.numpy()], data.ood[data.test_mask].numpy()
    return 100 * evaluate(scores[~ood], scores[ood])["auroc"]


def accuracy(data: Data, chances: np.ndarray | Tensor) -> float:
    """Return the percentage of familiar test nodes whose class has the highest (N, C) score."""
    guesses = data.y[~data.ood].unique()[np.asarray(chances).argmax(1)]
    return percent((guesses == data.y)[data.test_mask & ~data.ood])


def percent(flags: np.ndarray | Tensor) -> float:
    """Return the percentage of flags that are set, or 0 if there are none."""
    return 100 * int(flags.sum()) / max(len(flags), 1)


@cache
def _load(root: Path, name: str) -> Data:
    return _load_arxiv(root / "ogb") if name == ARXIV else Planetoid(root / "planetoid", name)[0]


def _load_arxiv(root: Path) -> Data:
    sys.modules.setdefault("outdated", None)  # or importing ogb asks the network for its version
    from ogb.io.read_graph_raw import read_csv_graph_raw
    from ogb.nodeproppred import NodePropPredDataset

    folder = root / "ogbn_arxiv"
    if not folder.exists():
        NodePropPredDataset(ARXIV, str(root))
    # The data set class cannot reopen its own cache on torch 2.6 and later, so read the raw files.
    (graph,) = read_csv_graph_raw(str(folder / "raw"))

    def numbers(path: str) -> Tensor:
        return torch.from_numpy(np.loadtxt(folder / f"{path}.csv.gz", np.int64, ndmin=1))

    size, parts = graph["num_nodes"], {"train": "train", "val": "valid", "test": "test"}
    return Data(
        x=torch.from_numpy(graph["node_feat"]),
        edge_index=to_undirected(torch.from_numpy(graph["edge_index"])),
        y=numbers("raw/node-label"),
        **{f"{k}_mask": index_to_mask(numbers(f"split/time/{v}"), size) for k, v in parts.items()},
    )
