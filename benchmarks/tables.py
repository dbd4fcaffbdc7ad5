"""Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

NOT_RUN = "not run"


def table(header: Sequence[object], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """Return a Markdown table whose first `labels` columns align left, and the others right."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def mean_spread(values: Iterable[float], digits: int = 1) -> str:
    """Return "mean ± sample standard deviation", the value alone if there is one, or "not run"."""
    numbers = [float(value) for value in values]
    if not numbers:
        return NOT_RUN
    mean = f"{fmean(numbers):.{digits}f}"
    return mean if len(numbers) == 1 else f"{mean} ± {stdev(numbers):.{digits}f}"
