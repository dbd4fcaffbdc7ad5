"""Run methods over data sets, pools and seeds, and store each result as it comes."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import ArrayLike

from benchmarks.graphs.protocols import Split, anomaly_split, pair_split
from benchmarks.store import Results, Row
from hyperood.data import Graphs

Scorer = Callable[[Graphs], Mapping[str, ArrayLike]]
F = TypeVar("F", bound=Callable[..., Scorer])

PAIR_POOLS: dict[str, dict[str, Any]] = {
    "first": {"first": True},
    "random": {},
    "rare": {"share": 0.05},
    "swapped": {"swapped": True},
}


class Method(NamedTuple):
    """A function `fit(train, seed, **settings)`, with what the tables say of it."""

    fit: Callable[..., Scorer]
    title: str
    sees_pool: Collection[str]


METHODS: dict[str, Method] = {}


def method(title: str, sees_pool: Collection[str] = ()) -> Callable[[F], F]:
    """Register a function `fit(train, seed, **settings)` as a method, under its own name.

    It returns a function from a pool to named (G,) arrays. An array of numbers is a score, higher
    for OOD, and its AUC is stored. A boolean array holds flags, and its false-alarm rate is stored.

    Args:
        title: The method's name in the tables.
        sees_pool: The names of the scores that depend on the rest of the pool.
    """

    def register(fit: F) -> F:
        METHODS[fit.__name__] = Method(fit, title, sees_pool)
        return fit

    return register


class Trial(NamedTuple):
    """One stored row. `pool` is one of `PAIR_POOLS`, or "fold" for an anomaly set."""

    method: str
    settings: dict[str, Any]
    data: str
    pool: str
    seed: int

    @property
    def key(self) -> Row:
        """What names the trial in its method's file."""
        return {"settings": self.settings, "data": self.data, "pool": self.pool, "seed": self.seed}

    def split(self, root: Path) -> Split:
        """Draw the trial's training set and pool."""
        if self.pool == "fold":
            return anomaly_split(root, self.data, self.seed)
        options = PAIR_POOLS[self.pool] | {"standardize": self.settings.get("standardize", False)}
        return pair_split(root, self.data, self.seed, **options)


def plan(name: str, data: Sequence[str], seeds: Mapping[str, int], **settings: Any) -> list[Trial]:
    """Return a method's trials on each of `data`, given the number of seeds for each pool."""
    return [
        Trial(name, settings, item, pool, seed)
        for seed in range(max(seeds.values()))
        for item in data
        for pool, count in seeds.items()
        if seed < count
    ]


def run(
    trials: Iterable[Trial],
    root: Path,
    folder: Path,
    deadline: float = math.inf,
    **unstored: Any,
) -> None:
    """Run the trials that are not yet in `folder`, with one fit for all pools of a training set.

    Several processes may run the same trials at once: each skips the fits that another has begun.

    Args:
        trials: What to run, most important first.
        root: The data folder.
        folder: Where each method's JSON file goes.
        deadline: The `time.time()` after which no fit starts.
        **unstored: Settings for every method that are no part of a row's key, such as `device`.
    """
    fits: dict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        fit = trial._replace(pool="swapped" if trial.pool == "swapped" else "")
        fits[hashlib.sha256(repr(fit).encode()).hexdigest()[:16]][trial.pool] = trial
    for name, pools in fits.items():
        if time.time() > deadline:
            return
        claim = FileLock(folder / "claims" / f"{name}.lock", timeout=0)
        try:
            claim.acquire()
        except Timeout:
            continue
        try:
            _run_fit(list(pools.values()), root, folder, unstored)
        finally:
            claim.release()


def judge(outputs: Mapping[str, ArrayLike], truth: np.ndarray) -> Row:
    """Return, in percent, the `auc` of each score and the `false_alarms` of each set of flags."""
    from hyperood.scoring.metrics import evaluate

    judged: Row = defaultdict(dict)
    for name, output in outputs.items():
        values = np.asarray(output)
        if values.dtype == bool:
            judged["false_alarms"][name] = round(100 * values[~truth].mean(), 2)
        else:
            judged["auc"][name] = round(100 * evaluate(values[~truth], values[truth])["auroc"], 2)
    return judged


def _run_fit(trials: list[Trial], root: Path, folder: Path, unstored: Mapping[str, Any]) -> None:
    results, score = Results(trials[0].method, folder), None
    for trial in trials:
        if results.rows(**trial.key):
            continue
        start = time.perf_counter()
        train, pool, truth = trial.split(root)
        score = score or METHODS[trial.method].fit(train, trial.seed, **trial.settings, **unstored)
        row = results.add(trial.key, judge(score(pool), truth))
        print(trial.method, *row.values(), f"{time.perf_counter() - start:.1f} s", flush=True)
