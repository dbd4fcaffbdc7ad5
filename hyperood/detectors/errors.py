"""How wrong the user's own model will be on each new item."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data import Records
from hyperood.detectors.base import OnError, SavedEstimator, one_each
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.error_items import rows_of, training_items
from hyperood.detectors.graph import GraphDetector
from hyperood.detectors.items import ItemDetector
from hyperood.detectors.loading import restored
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.targets import as_values, check_targets, complete_rows
from hyperood.detectors.vectors import holds_vectors
from hyperood.scoring.error_clues import Clues, Values
from hyperood.scoring.error_scale import ErrorScale
from hyperood.scoring.views import count

MAX_CALIBRATION = 20_000
# An honest model seldom halves the error of the second opinion. A forest on its own rows does.
_SUSPICIOUS = 0.5
_BANDS = ("most familiar", "second", "third", "least familiar")


class ErrorModel(SavedEstimator):
    """Gives each prediction of your own model an expected absolute error and an interval.

    It learns from true values and out-of-fold predictions, and never sees the model. The clues are
    an item's score, how far the prediction is from its neighbours' values and from a kernel
    regression's, the errors nearby, the prediction itself and, if given, the model's own spread.

    `X` is whatever `GraphDetector` or `EmbeddingDetector` takes. Coverage is promised only for
    items that are drawn as the training set was.

    Args:
        detector: A graph or embedding detector, which is copied. By default, the one that suits X.
        refuse_in_sample: Refuse predictions that nearly equal the true values, or that have under
            half the error of a kernel regression.

    Attributes:
        detector_: The fitted detector, for scores and flags.
        columns_: The columns that gave `y`, `predicted` and `spread`, if `hyperood fit` read them.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> X = rng.uniform(0, 1, size=(600, 2))
        >>> y = X[:, 0] + rng.normal(size=600) * X[:, 1]  # the noise grows with the second column
        >>> errors = ErrorModel().fit(X, y, predicted=X[:, 0])
        >>> errors.predict([[0.5, 0.1], [0.5, 0.9]], [0.5, 0.5]).round(1)
        array([0.1, 0.8])
    """

    detector_: ItemDetector

    def __init__(
        self, detector: ItemDetector | None = None, *, refuse_in_sample: bool = True
    ) -> None:
        self.detector = detector
        self.refuse_in_sample = refuse_in_sample

    @usual_modes()
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        predicted: ArrayLike,
        spread: ArrayLike | None = None,
        *,
        groups: Any = None,
        **fitting: Any,
    ) -> Self:
        """Learn where the model errs. A row without a number is named in a warning, and left out.

        Args:
            X: The n training items.
            y: (n,) Their true values. Text such as ">10000" counts as missing.
            predicted: (n,) Predictions for them, each by a model that had not seen that item.
            spread: (n,) That model's own uncertainty, such as an ensemble's standard deviation.
            groups: As in the detector's `fit`.
            **fitting: Further options of the detector's `fit`, such as `on_error` or `ids`.

        Raises:
            ValueError: The predictions were made in sample, or fewer than 20 rows are complete.
        """
        from sklearn.base import clone

        default = EmbeddingDetector if holds_vectors(X) else GraphDetector
        detector: Any = default() if self.detector is None else clone(self.detector)
        data, size, readable = training_items(detector, X, fitting)
        values, complete = complete_rows(_named(y, predicted, spread), size)
        rows = np.flatnonzero(complete & readable)
        y, predicted, *spreads = (column[rows] for column in values)
        check_targets(y, predicted, self.refuse_in_sample)
        if groups is not None and not isinstance(groups, str):
            groups = one_each("groups", groups, size)[rows]
        if "ids" in fitting:
            fitting["ids"] = one_each("ids", fitting["ids"], size)[rows]
        data = rows_of(data, rows)
        scorer = detector.fit(data, groups=groups, **fitting).scorer_

        # Keys are hashes, so this order is as good as random, and owes nothing to the rows' own.
        keys = detector.keys(data)
        order = np.lexsort((*spreads, predicted, y, keys))
        places = {
            key: row
            for row, key in enumerate(scorer.reference_.keys[: len(scorer.bank_ids_)].tolist())
        }
        items = np.array([places.get(key, -1) for key in keys[order].tolist()])
        used = order[:MAX_CALIBRATION]
        views = detector.views(rows_of(data, used))
        self.clues_, clues, rival = Clues.fit(scorer, items, y[order], predicted[order], views)
        errors, scores = np.abs(y - predicted)[used], detector.decision_scores_[used]
        if self.refuse_in_sample and errors.mean() < _SUSPICIOUS * rival:
            raise ValueError(
                f"The predictions are off by {errors.mean():.2g} on average, and a kernel "
                f"regression by {rival:.2g}. So they seem made in sample, and the intervals would "
                "be too narrow. Give out-of-fold predictions, as from cross_val_predict. If the "
                "model really is this accurate, pass refuse_in_sample=False or "
                "--no-refuse-in-sample."
            )
        self.usual_spread_ = float(_checked(spreads[0]).mean()) if spreads else None
        table = self._table(clues, scores, spreads[0][used] if spreads else None)
        self.scale_ = ErrorScale.fit(table, errors, scores)
        self.detector_, self.columns_ = detector, dict[str, str]()
        return self

    def predict(
        self,
        X: Any,
        predicted: ArrayLike,
        spread: ArrayLike | None = None,
        *,
        on_error: OnError = "raise",
    ) -> Values:
        """Return (n,) expected absolute errors, in the units of y; NaN without a prediction.

        Args:
            X: The n new items.
            predicted: (n,) Your model's predictions for them.
            spread: (n,) Its own uncertainty, if `fit` had that.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
        """
        return self._judge(X, predicted, spread, on_error)[1]

    def interval(
        self,
        X: Any,
        predicted: ArrayLike,
        coverage: float = 0.9,
        *,
        spread: ArrayLike | None = None,
        on_error: OnError = "raise",
    ) -> Values:
        """Return (n, 2) bounds that hold the share `coverage` of true values, on average.

        Each is the prediction ± q times the expected error, where q is a conformal quantile of real
        over expected error in training. The other arguments are those of `predict`.
        """
        table = self.table(X, predicted, coverage, spread=spread, on_error=on_error)
        return np.c_[table["low"], table["high"]]

    def table(
        self,
        X: Any,
        predicted: ArrayLike,
        coverage: float = 0.9,
        *,
        spread: ArrayLike | None = None,
        on_error: OnError = "raise",
    ) -> dict[str, Values]:
        """Return the (n,) columns `score`, `expected_error`, `low` and `high`, in one pass.

        The arguments are those of `interval`.
        """
        scores, expected, centers = self._judge(X, predicted, spread, on_error)
        half = expected * self.scale_.multiples(scores, coverage)
        bounds = {"low": centers - half, "high": centers + half}
        return {"score": scores, "expected_error": expected, **bounds}

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        predicted: ArrayLike,
        coverage: float = 0.9,
        *,
        spread: ArrayLike | None = None,
        on_error: OnError = "raise",
    ) -> dict[str, NDArray]:
        """Compare with the true values of new items, in four bands from most to least familiar.

        `y` holds the (n,) true values. The other arguments are those of `interval`.

        Returns:
            Columns with an entry for each band and a last one for all: `band`, `items`, the mean
            real `error` and `expected_error`, the intervals' `coverage` and mean `width`, and the
            `flat_coverage` of intervals that all have one width. `plot_errors` draws it.
        """
        found = self.table(X, predicted, coverage, spread=spread, on_error=on_error)
        (y, predicted, *_), complete = complete_rows(
            _named(y, predicted, spread), len(found["score"])
        )
        rows = np.flatnonzero(complete & ~np.isnan(found["score"]))
        if len(rows) < len(_BANDS):
            raise ValueError(f"At least {len(_BANDS)} complete rows are needed, not {len(rows)}.")
        measures = {
            "error": np.abs(y - predicted),
            "expected_error": found["expected_error"],
            "coverage": (found["low"] <= y) & (y <= found["high"]),
            "width": found["high"] - found["low"],
            "flat_coverage": np.abs(y - predicted) <= self.scale_.flat(coverage),
        }
        bands = [*np.array_split(rows[found["score"][rows].argsort()], len(_BANDS)), rows]
        means = {k: np.array([v[band].mean() for band in bands]) for k, v in measures.items()}
        sizes = np.array([len(band) for band in bands])
        return {"band": np.array([*_BANDS, "all"], object), "items": sizes, **means}

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        return self.detector_.info() | {
            "errors learned from": len(self.scale_.errors),
            "mean error": float(f"{self.scale_.errors.mean():.3g}"),
            "takes a spread": self.usual_spread_ is not None,
        }

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "detector": self.detector_.contents(),
            "clues": vars(self.clues_),
            "scale": vars(self.scale_),
            "usual_spread": self.usual_spread_,
            "columns": self.columns_,
        }

    def _export_params(self, params: dict[str, Any]) -> dict[str, Any]:
        return params | {"detector": self.detector is not None}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], own: dict[str, Any]) -> Self:
        detector = restored(state["detector"], own, params.pop("device"))
        model = cls(detector if params.pop("detector") else None, **params)
        model.detector_, model.columns_ = detector, state["columns"]
        model.clues_, model.scale_ = Clues(**state["clues"]), ErrorScale(**state["scale"])
        model.usual_spread_ = state["usual_spread"]
        return model

    @usual_modes()
    def _judge(
        self, X: Any, predicted: ArrayLike, spread: ArrayLike | None, on_error: OnError
    ) -> tuple[Values, Values, Values]:
        """Return (n,) scores, expected errors and predictions."""
        self._require_fit()
        if (spread is None) != (self.usual_spread_ is None):
            was = "with a spread, so it needs one" if spread is None else "without a spread"
            raise ValueError(f"This model was fitted {was}.")
        detector, scorer = self.detector_, self.detector_.scorer_
        data, _, errors = detector._read(X, on_error)
        centers = as_values("the predictions", predicted, len(errors))
        spreads = None if spread is None else _checked(as_values("the spread", spread, len(errors)))
        scores, expected = np.full((2, len(errors)), np.nan)
        left = np.flatnonzero(errors == "")
        for part in detector._chunks(data) if len(left) else ():
            views = detector._views(part)
            rows, left = np.split(left, [count(views)])
            scores[rows] = (detector._adjuster(part) or np.asarray)(scorer.score(views)[0])
            clues = self.clues_(scorer, views, centers[rows])
            table = self._table(clues, scores[rows], None if spreads is None else spreads[rows])
            expected[rows] = self.scale_.expected(table)
        return scores, expected, centers

    def _table(self, clues: Values, scores: Values, spread: Values | None) -> Values:
        further = [scores] if spread is None else [scores, spread / (self.usual_spread_ or 1)]
        return np.column_stack([clues, *np.log(np.add(further, 0.1))])


@dataclass(frozen=True)
class Intervals:
    """Adds `expected_error`, `low` and `high` to the output of `score_file` or `write_report`.

    Attributes:
        model: The fitted `ErrorModel`, whose `detector_` does the scoring.
        prediction_column: The input's column of predictions.
        spread_column: Its column of spreads, if the model takes one.
        coverage: The share of true values that the intervals hold.
    """

    model: ErrorModel
    prediction_column: str
    spread_column: str | None = None
    coverage: float = 0.9

    @property
    def columns(self) -> list[str]:
        """The input's columns that are needed."""
        return [self.prediction_column, *filter(None, [self.spread_column])]

    @property
    def settings(self) -> list:
        """JSON values that differ if the intervals would."""
        return [self.columns, self.coverage, self.model.scale_.slopes.tolist()]

    def __call__(self, records: Records) -> dict[str, Values]:
        """Return the three (n,) columns for packed records."""
        predicted, *spreads = (records.columns[name] for name in self.columns)
        spread = spreads[0] if spreads else None
        table = self.model.table(
            records.items, predicted, self.coverage, spread=spread, on_error="keep"
        )
        return {name: values for name, values in table.items() if name != "score"}


def _named(y: ArrayLike, predicted: ArrayLike, spread: ArrayLike | None) -> dict[str, ArrayLike]:
    columns = {"the true value": y, "the prediction": predicted}
    return columns if spread is None else columns | {"the spread": spread}


def _checked(spread: Values) -> Values:
    if (spread < 0).any():
        raise ValueError(f"A spread cannot be negative, but one is {np.nanmin(spread):g}.")
    return spread
