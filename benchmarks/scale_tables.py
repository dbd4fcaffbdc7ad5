"""Turn the stored results of `benchmarks.scale` into the manual's tables."""

from collections.abc import Iterator
from itertools import product

from benchmarks.scale_features import INPUTS
from benchmarks.scale_inputs import BANKS
from benchmarks.store import Results, Row
from benchmarks.tables import table

STEPS = ("fit", "score", "screen", "audit", "report", "explain", "save", "load", "nodes")
QUERIES = {"ZINC": 250_000, "MUV": 93_000}


def write_tables(results: Results) -> None:
    """Write scale.md. Every piece must be stored."""
    rows = {row["piece"]: row for row in results.rows()}
    sections = (throughput, growth, start_up, cluster, features, readers)
    results.write_table("\n\n".join(part for section in sections for part in section(rows)))


def throughput(rows: dict[str, Row]) -> Iterator[str]:
    def whole(peer: Row, count: int) -> float:
        return peer["start"] + (peer["seconds"] - peer["start"]) * count / peer["rows"]

    lines = []
    for (name, count), bank in product(QUERIES.items(), BANKS):
        ours, peer = rows[f"score-{name}-{bank}"]["seconds"], rows[f"peer-{name}-{bank}"]
        theirs = whole(peer, count)
        times = f"{ours:.1f}", f"{theirs:.1f}", f"{peer['rows']:,}", f"{theirs / ours:.1f}"
        lines.append([f"{count:,} of {name}", f"{bank:,}", *times])
    header = ["Molecules", "Bank", "`score`, s", "FPSim2, s", "FPSim2's rows", "Times as fast"]
    yield "### Beside FPSim2"
    yield table(header, lines)
    yield (
        f"`Chem.MolFromSmiles` alone takes {rows['parser']['seconds']:.1f} s for the ZINC "
        "molecules, on two processes."
    )


def growth(rows: dict[str, Row]) -> Iterator[str]:
    count, largest = QUERIES["ZINC"], BANKS[-1]
    runs = [(f"`score`, bank of {bank:,}", count, f"score-ZINC-{bank}") for bank in BANKS]
    runs += [
        (f"`score`, bank of {largest:,}", count // 10, "score-tenth"),
        ("`score`, model of lipo", 100_000, "score-100000"),
        *(("`screen`, model of lipo", size, f"screen-{size}") for size in (10_000, 100_000)),
        (f"`screen`, bank of {largest:,}", 2000, "screen-large-bank"),
    ]
    for name, size, piece in ("on lipo", 4200, "fit-lipo"), ("on ZINC", 250_000, "fit-250000"):
        runs.append((f"`fit` {name}", size, piece))
        if before := rows.get(f"before-{piece}"):
            runs.append((f"The same in {before['version']}", size, f"before-{piece}"))
    yield "### Time and memory"
    yield table(
        ["Command", "Molecules", "Seconds", "Summed RSS, MB", "PSS, MB"],
        [
            [name, f"{size:,}", f"{rows[piece]['seconds']:.1f}"]
            + [f"{rows[piece][kind]:,.0f}" for kind in ("rss", "pss")]
            for name, size, piece in runs
        ],
    )


def start_up(rows: dict[str, Row]) -> Iterator[str]:
    names = {"torch": '`python -c "import torch"`', "help": "`hyperood --help`"}
    names |= {str(bank): f"`score` on one molecule, bank of {bank:,}" for bank in BANKS}
    row = rows["start-up"]
    sizes = {key: f"{mb:.1f}" for key, mb in row["mb"].items()}
    yield "### Start-up and model size"
    yield table(
        ["Median of three", "Seconds", "Against torch", "Model, MB"],
        [
            [name, f"{row[key]:.2f}", f"{row[key] / row['torch']:.2f}×", sizes.get(key, "")]
            for key, name in names.items()
        ],
    )


def cluster(rows: dict[str, Row]) -> Iterator[str]:
    per_core = 50_000 / rows["dask"]["seconds"] / 2
    hours = 1e9 / per_core / 3600
    gigabytes = rows["score-100000"]["output_mb"] / 100_000 * 1e6
    same = {True: "the same file as", False: "a file that differs from that of"}
    yield "### A billion molecules"
    yield (
        f"Two Dask workers scored 50,000 molecules with the model of lipo at {per_core:,.0f} a "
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
        "Seconds in Python / as a command, start-up included, with a model fitted on as "
        "many other items. `explain` is for one item, and `audit` of the training set."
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
