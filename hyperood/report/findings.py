"""Score a whole input for a report, exactly as `hyperood score` and `hyperood screen` do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.batch import feeding
from hyperood.batch.runner import Summary, score_chunks, with_kept
from hyperood.batch.screening import screen_records
from hyperood.data import Graphs, Records
from hyperood.data.molecules import Molecule
from hyperood.detectors.base import one_each
from hyperood.detectors.items import ItemDetector
from hyperood.io.output import Table
from hyperood.scoring import Family, Screening
from hyperood.scoring.summary import describe_families

if TYPE_CHECKING:
    from hyperood.detectors.errors import Intervals

MAX_ROWS = 1_000_000
# Without an fdr, families are sought while the rows and the bank together are no more than this.
MOST_FOR_FAMILIES = 30_000


@dataclass(frozen=True, eq=False)
class Findings:
    """All n records with their results.

    Attributes:
        detector: What judged them.
        records: The input.
        table: The columns of the CSV.
        summary: Their totals.
        rule: What the flags are: those of "score", of "screen", or the highest "ranks" of a set
            that was scored against itself.
        rate: Their alpha or fdr.
        pool: The screening that families come from; None if they were not sought.
        pool_rate: Its rate.
    """

    detector: ItemDetector
    records: Records
    table: Table
    summary: Summary
    rule: Literal["score", "screen", "ranks"]
    rate: float
    pool: Screening | None
    pool_rate: float

    @classmethod
    def of(
        cls,
        detector: ItemDetector,
        records: Records,
        alpha: float,
        fdr: float | None,
        intervals: "Intervals | None",
        workers: int | None,
        progress: Callable[[int, int], None] | None,
    ) -> "Findings":
        """Judge each record alone or, if there is an `fdr`, all together."""
        small = len(records) + len(detector.bank_ids_) <= MOST_FOR_FAMILIES
        # SMILES are parsed as they are scored. Other molecules go first, to get a SMILES to show.
        if fdr or _lacks_smiles(records):
            records = feeding.parse_whole(detector, records, workers=workers, progress=progress)
        if fdr is not None:
            table, summary, found = screen_records(detector, records, fdr, progress)
            if intervals:
                table = _with_columns(table, intervals(records), records)
                summary = Summary(sentences=summary.sentences)
                summary.add(table)
            return cls(detector, records, table, summary, "screen", fdr, found, fdr)
        summary, tables = Summary(), []
        for table in score_chunks(
            detector, records, alpha=alpha, intervals=intervals, workers=workers
        ):
            summary.add(table)
            tables.append(table)
            if progress:
                progress(summary.rows, len(records))
        summary.require_readable()
        masked = {name: np.ma.concatenate([t[name] for t in tables]) for name in ("ood", "known")}
        table, pool = _joined(tables) | masked, None
        if small and summary.flagged is not None:
            records = feeding.parse_whole(detector, records, workers=workers)
            pool = detector.screen(records.items, alpha, on_error="keep")
            table = _with_columns(table, {"family": np.ma.masked_less(pool.family, 0)}, records)
            summary.sentences = describe_families(pool, records.rows, records.ids)
        return cls(detector, records, table, summary, "score", alpha, pool, alpha)

    @property
    def families(self) -> list[Family]:
        """The families that were found."""
        return self.pool.families if self.pool else []

    @property
    def kept(self) -> list[str]:
        """The names that the user's own columns have in the table."""
        return list(self.table)[len(self.table) - len(self.records.columns) :]

    @property
    def readable(self) -> NDArray[np.int64]:
        """The positions of the records that have a score."""
        return np.flatnonzero(~np.isnan(self.table["score"]))

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """(n,) False also where nothing could be judged."""
        return np.ma.filled(self.table["ood"], 0).astype(bool)

    @property
    def smiles(self) -> list[str]:
        """(n,) Each molecule's SMILES without its CXSMILES tail; "" for other items."""
        items = self.records.items
        texts = items.smiles if isinstance(items, Graphs) else items
        return [text.strip().partition(" ")[0] if isinstance(text, str) else "" for text in texts]

    def items(self, positions: NDArray[np.int64]) -> Any:
        """Return some readable records as packed graphs, or as vectors."""
        return self.detector.packer()(self.records[positions])


def gather(
    detector: ItemDetector, source: Any, ids: ArrayLike | None, reading: dict[str, Any]
) -> Records:
    """Return any input of `write_report` as records, unless there are too many."""
    if feeding.is_paths(source):
        records = _read(feeding.read_stream(detector, source, **reading))
    elif reading:
        raise TypeError(f"{', '.join(reading)} applies to files only.")
    elif isinstance(source, Records):
        records = source
    else:
        records = detector.records(source)
    check_size(len(records))
    if not len(records):
        raise ValueError("There is nothing to report on: the input has no records.")
    if ids is None:
        return records
    return replace(records, ids=one_each("ids", ids, len(records)).astype(str).astype(object))


def _read(chunks: Iterable[Records]) -> Records:
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        check_size(size := size + len(chunk))
    fields = _joined([{k: v for k, v in vars(part).items() if k != "columns"} for part in parts])
    return Records(**fields, columns=_joined([part.columns for part in parts]))


def _with_columns(table: Table, results: Table, records: Records) -> Table:
    """Put further results after the table's own, and before the kept columns."""
    own = list(table)[: len(table) - len(records.columns)]
    return with_kept({name: table[name] for name in own} | results, records)


def _lacks_smiles(records: Records) -> bool:
    return not isinstance(records.items, Graphs) and any(
        item.startswith("InChI=") if isinstance(item, str) else isinstance(item, Molecule)
        for item in records.items
    )


def _joined(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def check_size(rows: int) -> None:
    """Refuse more rows than a browser can hold."""
    if rows > MAX_ROWS:
        raise ValueError(
            f"A report holds at most {MAX_ROWS:,} rows, and this input has more. Report on a part "
            "of it, or use `hyperood score`, which has no limit."
        )
