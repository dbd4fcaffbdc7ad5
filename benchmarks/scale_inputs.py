"""The inputs and models of the scale benchmarks, each made once in the working folder."""

import subprocess
import sys
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

HYPEROOD = [sys.executable, "-m", "hyperood"]
BANKS = (4200, 50_000, 240_000)


def call(*arguments: object) -> None:
    """Run a `hyperood` command, and show what it prints only if it fails."""
    result = subprocess.run([*HYPEROOD, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)


def smiles_of(data: Path, name: str) -> list[str]:
    """Return the molecules of a set in `data/moleculenet`."""
    return pd.read_csv(data / f"moleculenet/{name}.csv")["smiles"].str.strip().tolist()


def zinc(data: Path, rows: int) -> Path:
    """Return a file of the first molecules of zinc250k, which is repeated if it has too few."""
    path = Path(f"zinc{rows}.csv")
    return path if path.exists() else _written(path, smiles_of(data, "zinc250k"), rows)


def queries(data: Path, name: str, rows: int) -> Path:
    """Return a file of shuffled molecules that are in no bank: MUV's, or ZINC's last, repeated."""
    path = Path(f"{name}-queries{rows}.csv")
    if path.exists():
        return path
    smiles = smiles_of(data, "zinc250k")[BANKS[-1] :] if name == "ZINC" else smiles_of(data, "muv")
    return _written(path, pd.Series(smiles).sample(frac=1, random_state=0), rows)


def model(data: Path, bank: int | None = None) -> Path:
    """Return a model of ZINC's first molecules, or else of lipo, with its kernels compiled."""
    path = Path(f"{bank or 'lipo'}.hyperood")
    if not path.exists():
        call("fit", zinc(data, bank) if bank else data / "moleculenet/lipo.csv", "-o", path)
        call("score" if bank else "screen", path, queries(data, "MUV", 500))
    return path


def _written(path: Path, smiles: Iterable[str], rows: int) -> Path:
    path.write_text("\n".join(["smiles", *islice(cycle(smiles), rows)]))
    return path
