"""HGOOD-D on stock PyG and geoopt, with the paper's sizes: the reference for every speed ratio."""

from collections.abc import Sequence

import geoopt
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, SimpleConv, global_add_pool
from torch_geometric.transforms import AddRandomWalkPE
from torch_geometric.utils import degree

WIDTH, LAYERS, DIMENSION, LEVELS, BATCH = 16, 5, 128, (10, 5), 128
CURVATURE, CLIP, BETA, DROP_PENALTY = 0.01, 2.3, 0.01, 0.01
LLOYD_STEPS = 20


def add_views(graphs: Sequence[Data]) -> list[Data]:
    """Give each node a constant feature, and its return probabilities and degree."""
    add_walks, prepared = AddRandomWalkPE(16, "walks"), []
    for graph in graphs:
        bare = Data(torch.ones(graph.num_nodes, 1), graph.edge_index)
        bins = degree(graph.edge_index[0], graph.num_nodes, torch.long).clamp(max=15)
        bare.structure = torch.cat([add_walks(bare).walks, one_hot(bins, 16)], 1)
        prepared.append(bare)
    return prepared


def pairwise(x: Tensor, y: Tensor, ball: geoopt.PoincareBall) -> Tensor:
    """Return all distances, by broadcasting."""
    return ball.dist(x.unsqueeze(1), y.unsqueeze(0))


def lloyd(x: Tensor, k: int, ball: geoopt.PoincareBall, steps: int = LLOYD_STEPS) -> Tensor:
    """Return k centres after `steps` rounds of assignment and midpoints."""
    centres = x[torch.randperm(len(x))[:k]]
    for _ in range(steps):
        closest = pairwise(x, centres, ball).argmin(1)
        for cluster in closest.unique().tolist():
            centres[cluster] = ball.weighted_midpoint(x[closest == cluster])
    return centres


def _perceptron(*widths: int) -> MLP:
    return MLP(list(widths), norm=None)


class _GIN(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.gather = SimpleConv()
        self.updates = nn.ModuleList(
            nn.Sequential(_perceptron(size, WIDTH, WIDTH), nn.ReLU(), nn.BatchNorm1d(WIDTH))
            for size in [inputs] + [WIDTH] * (LAYERS - 1)
        )

    def forward(self, x: Tensor, edge_index: Tensor, weight: Tensor | None = None) -> list[Tensor]:
        return [x := update(x + self.gather(x, edge_index, weight)) for update in self.updates]


class PlainHGOODD(nn.Module):
    """The model, its optimiser and its two hierarchies."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.ball = geoopt.PoincareBall(CURVATURE)
        self.extractor, self.gate = _GIN(1), _perceptron(2 * WIDTH, WIDTH, 1)
        self.gins = nn.ModuleList([_GIN(1), _GIN(32)])
        self.heads = nn.ModuleList(
            _perceptron(LAYERS * WIDTH, DIMENSION, DIMENSION) for _ in range(2)
        )
        self.device = device
        self.optimizer = torch.optim.Adam(self.to(device).parameters(), 3e-4)
        self.hierarchies: list[list[Tensor]] = []

    def run_epoch(self, graphs: list[Data]) -> None:
        """Cluster both views, then take one pass of gradient steps."""
        loader = DataLoader(graphs, BATCH, shuffle=True)
        self.eval()
        with torch.no_grad():
            points = [self._views(batch.to(self.device))[:2] for batch in loader]
        self.hierarchies = []
        for x in map(torch.cat, zip(*points, strict=True)):
            self.hierarchies.append([x := lloyd(x, k, self.ball) for k in LEVELS])
        self.train()
        for batch in loader:
            subgraph, structure, kept = self._views(batch.to(self.device))
            whole = self._point(0, batch.x, batch)
            superfluous = self._nce(whole, structure) - self._nce(whole, subgraph)
            loss = self._contrast(subgraph, structure) + BETA * superfluous
            self.optimizer.zero_grad()
            (loss.mean() + DROP_PENALTY * (1 - kept.mean())).backward()
            self.optimizer.step()

    @torch.no_grad()
    def score(self, graphs: list[Data]) -> Tensor:
        """Return each graph's contrastive loss, with negatives from its batch."""
        self.eval()
        views = (self._views(batch.to(self.device)) for batch in DataLoader(graphs, BATCH))
        return torch.cat([self._contrast(subgraph, structure) for subgraph, structure, _ in views])

    def _views(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        states = self.extractor(batch.x, batch.edge_index)[-1]
        logit = self.gate(states[batch.edge_index.T].flatten(1)).squeeze(1)
        kept = torch.sigmoid(logit + torch.rand_like(logit).logit(1e-4) if self.training else logit)
        return self._point(0, batch.x, batch, kept), self._point(1, batch.structure, batch), kept

    def _point(self, view: int, x: Tensor, batch: Batch, kept: Tensor | None = None) -> Tensor:
        states = torch.cat(self.gins[view](x, batch.edge_index, kept), 1)
        vectors = self.heads[view](global_add_pool(states, batch.batch, batch.num_graphs))
        return self.ball.expmap0(vectors.renorm(2, 0, CLIP))

    def _nce(self, x: Tensor, y: Tensor, positives: Tensor | None = None) -> Tensor:
        positives = torch.arange(len(x), device=x.device) if positives is None else positives
        return cross_entropy(-pairwise(x, y, self.ball), positives, reduction="none")

    def _contrast(self, *views: Tensor) -> Tensor:
        loss = self._nce(*views)
        for view, hierarchy in enumerate(self.hierarchies):
            for level, centres in enumerate(hierarchy, 1):
                closest = pairwise(views[view].detach(), centres, self.ball).argmin(1)
                loss = loss + self._nce(views[1 - view], centres, closest) / level / len(LEVELS)
        return loss
