"""What is run for each table: methods, settings, data and numbers of seeds."""

from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from typing import Any

import torch

from benchmarks.graphs import baselines, methods  # noqa: F401  (importing registers them)
from benchmarks.graphs.harness import Trial, plan, run
from benchmarks.graphs.protocols import ANOMALY_SETS, FOLDS, MOLECULE_PAIRS, PAIRS, TEN_ANOMALY_SETS
from hyperood.encoders import HGOODEncoder

EVERY_POOL = {"first": 5, "random": 3, "swapped": 3, "rare": 3}
THREE_SEEDS = {"first": 3, "random": 3, "swapped": 3}
TWO_SEEDS = {"first": 2}
BOTH_WAYS = {"random": 3, "swapped": 3}
EVERY_FOLD = {"fold": FOLDS}

README_PAIR = "lipo+bace"
# GraKeL holds each graph as a dense matrix.
SMALL_ANOMALY_SETS = [name for name in TEN_ANOMALY_SETS if name not in ("DD", "REDDIT-BINARY")]

ABLATIONS: dict[str, dict[str, Any]] = {
    "w/o subgraph": {"subgraph": False},
    "w/o prototype": {"prototypes": False},
    "w/o adaptive": {"adaptive": False},
}
SPACES: dict[str, dict[str, Any]] = {
    "Euclidean": {"manifold": "euclidean"},
    "hypersphere": {"manifold": "sphere"},
}

HIERARCHY_PAIRS = ("ENZYMES+PROTEINS", "tox21+sider")
HIERARCHIES = ((5,), (10, 2), (10, 5), (20, 5), (10, 5, 2), (20, 10, 5, 2))

_WEIGHTS = (0, 0.001, 0.01, 0.1, 1, 10)
SWEEPS = {
    "curvature": (_WEIGHTS, ("IMDB-MULTI+IMDB-BINARY", "freesolv+toxcast")),
    "clip": ((1, 2, 3, 4, 5), ("PTC_MR+MUTAG", "esol+muv")),
    "drop_penalty": (_WEIGHTS, ("IMDB-MULTI+IMDB-BINARY", "bbbp+bace")),
    "beta": (_WEIGHTS, ("IMDB-MULTI+IMDB-BINARY", "PTC_MR+MUTAG")),
}


def departures(name: str, value: Any) -> dict[str, Any]:
    """Return the settings that give `HGOODD` this value: none for its default, which has run."""
    if name == "curvature" and value == 0:
        return SPACES["Euclidean"]  # the same model, which Table III has run
    return {} if HGOODEncoder().get_params()[name] == value else {name: value}


def experiments() -> dict[str, list[Trial]]:
    """Return the trials of each experiment. Experiments share the trials that they both need."""
    learned = ("wl_kernel", "propagation_kernel", "ocgin")
    plans = {
        "table1": [
            *(plan(name, PAIRS, EVERY_POOL) for name in ("default", "hgoodd")),
            plan("network", PAIRS, EVERY_POOL | {"first": 3}),
        ],
        "training": [
            plan(name, PAIRS, THREE_SEEDS)
            for name in ("default", "network", "untrained", "hgoodd", "hgoodd_untrained")
        ],
        "molecules": [
            plan("default", MOLECULE_PAIRS, BOTH_WAYS),
            plan("default", MOLECULE_PAIRS, BOTH_WAYS, standardize=True),
            plan("default", [README_PAIR], {"random": 3}, standardize=True),
        ],
        "table2": [plan(name, ANOMALY_SETS, EVERY_FOLD) for name in ("default", "hgoodd")],
        "table3": [
            plan("hgoodd", PAIRS, {"first": 3}, **settings)
            for settings in ({}, *SPACES.values(), *ABLATIONS.values())
        ],
        "lifts": [
            plan("counts", PAIRS, THREE_SEEDS, **settings) for settings in ({}, *SPACES.values())
        ],
        "table4": [
            plan("hgoodd", HIERARCHY_PAIRS, TWO_SEEDS, **departures("levels", levels))
            for levels in HIERARCHIES
        ],
        "figure3": [
            plan("hgoodd", pairs, TWO_SEEDS, **departures(name, value))
            for name, (values, pairs) in SWEEPS.items()
            for value in values
        ],
        "baselines": [
            plan("node_count", PAIRS, EVERY_POOL),
            plan("node_count", ANOMALY_SETS, EVERY_FOLD),
            plan("tanimoto", MOLECULE_PAIRS, EVERY_POOL),
            *(plan(name, PAIRS, EVERY_POOL) for name in learned),
            *(plan(name, SMALL_ANOMALY_SETS, EVERY_FOLD) for name in learned),
        ],
    }
    return {name: list(chain.from_iterable(parts)) for name, parts in plans.items()}


def run_on_workers(trials: list[Trial], options: Namespace, deadline: float) -> None:
    """Run trials with a command's `data`, `results`, `device` and `workers`."""
    device = {"device": options.device} if options.device else {}
    work = partial(run, trials, options.data, options.results / "graphs", deadline, **device)
    if options.workers == 1:
        work()
        return
    with ProcessPoolExecutor(options.workers, get_context("spawn"), start_worker) as workers:
        for worker in [workers.submit(work) for _ in range(options.workers)]:
            worker.result()


def start_worker() -> None:
    """Keep a worker process to one thread. It finds the methods because it imports this module."""
    torch.set_num_threads(1)
