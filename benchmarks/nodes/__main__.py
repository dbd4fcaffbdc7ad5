"""Run the node benchmarks, and write their tables and figures. Stored results are not run again."""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.nodes.datasets import LEFT_OUT, LOW_HOMOPHILY, PHOTO, PLANETOID
from benchmarks.nodes.detector import run_detector
from benchmarks.nodes.edges import run_edges, write_edges
from benchmarks.nodes.networks import run_networks
from benchmarks.nodes.speed import run_speed
from benchmarks.nodes.tables import write_all
from benchmarks.store import RESULTS, Results

PARTS = ("detector", "edges", "networks", "speed")


def main(arguments: list[str] | None = None) -> None:
    """Run the command line."""
    parser = ArgumentParser(prog="python -m benchmarks.nodes", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=LEFT_OUT, help="instead of each part's own")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--baseline-seeds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=1, help="processes that train networks")
    parser.add_argument("--epochs", type=int, help="fewer than usual, for a trial run")
    parser.add_argument("--folder", type=Path, help="put results and figures here instead")
    given = parser.parse_args(arguments)
    if given.epochs and not given.folder:
        parser.error("--epochs needs --folder, so that a trial run stays out of the results")
    detector, edges, networks, speed = (
        Results(f"nodes_{part}", given.folder or RESULTS) for part in PARTS
    )
    if "detector" in given.parts:
        sets = given.sets or [*PLANETOID, PHOTO]
        run_detector(given.data, detector, sets, given.seeds, given.device)
    if "edges" in given.parts:
        run_edges(given.data, edges, given.sets or LOW_HOMOPHILY, given.seeds, given.device)
    if "networks" in given.parts:
        options = {"device": given.device, "epochs": given.epochs}
        run_networks(
            given.data,
            networks,
            given.sets or PLANETOID,
            given.seeds,
            given.baseline_seeds,
            given.workers,
            **options,
        )
    if "speed" in given.parts:
        run_speed(given.data, speed)
    if edges.rows():
        write_edges(edges)
    write_all(detector, networks, speed, given.folder or RESULTS.parents[1] / "docs" / "images")


if __name__ == "__main__":
    main()
