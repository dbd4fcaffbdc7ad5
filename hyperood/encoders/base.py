"""The adapter between graphs and the geometric core."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from hyperood.data.graphs import Graphs
from hyperood.scoring.views import Views


class GraphEncoder(BaseEstimator, ABC):
    """Turns graphs into named views, each one point on a manifold for each graph.

    Only `transform` must be written. An encoder that learns also writes `fit`, `get_state` and
    `set_state`. As in scikit-learn, the constructor only stores its arguments. `check_encoder`
    tests the contract.
    """

    def fit(self, graphs: Graphs) -> Self:
        """Learn from the training graphs; calibration graphs are never among them."""
        return self

    @abstractmethod
    def transform(self, graphs: Graphs) -> Views:
        """Return the views. A graph's points never depend on chance, or on the other graphs."""

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, as nested dicts and lists of JSON values and tensors."""
        return {}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        return self

    def node_scores(self, graphs: Graphs) -> NDArray[np.floating] | None:
        """Optionally, (N,) values that say how much each node adds to its graph's novelty."""
        return None

    def edge_weights(self, graphs: Graphs) -> NDArray[np.floating] | None:
        """Optionally, (E,) values from 0 to 1 that say how much the encoder uses each edge."""
        return None
