"""Pooled statistics of random walks, degrees, labels and attributes."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.data.graphs import Graphs
from hyperood.encoders.base import GraphEncoder, trust
from hyperood.encoders.edge_moments import EdgeMoments
from hyperood.encoders.features import NodeFeatures, binary_columns
from hyperood.manifolds import Euclidean
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import View, Views
from hyperood.scoring.whitening import Whitener

# No other built-in view sees the edge features.
_EDGE_WEIGHT = 2.0


class MomentsEncoder(GraphEncoder):
    """The roots of a graph's sums over its nodes, and the logarithm of its size, whitened.

    It sums return probabilities, degree bins, labels, attributes and the attributes' squares.
    Where edges have weights or real-valued features, their `EdgeMoments` are a second view.

    Args:
        ridge: How little to whiten; see `Whitener.fit`.
        weight: The view's weight beside other encoders' views. With n under 200 training graphs
            that have no real-valued attributes, it is (n / 200)³ of this.
    """

    def __init__(self, *, ridge: float = 0.2, weight: float = 1.0) -> None:
        self.ridge = ridge
        self.weight = weight

    def fit(self, graphs: Graphs) -> Self:
        """Learn the categories, and the whitening of graphs and of nodes."""
        self.features_ = NodeFeatures().fit(graphs)
        self.whitener_ = self._whitener(_moments(graphs, self.features_))
        labelled = binary_columns(graphs.attributes).all()  # the counts then see every column too
        self.trust_ = trust(len(graphs)) if labelled else 1.0
        self.edges_, self.edge_whitener_ = EdgeMoments.fit(graphs), None
        if self.edges_:
            self.edge_whitener_ = self._whitener(self.edges_(graphs))
        step = 1 + len(graphs.labels) // 100_000
        self.node_whitener_ = self._whitener(self._nodes(graphs[::step]))
        return self

    def transform(self, graphs: Graphs) -> Views:
        """Return the view "moments" and, where edges have real values, "edges"."""
        views = self._views(self.whitener_(_moments(graphs, self.features_)), self.trust_)
        if self.edges_ and self.edge_whitener_:
            points = self.edge_whitener_(self.edges_(graphs))
            views["edges"] = View(points, Euclidean(), _EDGE_WEIGHT * self.weight)
        return views

    def refitter(self, graphs: Graphs) -> Refit:
        """Sum once, and learn only the whitening again."""
        # The scales of real values are learned too.
        if graphs.edge_features or not binary_columns(graphs.attributes).all():
            return super().refitter(graphs)
        # A label that the fitted rows lack has a column of zeros there, as the slot for unseen
        # labels has. So knowing every label changes no distance to those rows.
        moments = _moments(graphs, NodeFeatures().fit(graphs))

        def refit(rows: Rows) -> Encode:
            whitener = self._whitener(moments[rows])
            return lambda wanted: self._views(whitener(moments[wanted]), trust(len(rows)))

        return refit

    def node_scores(self, graphs: Graphs) -> NDArray[np.floating]:
        """Return (N,) the logarithm of each node's Mahalanobis distance from the training nodes."""
        return self.node_whitener_(self._nodes(graphs)).norm(dim=1).log1p().numpy()

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        whiteners = [vars(self.whitener_), vars(self.node_whitener_)]
        edges = self.edges_ and [vars(self.edges_), vars(self.edge_whitener_)]
        parts = {"features": self.features_.get_state(), "whiteners": whiteners, "edges": edges}
        return parts | {"trust": self.trust_}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.features_ = NodeFeatures().set_state(state["features"])
        self.whitener_, self.node_whitener_ = (Whitener(**fields) for fields in state["whiteners"])
        edges, self.trust_ = state["edges"], state["trust"]
        self.edges_ = EdgeMoments(**edges[0]) if edges else None
        self.edge_whitener_ = Whitener(**edges[1]) if edges else None
        return self

    def _nodes(self, graphs: Graphs) -> Tensor:
        return torch.from_numpy(np.hstack([graphs.structure, self.features_.transform(graphs)]))

    def _whitener(self, vectors: Tensor) -> Whitener:
        return Whitener.fit(vectors, self.ridge, floor=0.05)

    def _views(self, points: Tensor, share: float) -> Views:
        return {"moments": View(points, Euclidean(), share * self.weight)}


def _moments(graphs: Graphs, features: NodeFeatures) -> Tensor:
    parts = []
    for part in graphs.chunks():
        x = features.transform(part)
        attributes = x[:, x.shape[1] - part.attributes.shape[1] :]
        sums = np.hstack([part.pool(values) for values in (part.structure, x, attributes**2)])
        # The root gives counts of every size a like spread. Near 0 it would magnify rounding.
        roots = sums / np.sqrt(np.abs(sums) + 1e-4)
        parts.append(np.hstack([roots, np.log(part.sizes[:, None])]))
    return torch.from_numpy(np.concatenate(parts))
