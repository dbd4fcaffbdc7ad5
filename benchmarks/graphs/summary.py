"""Stored trials as means over seeds, and grids of those means beside quoted figures."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.graphs.harness import METHODS
from benchmarks.store import Results, Row, as_stored, provenance
from benchmarks.tables import mean_spread, table

# Read from each method's code; HGOE and HGOOD-D build on GOOD-D's.
QUOTED_SEES_POOL = {
    **dict.fromkeys(["GOOD-D", "SEGO", "RedOUT"], "yes"),
    **dict.fromkeys(["HGOE", "HGOOD-D"], "presumably"),
}


class Line(NamedTuple):
    """A table's row: one score of one method, less that of `minus` on the same seeds."""

    title: str
    method: str
    score: str
    settings: Mapping[str, Any] = {}
    minus: "Line | None" = None


class Column(NamedTuple):
    """A table's column: the mean over these data sets and pools."""

    title: str
    data: Sequence[str]
    pools: Sequence[str]


class Summary:
    """The trials stored in one folder."""

    def __init__(self, folder: Path) -> None:
        self._select = cache(lambda method: Results(method, folder).select())

    def lines(self, method: str) -> list[Line]:
        """Return a line for each score that a method stored with its default settings."""
        rows = (row for row, _ in self._select(method) if not row["settings"])
        scores = dict.fromkeys(score for row in rows for score in row["auc"])
        title = METHODS[method].title
        return [Line(f"{title}, {score}" if score else title, method, score) for score in scores]

    def by_seed(self, line: Line, column: Column, measure: str = "auc") -> dict[int, float]:
        """Return the column's mean for each seed that has run on all of its data and pools."""
        found: dict[int, list[float]] = {}
        for row, _ in self._matching(line, column):
            found.setdefault(row["seed"], []).append(row[measure][line.score])
        needed = len(column.data) * len(column.pools)
        means = {seed: fmean(values) for seed, values in found.items() if len(values) == needed}
        if line.minus is None:
            return means
        other = self.by_seed(line.minus, column, measure)
        return {seed: means[seed] - other[seed] for seed in means if seed in other}

    def grid(
        self,
        lines: Sequence[Line],
        columns: Sequence[Column],
        quoted: Mapping[str, Sequence[str]] = {},
        measure: str = "auc",
    ) -> str:
        """Return a table of means and spreads over seeds, and the machines behind it.

        A row's seeds are the distinct numbers of seeds in its cells, from left to right.
        """
        rows = []
        for line in lines:
            cells = [self.by_seed(line, column, measure).values() for column in columns]
            seeds = ", ".join(dict.fromkeys(str(len(cell)) for cell in cells if cell))
            sees_pool = "yes" if line.score in METHODS[line.method].sees_pool else "no"
            rows.append([line.title, sees_pool, seeds, *map(mean_spread, cells)])
        for name, figures in quoted.items():
            sees_pool = QUOTED_SEES_POOL.get(name.split(",")[0], "not stated")
            rows.append([f"*{name} (quoted)*", sees_pool, "", *figures])
        header = ["Method", "Sees the pool", "Seeds", *(column.title for column in columns)]
        return f"{table(header, rows, labels=3)}\n\n{self.provenance(lines, columns)}\n"

    def provenance(self, lines: Iterable[Line], columns: Sequence[Column]) -> str:
        """Name the hardware and versions behind these cells."""
        return provenance(
            used for line in lines for each in columns for _, used in self._matching(line, each)
        )

    def _matching(self, line: Line, column: Column) -> list[tuple[Row, Row]]:
        settings = as_stored(line.settings)
        return [
            (row, used)
            for row, used in self._select(line.method)
            if row["data"] in column.data
            and row["pool"] in column.pools
            and row["settings"] == settings
        ]


def published(name: str, columns: Sequence[Column]) -> dict[str, list[str]]:
    """Return each row of `published/name.csv`: its figure, or its mean, for each column."""

    def figure(row: Mapping[str, str], data: Sequence[str]) -> str:
        if len(data) == 1:
            return row[data[0]]
        return f"{fmean(float(row[item].split()[0]) for item in data):.2f}"

    path = Path(__file__).parent / "published" / f"{name}.csv"
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return {row["method"]: [figure(row, column.data) for column in columns] for row in rows}
