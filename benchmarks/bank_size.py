"""What a larger bank gains in AUC, and what the search by cells loses.

python -m benchmarks.bank_size DATA

DATA holds moleculenet/{lipo,muv,zinc250k}.csv. The models are those of `benchmarks.scale`.
"""

import argparse
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scale_inputs import BANKS, model, smiles_of
from benchmarks.store import Results
from benchmarks.tables import table
from hyperood import load
from hyperood.data import pack
from hyperood.scoring.metrics import evaluate

NOVEL_SETS = {"lipo": "Lipophilicity", "muv": "MUV"}
TESTED = 2000
VIEW = "moments/moments"


def measure(data: Path, size: int) -> dict[str, dict[str, float]]:
    """Return the recall of the nearest in `VIEW`, and the AUC with the cells and without."""
    detector, rng = load(model(data, size)), np.random.default_rng(0)
    sets = {name: smiles_of(data, name) for name in NOVEL_SETS}
    sets["zinc"] = smiles_of(data, "zinc250k")[BANKS[-1] :]
    samples = {name: pack(rng.choice(each, TESTED, False).tolist()) for name, each in sets.items()}
    banks, found, distances = detector.scorer_.banks_, {}, []
    for search, bank in ("auc", banks[VIEW]), ("exact", replace(banks[VIEW], cells=None)):
        banks[VIEW] = bank
        scores = {name: detector.decision_function(each) for name, each in samples.items()}
        found[search] = {n: 100 * evaluate(scores["zinc"], scores[n])["auroc"] for n in NOVEL_SETS}
        points = {name: detector.views(each)[VIEW].points for name, each in samples.items()}
        distances.append({name: bank.index.query(x, 2)[0][:, 0] for name, x in points.items()})
    # By distance, since several molecules can have the same moments.
    near, exact = distances
    recall = {name: float((near[name] <= exact[name] * 1.00001).double().mean()) for name in sets}
    return found | {"recall": recall}


def main() -> None:
    """Run what is not stored yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="a folder that keeps inputs and models")
    arguments = parser.parse_args()
    results, data = Results("bank_size"), arguments.data.resolve()
    with tempfile.TemporaryDirectory() as temporary, chdir(arguments.work or temporary):
        rows = [results.compute({"bank": size}, partial(measure, data, size)) for size in BANKS]
    lines = [
        [f"{row['bank']:,}"]
        + [f"{row['auc'][name]:.2f} ({row['exact'][name]:.2f})" for name in NOVEL_SETS]
        + [f"{row['recall'][name]:.3f}" for name in ("zinc", *NOVEL_SETS)]
        for row in rows
    ]
    header = ["Bank", *(f"AUC against {name} (exact search)" for name in NOVEL_SETS.values())]
    header += [f"Recall, {name}" for name in ("ZINC", *NOVEL_SETS.values())]
    results.write_table(table(header, lines, labels=0))


if __name__ == "__main__":
    main()
