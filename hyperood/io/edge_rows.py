"""Which rows of a table are edges, for sets of graphs and for one large graph alike."""

import re
import warnings
from collections.abc import Iterator
from itertools import takewhile

from hyperood.io.cells import Row
from hyperood.io.tables import Table
from hyperood.io.values import (
    filled_length,
    is_missing,
    is_number,
    is_total,
    mostly_numbers,
)

_OPEN_BRACKET = re.compile(r"[(\[]['\"\d][^)\]]*")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")
_NO_PAIR = (
    "lines of unequal length may list neighbours, or names with spaces; write one edge on each "
    "line, with a tab between its nodes"
)


def edge_rows(table: Table, ends: tuple[int, int], rows: Iterator[Row]) -> Iterator[Row]:
    """Yield the rows that are edges or lone nodes. A last row of totals is skipped."""
    source, (first, second) = table.source, ends
    named = table.values(first) + table.values(second)
    if rounded := next(filter(_ROUNDED.fullmatch, named), None):
        raise source.error(
            f"{rounded!r} is a long id that a spreadsheet has rounded, so that nodes may have "
            "merged; save the ids as text"
        )
    numbered = mostly_numbers(named[:: len(named) // 20 + 1])
    one_word = 2 * sum(" " in name for name in named) < len(named)
    free_tail = source.format == "edges" and table.names is None
    if table.names is None:
        _check_pairs(table, ends)
    last: Row | None = None
    for row in rows:
        line, cells = row
        if last:
            yield last
        if len(cells) > table.width and (problem := table.overflow(cells)):
            if not free_tail:
                raise source.error(problem, line)
            if not _is_edge_tail(cells[2:]):
                raise source.error(_NO_PAIR, line)
        if numbered and not (cells[first].isdecimal() and cells[second].isdecimal()):
            for end in ends:
                cells[end] = "" if is_missing(cells[end]) else cells[end]
        if not cells[second] and one_word and len(cells[first].split()) > 1:
            raise source.error(f"{cells[first][:60]!r} is not an edge; correct or remove it", line)
        last = row
    if last:
        label, *rest = list(filter(None, last[1])) or [""]
        if is_total(label) and all(map(is_number, rest)) and named.count(label) < 2:
            source.skip("total row", last[0])
        else:
            yield last


def _check_pairs(table: Table, ends: tuple[int, int]) -> None:
    """Refuse lines that only seem to start with two nodes: lists of neighbours, or cut names."""
    if cut := [name for name in table.values(ends[0]) if _OPEN_BRACKET.fullmatch(name)]:
        raise table.source.error(
            f"{cut[0][:60]!r} is only a part of a node or of an edge; remove the brackets, or put "
            "quotes around each node"
        )
    if table.spaced and table.width > 2:
        tails = [row[2:] for row in table.sample]
        if len(set(map(filled_length, tails))) > 1 and not all(map(_is_edge_tail, tails)):
            raise table.source.error(_NO_PAIR)
        if ends == (0, 1) and 2 in table.columns and not all(_is_edge_tail(t[:1]) for t in tails):
            warnings.warn(
                f"{table.source.name}: left out the words in column 3. If they are parts of the "
                "nodes' names, put tabs between the nodes.",
                stacklevel=2,
            )


def _is_edge_tail(cells: list[str]) -> bool:
    """Whether what follows two nodes is nothing, a weight, NetworkX's dictionary or a comment."""
    cells = list(takewhile(lambda cell: not cell.startswith(("#", "{")), filter(None, cells)))
    return len(cells) < 2 and all(is_number(cell) or is_missing(cell) for cell in cells)


def refuse_header(table: Table, names: list[str], firsts: list[int], seconds: list[int]) -> None:
    """Refuse a first edge that is unlike the others: two words, pandas' 0 and 1, or two counts."""
    if len(firsts) < 3:
        return
    ends = [names[firsts[0]], names[seconds[0]]]
    later = {*firsts[1:], *seconds[1:]}
    unseen = [names[node] for node in (firsts[0], seconds[0]) if node not in later]
    words = [name for name in unseen if not is_number(name)]
    counts = unseen and ends == [str(len(later)), str(len(firsts) - 1)]
    numbered = unseen == ["0", "1"] and not table.spaced and "2" not in names
    if len(set(words)) == 2 or (words and mostly_numbers(names[:50])) or counts or numbered:
        raise table.source.error(
            f"{ends[0]!r} and {ends[1]!r} could be a header or an edge; make the first line "
            "'source target', with the file's own separator"
        )
