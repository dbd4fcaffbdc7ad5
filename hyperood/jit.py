"""The one way in which hyperood compiles a function with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """Return `numba.njit(**options)`, with a cache on disk where some folder is writable."""

    def compiled(function: Callable) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Numba found no folder, so each process compiles for itself
            return numba.njit(**options)(function)

    return compiled
