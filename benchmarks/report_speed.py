"""The time and size of a report on 5,000 and on 100,000 molecules, beside `hyperood score`.

python -m benchmarks.report_speed DATA

DATA holds moleculenet/{lipo,zinc250k}.csv. A run that is already stored is skipped. It needs
Chromium and an idle machine.
"""

import argparse
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter

import pandas as pd

from benchmarks.browser import chromium, open_report
from benchmarks.measure import side_by_side
from benchmarks.scale_inputs import call, model, zinc
from benchmarks.store import Results
from benchmarks.tables import table

SIZES, RUNS = (100_000, 5000), 2
# From an open card, step down the table until one lacks its drawing or those of its neighbours.
COUNT_DRAWN = """(rows) => {
    let count = 0;
    while (count < rows && document.querySelectorAll("#opened .drawing").length === 4) {
        document.getElementById("later").click();
        count++;
    }
    return count;
}"""


def measure(data: Path, rows: int) -> dict[str, float]:
    """Run both commands, then open the page and check what it exports against the CSV."""
    files, page_path = (model(data), zinc(data, rows)), Path("report.html")
    calls = {
        "score": partial(call, "score", *files, "-o", "scores.csv"),
        "report": partial(call, "report", *files, "-o", page_path),
    }
    found = side_by_side(calls, repeats=1, warmups=0)
    with chromium() as browser:
        start = perf_counter()
        page, faults = open_report(browser, page_path)
        found["open"] = perf_counter() - start
        page.click("#table td.score")
        found["drawn"] = page.evaluate(COUNT_DRAWN, rows)
        page.keyboard.press("Escape")
        page.click("th.row button")
        with page.expect_download() as download:
            page.click("#export")
        exported, scored = pd.read_csv(download.value.path()), pd.read_csv("scores.csv")
    pd.testing.assert_frame_equal(exported[scored.columns], scored, check_dtype=False)
    size = page_path.stat().st_size / 1e6
    return found | {"mb": size, "exported": len(exported), "faults": len(faults)}


def write_table(results: Results) -> None:
    """Give the mean of the runs."""
    lines = []
    for size in sorted(SIZES):
        runs = results.rows(molecules=size)
        mean = {key: fmean(run[key] for run in runs) for key in runs[0]}
        score, report, opens = (f"{mean[key]:.1f} s" for key in ("score", "report", "open"))
        ratio, page = f"{mean['report'] / mean['score']:.2f}", f"{mean['mb']:.1f} MB"
        counts = (f"{mean[key]:,.0f}" for key in ("drawn", "exported", "faults"))
        lines.append([f"{size:,}", score, report, ratio, page, opens, *counts])
    header = ["Molecules", "`score`", "`report`", "Ratio", "Page", "Opens in", "Drawn cards"]
    results.write_table(table([*header, "Rows exported", "Console errors and requests"], lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="a folder that keeps inputs and models")
    parser.add_argument("--most", type=int, help="stop after this many new runs")
    arguments = parser.parse_args()
    results, data = Results("report_speed"), arguments.data.resolve()
    keys = [{"molecules": size, "run": run} for size in SIZES for run in range(RUNS)]
    with tempfile.TemporaryDirectory() as temporary, chdir(arguments.work or temporary):
        for key in [key for key in keys if not results.rows(**key)][: arguments.most]:
            print(results.add(key, measure(data, key["molecules"])), flush=True)
    if all(results.rows(**key) for key in keys):
        write_table(results)


if __name__ == "__main__":
    main()
