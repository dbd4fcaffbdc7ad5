"""HGOOD-D under its paper's protocol, which picks settings for each pair by the test labels."""

import argparse
import math
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.graphs.experiments import run_on_workers
from benchmarks.graphs.harness import Trial
from benchmarks.graphs.methods import SCORE_SETTINGS
from benchmarks.graphs.protocols import PAIRS
from benchmarks.graphs.summary import Column, published
from benchmarks.store import RESULTS, Results, provenance
from benchmarks.tables import mean_spread, table

TUNING_SEEDS, REPORTED_SEEDS = range(100, 105), range(5)
# One setting is chosen after another, each with the best of those before it.
STAGES = (
    {"max_steps": (400, 150)},
    {"levels": ((10, 5), (10, 5, 2))},
    {"alpha": (1, 0)},
)
START = {"max_steps": 400, "levels": (10, 5), "alpha": 1}


def candidates(stage: dict, chosen: dict) -> list[dict]:
    """Return every combination of a stage's values, with the other settings as chosen."""
    return [chosen | dict(zip(stage, values, strict=True)) for values in product(*stage.values())]


def trials(pair: str, settings: dict, seeds: range | tuple) -> list[Trial]:
    """Return the trials of one pair's first n."""
    return [Trial("paper", settings, pair, "first", seed) for seed in seeds]


def aucs(results: Results, wanted: list[Trial]) -> dict[str, list[float]]:
    """Return each score's AUC on those of the trials that have run."""
    found = defaultdict(list)
    for row in (row for trial in wanted for row in results.rows(**trial.key)):
        for score, auc in row["auc"].items():
            found[score].append(auc)
    return found


def main() -> None:
    """Tune, run the reported seeds, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where results are kept")
    parser.add_argument("--workers", type=int, default=1, help="processes, one thread each")
    parser.add_argument("--minutes", type=float, default=math.inf, help="then start no more fits")
    parser.add_argument("--device", help="where the networks train, such as cuda")
    options = parser.parse_args()
    results, deadline = (
        Results("paper", options.results / "graphs"),
        time.time() + 60 * options.minutes,
    )

    def run(wanted: list[Trial]) -> None:
        if missing := [trial for trial in wanted if not results.rows(**trial.key)]:
            run_on_workers(missing, options, deadline)
        if time.time() > deadline:
            raise SystemExit("Out of time; run it again to go on.")

    def tuning(pair: str, settings: dict) -> dict[str, float]:
        found = aucs(results, trials(pair, settings, TUNING_SEEDS))
        return {score: fmean(values) for score, values in found.items()}

    chosen = dict.fromkeys(PAIRS, START)
    for stage in STAGES:
        tried = {pair: candidates(stage, chosen[pair]) for pair in PAIRS}
        run([t for pair in PAIRS for each in tried[pair] for t in trials(pair, each, TUNING_SEEDS)])
        chosen = {p: max(tried[p], key=lambda each: max(tuning(p, each).values())) for p in PAIRS}
    run([trial for pair in PAIRS for trial in trials(pair, chosen[pair], REPORTED_SEEDS)])

    columns = [Column(pair, [pair], ["first"]) for pair in PAIRS] + [Column("", PAIRS, ["first"])]
    quoted, rows, by_pair = published("table1", columns)["HGOOD-D"], [], []
    for pair, theirs in zip(PAIRS, quoted, strict=False):
        settings, scores = chosen[pair], tuning(pair, chosen[pair])
        score = max(scores, key=scores.__getitem__)
        by_pair.append(aucs(results, trials(pair, settings, REPORTED_SEEDS))[score])
        levels = " → ".join(map(str, settings["levels"]))
        choices = [settings["max_steps"], levels, settings["alpha"], *SCORE_SETTINGS[score]]
        rows.append([pair.replace("+", " + "), *choices, mean_spread(by_pair[-1]), theirs])
    rows.append(
        ["Mean", *[""] * 5, mean_spread(map(fmean, zip(*by_pair, strict=True))), quoted[-1]]
    )
    header = [
        "Pair",
        "Steps",
        "Hierarchy",
        "α",
        "Score τ",
        "Prototype weight",
        "AUC, tuned on test labels",
        "*Quoted*",
    ]
    machines = provenance(used for _, used in results.select())
    text = f"{table(header, rows, labels=6)}\n\n{machines}\n"
    (options.results / "graph_tuned.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
