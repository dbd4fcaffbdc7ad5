"""A model's real and expected errors, by familiarity."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hyperood.report.depiction import FAMILIAR, MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_errors(
    table: Mapping[str, NDArray], coverage: float = 0.9, *, axes: "Sequence[Axes] | None" = None
) -> "Sequence[Axes]":
    """Draw mean errors, and the intervals' coverage, from the most familiar items to the least.

    Args:
        table: From `ErrorModel.evaluate`.
        coverage: The coverage that was asked of it.
        axes: Two axes to draw on.
    """
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")[1]
    errors, held = axes
    bands = table["band"][:-1]
    places = np.arange(len(bands))
    errors.bar(places - 0.2, table["error"][:-1], 0.4, color=MUTED, label="real")
    errors.bar(places + 0.2, table["expected_error"][:-1], 0.4, color=FAMILIAR, label="expected")
    errors.set_ylabel("Mean absolute error")
    held.axhline(100 * coverage, color=MUTED, lw=1, ls="--")
    held.plot(places, 100 * table["flat_coverage"][:-1], "o-", color=MUTED, label="one width")
    held.plot(places, 100 * table["coverage"][:-1], "o-", color=FAMILIAR, label="scaled")
    held.set_ylabel("True values inside the interval, %")
    for ax in axes:
        ax.set_xticks(places, bands)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
    return axes
