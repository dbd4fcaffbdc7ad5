"""Train LMN, its variants, the mixing strategies and the baselines, one trial to a process."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.utils import softmax

from benchmarks.nodes.baselines import BASELINES, propagated_energy, train_baseline
from benchmarks.nodes.datasets import accuracy, auroc, open_set, percent, thinned
from benchmarks.store import Results
from hyperood import LMN
from hyperood.nn.propagation import Adjacency
from hyperood.nodes import (
    Backbone,
    FeatureMap,
    Labels,
    MixingNetwork,
    NetworkInput,
    NodeGraph,
    train_network,
)

BASELINE_EPOCHS = 100
VARIANTS: dict[str, dict[str, Any]] = {
    "LMN": {},
    "backbone": {"prior": None},
    "single level": {"bilevel": False},
}
STRATEGIES = ("RandomMask", "TruthMask", "RandomDrop", "TruthDrop", "Attention")
# The sets on which the slides run their studies.
STUDIED = ("Cora", "CiteSeer")


class NeighborAttention(nn.Module):
    """GAT's weights: a softmax over each node's neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(width, 2)

    def forward(self, states: Tensor, adjacency: Adjacency) -> Tensor:
        near, far = self.ends(states).T
        logits = leaky_relu(near[adjacency.rows] + far[adjacency.neighbors], 0.2)
        return softmax(logits, adjacency.rows, num_nodes=len(states))


def run_networks(
    root: Path,
    results: Results,
    sets: list[str],
    seeds: int,
    baseline_seeds: int,
    workers: int,
    **options: Any,
) -> None:
    """Run each trial that `results` lacks. `options` are `device` and `epochs`."""
    keys = [
        {"set": name, "method": method, "seed": seed, "thinned": thin}
        for seed in range(seeds)
        for name in sets
        for method, thin in (
            *((method, False) for method in (*VARIANTS, *STRATEGIES, *BASELINES)),
            ("APPNP", True),
        )
        if (method not in (*STRATEGIES, "single level") or name in STUDIED)
        and (method not in BASELINES or seed < baseline_seeds)
    ]
    run = partial(_store_trial, root, results, **options)
    if workers == 1:
        list(map(run, keys))
        return
    with ProcessPoolExecutor(workers, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        list(pool.map(run, keys))


def measure(
    data: Data, method: str, seed: int, device: str = "cpu", epochs: int | None = None
) -> dict[str, Any]:
    """Train one method, and return its test `accuracy` and the `auroc` of its label entropy."""
    if method in BASELINES:
        logits = train_baseline(method, data, seed, epochs or BASELINE_EPOCHS, device)
        scores = torch.special.entr(logits.double().softmax(1)).sum(1)
        extra = {"energy_auroc": auroc(data, propagated_energy(logits, data.edge_index))}
    elif method in STRATEGIES:
        logits, scores = _train_strategy(data, method, seed, device, epochs or LMN().epochs)
        extra = {}
    else:
        model = LMN(**VARIANTS[method], device=device, random_state=seed)
        model.set_params(epochs=epochs or model.epochs).fit(data)
        logits, scores = model.class_proba(data), model.decision_function(data)
        familiar = (data.test_mask & ~data.ood).numpy()
        extra = {"alarms": percent(model.flag(model.p_values(data))[familiar])}
        extra |= {"history": model.history_} if seed == 0 else {}
    return {"accuracy": accuracy(data, logits), "auroc": auroc(data, scores), **extra}


def chosen_edges(data: Data, strategy: str, seed: int) -> Tensor:
    """Return (2, E) the edges between a familiar and an OOD node, or as many at random."""
    edges = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    crossing = data.ood[edges[0]] != data.ood[edges[1]]
    if strategy.startswith("Random"):
        crossing = crossing[
            torch.randperm(len(crossing), generator=torch.Generator().manual_seed(seed))
        ]
    return torch.cat([edges[:, crossing], edges[:, crossing].flip(0)], 1)


def _store_trial(root: Path, results: Results, key: dict[str, Any], **options: Any) -> None:
    def trial() -> dict[str, Any]:
        data = open_set(root, key["set"], seed=key["seed"])
        data = thinned(data, key["seed"]) if key["thinned"] else data
        return measure(data, key["method"], key["seed"], **options)

    results.compute(key, trial)


def _train_strategy(
    data: Data, strategy: str, seed: int, device: str, epochs: int
) -> tuple[Tensor, Tensor]:
    """Train LMN's backbone on its split. A masked edge counts in the degrees; a dropped one not."""
    size, edges = data.num_nodes, data.edge_index
    chosen = chosen_edges(data, strategy, seed).to(device)

    def is_chosen(near: Tensor, far: Tensor) -> Tensor:
        return torch.isin(near.to(device) * size + far.to(device), chosen[0] * size + chosen[1])

    if strategy.endswith("Drop"):
        edges = edges[:, ~is_chosen(*edges).cpu()]
    graph = NodeGraph.from_data(Data(data.x, edges), device)
    labels = Labels.from_data(data, size, LMN().calibration, seed)
    features = FeatureMap.fit(graph, seed).transform(graph)
    inputs = NetworkInput(graph, features)
    if strategy.endswith("Mask"):
        inputs.weights[is_chosen(graph.adjacency.rows, graph.adjacency.neighbors)] = 0
    seed_everything(seed)
    backbone = Backbone(features.shape[1], len(labels.classes))
    attention = NeighborAttention(backbone.hidden) if strategy == "Attention" else None
    network = MixingNetwork(backbone, attention).to(device)
    train_network(network, inputs, labels, epochs=epochs, bilevel=False, seed=seed)
    with torch.no_grad():
        logits, posterior = network(inputs)
        return logits.cpu(), network.scores(inputs, logits, posterior).cpu()
