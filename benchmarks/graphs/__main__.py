"""Run experiments, or any one method on the ten pairs, then write the tables from stored rows."""

import argparse
import math
import time
from pathlib import Path

from benchmarks.graphs.experiments import EVERY_POOL, experiments, run_on_workers
from benchmarks.graphs.harness import METHODS, plan
from benchmarks.graphs.protocols import PAIRS
from benchmarks.graphs.write_tables import write_tables
from benchmarks.store import RESULTS


def main(arguments: list[str] | None = None) -> None:
    """Run the command."""
    known = {name: plan(name, PAIRS, EVERY_POOL) for name in METHODS} | experiments()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.graphs", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; missing sets are downloaded")
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(known)}")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where results are kept")
    parser.add_argument("--workers", type=int, default=1, help="processes, one thread each")
    parser.add_argument("--minutes", type=float, default=math.inf, help="then start no more fits")
    parser.add_argument("--device", help="where hyperood's detectors train, such as cuda")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(known):
        parser.error(f"no experiment or method is called {', '.join(unknown)}; see --help")

    trials = [trial for name in options.names for trial in known[name]]
    run_on_workers(trials, options, time.time() + 60 * options.minutes)
    write_tables(options.results)


if __name__ == "__main__":
    main()
