"""The core detector, on vectors or on views. Every other detector scores through it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from hyperood.data.assembly import row_ids
from hyperood.detectors.base import ItemDetector, OnError, one_each
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.vectors import column_names, finite_rows
from hyperood.manifolds import Manifold, PoincareBall, describe, rebuild
from hyperood.scoring import Assessment, PoolLearner, Screening, Split, View, Views
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.bank import ViewBank, fused_scores, main_view
from hyperood.scoring.conformal import conformal_p_values
from hyperood.scoring.lift import Lift
from hyperood.scoring.pool import Smoother
from hyperood.scoring.screening import Roles, check_pool, discover
from hyperood.scoring.split import MAX_BANK, Share, split_rows
from hyperood.scoring.views import checked, concat, count, point_keys, select

_RAW = "vectors"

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
        manifold: Where raw vectors are lifted to. None is `PoincareBall(c=1.0)`.
        calibration: The share of distinct items that is held out for p-values; 0 gives none.
            "auto" is a tenth, but up to a quarter of a small set.
        max_bank: A larger bank of training points is reduced to a random sample of this size.
        learner: How `screen` learns. None is `PoolLearner()`.
        device: Where distances are computed.
        random_state: The seed of the split, the prototypes and the landmarks.

    Example:
        >>> vectors = np.random.default_rng(0).normal(size=(500, 8))
        >>> EmbeddingDetector().fit(vectors).predict(np.array([[0.0] * 8, [5.0] * 8]))
        array([0, 1])
    """

    def __init__(
        self,
        n_neighbors: int = 2,
        *,
        prototype_weight: float = 0.1,
        levels: Sequence[int] = (10, 5),
        manifold: Manifold | None = None,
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
        """Learn the familiar items.

        Args:
            X: The n training items.
            y: (n,) Class labels. Each class then has one prototype.
            groups: (n,) Items of one group are held out together, or not at all.
            held_out: Familiar items to calibrate on, instead of a share of X.
            ids: (n,) What `nearest` calls the items; by default their row numbers, from 1.
            columns: (d,) The names of the columns; by default a data frame's own. A later table
                with these names in another order is then put in this one.
            split: The rows of X for the bank and for calibration, instead of a random choice.
            keys: (n,) Equal for identical items; by default, items with equal points are.
            smooth: Maps the (n,) scores of X to those that are calibrated on.
        """
        if self.n_neighbors < 1 or not 0 <= self.prototype_weight <= 1:
            raise ValueError("n_neighbors must be at least 1, and prototype_weight from 0 to 1.")
        data = (
            checked(dict(X), self.device) if isinstance(X, Mapping) else finite_rows(X, "raise")[0]
        )
        size = count(data) if isinstance(data, dict) else len(data)
        names = row_ids(1, size) if ids is None else one_each("ids", ids, size).astype(str)
        classes = None if y is None else one_each("y", y, size)
        if classes is not None and classes.dtype.kind == "f" and (classes % 1 != 0).any():
            raise ValueError("y must hold class labels, but it has fractions or NaN; leave it out.")
        keys = point_keys(data) if keys is None else keys
        if split is None:
            split = split_rows(
                keys,
                self.calibration if held_out is None else 0,
                groups=groups,
                classes=classes,
                max_bank=self.max_bank,
                random_state=self.random_state,
            )
        self.lift_ = (
            None
            if isinstance(data, dict)
            else Lift.fit(data[split.bank], columns or column_names(X))
        )
        views = self._views(data)
        if classes is not None:
            classes = np.unique(classes[split.bank], return_inverse=True)[1]
        self.banks_ = {
            name: ViewBank.fit(
                view,
                classes,
                n_neighbors=self.n_neighbors,
                prototype_weight=self.prototype_weight,
                levels=self.levels,
                random_state=self.random_state,
            )
            for name, view in select(views, split.bank).items()
        }
        self.bank_ids_, self.bank_keys_ = names[split.bank].astype(object), keys[split.bank]
        self.n_items_ = size
        if held_out is None:
            self.held_out_ = select(views, split.calibration)
            self.held_out_keys_ = keys[split.calibration]
        else:
            given = self._read(held_out, "raise")[0]
            distinct, rows = np.unique(point_keys(given), return_index=True)
            fresh = ~np.isin(distinct, self.bank_keys_)
            self.held_out_ = select(self._views(given), rows[fresh])
            self.held_out_keys_ = distinct[fresh]
        if smooth is None:
            self.calibration_scores_ = fused_scores(self.banks_, self.held_out_)[0]
        elif held_out is None:
            self.calibration_scores_ = smooth(fused_scores(self.banks_, views)[0])[
                split.calibration
            ]
        else:
            raise ValueError(
                "smooth acts on the rows of X, so calibrate by split, not by held_out."
            )
        self.n_calibration_ = len(self.calibration_scores_)
        return self

    @usual_modes()
    def assess(
        self, X: Any, *, on_error: OnError = "raise", smooth: Smoother | None = None
    ) -> Assessment:
        """Return scores, p-values and nearest training items. `smooth` is as in `fit`."""
        data, errors = self._read(X, on_error)
        scores, closest = fused_scores(self.banks_, self._views(data))
        scores = smooth(scores) if smooth else scores
        return Assessment(
            scores=scores,
            p_values=conformal_p_values(scores, self.calibration_scores_),
            nearest=self.bank_ids_[closest],
        ).among(row_ids(1, len(errors)), errors)

    @usual_modes()
    def screen(
        self,
        pool: Any,
        fdr: float = 0.1,
        *,
        on_error: OnError = "raise",
        keys: NDArray[np.int64] | None = None,
    ) -> Screening:
        """Judge a pool together, so that on average at most `fdr` of the flags are false.

        It learns what sets the pool apart from the bank, and leans on each item's score alone
        where little does. Identical items count once, and share their result.

        Args:
            pool: The n items, at most 2,000,000.
            fdr: The false discovery rate.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
            keys: (n,) As in `fit`; give them here if they were given there.
        """
        data, errors = self._read(pool, on_error)
        check_pool(int((errors == "").sum()), fdr)
        keys = np.concatenate([self.held_out_keys_, point_keys(data) if keys is None else keys])
        # In the order of their keys, the items no longer show where they came from.
        keys, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        mixed = select(concat([self.held_out_, self._views(data)]), firsts)
        lone, closest = fused_scores(self.banks_, mixed)
        bank, known = {name: bank.view for name, bank in self.banks_.items()}, len(self.bank_ids_)
        scores = (self.learner or PoolLearner()).scores(
            concat([bank, mixed]),
            np.arange(known + len(lone)) < known,
            np.concatenate([np.zeros(known), lone]),
            self.random_state,
            twins=np.concatenate([np.zeros(known, bool), np.isin(keys, self.bank_keys_)]),
        )[known:]
        calibration, rows = np.split(places, [self.n_calibration_])
        found = discover(
            scores, self.bank_ids_[closest], Roles(calibration, np.unique(rows), rows), fdr
        )
        return found.among(row_ids(1, len(errors)), errors)

    @usual_modes()
    def screen_within(
        self, X: Any, split: Split, fdr: float = 0.1, smooth: Smoother | None = None
    ) -> Screening:
        """Screen the rows of X that `split`, as given to `fit`, leaves over.

        This is for items that depend on each other, such as nodes: `smooth` sees the scores of
        all n rows. Every row gets an entry, and those in `split` are never flagged.
        """
        data, errors = self._read(X, "raise")
        views, rows = self._views(data), np.arange(len(errors))
        pool = np.setdiff1d(rows, np.concatenate(split))
        check_pool(len(pool), fdr)
        lone, closest = fused_scores(self.banks_, views)
        scores = (self.learner or PoolLearner()).scores(
            views,
            np.isin(rows, split.bank),
            smooth(lone) if smooth else lone,
            self.random_state,
            smooth,
        )
        found = discover(scores, self.bank_ids_[closest], Roles(split.calibration, pool, rows), fdr)
        return found.among(row_ids(1, len(errors)), errors)

    def atlas(self) -> Atlas:
        """Return the bank and its prototypes in the main view, for pictures."""
        self._require_fit()
        return self.banks_[main_view(self.banks_)].atlas

    @usual_modes()
    def embed(self, X: Any) -> torch.Tensor:
        """Return the (n, d) points of X on the manifold of the `atlas`."""
        return self._views(self._read(X, "raise")[0])[main_view(self.banks_)].dense().cpu()

    @usual_modes()
    def neighbors(self, X: Any, k: int = 3) -> tuple[NDArray[np.floating], NDArray[np.int64]]:
        """Return (n, k) distances to the nearest bank items in the main view, and their rows."""
        views, name = self._views(self._read(X, "raise")[0]), main_view(self.banks_)
        found = self.banks_[name].index.query(views[name].points, min(k, len(self.bank_ids_)))
        return found[0].cpu().numpy(), found[1].cpu().numpy()

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        return {
            "detector": type(self).__name__,
            "input": f"vectors of width {len(self.lift_.mean)}" if self.lift_ else "views",
            "training items": self.n_items_,
            "bank": len(self.bank_ids_),
            **self._calibration_facts(),
            "views": ", ".join(self.banks_),
            "seed": self.random_state,
        }

    def _views(self, data: Data) -> Views:
        if isinstance(data, dict):
            return data
        assert self.lift_ is not None
        manifold = PoincareBall(c=1.0) if self.manifold is None else self.manifold
        return checked({_RAW: self.lift_(data, manifold)}, self.device)

    def _read(self, X: Any, on_error: OnError) -> tuple[Data, NDArray[np.object_]]:
        """Return the readable items, and every item's error."""
        self._require_fit()
        if self.lift_ and not isinstance(X, Mapping):
            vectors, errors = finite_rows(X, on_error)
            return self.lift_.aligned(vectors, column_names(X)), errors
        if not isinstance(X, Mapping) or X.keys() != self.banks_.keys():
            wanted = "an array of vectors" if self.lift_ else f"the views {list(self.banks_)}"
            raise ValueError(f"This detector was fitted on {wanted}; give it the same.")
        views = checked(dict(X), self.device)
        return views, np.full(count(views), "", object)

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "lift": self.lift_ and vars(self.lift_),
            "banks": {name: bank.get_state() for name, bank in self.banks_.items()},
            "bank_ids": self.bank_ids_,
            "bank_keys": self.bank_keys_,
            "n_items": self.n_items_,
            "held_out": {name: view.get_state() for name, view in self.held_out_.items()},
            "held_out_keys": self.held_out_keys_,
            "calibration_scores": self.calibration_scores_,
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.lift_ = state["lift"] and Lift(**state["lift"])
        self.banks_ = {n: ViewBank.from_state(s, self.device) for n, s in state["banks"].items()}
        self.bank_ids_, self.bank_keys_ = state["bank_ids"], state["bank_keys"]
        self.n_items_ = state["n_items"]
        held_out = {name: View.from_state(view) for name, view in state["held_out"].items()}
        self.held_out_, self.held_out_keys_ = checked(held_out, self.device), state["held_out_keys"]
        self.calibration_scores_ = state["calibration_scores"]
        self.n_calibration_ = len(self.calibration_scores_)
        return self

    def _export_params(self, params: dict[str, Any]) -> dict[str, Any]:
        manifold = None if self.manifold is None else describe(self.manifold)
        return params | {"manifold": manifold, "learner": self.learner and asdict(self.learner)}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], own: dict[str, Any]) -> Self:
        manifold = params["manifold"] and rebuild(params["manifold"])
        learner = params["learner"] and PoolLearner(**params["learner"])
        return super()._restore(params | {"manifold": manifold, "learner": learner}, state, own)
