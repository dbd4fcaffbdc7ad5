"""Keep the finished chunks of a long run on disk, so that it can go on after a kill."""

import hashlib
import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from hyperood.data import Records
from hyperood.io.output import Table

_PATIENCE = 2  # seconds; the workers of a killed run hold its lock for a moment longer
_BAD_INPUT = b'"stopped at bad input"\n'


@contextmanager
def sole_writer(output: Path) -> Iterator[None]:
    """Hold the lock of an output. The system frees it if the process dies.

    Raises:
        BlockingIOError: Another run holds it.
    """
    target = output.resolve()
    path = target.with_name(f".{target.name}.lock")
    lock = FileLock(path, _PATIENCE)
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(
            f"Another run is writing {output}; wait for it to end, or use another name."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows does not remove an open file; there the lock does
            path.unlink()
        lock.release()


class Journal:
    """A file of JSON lines: first what the run depends on, then one table for each chunk.

    It is a context manager. The file is removed at the end, unless the run was cut short by
    something that a second try may get past: an interrupt, a full disk, a dead worker, or a fault
    late in the input.

    Args:
        path: Where the journal is kept.
        run: JSON values that must be the same for a run to be resumed, by what a user calls them.
            After a fault in the input, the one called "input" may differ.
        resume: Keep the whole chunks of an earlier run, if there was one. Otherwise start anew.

    Attributes:
        chunks: How many chunks it holds.
        rows: How many rows they have.
    """

    def __init__(self, path: Path, run: dict[str, object], resume: bool) -> None:
        self.path = path
        self._header = json.dumps(run).encode() + b"\n"
        self._kept: list[tuple[str, int, int]] = []  # each chunk's digest, rows and end in the file
        self._corrected = self._bad_input = False
        if resume and path.exists() and self._is_same_run(json.loads(self._header)):
            self._file = path.open("r+b")
            for digest, table in self._entries():
                self._note(digest, table)
            self._cut(self.chunks)
        else:
            path.unlink(missing_ok=True)
            self._file = path.open("x+b")
            self._file.write(self._header)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(OSError):  # closing repeats a write that has just failed
            self._file.close()
        hopeless = isinstance(error, ValueError) and not self._bad_input
        if error is None or hopeless or not self.chunks:
            self.path.unlink(missing_ok=True)
        else:
            kept = f"{self.rows:,} rows are kept in {self.path.name}"
            again = "correct the input and run again" if self._bad_input else "run again"
            error.add_note(f"{kept}; {again} with --resume (resume=True) to go on.")

    def __iter__(self) -> Iterator[Table]:
        """Read the tables back."""
        return (table for _, table in self._entries())

    @property
    def chunks(self) -> int:
        return len(self._kept)

    @property
    def rows(self) -> int:
        return sum(rows for _, rows, _ in self._kept)

    def append(self, table: Table, digest: str = "") -> None:
        """Add one chunk's table, and the `chunk_digest` of its records."""
        columns = [(name, column.dtype.str, column.tolist()) for name, column in table.items()]
        self._file.write(json.dumps([digest, columns], separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self._note(digest, table)

    def unfinished(self, chunks: Iterator[Records]) -> Iterator[Records]:
        """Pass over the chunks that are kept. Of a corrected input, only the unchanged ones are."""
        same, first = 0, []
        for digest, _, _ in self._kept:
            if (records := next(chunks, None)) is None:
                break
            if self._corrected and chunk_digest(records) != digest:
                first = [records]
                break
            same += 1
        self._cut(same)
        if self._corrected:  # a digest of the input is as long as any other
            self._file.seek(0)
            self._file.write(self._header)
            self._cut(same)
            self._corrected = False
        return chain(first, chunks)

    def stop_at_bad_input(self) -> None:
        """Record that the input has a fault, so that the run may go on once that is corrected."""
        self._bad_input = True
        self._cut(self.chunks)
        self._file.write(_BAD_INPUT)

    def _entries(self) -> Iterator[tuple[str, Table]]:
        """Yield each chunk's digest and table, up to one that was cut off."""
        self._file.seek(len(self._header))
        for line in self._file:
            try:
                digest, columns = json.loads(line)
            except ValueError:
                return
            if line.endswith(b"\n"):
                yield digest, {name: _column(values, dtype) for name, dtype, values in columns}

    def _note(self, digest: str, table: Table) -> None:
        self._kept.append((digest, len(next(iter(table.values()))), self._file.tell()))

    def _cut(self, chunks: int) -> None:
        del self._kept[chunks:]
        self._file.seek(self._kept[-1][2] if self._kept else len(self._header))
        self._file.truncate()

    def _is_same_run(self, run: dict[str, object]) -> bool:
        """Return False if the header was cut off, and raise if it is another run's."""
        with self.path.open("rb") as file:
            header = file.readline()
            file.seek(max(self.path.stat().st_size - len(_BAD_INPUT), 0))
            stopped = file.read() == _BAD_INPUT
        if not header.endswith(b"\n"):
            return False
        earlier = json.loads(header)
        changed = [name for name in run if earlier.get(name) != run[name]]
        self._corrected = stopped and changed == ["input"] and len(header) == len(self._header)
        if changed and not self._corrected:
            raise ValueError(
                f"Cannot resume: the {' and the '.join(changed)} changed since {self.path.name}"
                " was written. Run without --resume to start anew."
            )
        return True


def chunk_digest(records: Records) -> str:
    """Hash a chunk as it was read."""
    return hashlib.sha256(pickle.dumps(records)).hexdigest()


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
