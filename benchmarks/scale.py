"""Time and memory of whole commands at scale, and of each feature through both interfaces.

python -m benchmarks.scale DATA [PIECE ...] [--before CHECKOUT]

DATA holds moleculenet/{lipo,muv,zinc250k}.csv, each with a column `smiles`, and the TU folders
tu/{DD,REDDIT-BINARY}. A piece that is already stored is skipped. Run it on an idle Linux machine.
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
from itertools import count, product
from pathlib import Path

import psutil

from benchmarks import scale_features, scale_fingerprints
from benchmarks.measure import side_by_side
from benchmarks.scale_inputs import BANKS, HYPEROOD, call, model, queries, zinc
from benchmarks.scale_tables import QUERIES, write_tables
from benchmarks.store import RESULTS, Results

# FPSim2 would take many minutes over a large bank, so there it gets the first of the same rows.
PEER_ROWS = {50_000: 20_000, 240_000: 5000}


def measure(*command: object, env: dict[str, str] | None = None) -> dict[str, float]:
    """Run a command, and find the peaks of resident and proportional memory over its processes."""
    start, peaks = time.perf_counter(), {"rss": 0, "pss": 0}
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=env)
    parent = psutil.Process(process.pid)
    for tick in count(1):
        with suppress(psutil.NoSuchProcess):
            family = [parent, *parent.children(recursive=True)]
            peaks["rss"] = max(peaks["rss"], sum(each.memory_info().rss for each in family))
            if tick % 10 == 0:  # this walks every page
                peaks["pss"] = max(peaks["pss"], sum(m.memory_full_info().pss for m in family))
        with suppress(subprocess.TimeoutExpired):
            if process.wait(0.1):
                raise subprocess.CalledProcessError(process.returncode, process.args)
            break
    return {"seconds": time.perf_counter() - start} | {k: v / 1e6 for k, v in peaks.items()}


def start_up(data: Path) -> dict:
    bare = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
    ones = {str(bank): partial(call, "score", model(data, bank), zinc(data, 1)) for bank in BANKS}
    seconds = side_by_side({"torch": bare, "help": partial(call, "--help"), **ones}, 3, 0)
    return seconds | {"mb": {str(bank): model(data, bank).stat().st_size / 1e6 for bank in BANKS}}


def fingerprints(data: Path, bank: int) -> Path:
    """Return FPSim2's file of the molecules that `model` has."""
    path = Path(f"{bank}.h5")
    if not path.exists():
        scale_fingerprints.write_bank(zinc(data, bank), path)
    return path


def peer(name: str, bank: int | None, data: Path) -> dict:
    """Time FPSim2 on some rows and on one, to tell its start-up from its rate."""
    stored = fingerprints(data, bank) if bank else "-"
    script = [sys.executable, "-P", scale_fingerprints.__file__]  # or our `tables` hides PyTables
    rows = PEER_ROWS.get(bank, QUERIES[name])
    start = measure(*script, stored, queries(data, name, 1), "out.csv")["seconds"]
    found = measure(*script, stored, queries(data, name, rows), "out.csv")
    return found | {"start": start, "rows": rows}


def score(name: str, bank: int, rows: int, data: Path) -> dict:
    files = model(data, bank), queries(data, name, rows)
    return measure(*HYPEROOD, "score", *files, "-o", "out.csv")


def judge(command: str, rows: int, data: Path, bank: int | None = None) -> dict:
    pool = queries(data, "MUV", rows) if bank else zinc(data, rows)
    found = measure(*HYPEROOD, command, model(data, bank), pool, "-o", "out.csv")
    return found | {"output_mb": Path("out.csv").stat().st_size / 1e6}


def fit(rows: int | None, data: Path, env: dict[str, str] | None = None) -> dict:
    source = zinc(data, rows) if rows else data / "moleculenet/lipo.csv"
    return measure(*HYPEROOD, "fit", source, "-o", "fitted.hyperood", env=env)


def fit_before(checkout: Path, rows: int | None, data: Path) -> dict:
    """Run the default `fit` of an earlier version, once its kernels are compiled."""
    env = os.environ | {"PYTHONPATH": str(checkout)}
    fit(100, data, env)
    version = subprocess.check_output([*HYPEROOD, "--version"], env=env, text=True).strip()
    return fit(rows, data, env) | {"version": version}


def faults(data: Path) -> dict:
    """Kill a run and resume it, and kill a Dask worker; compare each with one unbroken process."""
    from distributed import Client, LocalCluster

    score = ["score", model(data), zinc(data, 20_000), "-o"]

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
        score = [*HYPEROOD, "score", model(data), "--scheduler"]
        score += [cluster.scheduler_address, "-o", "out.csv"]
        measure(*score, zinc(data, 2048))  # a running cluster has loaded its libraries
        return {"seconds": measure(*score, zinc(data, 50_000))["seconds"]}


CLUSTER = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
}
FITS = {"fit-lipo": None, "fit-250000": 250_000}
PIECES: dict[str, Callable[[Path], dict]] = {
    **{
        f"score-{name}-{bank}": partial(score, name, bank, QUERIES[name])
        for name, bank in product(QUERIES, BANKS)
    },
    **{f"peer-{name}-{bank}": partial(peer, name, bank) for name, bank in product(QUERIES, BANKS)},
    "parser": partial(peer, "ZINC", None),
    "score-tenth": partial(score, "ZINC", BANKS[-1], QUERIES["ZINC"] // 10),
    "start-up": start_up,
    "score-100000": partial(judge, "score", 100_000),
    "screen-10000": partial(judge, "screen", 10_000),
    "screen-100000": partial(judge, "screen", 100_000),
    "screen-large-bank": partial(judge, "screen", 2000, bank=BANKS[-1]),
    **{piece: partial(fit, rows) for piece, rows in FITS.items()},
    "dask": on_dask,
    "faults": faults,
    **scale_features.PIECES,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pieces", nargs="*", help=f"any of {', '.join(PIECES)}; by default all")
    parser.add_argument("--before", type=Path, help="a checkout for the pieces before-fit-*")
    parser.add_argument("--work", type=Path, help="a folder that keeps inputs and models")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for results")
    arguments = parser.parse_intermixed_args()
    results, data = Results("scale", arguments.results.resolve()), arguments.data.resolve()
    pieces = dict(PIECES)
    if arguments.before:
        earlier = partial(partial, fit_before, arguments.before.resolve())
        pieces |= {f"before-{piece}": earlier(rows) for piece, rows in FITS.items()}
    with tempfile.TemporaryDirectory() as temporary, chdir(arguments.work or temporary):
        for piece in arguments.pieces or pieces:
            print(results.compute({"piece": piece}, partial(pieces[piece], data)), flush=True)
    if all(results.rows(piece=piece) for piece in PIECES):
        write_tables(results)


if __name__ == "__main__":
    main()
