"""Write tables of results as CSV, TSV, Excel or Parquet, one batch of rows at a time."""

import csv
import gzip
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from hyperood.io.atomic import atomic_write

Table = dict[str, NDArray]
"""Columns of equal length: numbers (NaN or masked where there is none), or objects that are str."""

EXCEL_ROWS = 1_048_575
EXCEL_CHARACTERS = 32_767
# What a spreadsheet would run as a formula: text with one of these starts that is not a number.
FORMULA = re.compile(r"(?![-+]([.,]?\d[\d.,]*([eE][-+]?\d+|%)?)?\Z)\s*[-+=@]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EXCEL_ESCAPE = re.compile("(?<=_)(?=x[0-9A-Fa-f]{4}_)")


def write_table(path: str | os.PathLike[str] | None, batches: Iterable[Table]) -> None:
    """Write batches of rows as one table, which replaces `path` only once it is whole.

    Text stays text in a spreadsheet. In CSV and TSV, that takes a `'` before text such as `=1+1`.

    Args:
        path: Its suffix gives the format. None or "-" is CSV on standard output.
        batches: One or more tables with the same columns.
    """
    if path is None or str(path) == "-":
        _write_rows(sys.stdout, batches, ",")
        return
    write = _writer_for(Path(path))
    with atomic_write(path) as temporary:
        write(temporary, batches)


def check_table(path: str | os.PathLike[str] | None, rows: int = 0) -> None:
    """Raise ValueError if `path` has no known format, or its format cannot hold so many rows."""
    if path is not None and _writer_for(Path(path)) is _write_excel:
        _check_excel_rows(rows)


def _writer_for(path: Path) -> Callable[[Path, Iterable[Table]], None]:
    name = path.name.lower()
    for suffix, writer in WRITERS.items():
        if name.endswith(suffix):
            return writer
    if not path.suffix:  # such as /dev/stdout
        return WRITERS[".csv"]
    raise ValueError(f"Cannot write {path}: end its name with one of {', '.join(WRITERS)}.")


def _cells(column: NDArray) -> list:
    """Return Python values, with None where there is no number."""
    if column.dtype.kind == "b":
        column = column.astype(np.int8)
    elif column.dtype.kind == "f":
        column = np.ma.masked_where(np.isnan(column), column)
    return column.tolist()


def _text_cells(column: NDArray) -> list:
    cells = _cells(column)
    if column.dtype.kind == "f":
        return [None if cell is None else f"{cell:.7g}" for cell in cells]
    if column.dtype.kind in "OU" and _may_need_defusing(cells):
        return [cell and _defused(cell) for cell in cells]
    return cells


def _terminal_cells(column: NDArray) -> list:
    """Spell control characters out, so that no id can move the cursor or change colours."""

    def spelled(text: str) -> str:
        return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)

    return [spelled(cell) if isinstance(cell, str) else cell for cell in _text_cells(column)]


def _may_need_defusing(cells: list) -> bool:
    """One search of a whole column is several times as fast as one of each cell."""
    text = "\0" + "\0".join(filter(None, cells))
    return "\r" in text or re.search(r"\0\s*[-+=@]", text) is not None


def _defused(text: str) -> str:
    # A lone carriage return would start a new row, since `csv` quotes only the line ends it writes.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if FORMULA.match(text) else text


def _rows(batches: Iterable[Table], cells: Callable[[NDArray], list]) -> Iterator[Iterable]:
    """Yield the header, and then each row."""
    for index, table in enumerate(batches):
        if index == 0:
            yield cells(np.array(list(table), dtype=object))
        yield from zip(*map(cells, table.values()), strict=True)


def _write_rows(stream: TextIO, batches: Iterable[Table], delimiter: str) -> None:
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    writer.writerows(_rows(batches, _terminal_cells if stream.isatty() else _text_cells))
    stream.flush()


def _write_text(delimiter: str, gzipped: bool, path: Path, batches: Iterable[Table]) -> None:
    with path.open("wb") as file:
        # With no name and no time in its header, two runs give the same bytes.
        raw: Any = gzip.GzipFile("", "wb", fileobj=file, mtime=0) if gzipped else file
        with io.TextIOWrapper(raw, "utf-8", "backslashreplace", newline="") as stream:
            _write_rows(stream, batches, delimiter)


def _check_excel_rows(rows: int) -> None:
    if rows > EXCEL_ROWS:
        raise ValueError(f"An Excel sheet holds {EXCEL_ROWS:,} rows; write .csv or .parquet.")


def _write_excel(path: Path, batches: Iterable[Table]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell
    from openpyxl.cell.rich_text import CellRichText

    book = Workbook(write_only=True)
    sheet = book.create_sheet("hyperood")
    sheet.freeze_panes = "A2"

    def text(value: str) -> Any:
        if len(value) > EXCEL_CHARACTERS:
            raise ValueError(
                f"An Excel cell holds {EXCEL_CHARACTERS:,} characters; write .csv or .parquet."
            )
        # Excel reads _x000D_ as a character's code, unless it is split between two runs of text.
        runs = _EXCEL_ESCAPE.split(_NOT_XML.sub("\ufffd", value))
        cell = WriteOnlyCell(sheet, CellRichText(runs) if len(runs) > 1 else runs[0])
        cell.data_type = "s"  # openpyxl takes a leading "=" for a formula
        return cell if value else None

    try:
        for number, row in enumerate(_rows(batches, _cells)):
            _check_excel_rows(number)
            sheet.append([text(value) if isinstance(value, str) else value for value in row])
    finally:
        sheet.close()
    book.save(path)


def _write_parquet(path: Path, batches: Iterable[Table]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(column: NDArray) -> pa.Array:
        kind = {"O": pa.string(), "b": pa.int8()}.get(column.dtype.kind)
        return pa.array(_cells(column), kind or pa.from_numpy_dtype(column.dtype))

    tables = (pa.table({name: array(batch[name]) for name in batch}) for batch in batches)
    first = next(tables)
    with path.open("wb") as stream, pq.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


WRITERS: dict[str, Callable[[Path, Iterable[Table]], None]] = {
    ".csv": partial(_write_text, ",", False),
    ".csv.gz": partial(_write_text, ",", True),
    ".tsv": partial(_write_text, "\t", False),
    ".tsv.gz": partial(_write_text, "\t", True),
    ".txt": partial(_write_text, "\t", False),
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
}


def check_output(
    path: str | os.PathLike[str] | None, *inputs: str | os.PathLike[str] | None
) -> None:
    """Before any work is done, refuse an output that cannot be written or would replace an input.

    Args:
        path: A file of any kind. None is standard output.
        inputs: The files and folders that the run reads. None is skipped.
    """
    if path is None or str(path) == "-":
        return
    target = Path(path)
    names = ["/dev/stdin" if str(name) == "-" else name for name in inputs if name]
    for source in filter(Path.exists, map(Path, names)):
        if target.is_file() and any(map(source.samefile, (target, *target.resolve().parents))):
            raise ValueError(
                f"Writing {path} would overwrite the input {source}; use another name."
            )
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    folder = target.resolve().parent
    if not target.exists() and not os.access(folder, os.W_OK):
        raise OSError(f"Cannot write {path}: the folder {folder} is missing or read-only.")
