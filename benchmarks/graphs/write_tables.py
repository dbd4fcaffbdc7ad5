"""Every table of the graph benchmark, from stored rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.graphs import experiments
from benchmarks.graphs.experiments import departures
from benchmarks.graphs.harness import METHODS
from benchmarks.graphs.methods import CONTRASTIVE, FLAGS
from benchmarks.graphs.protocols import (
    ANOMALY_SETS,
    MOLECULE_PAIRS,
    PAIRS,
    TEN_ANOMALY_SETS,
    TOX21_SETS,
)
from benchmarks.graphs.summary import Column, Line, Summary, published

FIRST, BOTH_WAYS, FOLD = ("first",), ("random", "swapped"), ("fold",)
FIRST_AND_BOTH = [Column("First n", PAIRS, FIRST), Column("Both ways", PAIRS, BOTH_WAYS)]
LATER_PAPERS = {"SEGO": "84.46", "RedOUT": "87.46"}
PAPER_SCORE = Line("`HGOODD`", "hgoodd", CONTRASTIVE)


def write_tables(results: Path) -> None:
    """Write `results/graph_NAME.md` for each table, from the rows in `results/graphs`."""
    summary = Summary(results / "graphs")
    for make in (
        *(overview, table1, both_ways, molecules, lipo_bace, false_alarms, training),
        *(table2, table3, components, lifts, table4),
    ):
        (results / f"graph_{make.__name__}.md").write_text(make(summary), encoding="utf-8")


def overview(summary: Summary) -> str:
    """Every method's mean over the ten pairs, for each kind of pool."""
    columns = [
        FIRST_AND_BOTH[0],
        Column("Random", PAIRS, ["random"]),
        Column("Swapped", PAIRS, ["swapped"]),
        FIRST_AND_BOTH[1],
        Column("5% OOD", PAIRS, ["rare"]),
    ]
    means = {name: mean for name, (mean,) in published("table1", columns[:1]).items()}
    best = sorted((means | LATER_PAPERS).items(), key=lambda item: -float(item[1]))[:5]
    quoted = {name: [mean, "", "", "", ""] for name, mean in best}
    return summary.grid(_every_line(summary, columns), columns, quoted)


def table1(summary: Summary) -> str:
    """The paper's Table I."""
    columns = [*_each(PAIRS, FIRST), Column("Mean", PAIRS, FIRST)]
    return summary.grid(_every_line(summary, columns), columns, published("table1", columns))


def both_ways(summary: Summary) -> str:
    """Each pair, both ways."""
    return summary.grid(_lines(summary, "default", "network", "hgoodd"), _each(PAIRS, BOTH_WAYS))


def molecules(summary: Summary) -> str:
    """The molecule pairs both ways, as they are and standardised."""
    lines = summary.lines("default")
    lines += [_variant(line, "standardised", {"standardize": True}) for line in lines]
    columns = [*_each(MOLECULE_PAIRS, BOTH_WAYS), Column("Mean", MOLECULE_PAIRS, BOTH_WAYS)]
    return summary.grid(lines + summary.lines("tanimoto"), columns)


def lipo_bace(summary: Summary) -> str:
    """The commands' defaults, with Lipophilicity as ID and BACE as OOD."""
    lines = [line._replace(settings={"standardize": True}) for line in summary.lines("default")]
    return summary.grid(lines, _each([experiments.README_PAIR], ["random"]))


def false_alarms(summary: Summary) -> str:
    """The share of held-out ID graphs that `predict` flags."""
    names = ("default", "network", "hgoodd")
    lines = [Line(METHODS[name].title, name, FLAGS) for name in names]
    columns = [*_each(PAIRS, FIRST), Column("Mean", PAIRS, FIRST)]
    return summary.grid(lines, columns, measure="false_alarms")


def training(summary: Summary) -> str:
    """What training adds, on paired seeds."""
    lines = [
        _less(line, f"{line.title}, less {title}", method=other)
        for name, other, title in [
            ("network", "default", "the default"),
            ("network", "untrained", "untrained"),
            ("hgoodd", "hgoodd_untrained", "untrained"),
        ]
        for line in summary.lines(name)
    ]
    return summary.grid(lines, FIRST_AND_BOTH)


def table2(summary: Summary) -> str:
    """The paper's Table II."""
    columns = [Column("Mean of the first ten", TEN_ANOMALY_SETS, FOLD)] + [
        Column(f"{name} †" if name in TOX21_SETS else name, [name], FOLD) for name in ANOMALY_SETS
    ]
    return summary.grid(_every_line(summary, columns), columns, published("table2", columns))


def table3(summary: Summary) -> str:
    """The paper's Table III."""
    variants = experiments.ABLATIONS | experiments.SPACES
    lines = [*(_variant(PAPER_SCORE, *variant) for variant in variants.items()), PAPER_SCORE]
    columns = [*_each(PAIRS, FIRST), Column("Mean", PAIRS, FIRST)]
    return summary.grid(lines, columns, published("table3", columns))


def components(summary: Summary) -> str:
    """The full model less each variant of Table III, on paired seeds."""
    lines = [
        _less(PAPER_SCORE, f"Gain over the variant {title}", settings=settings)
        for title, settings in (experiments.ABLATIONS | experiments.SPACES).items()
    ]
    return summary.grid(lines, FIRST_AND_BOTH[:1])


def lifts(summary: Summary) -> str:
    """The counts in each space, and hyperbolic less the others on paired seeds."""
    lines = []
    for line in summary.lines("counts"):
        lines.append(line._replace(title=f"{line.score}: hyperbolic"))
        lines += [
            _less(line, f"{line.score}: hyperbolic less {title}", settings=settings)
            for title, settings in experiments.SPACES.items()
        ]
    return summary.grid(lines, FIRST_AND_BOTH)


def table4(summary: Summary) -> str:
    """The paper's Table IV."""
    lines = [
        _variant(PAPER_SCORE, " → ".join(map(str, levels)), departures("levels", levels))
        for levels in experiments.HIERARCHIES
    ]
    columns = _each(experiments.HIERARCHY_PAIRS, FIRST)
    return summary.grid(lines, columns, published("table4", columns))


def _each(data: Sequence[str], pools: Sequence[str]) -> list[Column]:
    return [Column(item.replace("+", " + "), [item], pools) for item in data]


def _lines(summary: Summary, *names: str) -> list[Line]:
    return [line for name in names for line in summary.lines(name)]


def _every_line(summary: Summary, columns: Sequence[Column]) -> list[Line]:
    """Return the lines of all registered methods that have a figure in some column."""
    lines = _lines(summary, *(name for name in METHODS if name != "paper"))
    return [line for line in lines if any(summary.by_seed(line, column) for column in columns)]


def _variant(line: Line, title: str, settings: Mapping[str, Any]) -> Line:
    return line._replace(title=f"{line.title}, {title}", settings=settings)


def _less(line: Line, title: str, **other: Any) -> Line:
    return line._replace(title=title, minus=line._replace(**other))
