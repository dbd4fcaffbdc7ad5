"""The detector of embeddings and tables, and of points that are already on manifolds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data import Records
from hyperood.data.assembly import row_ids
from hyperood.detectors.base import OnError, one_each
from hyperood.detectors.explanation import VectorExplanation
from hyperood.detectors.items import ItemDetector, Items, class_numbers
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.vectors import as_table, column_names, finite_rows, read_vectors, stacked
from hyperood.io import Embeddings
from hyperood.io.sources import PathLike
from hyperood.manifolds import Manifold, to_tangent
from hyperood.manifolds.names import as_manifold
from hyperood.scoring import Assessment, Plan, PoolLearner, Scorer, Screening, Split, Views
from hyperood.scoring.lift import Lift
from hyperood.scoring.measures import usual_measures
from hyperood.scoring.plan import MAX_BANK, Rows, Share
from hyperood.scoring.pool import Smoother
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import checked, concat, count, point_keys, select

Data = Views | NDArray[np.floating]


class EmbeddingDetector(ItemDetector):
    """Finds the embeddings that are unlike the training ones.

    `X` is an (n, d) array of raw vectors, or a dict of named `View`s whose points are already on
    manifolds. In each view, an item's score mixes its mean distance to the nearest training points
    with its distance to the nearest prototype. The views' scores are then fused.

    Args:
        n_neighbors: How many training neighbours count.
        prototype_weight: The prototype distance's share of the score, from 0 to 1.
        levels: The number of prototypes at each level, where there are no class labels.
        manifold: Where raw vectors are lifted to, as an object or a name. None is "poincare".
        calibration: "auto" calibrates on every item, in ten folds. A share, such as 0.1, is held
            out instead, and 0 gives no p-values.
        max_bank: A larger bank of training points is reduced to a sample of this size.
        learner: How `screen` learns. None is `PoolLearner()`.
        device: Where distances are computed.
        random_state: The seed of the prototypes and the landmarks.

    Example:
        >>> vectors = np.random.default_rng(0).normal(size=(500, 8))
        >>> EmbeddingDetector().fit(vectors).predict(np.array([[0.0] * 8, [5.0] * 8]))
        array([0, 1])
    """

    baseline_name = "vector norm"

    def __init__(
        self,
        n_neighbors: int = 2,
        *,
        prototype_weight: float = 0.1,
        levels: Sequence[int] = (10, 5),
        manifold: Manifold | str | None = None,
        calibration: Share = "auto",
        max_bank: int = MAX_BANK,
        learner: PoolLearner | None = None,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.prototype_weight = prototype_weight
        self.levels = levels
        self.manifold = manifold
        self.calibration = calibration
        self.max_bank = max_bank
        self.learner = learner
        self.device = device
        self.random_state = random_state

    @usual_modes()
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        held_out: Any = None,
        ids: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        split: Split | None = None,
        keys: NDArray[np.int64] | None = None,
        smooth: Smoother | None = None,
    ) -> Self:
        """Learn the familiar items. Identical items count once, and their order does not matter.

        Args:
            X: The n training items.
            y: (n,) Class labels. Each class then has one prototype.
            groups: (n,) Each item is calibrated as if its whole group were new.
            held_out: Familiar items to calibrate on, instead of the items of X.
            ids: (n,) What `nearest` calls the items; by default their row numbers, from 1.
            columns: (d,) The names of the columns; by default a data frame's own. A later table
                with these names in another order is then put in this one.
            split: The rows of X for the bank and for calibration, instead of folds.
            keys: (n,) Equal for identical items; by default, items with equal points are.
            smooth: With a `split`, maps the (n,) scores of X to those that are calibrated on.
        """
        if smooth and (split is None or held_out is not None):
            raise ValueError("smooth acts on the rows of X, so calibrate by split.")
        data = self._as_data(X)
        size, columns = _size(data), columns or column_names(X)
        names = None if ids is None else one_each("ids", ids, size)
        classes = class_numbers(y, np.ones(size, bool))
        keys = point_keys(data) if keys is None else keys
        if split is None:
            share = self.calibration if held_out is None else 0
            plan = Plan.of(keys, share, groups=groups, classes=classes, max_bank=self.max_bank)
        else:
            plan = Plan.of_split(split, keys)
        lift = None if isinstance(data, dict) else Lift.fit(data[plan.bank], columns)
        if held_out is not None:
            more = self._as_data(held_out)
            if isinstance(more, dict) != isinstance(data, dict):
                raise ValueError("held_out must be of the same kind as X.")
            more = lift.aligned(more, column_names(held_out)) if lift else more  # type: ignore[arg-type]
            data, plan = _joined(data, more), plan.with_held_out(point_keys(more))
        scorer = self._new_scorer().fit(
            self._encoder(lift, data),
            plan,
            refit=None if isinstance(data, dict) else partial(self._refit, data),
            classes=classes,
            ids=names,
        )
        if smooth and split is not None:
            scores = scorer.score(self._encoder(lift, data)(np.arange(size)))[0]
            scorer.calibrate(smooth(scores)[split.calibration])
        self.lift_, self.bank_ = lift, None if isinstance(data, dict) else data[plan.bank]
        self._adopt(scorer)
        return self

    @usual_modes()
    def assess(
        self, X: Any, *, on_error: OnError = "raise", smooth: Smoother | None = None
    ) -> Assessment:
        """Return scores, p-values, nearest training items and which are known. See `fit`."""
        data, ids, errors = self._read(X, on_error)
        return self.scorer_.assess(self._views(data), point_keys(data), smooth).among(ids, errors)

    @usual_modes()
    def screen(
        self,
        pool: Any,
        fdr: float = 0.1,
        *,
        on_error: OnError = "raise",
        keys: NDArray[np.int64] | None = None,
    ) -> Screening:
        """Judge a pool together, as `GraphDetector.screen` does. `keys` are as in `fit`."""
        return self._screen(self._read(pool, on_error), fdr, keys)

    @usual_modes()
    def screen_within(
        self, X: Any, split: Split, fdr: float = 0.1, smooth: Smoother | None = None
    ) -> Screening:
        """Screen the rows of X that `split` leaves over; see `Scorer.screen_within`."""
        data, ids, errors = self._read(X, "raise")
        return self.scorer_.screen_within(self._views(data), split, fdr, smooth).among(ids, errors)

    @usual_modes()
    def explain(self, item: Any, n_neighbors: int = 3) -> VectorExplanation:
        """Say in which columns one vector differs most from its nearest training vector."""
        vector = self._read(item if np.ndim(item) != 1 else [item], "raise").data
        if isinstance(vector, dict) or len(vector) != 1:
            raise ValueError("explain takes one raw vector.")
        verdict, atlas = self.assess(vector), self.atlas()
        (distances,), (rows,) = self.neighbors(vector, n_neighbors)
        own, near = (
            to_tangent(x, atlas.manifold) for x in (self.embed(vector), atlas.points[rows])
        )
        gaps, names = (own - near)[0].square().numpy(), self.lift_ and self.lift_.columns
        return VectorExplanation(
            float(verdict.scores[0]),
            float(verdict.p_values[0]),
            list(zip(self.bank_ids_[rows], distances.tolist(), strict=True)),
            [
                (names[k] if names else f"column {k + 1}", vector[0, k], gaps[k] / gaps.sum())
                for k in np.argsort(-gaps)[:5]
                if gaps[k] > 1e-12
            ],
        )

    def baseline(self, X: Any) -> NDArray[np.floating]:
        """Return the (n,) norms of raw vectors."""
        return np.linalg.norm(X, axis=1)

    def read(self, path: PathLike, chunk_size: int | None, **reading: Any) -> Iterator[Records]:
        """Read a file of vectors, whole."""
        return iter([self.records(read_vectors(path, **reading))])

    def records(self, X: Any) -> Records:
        """Return vectors as records, with named columns in the order of training."""
        table = X if isinstance(X, Embeddings) else as_table(X)
        values = self.lift_.aligned(table.values, table.names) if self.lift_ else table.values
        return Records(values, table.ids, table.rows, table.columns)

    def packer(self) -> Callable[[Records], Any]:
        """Return the function that gives the vectors of records as one array."""
        return stacked

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        lift = self.lift_ and vars(self.lift_)
        return {"lift": lift, "bank": self.bank_, "scorer": self.scorer_.get_state()}

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.lift_, self.bank_ = state["lift"] and Lift(**state["lift"]), state["bank"]
        self._adopt(self._new_scorer().set_state(state["scorer"]))
        return self

    def _export_params(self, params: dict[str, Any]) -> dict[str, Any]:
        return params | {"learner": self.learner and asdict(self.learner)}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], own: dict[str, Any]) -> Self:
        learner = params["learner"] and PoolLearner(**params["learner"])
        return super()._restore(params | {"learner": learner}, state, own)

    def _new_scorer(self) -> Scorer:
        return Scorer(
            self.n_neighbors,
            measures=usual_measures(self.prototype_weight),
            levels=self.levels,
            learner=self.learner,
            device=self.device,
            random_state=self.random_state,
        )

    def _as_data(self, X: Any) -> Data:
        if isinstance(X, Mapping):
            return checked(dict(X), self.device)
        return finite_rows(X, "raise")[0]

    def _encoder(self, lift: Lift | None, data: Data) -> Encode:
        if isinstance(data, dict):
            return partial(select, data)
        return lambda rows: self._lifted(lift, data[rows])

    def _refit(self, vectors: NDArray[np.floating], rows: Rows) -> Encode:
        return self._encoder(Lift.fit(vectors[rows]), vectors)

    def _pool_refitter(self, data: Data) -> Callable[[Rows], Refit] | None:
        if (bank := self.bank_) is None or isinstance(data, dict):
            return None
        return lambda rows: partial(self._refit, np.concatenate([bank, data[rows]]))

    def _lifted(self, lift: Lift | None, vectors: NDArray[np.floating]) -> Views:
        assert lift is not None
        return {"vectors": lift(vectors, as_manifold(self.manifold or "poincare"))}

    def _read(self, X: Any, on_error: OnError) -> Items:
        self._require_fit()
        if self.lift_ and not isinstance(X, Mapping):
            vectors, errors = finite_rows(X, on_error)
            vectors = self.lift_.aligned(vectors, column_names(X))
            return Items(vectors, row_ids(1, len(errors)), errors)
        if not isinstance(X, Mapping) or X.keys() != self.scorer_.banks_.keys():
            wanted = "an array of vectors" if self.lift_ else f"the views {[*self.scorer_.banks_]}"
            raise ValueError(f"This detector was fitted on {wanted}; give it the same.")
        views = checked({name: X[name] for name in self.scorer_.banks_}, self.device)
        return Items(views, row_ids(1, count(views)), np.full(count(views), "", object))

    def _input_name(self) -> str:
        return f"vectors of width {len(self.lift_.mean)}" if self.lift_ else "views"

    def _keys(self, data: Data) -> NDArray[np.int64]:
        return point_keys(data)

    def _views(self, data: Data) -> Views:
        return data if isinstance(data, dict) else self._lifted(self.lift_, data)

    def _views_of_rows(self, data: Data, rows: Rows) -> Views:
        return self._encoder(self.lift_, data)(rows)


def _size(data: Data) -> int:
    return count(data) if isinstance(data, dict) else len(data)


def _joined(first: Any, second: Any) -> Data:
    return concat([first, second]) if isinstance(first, dict) else np.concatenate([first, second])
