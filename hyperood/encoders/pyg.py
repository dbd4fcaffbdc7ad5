"""A user's own trained PyG network, as an encoder."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.pyg_inputs import call
from hyperood.encoders.vectors import Recipe, VectorEncoder
from hyperood.encoders.vectors.recipe import WIDE, shares_a_unit
from hyperood.manifolds import Manifold
from hyperood.manifolds.names import as_manifold, frozen
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import Views


class PyGEncoder(GraphEncoder):
    """Scores the output of a trained network, which is run in evaluation mode and never changed.

    `forward` gets the fields that it names, such as `x`, `edge_index`, `edge_attr`, `edge_weight`,
    `pos` and `batch`; or, if it names none of `x`, `edge_index` and `pos`, a PyG `Batch`. PyG and
    OGB graphs arrive as they were given, without `y`. Graphs without `x` get a column of ones.

    Other graphs arrive packed: edges go both ways, without self-loops, and molecules have the
    columns `ATOM_COLUMNS`. Their `edge_attr` is the real-valued edge features or, if there are none
    and the network requires it, (E,) edge labels.

    An output with a row for each node is averaged over each graph. The vectors then get the views
    that `EmbeddingDetector` would give them.

    Args:
        module: The network.
        manifold: Where its output is lifted to. None is `PoincareBall(c=1.0)`.
        weight: The weight of its views together, beside other encoders' views.
    """

    reads_originals = True

    def __init__(
        self, module: nn.Module, *, manifold: Manifold | str | None = None, weight: float = 1.0
    ) -> None:
        self.module = module
        self.manifold = manifold
        self.weight = weight

    def fit(self, graphs: Graphs) -> Self:
        """Learn the scale of the network's output."""
        vectors = self._vectors(graphs)
        self.encoder_ = VectorEncoder.fit(vectors, None, self._recipe(vectors))
        return self

    def transform(self, graphs: Graphs) -> Views:
        """Return the view "output" and, of a wide output, "whitened"."""
        return self._views(self.encoder_, self._vectors(graphs))

    def refitter(self, graphs: Graphs) -> Refit:
        """Run the network once, and learn only the scale again."""
        vectors = self._vectors(graphs)
        recipe = self._recipe(vectors)

        def refit(rows: Rows) -> Encode:
            encoder = VectorEncoder.fit(vectors[rows], None, recipe)
            return lambda wanted: self._views(encoder, vectors[wanted])

        return refit

    def get_state(self) -> dict[str, Any]:
        """Return the network's weights and the scale."""
        return {
            "weights": dict(self.module.state_dict()),
            "encoder": self.encoder_.get_state(),
            "reads_originals": self.reads_originals,
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Put saved weights into the network, which must have the same layers."""
        try:
            self.module.load_state_dict(state["weights"])
        except RuntimeError as error:
            raise ValueError(f"The network does not match the saved weights: {error}") from error
        if "lift" in state:  # format 1, which knew only packed graphs
            recipe = {"by_column": True, "manifold": self._manifold()}
            scale = {name: state["lift"][name] for name in ("mean", "scale")}
            state = {"encoder": {"recipe": recipe, "scale": scale}, "reads_originals": False}
        self.encoder_ = VectorEncoder.from_state(state["encoder"])
        self.reads_originals = state["reads_originals"]
        return self

    def _manifold(self) -> Manifold:
        return frozen(as_manifold(self.manifold or "poincare"))

    def _recipe(self, vectors: NDArray[np.float64]) -> Recipe:
        # The width alone says which views there are, so every fold has the same.
        return Recipe.of(
            vectors, not shares_a_unit(vectors), vectors.shape[1] >= WIDE, self._manifold()
        )

    def _views(self, encoder: VectorEncoder, vectors: NDArray[np.float64]) -> Views:
        return {
            "output" if name == "vectors" else name: replace(view, weight=view.weight * self.weight)
            for name, view in encoder(vectors).items()
        }

    @torch.no_grad()
    def _vectors(self, graphs: Graphs) -> NDArray[np.float64]:
        if not self.reads_originals:
            graphs = graphs.changed(originals=graphs.originals[:0])
        given = np.not_equal(graphs.originals, np.array(None))
        if given.any() and not given.all():
            both = np.concatenate([self._vectors(graphs[~given]), self._vectors(graphs[given])])
            return both[given.argsort(kind="stable").argsort()]
        modes = {part: part.training for part in self.module.modules()}
        try:
            self.module.eval()
            vectors = np.concatenate([self._pooled(part) for part in graphs.chunks()])
        finally:
            for part, training in modes.items():
                part.training = training
        if not (finite := np.isfinite(vectors).all(1)).all():
            name = graphs.ids[finite.argmin()]
            raise ValueError(f"The network's output for graph {name} holds NaN or infinity.")
        return vectors

    def _pooled(self, graphs: Graphs) -> NDArray[np.float64]:
        output = call(self.module, graphs)
        if not isinstance(output, torch.Tensor):
            raise ValueError(
                f"The network must return one tensor, not a {type(output).__name__}. "
                "Wrap it in a module that returns only the embeddings."
            )
        vectors = output.reshape(len(output), -1).cpu().double().numpy()
        if len(vectors) == len(graphs):
            return vectors
        if len(vectors) != len(graphs.labels):
            raise ValueError(
                f"The network must return a row for each graph or for each node, but gave "
                f"{len(vectors)} for {len(graphs)} graphs. Does it pool with `batch`?"
            )
        return graphs.pool(vectors) / graphs.sizes[:, None]
