"""Open a table, and settle once whether it holds molecules, edges or vectors."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from hyperood.io import columns
from hyperood.io.cells import Grid, Row
from hyperood.io.edge_tables import edge_table_graphs
from hyperood.io.molecule_files import table_molecules
from hyperood.io.numbers import lone_number
from hyperood.io.schema import GRAPHS, MOLECULES, VECTORS, Choices, Contents
from hyperood.io.sources import Source
from hyperood.io.tables import SAMPLE_ROWS, EmptyTable, Table
from hyperood.io.values import is_integer, is_number
from hyperood.io.vector_files import is_vector_table, table_vectors

Grids = Callable[[Source], dict[str, Grid]]

_CYTOSCAPE_EDGE = re.compile(r"[^()]+ \([^()]+\) \S.*")


class NotRecognized(ValueError):
    """A table holds none of the kinds of item that were asked for, or could hold two."""


def table_contents(grids: Grids, source: Source, choices: Choices) -> Contents:
    """Read a table as the kind of item that it holds."""
    fitted = choices.fitted
    known = [*choices.named, *(fitted.columns if fitted and fitted.kind == MOLECULES else ())]
    table = open_table(grids, source, known, _holds_items, fitted.columns if fitted else ())
    ignored = {table.column(name) for name in choices.ignore}
    ignored |= {c for name in (fitted.excluded if fitted else ()) for c in table.matches(name)}
    table.columns = [column for column in table.columns if column not in ignored]
    kinds = (VECTORS,) if source.format == "vectors" else choices.kinds

    if choices.structure is not None:
        column = table.column(choices.structure)
        if kinds == (VECTORS,) or column in columns.list_columns(table):
            return table_vectors(table, choices)
        return table_molecules(table, column, choices)
    if kinds == (VECTORS,):
        return table_vectors(table, choices)
    ends = columns.edge_columns(table, expected=kinds == (GRAPHS,))
    if not ends or (kinds != (GRAPHS,) and (table.names or source.format != "edges")):
        structure = columns.structure_column(table, choices.fitted_on(MOLECULES))
        if structure is not None:
            return table_molecules(table, structure, choices)
    if ends:
        return edge_table_graphs(table, ends, choices)
    _refuse_lookalikes(table, choices)
    if not is_vector_table(table, choices):
        raise _unrecognized(
            table,
            "found no SMILES column, no source and target columns, and no vectors; name the "
            f"SMILES with --structure-column ({table.describe()})",
        )
    if VECTORS not in kinds:
        raise _unrecognized(
            table,
            f"it holds embeddings, and no SMILES column or edges; {' or '.join(kinds)} are needed "
            f"here ({table.describe()})",
        )
    return table_vectors(table, choices)


def open_table(
    grids: Grids,
    source: Source,
    known: Collection[str],
    usable: Callable[[Table], bool],
    fitted: Sequence[str] = (),
) -> Table:
    """Open a file's table. Of a workbook's sheets, take the only one that is `usable`."""
    found = grids(source)
    if len(found) == 1:
        (grid,) = found.values()
        return Table(source, _without_word2vec_header(source, grid), known, fitted)
    tables = {}
    for title, grid in found.items():
        with suppress(EmptyTable):
            tables[title] = Table(source, grid, known, fitted)
    if not tables:
        raise source.error("there are no records in it")
    titles = [title for title, table in tables.items() if usable(table)] or list(tables)[:1]
    if len(titles) > 1:
        raise source.error(
            f"sheets {' and '.join(map(repr, titles))} could each be meant; save one on its own"
        )
    for title in tables.keys() - titles:
        source.skips.add("other sheet", f"{source.name}, {title!r}")
    return tables[titles[0]]


def _holds_items(table: Table) -> bool:
    numeric = sum(map(table.is_numeric, table.columns))
    return bool(numeric > 1 or columns.structure_candidates(table) or columns.edge_columns(table))


def _without_word2vec_header(source: Source, grid: Grid) -> Grid:
    """Take a first line "n d" above rows of an id and d numbers as the header that it is."""
    head = list(islice(grid.rows, 3))
    rows = chain(head, grid.rows)
    sizes = " ".join(head[0][1]).split() if len(head) > 1 and grid.text else []
    is_pair = len(sizes) == 2 and all(map(is_integer, sizes))
    if not is_pair or source.format not in ("vectors", "txt"):
        return grid._replace(rows=rows)
    count, width = map(int, sizes)

    def keyed(cells: list[str]) -> list[str]:
        """Join a key of several words, which gensim writes with no quotes."""
        key = cells[:-width]
        spaced = grid.spaced and len(key) > 1 and not is_number(key[-1])
        return [" ".join(key), *cells[-width:]] if spaced else cells

    if width < 2 or any(len(keyed(cells)) != width + 1 for _, cells in head[1:] if cells):
        return grid._replace(rows=rows)

    def counted() -> Iterator[Row]:
        found = 0
        for line, cells in islice(rows, 1, None):
            found += bool(cells)
            yield line, keyed(cells)
        if found != count:
            raise source.error(f"its first line promises {count:,} vectors, and it has {found:,}")

    source.format = "vectors"
    return Grid(counted(), spaced=grid.spaced, ids=(0,))


def _refuse_lookalikes(table: Table, choices: Choices) -> None:
    """A table is not taken for vectors while anything in it looks like another kind of item."""
    ids = None if choices.id is None else table.column(choices.id)
    if (column := columns.unreadable_structures(table, [ids])) is not None:
        raise _unrecognized(
            table,
            f"{table.label(column)} seems to hold structures, but few are SMILES or InChI. "
            "DataWarrior's idcodes, InChIKeys, SELFIES and molfiles in cells cannot be read: "
            "export SMILES, or leave the column out with --ignore-columns",
        )
    if not columns.list_columns(table) and (
        (column := columns.unreadable_vectors(table, [ids])) is not None
    ):
        raise _unrecognized(
            table,
            f"{table.label(column)} seems to hold whole vectors, but not as lists of numbers; "
            "save them so, or leave the column out with --ignore-columns",
        )
    if _is_square(table):
        raise _unrecognized(
            table,
            "its rows and columns are alike, as in an adjacency matrix; save a graph as a table "
            "of edges, or give --format vectors",
        )
    for column in table.matches("name") + table.matches("shared name"):
        if (cells := table.values(column)) and all(map(_CYTOSCAPE_EDGE.fullmatch, cells)):
            raise _unrecognized(
                table,
                f"{table.label(column)} names edges, as in Cytoscape's edge table; export the "
                "network as SIF or GraphML, or give --format vectors",
            )
    if ends := columns.possible_ends(table):
        raise _unrecognized(
            table,
            f"{' and '.join(map(table.label, ends))} could be the ends of edges, or part of a "
            "table of vectors; give --format edges or --format vectors. As edges, an id that is "
            "in both columns is one node",
        )


def _is_square(table: Table) -> bool:
    """Whether the columns are the rows again, by their names or by their symmetry."""
    labels, size = [row[0] for row in table.sample], len(table.sample)
    if table.names and labels == table.names[1 : size + 1] and not all(map(is_integer, labels)):
        return size > 2  # numbers prove nothing, since pandas numbers both alike
    start = int(columns.has_index(table) or not table.is_numeric(0))
    width = table.width - start
    if size < 4 or width < size or (width > size and size < SAMPLE_ROWS - 1):
        return False
    block = [tuple(row[start : start + size]) for row in table.sample]
    hollow = not any(lone_number(row[i]) for i, row in enumerate(block))
    return hollow and len(set(block)) > 1 and block == list(zip(*block, strict=True))


def _unrecognized(table: Table, problem: str) -> NotRecognized:
    return NotRecognized(str(table.source.error(problem)))
