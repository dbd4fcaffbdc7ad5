"""Plots of many items. Each draws on the given axes, or on new ones, and returns them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyperood.detectors.base import one_each
from hyperood.detectors.items import ItemDetector
from hyperood.report.depiction import FAMILIAR, INK, MUTED, UNFAMILIAR
from hyperood.report.projection import DiskMap
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.conformal import conformal_p_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Without these, Matplotlib reads an id such as "$x_$" as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_COLORS = (FAMILIAR, UNFAMILIAR, "#2f9e78", "#9467bd", "#c9a227", "#8c564b", "#d6609f", "#17a2b8")


def plot_disk(
    atlas: Atlas,
    queries: Tensor | None = None,
    groups: ArrayLike | None = None,
    *,
    labels: Sequence[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw training points, prototypes and queries in the Poincaré disk, and state the distortion.

    Args:
        atlas: From `detector.atlas()`, on any manifold. A sample of its points is drawn.
        queries: (n, d) From `detector.embed(X)`.
        groups: (n,) Each query's group, which gives its colour. Booleans, as from `flag`, are
            named "not flagged" and "flagged".
        labels: (n,) Text beside each query; "" for none.
        ax: Where to draw.
    """
    found = DiskMap.of(atlas, queries)
    size = len(found.queries)
    kinds = one_each("groups", ["query"] * size if groups is None else groups, size)
    texts = one_each("labels", [""] * size if labels is None else labels, size)
    ax = blank_axes(ax, 5.5, 5.5)
    rim = np.exp(1j * np.linspace(0, 2 * np.pi, 241))
    ax.plot(rim.real, rim.imag, color=MUTED, lw=1)
    ax.scatter(
        found.training.real, found.training.imag, 7, MUTED, alpha=0.5, lw=0, label="training"
    )
    names = {False: "not flagged", True: "flagged"} if kinds.dtype == bool else None
    for index, kind in enumerate(names or np.unique(kinds)):
        chosen, name = found.queries[kinds == kind], _label(names[kind] if names else kind)
        ax.scatter(chosen.real, chosen.imag, 13, _color(index), alpha=0.8, lw=0, label=name)
    for link in found.links:
        ax.plot(link.real, link.imag, color=INK, lw=0.7, alpha=0.6)
    for level, places in enumerate(found.prototypes):
        style: dict[str, Any] = {"edgecolors": INK, "marker": "D", "zorder": 3}
        name, fill = ("_", INK) if level else ("prototype", "white")
        ax.scatter(places.real, places.imag, 24, fill, label=name, **style)
    for place, text in zip(found.queries[texts != ""], texts[texts != ""], strict=True):
        at = (place.real, place.imag)
        ax.annotate(str(text), at, (4, 4), textcoords="offset points", size=8, **PLAIN)
    stress, order = found.distortion
    note = f"Distance error {stress:.0%}; {order:.0%} of distances in the right order"
    ax.text(0, -1.06, note, ha="center", va="top", size=7, color="#667079", **PLAIN)
    ax.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    return _with_legend(ax, loc="upper left", fontsize=8, handletextpad=0, borderaxespad=0)


def plot_scores(
    scores: ArrayLike | Mapping[str, ArrayLike],
    threshold: float | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the distribution of scores.

    Args:
        scores: (n,) scores, or several named sets of them. NaN is left out.
        threshold: Where flags begin, as from `score_threshold`.
        ax: Where to draw.
    """
    named = scores if isinstance(scores, Mapping) else {"scores": scores}
    sets = {name: _numbers(name, values) for name, values in named.items()}
    edges = score_bins(sets.values(), threshold)
    ax = _framed_axes(ax, 6, 3.4)
    for index, (name, values) in enumerate(sets.items()):
        shares = bin_shares(values, edges)
        ax.stairs(shares, edges, fill=True, alpha=0.6, color=_color(index), label=_label(name))
    if threshold is not None:
        ax.axvline(threshold, color=INK, ls="--", lw=1, label=f"threshold, {threshold:.3g}")
    beyond = max(values.max() for values in sets.values()) > edges[-1]
    ax.set(xlabel="Score" + " (the last bar holds all higher ones)" * int(beyond), ylabel="Share")
    return _with_legend(ax)


def plot_roc(
    familiar: ArrayLike, novel: ArrayLike, *, label: str = "", ax: "Axes | None" = None
) -> "Axes":
    """Draw the ROC curve of two sets of scores, with its area. Call it again to add a curve.

    Args:
        familiar: (n,) The scores of familiar items. NaN is left out.
        novel: (m,) Those of novel items.
        label: Names the curve, where there are several.
        ax: Where to draw.
    """
    from sklearn.metrics import auc, roc_curve

    familiar, novel = _numbers("familiar", familiar), _numbers("novel", novel)
    truth = np.repeat([0, 1], [len(familiar), len(novel)])
    alarms, recall, _ = roc_curve(truth, np.concatenate([familiar, novel]))
    ax = _diagonal_axes(ax, "Share of familiar items flagged", "Share of novel items flagged")
    name = _label(f"{label} (AUC {auc(alarms, recall):.3f})".strip())
    ax.plot(alarms, recall, color=_color(len(ax.lines) - 1), label=name)
    return _with_legend(ax, loc="lower right")


def plot_calibration(p_values: ArrayLike, *, label: str = "", ax: "Axes | None" = None) -> "Axes":
    """Draw the real false-alarm rate against alpha. It should keep to the diagonal, or below it.

    Args:
        p_values: (n,) Of familiar items that the detector was not fitted on.
        label: Names the curve, where there are several.
        ax: Where to draw.
    """
    ranked = np.sort(_numbers("p_values", p_values))
    ax = _diagonal_axes(ax, "Alpha", "Share of familiar items flagged")
    rates = np.append(np.arange(len(ranked) + 1) / len(ranked), 1)
    color = _color(len(ax.lines) - 1)
    ax.step([0, *ranked, 1], rates, where="post", color=color, label=_label(label or "observed"))
    return _with_legend(ax, loc="lower right")


def score_threshold(detector: ItemDetector, alpha: float = 0.05) -> float | None:
    """Return the score above which `predict` flags, or None if it cannot flag at `alpha`."""
    detector.can_flag(alpha)  # raises an error if it is not fitted
    scores = detector.scorer_.calibration_scores_
    # Just above a calibration score, the p-value is that of the next higher one.
    p_values = np.append(1 / (len(scores) + 1), conformal_p_values(scores, scores))
    flags = detector.flag(p_values, alpha)
    return float(scores[~flags[1:]].max()) if len(scores) and flags[0] else None


def score_bins(sets: Iterable[NDArray], threshold: float | None) -> NDArray[np.float64]:
    """Return the edges of 40 bins or so, one at the threshold. Far outliers fall beyond them."""
    marks = [np.quantile(scores, (0, 0.75, 1)) for scores in sets if len(scores)]
    marks += [] if threshold is None else [np.full(3, threshold)]
    low, (_, quartile, high) = np.min(marks), np.max(marks, 0)
    high = min(high, low + 4 * (quartile - low)) if quartile > low else high
    step, anchor = max(high - low, 1e-3) / 40, low if threshold is None else threshold
    first, last = np.floor((low - anchor) / step), np.floor((high - anchor) / step) + 1
    return anchor + step * np.arange(first, max(last, first + 40) + 1)


def bin_shares(scores: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the share of scores in each bin; the outer bins take all that lie beyond them."""
    bins = np.searchsorted(edges[1:-1], scores)
    return np.bincount(bins, minlength=len(edges) - 1) / max(len(scores), 1)


def blank_axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    """Return the axes, or new ones of this size in inches, without frame or ticks."""
    ax = _framed_axes(ax, width, height)
    ax.set_axis_off()
    return ax


def _framed_axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _diagonal_axes(ax: "Axes | None", across: str, up: str) -> "Axes":
    ax = _framed_axes(ax, 4.2, 4.2)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color=MUTED, lw=1, ls="--")
    ax.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    return ax


def _with_legend(ax: "Axes", **layout: Any) -> "Axes":
    for text in ax.legend(frameon=False, **layout).get_texts():
        text.set(**PLAIN)
    return ax


def _label(name: object) -> str:
    """A legend skips names that start with an underscore."""
    return f" {name}" if str(name).startswith("_") else str(name)


def _color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


def _numbers(name: str, values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64).ravel()
    if not np.isfinite(array).any():
        raise ValueError(f"There is nothing to plot: {name!r} holds no numbers.")
    return array[np.isfinite(array)]
