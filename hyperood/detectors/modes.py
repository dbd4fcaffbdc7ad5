"""Run a detector in torch's usual modes, whichever ones the calling program has switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def usual_modes() -> Iterator[None]:
    """Compute with float32 as the default, outside autocast and inference mode.

    Hyperbolic work often sets float64 as torch's default, and serving code the other two. A score
    must not depend on them.
    """
    with ExitStack() as stack:
        if (default := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, default)
            torch.set_default_dtype(torch.float32)
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield
