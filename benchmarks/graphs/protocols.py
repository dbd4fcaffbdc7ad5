"""Training sets and test pools, as GOOD-D (Liu et al. 2023) and the papers after it draw them."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.graphs.datasets import MOLECULE_SETS, load_set, without_labels
from hyperood.data import Graphs
from hyperood.data.colors import graph_keys

TU_PAIRS = ("BZR+COX2", "PTC_MR+MUTAG", "AIDS+DHFR", "ENZYMES+PROTEINS", "IMDB-MULTI+IMDB-BINARY")
MOLECULE_PAIRS = ("tox21+sider", "freesolv+toxcast", "bbbp+bace", "clintox+lipo", "esol+muv")
PAIRS = TU_PAIRS + MOLECULE_PAIRS

TEN_ANOMALY_SETS = (
    *("PROTEINS_full", "ENZYMES", "AIDS", "DHFR", "BZR"),
    *("COX2", "DD", "NCI1", "IMDB-BINARY", "REDDIT-BINARY"),
)
TOX21_SETS = ("Tox21_HSE", "Tox21_MMP", "Tox21_p53", "Tox21_PPAR-gamma")
ANOMALY_SETS = (*TEN_ANOMALY_SETS, "COLLAB", *TOX21_SETS)
FOLDS = 5


class Split(NamedTuple):
    """Familiar graphs to train on, a shuffled pool to score, and which of the pool are OOD."""

    train: Graphs
    pool: Graphs
    truth: NDArray[np.bool_]


def pair_split(
    root: Path,
    pair: str,
    seed: int,
    *,
    swapped: bool = False,
    first: bool = False,
    share: float = 0.5,
    standardize: bool = False,
) -> Split:
    """Train on a random 90% of the ID set, and pool the other 10% with OOD graphs.

    The training set does not depend on `first` or `share`, so one fit serves all those pools.

    Args:
        root: The data folder.
        pair: "ID+OOD", such as one of `PAIRS`.
        seed: Seeds the split and the OOD sample.
        swapped: Exchange the two sets, and drop OOD graphs that are identical to an ID graph.
        first: Take the first OOD graphs of their file, as the published runs do, not a sample.
        share: The OOD share of the pool, as far as the OOD set reaches. It has at least two.
        standardize: Turn molecules into their neutral parents.
    """
    known, novel = pair_sets(root, pair, swapped, standardize)
    rng = np.random.default_rng(seed)
    kept, held_out = np.split(rng.permutation(len(known)), [int(0.9 * len(known))])
    count = max(2, round(len(held_out) * share / (1 - share)))
    picks = np.arange(len(novel)) if first else rng.permutation(len(novel))
    return _mix(known[kept], known[held_out], novel[picks[:count]], rng)


@lru_cache(maxsize=2)
def pair_sets(
    root: Path, pair: str, swapped: bool = False, standardize: bool = False
) -> tuple[Graphs, Graphs]:
    """Return the whole ID set and the whole OOD set; see `pair_split`."""
    names = pair.split("+")
    known, novel = (load_set(root, name, standardize)[0] for name in names)
    if names[0] not in MOLECULE_SETS:
        # A label code means different things in different TU sets, and would give the answer away.
        known, novel = without_labels(known), without_labels(novel)
    if swapped:
        return novel, known[~np.isin(graph_keys(known), graph_keys(novel))]
    return known, novel


def anomaly_split(root: Path, name: str, seed: int) -> Split:
    """Return one of five stratified folds, with the lowest class as the anomaly.

    Seeds 0 to 4 are GOOD-D's five folds, and each later five are the folds of another shuffle.
    A Tox21 set has one split for every seed: the inactive graphs of its training file, and its
    whole testing file, where the active graphs are the anomalies.
    """
    from sklearn.model_selection import StratifiedKFold

    rng = np.random.default_rng(seed)
    if name in TOX21_SETS:
        train, train_classes = load_set(root, f"{name}_training")
        test, active = load_set(root, f"{name}_testing")
        return _mix(train[train_classes == 0], test[active == 0], test[active == 1], rng)
    graphs, classes = load_set(root, name)
    shuffle, fold = divmod(seed, FOLDS)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=shuffle).split(classes, classes)
    tested = np.isin(np.arange(len(graphs)), list(folds)[fold][1])
    normal = classes > classes.min()
    return _mix(graphs[normal & ~tested], graphs[normal & tested], graphs[~normal & tested], rng)


def _mix(train: Graphs, familiar: Graphs, novel: Graphs, rng: np.random.Generator) -> Split:
    """Shuffle the pool, so that a graph's position says nothing of the truth."""
    pool = Graphs.concat([familiar, novel])
    order = rng.permutation(len(pool))
    return Split(train, pool[order], order >= len(familiar))
