"""Vectors in tables, in `.npy` files and in `.npz` files."""

import io
import re
import zipfile
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.io.columns import list_columns, table_schema
from hyperood.io.headers import stands_out
from hyperood.io.names import id_fields, is_heading
from hyperood.io.numbers import NumberReader, list_items
from hyperood.io.schema import VECTORS, Choices, Contents, Schema, Vectors
from hyperood.io.sheets import arrow_text
from hyperood.io.sources import Source
from hyperood.io.tables import Table
from hyperood.io.values import (
    BOOLEANS,
    is_fraction,
    is_integer,
    is_number,
    is_total,
    looks_like_structure,
    plain,
)

_TARGET_NAMES = ("label", "class", "target")
_ROW_NUMBER = re.compile(
    r"|unnamed\d+|level\d|index|idx|row(?:no|num|number|index|names?)?|no|nr|suid"
)
# Also as in 1,234.5, (3.5), $2, 5 mg, <1 or tensor(0.5): such a column is refused, and not passed
# over as words.
_NUMERAL = re.compile(
    r"[-+−(<>≤≥]?[$€£]?[\d.,\s']++(?:[eE][-+]?\d+|D[-+]\d+)?(?:[-)%€]|(?<=\s)[^\s\d]{1,5})?"
    r"|(?:tensor|array|Decimal|np\.\w+)\('?-?[\d.]+.*\)"
)
_DATE = re.compile(r"\d\d?\.\d\d?\.(?:\d\d|\d{4})")
_STATISTICS: dict[str, Callable] = {
    **dict.fromkeys(("mean", "average", "avg", "all"), np.mean),
    **dict.fromkeys(("mittelwert", "moyenne", "media", "média", "promedio"), np.mean),
    **dict.fromkeys(("min", "minimum"), np.min),
    **dict.fromkeys(("max", "maximum"), np.max),
    **dict.fromkeys(
        ("sd", "std", "stdev", "stddev", "standarddeviation", "standardabweichung", "écarttype"),
        partial(np.std, ddof=1),
    ),
    "median": np.median,
    "count": lambda x, axis: len(x),
    **{f"{rank}%": partial(np.percentile, q=rank) for rank in (25, 50, 75)},  # pandas' describe
}


def is_vector_table(table: Table, choices: Choices) -> bool:
    """Whether a table has a column of vectors, or is mostly columns of numbers."""
    if list_columns(table):
        return True
    kept = {table.column(name) for name in choices.keep}
    coordinates = _coordinates(table, kept | {_id_column(table, choices, kept)})
    small_integers = len(coordinates) <= 3 and all(
        all(map(is_integer, table.values(column))) for column in coordinates
    )
    others = len(set(table.columns) - kept) - len(coordinates)
    return len(coordinates) > max(1, others - 1) and not small_integers


def table_vectors(table: Table, choices: Choices) -> Contents:
    """Read the model's columns, or else a column of vectors, or else the columns of numbers."""
    kept, fitted = [table.column(name) for name in choices.keep], choices.fitted_on(VECTORS)
    settled = _fitted_columns(table, fitted)
    ids = _id_column(table, choices, {*kept, *settled})
    coordinates = settled or _coordinates(table, {*kept, ids})
    lists = [table.column(choices.structure)] if choices.structure else list_columns(table)
    if settled and not choices.structure:
        lists = [column for column in lists if column in settled]
    text = [*kept, *([] if ids is None else [ids])]
    names = None
    if lists:
        column = table.only(lists, "the vector", "choose one with --structure-column")
        assert column is not None
        texts, values = _read_lists(table, column, text)
        if len(coordinates) > max(values.shape[1], 8) and not choices.structure:
            raise table.source.error(
                f"the vectors could be under {table.label(column)}, or be the columns of numbers; "
                "name that column with --structure-column or with --ignore-columns"
            )
        coordinates = [column]
    else:
        blank = [] if settled else [column for column in coordinates if not table.values(column)]
        coordinates = [column for column in coordinates if column not in blank]
        if not coordinates:
            raise table.source.error(f"there are no columns of numbers; {table.describe()}")
        if not table.names and not settled and not table.ids:
            _refuse_possible_header(table, coordinates, ids)
        texts, values = table.read([*text, *blank], coordinates)
        for column in reversed(blank):
            if any(is_number(c) or ("(" in c and looks_like_structure(c)) for c in texts.pop()):
                raise table.source.error(
                    f"{table.label(column)} is empty here, and has numbers or structures below; "
                    "name it with --structure-column or --ignore-columns, or fill it",
                    table.lines[0],
                )
        labels = texts[-1] if ids is not None else [""] * len(values)
        if len(rows := _without_summaries(table, labels, values)) < len(values):
            texts, values = [[cells[row] for row in rows] for cells in texts], values[rows]
        serial = [] if settled else _serial_columns(values)
        if ids is None and not serial and len(choices.kinds) > 1:
            _refuse_possible_ids(table, coordinates[0], values)
        if serial and ids is None:
            ids = coordinates[serial[0]]
            texts.append([f"{number:.0f}" for number in values[:, serial[0]]])
        if serial:
            coordinates = np.delete(coordinates, serial).tolist()
            values = np.delete(values, serial, axis=1)
        names = [table.names[column] for column in coordinates] if table.names else None
    schema = table_schema(table, choices, VECTORS, coordinates, ids)
    return Contents(schema, Vectors(values, names, None if ids is None else texts.pop(), texts))


def _fitted_columns(table: Table, fitted: Schema) -> list[int]:
    """Return the model's columns, or none where this table and the model's share no naming."""
    if fitted.width or not table.names:
        alike = not table.names and fitted.width == table.width
        return [int(name.split()[1]) - 1 for name in fitted.columns] if alike else []
    found = [table.matches(name) for name in fitted.columns]
    if not any(found) and (len(found) == 1 or list_columns(table)):
        return []  # one of the two files holds whole vectors in a column
    for name, matches in zip(fitted.columns, found, strict=True):
        if not matches:
            raise table.source.error(
                f"the model was fitted with a column {name!r}, which is missing; {table.describe()}"
            )
        table.only(matches, f"the model's column {name!r}", "rename one")
    return [matches[0] for matches in found]


def _id_column(table: Table, choices: Choices, taken: set[int]) -> int | None:
    if choices.id is not None:
        return table.column(choices.id)
    if table.source.suffix in ("vec", "emb", "w2v") and not _has_fractions(table, 0):
        return 0
    if table.ids and not table.names:
        return table.ids[0]
    free = [column for column in table.columns if column not in taken]
    named = _named_ids(table, table.columns)
    words = [
        column
        for column in free
        if not _is_measure(table, column)
        and 2 * len(set(table.values(column))) > len(table.sample)
        and plain(table.name(column)) not in _TARGET_NAMES
        and not list_items(table.values(column)[0])
    ]
    own = table.matches(choices.fitted_on(VECTORS).id)
    return next(iter(own + named + list(table.ids) + words + row_number_columns(table, free)), None)


def _coordinates(table: Table, taken: Collection[int | None]) -> list[int]:
    free = [column for column in table.columns if column not in taken]
    skipped = {*table.ids, *_named_ids(table, free), *row_number_columns(table, free)}
    return [
        column
        for column in free
        if column not in skipped
        and plain(table.name(column)) not in _TARGET_NAMES
        and _is_measure(table, column)
    ]


def _is_measure(table: Table, column: int) -> bool:
    """Whether a column is mostly numerals or truth values, or is empty."""
    if table.is_numeric(column):
        return True
    cells = table.values(column)
    if cells and all(map(_DATE.fullmatch, cells)):
        return False
    fits = sum(bool(_NUMERAL.fullmatch(cell)) or cell.lower() in BOOLEANS for cell in cells)
    real = 4 * sum(map(is_fraction, cells)) >= len(cells)
    return (real or 2 * fits >= len(cells)) and not any(map(list_items, cells[:1]))


def _named_ids(table: Table, columns: list[int]) -> list[int]:
    found = [columns[i] for i in id_fields([table.name(column) for column in columns])]
    return [c for c in found if plain(table.name(c)) == "id" or not _has_fractions(table, c)]


def row_number_columns(table: Table, columns: list[int]) -> list[int]:
    """Return the columns that are named as pandas, R and people name row numbers."""
    names = table.names
    found = [column for column in columns if names and _ROW_NUMBER.fullmatch(plain(names[column]))]
    return [
        column
        for column in found
        if (column == 0 and names and not names[0])
        or (table.values(column) and not _has_fractions(table, column))
    ]


def _has_fractions(table: Table, column: int) -> bool:
    return any(map(is_fraction, table.values(column)))


def _serial_columns(values: NDArray[np.float64]) -> list[int]:
    """Return the columns that number the rows: whole, all different, and close together."""
    count = len(values)
    whole = np.flatnonzero((values[:50] % 1 == 0).all(0) & (count > 4))
    found = [
        int(column)
        for column in whole
        if np.ptp(numbers := values[:, column]) < (2 * count if count >= 20 else count)
        and (count >= 20 or column == 0)
        and (numbers % 1 == 0).all()
        and len(np.unique(numbers)) == count
    ]
    return found if len(found) < min(3, values.shape[1]) else []


def _refuse_possible_ids(table: Table, column: int, values: NDArray[np.float64]) -> None:
    """Ask about a first column of distinct whole numbers, if all the others have fractions."""
    whole = (values[:1000] % 1 == 0).all(0)
    distinct = len(np.unique(values[:, 0])) == len(values) >= 10
    alone = whole[0] and len(whole) > 2 and not whole[1:].any()
    if distinct and alone and table.source.format != "vectors":
        raise table.source.error(
            f"{table.label(column)} could be ids or a coordinate; name it with --id-column, or "
            "give --format vectors to keep it"
        )


def _refuse_possible_header(table: Table, columns: list[int], ids: int | None) -> None:
    """Ask about a first row of numbers that may be names, such as gene ids or wavelengths."""
    first, *others = ([row[column] for column in columns] for row in table.sample)
    corner = table.sample[0][0]
    unnamed = ids == 0 and not table.spaced and (not corner or is_heading(corner))
    doubtful = (unnamed and all(map(is_number, first))) or stands_out(first, others)
    if doubtful and table.source.format != "vectors":
        raise table.source.error(
            f"the first row, {', '.join(first[:3])}, could be the header or a vector; put a letter "
            "before each name, or give --format vectors to keep it"
        )


def _without_summaries(table: Table, labels: list[str], values: NDArray) -> NDArray[np.int64]:
    """Return the rows to keep. A total or a mean at either end is skipped if it adds up."""
    rows = np.arange(len(values))
    ends = sorted({0, *rows[-8:].tolist()})
    named = {row: _STATISTICS.get(labels[row], _STATISTICS.get(plain(labels[row]))) for row in ends}
    named |= {row: np.sum for row in ends if is_total(labels[row])}
    claimed = {row: statistic for row, statistic in named.items() if statistic}
    if not claimed and len(values) > 8 and values[-1].any():
        claimed = {ends[-1]: np.sum}
    if not claimed or len(others := np.delete(values, list(claimed), axis=0)) < 2:
        return rows
    skipped = []
    for row, statistic in claimed.items():
        rounding = 1e-2 * np.abs(others).max(0) if named[row] else 0  # as a spreadsheet shows them
        if np.allclose(values[row], statistic(others, axis=0), rtol=1e-3, atol=rounding):
            table.source.skip("summary row", table.lines[row])
            skipped.append(row)
        elif is_total(labels[row]) and table.names and row == rows[-1]:
            problem = f"{labels[row]!r} may be a total and not an item; remove or rename it"
            raise table.source.error(problem, table.lines[row])
    return np.delete(rows, skipped)


def _read_lists(table: Table, column: int, text: list[int]) -> tuple[list[list[str]], NDArray]:
    """Read the `text` columns, and one that has a whole vector in each cell."""
    if (whole := table.arrow()) is not None and hasattr(whole.column(column).type, "value_type"):
        stored = whole.column(column).to_numpy()
        if all(row is not None and row.shape == stored[0].shape for row in stored):
            values = np.stack(list(stored))
            if values.dtype.kind in "biuf" and np.isfinite(values).all():
                return [arrow_text(whole.column(other)) for other in text], _floats(values)
    (*texts, cells), _ = table.read([*text, column])
    reader = NumberReader()
    vectors: list[NDArray] = []

    def fault(_: int) -> ValueError:
        return table.source.error(
            f"the cell under {table.label(column)} is not a list of finite numbers, as long as "
            "the first row's; correct it, or remove the row",
            table.lines[len(vectors)],
        )

    for cell in cells:
        vector = reader.read(list_items(cell), fault)
        if not len(vector) or (vectors and len(vector) != len(vectors[0])):
            raise fault(0)
        vectors.append(vector)
    reader.finish()
    return texts, np.array(vectors)


def array_vectors(source: Source, choices: Choices) -> Contents:
    """Read a `.npy` file, or the one matrix of a `.npz` file."""
    if choices.named:
        raise source.error(f"a .{source.format} file has no named columns")
    if VECTORS not in choices.kinds:
        raise source.error(f"it holds embeddings, not {' or '.join(choices.kinds)}")
    place = source.seekable()
    if zipfile.is_zipfile(place):
        source.check_archive(zipfile.ZipFile(place))
    if isinstance(place, io.BytesIO):
        place.seek(0)
    try:
        arrays: Any = np.load(place)
        arrays = {"": arrays} if isinstance(arrays, np.ndarray) else dict(arrays)
    except (ValueError, MemoryError, EOFError, zipfile.BadZipFile) as error:
        raise source.error(
            f"this is not a readable .{source.format} array of numbers ({str(error)[:60]})"
        ) from None
    matrices = [name for name, array in arrays.items() if np.ndim(array) == 2] or list(arrays)
    if len(matrices) != 1:
        raise source.error(f"an .npz must hold one matrix, and this has {list(arrays)[:8]}")
    values = np.asarray(arrays.pop(matrices[0]))
    if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
        raise source.error(f"expected one vector a row, not {values.dtype} of shape {values.shape}")
    if not (finite := np.isfinite(values)).all():
        row = finite.all(axis=1).argmin()
        raise source.error(f"row {row + 1} holds NaN or infinity; correct it or remove it")
    schema = Schema(VECTORS, ignored=tuple(arrays))
    return Contents(schema, Vectors(_floats(values)))


def _floats(values: NDArray) -> NDArray[np.floating]:
    return values.astype(np.result_type(values, np.float32), copy=False)
