"""The one engine behind every detector: from views to scores, p-values and flags."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from hyperood.estimator import check_is_fitted
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.bank import Scale, ViewBank
from hyperood.scoring.conformal import alarms, as_scores, conformal_p_values, discoveries
from hyperood.scoring.measures import Measures, Surroundings, checked_measures, usual_measures
from hyperood.scoring.plan import NO_FOLD, Plan, Rows, Split
from hyperood.scoring.pool import PoolLearner, Scores, Smoother
from hyperood.scoring.progress import Progress, stage
from hyperood.scoring.reference import Reference
from hyperood.scoring.results import Assessment, Screening
from hyperood.scoring.screening import screen_pool, screen_rows
from hyperood.scoring.views import (
    View,
    Views,
    checked,
    concat,
    in_chunks,
    main_view,
    point_keys,
    select,
)

# From some of the rows to their views; and from rows to that function, of encoders fitted on them.
Encode: TypeAlias = Callable[[Rows], Views]
Refit: TypeAlias = Callable[[Rows], Encode]

_CHUNK = 16_384
_ARRAYS = ("bank_ids", "known_keys", "calibration_scores", "decision_scores")


class Scorer:
    """Scores items by their views, against a bank of training items, and calibrates the scores.

    In each view, the measures are standardised by those of the training items, each scored as if
    it were new, and mixed into z. The score is the weighted mean of softplus(z) over the views. A
    view that finds an item ordinary then says little, and cannot outvote one that finds it strange.

    Args:
        n_neighbors: How many training neighbours count.
        measures: Each measure with its share: "neighbors", "prototype", or a function from
            `Surroundings` to (n,) values. None is the neighbours and, in a dense view with classes,
            a tenth of the prototype. A view's own `measures` come before these.
        levels: The number of prototypes at each level, where there are no class labels.
        learner: How `screen` learns. None is `PoolLearner()`.
        device: Where dense distances are computed.
        random_state: The seed of the prototypes and the landmarks.

    Attributes:
        banks_: The training points of each view.
        bank_ids_: The ids of the bank's items.
        decision_scores_: (n,) The score of each training row, from a model that has not seen it.
        calibration_scores_: The scores that p-values compare with, ascending.

    Example:
        >>> scorer = Scorer().calibrate(np.arange(99.0))  # scores of your own, of familiar items
        >>> scorer.p_values([49.5, 500.0])
        array([0.5 , 0.01])
    """

    bank_ids_: NDArray[np.object_]
    known_keys_: NDArray[np.int64]
    decision_scores_: Scores
    calibration_scores_: Scores

    def __init__(
        self,
        n_neighbors: int = 2,
        *,
        measures: Measures | None = None,
        levels: Sequence[int] = (10, 5),
        learner: PoolLearner | None = None,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.measures = measures
        self.levels = levels
        self.learner = learner
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        views: Views | Encode,
        plan: Plan | None = None,
        *,
        refit: Refit | None = None,
        classes: NDArray[np.int64] | None = None,
        ids: NDArray | None = None,
        adjust: Smoother | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fill the bank, and calibrate each fold on a model of the other folds.

        Args:
            views: The n training rows; or a function from some of the rows to their views.
            plan: The bank and the folds. By default, ten folds of the distinct points.
            refit: If the views come from encoders that learned from `plan.bank`: takes other rows,
                fits such encoders on those alone, and returns their function from rows to views.
            classes: (n,) Class numbers. Each class then has one prototype.
            ids: (n,) What `nearest` calls the rows; by default their numbers, from 1.
            adjust: Maps the scores of `plan.rows` to those to calibrate on. It may call `score`.
            progress: Called with the items calibrated, and their number in all.
        """
        if self.n_neighbors < 1 or not len(self.levels):
            raise ValueError("n_neighbors must be at least 1, and levels must hold a count.")
        if plan is None:
            if callable(views):
                raise ValueError("Views that come from a function need a plan.")
            plan = Plan.of(point_keys(checked(views)), classes=classes)
        encode = views if callable(views) else partial(select, checked(views, self.device))
        self.banks_ = self._banks(encode, plan.bank, classes, final=True)
        measured = self._measure_as_new(plan, encode, refit, classes, progress)
        self.scales_ = {name: Scale.of(values[plan.in_bank]) for name, values in measured.items()}
        scores = self._fuse(measured)
        names = plan.bank + 1 if ids is None else ids[plan.bank]
        self.bank_ids_, self.known_keys_ = names.astype(str).astype(object), np.sort(plan.keys)
        scores = adjust(scores) if adjust else scores
        self.decision_scores_ = np.append(scores, np.nan)[plan.items]
        self.reference_ = Reference.of(plan, scores, lambda rows: self._checked(encode(rows)))
        return self.calibrate(scores[plan.folds != NO_FOLD])

    def calibrate(self, scores: ArrayLike) -> Self:
        """Compare from now on with these (n,) scores of familiar items, higher for unfamiliar.

        They may be any scores, such as an energy or one less a softmax, and need no `fit`. Whatever
        gave them must not have learned from those items.
        """
        self.calibration_scores_ = np.sort(as_scores(scores))
        return self

    def p_values(self, scores: ArrayLike) -> Scores:
        """Return (n,) conformal p-values: about the share of familiar items that score as high."""
        check_is_fitted(self)
        return conformal_p_values(as_scores(scores), self.calibration_scores_)

    def flag(self, scores: ArrayLike, alpha: float = 0.05) -> NDArray[np.bool_]:
        """Flag (n,) scores, each alone, so that at most `alpha` of familiar items get a flag."""
        return alarms(self.p_values(scores), alpha, len(self.calibration_scores_))

    def discover(self, scores: ArrayLike, fdr: float = 0.1) -> NDArray[np.bool_]:
        """Flag the (n,) scores of a pool, so that at most `fdr` of the flags are false."""
        return discoveries(self.p_values(scores), fdr, len(self.calibration_scores_))

    def score(self, views: Views) -> tuple[Scores, NDArray[np.object_]]:
        """Return (n,) scores, and the id of each item's nearest bank item in the main view."""
        scores, rows = self._score(views)
        return scores, self.bank_ids_[rows]

    def _score(self, views: Views) -> tuple[Scores, Rows]:
        views = self._checked(views)
        around = {name: Surroundings(views[name], bank) for name, bank in self.banks_.items()}
        measured = {name: bank.measure(around[name]) for name, bank in self.banks_.items()}
        rows = around[self.main_view].nearest[1][:, 0].cpu().numpy()
        return self._fuse(measured), rows

    def assess(
        self, views: Views, keys: NDArray[np.int64] | None = None, smooth: Smoother | None = None
    ) -> Assessment:
        """Judge each item alone. One that is identical to a training item has a p-value of 1.

        Args:
            views: The n items.
            keys: (n,) Of the kind that the plan had; by default, those of the points.
            smooth: Maps the (n,) scores to those that were calibrated on.
        """
        scores, rows = self._score(views)
        scores = smooth(scores) if smooth else scores
        keys = point_keys(self._checked(views)) if keys is None else keys
        places = np.searchsorted(self.known_keys_, keys)
        known = self.known_keys_.take(places, mode="clip") == keys
        p_values = conformal_p_values(scores, self.calibration_scores_)
        p_values[known & ~np.isnan(p_values)] = 1
        return Assessment(
            scores=scores,
            p_values=p_values,
            nearest=self.bank_ids_[rows],
            known=known,
            nearest_rows=rows,
        )

    def screen(
        self, views: Views, fdr: float = 0.1, keys: NDArray[np.int64] | None = None
    ) -> Screening:
        """Judge a pool together, so that on average at most `fdr` of the flags are false.

        Args:
            views: The n items.
            fdr: The false discovery rate.
            keys: (n,) As in `assess`.
        """
        views = self._checked(views)
        keys = point_keys(views) if keys is None else keys
        return self.screen_assessed(self.assess(views, keys), keys, fdr, partial(select, views))

    def screen_assessed(
        self,
        alone: Assessment,
        keys: NDArray[np.int64],
        fdr: float,
        encode: Encode,
        refitter: Callable[[Rows], Refit] | None = None,
        progress: Progress | None = None,
    ) -> Screening:
        """As `screen`, for a pool whose views come from encoders.

        Args:
            alone: What `assess` says of the n items.
            keys: (n,) Their keys.
            fdr: The false discovery rate.
            encode: From rows of the pool to their views.
            refitter: From rows of the pool to a `refit`, as in `fit`, of the bank followed by those
                rows. Encoders are then fitted on both sides, so that they favour neither.
            progress: Called with the steps done and the steps in all.
        """

        def joint_views(rows: Rows, sample: Rows) -> Views:
            if refitter is None or self.reference_.held_out:
                bank = {name: bank.view for name, bank in self.banks_.items()}
                parts = [bank, self.reference_.held_out, self._checked(encode(rows))]
                return concat([part for part in parts if part])
            size = len(self.bank_ids_) + len(rows)
            return checked(
                in_chunks(refitter(rows)(sample), size, stage(progress, "encode")), self.device
            )

        learner = self.learner or PoolLearner()
        return screen_pool(
            alone, keys, fdr, self.reference_, joint_views, learner, self.random_state, progress
        )

    def screen_within(
        self, views: Views, split: Split, fdr: float = 0.1, smooth: Smoother | None = None
    ) -> Screening:
        """Screen the rows that `split`, as the plan had it, leaves over.

        This is for items that depend on each other, such as nodes: `smooth` sees the scores of
        all n rows. Every row gets an entry, and those in `split` are never flagged.
        """
        scores, nearest = self.score(views)
        in_bank = np.isin(np.arange(len(scores)), split.bank)
        alone = smooth(scores) if smooth else scores
        return screen_rows(self.learn(views, in_bank, alone, smooth), nearest, split, fdr)

    def learn(
        self, views: Views, known: NDArray[np.bool_], alone: Scores, smooth: Smoother | None = None
    ) -> Scores:
        """Return (n,) scores that add to those `alone` what sets the others apart from `known`."""
        learner = self.learner or PoolLearner()
        return learner.scores(self._checked(views), known, alone, self.random_state, smooth)

    @property
    def main_view(self) -> str:
        """The name of the weightiest view, in which neighbours are named and pictures drawn."""
        return main_view({name: bank.view for name, bank in self.banks_.items()})

    def atlas(self) -> Atlas:
        """Return the bank and its prototypes in the main view, for pictures."""
        return self.banks_[self.main_view].atlas

    def neighbors(self, views: Views, k: int = 3) -> tuple[NDArray[np.floating], Rows]:
        """Return (n, k) distances to the nearest bank items in the main view, and their rows."""
        points, bank = self._checked(views)[self.main_view].points, self.banks_[self.main_view]
        distances, rows = bank.index.query(points, min(k, len(self.bank_ids_)))
        return distances.cpu().numpy(), rows.cpu().numpy()

    def prepare(self) -> None:
        """Build the indexes now, which the first score would build otherwise."""
        self._score({name: bank.view[:1] for name, bank in self.banks_.items()})

    def usual_distance(self) -> float:
        """Return the median distance from a bank item to its nearest other, in the main view."""
        sample = {name: bank.view[:200] for name, bank in self.banks_.items()}
        return float(np.median(self.neighbors(sample, 2)[0][:, 1]))

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, as JSON values and arrays."""
        return {name: getattr(self, f"{name}_") for name in _ARRAYS} | {
            "banks": {name: bank.get_state() for name, bank in self.banks_.items()},
            "scales": {name: tuple(scale) for name, scale in self.scales_.items()},
            "reference": self.reference_.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        vars(self).update({f"{name}_": state[name] for name in _ARRAYS})
        self.banks_ = {n: ViewBank.from_state(s, self.device) for n, s in state["banks"].items()}
        self.scales_ = {name: Scale(*scale) for name, scale in state["scales"].items()}
        self.reference_ = Reference.from_state(state["reference"], self.device)
        return self

    def _banks(
        self, encode: Encode, rows: Rows, classes: NDArray | None, final: bool = False
    ) -> dict[str, ViewBank]:
        banks, views = {}, checked(encode(rows), self.device)
        for name, view in views.items():
            measures = (
                self._measures_of(view, classes is not None)
                if final
                else self.banks_[name].measures
            )
            measured = (
                self.levels[:1] if "prototype" in measures or any(map(callable, measures)) else ()
            )
            banks[name] = ViewBank.fit(
                view,
                None if classes is None else classes[rows],
                n_neighbors=self.n_neighbors,
                measures=measures,
                levels=self.levels if final else measured,
                random_state=self.random_state,
                exact=name == main_view(views),
            )
        return banks

    def _measures_of(self, view: View, labelled: bool) -> Measures:
        # Without classes, prototypes come from k-means, and would make flags depend on its seed.
        measures = dict(view.measures or self.measures or usual_measures(0.1 * labelled))
        if issparse(view.points) and "prototype" in measures:  # its prototypes are only approximate
            measures["neighbors"] = measures.get("neighbors", 0) + measures.pop("prototype")
        return checked_measures(measures)

    def _measure_as_new(
        self,
        plan: Plan,
        encode: Encode,
        refit: Refit | None,
        classes: NDArray | None,
        progress: Progress | None,
    ) -> dict[str, NDArray[np.float64]]:
        """Measure each item against the other folds or, if it has no fold, the other items."""
        size, done = len(plan.rows), 0
        measured = {name: np.empty((size, len(b.measures))) for name, b in self.banks_.items()}

        def fill(items: NDArray[np.bool_], banks: dict, encode: Encode, own: bool = False) -> None:
            nonlocal done
            chosen = np.flatnonzero(items)
            for start in range(0, len(chosen), _CHUNK):
                part = chosen[start : start + _CHUNK]
                for name, view in self._checked(encode(plan.rows[part])).items():
                    measured[name][part] = banks[name].measure(Surroundings(view, banks[name], own))
                done += len(part)
                if progress:
                    progress(done, size)

        unseen = (plan.folds == NO_FOLD) & ~plan.in_bank
        for fold in np.setdiff1d(plan.folds, NO_FOLD):
            inside = plan.folds == fold
            if not (inside & plan.in_bank).any():
                unseen |= inside
                continue
            rest = plan.rows[plan.in_bank & ~inside]
            again = refit(rest) if refit else encode
            fill(inside, self._banks(again, rest, classes), again)
        fill(unseen, self.banks_, encode)
        fill((plan.folds == NO_FOLD) & plan.in_bank, self.banks_, encode, own=True)
        return measured

    def _fuse(self, measured: dict[str, NDArray]) -> Scores:
        banks, scales = self.banks_, self.scales_
        evidence = [bank.evidence(measured[name], scales[name]) for name, bank in banks.items()]
        return np.average(evidence, 0, [bank.view.weight for bank in banks.values()])

    def _checked(self, views: Views) -> Views:
        if not hasattr(self, "banks_"):
            raise ValueError("This Scorer has no training points yet; call fit first.")
        if not isinstance(views, dict) or views.keys() != self.banks_.keys():
            raise ValueError(f"This was fitted on the views {list(self.banks_)}; give it the same.")
        return checked({name: views[name] for name in self.banks_}, self.device)
