"""A file, a member of a zip archive or standard input, decompressed and decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import sys
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

MAX_LINE_LENGTH = 4_000_000
MAX_WHOLE_BYTES = 500_000_000
# Real data shrinks some ten times. A file that shrinks far more can fill any memory.
MAX_EXPANSION = 400
FREE_BYTES = 64_000_000
_BLOCK = 1 << 16
_PEEK_CHARACTERS = 2_000_000
_DECOMPRESSORS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

PathLike = str | os.PathLike[str]


class Skips(Counter[str]):
    """How many lines or files were left out, for each reason."""

    def __init__(self) -> None:
        super().__init__()
        self.first: dict[str, str] = {}

    def add(self, reason: str, place: str) -> None:
        """Count one. `reason` is a noun that takes a plural s, such as "blank line"."""
        self[reason] += 1
        self.first.setdefault(reason, place)

    def announce(self) -> None:
        """Warn of them all, in one line."""
        parts = [
            f"{count:,} {reason}{'s' * (count > 1)} ({'first: ' * (count > 1)}{self.first[reason]})"
            for reason, count in self.items()
        ]
        if parts:
            warnings.warn(f"Skipped {', '.join(parts)}.", stacklevel=2)


class Source:
    """Something to read once. A zip archive stands for its one file, or else for a folder.

    Attributes:
        name: What messages call it.
        stem: The file's name, without its suffixes.
        suffix: The suffix before that of compression, in lower case and without its dot.
        format: The name of its format, once `formats.identify` has found it.
        lines: The text, as lines that end in a line feed.
        skips: Where the lines that are no record and no header are counted.
    """

    def __init__(self, path: PathLike | zipfile.Path, skips: Skips | None = None) -> None:
        self.is_stdin = str(path) == "-"
        self.path: Any = path if isinstance(path, zipfile.Path) else Path(path).expanduser()
        self.name = "standard input" if self.is_stdin else str(path)
        if isinstance(self.path, Path) and self.path.suffix.lower() == ".zip":
            self.path = self.path if self.path.is_dir() else self._unzipped()
        name = PurePath(self.path.name or PurePath(self.name).name)
        self._decompress = _DECOMPRESSORS.get(name.suffix.lower())
        name = PurePath(name.stem) if self._decompress else name
        self.stem, self.suffix = name.stem, name.suffix.lower()[1:]
        self.format = ""
        self.skips = Skips() if skips is None else skips
        self.lines: Iterator[str] = chain.from_iterable(self._blocks())

    @property
    def is_folder(self) -> bool:
        """Whether it holds files."""
        return not self.is_stdin and self.path.is_dir()

    def peek(self, count: int) -> list[str]:
        """Return the first lines, or fewer if they are long, and leave them in `lines`."""
        head, length = [], 0
        for line in self.lines:
            head.append(line)
            length += len(line)
            if len(head) == count or (length > _PEEK_CHARACTERS and len(head) > 2):
                break
        self.lines = chain(head, self.lines)
        return head

    def skip(self, reason: str, line: int) -> None:
        """Count a line that is left out."""
        self.skips.add(reason, f"{self.name}, line {line}")

    def error(self, problem: str, line: int | None = None) -> ValueError:
        """Make an error that names the file, and the line where one is to blame."""
        return ValueError(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Open the bytes, decompressed."""
        with ExitStack() as stack:
            raw = sys.stdin.buffer if self.is_stdin else stack.enter_context(self._open_raw())
            if self._decompress is None and isinstance(raw, io.BufferedReader):
                yield raw
                return
            try:
                plain = stack.enter_context(self._decompress(raw)) if self._decompress else raw
                yield io.BufferedReader(_Bounded(self, raw, plain), _BLOCK)
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                raise self.error(f"the compressed data is damaged or cut short ({error})") from None

    def content(self) -> bytes:
        """Return all the bytes, for a format that must be held whole."""
        with self.open() as stream:
            content = stream.read(MAX_WHOLE_BYTES + 1)
        if len(content) > MAX_WHOLE_BYTES:
            raise self.error(f"over the limit of {MAX_WHOLE_BYTES:,} bytes for this format")
        if not content or content.isspace():
            raise self.error("there are no records in it")
        return content

    def seekable(self) -> Path | io.BytesIO:
        """Return the path if a library can read the file in place, and else its bytes."""
        in_place = isinstance(self.path, Path) and self.path.is_file() and not self.is_stdin
        return self.path if in_place and not self._decompress else io.BytesIO(self.content())

    def check_expansion(self, packed: int, unpacked: int) -> None:
        """Refuse compressed data that grows out of all proportion."""
        if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
            raise self.error(
                f"it expands to over {MAX_EXPANSION} times its size, which is the limit; "
                "if it is sound, decompress it first"
            )

    def check_archive(self, archive: zipfile.ZipFile) -> None:
        """Refuse an archive whose members would, before any is read."""
        members = archive.infolist()
        self.check_expansion(
            sum(member.compress_size for member in members),
            sum(member.file_size for member in members),
        )

    def packed_size(self) -> int:
        """Return the size of a compressed file, and 0 for any other."""
        if isinstance(self.path, zipfile.Path):
            return self.path.root.getinfo(self.path.at).compress_size
        return self.path.stat().st_size if self._decompress else 0

    def _open_raw(self) -> Any:
        try:
            return self.path.open("rb")
        except (RuntimeError, zipfile.BadZipFile) as error:  # a password, or a rare method
            raise self.error(f"it cannot be unzipped ({error})") from None

    def _unzipped(self) -> zipfile.Path:
        try:
            archive = zipfile.ZipFile(self.path)
        except zipfile.BadZipFile as error:
            raise self.error(f"the zip archive is damaged or cut short ({error})") from None
        self.check_archive(archive)
        place = zipfile.Path(archive)
        while place.is_dir() and len(inside := visible_files(place)) == 1:
            place = inside[0]
        return place

    def _blocks(self) -> Iterator[list[str]]:
        with self.open() as stream:
            wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "backslashreplace")
            count = 0
            try:
                while block := text.read(_BLOCK):
                    lines = io.StringIO(block + text.readline(MAX_LINE_LENGTH + 1)).readlines()
                    if not count and "\0" in lines[0]:
                        raise self.error("this is not text in UTF-8, or in UTF-16 with a BOM", 1)
                    count += len(lines)
                    if len(lines[-1]) > MAX_LINE_LENGTH:
                        yield lines[:-1]
                        raise self.error(f"over the limit of {MAX_LINE_LENGTH:,} characters", count)
                    yield lines
            finally:
                if not stream.closed:
                    text.detach()  # standard input is not ours to close


def visible_files(folder: Any) -> list:
    """List a folder, without what operating systems and editors keep there for themselves."""
    own = (".", "~$", "__MACOSX", "__pycache__")
    return [path for path in folder.iterdir() if not path.name.startswith(own)]


class _Bounded(io.RawIOBase):
    """Decompressed bytes, for as long as they stay in proportion to the compressed ones."""

    def __init__(self, source: Source, raw: Any, plain: Any) -> None:
        self.source, self.raw, self.plain, self.count = source, raw, plain, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.plain.readinto(memoryview(buffer)[: 16 * _BLOCK])
        self.count += count
        if self.count > FREE_BYTES and self.raw.seekable():
            self.source.check_expansion(self.raw.tell(), self.count)
        return count
