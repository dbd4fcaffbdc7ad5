"""Time HGOOD-D, `cdist` and k-means on a GPU, beside stock PyG and geoopt on that GPU.

python -m benchmarks.gpu_speed DATA [--output FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.geometry_speed import beside_geoopt
from benchmarks.store import RESULTS, Results
from benchmarks.training_speed import load_nci1, speed_table, time_hgoodd
from hyperood import HGOODD


def disagreement(graphs: list) -> float:
    """Return the largest relative gap between one model's scores on the GPU and on the CPU."""
    on_gpu = HGOODD(device="cuda").fit(graphs[::2])
    on_cpu = HGOODD().set_state(on_gpu.get_state())
    found, expected = (detector.decision_function(graphs[1::2]) for detector in (on_gpu, on_cpu))
    return float(np.abs(found / expected - 1).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=RESULTS)
    args = parser.parse_args()
    results, graphs = Results("gpu_speed", args.output), load_nci1(args.data)
    rows = [
        results.add({"work": work, "size": "NCI1"}, seconds)
        for work, seconds in time_hgoodd(graphs, "cuda", repeats=3).items()
    ]
    rows += [results.add(key, seconds) for key, seconds in beside_geoopt("cuda")]
    gap = results.add({"work": "agreement"}, {"relative gap": disagreement(graphs)})["relative gap"]
    results.write_table(
        f"{speed_table(rows, 'size')}\n\nA model fitted on the GPU, on half of NCI1, scores the "
        f"other half on the GPU and on the CPU with a largest relative gap of {gap:.0e}."
    )


if __name__ == "__main__":
    main()
