import pytest
from numba import njit

from hyperood.jit import kernel


def test_a_kernel_runs_where_no_cache_can_be_kept():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # it has no file, so Numba finds no folder for it
    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(cache=True)(scope["double"])
    assert kernel(nogil=True)(scope["double"])(4) == 8
