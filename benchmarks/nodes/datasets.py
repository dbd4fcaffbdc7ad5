"""Graphs with some classes left out, and a synthetic graph of any size.

The data folder holds PyG's `planetoid/` and OGB's `ogb/`, where a missing set is downloaded. Its
`nodes/NAME.npz` hold `labels`, and the CSR arrays `adj_data`, `adj_indices`, `adj_indptr` and
`adj_shape` of the edges, with the same four as `attr_*` for the features.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.utils import index_to_mask, to_undirected

from hyperood.scoring.metrics import evaluate

PLANETOID = ("Cora", "CiteSeer", "PubMed")
ARXIV, PHOTO, RANDOM = "ogbn-arxiv", "Amazon Photo", "Cora, random edges"
# Graphs whose linked nodes seldom share a class.
LOW_HOMOPHILY = ("cornell", "wisconsin", "actor", "chameleon_filtered", RANDOM)
# The slides' choice comes first. PubMed has three classes, so its last choice leaves out two.
LEFT_OUT = {
    "Cora": [(4, 5, 6), (0, 1, 2), (3,), (1, 3, 5)],
    "CiteSeer": [(4, 5), (0, 1), (2, 3), (1, 4)],
    "PubMed": [(2,), (0,), (1,), (0, 2)],
    ARXIV: [tuple(range(25, 40))],
    PHOTO: [(0, 1, 2, 3), (4, 5, 6, 7), (1, 6)],
    **{name: [(0, 1), (3, 4), (0, 4), (2,)] for name in LOW_HOMOPHILY},
}
LEFT_OUT[RANDOM] = LEFT_OUT["Cora"]


def open_set(root: Path, name: str, choice: int = 0, seed: int = 0) -> Data:
    """Return a graph whose left-out classes, marked `ood`, are in neither training mask.

    `seed` draws the random edges, and the split of a graph that has no public one.
    """
    data = _load(root, "Cora" if name == RANDOM else name).clone()
    generator = torch.Generator().manual_seed(seed)
    if name == RANDOM:
        ends = torch.randint(data.num_nodes, (2, data.num_edges // 2), generator=generator)
        data.edge_index = to_undirected(ends)
    if "train_mask" not in data:
        train, labelled = (0.1, 0.2) if name == PHOTO else (0.4, 0.6)
        place = torch.randperm(data.num_nodes, generator=generator) / data.num_nodes
        data.train_mask, data.test_mask = place < train, place >= labelled
        data.val_mask = ~data.train_mask & ~data.test_mask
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
    if name == ARXIV:
        return _load_arxiv(root / "ogb")
    if name in PLANETOID:
        return Planetoid(root / "planetoid", name)[0]
    stem = "amazon_electronics_photo" if name == PHOTO else name
    with np.load(root / "nodes" / f"{stem}.npz") as file:
        edges, x = (
            csr_array(
                tuple(file[f"{kind}_{part}"] for part in ("data", "indices", "indptr")),
                file[f"{kind}_shape"],
            )
            for kind in ("adj", "attr")
        )
        y = torch.from_numpy(file["labels"]).long()
    edge_index = to_undirected(torch.from_numpy(np.array(edges.nonzero())).long())
    return Data(torch.from_numpy(x.toarray()).float(), edge_index, y=y)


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
