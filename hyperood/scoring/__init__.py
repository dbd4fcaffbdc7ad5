"""From views of points on manifolds to scores, p-values and flags."""

from hyperood.scoring.conformal import CalibrationWarning
from hyperood.scoring.pool import PoolLearner
from hyperood.scoring.results import Assessment, Screening
from hyperood.scoring.split import Split
from hyperood.scoring.views import View, Views

__all__ = [
    "Assessment",
    "CalibrationWarning",
    "PoolLearner",
    "Screening",
    "Split",
    "View",
    "Views",
]
