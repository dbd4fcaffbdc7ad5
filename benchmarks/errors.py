"""How well `ErrorModel` foresees the errors of a forest and of gradient boosting.

The data folder holds `moleculenet/{lipo,esol,freesolv}.csv` and MoleculeACE's `moleculeace/*.csv`.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from scipy.sparse import csr_matrix
from scipy.stats import spearmanr
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import cross_val_predict

from benchmarks.store import Results
from benchmarks.tables import mean_spread, table
from hyperood import ErrorModel

ROWS, COVERAGE = 2000, 0.9
SPLITS = ("random", "scaffold")
Predictions = tuple[NDArray, NDArray | None]


def data_sets(root: Path, seed: int) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield each set's SMILES and values, shuffled and cut to `ROWS`."""
    paths = [root / "moleculenet" / f"{name}.csv" for name in ("lipo", "esol", "freesolv")]
    for path in paths + sorted(root.glob("moleculeace/*.csv")):
        frame = pd.read_csv(path).sample(frac=1, random_state=seed).head(ROWS)
        target = next((name for name in ("y", "exp", "expt") if name in frame), frame.columns[0])
        yield frame["smiles"].str.strip().to_numpy(object), frame[target].to_numpy()


def held_out(smiles: NDArray, split: str, seed: int) -> NDArray[np.bool_]:
    """Pick a quarter of the rows: every fourth, or whole scaffolds that hold under 5% each."""
    if split == "random":
        return np.arange(len(smiles)) % 4 == 0
    names, members, sizes = np.unique(
        [MurckoScaffoldSmiles(text) for text in smiles], return_inverse=True, return_counts=True
    )
    chosen = np.zeros(len(names), bool)
    for index in np.random.default_rng(seed).permutation(len(names)):
        fits = sizes[chosen].sum() + sizes[index] <= len(smiles) / 4
        chosen[index] = fits and sizes[index] < len(smiles) / 20
    return chosen[members]


def forest(bits: NDArray, y: NDArray, test: NDArray, seed: int) -> Predictions:
    """Return predictions and the trees' spread; for training rows, both are out of bag."""
    model = RandomForestRegressor(80, max_features=0.05, random_state=seed)
    model.fit(bits[~test], y[~test])
    votes = np.array([tree.predict(bits) for tree in model.estimators_])
    for own, drawn in zip(votes, model.estimators_samples_, strict=True):
        own[np.flatnonzero(~test)[drawn]] = np.nan
    return np.nanmean(votes, 0), np.nanstd(votes, 0)


def boosting(bits: NDArray, y: NDArray, test: NDArray, seed: int) -> Predictions:
    """Return predictions; for training rows, from five folds."""
    model = GradientBoostingRegressor(
        n_estimators=150, max_depth=5, max_features=0.05, random_state=seed
    )
    sparse, predicted = csr_matrix(bits), np.empty(len(y))
    predicted[~test] = cross_val_predict(model, sparse[~test], y[~test], cv=5)
    predicted[test] = model.fit(sparse[~test], y[~test]).predict(sparse[test])
    return predicted, None


MODELS = {"Random forest": forest, "Gradient boosting": boosting}
SEEDS = {"Random forest": 5, "Gradient boosting": 3}


def measure(root: Path, model: str, split: str, seed: int) -> dict[str, float]:
    """Return means over the sets."""
    morgan, found = GetMorganGenerator(radius=2), []
    for smiles, y in data_sets(root, seed):
        mols = map(Chem.MolFromSmiles, smiles)
        bits = np.array([morgan.GetFingerprintAsNumPy(mol) for mol in mols], np.float32)
        test = held_out(smiles, split, seed)
        predicted, spread = MODELS[model](bits, y, test, seed)
        shared, sizes = bits[test] @ bits[~test].T, bits.sum(1)
        distance = 1 - (shared / (sizes[test, None] + sizes[~test] - shared)).max(1)
        far, errors = distance >= np.quantile(distance, 0.75), np.abs(y - predicted)

        fitted = ErrorModel().fit(smiles[~test], y[~test], predicted[~test])
        columns = fitted.table(smiles[test], predicted[test], COVERAGE)
        clues = {"tanimoto": distance, "expected": columns["expected_error"]}
        if spread is not None:
            fitted.fit(smiles[~test], y[~test], predicted[~test], spread[~test])
            clues["spread"] = spread[test]
            clues["both"] = fitted.predict(smiles[test], predicted[test], spread[test])
        row = {name: spearmanr(clue, errors[test])[0] for name, clue in clues.items()}
        halves = {
            "scaled": (columns["high"] - columns["low"]) / 2,
            "flat": np.quantile(errors[~test], COVERAGE),
        }
        for name, half in halves.items():
            inside = errors[test] <= half
            row |= {name: 100 * inside.mean(), f"{name} far": 100 * inside[far].mean()}
        found.append(row | {"width": halves["scaled"].mean() / halves["flat"]})
    return pd.DataFrame(found).mean().to_dict()


RANKING = {
    "tanimoto": "Tanimoto distance",
    "spread": "The trees' spread",
    "expected": "`ErrorModel`",
    "both": "`ErrorModel` with the spread",
}
INTERVALS = {
    "scaled": "Held, %",
    "flat": "By flat intervals",
    "scaled far": "Held in the least familiar quarter, %",
    "flat far": "By flat intervals",
    "width": "Width over flat",
}


def main() -> None:
    """Run what is not stored yet, and write the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root, results = parser.parse_args().data, Results("errors")
    ranking, intervals = [], []
    for model, split in product(MODELS, SPLITS):
        key = {"model": model, "split": split}
        rows = [
            results.compute(key | {"seed": seed}, partial(measure, root, model, split, seed))
            for seed in range(SEEDS[model])
        ]
        for lines, names in ((ranking, RANKING), (intervals, INTERVALS)):
            digits = {name: 1 if name in INTERVALS and name != "width" else 3 for name in names}
            cells = (
                mean_spread((row[name] for row in rows), digits[name]) if name in rows[0] else ""
                for name in names
            )
            lines.append([model, split, *cells])
    results.write_table(
        "Spearman's correlation with the real absolute error:\n\n"
        f"{table(['Your model', 'Split', *RANKING.values()], ranking, 2)}\n\n"
        f"True values inside {COVERAGE:.0%} intervals:\n\n"
        f"{table(['Your model', 'Split', *INTERVALS.values()], intervals, 2)}"
    )


if __name__ == "__main__":
    main()
