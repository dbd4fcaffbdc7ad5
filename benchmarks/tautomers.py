"""What merging tautomers gains and costs: stable verdicts, AUC on the molecule pairs, and time."""

import argparse
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase

from benchmarks.graphs.datasets import MOLECULE_ROWS
from benchmarks.graphs.protocols import MOLECULE_PAIRS
from benchmarks.store import Results
from benchmarks.tables import mean_spread, table
from hyperood import GraphDetector, score_chunks
from hyperood.scoring.metrics import evaluate

SEEDS, TRAIN = 3, 3000
SETTINGS = {"Merged": True, "Apart": False}


def molecules(root: Path, name: str, seed: int) -> list[str]:
    """Return a set's readable SMILES, shuffled."""
    smiles = pd.read_csv(root / "moleculenet" / f"{name}.csv", nrows=MOLECULE_ROWS)["smiles"]
    readable = [text for text in smiles.dropna() if Chem.MolFromSmiles(text)]
    return np.random.default_rng(seed).permutation(readable).tolist()


def verdicts(root: Path, merge: bool, seed: int) -> dict[str, float]:
    """Return the percentage of held-out verdicts that change on a trip through InChI."""
    smiles = molecules(root, "lipo", seed)
    detector, held = GraphDetector(merge_tautomers=merge).fit(smiles[:TRAIN]), smiles[TRAIN:]
    again = [Chem.MolFromInchi(Chem.MolToInchi(Chem.MolFromSmiles(text))) for text in held]
    return {"value": 100 * np.mean(detector.predict(held) != detector.predict(again))}


def auc(root: Path, merge: bool, seed: int) -> dict[str, float]:
    """Return the mean AUC over the pairs, with a tenth held out and at most `TRAIN` to fit on."""
    found = []
    for pair in MOLECULE_PAIRS:
        known, novel = (molecules(root, name, seed) for name in pair.split("+"))
        held = len(known) // 10
        detector = GraphDetector(merge_tautomers=merge).fit(known[held:][:TRAIN])
        scores = (detector.decision_function(part[:held]) for part in (known, novel))
        found.append(evaluate(*scores)["auroc"])
    return {"value": 100 * np.mean(found)}


def microseconds(root: Path) -> dict[str, float]:
    """Return the median processor time to score a ZINC molecule. The settings take turns."""
    train, pool = molecules(root, "lipo", 0), molecules(root, "zinc250k", 0)
    detectors = {
        k: GraphDetector(merge_tautomers=merge).fit(train) for k, merge in SETTINGS.items()
    }
    times: dict[str, list[float]] = {name: [] for name in detectors}
    for _ in range(7):
        for name, detector in detectors.items():
            start = process_time()
            list(score_chunks(detector, pool, workers=1))
            times[name].append(1e6 * (process_time() - start) / len(pool))
    return {name: median(taken) for name, taken in times.items()}


MEASURES = {"Verdicts that InChI changes, %": verdicts, "Mean AUC on the five pairs": auc}


def main() -> None:
    """Run what is not stored yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results, lines = parser.parse_args().data, Results("tautomers"), []
    with rdBase.BlockLogs():
        for what, measure in MEASURES.items():
            lines.append([what])
            for merge in SETTINGS.values():
                key = {"measure": measure.__name__, "merge": merge}
                rows = [
                    results.compute(key | {"seed": seed}, partial(measure, root, merge, seed))
                    for seed in range(SEEDS)
                ]
                lines[-1].append(mean_spread(row["value"] for row in rows))
        times = results.compute({"measure": "time"}, partial(microseconds, root))
    lines.append(["Microseconds to score a molecule", *(f"{times[name]:.0f}" for name in SETTINGS)])
    results.write_table(table(["Tautomers", *SETTINGS], lines))


if __name__ == "__main__":
    main()
