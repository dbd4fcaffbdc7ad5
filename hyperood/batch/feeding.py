"""Read a file as a detector needs it: in chunks, or whole and parsed on all cores."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from hyperood.batch.workers import map_in_order
from hyperood.data import Graphs, Records
from hyperood.data.molecules import Molecule
from hyperood.detectors.items import ItemDetector
from hyperood.io.opening import Paths

# Rounding can depend on a chunk's other rows, so every run cuts its input at the same places.
CHUNK_SIZE = 1024
GRAPH_CHUNK_SIZE = 128  # other graphs are fewer and larger than molecules


def read_whole(
    detector: ItemDetector,
    path: Paths,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **reading: Any,
) -> Records:
    """Read all of a file. Its `items` are what the detector takes: packed graphs, or vectors.

    Args:
        detector: Reads its own kind of item.
        path: The file or folder, or a list of them.
        workers: How many processes parse molecules; by default one for each core.
        progress: Called with the molecules parsed, and their number in all.
        **reading: The options of `read_graphs`.
    """
    (records,) = detector.read(path, None, **reading)
    return parse_whole(detector, records, workers=workers, progress=progress)


def parse_whole(
    detector: ItemDetector,
    records: Records,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Records:
    """Pack records for a detector, molecules on all cores. See `read_whole`."""
    parse = partial(parsed, detector.packer())
    # Other graphs are packed together, since their commonest kind decides which are unreadable.
    if not _holds_molecules(records):
        return parse(records)
    parts: list[Any] = []
    for part in map_in_order(parse, in_chunks(records), workers):
        parts.append(part.items)
        if progress:
            progress(min(len(parts) * CHUNK_SIZE, len(records)), len(records))
    return replace(records, items=Graphs.concat(parts))


def read_stream(detector: ItemDetector, path: Paths, **reading: Any) -> Iterator[Records]:
    """Read a file in chunks, and leave its molecules unparsed."""
    return chain.from_iterable(map(in_chunks, detector.read(path, CHUNK_SIZE, **reading)))


def is_paths(source: Any) -> bool:
    """Whether a source is a path, or a list of `Path` objects. A list of text is one of SMILES."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(item, os.PathLike) for item in source)
    return isinstance(source, str | os.PathLike)


def in_chunks(records: Records) -> Iterator[Records]:
    """Cut records into consecutive chunks; there is one even if there are no records."""
    size = CHUNK_SIZE if _holds_vectors(records) or _holds_molecules(records) else GRAPH_CHUNK_SIZE
    return (records[start : start + size] for start in range(0, len(records) or 1, size))


def parsed(packer: Callable[[Records], Any], records: Records) -> Records:
    """Return the same records, with their items packed. An unreadable one keeps its place."""
    return replace(records, items=packer(records))


def _holds_vectors(records: Records) -> bool:
    return getattr(records.items, "ndim", 1) == 2


def _holds_molecules(records: Records) -> bool:
    """Whether there are molecules still to parse."""
    if isinstance(records.items, Graphs) or _holds_vectors(records):
        return False
    return any(isinstance(item, Molecule) for item in records.items)
