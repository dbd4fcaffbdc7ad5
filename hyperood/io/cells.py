"""Rows of text cells from delimited text, Excel and Parquet."""

import csv
import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile, islice
from typing import Any

from hyperood.io.sources import Source

Row = tuple[int, list[str]]  # the line number, and the cells

SPACES = " "
_DELIMITERS = "\t;,|"  # in order of preference, since a comma may be a decimal mark
_PROTECTED = re.compile(r'"[^"]*"| \|[^\s|][^|\n]*\||\{[^{}]*\}')  # quotes, CXSMILES, dictionaries
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\{.*\}|\S+(?: \|[^|]*\|)?)')


def find_delimiter(source: Source) -> str:
    """Choose the delimiter that most lines hold, or `SPACES` for words apart."""
    head = [line for line in source.peek(200) if not line.startswith(("#", "%"))]
    head = head or source.peek(200)
    lines = [line for line in _PROTECTED.sub("x", "".join(head)).split("\n") if line.strip()]
    worded = [line for line in lines if len(line.split()) > 1]
    below_titles = list(dropwhile(lambda line: "\t" not in line, worded))
    if source.format in ("smi", "edges") and not all("\t" in line for line in below_titles):
        return SPACES  # tabs and spaces, mixed
    if source.format == "smi":
        if 2 * len(below_titles) > len(worded):
            return "\t"
        # Names may hold anything, so see what ends the first word.
        ends = Counter(m[0] for line in lines if (m := re.search(r"[\s,;]", line.strip())))
        return next((end for end, _ in ends.most_common(1) if end in ",;"), SPACES)

    def support(delimiter: str) -> tuple[int, int]:
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return counts.total(), max(counts.values(), default=0)

    best = max(_DELIMITERS, key=support)
    held = support(best)[0]
    if held and 2 * held >= (len(worded) if best == "\t" else len(lines)):
        return best
    if source.format == "tsv" and (held or 2 * len(worded) <= len(lines)):
        return best
    if source.format == "csv" and 2 * len(worded) <= len(lines):
        return best if held else ","
    return SPACES


def text_rows(source: Source, delimiter: str) -> Iterator[Row]:
    """Split lines into cells, without blank rows and comments."""
    if delimiter == SPACES:
        yield from _word_rows(source)
        return
    # In a single column, an empty cell is written as "", and is a record unlike a blank line.
    single = not any(delimiter in line for line in source.peek(10))
    lines = (
        (line if not line.isspace() else "\n" for line in source.lines) if single else source.lines
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            comment = len(cells) == 1 and cells[0].startswith("#")
            if (any(cells) or (single and cells)) and not comment:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(
            f"a quotation mark is not closed, or a cell is too long ({error})", line
        ) from None


def _word_rows(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines, 1):
        line = line.strip()
        if not line or line[0] in "#%":
            continue
        if "|" in line or '"' in line or "{" in line:
            yield number, [quoted or word for quoted, word in _WORD.findall(line)]
        else:
            yield number, line.split()


def excel_sheets(source: Source) -> dict[str, Iterator[Row]]:
    """Return the rows of each visible sheet."""
    import openpyxl

    with source.open() as stream:
        content = stream.read()

    @cache
    def book(saved_values: bool) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles, which we do not use
            return openpyxl.load_workbook(io.BytesIO(content), True, data_only=saved_values)

    def cells(title: str, saved_values: bool) -> Iterator:
        sheet = book(saved_values)[title]
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
        return sheet.iter_rows()

    def rows(title: str) -> Iterator[Row]:
        saved, saved_line = None, 0
        try:
            for line, row in enumerate(cells(title, False), 1):
                if any(cell.data_type == "f" for cell in row):
                    # A formula stands for its saved result, or for its own text if it has none.
                    saved = saved or cells(title, True)
                    results = next(islice(saved, line - saved_line - 1, None))
                    saved_line = line
                    row = [
                        a if a.value is not None else b for a, b in zip(results, row, strict=True)
                    ]
                if any(texts := [_excel_text(cell) for cell in row]):
                    yield line, texts
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise source.error(f"sheet {title!r} is damaged ({error})") from None

    try:
        sheets = book(False).worksheets
    except Exception as error:
        raise source.error(f"this is not a readable .xlsx workbook ({error})") from None
    return {sheet.title: rows(sheet.title) for sheet in sheets if sheet.sheet_state == "visible"}


def _excel_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return _text(value)


def parquet_rows(source: Source) -> tuple[list[str], Iterator[Row]]:
    """Return the column names and the rows."""
    import pyarrow
    import pyarrow.parquet

    def rows() -> Iterator[Row]:
        with source.open() as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
                names = file.schema_arrow.names
                yield 0, ["" if name.startswith("__index_level") else name for name in names]
                line = 0
                for batch in file.iter_batches(4096, use_threads=False):
                    columns = [map(_text, column.to_pylist()) for column in batch.columns]
                    for cells in zip(*columns, strict=True):
                        yield (line := line + 1), list(cells)
            except (pyarrow.ArrowException, OSError) as error:
                raise source.error(f"this is not a readable Parquet file ({error})") from None

    stream = rows()
    return next(stream)[1], stream


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else str(value).strip()
