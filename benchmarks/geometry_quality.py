"""Measure the error of distances, and the distortion of a tree.

python -m benchmarks.geometry_quality [--cases distances tree]
"""

import argparse
from collections.abc import Iterator

import mpmath
import numpy as np
import torch

from benchmarks.store import Results, Row
from benchmarks.tables import mean_spread, table
from examples import embed_tree
from hyperood.manifolds import Euclidean, PoincareBall, cdist

# isort: split
import geoopt

SEEDS = range(5)
Case = Iterator[tuple[Row, Row]]


def exact_distance(x: torch.Tensor, y: torch.Tensor) -> float:
    """The distance in the unit ball, computed in 50 digits from the numbers that x and y hold."""
    with mpmath.workdps(50):
        p, q = mpmath.matrix(x.tolist()), mpmath.matrix(y.tolist())
        rooms = (1 - mpmath.fdot(p, p)) * (1 - mpmath.fdot(q, q))
        return float(mpmath.acosh(1 + 2 * mpmath.fdot(p - q, p - q) / rooms))


def distances() -> Case:
    """The worst errors over 60 far and 60 near pairs of float32 points at each radius."""
    generator, unit = torch.Generator().manual_seed(0), torch.nn.functional.normalize
    stock = geoopt.PoincareBall(1.0)
    methods = {
        "hyperood": lambda x, y: cdist(x, y, PoincareBall(c=1.0)).diagonal(),
        "geoopt": stock.dist,
    }
    for radius in (0.5, 0.99, 0.9999):
        x, far, aside = (unit(torch.randn(60, 128, generator=generator)) for _ in range(3))
        near = unit(x + aside * torch.logspace(-7, -2, 60)[:, None])
        x, others = radius * x, {"far": radius * far, "near": radius * near}
        exact = {name: np.array([*map(exact_distance, x, y)]) for name, y in others.items()}
        for method, measure in methods.items():
            errors = {
                name: np.abs(measure(x, y).numpy() / exact[name] - 1).max()
                for name, y in others.items()
            }
            yield {"radius": radius, "method": method}, errors | {"same": measure(x, x).max()}


def tree() -> Case:
    """The tree example, with one procedure for both spaces."""
    spaces = {"Poincaré disk, c = 4": PoincareBall(c=4.0), "Euclidean plane": Euclidean()}
    for name, manifold in spaces.items():
        for seed in SEEDS:
            _, distortion = embed_tree.embed(manifold, seed=seed)
            yield {"space": name, "seed": seed}, {"value": 100 * distortion}


def over_seeds(rows: list[Row], column: str, header: list[str]) -> str:
    """A table with the mean and deviation for each value of a column."""
    names = dict.fromkeys(row[column] for row in rows)
    cells = ([name, mean_spread(r["value"] for r in rows if r[column] == name)] for name in names)
    return table(header, cells)


def error_table(rows: list[Row]) -> str:
    """A table of the worst errors of distances."""
    cells = (
        [row["radius"], row["method"], *(f"{row[name]:.2g}" for name in ("far", "near", "same"))]
        for row in rows
    )
    return table(["Share of the radius", "Library", "Far pairs", "Near pairs", "d(x, x)"], cells, 2)


CASES = {
    "distances": (distances, error_table),
    "tree": (tree, lambda rows: over_seeds(rows, "space", ["Space", "Distortion, %"])),
}


def main() -> None:
    """Measure the chosen cases again, and rewrite their tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    for name in parser.parse_args().cases:
        (measure, summarise), results = CASES[name], Results(f"geometry_{name}")
        results.write_table(summarise([results.add(key, values) for key, values in measure()]))


if __name__ == "__main__":
    main()
