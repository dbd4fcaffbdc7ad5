"""Run a compiled search on as many threads as torch may use."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray

_FEWEST_ROWS = 256


def by_rows(search: Callable[[slice], tuple[NDArray, ...]], count: int) -> tuple[NDArray, ...]:
    """Call `search` on slices of `count` rows, and join each of the arrays that it returns."""
    threads = min(torch.get_num_threads(), count // _FEWEST_ROWS)
    if threads < 2:
        return search(slice(0, count))
    bounds = pairwise(np.linspace(0, count, threads + 1, dtype=int).tolist())
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(search, (slice(*each) for each in bounds))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
