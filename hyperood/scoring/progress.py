"""One measure of progress, over work that has several stages."""

from collections.abc import Callable
from typing import TypeAlias

# Called with the steps done, and the steps in all.
Progress: TypeAlias = Callable[[int, int], object]

_STEPS = 1000
# Roughly the share of a large screening's time that has passed when each stage starts and ends.
_STAGES = {
    "assess": (0.0, 0.1),
    "encode": (0.1, 0.25),
    "link": (0.25, 0.8),
    "learn": (0.8, 1.0),
}


def stage(progress: Progress | None, name: str) -> Callable[[float], object]:
    """Return the function that reports which share of one stage of a screening is done."""
    start, end = _STAGES[name]
    return lambda share: (
        progress and progress(round(_STEPS * (start + share * (end - start))), _STEPS)
    )
