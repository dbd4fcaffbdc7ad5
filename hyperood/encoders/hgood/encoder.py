"""HGOOD-D as a graph encoder."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.data.colors import graph_keys
from hyperood.data.encodings import DEGREE_BINS, WALK_STEPS
from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.features import NodeFeatures
from hyperood.encoders.hgood.batches import Batch
from hyperood.encoders.hgood.network import HGOODNetwork, Hidden
from hyperood.encoders.hgood.novelty import NodeNovelty
from hyperood.encoders.hgood.objective import Objective
from hyperood.encoders.hgood.score import MAX_NEGATIVES, contrastive_terms
from hyperood.encoders.hgood.settings import HGOODSettings
from hyperood.encoders.hgood.training import Progress, Schedule, train
from hyperood.encoders.hgood.views import HiddenViews, States
from hyperood.manifolds.names import as_manifold
from hyperood.scoring.views import Views

# Batch normalisation takes its final moments from about this many training nodes.
_SAMPLE_COST = 65_536


class HGOODEncoder(HGOODSettings, GraphEncoder):
    """The network of HGOOD-D, trained without labels. `HGOODSettings` lists its arguments.

    Attributes:
        manifold_: The space of the embeddings and the prototypes.
        network_: The `HGOODNetwork`.
        hierarchies_: For the structure view and the subgraphs, the prototypes of each level.
    """

    refits = False

    @torch.inference_mode(False)
    def fit(self, graphs: Graphs, progress: Progress | None = None) -> Self:
        """Train the network. `progress(done, total)` is called after each step."""
        self._check_settings()
        if len(graphs) < 2:
            raise ValueError(f"HGOOD-D needs two training graphs or more, not {len(graphs)}.")
        rng = np.random.default_rng(self.random_state)
        self.features_ = NodeFeatures().fit(graphs)
        graphs = self._affordable(graphs, rng)
        order = rng.permutation(len(graphs))
        sample_size = 2 + np.searchsorted(graphs.costs[order].cumsum(), _SAMPLE_COST)
        data, sample = Batch.of(graphs, self.features_, self.device), graphs[order[:sample_size]]
        seed = int(rng.integers(2**31))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._build()
            objective = Objective(self, self.manifold_, len(graphs), seed)
        self.objective_ = objective.to(self.device, torch.float32)
        schedule = Schedule.plan(graphs, self.batch_size, self.epochs, self.max_steps, seed)
        if schedule.steps:
            self._settle(graphs, sample)
            train(
                self.batch_loss,
                self.network_.train().parameters(),
                data,
                schedule,
                learning_rate=self.learning_rate,
                before_epoch=self.objective_.refresh,
                progress=progress,
            )
        self._settle(graphs, sample)
        self.objective_.refresh()
        hierarchies = self.objective_.hierarchies
        self.hierarchies_ = [[level.detach().cpu() for level in tree] for tree in hierarchies]
        del self.objective_
        terms = self._terms(graphs[order[:MAX_NEGATIVES]])
        self.term_spread_, self.term_mean_ = torch.std_mean(terms, 1, correction=0)
        self.views_ = HiddenViews.fit(
            next(self._states(sample)), self._states(graphs), self.width, seed
        )
        self.novelty_ = NodeNovelty.fit(self._first_layers(next(sample.chunks())))
        return self

    def fit_with_progress(self, graphs: Graphs, progress: Progress) -> Self:
        """As `fit`."""
        return self.fit(graphs, progress)

    def batch_loss(self, batch: Batch, noise: Tensor) -> Tensor:
        """Return the loss of one training batch, given (E,) uniform noise for the edge gate."""
        hidden = self.network_(batch, noise)
        points = self.network_.embed(batch, hidden, whole=self.subgraph and self.beta > 0)
        return self.objective_(batch, points, hidden.kept)

    def transform(self, graphs: Graphs) -> Views:
        """Return the views "patterns" and "hidden" of both GINs' states; see `HiddenViews`."""
        return self.views_(self._states(graphs), self.manifold_)

    def embed(self, graphs: Graphs) -> Tensor:
        """Return (2, G, d) points on `manifold_`: the structure view, and the subgraphs."""
        return self._map(graphs, self.network_.embed, 1)

    def node_states(self, graphs: Graphs) -> Tensor:
        """Return (2, N, layers * width) hidden states: the feature GIN's, the structure GIN's."""
        return torch.cat([torch.stack(part[1:]).cpu() for part in self._states(graphs)], 1)

    def node_scores(self, graphs: Graphs) -> NDArray[np.floating]:
        """Return (N,) how far each node's hidden state is from the nearest training node's."""
        scores = [self.novelty_(self._first_layers(part)) for part in graphs.chunks()]
        return torch.cat(scores).numpy()

    def edge_weights(self, graphs: Graphs) -> NDArray[np.floating] | None:
        """Return (E,) each edge's weight in the bottleneck subgraph, or None without one."""
        if not self.subgraph:
            return None
        return self._map(graphs, lambda _, hidden: hidden.kept, 0).numpy()

    def contrastive_score(self, pool: Graphs) -> NDArray[np.float64]:
        """Return (G,) the scores of Eq. 23, with negatives from the pool."""
        terms = self._terms(pool).double()
        if self.adaptive:
            terms = (terms - self.term_mean_[:, None]) / self.term_spread_[:, None].clamp(min=1e-6)
        return (terms[0] + self.prototype_weight * terms[1]).numpy()

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, on the CPU."""
        return {
            "features": self.features_.get_state(),
            "network": {name: value.cpu() for name, value in self.network_.state_dict().items()},
            "views": self.views_.get_state(),
            "novelty": self.novelty_.get_state(),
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
        self.novelty_ = NodeNovelty.from_state(state["novelty"])
        self.hierarchies_ = state["hierarchies"]
        self.term_mean_, self.term_spread_ = state["term_mean"], state["term_spread"]
        return self

    def _build(self) -> None:
        """Make the manifold and an untrained network. The caller seeds torch's generator."""
        flat = self.manifold in ("poincare", "lorentz") and not self.curvature
        self.manifold_ = as_manifold("euclidean" if flat else self.manifold, self.curvature)
        inputs = self.features_.width, WALK_STEPS + DEGREE_BINS
        self.network_ = HGOODNetwork(self, self.manifold_, inputs).to(self.device, torch.float32)

    def _affordable(self, graphs: Graphs, rng: np.random.Generator) -> Graphs:
        """Return a random sample small enough for `max_steps` to make eight epochs of."""
        if self.max_steps is None:
            return graphs
        batches = Schedule.plan(graphs, self.batch_size, 1, None, 0).batches
        count = len(graphs) * max(64, self.max_steps // 8) // batches
        return graphs if count >= len(graphs) else graphs[rng.choice(len(graphs), count, False)]

    @torch.no_grad()
    def _settle(self, graphs: Graphs, sample: Graphs) -> None:
        """Fix batch normalisation on a sample, then embed and remember every training graph."""
        batch = Batch.of(sample, self.features_, self.device)
        self.network_.train().embed(batch, self.network_(batch))
        self.network_.eval()
        rows = torch.arange(len(graphs), device=self.device)
        self.objective_.remember(self.embed(graphs).to(self.device), rows)

    def _terms(self, pool: Graphs) -> Tensor:
        # Both read a chunk's structural encoding, which is then computed once.
        points, keys = zip(*((self.embed(g), graph_keys(g)) for g in pool.chunks()), strict=True)
        found = torch.cat(points, 1), np.concatenate(keys), self.hierarchies_
        return contrastive_terms(*found, self.manifold_, self.score_temperature)

    def _first_layers(self, graphs: Graphs) -> Tensor:
        """Deeper states would spread the blame for a node over its whole surroundings."""
        return torch.cat(self.node_states(graphs)[:, :, : self.width].unbind(), 1)

    @torch.no_grad()
    def _map(self, graphs: Graphs, read: Callable[[Batch, Hidden], Any], axis: int) -> Tensor:
        """Run the network on bounded chunks, and join on the CPU what `read` takes from each."""
        batches = (Batch.of(part, self.features_, self.device) for part in graphs.chunks())
        return torch.cat([read(batch, self.network_(batch)).cpu() for batch in batches], axis)

    @torch.no_grad()
    def _states(self, graphs: Graphs) -> Iterator[States]:
        for part in graphs.chunks():
            hidden = self.network_(Batch.of(part, self.features_, self.device))
            yield States(part, hidden.features, hidden.structure)
