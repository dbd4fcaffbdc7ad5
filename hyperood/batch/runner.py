"""Score an input of any size: in chunks, in order, on all cores and in constant memory."""

import hashlib
import json
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hyperood.batch import feeding
from hyperood.batch.journal import Journal, chunk_digest, content_digest, sole_writer
from hyperood.batch.workers import map_in_order
from hyperood.data import Records
from hyperood.detectors.items import ItemDetector
from hyperood.io.opening import Paths, path_list
from hyperood.io.output import Table, check_output, check_table, write_table
from hyperood.io.sources import PathLike
from hyperood.manifolds import describe
from hyperood.scoring import Assessment
from hyperood.version import __version__

if TYPE_CHECKING:
    from hyperood.detectors.errors import Intervals


@dataclass
class Summary:
    """What a run found.

    Attributes:
        rows: The number of input records.
        unreadable: How many of them have an error instead of a score.
        flagged: How many were flagged; None if the model cannot reach the rate that was asked.
        first_error: The first unreadable record's number and reason.
        known: How many are identical to a training item.
        sentences: What a screen found in the pool as a whole, and what to inspect.
        no_interval: How many have a score but, for want of a prediction, no interval.
    """

    rows: int = 0
    unreadable: int = 0
    flagged: int | None = None
    first_error: str = ""
    known: int = 0
    sentences: Sequence[str] = ()
    no_interval: int = 0

    def add(self, table: Table) -> None:
        """Count a table of results."""
        failed = np.flatnonzero(table["error"] != "")
        if len(failed) and not self.unreadable:
            self.first_error = f"row {table['row'][failed[0]]}: {table['error'][failed[0]]}"
        self.rows += len(table["row"])
        self.unreadable += len(failed)
        self.known += int(np.ma.filled(table["known"], 0).sum())
        if "low" in table and table["low"].dtype.kind == "f":  # a kept column is text
            self.no_interval += int(np.isnan(table["low"]).sum()) - len(failed)
        if np.ma.count(table["ood"]):
            self.flagged = (self.flagged or 0) + int(table["ood"].sum())

    def require_readable(self) -> None:
        """Raise ValueError if no record could be read."""
        if self.unreadable == self.rows:
            raise ValueError(f"No record is readable ({self.first_error}).")


def score_chunks(
    detector: ItemDetector,
    source: Any,
    *,
    alpha: float = 0.05,
    intervals: "Intervals | None" = None,
    workers: int | None = None,
    scheduler: Any = None,
    **reading: Any,
) -> Iterator[Table]:
    """Yield the results for one chunk of records after another, in the input's order.

    Args:
        detector: A fitted graph detector or `EmbeddingDetector`.
        source: A file or folder, or any iterable of SMILES, molecules, graphs or vectors.
        alpha: The share of familiar items that may be flagged.
        intervals: Adds an `ErrorModel`'s columns, from the file's own predictions.
        workers: How many processes; by default one for each core. Results don't depend on it.
        scheduler: A Dask scheduler's address, or a `Client`, whose workers score instead.
        **reading: For a file, the options of `read_graphs`.

    Yields:
        A dict of (n,) arrays, which `pandas.DataFrame` takes: `row`, `id`, `score`, `p_value`,
        `ood`, `nearest`, `error`, `known`, the detector's `notes` and the kept columns. An
        unreadable record has its reason under `error`, NaN for its numbers, and a masked `ood` and
        `known`.
    """
    if feeding.is_paths(source):
        chunks = feeding.read_stream(detector, source, **keeping(reading, intervals))
    elif reading or (intervals and not isinstance(source, Records)):
        raise TypeError(f"{', '.join(reading) or 'intervals'} applies to files only.")
    else:
        chunks = _numbered_chunks(source)
    return _score(detector, chunks, alpha, intervals, workers, scheduler)


def score_file(
    detector: ItemDetector,
    source: Paths,
    output: PathLike | None = None,
    *,
    alpha: float = 0.05,
    intervals: "Intervals | None" = None,
    resume: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    progress: Callable[[int, int | None], None] | None = None,
    **reading: Any,
) -> Summary:
    """Score a file and write the results, as `hyperood score` does.

    Finished chunks are kept in `OUTPUT.partial`, and `output` appears only when it is whole.

    Args:
        detector: A fitted graph detector or `EmbeddingDetector`.
        source: A file or folder, "-" for standard input, or a list of these.
        output: A .csv, .tsv, .xlsx or .parquet file. None is CSV on standard output.
        alpha: The share of familiar items that may be flagged.
        intervals: Adds an `ErrorModel`'s columns, from the file's own predictions.
        resume: Go on from the last whole chunk of a run that was cut short, if there was one.
        workers: How many processes; by default one for each core. Results don't depend on it.
        scheduler: A Dask scheduler's address, or a `Client`, whose workers score instead.
        progress: Called after each chunk with the rows done, and None for the unknown total.
        **reading: The options of `read_graphs`.

    Raises:
        ValueError: The input is damaged or has no readable record; or `resume` was asked, and the
            model, the input or an option has changed.
        OSError: The output cannot be written, another run is writing it, or a worker died.
    """
    sources = path_list(source)
    streams = any(map(_is_stream, sources))
    check_output(output, *sources)
    check_table(output)
    if resume and (streams or _is_stream(output)):
        raise ValueError("Only a run from a file to a file can be resumed.")
    reading = keeping(reading, intervals)
    chunks, summary = feeding.read_stream(detector, source, **reading), Summary()
    faults: list[ValueError] = []

    def counted(tables: Iterable[Table]) -> Iterator[Table]:
        for table in tables:
            summary.add(table)
            check_table(output, summary.rows)
            if progress:
                progress(summary.rows, None)
            yield table
        if not faults:
            summary.require_readable()

    if output is None or _is_stream(output):
        write_table(output, counted(_score(detector, chunks, alpha, intervals, workers, scheduler)))
        return summary
    run: dict[str, object] = {
        "model": _model_digest(detector),
        "input": None if streams else [content_digest(Path(path).expanduser()) for path in sources],
        "options": [alpha, {name: value for name, value in sorted(reading.items()) if value}],
        "intervals": intervals and intervals.settings,
        "version": __version__,
    }
    journal_path = Path(f"{output}.partial")
    check_output(journal_path, *sources)
    with sole_writer(Path(output)), Journal(journal_path, run, resume) as journal:
        digests: deque[str] = deque()
        try:
            remaining = journal.unfinished(chunks)
        except ValueError:
            journal.stop_at_bad_input()
            raise

        def noted() -> Iterator[Records]:
            try:
                for records in remaining:
                    digests.append(chunk_digest(records))
                    yield records
            except ValueError as fault:
                faults.append(fault)  # the chunks before it are finished first

        for table in journal:
            summary.add(table)
        for table in counted(_score(detector, noted(), alpha, intervals, workers, scheduler)):
            journal.append(table, digests.popleft())
        if faults:
            journal.stop_at_bad_input()
            raise faults[0]
        write_table(output, journal)
    return summary


def score_chunk(
    detector: ItemDetector, alpha: float, records: Records, intervals: "Intervals | None" = None
) -> Table:
    """Score one chunk. This is all that a worker does, on one machine or in a cluster."""
    records = feeding.parsed(detector.packer(), records)
    found = detector.assess(records.items, on_error="keep")
    flags = detector.flag(found.p_values, alpha) if detector.can_flag(alpha) else None
    return result_table(detector, records, found, flags, intervals(records) if intervals else None)


def result_table(
    detector: ItemDetector,
    records: Records,
    found: Assessment,
    flags: NDArray[np.bool_] | None,
    further: Table | None = None,
) -> Table:
    """Lay out the output's columns. Where nothing could be judged, `ood` is masked and not 0."""
    ood = np.ma.masked_all(len(records), int) if flags is None else flags.astype(int)
    table: Table = {
        "row": records.rows,
        "id": records.ids,
        "score": found.scores,
        "p_value": found.p_values,
        "ood": np.ma.masked_where(np.isnan(found.p_values), ood),
        "nearest": found.nearest,
        "error": found.errors,
        "known": np.ma.masked_where(found.errors != "", found.known.astype(int)),
        **detector.notes(records.items, found, np.ma.filled(ood, 0)),
        **(further or {}),
    }
    return with_kept(table, records)


def with_kept(results: Table, records: Records) -> Table:
    """Add the user's own columns. One that has a result's name gets the prefix `input_`."""
    table = dict(results)
    for name, values in records.columns.items():
        while name in table:
            name = f"input_{name}"
        table[name] = values
    return table


def _score(
    detector: ItemDetector,
    chunks: Iterable[Records],
    alpha: float,
    intervals: "Intervals | None",
    workers: int | None,
    scheduler: Any,
) -> Iterator[Table]:
    detector.flag(np.zeros(0), alpha)  # warn of an alpha out of reach once, and before the work
    score, params = (
        partial(score_chunk, detector, alpha, intervals=intervals),
        detector.get_params(),
    )
    if scheduler is not None:
        from hyperood.batch.distributed import map_on_cluster

        return map_on_cluster(score, chunks, scheduler)
    if torch.device(params["device"]).type == "cpu":
        return map_in_order(score, chunks, workers, prepare=detector.scorer_.prepare)
    # The GPU stays with this process, and the workers only parse.
    chunks = map_in_order(partial(feeding.parsed, detector.packer()), chunks, workers)
    return map(score, chunks)


def keeping(reading: dict[str, Any], intervals: "Intervals | None") -> dict[str, Any]:
    """Add the columns that the intervals need to those that are kept."""
    if intervals is None:
        return reading
    kept = reading.get("keep_columns", ())
    names = [*([kept] if isinstance(kept, str) else kept), *intervals.columns]
    return reading | {"keep_columns": list(dict.fromkeys(names))}


def _numbered_chunks(items: Records | Iterable) -> Iterator[Records]:
    if isinstance(items, Records):
        yield from feeding.in_chunks(items)
        return
    if hasattr(items, "columns"):
        raise ValueError("Pass one column of the table, such as table['smiles'], or an array.")
    items, row = iter(items), 1
    while chunk := list(islice(items, feeding.CHUNK_SIZE)):
        yield from feeding.in_chunks(Records.of(chunk, first_row=row))
        row += len(chunk)


def _is_stream(path: PathLike | None) -> bool:
    """Whether `path` is a standard stream, a pipe or a device, none of which can be read twice."""
    if path is None or str(path) == "-" or str(path).startswith("/dev/std"):
        return True
    return Path(path).is_fifo() or Path(path).is_char_device()


def _model_digest(detector: ItemDetector) -> str:
    def digest(value: Any) -> Any:
        if isinstance(value, np.generic):  # which a model file holds as a plain number
            return value.item()
        if isinstance(value, torch.nn.Module):  # a manifold
            return json.dumps(describe(value))
        if isinstance(value, csr_array):
            return [
                value.data,
                value.indices.astype(np.int64, copy=False),
                np.diff(value.indptr).tolist(),
            ]
        array = np.asarray(value.detach().cpu() if isinstance(value, torch.Tensor) else value)
        # A bank may take a gigabyte, which a checksum reads several times as fast as a hash does.
        return zlib.crc32(
            json.dumps(array.tolist(), default=repr).encode()
            if array.dtype == object
            else array.ravel().data
        )

    settings = getattr(detector.packer(), "keywords", None)
    state = [settings, detector.file_schema_, detector.get_state()]
    return hashlib.sha256(json.dumps(state, default=digest).encode()).hexdigest()
