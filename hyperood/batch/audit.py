"""Audit a data set, or a test set beside its training set, with no model to fit first."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.batch import feeding
from hyperood.batch.runner import Summary, result_table
from hyperood.batch.screening import require_readable
from hyperood.data import Records
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.graph import GraphDetector
from hyperood.detectors.items import ItemDetector
from hyperood.detectors.reasons import NO_REASON, Familiar
from hyperood.detectors.vectors import holds_vectors
from hyperood.io import Input
from hyperood.io.output import Table
from hyperood.scoring import Assessment, Screening
from hyperood.scoring.conformal import check_rate
from hyperood.scoring.summary import describe_pool, highest_rows, percent

NEAR_SIMILARITY = 0.8
NEAR_DISTANCE = 0.25  # of the usual distance from a training item to its nearest other


@dataclass(frozen=True, eq=False)
class Audit:
    """What an audit found in the n records of the test set, or of the one set.

    Attributes:
        table: (n,) columns, which `pandas.DataFrame` takes: those of `score`, and then `near_copy`,
            `duplicates` and `duplicate_of`. With a test set, also `discovery` and `family`.
        summary: The totals, and `sentences` on the set as a whole.
        screening: With a test set, its screening as a pool, with the families; otherwise None.
        detector: The detector that was fitted on the data.
        records: The n records, packed.
        alpha: The rate of the flags.
        fdr: The rate of the screening.
    """

    table: Table
    summary: Summary
    screening: Screening | None
    detector: ItemDetector
    records: Records
    alpha: float
    fdr: float


def audit(
    data: Any,
    test: Any = None,
    *,
    alpha: float = 0.05,
    fdr: float = 0.1,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **reading: Any,
) -> Audit:
    """Find a set's outliers and duplicates; or a test set's leaks, shift and new families.

    Args:
        data: A file or folder, or molecules, graphs or (n, d) vectors. Alone, each of its records
            is scored with itself and its copies left out, and `nearest` is its nearest other.
        test: The same kind of input. Its records are then scored against `data`, and screened.
        alpha: The share of familiar records that may be flagged. In one set, the p-value is a rank,
            so this share of any set is flagged.
        fdr: The false discovery rate of the test set's screening.
        workers: How many processes parse molecules; by default one for each core.
        progress: Called with the steps done and the steps in all, anew for each of parsing,
            fitting and screening.
        **reading: For files, the options of `read_graphs`. Columns are kept from the audited set.

    Example:
        >>> found = audit(["CCO", "OCC", "CCCO", "CCCCO", "CCCCCO", "CC(C)O", "c1ccccc1Br"])
        >>> found.table["duplicates"].tolist(), int(found.table["score"].argmax())
        ([1, 1, 0, 0, 0, 0, 0], 6)
    """
    check_rate("alpha", alpha)
    check_rate("fdr", fdr)
    if reading and not any(map(feeding.is_paths, (data, test))):
        raise TypeError(f"{', '.join(reading)} applies to files only.")
    own = reading if test is None else reading | {"keep_columns": ()}
    detector, records = _fitted(data, test is None, workers, progress, own)
    if test is None:
        return _audit_one(detector, records, alpha, fdr)
    if feeding.is_paths(test):
        tested = feeding.read_whole(detector, test, workers=workers, progress=progress, **reading)
    else:
        tested = test if isinstance(test, Records) else detector.records(test)
        tested = feeding.parse_whole(detector, tested, workers=workers, progress=progress)
    return _audit_test(detector, tested, alpha, fdr, progress)


def _fitted(
    data: Any, alone: bool, workers: int | None, progress: Callable | None, reading: dict[str, Any]
) -> tuple[ItemDetector, Records]:
    source = Input(data, **reading) if feeding.is_paths(data) else None
    detector: EmbeddingDetector | GraphDetector
    if source.schema.kind == "vectors" if source else holds_vectors(data):
        # Whitening fits the rows that it saw too well, so vectors are left out fold by fold.
        detector = EmbeddingDetector()
        if source:
            data = source.vectors()
            detector.fit(data.values, ids=data.ids, columns=data.names)
        else:
            detector.fit(data)
        records = detector.records(data)
    else:
        detector = GraphDetector(calibration=0 if alone else "auto")
        data = source.records() if source else data
        records = data if isinstance(data, Records) else detector.records(data)
        records = feeding.parse_whole(detector, records, workers=workers, progress=progress)
        if alone:  # outliers come in twos and threes; and among molecules, moments only blur them
            encoders = ("counts",) if any(records.items.smiles) else detector.encoders
            detector.set_params(encoders=encoders, n_neighbors=4)
        detector.fit(records.items, on_error="keep", progress=progress)
    detector.file_schema_ = source.schema if source else None
    return detector, records


def _audit_one(detector: ItemDetector, records: Records, alpha: float, fdr: float) -> Audit:
    scores = detector.decision_scores_
    readable = ~np.isnan(scores)
    items = records.items if readable.all() else records.items[readable]
    keys, (distances, rows) = detector.keys(items), detector.neighbors(items, 2)
    other = (
        np.arange(len(keys)),
        (detector.scorer_.reference_.keys[rows] != keys[:, None]).argmax(1),
    )
    ranked = np.sort(scores[readable][np.unique(keys, return_index=True)[1]])
    errors = np.full(len(records), "", object)
    errors[~readable] = records[~readable].errors if not readable.all() else ""
    found = Assessment(
        scores=scores[readable],
        p_values=(len(ranked) - np.searchsorted(ranked, scores[readable])) / len(ranked),
        nearest=detector.bank_ids_[rows[other]],
        known=np.zeros(len(keys), bool),
        nearest_rows=rows[other],
    ).among(records.ids, errors)
    flags = found.p_values <= alpha if len(ranked) * alpha >= 1 else None
    table = _table(detector, records, found, flags, keys, distances[other], {})
    if isinstance(detector, GraphDetector) and flags is not None and flags.any():
        stated = Familiar(detector.bank_, own=True).reasons(records.items[flags])
        table["reason"][flags] = [" ".join(own) or NO_REASON for own in stated]
    highest = highest_rows(found, records.rows, records.ids)
    near = len(set(keys[table["near_copy"][readable] == 1]))
    sentences = [
        f"Of {len(keys):,} readable rows, {len(ranked):,} are distinct, and {near:,} of those "
        f"have a near copy.{_identity(detector)}",
        f"Flags need {math.ceil(1 / alpha):,} distinct rows. The most isolated are {highest}."
        if flags is None
        else f"The flags mark the most isolated {percent(alpha)}, which any set has: "
        f"inspect {highest} first.",
    ]
    return Audit(table, _summary(table, sentences), None, detector, records, alpha, fdr)


def _audit_test(
    detector: ItemDetector, records: Records, alpha: float, fdr: float, progress: Callable | None
) -> Audit:
    require_readable(records)
    screening = detector.screen(records.items, fdr, on_error="keep", progress=progress)
    found = detector.assess(records.items, on_error="keep")
    readable = found.errors == ""
    items = records.items if readable.all() else records.items[readable]
    flags = detector.flag(found.p_values, alpha)
    screened: Table = {
        "discovery": np.ma.masked_where(~readable, screening.flagged.astype(int)),
        "family": np.ma.masked_less(screening.family, 0),
    }
    distances, keys = detector.neighbors(items, 1)[0][:, 0], detector.keys(items)
    flags_in_reach = flags if detector.can_flag(alpha) else None
    table = _table(detector, records, found, flags_in_reach, keys, distances, screened)
    known, near = int(found.known.sum()), int(table["near_copy"].sum())
    discovered = int(screening.flagged.sum())
    sentences = [
        f"The training set holds {known:,} of the test set's {len(keys):,} "
        f"({percent(known / len(keys))}), and a near copy of {near:,} more "
        f"({percent(near / len(keys))}).{_identity(detector)}",
        f"Screened as a pool at fdr {fdr:g}, the test set has {discovered:,} "
        f"{'discovery' if discovered == 1 else 'discoveries'}.",
        *describe_pool(screening, fdr, records.rows, records.ids),
    ]
    return Audit(table, _summary(table, sentences), screening, detector, records, alpha, fdr)


def _identity(detector: ItemDetector) -> str:
    molecules = isinstance(detector, GraphDetector) and detector.bank_graphs(0).smiles[0]
    return " Salts, tautomers and stereoisomers count as one compound." if molecules else ""


def _table(
    detector: ItemDetector,
    records: Records,
    found: Assessment,
    flags: NDArray[np.bool_] | None,
    keys: NDArray[np.int64],
    distances: NDArray[np.floating],
    further: Table,
) -> Table:
    """Add the audit's columns, given the keys and nearest distances of the readable records."""
    rows = np.flatnonzero(found.errors == "")
    near, copies = (np.ma.masked_all(len(records), int) for _ in range(2))
    twin = np.full(len(records), "", object)
    _, firsts, items, counts = np.unique(keys, True, True, True)
    copies[rows] = counts[items] - 1
    # A first copy names the second, and every later one names the first.
    order = np.argsort(items, kind="stable")
    seconds = order[np.minimum(counts.cumsum() - counts + 1, len(order) - 1)]
    others = np.where(firsts[items] == np.arange(len(keys)), seconds[items], firsts[items])
    twin[rows] = np.where(counts[items] > 1, records.ids[rows[others]], "")
    columns = {"near_copy": near, "duplicates": copies, "duplicate_of": twin}
    table = result_table(detector, records, found, flags, columns | further)
    if "similarity" in table and "nearest_smiles" in table:
        close = table["similarity"][rows] >= NEAR_SIMILARITY
    else:
        close = distances <= NEAR_DISTANCE * detector.scorer_.usual_distance()
    near[rows] = close & ~found.known[rows]
    return table


def _summary(table: Table, sentences: list[str]) -> Summary:
    summary = Summary(sentences=sentences)
    summary.add(table)
    return summary
