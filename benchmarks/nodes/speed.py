"""Time and memory. Each synthetic size runs in a process of its own, for its peak memory."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from torch_geometric.data import Data

from benchmarks.measure import run_command, side_by_side
from benchmarks.nodes.baselines import train_baseline
from benchmarks.nodes.datasets import auroc, open_set, synthetic
from benchmarks.store import Results
from hyperood import LMN, NodeDetector

ARXIV_NODES, ARXIV_EDGES = 169_343, 2_315_598
# Two whole rounds, each with one step of the predictor.
LMN_EPOCHS = 8


def run_speed(root: Path, results: Results) -> None:
    """Run each timing that `results` lacks."""
    results.compute({"work": "PubMed"}, partial(_beside_gcnii, root))
    for method, divisor in (("NodeDetector", 4), ("NodeDetector", 1), ("LMN", 1)):
        size = {"nodes": ARXIV_NODES // divisor, "edges": ARXIV_EDGES // divisor}
        results.compute({"work": method, **size}, partial(_in_new_process, method, **size))


def _beside_gcnii(root: Path) -> dict[str, float]:
    data = open_set(root, "PubMed")

    def fit_and_score(data: Data) -> None:
        detector = NodeDetector().fit(data)
        for method in (detector.decision_function, detector.p_values, detector.class_proba):
            method(data)

    fit_and_score(data)
    train_baseline("GCNII", data, 0, 1)
    calls = {
        "NodeDetector": partial(fit_and_score, data),
        "screen": lambda: NodeDetector().fit(data).screen(data, fdr=0.2),
        "LMN": partial(LMN().fit, data),
        "GCNII": partial(train_baseline, "GCNII", data, 0, 200, validate=False),
    }
    return side_by_side(calls, repeats=1, warmups=0)


def _in_new_process(method: str, nodes: int, edges: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        report = Path(folder) / "times.json"
        used = run_command([sys.executable, "-m", __spec__.name, method, nodes, edges, report])
        return json.loads(report.read_text()) | {"peak_mb": used["peak_mb"]}


def _time_synthetic(method: str, nodes: int, edges: int) -> dict[str, float]:
    data, start = synthetic(nodes, edges), perf_counter()
    if method == "LMN":
        LMN(epochs=LMN_EPOCHS).fit(data)
        return {"epoch": (perf_counter() - start) / LMN_EPOCHS}
    detector, fitted = NodeDetector().fit(data), perf_counter()
    scores, scored = detector.decision_function(data), perf_counter()
    detector.screen(data)
    times = {"fit": fitted - start, "score": scored - fitted, "screen": perf_counter() - scored}
    return times | {"auroc": auroc(data, scores)}


if __name__ == "__main__":
    method, nodes, edges, report = sys.argv[1:]
    Path(report).write_text(json.dumps(_time_synthetic(method, int(nodes), int(edges))))
