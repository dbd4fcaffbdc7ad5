"""The usual check of a model's domain: Tanimoto similarity to the nearest training molecule."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator


def tanimoto_scores(train: Sequence[str], new: Sequence[str] | None = None) -> np.ndarray:
    """Return 1 less each new molecule's best similarity; without any, each one's to the others."""
    morgan = GetMorganGenerator(radius=2, fpSize=2048)
    known, asked = (
        np.array([morgan.GetFingerprintAsNumPy(Chem.MolFromSmiles(s)) for s in each], np.float32)
        for each in (train, train if new is None else new)
    )
    shared = asked @ known.T
    similarity = shared / (asked.sum(1)[:, None] + known.sum(1) - shared)
    if new is None:
        np.fill_diagonal(similarity, 0)
    return 1 - similarity.max(1)
