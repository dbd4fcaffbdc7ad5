"""Real molecules that ship with RDKit, for the demo and for examples."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class DemoMolecules(NamedTuple):
    """Three lists of readable SMILES.

    Attributes:
        train: Lead-like compounds from the WEHI screening library.
        familiar: Other compounds from that library.
        novel: Compounds from the NCI open database, which holds all kinds of chemistry.
    """

    train: list[str]
    familiar: list[str]
    novel: list[str]


def demo_molecules(train: int = 2000, test: int = 200) -> DemoMolecules:
    """Draw a fixed random sample from two sets in the RDKit package. It needs no network.

    Args:
        train: How many training molecules.
        test: How many familiar molecules, and how many novel ones.
    """
    from rdkit import Chem, RDConfig, rdBase

    def sample(name: str, separator: str, count: int) -> list[str]:
        lines = Path(RDConfig.RDDataDir, name).read_text(encoding="utf-8").splitlines()
        chosen: list[str] = []
        with rdBase.BlockLogs():
            for line in np.random.default_rng(0).permutation(lines):
                if len(chosen) == count:
                    return chosen
                smiles = line.split(separator)[0].strip('"')
                if Chem.MolFromSmiles(smiles):
                    chosen.append(smiles)
        raise ValueError(f"RDKit's {name} has only {len(chosen):,} molecules; ask for fewer.")

    library = sample("Pains/test_data/wehi_mols.csv", ",", test + train)
    return DemoMolecules(library[test:], library[:test], sample("NCI/first_5K.smi", "\t", test))
