"""The usual novelty check, as a process of its own: FPSim2's nearest Morgan fingerprint.

python -P benchmarks/scale_fingerprints.py BANK.h5 INPUT.csv OUTPUT.csv

With "-" for BANK.h5 it only parses, which is the limit for anything that uses RDKit's molecules.
"""

import csv
import sys
from collections.abc import Iterator
from multiprocessing import get_context
from pathlib import Path

from FPSim2 import FPSim2Engine
from FPSim2.io import create_db_file
from rdkit import Chem

PROCESSES = 2
engine = None


def read_smiles(path: str | Path) -> Iterator[str]:
    """Yield the column `smiles` of a CSV file."""
    with Path(path).open(newline="") as stream:
        yield from (row["smiles"].strip() for row in csv.DictReader(stream))


def write_bank(source: Path, path: Path) -> None:
    """Store fingerprints of radius 2 and 2,048 bits."""
    molecules = [[smiles, row] for row, smiles in enumerate(read_smiles(source))]
    create_db_file(molecules, str(path), "smiles", "Morgan", {"radius": 2, "fpSize": 2048})


def nearest(smiles: str) -> tuple:
    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None or engine is None:
        return ()
    return engine.top_k(molecule, k=1, threshold=0.0)[0].tolist()


def main(bank: str, source: str, output: str) -> None:
    global engine
    engine = None if bank == "-" else FPSim2Engine(bank)
    with Path(output).open("w", newline="") as stream, get_context("fork").Pool(PROCESSES) as pool:
        csv.writer(stream).writerows(pool.imap(nearest, read_smiles(source), 100))


if __name__ == "__main__":
    main(*sys.argv[1:])
