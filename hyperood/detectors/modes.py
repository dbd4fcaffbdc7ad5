"""Run a detector in torch's usual modes, whichever ones the calling program has switched on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.eye, torch.rand, torch.randn)
_CASTS = (torch.Tensor.double, torch.Tensor.half, torch.Tensor.bfloat16)


@contextmanager
def usual_modes() -> Iterator[None]:
    """Compute with float32 as the default, outside autocast and inference mode.

    Hyperbolic work often sets float64 as torch's default, and serving code the other two. A score
    must not depend on them. Only the calling thread is affected.
    """
    with ExitStack() as stack:
        if torch.empty(0).dtype != torch.float32:
            stack.enter_context(_Float32ByDefault())
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


class _Float32ByDefault(TorchFunctionMode):
    """Gives float32 wherever torch would pick its default dtype, which all threads share."""

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _FACTORIES and kwargs.get("dtype") is None and "out" not in kwargs:
            kwargs = {**kwargs, "dtype": torch.float32}  # a random draw depends on its dtype
        result = function(*args, **kwargs)
        is_default = isinstance(result, torch.Tensor) and result.dtype == torch.get_default_dtype()
        if is_default and function not in _CASTS and not _sets_a_dtype([*args, *kwargs.values()]):
            return result.float()
        return result


def _sets_a_dtype(value: Any) -> bool:
    """Whether arguments name a dtype, or hold floats that have one."""
    if isinstance(value, list | tuple):
        return any(map(_sets_a_dtype, value))
    if isinstance(value, torch.Tensor):
        return value.is_floating_point() or value.is_complex()
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f"
    return isinstance(value, torch.dtype | np.floating)
