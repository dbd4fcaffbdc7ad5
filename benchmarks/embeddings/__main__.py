"""Measure what is not stored yet, and write the tables.

python -m benchmarks.embeddings DATA [--cases standard default heads speed] [--seeds 0 1]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.embeddings.baselines import standard_scores
from benchmarks.embeddings.datasets import CLINC, Task, catalog
from benchmarks.embeddings.tables import HEADS, write_tables
from benchmarks.measure import side_by_side
from benchmarks.store import RESULTS, Results, Row
from hyperood import EmbeddingDetector

CASES = ("standard", "default", "heads", "speed")


def auc(task: Task, scores: NDArray) -> float:
    """The AUC in percent of the scores of the familiar rows, followed by the novel ones."""
    return 100 * roc_auc_score(np.arange(len(scores)) >= len(task.familiar), scores)


def standard(task: Task) -> Row:
    """The AUC of each standard score."""
    scores = standard_scores(task.train, task.classes, np.r_[task.familiar, task.novel])
    return {name: auc(task, values) for name, values in scores.items()}


def ours(task: Task, screen: bool = False, labels: bool = True, **settings: object) -> Row:
    """The AUC, and the percentages that are flagged at α = 0.05."""
    detector = EmbeddingDetector(**settings).fit(task.train, task.classes if labels else None)
    pool = np.r_[task.familiar, task.novel]
    found = detector.assess(pool)
    false, true = np.split(100 * detector.flag(found.p_values), [len(task.familiar)])
    spare = 100 * detector.predict(task.spare).mean()
    row = {"auc": auc(task, found.scores), "false": false.mean(), "true": true.mean()}
    if screen:
        row["screen"] = auc(task, detector.screen(pool).scores)
    return row | {"spare": spare}


def speed(task: Task) -> Row:
    """Seconds to fit, and to score 100,000 rows beside scikit-learn's brute-force search."""
    rng = np.random.default_rng(0)
    rows = rng.choice(task.familiar, 100_000)
    rows += 0.01 * rng.standard_normal(rows.shape, np.float32)
    labelled, plain = EmbeddingDetector(), EmbeddingDetector()
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(task.train)
    fits = {
        "`fit` with labels": lambda: labelled.fit(task.train, task.classes),
        "`fit` without labels": lambda: plain.fit(task.train),
    }
    scoring = {
        "Score 100,000 rows, fitted with labels": lambda: labelled.decision_function(rows),
        "Score 100,000 rows, fitted without": lambda: plain.decision_function(rows),
        "scikit-learn's brute-force kNN of the same rows": lambda: search.kneighbors(rows),
    }
    return side_by_side(fits, 1, 0) | side_by_side(scoring, 3, 0)


def methods(cases: list[str], family: str) -> Iterator[tuple[str, Callable[[Task], Row]]]:
    """Yield the name and the measurement of each method that these cases run on a family."""
    if "standard" in cases:
        yield "standard", standard
    if "default" in cases:
        yield "default", partial(ours, screen=True)
    if "heads" in cases and family in (*CLINC, "Digits"):
        yield from ((name, partial(ours, **settings)) for name, settings in HEADS.items())


def main(arguments: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.embeddings", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see datasets.py")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="*", type=int, default=range(5))
    parser.add_argument("--results", type=Path, default=RESULTS, help="where results are kept")
    options = parser.parse_args(arguments)
    results, sets = Results("embeddings", options.results), catalog(options.data)
    for seed in options.seeds:
        for name, (family, draw) in sets.items():
            task = draw(np.random.default_rng(seed))
            for method, measure in methods(options.cases, family):
                key = {"method": method, "family": family, "set": name, "seed": seed}
                results.compute(key, partial(measure, task))
    if "speed" in options.cases and "clinc_oos" in sets:
        results.add({"method": "speed"}, speed(sets["clinc_oos"][1](np.random.default_rng(0))))
    write_tables(results)


if __name__ == "__main__":
    main()
