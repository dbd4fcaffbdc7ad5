"""What a reduced bank costs in AUC: `--fast` on ZINC, against Lipophilicity and MUV."""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.graphs.datasets import load_set
from benchmarks.store import Results
from benchmarks.tables import table
from hyperood import GraphDetector, read_graphs
from hyperood.data import Graphs, pack
from hyperood.detectors.graph import FAST_ENCODERS
from hyperood.scoring.metrics import evaluate

BANKS = (5_000, 50_000, 250_000)
NOVEL_SETS = ("lipo", "muv")
TESTED = 1000


@cache
def zinc(root: Path) -> tuple[Graphs, Graphs]:
    """Return the held-out molecules and the training molecules."""
    graphs = pack(read_graphs(root / "moleculenet" / "zinc250k.csv"))
    order = np.random.default_rng(0).permutation(len(graphs))
    return graphs[order[:TESTED]], graphs[order[TESTED:]]


def measure(root: Path, max_bank: int) -> dict[str, float]:
    """Return the bank's size, and the AUC of `decision_function` against each novel set."""
    held_out, train = zinc(root)
    detector = GraphDetector(FAST_ENCODERS, max_bank=max_bank).fit(train)
    familiar = detector.decision_function(held_out)
    found: dict[str, float] = {"bank": len(detector.bank_)}
    for name in NOVEL_SETS:
        novel, _ = load_set(root, name, standardize=True)
        sample = novel[np.random.default_rng(0).permutation(len(novel))[:TESTED]]
        found[name] = 100 * evaluate(familiar, detector.decision_function(sample))["auroc"]
    return found


def main() -> None:
    """Run what is not stored yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with moleculenet/zinc250k.csv")
    root, results = parser.parse_args().data, Results("bank_size")
    rows = [results.compute({"max_bank": size}, partial(measure, root, size)) for size in BANKS]
    lines = [
        [f"{row['max_bank']:,}", f"{row['bank']:,}", *(f"{row[name]:.1f}" for name in NOVEL_SETS)]
        for row in rows
    ]
    header = ["`max_bank`", "Molecules in the bank", "AUC against Lipophilicity", "Against MUV"]
    results.write_table(table(header, lines, labels=0))


if __name__ == "__main__":
    main()
