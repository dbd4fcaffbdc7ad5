"""The adapter between graphs and the geometric core."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hyperood.data.graphs import Graphs
from hyperood.estimator import BaseEstimator
from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import Views, checked, concat

# Graphs are encoded this many nodes at a time, which bounds memory.
CHUNK = 32_768

_FEWEST_TRUSTED = 200


def trust(count: int) -> float:
    """Return from 0 to 1 how far so many training graphs show their own spread: (n / 200)³."""
    return min(count / _FEWEST_TRUSTED, 1.0) ** 3


class GraphEncoder(BaseEstimator, ABC):
    """Turns graphs into named views, each one point on a manifold for each graph.

    Only `transform` must be written. An encoder that learns also writes `fit`, `get_state` and
    `set_state`. As in scikit-learn, the constructor only stores its arguments. `check_encoder`
    tests the contract.

    Attributes:
        refits: Whether `fit` is cheap enough to run again for each of ten folds, and for `screen`.
            If not, a share of the graphs is held out to calibrate on.
        reads_originals: Whether it needs `graphs.originals`, the PyG graphs as they were given.
    """

    refits: ClassVar[bool] = True
    reads_originals: bool = False

    def fit(self, graphs: Graphs) -> Self:
        """Learn from the training graphs; a graph that it calibrates on is never among them."""
        return self

    def fit_with_progress(self, graphs: Graphs, progress: Callable[[int, int], object]) -> Self:
        """As `fit`. An encoder that trains for long calls `progress(done, total)` as it goes."""
        return self.fit(graphs)

    def refitter(self, graphs: Graphs) -> Refit:
        """Return the function that fits a copy on some rows of `graphs`, to encode any of them.

        Override it to do only once the work that does not depend on `fit`.
        """

        def refit(rows: Rows) -> Encode:
            fitted = deepcopy(self)
            fitted.fit(graphs[rows])
            return lambda wanted: fitted.transform_in_chunks(graphs[wanted])

        return refit

    @abstractmethod
    def transform(self, graphs: Graphs) -> Views:
        """Return the views. A graph's points never depend on chance, or on the other graphs."""

    def transform_in_chunks(self, graphs: Graphs) -> Views:
        """Return the checked views of any number of graphs, in bounded working memory."""
        return concat([checked(self.transform(part)) for part in graphs.chunks(CHUNK)])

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
