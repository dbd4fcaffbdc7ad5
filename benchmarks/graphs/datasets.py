"""The benchmark's data sets as packed graphs, downloaded and packed once.

A data folder holds `tu/NAME/raw/`, as PyG writes it, and for molecules either
`moleculenet/NAME.csv` or OGB's `ogb/ogbg_molNAME/`. Packed sets go in `packed-VERSION/`.
"""

from dataclasses import MISSING, fields, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import hyperood
from hyperood.data import Graphs
from hyperood.io.atomic import atomic_write

MOLECULE_SETS = (
    *("tox21", "sider", "freesolv", "toxcast", "bbbp"),
    *("bace", "clintox", "lipo", "esol", "muv"),
)
MOLECULE_ROWS = 10_000


@lru_cache(maxsize=4)
def load_set(root: Path, name: str, standardize: bool = False) -> tuple[Graphs, NDArray[np.int64]]:
    """Return a set's readable graphs, with their structural encodings, and their (G,) classes.

    TU graphs keep their node labels only. A molecule set is its first `MOLECULE_ROWS` rows, and
    its classes are all 0.
    """
    molecules = name in MOLECULE_SETS
    stem = f"{name}-standardized" if molecules and standardize else name
    path = root / f"packed-{hyperood.__version__}" / f"{stem}.npz"
    if not path.exists():
        _save(
            path, *(_read_molecules(root, name, standardize) if molecules else _read_tu(root, name))
        )
    with np.load(path) as stored:
        arrays = {key: a.astype(object) if a.dtype.kind == "U" else a for key, a in stored.items()}
    classes = arrays.pop("classes")
    graphs = Graphs(**arrays)

    encodings = path.with_suffix(".structure.npy")
    if not encodings.exists():
        with atomic_write(encodings) as draft, draft.open("wb") as file:
            np.save(file, graphs.structure)
    vars(graphs)["structure"] = np.load(encodings)
    return graphs, classes


def without_labels(graphs: Graphs) -> Graphs:
    """Return the same graphs with no node labels."""
    bare = replace(graphs, labels=graphs.labels[:, :0])
    vars(bare)["structure"] = graphs.structure
    return bare


def _save(path: Path, graphs: Graphs, classes: NDArray[np.int64]) -> None:
    required = (
        field.name for field in fields(graphs) if field.default is field.default_factory is MISSING
    )
    arrays = {name: getattr(graphs, name) for name in required}
    arrays = {key: a.astype(str) if a.dtype == object else a for key, a in arrays.items()}
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, classes=classes, **arrays)


def _read_tu(root: Path, name: str) -> tuple[Graphs, NDArray[np.int64]]:
    from hyperood import read_graphs
    from hyperood.data import pack

    raw = root / "tu" / name / "raw"
    if not (raw / f"{name}_A.txt").exists():
        from torch_geometric.datasets import TUDataset

        TUDataset(str(root / "tu"), name)
    graphs = pack(read_graphs(raw), on_error="keep")
    graphs = replace(
        graphs, attributes=graphs.attributes[:, :0], edge_labels=np.zeros_like(graphs.edge_labels)
    )
    classes = np.loadtxt(raw / f"{name}_graph_labels.txt", dtype=np.int64)
    return graphs[graphs.sizes > 0], classes[graphs.sizes > 0]


def _read_molecules(root: Path, name: str, standardize: bool) -> tuple[Graphs, NDArray[np.int64]]:
    import pandas as pd

    from hyperood.data import pack

    path = root / "moleculenet" / f"{name}.csv"
    if not path.exists():
        path = root / "ogb" / f"ogbg_mol{name}" / "mapping" / "mol.csv.gz"
    if not path.exists():
        from ogb.graphproppred import GraphPropPredDataset

        GraphPropPredDataset(f"ogbg-mol{name}", str(root / "ogb"))
    smiles = pd.read_csv(path, nrows=MOLECULE_ROWS)["smiles"].fillna("")
    graphs = pack(smiles.tolist(), standardize=standardize, on_error="keep")
    graphs = graphs[graphs.sizes > 0]
    return graphs, np.zeros(len(graphs), np.int64)
