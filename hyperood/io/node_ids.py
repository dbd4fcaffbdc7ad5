"""Find the nodes' ids in the tables of one large graph, and number them."""

from decimal import Decimal

from hyperood.io.columns import has_index
from hyperood.io.names import id_fields
from hyperood.io.sources import PathLike
from hyperood.io.tables import Table
from hyperood.io.values import (
    is_whole,
    plain,
)

_ID_NAMES = ("id", "node", "node id", "node name", "vertex", "vertex id")


def id_header_names(*given: str | None) -> tuple[str, ...]:
    """Return the usual names of a column of ids, and the columns that the user named."""
    return (*_ID_NAMES, *(name for name in given if name and not name.isdecimal()))


def node_id_column(table: Table, given: str | None, taken: int | None = None) -> int:
    """Return the column that was asked for, the best named, or the first."""
    if given is not None:
        return table.column(given)
    names = table.names or []
    ranked = ([c for c, name in enumerate(names) if plain(name) == plain(n)] for n in _ID_NAMES)
    found = next(filter(None, ranked), None) or [c for c in id_fields(names) if c < 2]
    if not found and table.width > 2 and taken != 1 and has_index(table):
        found = [0, 1] if numbers_the_rows(table, 1) else []
    first = int(taken == 0 and table.width > 1)
    return table.only(found or [first], "the id", "choose one with --id-column") or 0


def numbers_the_rows(table: Table, column: int) -> bool:
    """Whether a column is distinct whole numbers."""
    cells = table.values(column)
    return all(map(is_whole, cells)) and len(set(cells)) == len(table.sample) > 4


def node_ids(cells: list[str]) -> list[str]:
    """Write 7.0 as 7: a column of numbered ids turns into floats in pandas, R and Excel."""
    if "." not in (text := "".join(cells)) and "e+" not in text.lower():
        return cells
    distinct = set(cells) - {""}
    if not all(map(is_whole, distinct)):
        return cells
    short = {cell: cell if cell.isdecimal() else str(int(Decimal(cell))) for cell in distinct}
    return [short.get(cell, cell) for cell in cells]


def node_numbers(
    table: Table, cells: list[str], nodes: dict[str, int], known: PathLike | None
) -> list[int]:
    """Return each id's node. A new id is an error if the file `known` lists them all."""
    ids, lines = node_ids(cells), table.lines
    if "" in ids:
        raise table.source.error("an id is missing", lines[ids.index("")])
    if known is None:
        return [nodes.setdefault(name, len(nodes)) for name in ids]
    try:
        return [nodes[name] for name in ids]
    except KeyError as error:
        name = error.args[0]
        raise table.source.error(
            f"the id {name!r} is not in {known}, whose first id is {next(iter(nodes))!r}; "
            "add its features there, or remove this row",
            lines[ids.index(name)],
        ) from None
