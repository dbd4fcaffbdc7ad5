"""hyperood's own detectors, as methods of the harness."""

import warnings
from typing import Any

import numpy as np

from benchmarks.graphs.harness import Scorer, method
from hyperood import HGOODD, GraphDetector
from hyperood.data import Graphs
from hyperood.data.colors import graph_keys
from hyperood.detectors.graph import FAST_ENCODERS
from hyperood.encoders import CountsEncoder, HGOODEncoder
from hyperood.encoders.hgood.score import MAX_NEGATIVES, contrastive_terms
from hyperood.scoring import CalibrationWarning

ALONE, SCREEN, CONTRASTIVE = "`decision_function`", "`screen`", "`contrastive_score`"
FLAGS = "`predict`"
ALPHA = 0.05

SCORE_TEMPERATURES = (0.5, 2, 10)
# The name of each score of `paper`, with its `score_temperature` and `prototype_weight`.
SCORE_SETTINGS = {
    f"{tau}, {weight}": (tau, weight) for tau in SCORE_TEMPERATURES for weight in (0.25, 1)
}


@method("`GraphDetector`", sees_pool=[SCREEN])
def default(train: Graphs, seed: int, standardize: bool = False, **settings: Any) -> Scorer:
    """The default detector, on molecules as they are given unless `standardize` is set."""
    detector = GraphDetector(standardize=standardize, random_state=seed, **settings)
    detector.fit(train)
    return lambda pool: _alone(detector, pool) | _screened(detector, pool)


@method("`GraphDetector` with the network", sees_pool=[SCREEN])
def network(train: Graphs, seed: int, device: str = "cpu", **settings: Any) -> Scorer:
    """The default detector with HGOOD-D's encoder added, which holds a tenth out."""
    encoder = HGOODEncoder(device=device, random_state=seed, **settings)
    return default(train, seed, encoders=[encoder, *FAST_ENCODERS], device=device)


@method("`GraphDetector` with an untrained network", sees_pool=[SCREEN])
def untrained(train: Graphs, seed: int, device: str = "cpu") -> Scorer:
    """The same, with the network left at its initial weights."""
    return network(train, seed, device, max_steps=0)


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


@method("HGOOD-D's encoder")
def paper(train: Graphs, seed: int, **settings: Any) -> Scorer:
    """Eq. 23 of a network that trains on every training graph, for exactly `max_steps` steps.

    One fit gives a score for each of `SCORE_SETTINGS`, since training reads none of them.
    """
    encoder = HGOODEncoder(epochs=10**6, random_state=seed, **settings).fit(train)

    def terms(graphs: Graphs, temperature: float) -> np.ndarray:
        found = encoder.embed(graphs), graph_keys(graphs), encoder.hierarchies_
        return contrastive_terms(*found, encoder.manifold_, temperature).double().numpy()

    def score(pool: Graphs) -> dict[str, np.ndarray]:
        standard = {}
        for temperature in SCORE_TEMPERATURES:
            usual = terms(train[:MAX_NEGATIVES], temperature)
            standard[temperature] = (terms(pool, temperature).T - usual.mean(1)) / usual.std(1)
        return {name: standard[tau] @ (1, weight) for name, (tau, weight) in SCORE_SETTINGS.items()}

    return score


def _alone(detector: GraphDetector | HGOODD, pool: Graphs) -> dict[str, np.ndarray]:
    found = detector.assess(pool)
    return {ALONE: found.scores, FLAGS: detector.flag(found.p_values, ALPHA)}


def _screened(detector: GraphDetector, pool: Graphs) -> dict[str, np.ndarray]:
    # Only the ranking is read, so it does not matter which rate the calibration set can reach.
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return {SCREEN: detector.screen(pool).scores}
