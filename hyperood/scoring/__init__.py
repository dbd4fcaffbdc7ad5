"""From views of points on manifolds to scores, p-values and flags."""

from hyperood.scoring.views import View, Views

__all__ = ["View", "Views"]
