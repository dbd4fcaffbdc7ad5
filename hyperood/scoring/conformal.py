"""Conformal p-values, and the flags that follow from them."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

NO_CALIBRATION = (
    "This model was fitted without calibration items, so it gives scores but no p-values or flags. "
    "Fit it without calibration=0 (and with more groups, if it has groups)."
)
# Rounding differs a little between batches and devices. It must not turn a tie into a win.
_TIE = 1e-5


class CalibrationWarning(UserWarning):
    """The calibration set is too small for the rate that was asked."""


def as_scores(scores: ArrayLike) -> NDArray[np.float64]:
    """Return (n,) scores, from an array or a tensor, as float64."""
    values = np.asarray(scores.detach().cpu().double() if isinstance(scores, Tensor) else scores)
    if values.ndim != 1:
        raise ValueError(f"Scores must be one finite number for each item; got {values.shape}.")
    if not (finite := np.isfinite(values)).all():
        row = finite.argmin()
        raise ValueError(f"Scores must be finite, and the one in row {row} is {values[row]}.")
    return values.astype(np.float64)


def conformal_p_values(
    scores: NDArray[np.float64], calibration: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return (1 + the number of calibration scores at least as high) / (n + 1); NaN for n = 0."""
    if not len(calibration):
        return np.full(len(scores), np.nan)
    below = np.searchsorted(np.sort(calibration), scores - _TIE * np.abs(scores))
    return (1 + len(calibration) - below) / (len(calibration) + 1)


def check_rate(name: str, rate: float) -> None:
    """Raise an error unless `rate` lies between 0 and 1."""
    if not 0 < rate < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.05, not {rate}.")


def within_reach(rate: float, calibrated: int) -> bool:
    """Whether the smallest p-value of so many calibration items is at most `rate`."""
    return 1 / (calibrated + 1) <= rate


def alarms(p_values: NDArray[np.float64], alpha: float, calibrated: int) -> NDArray[np.bool_]:
    """Flag each item alone, so that at most `alpha` of familiar items are flagged on average."""
    check_rate("alpha", alpha)
    _warn_if_out_of_reach("alpha", alpha, calibrated)
    return np.asarray(p_values) <= alpha


def discoveries(
    p_values: NDArray[np.float64], fdr: float, calibrated: int, familiar: float | None = None
) -> NDArray[np.bool_]:
    """Flag a pool by Benjamini-Hochberg, so that at most `fdr` of flags are false on average.

    `familiar` is an estimate of how many items are, as from `familiar_count`; by default, all.
    """
    check_rate("fdr", fdr)
    if _warn_if_out_of_reach("fdr", fdr, calibrated):
        return np.zeros(len(p_values), bool)
    flagged = q_values(p_values, familiar) <= fdr
    familiar = familiar or len(p_values)
    extreme = int((p_values <= 1 / (calibrated + 1)).sum())
    # Only where more items beat every calibration item than chance would explain.
    expected = familiar / (calibrated + 1)
    if not flagged.any() and extreme > 2 * expected + 3 * math.sqrt(expected):
        warnings.warn(
            f"{extreme} items score above all {calibrated} calibration items, but at fdr {fdr:g} a "
            f"pool of {len(p_values)} yields no discovery or at least {math.ceil(expected / fdr)}. "
            f"The smallest fdr that flags them is {_round_up(expected / extreme):g}; a smaller "
            "pool or more calibration items would lower it.",
            CalibrationWarning,
            stacklevel=4,
        )
    return flagged


def q_values(p_values: NDArray[np.float64], familiar: float | None = None) -> NDArray[np.float64]:
    """Return (n,) the smallest false discovery rate at which each item is flagged."""
    order = np.argsort(p_values)[::-1]
    rates = p_values[order] * (familiar or len(order)) / np.arange(len(order), 0, -1)
    if familiar:  # the p-values that it was estimated from cannot also be tested
        rates[p_values[order] > 0.5] = 1
    found = np.empty(len(order))
    found[order] = np.minimum.accumulate(rates)
    return found.clip(max=1)


def familiar_count(p_values: NDArray[np.float64], calibrated: int) -> float:
    """Storey's estimate: half of the familiar items, and few others, have p-values above ½.

    It may exceed the pool. Capped there, it would let too many false discoveries through.
    """
    above = 1 - (calibrated + 1) // 2 / (calibrated + 1)
    return (1 + int((p_values > 0.5).sum())) / above


def ood_share(p_values: NDArray[np.float64]) -> float:
    """Storey's estimate: half of the familiar items, and few others, have p-values above ½."""
    if np.isnan(p_values).any():
        return math.nan
    # The added 1 keeps a small pool from looking unfamiliar by chance.
    return max(0.0, 1 - 2 * (1 + int((p_values > 0.5).sum())) / len(p_values))


def _warn_if_out_of_reach(name: str, rate: float, calibrated: int) -> bool:
    if within_reach(rate, calibrated):
        return False
    too_few = (
        f"Nothing can be flagged at {name} {rate:g}: with {calibrated} calibration items the "
        f"smallest usable {name} is {_round_up(1 / (calibrated + 1)):g}. Use that, or fit with at "
        f"least {math.ceil(1 / rate - 1)} distinct items to calibrate on. The scores still hold."
    )
    warnings.warn(too_few if calibrated else NO_CALIBRATION, CalibrationWarning, stacklevel=4)
    return True


def _round_up(rate: float) -> float:
    """Round to three digits, upwards, so that a rate which a message names really works."""
    scale = 10 ** (2 - math.floor(math.log10(rate)))
    return math.ceil(rate * scale) / scale
