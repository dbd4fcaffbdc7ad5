"""A user's own trained PyG network, as an encoder."""

import inspect
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder
from hyperood.manifolds import Manifold
from hyperood.manifolds.names import as_manifold
from hyperood.scoring.lift import Lift
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import Views


class PyGEncoder(GraphEncoder):
    """Lifts the output of a trained network, which is run in evaluation mode and never changed.

    `forward` gets those of `x`, `edge_index`, `edge_attr` and `batch` that it names or, if it
    names none, a PyG `Batch`. `x` is the graphs' own; molecules have the columns `ATOM_COLUMNS`,
    and graphs without features a column of ones. `edge_attr` is (E,) edge labels. Edges go both
    ways, without self-loops. An output with a row for each node is averaged over each graph.

    Args:
        module: The network.
        manifold: Where its output is lifted to. None is `PoincareBall(c=1.0)`.
        weight: The view's weight beside other encoders' views.
    """

    def __init__(
        self, module: nn.Module, *, manifold: Manifold | str | None = None, weight: float = 1.0
    ) -> None:
        self.module = module
        self.manifold = manifold
        self.weight = weight

    def fit(self, graphs: Graphs) -> Self:
        """Learn the scale of the network's output."""
        self.lift_ = Lift.fit(np.concatenate([self._vectors(part) for part in graphs.chunks()]))
        return self

    def transform(self, graphs: Graphs) -> Views:
        """Return the view "output"."""
        return self._views(self.lift_, self._vectors(graphs))

    def refitter(self, graphs: Graphs) -> Refit:
        """Run the network once, and learn only the scale again."""
        vectors = np.concatenate([self._vectors(part) for part in graphs.chunks()])

        def refit(rows: Rows) -> Encode:
            lift = Lift.fit(vectors[rows])
            return lambda wanted: self._views(lift, vectors[wanted])

        return refit

    def get_state(self) -> dict[str, Any]:
        """Return the network's weights and the scale."""
        return {"weights": dict(self.module.state_dict()), "lift": vars(self.lift_)}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Put saved weights into the network, which must have the same layers."""
        try:
            self.module.load_state_dict(state["weights"])
        except RuntimeError as error:
            raise ValueError(f"The network does not match the saved weights: {error}") from error
        self.lift_ = Lift(**{k: v for k, v in state["lift"].items() if k != "columns"})
        return self

    def _views(self, lift: Lift, vectors: np.ndarray) -> Views:
        return {"output": lift(vectors, as_manifold(self.manifold or "poincare"), self.weight)}

    @torch.no_grad()
    def _vectors(self, graphs: Graphs) -> np.ndarray:
        modes = {part: part.training for part in self.module.modules()}
        try:
            output = self._call(self.module.eval(), graphs)
        finally:
            for part, training in modes.items():
                part.training = training
        vectors = output.reshape(len(output), -1).cpu().double().numpy()
        if len(vectors) == len(graphs):
            return vectors
        if len(vectors) != len(graphs.labels):
            raise ValueError(
                f"The network must return a row for each graph or for each node, but gave "
                f"{len(vectors)} for {len(graphs)} graphs. Does it pool with `batch`?"
            )
        return graphs.pool(vectors) / graphs.sizes[:, None]

    def _call(self, module: nn.Module, graphs: Graphs) -> Tensor:
        parameters, inputs = inspect.signature(module.forward).parameters, self._inputs(graphs)
        if "x" not in parameters and "edge_index" not in parameters:
            from torch_geometric.data import Batch

            ptr = torch.tensor(graphs.node_ptr, device=inputs["x"].device)
            return module(Batch(**inputs, ptr=ptr))
        # An optional edge_attr is left out, since labels need not be what the network expects.
        if "edge_attr" in parameters and parameters["edge_attr"].default is None:
            del inputs["edge_attr"]
        return module(**{name: value for name, value in inputs.items() if name in parameters})

    def _inputs(self, graphs: Graphs) -> dict[str, Tensor]:
        weight = next(self.module.parameters(), torch.zeros(()))
        x = torch.tensor(graphs.labels)
        looks_up = any(isinstance(part, nn.Embedding) for part in self.module.modules())
        if graphs.attributes.shape[1] or not looks_up:
            x = torch.cat([torch.tensor(graphs.attributes), x], 1).to(weight.dtype)
        inputs = {
            "x": x if x.shape[1] else torch.ones(len(x), 1, dtype=weight.dtype),
            "edge_index": torch.tensor(graphs.edge_index),
            "edge_attr": torch.tensor(graphs.edge_labels),
            "batch": torch.tensor(graphs.batch),
        }
        return {name: value.to(weight.device) for name, value in inputs.items()}
