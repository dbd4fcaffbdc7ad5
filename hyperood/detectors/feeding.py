"""Read a file as a detector needs it: in chunks, or whole and parsed on all cores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from hyperood.data import Graphs, Records, pack
from hyperood.data.molecules import Molecule
from hyperood.detectors.base import ItemDetector
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.workers import map_in_order
from hyperood.io import Embeddings, holds_embeddings, read_chunks, read_embeddings, read_graphs
from hyperood.io.sources import PathLike

# Rounding can depend on a chunk's other rows, so every run cuts its input at the same places.
CHUNK_SIZE = 1024
GRAPH_CHUNK_SIZE = 128  # other graphs are fewer and larger than molecules


def read_whole(
    detector: ItemDetector,
    path: PathLike,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **reading: Any,
) -> Records:
    """Read all of a file. Its `items` are what the detector takes: packed graphs, or vectors.

    Args:
        detector: Decides whether graphs or vectors are read, and how molecules are standardized.
        path: The file or folder.
        workers: How many processes parse molecules; by default one for each core.
        progress: Called with the molecules parsed, and their number in all.
        **reading: The options of `read_graphs`.
    """
    if isinstance(detector, EmbeddingDetector):
        return vector_records(detector, read_vectors(path, **reading))
    records = _read_structures(read_graphs, path, reading)
    return parse_whole(detector, records, workers=workers, progress=progress)


def parse_whole(
    detector: ItemDetector,
    records: Records,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Records:
    """Pack records for a graph detector, molecules on all cores. See `read_whole`."""
    parse = partial(parsed, detector.get_params()["standardize"])
    # Other graphs are packed together, since their commonest kind decides which are unreadable.
    if not _holds_molecules(records):
        return parse(records)
    parts: list[Any] = []
    for part in map_in_order(parse, in_chunks(records), workers):
        parts.append(part.items)
        if progress:
            progress(min(len(parts) * CHUNK_SIZE, len(records)), len(records))
    return replace(records, items=Graphs.concat(parts))


def read_stream(detector: ItemDetector, path: PathLike, **reading: Any) -> Iterator[Records]:
    """Read a file in chunks, and leave its molecules unparsed."""
    if isinstance(detector, EmbeddingDetector):
        return in_chunks(read_whole(detector, path, **reading))
    chunks = _read_structures(partial(read_chunks, chunk_size=CHUNK_SIZE), path, reading)
    return chain.from_iterable(map(in_chunks, chunks))


def in_chunks(records: Records) -> Iterator[Records]:
    """Cut records into consecutive chunks; there is one even if there are no records."""
    vectors = getattr(records.items, "ndim", 1) == 2
    size = CHUNK_SIZE if vectors or _holds_molecules(records) else GRAPH_CHUNK_SIZE
    return (records[start : start + size] for start in range(0, len(records) or 1, size))


def parsed(standardize: bool, records: Records) -> Records:
    """Return the same records, with their items packed. An unreadable one keeps its place."""
    return replace(records, items=pack(records, standardize=standardize, on_error="keep"))


def read_vectors(path: PathLike, structure_column: str | None = None, **reading: Any) -> Embeddings:
    """Call `read_embeddings` with the options of `read_graphs`."""
    if structure_column is not None:
        raise ValueError("Embeddings have no structure column; leave that option out.")
    return read_embeddings(path, **reading)


def vector_records(detector: EmbeddingDetector, table: Embeddings) -> Records:
    """Return the vectors as records, with named columns in the order that the detector knows."""
    values = detector.lift_.aligned(table.values, table.names) if detector.lift_ else table.values
    return Records(values, table.ids, table.rows, table.columns)


def _holds_molecules(records: Records) -> bool:
    """Whether there are molecules still to parse."""
    items = records.items
    return not isinstance(items, Graphs) and any(isinstance(item, Molecule) for item in items)


def _read_structures(read: Any, path: PathLike, reading: dict[str, Any]) -> Any:
    if holds_embeddings(path, **reading):
        raise ValueError(f"{path} holds embeddings, but the model takes graphs or molecules.")
    return read(path, **reading)
