"""Deliveries of 2,000 molecules, of which 30 belong to a foreign family."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase

FAMILIAR, FOREIGN = 1970, 30
TRAINING_SIZES = {"zinc250k": 3000, "lipo": 2230}
_GONANE = "C1~C~C~C2~C(~C~1)~C~C~C1~C~2~C~C~C2~C~C~C~C~1~2".replace("C", "[#6]")


class Delivery(NamedTuple):
    """The SMILES of a training set and of a pool, and which of the pool are foreign."""

    name: str
    train: list[str]
    pool: list[str]
    foreign: np.ndarray


@cache
def smiles_of(root: Path, name: str) -> np.ndarray:
    """Return the SMILES of a MoleculeNet set, or of ZINC."""
    return pd.read_csv(root / "moleculenet" / f"{name}.csv")["smiles"].str.strip().to_numpy(object)


def deliveries(root: Path, seed: int) -> Iterator[Delivery]:
    """Yield two libraries, each with BACE inhibitors, with steroids and with short peptides."""
    rng, gonane = np.random.default_rng(seed), Chem.MolFromSmarts(_GONANE)
    inhibitors = rng.permutation(smiles_of(root, "bace"))
    with rdBase.BlockLogs():
        drugs = {s: Chem.MolFromSmiles(s) for s in smiles_of(root, "bbbp")}
    shuffled = rng.permutation(smiles_of(root, "bbbp"))
    steroids = [s for s in shuffled if drugs[s] and drugs[s].HasSubstructMatch(gonane)]
    residues = list("ACDEFGHIKLMNPQRSTVWY")
    chains = ["".join(rng.choice(residues, rng.integers(3, 7))) for _ in range(FOREIGN)]
    peptides = [Chem.MolToSmiles(Chem.MolFromSequence(chain)) for chain in chains]
    families = {"bace": inhibitors, "steroids": steroids, "peptides": peptides}
    for library, size in TRAINING_SIZES.items():
        known = list(rng.permutation(smiles_of(root, library))[: size + FAMILIAR])
        for family, members in families.items():
            pool = known[size:] + list(members[:FOREIGN])
            yield Delivery(
                f"{library} + {family}", known[:size], pool, np.arange(len(pool)) >= FAMILIAR
            )
