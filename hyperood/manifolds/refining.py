"""Compiled loops that finish a small search on a CPU, where torch's many steps cost the most."""

from numpy.typing import NDArray

from hyperood.jit import kernel


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def _square(p: NDArray, q: NDArray) -> float:
    total = 0.0
    for axis in range(len(p)):
        total += (p[axis] - q[axis]) ** 2
    return total


@kernel(nogil=True)
def keep_best(
    lower: NDArray, start: int, p: NDArray, q: NDArray, scale: NDArray, keys: NDArray, rows: NDArray
) -> None:
    """Update the (n, k) least keys t ‖p − q‖² and their rows, from (n, m) lower bounds.

    The bounds are those of the targets from `start` on. Of equal keys, the lower row comes first.
    """
    last, size = keys.shape[1] - 1, min(lower.shape[1], len(q) - start)
    for point in range(len(p)):
        worst = keys[point, last]
        for column in range(size):
            if lower[point, column] > worst:
                continue
            row = start + column
            key = _square(p[point], q[row]) * scale[row]
            if key < worst:
                place = last
                while place and keys[point, place - 1] > key:
                    keys[point, place] = keys[point, place - 1]
                    rows[point, place] = rows[point, place - 1]
                    place -= 1
                keys[point, place], rows[point, place] = key, row
                worst = keys[point, last]


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def reassign(
    lower: NDArray,
    slack: float,
    terms: NDArray,
    targets: NDArray,
    masses: NDArray,
    labels: NDArray,
    sums: NDArray,
) -> bool:
    """Give each point the label of its least key, move its mass in `sums`, and say if any moved.

    `lower` holds (n, k) bounds on the products of `terms` and `targets`, which fall short by at
    most `slack` times the part that the last two terms give.
    """
    moved, width = False, terms.shape[1]
    for point in range(len(terms)):
        old = labels[point]
        margin = targets[old, width - 2] * terms[point, width - 2] + targets[old, width - 1]
        limit, rivals = lower[point, old] + slack * margin, 0
        for target in range(len(targets)):
            rivals += lower[point, target] <= limit
        if rivals == 1:
            continue
        new, least = -1, 0.0
        for target in range(len(targets)):
            if lower[point, target] <= limit:
                key = 0.0
                for axis in range(width):
                    key += terms[point, axis] * targets[target, axis]
                if new < 0 or key < least:
                    new, least = target, key
        if new >= 0 and new != old:
            for axis in range(width):
                sums[old, axis] -= masses[point] * terms[point, axis]
                sums[new, axis] += masses[point] * terms[point, axis]
            labels[point], moved = new, True
    return moved
