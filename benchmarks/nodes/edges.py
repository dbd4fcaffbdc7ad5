"""The use of edges that the labels choose, beside always diffusing and never using them."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.nodes.datasets import LEFT_OUT, accuracy, auroc, open_set, percent
from benchmarks.store import Results, Row
from benchmarks.tables import table
from hyperood import NodeDetector

USES = ("auto", "diffuse", "ignore")


def run_edges(root: Path, results: Results, sets: Sequence[str], seeds: int, device: str) -> None:
    """Run each trial that `results` lacks."""
    for name in sets:
        for choice in range(len(LEFT_OUT[name])):
            for seed in range(seeds):
                key = {"set": name, "choice": choice, "seed": seed}
                results.compute(key, partial(_measure, root, name, choice, seed, device))


def write_edges(results: Results) -> None:
    """Write the means over seeds for each choice of left-out classes, and over all choices."""
    rows = []
    for name in filter(lambda name: results.rows(set=name), LEFT_OUT):
        for choice, classes in enumerate(LEFT_OUT[name]):
            if found := results.rows(set=name, choice=choice):
                rows.append([name, ", ".join(map(str, classes)), *_cells(found)])
        rows.append([name, "**mean**", *_cells(results.rows(set=name))])
    figures = [f"{value}, `{use}`" for value in ("AUROC", "Accuracy") for use in USES]
    results.write_table(table(["Graph", "Left out", "Chosen", *figures, "False alarms"], rows, 3))


def _measure(root: Path, name: str, choice: int, seed: int, device: str) -> dict[str, Any]:
    data, values = open_set(root, name, choice, seed), {}
    for use in USES:
        detector = NodeDetector(edges=use, device=device, random_state=seed).fit(data)
        values[f"auroc_{use}"] = auroc(data, detector.decision_function(data))
        values[f"accuracy_{use}"] = accuracy(data, detector.class_proba(data))
        if use == "auto":
            alarms = percent(detector.predict(data)[(data.test_mask & ~data.ood).numpy()])
            values |= {"chosen": detector.edge_use_.kind, "alarms": alarms}
    return values


def _cells(rows: list[Row]) -> list[str]:
    chosen = Counter(row["chosen"] for row in rows).most_common()
    names = [f"{value}_{use}" for value in ("auroc", "accuracy") for use in USES]
    means = (f"{fmean(row[name] for row in rows):.1f}" for name in (*names, "alarms"))
    return [", ".join(f"{kind} {count}" for kind, count in chosen), *means]
