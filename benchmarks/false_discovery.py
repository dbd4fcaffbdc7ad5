"""The error rates and the power of `screen`, on simulated vectors and on molecules."""

import argparse
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import sem

from benchmarks.store import RESULTS, Results
from benchmarks.tables import table
from hyperood import EmbeddingDetector, GraphDetector
from hyperood.data import Graphs, pack
from hyperood.scoring import CalibrationWarning

FDR = 0.1
FITS, POOLS_A_FIT = 30, 10
DIMENSION = 10

# From the numbers of familiar and of foreign items, to those items in that order.
Draw = Callable[[int, int], Any]


class Case(NamedTuple):
    """A kind of data, its sizes in draws, the OOD share, and which sides repeat their rows."""

    data: str
    train: int
    pool: int
    share: float
    artefacts: str = ""


CASES = (
    Case("Gaussian", 50, 100, 0),
    Case("Gaussian", 50, 100, 0.5),
    Case("Gaussian", 200, 5, 0),
    Case("Gaussian", 200, 200, 0),
    Case("Gaussian", 200, 200, 0.05),
    Case("Gaussian", 200, 200, 0.2),
    Case("Gaussian", 100, 1000, 0),
    Case("Gaussian", 2000, 100, 0),
    Case("Gaussian", 200, 200, 0, "both"),
    Case("Gaussian", 200, 200, 0.2, "pool"),
    Case("Heavy tails", 300, 300, 0),
    Case("Heavy tails", 300, 300, 0.1),
    Case("Chance repeats", 1000, 50_000, 0),
    Case("Chance repeats", 500, 1000, 0.1),
    Case("Chance repeats", 300, 5000, 0, "training"),
    Case("lipo", 50, 100, 0),
    Case("lipo", 200, 200, 0.5),
    Case("lipo", 400, 400, 0),
    Case("lipo", 400, 400, 0.05),
    Case("lipo", 2000, 200, 0.1),
    Case("CHEMBL2034_Ki", 300, 300, 0),
    Case("CHEMBL2034_Ki", 300, 200, 0, "both"),
)


def vectors(data: str, rng: np.random.Generator) -> Draw:
    """Foreign vectors are shifted on one axis: by four deviations, or by 15 whole numbers."""

    def draw(familiar: int, foreign: int) -> np.ndarray:
        size = familiar + foreign
        if data == "Chance repeats":
            found, shift = rng.geometric(0.2, (size, 2)).astype(float), 15
        else:
            found, shift = rng.normal(size=(size, DIMENSION)), 4
        if data == "Heavy tails":  # Student's t, with two degrees of freedom
            found /= np.sqrt(rng.chisquare(2, (size, 1)) / 2)
        found[familiar:, 0] += shift
        return found

    return draw


@cache
def molecule_set(root: Path, name: str) -> Graphs:
    """Return the molecules of a MoleculeNet or MoleculeACE set."""
    return pack(pd.read_csv(next(root.glob(f"molecule*/{name}.csv")))["smiles"])


def molecules(root: Path, case: Case, rng: np.random.Generator) -> tuple[Graphs, Draw]:
    """Return a training set, and pools of the set's other molecules with some of BACE."""
    known, novel = molecule_set(root, case.data), molecule_set(root, "bace")
    train, rest = np.split(rng.permutation(len(known)), [case.train])

    def draw(familiar: int, foreign: int) -> Graphs:
        picks = rng.choice(rest, familiar, False), rng.choice(len(novel), foreign, False)
        return Graphs.concat([known[picks[0]], novel[picks[1]]])

    return known[train], draw


def measure(root: Path, case: Case, seed: int) -> dict[str, Any]:
    """Fit one detector, and screen its pools.

    Returns:
        Means over the pools: the false share of the distinct flagged items (0 without flags), the
        share of the OOD rows that is flagged, whether there is a family, whether the pool is said
        to differ, and the estimated OOD share.
    """

    def rows(size: int, side: str) -> np.ndarray:
        repeated = case.artefacts in (side, "both")
        return np.repeat(np.arange(size), rng.geometric(0.25, size) if repeated else 1)

    def outcome() -> list[float]:
        foreign, chosen = round(case.share * case.pool), rows(case.pool, "pool")
        pool, truth = draw(case.pool - foreign, foreign)[chosen], chosen >= case.pool - foreign
        found = detector.screen(pool, fdr=FDR)
        keys = detector.keys(pool[found.flagged]) if found.flagged.any() else np.zeros(0)
        false = len(set(keys[~truth[found.flagged]])) / max(len(set(keys)), 1)
        power = (found.flagged & truth).sum() / max(truth.sum(), 1)
        return [false, power, bool(found.families), found.shift_p_value <= FDR, found.ood_share]

    rng = np.random.default_rng([seed, CASES.index(case)])
    detector: EmbeddingDetector | GraphDetector
    if case.data in ("lipo", "CHEMBL2034_Ki"):
        detector, (train, draw) = GraphDetector(), molecules(root, case, rng)
    else:
        detector, draw = EmbeddingDetector(), vectors(case.data, rng)
        train = draw(case.train, 0)
    detector.fit(train[rows(case.train, "training")])
    return {"means": np.mean([outcome() for _ in range(POOLS_A_FIT)], 0).round(4)}


def main() -> None:
    """Run what is not stored yet, and write the table of means and their standard errors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, FITS), metavar=("FROM", "TO"))
    parser.add_argument("--results", type=Path, default=RESULTS, help="where results are kept")
    options, lines = parser.parse_args(), []
    results = Results("false_discovery", options.results)
    warnings.simplefilter("ignore", CalibrationWarning)
    for case in CASES:
        means = [
            results.compute(
                {"case": case, "seed": seed}, partial(measure, options.data, case, seed)
            )["means"]
            for seed in range(*options.seeds)
        ]
        false, power, family, differs, share = np.mean(means, 0)
        errors = sem(means)
        lines.append(
            [
                case.data + (f", artefacts in {case.artefacts}" if case.artefacts else ""),
                *(f"{case.train:,}", f"{case.pool:,}", f"{case.share:.0%}"),
                f"{false:.3f} ± {errors[0]:.3f}",
                f"{power:.2f}" if case.share else "",
                f"{family:.3f} ± {errors[2]:.3f}",
                f"{differs:.2f}",
                f"{share:.1%}",
            ]
        )
    header = ["Data", "Training", "Pool", "OOD", "False discovery rate", "Power"]
    results.write_table(table([*header, "Any family", "Said to differ", "`ood_share`"], lines))


if __name__ == "__main__":
    main()
