"""The time and size of a report on 100,000 molecules, beside `hyperood score` on the same file.

python -m benchmarks.report_speed DATA

DATA holds moleculenet/{lipo,zinc250k}.csv. A run that is already stored is skipped. It needs
Chromium and an idle machine.
"""

import argparse
import csv
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter

from benchmarks.browser import chromium, open_report
from benchmarks.measure import side_by_side
from benchmarks.scale import FLAGS, model, zinc
from benchmarks.scale_features import call
from benchmarks.store import Results
from benchmarks.tables import table

ROWS, RUNS = 100_000, 2


def measure(data: Path, kind: str) -> dict[str, float]:
    """Run both commands, then open the page and check it against the CSV."""
    files, page_path = (model(data, kind), zinc(data, ROWS)), Path("report.html")
    calls = {
        "score": partial(call, "score", *files, "-o", "scores.csv"),
        "report": partial(call, "report", *files, "-o", page_path),
    }
    found = side_by_side(calls, repeats=1, warmups=0)
    with Path("scores.csv").open(newline="") as lines:
        flagged = sum(row["ood"] == "1" for row in csv.DictReader(lines))
    with chromium() as browser:
        start = perf_counter()
        page, faults = open_report(browser, page_path)
        found["open"] = perf_counter() - start
        assert page.inner_text("#count").endswith(f" of {ROWS:,}")
        start = perf_counter()
        page.get_by_role("button", name="SMILES").click()
        page.wait_for_selector("th.smiles[aria-sort]")
        found["sort"] = perf_counter() - start
        page.click("button[value=Flagged]")
        assert page.inner_text("#count").endswith(f" of {flagged:,}")
    return found | {"mb": page_path.stat().st_size / 1e6, "faults": len(faults)}


def write_table(results: Results) -> None:
    """Give the mean of the runs."""
    rows = []
    for kind in FLAGS:
        runs = results.rows(model=kind)
        mean = {key: fmean(run[key] for run in runs) for key in runs[0] if key != "model"}
        seconds = {key: f"{mean[key]:.1f} s" for key in ("score", "report", "open", "sort")}
        score, report, opens, sorts = seconds.values()
        ratio, size = f"{mean['report'] / mean['score']:.2f}", f"{mean['mb']:.1f} MB"
        rows.append(
            [kind, score, report, ratio, size, opens, sorts, sum(r["faults"] for r in runs)]
        )
    header = ["Model", "`score`", "`report`", "Ratio", "Page", "Opens in", "Sorts SMILES in"]
    results.write_table(table([*header, "Console errors and requests"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="a folder that keeps inputs and models")
    parser.add_argument("--most", type=int, help="stop after this many new runs")
    arguments = parser.parse_args()
    results, data = Results("report_speed"), arguments.data.resolve()
    keys = [{"model": kind, "run": run} for run in range(RUNS) for kind in FLAGS]
    with tempfile.TemporaryDirectory() as temporary, chdir(arguments.work or temporary):
        for key in [key for key in keys if not results.rows(**key)][: arguments.most]:
            print(results.add(key, measure(data, key["model"])), flush=True)
    if all(results.rows(**key) for key in keys):
        write_table(results)


if __name__ == "__main__":
    main()
