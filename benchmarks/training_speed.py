"""Time HGOOD-D on NCI1, beside the same model on stock PyG and geoopt.

python -m benchmarks.training_speed DATA [--threads N] [--repeats N]
"""

import argparse
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
from torch_geometric.data import Data, InMemoryDataset

from benchmarks.graphs.datasets import load_set
from benchmarks.measure import side_by_side
from benchmarks.plain_hgoodd import BATCH, PlainHGOODD, add_views
from benchmarks.store import Results, Row
from benchmarks.tables import table
from hyperood.data import pack
from hyperood.encoders import HGOODEncoder


def load_nci1(root: Path) -> list[Data]:
    """Return the 4,110 graphs of NCI1, without labels."""
    graphs = load_set(root, "NCI1")[0]
    parts = (graphs[row] for row in range(len(graphs)))
    return [Data(edge_index=torch.tensor(g.edge_index), num_nodes=len(g.labels)) for g in parts]


def time_hgoodd(graphs: list[Data], device: str, repeats: int) -> dict[str, Row]:
    """Return the median seconds of an epoch, and of preparing and scoring all graphs.

    After each of our epochs, which include their clustering, the reference runs one of its own.
    The reference always gets a list, which is its faster input.
    """
    wait = torch.get_device_module(device).synchronize
    plain, prepared = PlainHGOODD(device), add_views(graphs)
    steps, ends, starts = -(-len(graphs) // BATCH), [], []

    def take_turns(done: int, total: int) -> None:
        if done % steps == 0:
            wait()
            ends.append(perf_counter())
            plain.run_epoch(prepared)
            wait()
            starts.append(perf_counter())

    encoder = HGOODEncoder(epochs=1 + repeats, max_steps=None, device=device)
    encoder.fit(pack(graphs), take_turns)
    epoch = {
        "ours": median(end - start for start, end in zip(starts, ends[1:], strict=False)),
        "theirs": median(start - end for end, start in zip(ends[1:], starts[1:], strict=True)),
    }
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = InMemoryDataset.collate(graphs)
    scorers = {
        "a PyG data set": lambda: encoder.contrastive_score(pack(dataset)),
        "a list of `Data`": lambda: encoder.contrastive_score(pack(graphs)),
        "theirs": lambda: plain.score(add_views(graphs)).cpu(),
    }
    seconds = side_by_side(scorers, repeats, warmups=0)
    theirs = seconds.pop("theirs")
    return {"A training epoch, with clustering": epoch} | {
        f"Preparing and scoring {form}": {"ours": ours, "theirs": theirs}
        for form, ours in seconds.items()
    }


def speed_table(rows: list[Row], setting: str) -> str:
    """Return a line for each row: its work, its `setting`, both times and their ratio."""
    header = "Work", setting.capitalize(), "hyperood (ms)", "PyG and geoopt (ms)", "Times as fast"
    lines = [
        (
            row["work"],
            row[setting],
            *(f"{1000 * row[side]:,.1f}" for side in ("ours", "theirs")),
            f"{row['theirs'] / row['ours']:.1f}",
        )
        for row in rows
    ]
    return table(header, lines, labels=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    results = Results("training_speed")
    for work, seconds in time_hgoodd(load_nci1(args.data), "cpu", args.repeats).items():
        print(results.add({"work": work, "threads": args.threads}, seconds))
    rows = sorted(results.rows(), key=lambda row: (row["work"], row["threads"]))
    results.write_table(speed_table(rows, "threads"))


if __name__ == "__main__":
    main()
