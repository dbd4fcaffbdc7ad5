"""The usual novelty check, as a process of its own: Morgan fingerprints and Tanimoto similarity.

python -m benchmarks.scale_fingerprints TRAIN.csv INPUT.csv OUTPUT.csv PROCESSES

With "-" for TRAIN.csv it only parses, which is the limit for anything that uses RDKit's molecules.
"""

import csv
import sys
from collections.abc import Iterator
from multiprocessing import Pool
from pathlib import Path

from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

fingerprint = GetMorganGenerator(radius=2, fpSize=2048).GetFingerprint
known: list = []


def read_smiles(path: str | Path) -> Iterator[str]:
    """Yield the column `smiles` of a CSV file."""
    with Path(path).open(newline="") as stream:
        yield from (row["smiles"] for row in csv.DictReader(stream))


def learn(train: str) -> None:
    if train != "-":
        known.extend(fingerprint(Chem.MolFromSmiles(smiles)) for smiles in read_smiles(train))


def novelty(smiles: str) -> float | None:
    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None or not known:
        return None
    return 1 - max(DataStructs.BulkTanimotoSimilarity(fingerprint(molecule), known))


def main(train: str, source: str, output: str, processes: str) -> None:
    with Path(output).open("w", newline="") as stream:
        writer = csv.writer(stream)
        if processes == "1":
            learn(train)
            writer.writerows(enumerate(map(novelty, read_smiles(source))))
            return
        with Pool(int(processes), learn, [train]) as pool:
            writer.writerows(enumerate(pool.imap(novelty, read_smiles(source), 1024)))


if __name__ == "__main__":
    main(*sys.argv[1:])
