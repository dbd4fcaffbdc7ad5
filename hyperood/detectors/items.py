"""The detectors that judge items alone, and the one interface that other layers use them by."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyperood.data import Records
from hyperood.detectors.base import Detector, OnError
from hyperood.detectors.modes import usual_modes
from hyperood.io import Input, Schema
from hyperood.io.names import id_fields
from hyperood.io.opening import Paths
from hyperood.scoring import Assessment, Family, Scorer, Screening, Views
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.plan import Rows
from hyperood.scoring.pool import Smoother
from hyperood.scoring.progress import Progress, stage
from hyperood.scoring.results import join_assessments
from hyperood.scoring.scorer import Refit
from hyperood.scoring.screening import check_pool


class Items(NamedTuple):
    """The readable ones of n items, in the detector's own form; and all n ids and errors."""

    data: Any
    ids: NDArray[np.object_]
    errors: NDArray[np.object_]


class ItemDetector(Detector):
    """A detector that judges each item alone: no result depends on what else is in the call.

    An unreadable item raises an error with its position. With `on_error="keep"` it keeps its
    place, as NaN. A subclass says how items are read and turned into views; `Scorer` does the rest.

    Attributes:
        scorer_: The `Scorer`.
        decision_scores_: (n,) One for each training row, scored as if it were new.
        file_schema_: How the training file was read, if `hyperood fit` read one, and else None.
    """

    scorer_: Scorer
    decision_scores_: NDArray[np.float64]
    file_schema_: Schema | None
    baseline_name: ClassVar[str]

    @usual_modes()
    def assess(self, X: Any, *, on_error: OnError = "raise") -> Assessment:
        """Return scores, p-values, nearest training items and which are known, in one pass.

        Args:
            X: n items, of the kind that `fit` took.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
        """
        data, ids, errors = self._read(X, on_error)
        return self._assess(data)[0].among(ids, errors)

    def decision_function(self, X: Any, *, on_error: OnError = "raise") -> NDArray[np.float64]:
        """Return (n,) scores. Higher is more unfamiliar.

        An ordinary item gets about 0.7. `X` and `on_error` are as in `assess`.
        """
        return self.assess(X, on_error=on_error).scores

    def p_values(self, X: Any, *, on_error: OnError = "raise") -> NDArray[np.float64]:
        """Return (n,) conformal p-values: about the share of familiar items that score as high.

        Each is (1 + the calibration items that score as high) / (their number + 1), or 1 for a
        training item. `X` and `on_error` are as in `assess`.
        """
        self._require_calibration()
        return self.assess(X, on_error=on_error).p_values

    def predict(self, X: Any, alpha: float = 0.05, *, on_error: OnError = "raise") -> NDArray:
        """Return (n,) flags, 1 for OOD. At most `alpha` of familiar items get one, on average.

        Args:
            X: n items, of the kind that `fit` took.
            alpha: The false-alarm rate. One that is out of reach gives a warning, and no flag.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
        """
        p_values = self.p_values(X, on_error=on_error)
        flags = self.flag(p_values, alpha).astype(np.int64)
        return np.where(np.isnan(p_values), np.nan, flags) if on_error == "keep" else flags

    @usual_modes()
    def screen(
        self,
        pool: Any,
        fdr: float = 0.1,
        *,
        on_error: OnError = "raise",
        progress: Progress | None = None,
    ) -> Screening:
        """Judge a pool together, so that on average at most `fdr` of the flags are false.

        It finds broad shifts and small crowds of alike items, names those `families`, and leans on
        each item's score alone where the pool shows neither. Identical items share one result.

        Args:
            pool: The n items, at most 2,000,000.
            fdr: The false discovery rate.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
            progress: Called with the steps done and the steps in all.
        """
        return self._screen(self._read(pool, on_error), fdr, progress=progress)

    @usual_modes()
    def views(self, X: Any) -> Views:
        """Return every view of the n items `X`, by name: n points each, with their manifold."""
        return self._views(self._read(X, "raise").data)

    def atlas(self) -> Atlas:
        """Return the bank and its prototypes as points in the main view, for pictures."""
        self._require_fit()
        return self.scorer_.atlas()

    def embed(self, X: Any) -> Tensor:
        """Return the (n, d) points of the n items `X` on the manifold of the `atlas`."""
        return self.views(X)[self.scorer_.main_view].dense().cpu()

    @usual_modes()
    def neighbors(self, X: Any, k: int = 3) -> tuple[NDArray[np.floating], Rows]:
        """Return (n, k) distances to the nearest bank items, and their rows in `bank_ids_`.

        Args:
            X: n items, of the kind that `fit` took.
            k: How many neighbours, nearest first in the main view. A smaller bank gives fewer.
        """
        views = self.views(X)
        return self.scorer_.neighbors(views, k)

    @property
    def bank_ids_(self) -> NDArray[np.object_]:
        """The ids of the training items that new ones are compared with."""
        return self.scorer_.bank_ids_

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        return {
            "detector": type(self).__name__,
            "input": self._input_name(),
            "training items": len(self.scorer_.decision_scores_),
            "bank": len(self.bank_ids_),
            **self._calibration_facts(),
            "views": ", ".join(self.scorer_.banks_),
            "seed": self.get_params()["random_state"],
        }

    def keys(self, X: Any) -> NDArray[np.int64]:
        """Return (n,) hashes that are equal for the items that this detector holds identical."""
        return self._keys(self._read(X, "raise").data)

    def explain(self, item: Any, n_neighbors: int = 3) -> Any:
        """Say what is unusual in one item, and which training items it is closest to."""
        raise NotImplementedError

    def notes(self, X: Any, found: Assessment, flagged: ArrayLike) -> dict[str, NDArray]:
        """Return further (n,) columns that help a reader, given what `assess` or `screen` found."""
        return {}

    def baseline(self, X: Any) -> NDArray[np.floating]:
        """Return the (n,) naive scores that `baseline_name` names; NaN for an unreadable item."""
        raise NotImplementedError

    def read(self, path: Paths, chunk_size: int | None, **reading: Any) -> Iterator[Records]:
        """Read files by the model's schema: whole, or in chunks. Molecules are left unparsed.

        Args:
            path: A file or folder, or a list of them.
            chunk_size: The most records in a chunk; None yields them all at once.
            **reading: The options of `read_graphs`.
        """
        self._require_fit()
        fitted = self.file_schema_ or self._plain_schema()
        source = Input(path, schema=fitted, **reading)
        found = source.schema
        if found.id != fitted.id and id_fields(found.ignored):  # there was a choice to make
            logging.getLogger("hyperood").info("Reading %s.", found.describe())
        return source.chunks(chunk_size)

    def records(self, X: Any) -> Records:
        """Return anything that `assess` takes as numbered records."""
        raise NotImplementedError

    def packer(self) -> Callable[[Records], Any]:
        """Return the function from records to what `assess` takes. It holds none of the model."""
        raise NotImplementedError

    def _read(self, X: Any, on_error: OnError) -> Items:
        raise NotImplementedError

    def _plain_schema(self) -> Schema:
        """Return what a file must hold, for a model that was fitted on no file."""
        raise NotImplementedError

    def _input_name(self) -> str:
        raise NotImplementedError

    def _keys(self, data: Any) -> NDArray[np.int64]:
        raise NotImplementedError

    def _views(self, data: Any) -> Views:
        raise NotImplementedError

    def _pool_refitter(self, data: Any) -> Callable[[Rows], Refit] | None:
        """Return the `refitter` of `Scorer.screen_assessed`, or None to keep the fitted views."""
        raise NotImplementedError

    def _chunks(self, data: Any) -> Iterable[Any]:
        return [data]

    def _adjuster(self, data: Any) -> Smoother | None:
        """Return what turns the scores of these items' views into their own, if they differ."""
        return None

    def _views_of_rows(self, data: Any, rows: Rows) -> Views:
        return self._views(data[rows])

    def _assess(
        self, data: Any, done: Callable[[int], object] = lambda _: None
    ) -> tuple[Assessment, NDArray[np.int64]]:
        found, keys = [], []
        for part in self._chunks(data):
            keys.append(self._keys(part))
            found.append(self.scorer_.assess(self._views(part), keys[-1], self._adjuster(part)))
            done(sum(map(len, keys)))
        return join_assessments(found), np.concatenate(keys)

    def _screen(
        self,
        items: Items,
        fdr: float,
        keys: NDArray | None = None,
        progress: Progress | None = None,
    ) -> Screening:
        data, ids, errors = items
        check_pool(size := int((errors == "").sum()), fdr)
        if keys is None:
            alone, keys = self._assess(data, lambda done: stage(progress, "assess")(done / size))
        else:
            alone = self.scorer_.assess(self._views(data), keys)
        encode, refitter = partial(self._views_of_rows, data), self._pool_refitter(data)
        found = self.scorer_.screen_assessed(alone, keys, fdr, encode, refitter, progress)
        families = self._described(found.families, data)
        stage(progress, "learn")(1)
        return replace(found, families=families, nearest_rows=alone.nearest_rows).among(ids, errors)

    def _described(self, families: list[Family], data: Any) -> list[Family]:
        """Add what each family's members visibly share, for items that have such a thing."""
        return families

    def _adopt(self, scorer: Scorer, unreadable: Sequence[int] | NDArray = ()) -> None:
        """Take a fitted scorer, which never saw the training rows that are `unreadable`."""
        self.scorer_, self.n_calibration_ = scorer, len(scorer.calibration_scores_)
        self.unreadable_, self.file_schema_ = np.asarray(unreadable, np.int64), None
        places = self.unreadable_ - np.arange(len(unreadable))
        self.decision_scores_ = np.insert(scorer.decision_scores_, places, np.nan)
