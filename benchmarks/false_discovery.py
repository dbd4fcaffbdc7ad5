"""The false discovery rate and the power of `screen`, on simulated vectors and on molecules."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.stats import sem

from benchmarks.graphs.protocols import Split, pair_split
from benchmarks.store import Results
from benchmarks.tables import table
from hyperood import EmbeddingDetector, GraphDetector
from hyperood.data import Graphs
from hyperood.scoring import CalibrationWarning

FDR = 0.1
SHARES = (0, 0.05, 0.5)
POOLS = 200
DIMENSION, SHIFT = 10, 4

Draw = Callable[[np.ndarray], Any]


class Case(NamedTuple):
    """Each of `fits` fresh detectors screens its part of the pools."""

    data: str
    fits: int
    calibration: float | Literal["auto"]
    pool: int


# Under the defaults a pool with 5% OOD can hardly yield a discovery, so one case holds out more.
CASES = (
    Case("Gaussian", fits=100, calibration="auto", pool=200),
    Case("Gaussian", fits=100, calibration=0.3, pool=100),
    Case("bbbp+bace", fits=10, calibration="auto", pool=200),
)


def gaussian(rng: np.random.Generator) -> tuple[np.ndarray, Draw]:
    """Return 1,000 standard normal vectors, and pools whose OOD vectors are shifted on one axis."""

    def draw(truth: np.ndarray) -> np.ndarray:
        vectors = rng.normal(size=(len(truth), DIMENSION))
        vectors[:, 0] += SHIFT * truth
        return vectors

    return draw(np.zeros(1000)), draw


def molecules(split: Split, rng: np.random.Generator) -> tuple[Graphs, Draw]:
    """Return a pair's training set, and pools that are samples of its test pool."""

    def draw(truth: np.ndarray) -> Graphs:
        rows = np.empty(len(truth), np.int64)
        for side in (False, True):
            candidates = np.flatnonzero(split.truth == side)
            rows[truth == side] = rng.choice(candidates, sum(truth == side), replace=False)
        return split.pool[rows]

    return split.train, draw


def measure(root: Path, case: Case, seed: int) -> dict[str, Any]:
    """Fit one detector, and screen its pools.

    Returns:
        The number of calibration items and, for each of `SHARES`, three means over pools: the
        false share of the discoveries (0 if there are none), the share of the OOD items that is
        found, and the estimated OOD share.
    """

    def outcome(share: float) -> list[float]:
        truth = np.arange(case.pool) < round(share * case.pool)
        found = detector.screen(draw(truth), fdr=FDR)
        hits, false = (found.flagged & truth).sum(), (found.flagged & ~truth).sum()
        return [false / max(1, hits + false), hits / max(1, truth.sum()), found.ood_share]

    rng = np.random.default_rng(seed)
    detector: EmbeddingDetector | GraphDetector
    if case.data == "Gaussian":
        vectors, draw = gaussian(rng)
        detector = EmbeddingDetector(calibration=case.calibration, random_state=seed).fit(vectors)
    else:
        graphs, draw = molecules(pair_split(root, case.data, seed, standardize=True), rng)
        detector = GraphDetector(calibration=case.calibration, random_state=seed).fit(graphs)
    means = np.mean([list(map(outcome, SHARES)) for _ in range(POOLS // case.fits)], 0)
    return {"held_out": detector.n_calibration_, "outcomes": means.round(4)}


def main() -> None:
    """Run what is not stored yet, and write the table of means and their standard errors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results, lines = parser.parse_args().data, Results("false_discovery"), []
    warnings.simplefilter("ignore", CalibrationWarning)
    for case in CASES:
        rows = [
            results.compute({"case": case, "seed": seed}, partial(measure, root, case, seed))
            for seed in range(case.fits)
        ]
        outcomes = np.array([row["outcomes"] for row in rows])
        sizes = [case.data, case.fits, round(np.mean([row["held_out"] for row in rows])), case.pool]
        for share, means, errors in zip(SHARES, outcomes.mean(0), sem(outcomes), strict=True):
            false, power, estimate = map("{:.3f} ± {:.3f}".format, means, errors)
            lines.append([*sizes, f"{share:.0%}", false, power if share else "", estimate])
    header = ["Data", "Fits", "Calibration items", "Pool", "OOD share"]
    results.write_table(table([*header, "False discovery rate", "Power", "`ood_share`"], lines))


if __name__ == "__main__":
    main()
