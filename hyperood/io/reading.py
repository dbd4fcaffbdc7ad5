"""Read molecules, graphs, embeddings or a plain table in one call."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hyperood.data.records import Records
from hyperood.io.cells import Row, text_grid
from hyperood.io.classify import NotRecognized, open_table
from hyperood.io.formats import identify, is_known
from hyperood.io.opening import Embeddings, Input, Paths
from hyperood.io.schema import GRAPHS, MOLECULES, VECTORS
from hyperood.io.sources import PathLike, Source
from hyperood.io.tables import Table


def read_graphs(
    path: Paths,
    *,
    structure_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    ignore_columns: Sequence[str] = (),
    format: str | None = None,
) -> Records:
    """Read the molecules or graphs in files or folders, for any graph detector.

    A record that cannot be read keeps its place, with the reason in `errors`. A warning counts the
    lines that are no record and no header.

    Args:
        path: A file, compressed or not; a folder; "-" for standard input; or a list of these.
        structure_column: The column of SMILES or InChI, by name or by number from 1. By default
            it is found.
        id_column: The column or SDF field of ids. In a table of edges, the column of graph ids.
        keep_columns: Columns or SDF fields to carry along as text, in `columns`.
        ignore_columns: Columns that are neither structures, edges nor graph ids.
        format: One of `FORMATS`, where the file's name does not tell.

    Raises:
        ValueError: The file is empty or damaged, or it has two possible readings.
        OSError: The file cannot be opened.
    """
    return Input(
        path,
        structure_column=structure_column,
        id_column=id_column,
        keep_columns=keep_columns,
        ignore_columns=ignore_columns,
        format=format,
        kinds=(MOLECULES, GRAPHS),
    ).records()


def read_chunks(path: Paths, chunk_size: int = 4096, **options: Any) -> Iterator[Records]:
    """Read `chunk_size` records at a time, numbered as in the whole input.

    It takes the options of `read_graphs`. Files of molecules are read in constant memory, and the
    molecules are not parsed.
    """
    if chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}")
    return Input(path, kinds=(MOLECULES, GRAPHS), **options).chunks(chunk_size)


def read_embeddings(path: Paths, **options: Any) -> Embeddings:
    """Read vectors from arrays, tables or word2vec text. It takes the options of `read_graphs`.

    A table's vectors are its one column of lists, or else its columns of numbers and truth values,
    except ids, row numbers, the kept columns and one named label, class or target.
    """
    return Input(path, kinds=(VECTORS,), **options).vectors()


def holds_embeddings(path: PathLike, **options: Any) -> bool:
    """Whether `fit` would read a file as vectors. It takes the options of `read_graphs`.

    Standard input is never inspected, since it can be read only once; `Input` can do both.
    """
    source = Source(path)
    if source.is_stdin or source.is_folder or not source.path.is_file():
        return False
    try:
        return Input(path, **options).schema.kind == VECTORS
    except NotRecognized:
        return False


def read_table(
    path: PathLike, *, header_names: Collection[str] = (), format: str | None = None
) -> Table:
    """Open a delimited text file, an Excel workbook or a Parquet file.

    Args:
        path: The file, compressed or not, or "-" for standard input.
        header_names: Names that mark a row as the header. Words above numbers also do.
        format: One of `FORMATS`, where the file's name does not tell. Otherwise it is text.
    """
    source = Source(path)
    grids = identify(source, format).grids if format or is_known(source) else text_grid
    if grids is None:
        raise source.error(f"a table is needed here, and this is {source.format}")
    table = open_table(grids, source, header_names, lambda table: table.width > 1)

    def announced(rows: Iterator[Row]) -> Iterator[Row]:
        yield from rows
        source.skips.announce()

    table.rows = announced(table.rows)
    return table
