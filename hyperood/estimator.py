"""The base classes of estimators: scikit-learn's, except in the `hyperood` command.

Importing scikit-learn also imports pandas and scipy.stats, which is a third of a short run. The
command hands its estimators to nobody, so there they need only get and set their parameters.
"""

import inspect
import os
from typing import TYPE_CHECKING, Any, Self

__all__ = ["BaseEstimator", "ClusterMixin", "check_is_fitted"]


class PlainEstimator:
    """An object whose constructor only stores its arguments."""

    @classmethod
    def _get_param_names(cls) -> list[str]:
        parameters = inspect.signature(cls).parameters.values()
        return sorted(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Return the constructor's arguments, and never those of estimators among them."""
        return {name: getattr(self, name) for name in self._get_param_names()}

    def set_params(self, **params: Any) -> Self:
        """Replace some of the constructor's arguments."""
        if unknown := params.keys() - set(self._get_param_names()):
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        vars(self).update(params)
        return self


if TYPE_CHECKING or not os.environ.get("HYPEROOD_PLAIN_ESTIMATORS"):
    from sklearn.base import BaseEstimator, ClusterMixin
else:
    BaseEstimator, ClusterMixin = PlainEstimator, type("ClusterMixin", (), {})


def check_is_fitted(estimator: Any) -> None:
    """Raise scikit-learn's `NotFittedError` unless `fit` has set an attribute."""
    if not any(name.endswith("_") and not name.startswith("_") for name in vars(estimator)):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet; call fit first.")
