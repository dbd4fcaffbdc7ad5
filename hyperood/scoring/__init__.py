"""From views of points on manifolds to scores, p-values and flags."""

from hyperood.scoring.conformal import CalibrationWarning
from hyperood.scoring.families import Family
from hyperood.scoring.measures import Surroundings
from hyperood.scoring.plan import Plan, Split
from hyperood.scoring.pool import PoolLearner
from hyperood.scoring.results import Assessment, Screening
from hyperood.scoring.scorer import Scorer
from hyperood.scoring.views import View, Views

__all__ = [
    "Assessment",
    "CalibrationWarning",
    "Family",
    "Plan",
    "PoolLearner",
    "Scorer",
    "Screening",
    "Split",
    "Surroundings",
    "View",
    "Views",
]
