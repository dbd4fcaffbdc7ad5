"""Open files and folders as one input, of one kind of item."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperood.data.molecules import Molecule
from hyperood.data.records import Records, Unreadable
from hyperood.io.formats import identify, is_known
from hyperood.io.graph_folders import data_set_graphs, data_set_place
from hyperood.io.schema import (
    GRAPHS,
    KINDS,
    MOLECULES,
    VECTORS,
    Choices,
    Contents,
    Entry,
    Schema,
    Vectors,
)
from hyperood.io.sources import PathLike, Skips, Source, visible_files

Paths = PathLike | Sequence[PathLike]

_NOTES = re.compile(r"(?:readme|licen[cs]e|copying)(?:[\W_].*)?", re.IGNORECASE)
_RECORD_BYTES = 100  # that a record takes in memory, however short its line
_SHORT_LINE = 16  # longer ones are bounded well enough by their bytes


@dataclass(frozen=True, eq=False)
class Embeddings:
    """n vectors from a file.

    Attributes:
        values: (n, d) finite floats.
        names: The d coordinates' column names, or None where the file gives none.
        ids: (n,) object array of str.
        rows: (n,) int64, each vector's number in its file, from 1.
        columns: The user's own columns that were asked for, each an (n,) object array of str.
    """

    values: NDArray[np.floating]
    names: list[str] | None
    ids: NDArray[np.object_]
    rows: NDArray[np.int64]
    columns: dict[str, NDArray[np.object_]]

    def __len__(self) -> int:
        return len(self.values)


class _File(NamedTuple):
    """A file, the folders that lead to it in ids, and what opening it gave."""

    source: Source
    folder: str | None
    contents: Contents | ValueError | OSError


class Input:
    """Files and folders, opened and classified once, and then read in order.

    Args:
        path: A file, compressed or not; a folder; "-" for standard input; or a list of these.
        structure_column: The column of structures or of whole vectors, by name or by number from 1.
        id_column: The column or SDF field of ids. In a table of edges, the column of graph ids.
        keep_columns: Columns or SDF fields to carry along as text.
        ignore_columns: Columns that are neither structures, edges, graph ids nor coordinates.
        format: One of `FORMATS`, where the file's name does not tell.
        schema: How a model's training file was read. The input must hold the same kind of item.
        kinds: Without a `schema`, the kinds of item that will do.

    Attributes:
        schema: How this input is read.
        skips: The lines and files left out so far. A warning counts them at the end.

    Raises:
        ValueError: A file is empty or damaged, or it has two possible readings.
        OSError: A file cannot be opened.
    """

    def __init__(
        self,
        path: Paths,
        *,
        structure_column: str | None = None,
        id_column: str | None = None,
        keep_columns: Sequence[str] = (),
        ignore_columns: Sequence[str] = (),
        format: str | None = None,
        schema: Schema | None = None,
        kinds: Sequence[str] = KINDS,
    ) -> None:
        keep, ignore = (
            (x,) if isinstance(x, str) else (*x,) for x in (keep_columns, ignore_columns)
        )
        kinds = (schema.kind,) if schema else tuple(kinds)
        self._choices = Choices(structure_column, id_column, keep, ignore, kinds, schema)
        self._format, self.skips = format, Skips()
        self._wanted = "the model was fitted on" if schema else "this input is of"
        self._paths = path_list(path)
        for later in self._paths[1:]:
            if str(later) != "-":
                Path(later).expanduser().stat()  # a missing file is named before any work is done
        files, head = self._open_all(), []
        found: list[Schema] = []
        for file in files:  # a folder of graphs may also hold a table of numbers about them
            head.append(file)
            if isinstance(file.contents, Contents):
                found.append(file.contents.schema)
                if found[-1].kind != VECTORS or file.folder is None:
                    break
        if not head:
            self.skips.announce()
            raise ValueError(f"{self._paths[0]}: there are no records in it")
        graphs = [schema for schema in found if schema.kind != VECTORS]
        self.schema: Schema = next(
            iter(graphs + found), Schema(GRAPHS if len(kinds) > 1 else kinds[0])
        )
        self._files = chain(head, files)

    def chunks(self, size: int | None = None) -> Iterator[Records]:
        """Yield `size` records at a time, or all at once. Molecules are not yet parsed."""
        if self.schema.kind == VECTORS:
            table = self.vectors()
            whole = Records(table.values, table.ids, table.rows, table.columns)
            step = size or len(whole)
            yield from (whole[start : start + step] for start in range(0, len(whole), step))
            return
        held = size is None and self.schema.kind == MOLECULES
        entries, row = chain.from_iterable(self._entries(file, held) for file in self._files), 1
        while chunk := list(islice(entries, size)):
            items, ids, kept = zip(*chunk, strict=True)
            columns = {name: [row[i] for row in kept] for i, name in enumerate(self._choices.keep)}
            yield Records.of(items, ids, columns, row)
            row += len(chunk)
        self.skips.announce()
        if row == 1:
            raise ValueError(f"{self._paths[0]}: there are no records in it")

    def records(self) -> Records:
        """Return all the records."""
        (whole,) = self.chunks()
        return whole

    def vectors(self) -> Embeddings:
        """Return all the vectors."""
        parts: list[Vectors] = []
        ids: list[str] = []
        for source, folder, contents in self._files:
            if not isinstance(contents, Contents):
                raise contents
            part = contents.records
            if not isinstance(part, Vectors):
                raise source.error(f"it holds {contents.schema.kind}, not vectors")
            if parts and part.values.shape[1] != parts[0].values.shape[1]:
                raise source.error("its vectors are not as long as those of the first file")
            parts.append(part)
            names = part.ids or [""] * len(part.values)
            if folder is not None or len(self._paths) > 1:
                prefix = f"{folder or ''}{source.stem}/"
                names = [name or f"{prefix}{row}" for row, name in enumerate(names, 1)]
            ids += names
        self.skips.announce()
        values = parts[0].values if len(parts) == 1 else np.concatenate([p.values for p in parts])
        kept = {
            name: [cell for part in parts for cell in part.kept[i]]
            for i, name in enumerate(self._choices.keep)
        }
        named = Records.of([None] * len(values), ids if any(ids) else None, kept)
        return Embeddings(values, parts[0].names, named.ids, named.rows, named.columns)

    def _open_all(self) -> Iterator[_File]:
        for path in self._paths:
            for source, folder in self._walk(Source(path, self.skips), None):
                try:
                    yield _File(source, folder, self._open(source, folder))
                except (ValueError, OSError) as error:
                    if folder is None:
                        raise
                    yield _File(source, folder, error)

    def _open(self, source: Source, folder: str | None) -> Contents:
        choices = self._choices
        read = data_set_graphs if source.is_folder else identify(source, self._format).read
        contents = read(source, choices)
        kind = contents.schema.kind
        if kind not in choices.kinds:
            raise source.error(f"it holds {kind}, but {self._wanted} {' or '.join(choices.kinds)}")
        # Later files are read as the first was.
        self._choices = replace(
            choices,
            kinds=(kind,) if folder is None else choices.kinds,
            fitted=choices.fitted or contents.schema,
        )
        return contents

    def _walk(self, source: Source, folder: str | None) -> Iterator[tuple[Source, str | None]]:
        """Yield a file or a data set itself, and the files of any other folder by their names."""
        if not source.is_folder or data_set_place(source.path):
            yield source, folder
            return
        inside = "" if folder is None else f"{folder}{source.stem}/"
        for path in sorted(visible_files(source.path), key=lambda path: _natural_order(path.name)):
            try:
                child = Source(path, self.skips)
            except ValueError:
                self.skips.add("damaged archive", str(path))
                continue
            if child.is_folder:
                yield from self._walk(child, inside)
            elif _NOTES.fullmatch(child.stem) and child.suffix in ("", "txt", "md", "rst"):
                self.skips.add("README or licence", child.name)
            elif is_known(child) or self._format:
                yield child, inside
            else:
                self.skips.add("unknown file", child.name)

    def _entries(self, file: _File, held: bool) -> Iterator[Entry]:
        source, folder, contents = file
        if folder is None and len(self._paths) == 1:
            entries: Iterator[Entry] = contents.records  # type: ignore[union-attr, assignment]
        else:
            entries = self._named_entries(source, folder, contents)
        bounded = held and isinstance(contents, Contents) and source.packed_size()
        return _with_few_copies(source, entries) if bounded else entries

    def _named_entries(
        self, source: Source, folder: str | None, contents: Contents | ValueError | OSError
    ) -> Iterator[Entry]:
        """Put the file's name into ids that need it. In a folder, a fault is one error record."""
        stem, number = f"{folder or ''}{source.stem}", 0
        try:
            if not isinstance(contents, Contents):
                raise contents
            if isinstance(contents.records, Vectors):
                raise source.error(f"it holds vectors, not {self.schema.kind}")
            for number, entry in enumerate(map(Entry._make, contents.records), 1):
                if entry.id and isinstance(entry.item, Molecule | Unreadable):
                    yield entry
                else:
                    own = entry.id == source.stem
                    yield entry._replace(id=stem if own else f"{stem}/{entry.id or number}")
            if not number:
                raise source.error("there are no records in it")
        except (ValueError, OSError) as error:
            if folder is None:
                raise
            yield Entry(Unreadable(str(error)), stem, [""] * len(self._choices.keep))


def path_list(path: Paths) -> list[PathLike]:
    """Return one path or several as a list."""
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise ValueError("there is no file to read")
    return paths


def _with_few_copies(source: Source, entries: Iterator[Entry]) -> Iterator[Entry]:
    """Stop a small compressed file from filling the memory with copies of very short SMILES."""
    packed, copies, seen = source.packed_size(), 0, set()
    for entry in entries:
        if isinstance(item := entry[0], str) and len(item) < _SHORT_LINE:
            if item in seen:
                source.check_expansion(packed, (copies := copies + 1) * _RECORD_BYTES)
            seen.add(item)
        yield entry


def _natural_order(name: str) -> list:
    parts = re.split(r"(\d+)", name)
    return [[int(part) if i % 2 else part for i, part in enumerate(parts)], name]
