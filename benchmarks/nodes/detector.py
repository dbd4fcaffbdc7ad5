"""`NodeDetector` beside the yardsticks, in each setting."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

from benchmarks.nodes.baselines import yardsticks
from benchmarks.nodes.datasets import LEFT_OUT, accuracy, auroc, halves, open_set, percent, thinned
from benchmarks.store import Results
from hyperood import NodeDetector
from hyperood.scoring import CalibrationWarning

# The other choices of left-out classes are many, so each gets fewer seeds.
OTHER_SEEDS = 2


def run_detector(root: Path, results: Results, sets: list[str], seeds: int, device: str) -> None:
    """Run each trial that `results` lacks."""
    for seed in range(seeds):
        for name in sets:
            others = range(1, len(LEFT_OUT[name])) if seed < OTHER_SEEDS else ()
            settings = [("slides", 0), ("thinned", 0), ("new graph", 0)]
            for setting, choice in settings + [("other", choice) for choice in others]:
                key = {"set": name, "setting": setting, "choice": choice, "seed": seed}
                results.compute(key, partial(_measure, root, name, setting, choice, seed, device))


def _measure(
    root: Path, name: str, setting: str, choice: int, seed: int, device: str
) -> dict[str, float]:
    data = open_set(root, name, choice, seed)
    data = thinned(data, seed) if setting == "thinned" else data
    fitted, data = halves(data, seed) if setting == "new graph" else (data, data)
    detector = NodeDetector(device=device, random_state=seed).fit(fitted)
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        found = detector.screen(data, fdr=0.1)  # a run without discoveries counts as power 0
    ood, p_values = data.ood.numpy(), detector.p_values(data)
    values = {
        "screen": auroc(data, found.scores),
        "screen_p": auroc(data, -found.p_values),
        "alone": auroc(data, detector.decision_function(data)),
        "alone_p": auroc(data, -p_values),
        "accuracy": accuracy(data, detector.class_proba(data)),
        "alarms": percent(detector.flag(p_values)[data.test_mask.numpy() & ~ood]),
        "fdr": percent(~ood[found.flagged]),
        "power": percent(found.flagged[ood]),
    }
    if setting != "new graph":
        values |= {f"{k}_yardstick": auroc(data, v) for k, v in yardsticks(data, seed).items()}
    if setting == "slides":
        values |= _groups(detector, data, seed)
        data.val_mask = None
        few = NodeDetector(calibration=0, device=device, random_state=seed).fit(data)
        values["accuracy_without_validation"] = accuracy(data, few.class_proba(data))
    return values


def _groups(detector: NodeDetector, data: Data, seed: int) -> dict[str, float]:
    """Return adjusted Rand indices against the true classes of all flagged nodes, in percent."""
    flagged, count = np.flatnonzero(detector.predict(data)), len(data.y[data.ood].unique())
    if len(flagged) < count:
        return {}
    found = {
        "groups": detector.group(data)[flagged],
        "groups_told": detector.group(data, n_groups=count)[flagged],
        "kmeans": KMeans(count, n_init=3, random_state=seed).fit_predict(data.x[flagged].numpy()),
    }
    indices = {name: 100 * adjusted_rand_score(data.y[flagged], g) for name, g in found.items()}
    return indices | {"n_groups": found["groups"].max() + 1}
