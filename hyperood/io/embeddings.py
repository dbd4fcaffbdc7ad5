"""Vectors in `.npy` files and numeric tables."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperood.data.records import Records
from hyperood.io.columns import edge_columns, id_fields, open_records, structure_candidates
from hyperood.io.headers import is_integer, plain
from hyperood.io.sources import Choices, PathLike, Source
from hyperood.io.tables import Table

_TABLE_FORMATS = ("csv", "tsv", "txt", "xlsx", "parquet", None)
_TARGET_NAMES = ("label", "class", "target")
_NUMERAL = re.compile(r"[-+−(]?[\d.,\s']+(?:[eE][-+]?\d+)?[-)%]?")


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


def read_embeddings(
    path: PathLike,
    *,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    format: str | None = None,
) -> Embeddings:
    """Read vectors from a `.npy` file or a table.

    In a table, every numeric column is a coordinate, except the ids, the kept columns and one
    named label, class or target.

    Args:
        path: The file, gzipped or not, or "-" for standard input.
        id_column: The column of ids, by name or by number from 1. By default it is found.
        keep_columns: Columns to carry along as text.
        format: One of `FORMATS`, where the file's name does not tell.
    """
    source, choices = Source(path, format), Choices.of(None, id_column, keep_columns)
    ids, names = None, None
    kept: list[list[str]] = []
    if source.format == "npy":
        values = _read_array(source, choices)
    else:
        table = open_records(source, choices)
        id_positions, kept_positions, coordinates = _layout(table, choices)
        if not coordinates:
            raise source.error(f"there are no columns of numbers; {table.describe()}")
        kept, values = table.read([*kept_positions, *id_positions], coordinates)
        ids = kept.pop() if id_positions else None
        names = [table.names[column] for column in coordinates] if table.names else None
    named = Records.of(range(len(values)), ids, dict(zip(choices.keep, kept, strict=True)))
    return Embeddings(values, names, named.ids, named.rows, named.columns)


def holds_embeddings(
    path: PathLike,
    *,
    structure_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    format: str | None = None,
) -> bool:
    """Whether a path is a `.npy` file, or a table of numbers with no structures or edges.

    Standard input is never inspected, since it can be read only once.
    """
    source, choices = Source(path, format), Choices.of(structure_column, id_column, keep_columns)
    if source.format == "npy":
        return True
    if source.is_stdin or not source.path.is_file() or source.format not in _TABLE_FORMATS:
        return False
    if structure_column is not None or (source.format is None and source.is_molfile()):
        return False
    table = open_records(source, choices)
    if structure_candidates(table) or edge_columns(table):
        return False
    _, kept, coordinates = _layout(table, choices)
    small_integers = len(coordinates) <= 3 and all(
        all(map(is_integer, table.values(column))) for column in coordinates
    )
    others = table.width - len(coordinates) - len(kept)
    return len(coordinates) > max(1, others - 1) and not small_integers


def _layout(table: Table, choices: Choices) -> tuple[list[int], list[int], list[int]]:
    """Return the column of ids if there is one, the kept columns and the coordinates."""
    kept, names = [table.column(name) for name in choices.keep], table.names or []
    # A column that is empty, or oddly spelled as in 1,234.5, is a coordinate to report on.
    words = [
        column
        for column in range(table.width)
        if 2 * sum(not _NUMERAL.fullmatch(cell) for cell in table.values(column))
        > len(table.values(column))
    ]
    targets = [column for column, name in enumerate(names) if plain(name) in _TARGET_NAMES]
    first = [int(cell) for cell in table.values(0) if is_integer(cell)]
    counted = len(first) == len(table.sample) > 4 and set(np.diff(first)) == {1}
    index = [0] if counted or names[:1] == [""] else []  # row numbers, as pandas and R write
    if choices.id is not None:
        ids = [table.column(choices.id)]
    else:
        ids = id_fields(names) or [c for c in words if c not in kept + targets][:1] or index
        table.only(ids, "the id", "choose one with --id-column")
    skipped = {*ids, *kept, *index, *words, *targets}
    return ids, kept, [column for column in range(table.width) if column not in skipped]


def _read_array(source: Source, choices: Choices) -> NDArray:
    if choices != Choices():
        raise source.error("a .npy file has no named columns")
    with source.open() as stream:
        try:
            values = np.lib.format.read_array(
                io.BytesIO(stream.read()) if source.is_stdin else stream
            )
        except (ValueError, MemoryError) as error:
            raise source.error(f"this is not a readable .npy array of numbers ({error})") from None
    if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
        raise source.error(f"expected one vector a row, not {values.dtype} of shape {values.shape}")
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
        raise source.error(f"row {row + 1} holds NaN or infinity; correct it or remove it")
    return values.astype(np.result_type(values, np.float32), copy=False)
