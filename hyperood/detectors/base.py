"""What all detectors share: p-values to flags, and saving."""

import os
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from hyperood.estimator import BaseEstimator, check_is_fitted
from hyperood.io.model_file import write_model
from hyperood.scoring.conformal import NO_CALIBRATION, alarms, within_reach
from hyperood.version import __version__

OnError = Literal["raise", "keep"]


class SavedEstimator(BaseEstimator):
    """A scikit-learn estimator that can be saved, and that `load` rebuilds."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, atomically. `hyperood.load` reads it."""
        write_model(path, self.contents())

    def contents(self) -> dict[str, Any]:
        """Return what `save` writes."""
        self._require_fit()
        # A subclass is saved as the built-in class that it extends, which `load` can rebuild.
        kind: Any = next(
            cls for cls in type(self).__mro__ if cls.__module__.startswith("hyperood.")
        )
        params = {name: getattr(self, name) for name in kind._get_param_names() if name != "device"}
        model = {"params": self._export_params(params), "state": self.get_state()}
        if schema := getattr(self, "file_schema_", None):
            model["file_schema"] = vars(schema)
        return {"kind": kind.__name__, "written_by": __version__, **model}

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned, as nested dicts and lists of JSON values and arrays."""
        raise NotImplementedError

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        raise NotImplementedError

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        raise NotImplementedError

    def _export_params(self, params: dict[str, Any]) -> dict[str, Any]:
        """Turn the constructor's arguments into values that a model file can hold."""
        return params

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], own: dict[str, Any]) -> Self:
        """Rebuild a saved detector. `own` holds the user's encoders, by name."""
        return cls(**params).set_state(state)

    def _require_fit(self) -> None:
        check_is_fitted(self)

    def _repr_html_inner(self) -> str:
        """In a notebook, show the facts of a fitted detector above scikit-learn's diagram."""
        from html import escape

        from sklearn.exceptions import NotFittedError

        try:
            facts = self.info()
        except NotFittedError:
            facts = {}
        rows = (f"<tr><th>{escape(k)}</th><td>{escape(str(v))}</td></tr>" for k, v in facts.items())
        return f"<table>{''.join(rows)}</table>{super()._repr_html_inner()}"


class Detector(SavedEstimator):
    """An estimator that flags by p-values."""

    n_calibration_: int
    """The number of calibration items, n. No p-value is below 1 / (n + 1)."""

    def flag(self, p_values: NDArray[np.float64], alpha: float = 0.05) -> NDArray[np.bool_]:
        """Return (n,) whether each of the (n,) `p_values` is at most `alpha`.

        Warns if `alpha` is out of the calibration set's reach.
        """
        self._require_fit()
        return alarms(p_values, alpha, self.n_calibration_)

    def can_flag(self, rate: float) -> bool:
        """Whether there are enough calibration items to flag anything at this alpha or fdr."""
        self._require_fit()
        return within_reach(rate, self.n_calibration_)

    def _require_calibration(self) -> None:
        self._require_fit()
        if not self.n_calibration_:
            raise ValueError(f"{NO_CALIBRATION} decision_function gives the scores.")

    def _calibration_facts(self) -> dict[str, Any]:
        count = self.n_calibration_
        smallest = float(f"{1 / (count + 1):.3g}") if count else None
        return {"calibration": count, "smallest p-value": smallest}


def one_each(name: str, values: ArrayLike, size: int) -> NDArray:
    """Return `values` as an array, if there is one for each of `size` items."""
    array = np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)
    if array.shape != (size,):
        raise ValueError(f"{name} needs one value for each of {size} items, not {array.shape}.")
    return array
