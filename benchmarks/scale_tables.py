"""Turn the stored results of `benchmarks.scale` into the manual's tables."""

from collections.abc import Iterator

from benchmarks.scale_features import INPUTS
from benchmarks.store import Results, Row
from benchmarks.tables import table

STEPS = ("fit", "score", "screen", "report", "explain", "save", "load", "nodes")


def write_tables(results: Results) -> None:
    """Write scale.md. Every piece must be stored."""
    rows = {row["piece"]: row for row in results.rows()}
    sections = (throughput, growth, start_up, cluster, features, readers)
    results.write_table("\n\n".join(part for section in sections for part in section(rows)))


def throughput(rows: dict[str, Row]) -> Iterator[str]:
    names = {
        "score-default": "`hyperood score`, default model",
        "score-fast": "`hyperood score`, `--fast` model",
        "fingerprints-1": "Morgan and Tanimoto, one process",
        "fingerprints-2": "Morgan and Tanimoto, two processes",
        "parser": "`Chem.MolFromSmiles` alone, two processes",
    }
    seconds = {piece: rows[piece]["seconds"] for piece in names}
    yield "### Beside fingerprints"
    yield table(
        ["250,000 molecules", "Seconds", "A second", "Speed against one process", "Against two"],
        [
            [names[piece], f"{taken:.1f}", f"{250_000 / taken:,.0f}"]
            + [f"{seconds[f'fingerprints-{count}'] / taken:.2f}×" for count in (1, 2)]
            for piece, taken in seconds.items()
        ],
    )


def growth(rows: dict[str, Row]) -> Iterator[str]:
    def line(name: str, count: int, row: Row, tenth: Row | None = None) -> list[str]:
        ratios = [
            f"{row[key] / tenth[key]:.2f}×" if tenth else "" for key in ("seconds", "total_mb")
        ]
        return [name, f"{count:,}", f"{row['seconds']:.1f}", f"{row['total_mb']:,.0f}", *ratios]

    lines = [
        line("`fit` on lipo", 4200, rows["lipo"]),
        line("`score` on bace", rows["lipo"]["rows"], rows["lipo"]["scoring"]),
        line("`score`", 250_000, rows["score-default"]),
    ]
    for name, piece, count in [
        ("`score`, `--fast` model", "score-fast", 250_000),
        ("`screen`", "screen", 10_000),
        ("`fit`", "fit", 25_000),
    ]:
        lines.append(line(name, count, rows[piece]))
        lines.append(line(name, 10 * count, rows[f"{piece}-10x"], rows[piece]))
    yield "### Time and memory"
    header = ["Command", "Molecules", "Seconds", "Peak MB", "Time against a tenth", "Memory"]
    yield table(header, lines)


def start_up(rows: dict[str, Row]) -> Iterator[str]:
    names = {
        "torch": '`python -c "import torch"`',
        "help": "`hyperood --help`",
        "one": "`hyperood score`, one molecule",
    }
    row = rows["start-up"]
    yield "### Start-up"
    yield table(
        ["Median of three", "Seconds", "Against torch"],
        [
            [name, f"{row[key]:.2f}", f"{row[key] / row['torch']:.2f}×"]
            for key, name in names.items()
        ],
    )


def cluster(rows: dict[str, Row]) -> Iterator[str]:
    per_core = 100_000 / rows["dask"]["seconds"] / 2
    hours = 1e9 / per_core / 3600
    gigabytes = rows["score-default"]["output_mb"] / 250_000 * 1e6
    same = {True: "the same file as", False: "a file that differs from that of"}
    yield "### A billion molecules"
    yield (
        f"Two Dask workers scored 100,000 molecules with the default model at {per_core:,.0f} a "
        f"second each, start-up included. At that rate a billion take {hours:,.0f} core-hours, "
        f"which is {hours / 32:.1f} hours on 32 cores, and their CSV takes {gigabytes:,.0f} GB."
    )
    yield (
        f"On 20,000 molecules, a run that was killed and resumed wrote "
        f"{same[rows['faults']['resumed']]} one unbroken process. A run on Dask, with one of two "
        f"workers killed, wrote {same[rows['faults']['dask']]} that process."
    )


def features(rows: dict[str, Row]) -> Iterator[str]:
    def cell(row: Row, step: str) -> str:
        sides = [row[side][step] for side in ("python", "command") if step in row[side]]
        return " / ".join(f"{seconds:.2f}" for seconds in sides)

    yield "### Each feature"
    yield (
        "Seconds in Python / as a command, start-up included, with a `--fast` model fitted on as "
        "many other items. `explain` is for one item, and `load`'s command is `info`."
    )
    yield table(
        ["Input", *(f"`{step}`" for step in STEPS)],
        [
            [name, *(cell(rows[piece], step) for step in STEPS)]
            for piece, (name, _) in INPUTS.items()
        ],
    )


def readers(rows: dict[str, Row]) -> Iterator[str]:
    yield "### Each reader"
    yield table(
        ["`read_graphs` and `pack`, one core", "Records", "Edges", "Seconds"],
        [
            [name, f"{records:,}", f"{edges:,}", f"{seconds:.2f}"]
            for name, records, edges, seconds in rows["readers"]["files"]
        ],
    )
