"""How far flags depend on chance, and what small training sets can flag."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import sem

from benchmarks.deliveries import smiles_of
from benchmarks.false_discovery import molecule_set
from benchmarks.fingerprints import tanimoto_scores
from benchmarks.store import Results
from benchmarks.tables import table
from hyperood import GraphDetector, Scorer
from hyperood.data import Graphs, pack

ALPHA, POTENCY = 0.05, "CHEMBL2034_Ki"
DRAWS = {20: 200, 40: 200, 400: 40, 4000: 10}
SMALL_SIZES, SMALL_DRAWS = (40, 55, 70), 30


def zinc(root: Path, rng: np.random.Generator, size: int) -> Graphs:
    """Return a sample of ZINC."""
    return pack(rng.choice(smiles_of(root, "zinc250k"), size, replace=False))


def stability(root: Path, name: str, seed: int) -> dict[str, Any]:
    """Fit on four fifths of a set, and count the verdicts that change on the rest and on ZINC."""
    rng, graphs = np.random.default_rng(seed), molecule_set(root, name)
    order = rng.permutation(len(graphs))
    size = 4 * len(graphs) // 5
    more = size + round(size / 100)
    train, pool = graphs[order[:size]], Graphs.concat([graphs[order[more:]], zinc(root, rng, 1000)])
    detector = GraphDetector().fit(train)
    flags, own = detector.predict(pool), detector.assess(train)
    others = {
        "shuffled": GraphDetector().fit(train[rng.permutation(size)]),
        "seed": GraphDetector(random_state=seed + 1).fit(train),
        "more": GraphDetector().fit(graphs[order[:more]]),
    }
    changed = {key: (other.predict(pool) != flags).mean() for key, other in others.items()}
    return changed | {"known": own.known.mean(), "own": detector.flag(own.p_values).mean()}


def false_alarms(root: Path, size: int) -> dict[str, Any]:
    """Return each draw's share of flags among up to 400 other molecules of Lipophilicity."""
    rng, graphs, rates = np.random.default_rng(0), molecule_set(root, "lipo"), []
    for _ in range(DRAWS[size]):
        order = rng.permutation(len(graphs))
        detector = GraphDetector().fit(graphs[order[:size]])
        rates.append(detector.predict(graphs[order[size : size + 400]], ALPHA).mean())
    return {"mean": np.mean(rates), "error": sem(rates)}


def small_sets(root: Path, size: int) -> dict[str, Any]:
    """Return false alarms and recall on ZINC: at alpha, and where exactly alpha are false."""
    rng, graphs, found = np.random.default_rng(0), molecule_set(root, POTENCY), []
    foreign = zinc(root, rng, 300)
    for _ in range(SMALL_DRAWS):
        train, familiar = (
            graphs[rows] for rows in np.split(rng.permutation(len(graphs))[:370], [size])
        )
        pool = Graphs.concat([familiar[:300], foreign])
        detector = GraphDetector().fit(train)
        ours, theirs = detector.assess(pool), tanimoto_scores(train.smiles, pool.smiles)
        flags = Scorer().calibrate(tanimoto_scores(train.smiles)).flag(theirs, ALPHA)
        judged = [(detector.flag(ours.p_values, ALPHA), ours.scores), (flags, theirs)]
        found.append(
            [
                [f[:300].mean(), f[300:].mean(), (s[300:] > np.quantile(s[:300], 1 - ALPHA)).mean()]
                for f, s in judged
            ]
        )
    return {"means": np.mean(found, 0)}


def main() -> None:
    """Run what is not stored yet, and write the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results = parser.parse_args().data, Results("calibration")

    def stored(measure: Any, *key: Any) -> dict[str, Any]:
        return results.compute({"part": measure.__name__, "of": key}, partial(measure, root, *key))

    stable = []
    for name in ("lipo", POTENCY):
        runs = [stored(stability, name, seed) for seed in range(5)]
        keys = ("known", "own", "shuffled", "seed", "more")
        stable.append([name, *(f"{np.mean([run[key] for run in runs]):.2%}" for key in keys)])
    rates = [(size, stored(false_alarms, size)) for size in DRAWS]
    small = [(size, np.ravel(stored(small_sets, size)["means"])) for size in SMALL_SIZES]
    changed = [f"Verdicts changed by {c}" for c in ("shuffling", "another seed", "1% more rows")]
    measures = ("false alarms", "found", "found at exactly 5%")
    tables = [
        table(["Training set", "Of itself, known", "Flagged", *changed], stable),
        table(
            ["Training molecules", "Draws", "False alarms"],
            [[f"{n:,}", DRAWS[n], f"{r['mean']:.1%} ± {r['error']:.1%}"] for n, r in rates],
        ),
        table(
            [
                f"Of {POTENCY}",
                *(f"{who}: {m}" for who in ("hyperood", "Tanimoto") for m in measures),
            ],
            [[size, *(f"{value:.1%}" for value in values)] for size, values in small],
        ),
    ]
    results.write_table("\n\n".join(tables))


if __name__ == "__main__":
    main()
