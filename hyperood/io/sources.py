"""A file or standard input, with its format and what the user asked of it."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

MAX_LINE_LENGTH = 16_000_000

_SUFFIXES = {
    "csv": "csv",
    "tsv": "tsv tab",
    "txt": "txt dat",
    "smi": "smi smiles ism can cxsmi cxsmiles",
    "sdf": "sdf sd mol",
    "xlsx": "xlsx xlsm",
    "parquet": "parquet pq",
    "graphml": "graphml",
    "gml": "gml",
    "json": "json",
    "edges": "edges edgelist el",
    "npy": "npy",
}
FORMATS = tuple(_SUFFIXES)
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

PathLike = str | os.PathLike[str]


class Entry(NamedTuple):
    """One record: something that `pack` takes, its id or "", and its kept values."""

    item: Any
    id: str = ""
    kept: Sequence[str] = ()


@dataclass(frozen=True)
class Choices:
    """The columns that the user named, by name or by number from 1."""

    structure: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()

    @staticmethod
    def of(structure: str | None, id: str | None, keep: Sequence[str]) -> "Choices":
        """Accept one kept column as a plain string."""
        return Choices(structure, id, (keep,) if isinstance(keep, str) else tuple(keep))


class Source:
    """Something to read once. `format` comes from the argument, else from the file's name."""

    def __init__(self, path: PathLike, format: str | None = None) -> None:
        self.is_stdin = os.fspath(path) == "-"
        self.path = Path(path).expanduser()
        self.name = "standard input" if self.is_stdin else os.fspath(path)
        self._gzipped = self.path.suffix.lower() == ".gz"
        plain = Path(self.path.stem if self._gzipped else self.path.name)
        self.stem, self.chosen_format = plain.stem, format
        self.format = _FORMAT_OF.get((format or plain.suffix).lower().lstrip("."))
        if format and not self.format:
            raise ValueError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
        self.lines = self._read_lines()

    def peek(self, count: int) -> list[str]:
        """Return the first lines, and leave them in `lines`."""
        head = list(islice(self.lines, count))
        self.lines = chain(head, self.lines)
        return head

    def is_molfile(self) -> bool:
        """Whether the text starts as an SD file does."""
        return any(line.rstrip().endswith(("V2000", "V3000")) for line in self.peek(8))

    def error(self, problem: str, line: int | None = None) -> ValueError:
        """Make an error that names the file, and the line where one is to blame."""
        return ValueError(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the bytes, decompressed."""
        if self.is_stdin:
            yield sys.stdin.buffer
            return
        try:
            with (gzip.open if self._gzipped else open)(self.path, "rb") as stream:
                yield stream  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the gzip data is damaged or cut short ({error})") from None

    def _read_lines(self) -> Iterator[str]:
        with self.open() as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace")
            try:
                for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                    if number == 1 and "\0" in line:
                        raise self.error(
                            "this is not UTF-8 text; save it as UTF-8 or as one of "
                            + ", ".join(FORMATS),
                            number,
                        )
                    if len(line) == MAX_LINE_LENGTH:
                        raise self.error(f"over the limit of {len(line):,} characters", number)
                    yield line
            finally:
                if not stream.closed:
                    text.detach()  # standard input is not ours to close
