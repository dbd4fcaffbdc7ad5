"""The detector of embeddings and tables, and of points that are already on manifolds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
from geoopt import ManifoldTensor
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

from hyperood.data import Records
from hyperood.detectors.base import OnError, one_each
from hyperood.detectors.explanation import VectorExplanation
from hyperood.detectors.items import ItemDetector, Items
from hyperood.detectors.labels import class_numbers
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.vectors import (
    Data,
    VectorSchema,
    as_records,
    column_names,
    encoding,
    finite_rows,
    holds_views,
    joined,
    one_row,
    read_items,
    refitted,
    stacked,
    vector_keys,
    widest_gaps,
)
from hyperood.encoders.vectors import Points, Recipe, Scaling, VectorEncoder
from hyperood.encoders.vectors.recipe import Vectors
from hyperood.io.schema import VECTORS, Schema
from hyperood.manifolds import Manifold, to_tangent
from hyperood.manifolds.names import as_manifold, check_same, frozen
from hyperood.scoring import Assessment, Plan, PoolLearner, Scorer, Screening, Split, Views
from hyperood.scoring.measures import usual_measures
from hyperood.scoring.plan import MAX_BANK, Rows, Share
from hyperood.scoring.pool import Smoother
from hyperood.scoring.progress import Progress
from hyperood.scoring.scorer import Refit
from hyperood.scoring.views import checked, count, point_keys

_CHUNK = 8192


class EmbeddingDetector(ItemDetector):
    """Finds the embeddings, or the rows of a table, that are unlike the training ones.

    `X` is (n, d) raw vectors: an array, tensor, data frame or sparse matrix. The training data
    settles how they are scaled and whitened, and class labels add a trained head of prototypes.
    `X` may also be points that already lie on a manifold: a dict of named `View`s, a geoopt
    `ManifoldTensor`, or an array with `lift=False`.

    Args:
        n_neighbors: How many training neighbours count.
        scaling: "columns" gives each column a scale of its own, as a table needs. "shared" keeps
            their relative sizes, as an embedding needs. "auto" chooses from the training data.
        lift: False if the rows of X are already points of `manifold`.
        train: False keeps an untrained head, which stays where the class means put it.
        prototype_weight: The prototype distance's share, from 0 to 1, in the view "vectors" and in
            views of your own. The rest is the distance to the neighbours.
        levels: The number of prototypes at each level, where there are no class labels.
        manifold: Where the views lie, as an object or a name. None is "poincare".
        calibration: "auto" calibrates on every item, in ten folds. A share, such as 0.1, is held
            out instead, and 0 gives no p-values.
        max_bank: A larger bank of training points is reduced to a sample of this size.
        learner: How `screen` learns. None is `PoolLearner(anchor=1)`.
        device: Where distances are computed.
        random_state: The seed of the head, the prototypes and the landmarks.

    Attributes:
        encoder_: The fitted `VectorEncoder`, whose `head` is the `PrototypeHead` if there is one.

    Example:
        >>> vectors = np.random.default_rng(0).normal(size=(500, 8))
        >>> EmbeddingDetector().fit(vectors).predict(np.array([[0.0] * 8, [5.0] * 8]))
        array([0, 1])
    """

    baseline_name = "vector norm"
    encoder_: VectorEncoder | Points | None
    schema_: VectorSchema | None

    def __init__(
        self,
        n_neighbors: int = 2,
        *,
        scaling: Scaling = "auto",
        lift: bool = True,
        train: bool = True,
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
        self.scaling = scaling
        self.lift = lift
        self.train = train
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
            y: (n,) Class labels, which may be blank. Numeric targets are not used.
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
        data: Data
        if holds_views(X):
            data, schema = checked(dict(X), self.device), None
        else:
            data = finite_rows(X, "raise")[0]
            schema = VectorSchema.of(data, column_names(X) if columns is None else columns)
            data = schema.conform(data, None)
        size = count(data) if isinstance(data, dict) else data.shape[0]
        if size == 1:
            raise ValueError("Too few items to fit on: 1 sample.")
        names = None if ids is None else one_each("ids", ids, size)
        classes = class_numbers(y, np.ones(size, bool))
        keys = self._keys(data) if keys is None else keys
        if split is None:
            share = self.calibration if held_out is None else 0
            plan = Plan.of(keys, share, groups=groups, classes=classes, max_bank=self.max_bank)
        else:
            plan = Plan.of_split(split, keys)
        bank = None if isinstance(data, dict) else data[plan.bank]
        encoder = self._fit_encoder(X, bank, None if classes is None else classes[plan.bank])
        if held_out is not None:
            more = read_items(held_out, schema, data, "raise", self.device).data
            data, plan = joined(data, more), plan.with_held_out(self._keys(more))
        encode, refit = encoding(encoder, data), None
        if isinstance(encoder, VectorEncoder):
            refit = partial(refitted, encoder.recipe, data, classes)
        scorer = self._new_scorer().fit(encode, plan, refit=refit, classes=classes, ids=names)
        if smooth and split is not None:
            scorer.calibrate(smooth(scorer.score(encode(np.arange(size)))[0])[split.calibration])
        self.encoder_, self.schema_, self.bank_ = encoder, schema, bank if refit else None
        self.n_classes_ = 0 if classes is None else int(classes.max()) + 1
        self._adopt(scorer)
        return self

    @usual_modes()
    def assess(
        self, X: Any, *, on_error: OnError = "raise", smooth: Smoother | None = None
    ) -> Assessment:
        """Return scores, p-values, nearest training items and which are known, in one pass.

        Args:
            X: n vectors, points or views, as in `fit`.
            on_error: "keep" gives a vector with NaN the result NaN, where "raise" stops.
            smooth: Maps the (n,) scores to those that were calibrated on; see `fit`.
        """
        data, ids, errors = self._read(X, on_error)
        if smooth is None:
            return self._assess(data)[0].among(ids, errors)
        return self.scorer_.assess(self._views(data), self._keys(data), smooth).among(ids, errors)

    @usual_modes()
    def screen(
        self,
        pool: Any,
        fdr: float = 0.1,
        *,
        on_error: OnError = "raise",
        keys: NDArray[np.int64] | None = None,
        progress: Progress | None = None,
    ) -> Screening:
        """Judge a pool together, so that on average at most `fdr` of the flags are false.

        It finds broad shifts, and names small crowds of alike items as `families`. `pool` holds at
        most 2,000,000 items; `on_error` is as in `assess`, and `keys` as in `fit`.
        `progress` is called with the steps done and the steps in all.
        """
        return self._screen(self._read(pool, on_error), fdr, keys, progress)

    @usual_modes()
    def screen_within(
        self, X: Any, split: Split, fdr: float = 0.1, smooth: Smoother | None = None
    ) -> Screening:
        """Screen the rows of X that `split` leaves over; see `Scorer.screen_within`."""
        data, ids, errors = self._read(X, "raise")
        return self.scorer_.screen_within(self._views(data), split, fdr, smooth).among(ids, errors)

    @usual_modes()
    def explain(self, item: Any, n_neighbors: int = 3) -> VectorExplanation:
        """Say in which columns one vector differs most from its nearest training vector.

        Args:
            item: (d,) A raw vector, or a data frame's row.
            n_neighbors: How many of the nearest training vectors to name.
        """
        vector = self._read(one_row(item), "raise").data
        if isinstance(vector, dict) or vector.shape[0] != 1:
            raise ValueError("explain takes one raw vector.")
        verdict = self.assess(vector)
        (distances,), (rows,) = self.neighbors(vector, n_neighbors)
        return VectorExplanation(
            float(verdict.scores[0]),
            float(verdict.p_values[0]),
            list(zip(self.bank_ids_[rows], distances.tolist(), strict=True)),
            self.differences(vector, rows[:1])[0],
        )

    @usual_modes()
    def differences(self, X: Any, rows: Rows) -> list[list[tuple[str, float, float]]]:
        """Return `explain`'s `differences` of n raw vectors from the (n,) `rows` of the bank."""
        vectors, names = self._read(X, "raise").data, self.schema_.columns if self.schema_ else None
        pairs: Iterable[tuple[NDArray, NDArray]]
        if isinstance(self.encoder_, VectorEncoder) and self.bank_ is not None:
            gaps_of, bank = self.encoder_.gaps, self.bank_
            pairs = (gaps_of(vectors[[item]], bank[[row]]) for item, row in enumerate(rows))
        else:
            atlas = self.atlas()
            steps = to_tangent(self.embed(vectors), atlas.manifold)
            steps = steps - to_tangent(atlas.points[rows], atlas.manifold)
            pairs = ((np.arange(len(gaps)), gaps) for gaps in steps.square().numpy())
        return [widest_gaps(vectors, item, names, *pair) for item, pair in enumerate(pairs)]

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        facts = super().info()
        if isinstance(self.encoder_, VectorEncoder):
            facts["scaling"] = "columns" if self.encoder_.recipe.by_column else "shared"
        return facts | ({"classes": self.n_classes_} if self.n_classes_ else {})

    def baseline(self, X: Any) -> NDArray[np.floating]:
        """Return the (n,) norms of raw vectors."""
        return np.sqrt(csr_array(X).power(2).sum(1)) if issparse(X) else np.linalg.norm(X, axis=1)

    def _plain_schema(self) -> Schema:
        if self.schema_ is None:
            raise ValueError("This takes raw vectors, and a model that was fitted on raw vectors.")
        names = self.schema_.columns or []
        distinct = all(names) and len(set(names)) == len(names)
        return Schema(VECTORS, tuple(names) if distinct else ())

    def records(self, X: Any) -> Records:
        """Return vectors as records, with named columns in the order of training."""
        return as_records(X, self.schema_)

    def packer(self) -> Callable[[Records], Any]:
        """Return the function that gives the vectors of records as one array."""
        return stacked

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "encoder": self.encoder_ and self.encoder_.get_state(),
            "schema": self.schema_ and vars(self.schema_),
            "bank": self.bank_,
            "n_classes": self.n_classes_,
            "scorer": self.scorer_.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        saved = state["encoder"]
        self.encoder_ = saved and (VectorEncoder if "recipe" in saved else Points).from_state(saved)
        self.schema_ = state["schema"] and VectorSchema(**state["schema"])
        self.bank_, self.n_classes_ = state["bank"], state["n_classes"]
        self._adopt(self._new_scorer().set_state(state["scorer"]))
        return self

    @property
    def n_features_in_(self) -> int:
        """The width of the training vectors."""
        if self.schema_ is None:
            raise AttributeError("A detector of views has no n_features_in_.")
        return self.schema_.width

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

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
            learner=self.learner or PoolLearner(anchor=1),
            device=self.device,
            random_state=self.random_state,
        )

    def _fit_encoder(
        self, X: Any, bank: Vectors | None, classes: NDArray[np.int64] | None
    ) -> VectorEncoder | Points | None:
        if bank is None:
            return None
        if isinstance(X, ManifoldTensor):
            return Points(frozen(X.manifold))
        if self.manifold is None and not self.lift:
            raise ValueError("With lift=False, say which manifold the points lie on.")
        manifold = frozen(as_manifold(self.manifold or "poincare"))
        if not self.lift:
            return Points(manifold)
        recipe = Recipe.choose(bank, classes, manifold, self.scaling, self.train, self.random_state)
        return VectorEncoder.fit(bank, classes, recipe)

    def _pool_refitter(self, data: Any) -> Callable[[Rows], Refit] | None:
        if self.bank_ is None or not isinstance(self.encoder_, VectorEncoder):
            return None
        blind = Recipe(self.encoder_.recipe.by_column, self.encoder_.recipe.manifold)
        return lambda rows: partial(refitted, blind, joined(self.bank_, data[rows]), None)

    def _read(self, X: Any, on_error: OnError) -> Items:
        self._require_fit()
        items = read_items(X, self.schema_, self.scorer_.banks_, on_error, self.device)
        if isinstance(items.data, dict):
            for name, bank in self.scorer_.banks_.items():
                check_same(items.data[name].manifold, bank.view.manifold)
        elif isinstance(X, ManifoldTensor) and isinstance(self.encoder_, Points):
            check_same(X.manifold, self.encoder_.manifold)
        return items

    def _input_name(self) -> str:
        kind = "points" if isinstance(self.encoder_, Points) else "vectors"
        return f"{kind} of width {self.schema_.width}" if self.schema_ else "views"

    def _chunks(self, data: Data) -> Iterable[Data]:
        if isinstance(data, dict):
            return [data]
        return (data[start : start + _CHUNK] for start in range(0, max(data.shape[0], 1), _CHUNK))

    def _keys(self, data: Data) -> NDArray[np.int64]:
        return point_keys(data) if isinstance(data, dict) else vector_keys(data)

    def _views(self, data: Any) -> Views:
        return data if self.encoder_ is None else self.encoder_(data)

    def _views_of_rows(self, data: Data, rows: Rows) -> Views:
        return encoding(self.encoder_, data)(rows)
