"""Time the geometry core beside geoopt, scikit-learn and geomstats, and measure its memory.

python -m benchmarks.geometry_speed [--cases geoopt kmeans small geomstats nearest memory]
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, starmap

import numpy as np
import sklearn.cluster
import sklearn.neighbors
import torch
from threadpoolctl import threadpool_info

from benchmarks.measure import run_command, side_by_side
from benchmarks.store import Results, Row
from benchmarks.tables import table
from hyperood.cluster import KMeans
from hyperood.manifolds import PoincareBall, cdist, nearest, to_manifold

# isort: split
import geoopt

BALL = PoincareBall(c=1.0)
Case = Iterator[tuple[Row, Row]]

MEMORY_SETUP = """
import torch
from hyperood.losses import info_nce
from hyperood.manifolds import PoincareBall, nearest, to_manifold
ball = PoincareBall(c=1.0)
def points(n): return to_manifold(torch.randn(n, 128) / 12, ball)
"""
MEMORY_WORK = {
    "Imports alone": "",
    "`info_nce` with gradient, 4,096 x 128": (
        "info_nce(*(points(4096).requires_grad_() for _ in 'xy'), ball).mean().backward()"
    ),
    "`nearest`, 20,000 in 200,000 x 128": "nearest(points(20_000), points(200_000), ball, 5)",
}


def points(n: int, dim: int, seed: int = 0, device: str = "cpu") -> torch.Tensor:
    """float32 points about two radii from the origin, near a subspace of 16 dimensions."""
    basis = torch.randn(16, dim, generator=torch.Generator().manual_seed(0)) / 4
    generator = torch.Generator().manual_seed(seed + 1)
    z = torch.randn(n, 16, generator=generator) @ basis
    z += 0.1 * torch.randn(n, dim, generator=generator)
    return to_manifold(z / dim**0.5, BALL).to(device)


def race(ours: Callable, theirs: Callable, repeats: int, device: str = "cpu", **options) -> Row:
    """Median seconds of both calls, each to the end of its work on the device."""
    wait = torch.get_device_module(device).synchronize
    calls = {"ours": lambda: (ours(), wait()), "theirs": lambda: (theirs(), wait())}
    return side_by_side(calls, repeats, **options)


def time_cdist(n: int, device: str = "cpu") -> tuple[Row, Row]:
    """All distances between two sets of n points, and their gradients."""
    x, y = (points(n, 128, seed, device).requires_grad_() for seed in (0, 1))
    stock = geoopt.PoincareBall(1.0).to(device)
    seconds = race(
        lambda: torch.autograd.grad(cdist(x, y, BALL).sum(), (x, y)),
        lambda: torch.autograd.grad(stock.dist(x[:, None], y).sum(), (x, y)),
        repeats=5,
        device=device,
        warmups=3,  # TorchScript optimises geoopt's functions during their first calls
    )
    return {
        "work": "`cdist` with gradient",
        "size": f"{n:,} x {n:,} x 128",
        "rival": "geoopt",
    }, seconds


def time_plain_kmeans(n: int, k: int, device: str = "cpu") -> tuple[Row, Row]:
    """Five iterations from one start, beside a loop of geoopt's `dist` and `weighted_midpoint`."""
    x, stock = points(n, 128, device=device), geoopt.PoincareBall(1.0).to(device)

    def plain() -> None:
        centers = x[:k]
        for _ in range(5):
            labels = torch.cat([stock.dist(b[:, None], centers).argmin(1) for b in x.split(8192)])
            centers = torch.stack([stock.weighted_midpoint(x[labels == j]) for j in range(k)])

    ours = KMeans(k, manifold=BALL, init=x[:k], max_iter=5, tol=0)
    key = {"work": "k-means, 5 iterations", "size": f"{n:,} x 128, k = {k}", "rival": "geoopt"}
    return key, race(lambda: ours.fit(x), plain, repeats=3, device=device)


def beside_geoopt(device: str) -> Case:
    """Yield a key (work, size, rival) and seconds (ours, theirs) for each case on a device."""
    large = device != "cpu"
    for n in (128, 512, 2048) if large else (128, 512):
        yield time_cdist(n, device)
    for n, k in ((4000, 10), (200_000, 100)) if large else ((4000, 10),):
        yield time_plain_kmeans(n, k, device)


def time_kmeans(n: int, k: int, repeats: int) -> Case:
    """Fits of 1 and of 21 iterations from one start. Their difference is 20 iterations."""
    x, seconds = points(n, 128), {}
    for steps in (1, 21):
        options = {"init": x[:k].numpy(), "max_iter": steps, "tol": 0}
        ours, theirs = KMeans(k, manifold=BALL, **options), sklearn.cluster.KMeans(k, **options)
        seconds[steps] = race(partial(ours.fit, x), partial(theirs.fit, x.numpy()), repeats)
        assert ours.n_iter_ == theirs.n_iter_ == steps
    key = {"size": f"{n:,} x 128, k = {k}", "rival": "scikit-learn"}
    each = {name: (seconds[21][name] - seconds[1][name]) / 20 for name in seconds[1]}
    yield {"work": "k-means, one iteration", **key}, each
    yield {"work": "k-means, set-up and 21 iterations", **key}, seconds[21]


def time_geomstats(n: int, dim: int, k: int) -> tuple[Row, Row]:
    """Whole fits with each library's default stopping rule, from the same centres."""
    vars(np)["trapz"] = np.trapezoid  # geomstats 2.8 imports the name that NumPy 2.4 removed
    from geomstats.geometry.poincare_ball import PoincareBall as TheirBall
    from geomstats.learning.kmeans import RiemannianKMeans

    x = points(n, dim).double()
    ours = KMeans(k, manifold=BALL, init=x[:k])
    theirs = RiemannianKMeans(TheirBall(dim), k, init=lambda array, count: array[:count].copy())
    values = side_by_side({"ours": lambda: ours.fit(x)})
    values |= side_by_side({"theirs": lambda: theirs.fit(x.numpy())}, repeats=1, warmups=0)
    values["squares"] = float(ours.transform(x).amin(1).square().sum() / theirs.inertia_)
    return {
        "work": "k-means, whole fit",
        "size": f"{n:,} x {dim}, k = {k}",
        "rival": "geomstats",
    }, values


def time_nearest(n: int, m: int, dim: int) -> tuple[Row, Row]:
    """Five neighbours of each query, with the bank's preparation."""
    x, bank, large = points(n, dim, 1), points(m, dim), n * m > 10**9
    flat = sklearn.neighbors.NearestNeighbors(n_neighbors=5, algorithm="brute")
    seconds = race(
        lambda: nearest(x, bank, BALL, 5),
        lambda: flat.fit(bank.numpy()).kneighbors(x.numpy()),
        repeats=1 if large else 5,
        warmups=0 if large else 1,
    )
    size = f"{n:,} in {m:,} x {dim}"
    return {"work": "`nearest`, k = 5", "size": size, "rival": "scikit-learn"}, seconds


def memory() -> Case:
    """The peak of a fresh process for each piece of work."""
    for work, code in MEMORY_WORK.items():
        used = run_command([sys.executable, "-c", MEMORY_SETUP + code])
        yield {"memory": work}, {"peak_mb": used["peak_mb"]}


CASES: dict[str, Callable[[], Case]] = {
    "geoopt": lambda: beside_geoopt("cpu"),
    "kmeans": lambda: time_kmeans(200_000, 100, 7),
    "small": lambda: chain(
        time_kmeans(4000, 10, 25), starmap(time_nearest, [(2000, 300, 32), (2000, 4000, 64)])
    ),
    "geomstats": lambda: starmap(time_geomstats, [(1000, 16, 5), (5000, 128, 10)]),
    "nearest": lambda: starmap(time_nearest, [(2000, 50_000, 32), (20_000, 200_000, 128)]),
    "memory": memory,
}


def summary(rows: list[Row]) -> str:
    """The tables of times and of memory."""
    timed = sorted((row for row in rows if "work" in row), key=lambda r: (r["work"], r["theirs"]))
    times = table(
        ["Work", "Size", "Beside", "hyperood, ms", "Theirs, ms", "Times as fast"],
        (
            [row["work"], row["size"], row["rival"]]
            + [f"{1e3 * row[name]:,.2f}" for name in ("ours", "theirs")]
            + [f"{row['theirs'] / row['ours']:.1f}"]
            for row in timed
        ),
        labels=3,
    )
    squares = " and ".join(f"{row['squares']:.3f}" for row in timed if "squares" in row)
    kernels = ", ".join(sorted({row["openblas"] for row in timed}))
    peaks = [[row["memory"], f"{row['peak_mb']:,.0f}"] for row in rows if "memory" in row]
    return (
        f"{times}\n\nOur sum of squared distances is {squares} times that of geomstats. "
        f"OpenBLAS ran its {kernels} kernels.\n\n{table(['Work', 'Peak memory, MB'], peaks)}"
    )


def main() -> None:
    """Measure the chosen cases again, and rewrite the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    results = Results("geometry_speed")
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    for name in parser.parse_args().cases:
        for key, values in CASES[name]():
            print(results.add(key, values | {"openblas": ", ".join(sorted(kernels))}))
    results.write_table(summary(results.rows()))


if __name__ == "__main__":
    main()
