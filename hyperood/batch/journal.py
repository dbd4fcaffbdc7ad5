"""Keep the finished chunks of a long run on disk, so that it can go on after a kill."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyperood.io.output import Table


class Journal:
    """A file of JSON lines: first what the run depends on, then one table for each chunk.

    It is a context manager. The file is removed at the end, unless the run was cut short by
    something that a second try may get past: an interrupt, a full disk or a dead worker.

    Args:
        path: Where the journal is kept.
        run: JSON values that must be the same for a run to be resumed, by what a user calls them.
        resume: Keep the whole chunks of an earlier run, if there was one. Otherwise start anew.

    Attributes:
        chunks: How many chunks it holds.
        rows: How many rows they have.
    """

    def __init__(self, path: Path, run: dict[str, object], resume: bool) -> None:
        self.path = path
        self.chunks = self.rows = 0
        header = json.dumps(run).encode() + b"\n"
        self._start = len(header)
        if resume and path.exists() and self._is_same_run(json.loads(header)):
            self._file = path.open("r+b")
            self._skip_whole_chunks()
        else:
            path.unlink(missing_ok=True)  # a run that is still going keeps its own file
            self._file = path.open("x+b")
            self._file.write(header)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(OSError):  # closing repeats a write that has just failed
            self._file.close()
        if error is None or isinstance(error, ValueError) or not self.chunks:
            self.path.unlink(missing_ok=True)
        else:
            kept = f"{self.rows:,} rows are kept in {self.path.name}"
            error.add_note(f"{kept}; run again with --resume (resume=True) to go on.")

    def __iter__(self) -> Iterator[Table]:
        """Read the tables back, up to one that was cut off."""
        self._file.seek(self._start)
        for line in self._file:
            try:
                columns = json.loads(line)
            except ValueError:
                return
            if line.endswith(b"\n"):
                yield {name: _column(values, dtype) for name, dtype, values in columns}

    def append(self, table: Table) -> None:
        """Add one chunk's table."""
        columns = [(name, column.dtype.str, column.tolist()) for name, column in table.items()]
        self._file.write(json.dumps(columns, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self._count(table)

    def _count(self, table: Table) -> None:
        self.chunks += 1
        self.rows += len(next(iter(table.values())))

    def _is_same_run(self, run: dict[str, object]) -> bool:
        """Return False if the header was cut off, and raise if it is another run's."""
        with self.path.open("rb") as file:
            header = file.readline()
        if not header.endswith(b"\n"):
            return False
        earlier = json.loads(header)
        if changed := [name for name in run if earlier.get(name) != run[name]]:
            raise ValueError(
                f"Cannot resume: the {' and the '.join(changed)} changed since {self.path.name}"
                " was written. Run without --resume to start anew."
            )
        return True

    def _skip_whole_chunks(self) -> None:
        end = self._start
        for table in self:
            self._count(table)
            end = self._file.tell()
        self._file.seek(end)
        self._file.truncate()


def _column(values: list, dtype: str) -> NDArray:
    if None not in values:
        return np.array(values, dtype)
    return np.ma.array([value or 0 for value in values], dtype, mask=[v is None for v in values])


def content_digest(path: Path) -> str:
    """Hash a file's bytes, or the names and bytes of all the files in a folder."""
    digest = hashlib.sha256()
    for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        digest.update(bytes(file.relative_to(path)))
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
