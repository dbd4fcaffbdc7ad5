"""Weisfeiler-Lehman substructure counts."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from hyperood.data.colors import hash_rows, refine_colors
from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder, trust
from hyperood.encoders.features import binary_columns
from hyperood.encoders.tally import Coloring, Tally, copies
from hyperood.manifolds import Manifold
from hyperood.manifolds.names import as_manifold
from hyperood.scoring.measures import Measures
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import View, Views


class CountsEncoder(GraphEncoder):
    """Counts the neighbourhoods of each radius, with node and edge labels, weighted by rarity.

    Attributes that were only ever 0 or 1 in training, such as one-hot labels, count as labels.
    Under 200 molecules do not show which sizes are usual, so the score then shifts from the
    distance to the nearest ones to the angle: with n of them, the distance's share is (n / 200)³.

    Args:
        depth: The largest radius.
        manifold: An object or a name. A hyperbolic one puts the counts in the half-space at the
            height of their norm, where distance compares relative change. "euclidean" and
            "sphere" are for comparison.
        weight: The view's weight beside other encoders' views.
    """

    def __init__(
        self, depth: int = 3, *, manifold: Manifold | str = "poincare", weight: float = 3.0
    ) -> None:
        self.depth = depth
        self.manifold = manifold
        self.weight = weight

    def fit(self, graphs: Graphs) -> Self:
        """Learn how rare each neighbourhood is."""
        self.discrete_ = binary_columns(graphs.attributes)
        self.angle_share_ = _angle_share(graphs, len(graphs))
        self.tally_ = Tally.fit(self._copies(part, self.discrete_) for part in graphs.chunks())
        return self

    def transform(self, graphs: Graphs) -> Views:
        """Return the sparse view "subtrees"."""
        return self._views(self.tally_(self._copies(graphs, self.discrete_)), self.angle_share_)

    def refitter(self, graphs: Graphs) -> Refit:
        """Count once, and learn only the rarities again."""
        discrete = binary_columns(graphs.attributes)
        if not discrete.all():  # other rows may find more of the attributes to be labels
            return super().refitter(graphs)
        counts = vstack([self._copies(part, discrete) for part in graphs.chunks()], "csr")

        def refit(rows: Rows) -> Encode:
            tally, share = Tally.fit([counts[rows]]), _angle_share(graphs, len(rows))
            return lambda wanted: self._views(tally(counts[wanted]), share)

        return refit

    def node_scores(self, graphs: Graphs) -> NDArray[np.floating]:
        """Return (N,) the summed rarity of the neighbourhoods around each node."""
        return self.tally_.node_rarity(self._coloring(graphs, self.discrete_))

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        tally = self.tally_.get_state()
        return {"discrete": self.discrete_, "tally": tally, "angle_share": self.angle_share_}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.discrete_, self.tally_ = state["discrete"], Tally(**state["tally"])
        self.angle_share_ = state["angle_share"]
        return self

    def _views(self, counts: csr_array, angle_share: float) -> Views:
        measures: Measures = {"neighbors": 1 - angle_share, "angle": angle_share}
        view = View(
            counts, as_manifold(self.manifold), self.weight, measures if angle_share else None
        )
        return {"subtrees": view}

    def _copies(self, graphs: Graphs, columns: NDArray[np.bool_]) -> csr_array:
        return copies(self._coloring(graphs, columns))

    def _coloring(self, graphs: Graphs, columns: NDArray[np.bool_]) -> Coloring:
        discrete = (graphs.attributes[:, columns] + np.float32(0)).view(np.int32)
        rounds = [hash_rows(np.column_stack([graphs.labels, discrete, graphs.degrees]))]
        for _ in range(self.depth):
            rounds.append(refine_colors(graphs, rounds[-1]))
        colors = np.stack(rounds, 1)
        return Coloring(graphs.node_ptr, colors, np.ones(colors.shape, np.float32))


def _angle_share(graphs: Graphs, count: int) -> float:
    return 1 - trust(count) if graphs.smiles[0] else 0.0
