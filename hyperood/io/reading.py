"""Read any file or folder of molecules or graphs, whole or in chunks."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from hyperood.data.assembly import RawGraphs
from hyperood.data.networks import Network
from hyperood.data.records import Records, Unreadable
from hyperood.io.columns import edge_columns, open_records, structure_candidates
from hyperood.io.graph_files import edge_table_graphs, network_graphs
from hyperood.io.graph_folders import data_set_graphs
from hyperood.io.molecule_files import sdf_molecules, table_molecules
from hyperood.io.sources import Choices, Entry, PathLike, Source


def read_graphs(
    path: PathLike,
    *,
    structure_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    format: str | None = None,
) -> Records:
    """Read the molecules or graphs in a file or folder, for any graph detector.

    A record that cannot be read keeps its place, with the reason in `errors`.

    Args:
        path: A file, gzipped or not; a folder; or "-" for standard input.
        structure_column: The column of SMILES, by name or by number from 1. By default it is found.
        id_column: The column or SDF field of ids. In a table of edges, the column of graph ids.
        keep_columns: Columns or SDF fields to carry along as text, in `columns`.
        format: One of `FORMATS`, where the file's name does not tell.

    Raises:
        ValueError: The file is empty or damaged, or it has two possible readings.
        OSError: The file cannot be opened.
    """
    choices = Choices.of(structure_column, id_column, keep_columns)
    return next(_chunks(Source(path, format), choices, None))


def read_chunks(
    path: PathLike,
    chunk_size: int = 4096,
    *,
    structure_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    format: str | None = None,
) -> Iterator[Records]:
    """Read `chunk_size` records at a time, numbered as in the whole file. See `read_graphs`.

    Files of molecules are read in constant memory, and the molecules are not parsed.
    """
    if chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}")
    choices = Choices.of(structure_column, id_column, keep_columns)
    return _chunks(Source(path, format), choices, chunk_size)


def _chunks(source: Source, choices: Choices, size: int | None) -> Iterator[Records]:
    entries, row = _entries(source, choices), 1
    while chunk := list(islice(entries, size)):
        items, ids, kept = zip(*chunk, strict=True)
        columns = {name: [cells[i] for cells in kept] for i, name in enumerate(choices.keep)}
        yield Records.of(items, ids, columns, row)
        row += len(chunk)
    if row == 1:
        raise source.error("there are no records in it")


def _entries(source: Source, choices: Choices) -> Iterator[Entry]:
    if not source.is_stdin and source.path.is_dir():
        return data_set_graphs(source.path, choices) or _folder_entries(source, choices)
    if source.format in ("graphml", "gml", "json"):
        return network_graphs(source, choices)
    if source.format == "npy":
        raise source.error("it holds embeddings, not graphs; see read_embeddings")
    if source.format == "sdf" or (source.format is None and source.is_molfile()):
        return sdf_molecules(source, choices)
    table = open_records(source, choices)
    if choices.structure is not None:
        return table_molecules(table, table.column(choices.structure), choices)
    found = structure_candidates(table)
    structure = table.only(found, "the structure", "choose one with --structure-column")
    if structure is not None:
        return table_molecules(table, structure, choices)
    if ends := edge_columns(table):
        return edge_table_graphs(table, ends, choices)
    raise source.error(
        "found no SMILES column, and no source and target columns; name the SMILES with "
        f"--structure-column ({table.describe()})"
    )


def _folder_entries(folder: Source, choices: Choices) -> Iterator[Entry]:
    """Read files in the order of their names. A damaged file becomes one error record."""
    skipped = []
    for path in sorted(folder.path.iterdir(), key=_natural_order):
        source = Source(path, folder.chosen_format)
        if re.match(r"[.~]|__|readme|licen[cs]e", path.name, re.IGNORECASE):
            continue
        if source.format is None and not path.is_dir():
            skipped.append(path.name)
            continue
        try:
            for number, entry in enumerate(_entries(source, choices), 1):
                if not entry.id or (
                    entry.id != source.stem and isinstance(entry.item, RawGraphs | Network)
                ):
                    entry = entry._replace(id=f"{source.stem}/{entry.id or number}")
                yield entry
        except (ValueError, OSError) as error:
            yield Entry(Unreadable(str(error)), source.stem, [""] * len(choices.keep))
    if skipped:
        message = f"skipped {len(skipped)} of no known format, such as {skipped[0]}"
        warnings.warn(f"{folder.name}: {message}", stacklevel=2)


def _natural_order(path: Path) -> list:
    parts = re.split(r"(\d+)", path.name)
    return [[int(part) if i % 2 else part for i, part in enumerate(parts)], path.name]
