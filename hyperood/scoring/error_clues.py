"""What the training items say about how wrong a prediction will be.

The clues of a training row are those that it would have if it were new: its own value is in
neither its neighbours nor the kernel regression. So what is learned from them carries over.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyperood.scoring.plan import Rows
from hyperood.scoring.scorer import Scorer
from hyperood.scoring.views import Views, count, select

Values = NDArray[np.float64]

MAX_LANDMARKS = 2_500
_NEIGHBORS = 20
_BANDWIDTH = 1.3
_RIDGES = np.geomspace(0.01, 100, 13)
_CHUNK = 1024


@dataclass(frozen=True, eq=False)
class Clues:
    """A kernel regression over m landmarks, and the true values of the b items of the bank.

    Attributes:
        landmarks: (m,) Rows of the bank.
        widths: The median distance between landmarks, in each view.
        means: (2,) The mean true value and absolute error.
        weights: (m, 2) The regression's dual weights for the same two.
        sums: (b,) The sum of each item's true values.
        counts: (b,) How many it has.
        reach: The distance over which a neighbour's weight falls by a factor e.
    """

    landmarks: Rows
    widths: dict[str, float]
    means: Values
    weights: Values
    sums: NDArray
    counts: NDArray
    reach: float

    @classmethod
    def fit(
        cls, scorer: Scorer, items: Rows, y: Values, predicted: Values, views: Views
    ) -> tuple["Clues", Values, float]:
        """Learn from n rows in no meaningful order.

        Args:
            scorer: Fitted on the same rows.
            items: (n,) Each one's row in the bank, or -1.
            y: (n,) True values.
            predicted: (n,) Out-of-fold predictions.
            views: Those of the first rows, whose clues are wanted.

        Returns:
            The fitted clues, those of the first rows, and the regression's own mean error on them.
        """
        size, banked = count(views), np.flatnonzero(items >= 0)
        chosen, targets = banked[:MAX_LANDMARKS], np.c_[y, abs(y - predicted)]
        own = {name: bank.view[items[chosen]] for name, bank in scorer.banks_.items()}
        widths = {}
        for name, view in select(own, slice(500)).items():
            distances = view.distances_to()(view.points).cpu().numpy()
            widths[name] = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        bank_size = len(scorer.bank_ids_)
        sums, counts = (np.bincount(items[banked], v, bank_size) for v in (y[banked], None))
        reach = max(0.15 * scorer.usual_distance(), 1e-12)
        clues = cls(items[chosen], widths, targets.mean(0), np.empty(0), sums, counts, reach)
        weights, left_out = _kernel_ridge(clues._kernel(scorer, own), targets[chosen] - clues.means)
        clues = replace(clues, weights=weights)
        opinions = clues._opinions(scorer, views)
        opinions[chosen[chosen < size]] = clues.means + left_out[chosen < size]
        y, predicted = y[:size], predicted[:size]
        scatter = clues._scatter(scorer, views, predicted, items[:size], y)
        rival = float(abs(opinions[:, 0] - y).mean())
        return clues, clues._table(opinions, scatter, predicted), rival

    def __call__(self, scorer: Scorer, views: Views, predicted: Values) -> Values:
        """Return (n, 4) clues for new items and their (n,) predictions."""
        nobody = np.full(len(predicted), -1)
        scatter = self._scatter(scorer, views, predicted, nobody, np.zeros(len(predicted)))
        return self._table(self._opinions(scorer, views), scatter, predicted)

    def _table(self, opinions: Values, scatter: Values, predicted: Values) -> Values:
        (value, error), usual = opinions.T, self.means[1]
        return np.column_stack(
            [
                np.log(np.hypot(value - predicted, 0.8 * usual)),
                np.log(scatter + 0.2 * usual),
                np.log(error.clip(0) + 0.2 * usual),
                predicted,
            ]
        )

    def _kernel(self, scorer: Scorer, views: Views) -> Values:
        """Return (n, m) exp(-mean of the views' squared distances), each in its own width."""
        exponent, total = 0.0, sum(bank.view.weight for bank in scorer.banks_.values())
        for name, bank in scorer.banks_.items():
            distances = bank.view[self.landmarks].distances_to()(views[name].points)
            squares = np.square(distances.cpu().numpy() / np.float64(self.widths[name]))
            exponent = exponent + bank.view.weight / total * squares
        return np.exp(-_BANDWIDTH * exponent)

    def _opinions(self, scorer: Scorer, views: Views) -> Values:
        starts = range(0, count(views), _CHUNK)
        parts = (self._kernel(scorer, select(views, slice(at, at + _CHUNK))) for at in starts)
        return self.means + np.concatenate([part @ self.weights for part in parts])

    def _scatter(
        self, scorer: Scorer, views: Views, predicted: Values, items: Rows, y: Values
    ) -> Values:
        """How far the neighbours' values lie from the prediction, without a row's own `y`."""
        distances, rows = scorer.neighbors(views, _NEIGHBORS)
        own = rows == items[:, None]
        counts = self.counts[rows] - own
        values = (self.sums[rows] - own * y[:, None]) / counts.clip(1)
        distances = np.where(counts > 0, distances, np.inf)
        weights = np.exp((distances.min(1, keepdims=True) - distances) / self.reach)
        return np.sqrt(np.average((values - predicted[:, None]) ** 2, 1, weights))


def _kernel_ridge(kernel: Values, targets: Values) -> tuple[Values, Values]:
    """Return dual weights and leave-one-out predictions, each column at its own best ridge."""
    spectrum, vectors = np.linalg.eigh((kernel + kernel.T) / 2)
    # A Gaussian of hyperbolic distances need not be positive definite.
    ridges = _RIDGES - 2 * min(spectrum[0], 0)
    inverses = 1 / (spectrum[:, None] + ridges)
    weights = np.stack([vectors @ (inverses * column[:, None]) for column in targets.T @ vectors])
    residuals = weights / (vectors**2 @ inverses)
    best = np.arange(targets.shape[1]), slice(None), (residuals**2).mean(1).argmin(1)
    return weights[best].T, targets - residuals[best].T
