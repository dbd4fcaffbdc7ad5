"""The HTML report: one file, which needs no network and runs no script but its own."""

import gzip
import json
import os
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperood.batch.feeding import is_paths
from hyperood.batch.runner import Summary
from hyperood.detectors.items import ItemDetector
from hyperood.io.atomic import atomic_write
from hyperood.io.opening import path_list
from hyperood.io.output import check_output
from hyperood.report import charts
from hyperood.report.cards import MAX_CARDS, top_cards
from hyperood.report.findings import Findings, gather
from hyperood.report.rendering import asset, render
from hyperood.scoring import CalibrationWarning
from hyperood.scoring.conformal import check_rate
from hyperood.version import __version__

# A browser holds at most twice this in one string.
MAX_TEXT = 250_000_000
_RESULTS = ("row", "id", "score", "p_value", "ood", "nearest", "error", "known", "family")


def write_report(
    detector: ItemDetector,
    source: Any,
    path: str | os.PathLike[str],
    *,
    alpha: float = 0.05,
    fdr: float | None = None,
    ids: ArrayLike | None = None,
    title: str = "",
    cards: int = 12,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **reading: Any,
) -> Summary:
    """Score up to 1,000,000 items, and write one offline page about them, atomically.

    Args:
        detector: A fitted graph detector or `EmbeddingDetector`.
        source: A file or folder, or anything that the detector scores. Unreadable items are listed.
        path: The .html file to write.
        alpha: The share of familiar items that may be flagged.
        fdr: Screen the items as a pool at this false discovery rate, instead.
        ids: (n,) Names for the items, in place of their own.
        title: What the page calls the input; by default a file's name.
        cards: How many of the most unfamiliar items get a card, up to 200.
        workers: How many processes; by default one for each core.
        progress: Called with the rows done, and their number in all.
        **reading: For a file, the options of `read_graphs`. Kept columns join the table.

    Returns:
        How many rows were read, unreadable and flagged.

    Raises:
        ValueError: The input is too large, is damaged, or has no readable record.
    """
    if not isinstance(detector, ItemDetector):
        raise ValueError("A report needs a detector of graphs, molecules or embeddings.")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {path}: end its name with .html.")
    if not 0 <= cards <= MAX_CARDS:
        raise ValueError(f"cards must be from 0 to {MAX_CARDS}, not {cards}.")
    check_rate(*(("alpha", alpha) if fdr is None else ("fdr", fdr)))
    files = path_list(source) if is_paths(source) else []
    check_output(path, *files)
    facts = detector.info()
    records = gather(detector, source, ids, reading)
    with _cautions() as cautions:
        findings = Findings.of(detector, records, alpha, fdr, workers, progress)

    table, shown = findings.table, top_cards(findings, cards)
    kept = {name: values for name, values in table.items() if name not in _RESULTS}
    disk, dots = charts.disk(findings, shown)
    style, script = asset("card.css", "page.css"), asset("table.js")
    html = render(
        "report.html",
        title=title or ", ".join(Path(file).name for file in files[:5] if str(file) != "-"),
        noun=facts["input"].split()[0].removesuffix("s"),
        facts=facts,
        summary=findings.summary,
        alpha=alpha,
        fdr=fdr,
        cautions=cautions,
        histogram=charts.Histogram.of(findings, alpha),
        disk=disk,
        dots=dots,
        pins=charts.pins(disk.queries[: len(shown)]),
        usual_distance=detector.scorer_.usual_distance(),
        cards=shown,
        table=table,
        kept=kept,
        flagged=findings.flagged,
        failed=np.flatnonzero(table["error"] != ""),
        rows=_table_data(findings, list(kept)),
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'",
        version=__version__,
    )
    with atomic_write(path) as temporary:
        temporary.write_bytes(html.encode(errors="backslashreplace"))
    return findings.summary


@contextmanager
def _cautions() -> Iterator[list[str]]:
    """Collect calibration warnings for the page's reader, and then raise them as usual."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        yield texts
    for warning in caught:
        warnings.warn(warning.message, stacklevel=4)
        if warning.category is CalibrationWarning:
            texts.append(str(warning.message))


def _table_data(findings: Findings, kept: list[str]) -> str:
    """Return every row as columns of JSON, gzipped and in base64, which no id can break out of."""
    table, smiles = findings.table, findings.smiles
    verdicts = np.array(["Not flagged", "Flagged", "", "Unreadable"], object)
    codes = np.where(table["error"] != "", 3, np.ma.filled(table["ood"], 2))
    columns = [
        _column("Row", "row", np.diff(table["row"], prepend=0).tolist()),
        _column("ID", "id", table["id"].tolist()),
    ]
    if (codes != 2).any():
        columns.append(_column("Result", "result", verdicts[codes].tolist()))
    columns.append(_column("Score", "score", _numbers(table["score"].round(4))))
    if findings.detector.n_calibration_:
        columns.append(_column("p-value", "p", _numbers(table["p_value"].round(7))))
    columns.append(_column("Closest known", "text", table["nearest"].tolist()))
    if findings.screening and findings.screening.families:
        families = [f"family {n}" if n >= 0 else "" for n in findings.screening.family.tolist()]
        columns.append(_column("Family", "text", families))
    if findings.summary.known:
        known = np.where(np.ma.filled(table["known"], 0), "yes", "").tolist()
        columns.append(_column("In training set", "text", known))
    columns += [_column(name, "kept", list(map(str, table[name]))) for name in kept]
    if any(smiles):
        columns.append(_column("SMILES", "smiles", smiles))
    if findings.summary.unreadable:
        columns.append(_column("Problem", "problem", table["error"].tolist()))
    text = json.dumps(columns, separators=(",", ":"), allow_nan=False).encode()
    if len(text) > MAX_TEXT:
        raise ValueError(
            f"A report's table holds at most {MAX_TEXT // 10**6} MB of text, and this one has "
            f"{len(text) // 10**6}. Keep fewer columns, or use `hyperood score`."
        )
    return b64encode(gzip.compress(text, 4, mtime=0)).decode()


def _column(name: str, kind: str, values: list) -> dict[str, Any]:
    """Store a column that repeats itself as its distinct values, and a code for each row."""
    distinct: dict[Any, int] = {}
    codes = [distinct.setdefault(value, len(distinct)) for value in values]
    if 2 * len(distinct) > len(values):
        return {"name": name, "kind": kind, "values": values}
    return {"name": name, "kind": kind, "values": list(distinct), "codes": codes}


def _numbers(values: np.ndarray) -> list[float | None]:
    return np.ma.masked_invalid(values).tolist()


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
