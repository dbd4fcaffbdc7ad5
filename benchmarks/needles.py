"""Small foreign families in large deliveries, and foreign molecules planted in one set."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.deliveries import FOREIGN, deliveries, smiles_of
from benchmarks.fingerprints import tanimoto_scores
from benchmarks.store import Results
from benchmarks.tables import table
from hyperood import GraphDetector, audit
from hyperood.scoring import CalibrationWarning

SEEDS = range(5)
PLANTED = 15


def screened(root: Path, seed: int) -> dict[str, Any]:
    """Count the foreign among the top 30; then the foreign and familiar flags, and members."""
    counts, detectors = {}, {}
    for name, train, pool, foreign in deliveries(root, seed):
        library = name.partition(" ")[0]
        detectors[library] = detectors.get(library) or GraphDetector(random_state=seed).fit(train)
        found = detectors[library].screen(pool, fdr=0.1)
        marks = (found.flagged, found.family >= 0)
        counts[name] = [
            foreign[np.argsort(-found.scores)[:FOREIGN]].sum(),
            *((marked & side).sum() for marked in marks for side in (foreign, ~foreign)),
        ]
    return {"counts": counts}


def by_fingerprints(root: Path, seed: int) -> dict[str, Any]:
    """Count the foreign among the 30 that are least similar to any training molecule."""
    return {
        "counts": {
            name: foreign[np.argsort(-tanimoto_scores(train, pool))[:FOREIGN]].sum()
            for name, train, pool, foreign in deliveries(root, seed)
        }
    }


def audited(root: Path, seed: int) -> dict[str, Any]:
    """Count the planted ZINC molecules among the highest scores of CHEMBL2034_Ki."""
    known = pd.read_csv(root / "moleculeace" / "CHEMBL2034_Ki.csv")["smiles"].tolist()
    smiles = known + list(np.random.default_rng(seed).choice(smiles_of(root, "zinc250k"), PLANTED))
    scores = {"audit": audit(smiles).table["score"], "Tanimoto": tanimoto_scores(smiles)}
    return {k: (np.argsort(-v)[:PLANTED] >= len(known)).sum() for k, v in scores.items()}


def main() -> None:
    """Run what is not stored yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results = parser.parse_args().data, Results("needles")
    warnings.simplefilter("ignore", CalibrationWarning)
    runs, peers, audits = (
        [results.compute({"part": f.__name__, "seed": s}, partial(f, root, s)) for s in SEEDS]
        for f in (screened, by_fingerprints, audited)
    )
    both = [(run["counts"], peer["counts"]) for run, peer in zip(runs, peers, strict=True)]
    means = {name: np.mean([[*a[name], b[name]] for a, b in both], 0) for name in both[0][0]}
    means["All six, of 180"] = sum(means.values())
    header = ["Delivery", "In the top 30", "Flagged", "Familiar, flagged", "In a family"]
    header += ["Familiar, in a family", "In Tanimoto's top 30"]
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in means.items()]
    ours, theirs = (np.mean([run[name] for run in audits]) for name in ("audit", "Tanimoto"))
    results.write_table(
        f"{table(header, rows)}\n\n"
        f"With {PLANTED} ZINC molecules planted in CHEMBL2034_Ki, `audit` has {ours:.1f} of them "
        f"among its highest {PLANTED}, and the nearest other's Tanimoto similarity {theirs:.1f}."
    )


if __name__ == "__main__":
    main()
