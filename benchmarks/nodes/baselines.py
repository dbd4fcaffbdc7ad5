"""The slides' ten baselines on PyG's layers, the propagated energy score, and two yardsticks."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, elu, normalize
from torch_geometric import nn as pyg
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.utils import add_self_loops, dropout_edge, scatter

HIDDEN = 64


class TwoLayers(nn.Module):
    """Two graph convolutions. With `drop_edges`, this is DropEdge."""

    def __init__(
        self, layer: Callable[..., nn.Module], features: int, classes: int, drop_edges: float = 0
    ) -> None:
        super().__init__()
        self.first, self.second = layer(features, HIDDEN), layer(HIDDEN, classes)
        self.drop_edges = drop_edges

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        edges, _ = dropout_edge(
            edges, self.drop_edges, force_undirected=True, training=self.training
        )
        x = self.first(x, edges).relu()
        return self.second(dropout(x, training=self.training), edges)


class Attention(nn.Module):
    """Two attention layers, with eight heads in the first."""

    def __init__(self, layer: Callable[..., nn.Module], features: int, classes: int) -> None:
        super().__init__()
        self.first = layer(features, HIDDEN // 8, heads=8, dropout=0.6)
        self.second = layer(HIDDEN, classes, dropout=0.6)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = elu(self.first(x, edges))
        return self.second(dropout(x, 0.6, self.training), edges)


class APPNP(nn.Module):
    """A perceptron, then ten steps of personalised PageRank."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.perceptron = pyg.MLP([features, HIDDEN, classes], dropout=0.5, norm=None)
        self.spread = pyg.APPNP(K=10, alpha=0.1, cached=True)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.spread(self.perceptron(x), edges)


class GCNII(nn.Module):
    """Eight GCNII layers, as many as LMN has."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(features, HIDDEN), nn.Linear(HIDDEN, classes)
        layers = (pyg.GCN2Conv(HIDDEN, 0.1, 0.5, layer, cached=True) for layer in range(1, 9))
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = start = self.first(x).relu()
        for layer in self.layers:
            x = layer(dropout(x, training=self.training), start, edges).relu()
        return self.last(dropout(x, training=self.training))


BASELINES: dict[str, Callable[[int, int], nn.Module]] = {
    "GCN": partial(TwoLayers, partial(pyg.GCNConv, cached=True)),
    "ChebNet": partial(TwoLayers, partial(pyg.ChebConv, K=2)),
    "GraphSAGE": partial(TwoLayers, pyg.SAGEConv),
    "GAT": partial(Attention, pyg.GATConv),
    "SGC": partial(pyg.SGConv, K=2, cached=True),
    "JKNet": lambda features, classes: pyg.GCN(features, HIDDEN, 4, classes, 0.5, jk="max"),
    "APPNP": APPNP,
    "SuperGAT": partial(Attention, partial(pyg.SuperGATConv, edge_sample_ratio=0.8)),
    "GCNII": GCNII,
    "DropEdge": partial(TwoLayers, pyg.GCNConv, drop_edges=0.3),
}


def train_baseline(
    name: str, data: Data, seed: int, epochs: int, device: str = "cpu", validate: bool = True
) -> Tensor:
    """Return (N, C) logits from the epoch with the lowest validation loss, or else the last."""
    seed_everything(seed)
    classes = data.y[data.train_mask].unique()
    model = BASELINES[name](data.num_features, len(classes)).to(device)
    x, edges = normalize(data.x).to(device), data.edge_index.to(device)
    y = torch.searchsorted(classes, data.y).to(device)
    train, held = (mask.nonzero()[:, 0].to(device) for mask in (data.train_mask, data.val_mask))
    # GCNII's paper decays the maps in its layers more strongly, and it trains badly without that.
    groups = [
        {"params": [value], "weight_decay": 0.01 if key.startswith("layers.") else 5e-4}
        for key, value in model.named_parameters()
    ]
    optimizer = torch.optim.Adam(groups, 0.2 if name == "SGC" else 0.02)  # SGC converges slowly
    # Input dropout touches only the entries that are not zero, which is several times faster.
    filled, noisy = x.nonzero(as_tuple=True), x.clone()
    lowest, best = np.inf, None
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        if name != "SGC":  # which propagates its input once, and keeps the result
            noisy[filled] = dropout(x[filled])
        loss = cross_entropy(model.train()(noisy, edges)[train], y[train])
        if name == "SuperGAT":  # it also learns to predict edges, weighted as in PyG's example
            loss = loss + 4 * (model.first.get_attention_loss() + model.second.get_attention_loss())
        loss.backward()
        optimizer.step()
        if epoch == epochs or (validate and epoch % 5 == 0):
            with torch.no_grad():
                logits = model.eval()(x, edges)
            if (held_loss := cross_entropy(logits[held], y[held]).item()) < lowest:
                lowest, best = held_loss, logits
    return best.cpu()


def propagated_energy(logits: Tensor, edges: Tensor) -> Tensor:
    """GNNSafe (Wu et al. 2023): twice, average each node's energy with its neighbours' mean.

    A node without neighbours keeps its own.
    """
    energy, (near, far) = -logits.logsumexp(1), edges
    for _ in range(2):
        energy = (
            energy + energy.scatter_reduce(0, far, energy[near], "mean", include_self=False)
        ) / 2
    return energy


def yardsticks(data: Data, seed: int) -> dict[str, Tensor]:
    """Return two simple scores on a TF-IDF SVD of the features, diffused over the graph.

    "prototype" is the cosine distance to the nearest class mean. "screen" is a logistic regression
    that tells unlabelled nodes from labelled ones, diffused again.
    """
    near, far = add_self_loops(data.edge_index, num_nodes=data.num_nodes)[0].numpy()
    walk = csr_array((1 / np.bincount(near)[near], (near, far)))

    def diffused(start: Tensor, restart: float) -> Tensor:
        state = start
        for _ in range(10):
            state = torch.from_numpy(walk @ state.numpy()).lerp(start.double(), restart)
        return state

    words = TfidfTransformer().fit_transform(csr_array(data.x.numpy()))
    svd = TruncatedSVD(min(128, data.num_features - 1), random_state=seed)
    topics = torch.from_numpy(svd.fit_transform(words))
    points = normalize(diffused(normalize(topics - topics.mean(0)), 0.1))
    labelled = data.train_mask | data.val_mask
    means = scatter(points[labelled], data.y[labelled].unique(return_inverse=True)[1])
    telling = LogisticRegression(C=0.3, class_weight="balanced").fit(
        points.numpy(), ~labelled.numpy()
    )
    return {
        "prototype": 1 - (points @ normalize(means).T).amax(1),
        "screen": diffused(torch.from_numpy(telling.decision_function(points.numpy())), 0.2),
    }
