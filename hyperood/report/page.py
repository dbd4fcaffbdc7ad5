"""The HTML report: one file, which needs no network and runs no script but its own."""

import os
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hyperood.batch.feeding import is_paths
from hyperood.batch.runner import Summary, keeping
from hyperood.detectors.items import ItemDetector
from hyperood.io.atomic import atomic_write
from hyperood.io.opening import path_list
from hyperood.io.output import check_output
from hyperood.report.cards import MAX_CARDS, Deck
from hyperood.report.findings import Findings, check_size, gather
from hyperood.report.histogram import Histogram
from hyperood.report.payload import payload
from hyperood.report.rendering import asset, render
from hyperood.report.tree import DiskTree
from hyperood.scoring import CalibrationWarning
from hyperood.scoring.conformal import check_rate
from hyperood.scoring.summary import describe_families, percent
from hyperood.version import __version__

if TYPE_CHECKING:
    from hyperood.batch.audit import Audit
    from hyperood.detectors.errors import Intervals

_SCRIPTS = ("dom.js", "drawing.js", "cards.js", "table.js", "controls.js")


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
    intervals: "Intervals | None" = None,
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
        cards: How many of the most unfamiliar items have their card open, up to 200. With 0, the
            page holds no training structure.
        intervals: Adds an `ErrorModel`'s expected errors, from a column of the file.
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
    check_rate(*(("alpha", alpha) if fdr is None else ("fdr", fdr)))
    files = path_list(source) if is_paths(source) else []
    check_page(path, cards, *files)
    detector.info()  # which refuses a detector that is not fitted
    records = gather(detector, source, ids, keeping(reading, intervals) if files else reading)
    if intervals and not set(intervals.columns) <= records.columns.keys():
        raise ValueError(f"intervals need a file or records with the columns {intervals.columns}.")
    with _cautions() as cautions:
        findings = Findings.of(detector, records, alpha, fdr, intervals, workers, progress)
    title = title or ", ".join(Path(file).name for file in files[:5] if str(file) != "-")
    coverage = percent(intervals.coverage) if intervals else ""
    _write_page(findings, path, title, cards, workers, cautions, coverage)
    return findings.summary


def write_audit_report(
    found: "Audit",
    path: str | os.PathLike[str],
    *,
    title: str = "",
    cards: int = 12,
    workers: int | None = None,
) -> None:
    """Write what `audit` found as one offline page, atomically.

    Args:
        found: The result of `audit`, of up to 1,000,000 records.
        path: The .html file to write.
        title: What the page calls the input.
        cards: As in `write_report`.
        workers: How many processes draw; by default one for each core.
    """
    check_page(path, cards)
    check_size(len(found.records))
    findings = Findings(
        found.detector,
        found.records,
        found.table,
        found.summary,
        "score" if found.screening else "ranks",
        found.alpha,
        found.screening,
        found.fdr,
    )
    _write_page(findings, path, title, cards, workers, [])


def check_page(path: str | os.PathLike[str], cards: int, *inputs: Any) -> None:
    """Before any work is done, refuse a page that cannot be written or would replace an input."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {path}: end its name with .html.")
    if not 0 <= cards <= MAX_CARDS:
        raise ValueError(f"cards must be from 0 to {MAX_CARDS}, not {cards}.")
    check_output(path, *inputs)


def _write_page(
    findings: Findings,
    path: str | os.PathLike[str],
    title: str,
    cards: int,
    workers: int | None,
    cautions: list[str],
    coverage: str = "",
) -> None:
    detector, pool, summary = findings.detector, findings.pool, findings.summary
    facts, deck = detector.info(), Deck.of(findings, cards, workers)
    noun = facts["input"].split()[0].removesuffix("s")
    words = {"noun": noun, "coverage": coverage, "rule": findings.rule, "name": Path(path).stem}
    style, script = asset("card.css", "page.css"), asset(*_SCRIPTS)
    listed = describe_families(pool, findings.records.rows, findings.records.ids) if pool else []
    html = render(
        "report.html",
        **words,
        title=title,
        facts=facts,
        summary=summary,
        sentences=[sentence for sentence in summary.sentences if sentence not in listed],
        rate=findings.rate,
        pool_rate=findings.pool_rate,
        cautions=cautions,
        families=findings.families,
        tree=DiskTree.of(pool.tree) if pool and pool.tree else None,
        too_large_for_tree=findings.rule == "score" and not pool and summary.flagged is not None,
        histogram=Histogram.of(findings),
        usual_distance=noun != "molecule" and detector.scorer_.usual_distance(),
        cards=deck.highest,
        draws_training=sum("sketch" in known for known in deck.known),
        table=findings.table,
        marks=_marks(findings),
        failed=np.flatnonzero(findings.table["error"] != ""),
        payload=payload(findings, deck, bool(cards), **words),
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'",
        version=__version__,
    )
    with atomic_write(path) as temporary:
        temporary.write_bytes(html.encode(errors="backslashreplace"))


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


def _marks(findings: Findings) -> list[tuple[str, int]]:
    """Count the rows of each kind that only an audit finds."""
    names = {"near_copy": "Near copy", "duplicates": "Duplicated", "discovery": "Discovery"}
    return [
        (label, int(np.ma.filled(findings.table[name] > 0, False).sum()))
        for name, label in names.items()
        if name in findings.table and name not in findings.kept
    ]


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
