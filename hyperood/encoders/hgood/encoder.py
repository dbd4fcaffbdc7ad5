"""HGOOD-D as a graph encoder."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.data.encodings import DEGREE_BINS, WALK_STEPS
from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.features import NodeFeatures
from hyperood.encoders.hgood.batches import Batch, chunks, costs
from hyperood.encoders.hgood.network import HGOODNetwork, Hidden
from hyperood.encoders.hgood.objective import Objective
from hyperood.encoders.hgood.score import contrastive_terms
from hyperood.encoders.hgood.training import Progress, Schedule, train
from hyperood.encoders.hgood.views import HiddenViews
from hyperood.manifolds import rebuild
from hyperood.scoring.views import Views

_MOMENTS_COST = 65_536


class HGOODEncoder(GraphEncoder):
    """The network of HGOOD-D, trained without labels on familiar graphs."""

    def __init__(
        self,
        *,
        epochs: int = 200,
        max_steps: int | None = 600,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        manifold: str = "poincare",
        curvature: float = 0.01,
        clip: float = 2.3,
        levels: Sequence[int] = (10, 5),
        temperature: float = 1.0,
        gate_temperature: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.01,
        drop_penalty: float = 0.01,
        width: int = 16,
        layers: int = 5,
        dimension: int = 128,
        subgraph: bool = True,
        prototypes: bool = True,
        adaptive: bool = True,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.epochs = epochs
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.manifold = manifold
        self.curvature = curvature
        self.clip = clip
        self.levels = levels
        self.temperature = temperature
        self.gate_temperature = gate_temperature
        self.alpha = alpha
        self.beta = beta
        self.drop_penalty = drop_penalty
        self.width = width
        self.layers = layers
        self.dimension = dimension
        self.subgraph = subgraph
        self.prototypes = prototypes
        self.adaptive = adaptive
        self.device = device
        self.random_state = random_state

    def fit(self, graphs: Graphs, progress: Progress | None = None) -> Self:
        """Train the network. `progress(done, total)` is called after each step."""
        rng = np.random.default_rng(self.random_state)
        seed = int(rng.integers(2**31))
        self.features_ = NodeFeatures().fit(graphs)
        graphs = self._affordable(graphs, rng)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._build()
            self.objective_ = Objective(
                len(graphs),
                self.dimension,
                self.manifold_,
                levels=self.levels if self.prototypes else (),
                temperature=self.temperature,
                alpha=self.alpha if self.adaptive else 0,
                beta=self.beta,
                drop_penalty=self.drop_penalty,
                seed=seed,
            ).to(self.device)
        data = Batch.of(graphs, self.features_, self.device)
        schedule = Schedule.plan(graphs, self.batch_size, self.epochs, self.max_steps, seed)
        order = rng.permutation(len(graphs))
        sample = order[: 1 + np.searchsorted(costs(graphs)[order].cumsum(), _MOMENTS_COST)]
        sample_batch = data.take(
            torch.tensor(sample, device=self.device), *schedule.totals(sample[None])[0].tolist()
        )
        if schedule.steps:
            self._settle(graphs, sample_batch)
            train(
                self.batch_loss,
                self.network_.train().parameters(),
                data,
                schedule,
                learning_rate=self.learning_rate,
                before_epoch=self.objective_.refresh,
                progress=progress,
            )
        points = self._settle(graphs, sample_batch)
        self.objective_.refresh()
        self.hierarchies_ = [
            [level.detach().cpu() for level in tree] for tree in self.objective_.hierarchies
        ]
        del self.objective_
        terms = contrastive_terms(points, self.hierarchies_, self.manifold_, self.temperature)
        self.term_spread_, self.term_mean_ = torch.std_mean(terms, 1, correction=0)
        self.views_ = HiddenViews.fit(self._map(graphs, _sums, 1), torch.tensor(graphs.sizes))
        return self

    def batch_loss(self, batch: Batch, noise: Tensor) -> Tensor:
        """Return the loss of one training batch, given (E,) uniform noise for the edge gate."""
        hidden = self.network_(batch, noise)
        points = self.network_.embed(batch, hidden, whole=self.subgraph and self.beta > 0)
        return self.objective_(batch, points, hidden.kept)

    def transform(self, graphs: Graphs) -> Views:
        """Return the whitened, pooled hidden states of the feature GIN and the structure GIN."""
        return self.views_(self._map(graphs, _sums, 1), torch.tensor(graphs.sizes))

    def embed(self, graphs: Graphs) -> Tensor:
        """Return (2, G, d) points on `manifold_`: the structure view, and the subgraphs."""
        return self._map(graphs, self.network_.embed, 1)

    def node_states(self, graphs: Graphs) -> Tensor:
        """Return (2, N, layers * width) hidden states: the feature GIN's, the structure GIN's."""

        def states(batch: Batch, hidden: Hidden) -> Tensor:
            return torch.stack([hidden.features, hidden.structure])

        return self._map(graphs, states, 1)

    def edge_weights(self, graphs: Graphs) -> NDArray[np.floating] | None:
        """Return (E,) each edge's weight in the bottleneck subgraph, or None without one."""
        return (
            self._map(graphs, lambda _, hidden: hidden.kept, 0).numpy() if self.subgraph else None
        )

    def contrastive_score(self, pool: Graphs) -> NDArray[np.float64]:
        """Return (G,) the scores of Eq. 23, with negatives from the pool."""
        terms = contrastive_terms(
            self.embed(pool), self.hierarchies_, self.manifold_, self.temperature
        )
        if self.adaptive:
            terms = (terms - self.term_mean_[:, None]) / self.term_spread_[:, None].clamp(min=1e-6)
        return terms.sum(0).double().numpy()

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, on the CPU."""
        return {
            "features": self.features_.get_state(),
            "network": {name: value.cpu() for name, value in self.network_.state_dict().items()},
            "views": self.views_.get_state(),
            "hierarchies": self.hierarchies_,
            "term_mean": self.term_mean_,
            "term_spread": self.term_spread_,
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned, on `device`."""
        self.features_ = NodeFeatures().set_state(state["features"])
        with torch.random.fork_rng(devices=[]):
            self._build()
        self.network_.eval().load_state_dict(state["network"])
        self.views_ = HiddenViews.from_state(state["views"])
        self.hierarchies_ = state["hierarchies"]
        self.term_mean_, self.term_spread_ = state["term_mean"], state["term_spread"]
        return self

    def _build(self) -> None:
        """Make the manifold and an untrained network. Torch's global generator is seeded here."""
        self.manifold_ = rebuild({"kind": self.manifold, "c": self.curvature})
        self.network_ = HGOODNetwork(
            (self.features_.width, WALK_STEPS + DEGREE_BINS),
            self.manifold_,
            width=self.width,
            layers=self.layers,
            dimension=self.dimension,
            clip=self.clip,
            gate_temperature=self.gate_temperature,
            subgraph=self.subgraph,
        ).to(self.device)

    def _affordable(self, graphs: Graphs, rng: np.random.Generator) -> Graphs:
        """Return a random sample small enough for `max_steps` to make eight epochs of."""
        if self.max_steps is None:
            return graphs
        batches = Schedule.plan(graphs, self.batch_size, 1, None, 0).batches
        count = len(graphs) * max(64, self.max_steps // 8) // batches
        return graphs if count >= len(graphs) else graphs[rng.choice(len(graphs), count, False)]

    def _settle(self, graphs: Graphs, sample: Batch) -> Tensor:
        """Fix batch normalisation on a sample, then embed and remember every training graph."""
        with torch.no_grad():
            self.network_.train()(sample)
        self.network_.eval()
        points = self.embed(graphs)
        self.objective_.remember(points)
        return points

    @torch.no_grad()
    def _map(self, graphs: Graphs, read: Callable[[Batch, Hidden], Any], axis: int) -> Tensor:
        """Run the network on bounded chunks, and join on the CPU what `read` takes from each."""
        batches = (Batch.of(part, self.features_, self.device) for part in chunks(graphs))
        return torch.cat([read(batch, self.network_(batch)).cpu() for batch in batches], axis)


def _sums(batch: Batch, hidden: Hidden) -> Tensor:
    return torch.stack([batch.pool(hidden.features), batch.pool(hidden.structure)])
