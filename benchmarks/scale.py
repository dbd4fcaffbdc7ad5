"""Time and memory of whole commands at scale, and of each feature through both interfaces.

python -m benchmarks.scale DATA [PIECE ...]

DATA holds moleculenet/{lipo,bace,zinc250k}.csv, each with a column `smiles`, and the TU folders
tu/{DD,REDDIT-BINARY,COLLAB}. A piece that is already stored is skipped. Run it on an idle machine.
"""

import argparse
import filecmp
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks import scale_features, scale_fingerprints
from benchmarks.measure import side_by_side
from benchmarks.scale_features import HYPEROOD, call
from benchmarks.scale_tables import write_tables
from benchmarks.store import RESULTS, Results

FLAGS = {"default": [], "fast": ["--fast"]}


def measure(*command: object) -> dict[str, float]:
    """Run a command. `total_mb` is the peak of the summed resident memory of all its processes."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    parent = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {"seconds": time.perf_counter() - start, "total_mb": peak / 1e6}


def zinc(data: Path, rows: int) -> Path:
    """Return a file of the first molecules of zinc250k, which is repeated if it has too few."""
    path = Path(f"zinc{rows}.csv")
    if not path.exists():
        smiles = scale_fingerprints.read_smiles(data / "moleculenet/zinc250k.csv")
        path.write_text("\n".join(["smiles", *islice(cycle(smiles), rows)]))
    return path


def model(data: Path, kind: str) -> Path:
    """Return a model of lipo, whose compiled kernels are in the cache."""
    path = Path(f"{kind}.hyperood")
    if not path.exists():
        call("fit", data / "moleculenet/lipo.csv", "-o", path, *FLAGS[kind])
        call("screen", path, zinc(data, 1))
    return path


def start_up(data: Path) -> dict:
    bare = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
    one = partial(call, "score", model(data, "default"), zinc(data, 1))
    return side_by_side({"torch": bare, "help": partial(call, "--help"), "one": one}, 3, 0)


def lipo_and_bace(data: Path) -> dict:
    lipo, bace = data / "moleculenet/lipo.csv", data / "moleculenet/bace.csv"
    fitting = measure(*HYPEROOD, "fit", lipo, "-o", "default.hyperood")
    scoring = measure(*HYPEROOD, "score", "default.hyperood", bace, "-o", "out.csv")
    rows = len(Path("out.csv").read_text().splitlines()) - 1
    return fitting | {"scoring": scoring, "rows": rows}


def fingerprints(processes: int, search: bool, data: Path) -> dict:
    train = data / "moleculenet/lipo.csv" if search else "-"
    script = [sys.executable, scale_fingerprints.__file__]
    return measure(*script, train, zinc(data, 250_000), "out.csv", processes)


def judge(command: str, kind: str, rows: int, data: Path) -> dict:
    found = measure(*HYPEROOD, command, model(data, kind), zinc(data, rows), "-o", "out.csv")
    return found | {"output_mb": Path("out.csv").stat().st_size / 1e6}


def fit(rows: int, data: Path) -> dict:
    return measure(*HYPEROOD, "fit", zinc(data, rows), "-o", f"zinc{rows}.hyperood")


def faults(data: Path) -> dict:
    """Kill a run and resume it, and kill a Dask worker; compare each with one unbroken process."""
    from distributed import Client, LocalCluster

    score = ["score", model(data, "default"), zinc(data, 20_000), "-o"]

    def started(output: str, *options: str) -> subprocess.Popen:
        process = subprocess.Popen([*HYPEROOD, *map(str, score), output, *options])
        journal = Path(f"{output}.partial")
        while not journal.exists() or journal.read_bytes().count(b"\n") < 8:
            if process.poll() is not None:
                raise RuntimeError("The run ended before it could be disturbed.")
            time.sleep(0.05)
        return process

    call(*score, "unbroken.csv", "--workers", 1)
    with started("resumed.csv") as process:
        process.kill()
    call(*score, "resumed.csv", "--resume")
    with LocalCluster(**CLUSTER) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        with started("dask.csv", "--scheduler", cluster.scheduler_address):
            os.kill(victim, signal.SIGKILL)
    same = partial(filecmp.cmp, "unbroken.csv", shallow=False)
    return {"resumed": same("resumed.csv"), "dask": same("dask.csv")}


def on_dask(data: Path) -> dict:
    from distributed import LocalCluster

    with LocalCluster(**CLUSTER) as cluster:
        score = [*HYPEROOD, "score", model(data, "default"), "--scheduler"]
        score += [cluster.scheduler_address, "-o", "out.csv"]
        measure(*score, zinc(data, 2048))  # a running cluster has loaded its libraries
        return {"seconds": measure(*score, zinc(data, 100_000))["seconds"]}


CLUSTER = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
}
PIECES: dict[str, Callable[[Path], dict]] = {
    "lipo": lipo_and_bace,
    "start-up": start_up,
    "fingerprints-1": partial(fingerprints, 1, True),
    "fingerprints-2": partial(fingerprints, 2, True),
    "parser": partial(fingerprints, 2, False),
    "score-default": partial(judge, "score", "default", 250_000),
    "score-fast": partial(judge, "score", "fast", 250_000),
    "score-fast-10x": partial(judge, "score", "fast", 2_500_000),
    "screen": partial(judge, "screen", "default", 10_000),
    "screen-10x": partial(judge, "screen", "default", 100_000),
    "fit": partial(fit, 25_000),
    "fit-10x": partial(fit, 250_000),
    "dask": on_dask,
    "faults": faults,
    **scale_features.PIECES,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pieces", nargs="*", help=f"any of {', '.join(PIECES)}; by default all")
    parser.add_argument("--work", type=Path, help="a folder that keeps inputs and models")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for results")
    arguments = parser.parse_intermixed_args()
    results, data = Results("scale", arguments.results.resolve()), arguments.data.resolve()
    with tempfile.TemporaryDirectory() as temporary, chdir(arguments.work or temporary):
        for piece in arguments.pieces or PIECES:
            print(results.compute({"piece": piece}, partial(PIECES[piece], data)), flush=True)
    if all(results.rows(piece=piece) for piece in PIECES):
        write_tables(results)


if __name__ == "__main__":
    main()
