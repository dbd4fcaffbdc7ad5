"""hyperood's own detectors, as methods of the harness."""

import warnings
from typing import Any

import numpy as np

from benchmarks.graphs.harness import Scorer, method
from hyperood import HGOODD, GraphDetector
from hyperood.data import Graphs
from hyperood.detectors.graph import FAST_ENCODERS
from hyperood.encoders import CountsEncoder, HGOODEncoder
from hyperood.scoring import CalibrationWarning

ALONE, SCREEN, CONTRASTIVE = "`decision_function`", "`screen`", "`contrastive_score`"
FLAGS = "`predict`"
ALPHA = 0.05


@method("`GraphDetector`", sees_pool=[SCREEN])
def default(train: Graphs, seed: int, standardize: bool = False, **settings: Any) -> Scorer:
    """The default detector, on molecules as they are given unless `standardize` is set."""
    detector = GraphDetector(standardize=standardize, random_state=seed, **settings)
    detector.fit(train)
    return lambda pool: _alone(detector, pool) | _screened(detector, pool)


@method("`--fast`", sees_pool=[SCREEN])
def fast(train: Graphs, seed: int, **settings: Any) -> Scorer:
    """The default detector without its trained encoder."""
    return default(train, seed, encoders=FAST_ENCODERS, **settings)


@method("`--fast` with `calibration=0`", sees_pool=[SCREEN])
def uncalibrated(train: Graphs, seed: int, device: str = "cpu") -> Scorer:
    """Holds no graphs out, as the published methods do, and so gives no p-values."""
    detector = GraphDetector(
        FAST_ENCODERS, calibration=0, standardize=False, device=device, random_state=seed
    ).fit(train)
    return lambda pool: _screened(detector, pool)


@method("Untrained `GraphDetector`", sees_pool=[SCREEN])
def untrained(train: Graphs, seed: int, device: str = "cpu") -> Scorer:
    """The default detector, with its network left at the same initial weights."""
    network = HGOODEncoder(max_steps=0, device=device, random_state=seed)
    return default(train, seed, encoders=[network, *FAST_ENCODERS], device=device)


@method("Counts only", sees_pool=[SCREEN])
def counts(train: Graphs, seed: int, device: str = "cpu", **settings: Any) -> Scorer:
    """The substructure counts by themselves, to compare the spaces that they are lifted into."""
    return default(train, seed, encoders=[CountsEncoder(**settings)], device=device)


@method("`HGOODD`", sees_pool=[CONTRASTIVE])
def hgoodd(train: Graphs, seed: int, **settings: Any) -> Scorer:
    """The paper's model."""
    detector = HGOODD(standardize=False, random_state=seed, **settings).fit(train)
    return lambda pool: _alone(detector, pool) | {CONTRASTIVE: detector.contrastive_score(pool)}


@method("Untrained `HGOODD`", sees_pool=[CONTRASTIVE])
def hgoodd_untrained(train: Graphs, seed: int, **settings: Any) -> Scorer:
    """The paper's model, left at the same initial weights."""
    return hgoodd(train, seed, max_steps=0, **settings)


def _alone(detector: GraphDetector | HGOODD, pool: Graphs) -> dict[str, np.ndarray]:
    found = detector.assess(pool)
    return {ALONE: found.scores, FLAGS: detector.flag(found.p_values, ALPHA)}


def _screened(detector: GraphDetector, pool: Graphs) -> dict[str, np.ndarray]:
    # Only the ranking is read, so it does not matter which rate the calibration set can reach.
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return {SCREEN: detector.screen(pool).scores}
