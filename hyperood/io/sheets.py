"""Rows of text cells from Excel and Parquet."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from hyperood.io.cells import Grid, Row
from hyperood.io.sources import Source

_BATCH_ROWS = 4096
_SLICE_ROWS = 128


def excel_sheets(source: Source) -> dict[str, Grid]:
    """Return the rows of each visible sheet."""
    import openpyxl

    content = source.content()
    if zipfile.is_zipfile(io.BytesIO(content)):
        source.check_archive(zipfile.ZipFile(io.BytesIO(content)))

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
                texts = [_excel_text(cell) for cell in row]
                yield line, texts if any(texts) else []
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise source.error(f"sheet {title!r} is damaged ({error})") from None

    try:
        sheets = book(False).worksheets
    except Exception as error:
        raise source.error(f"this is not a readable .xlsx workbook ({error})") from None
    titles = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    return {title: Grid(rows(title)) for title in titles}


def _excel_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return _text(value)


def parquet_grid(source: Source) -> dict[str, Grid]:
    """Return the one table of a Parquet file."""
    import pyarrow
    import pyarrow.parquet

    @contextmanager
    def naming_the_file() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            raise source.error(f"this is not a readable Parquet file ({error})") from None

    def rows() -> Iterator[Row]:
        line = 0
        with naming_the_file():
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                for start in range(0, len(batch), _SLICE_ROWS):  # vectors need only a sample
                    part = batch.slice(start, _SLICE_ROWS)
                    columns = [map(_text, column.to_pylist()) for column in part.columns]
                    for cells in zip(*columns, strict=True):
                        yield (line := line + 1), list(cells)

    def whole() -> Any:
        with naming_the_file():
            return file.read(use_threads=False)

    place = source.seekable()
    with naming_the_file():
        file = pyarrow.parquet.ParquetFile(place, pre_buffer=False, buffer_size=1 << 20)
    stored = file.schema_arrow
    index = (stored.pandas_metadata or {}).get("index_columns", [])
    names = ["" if name.startswith("__index_level") else name for name in stored.names]
    ids = tuple(column for column, name in enumerate(stored.names) if name in index)
    return {"": Grid(rows(), names=names, arrow=whole, ids=ids)}


def arrow_text(column: Any) -> list[str]:
    """Return the cells of an Arrow column."""
    return list(map(_text, column.to_pylist()))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else str(value).strip()
