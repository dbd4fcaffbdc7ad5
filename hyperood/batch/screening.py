"""Screen records as one pool, into a table of results."""

from typing import NamedTuple

import numpy as np

from hyperood.batch.runner import Summary, result_table
from hyperood.data import Graphs, Records
from hyperood.detectors.items import ItemDetector
from hyperood.io.output import Table
from hyperood.scoring import Screening
from hyperood.scoring.progress import Progress
from hyperood.scoring.summary import describe_pool


class Screened(NamedTuple):
    """A screening's table, its totals and sentences, and the screening itself."""

    table: Table
    summary: Summary
    found: Screening


def require_readable(records: Records) -> None:
    """Raise ValueError, with the first reason, if none of some packed graphs could be read."""
    if isinstance(records.items, Graphs) and len(records) and (records.errors != "").all():
        raise ValueError(f"No record is readable (row {records.rows[0]}: {records.errors[0]}).")


def screen_records(
    detector: ItemDetector, records: Records, fdr: float, progress: Progress | None = None
) -> Screened:
    """Screen packed records. The table has the columns of `score`, and each row's `family`."""
    require_readable(records)
    found = detector.screen(records.items, fdr, on_error="keep", progress=progress)
    flags = found.flagged if detector.can_flag(fdr) else None
    table = result_table(
        detector, records, found, flags, {"family": np.ma.masked_less(found.family, 0)}
    )
    summary = Summary(sentences=describe_pool(found, fdr, records.rows, records.ids))
    summary.add(table)
    return Screened(table, summary, found)
