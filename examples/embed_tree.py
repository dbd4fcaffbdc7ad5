"""Embed a tree in two dimensions, in the Poincaré disk and in the plane."""

from itertools import pairwise

import torch

from hyperood.manifolds import Euclidean, Manifold, PoincareBall, cdist
from hyperood.nn import ManifoldEmbedding

# isort: split
from geoopt.optim import RiemannianAdam  # after hyperood, which silences geoopt's import


def tree_distances(parents: torch.Tensor) -> torch.Tensor:
    """Path lengths between all nodes, given that each node comes after its parent."""
    hops = torch.zeros(len(parents), len(parents), dtype=torch.float64)
    for node in range(1, len(parents)):
        hops[node, :node] = hops[:node, node] = hops[parents[node], :node] + 1
    return hops


def embed(
    manifold: Manifold, depth: int = 6, steps: int = 100, seed: int = 0
) -> tuple[torch.Tensor, float]:
    """Embed a ternary tree. Return its points and the mean relative error of their distances."""
    generator = torch.Generator().manual_seed(seed)
    sizes = [(3 ** (level + 1) - 1) // 2 for level in range(depth + 1)]
    parents = (torch.arange(sizes[-1]) - 1).clamp_min(0) // 3
    hops = tree_distances(parents)
    table = ManifoldEmbedding(len(parents), 2, manifold, generator=generator).double()

    # Branches cannot pass each other in two dimensions, so grow the tree a level at a time.
    for old, size in pairwise(sizes):
        new = torch.arange(old, size)
        start = table(parents[new]).detach()
        nudge = torch.randn(start.shape, generator=generator, dtype=torch.float64)
        nudge *= 0.1 / manifold.norm(start, nudge, keepdim=True)
        table.assign(manifold.expmap(start, nudge), new)

        optimizer = RiemannianAdam(table.parameters(), lr=0.1)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / steps)
            rows, points = torch.randperm(size, generator=generator)[:256], table()[:size]
            target = hops[rows, :size]
            error = (cdist(points[rows], points, manifold) - target) / target.clamp_min(1)
            optimizer.zero_grad()
            error.square().mean().backward()
            optimizer.step()

    points = table().detach()
    error = (cdist(points, points, manifold) - hops).abs() / hops
    return points, float(error[hops > 0].mean())


if __name__ == "__main__":
    for space in (PoincareBall(c=4.0), Euclidean()):
        points, distortion = embed(space)
        print(f"{space}: {len(points)} nodes, distortion {distortion:.3f}")
