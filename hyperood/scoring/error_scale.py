"""From clues to an expected absolute error, and from that to a conformal interval."""

import math
from dataclasses import dataclass

import numpy as np

from hyperood.scoring.conformal import check_rate
from hyperood.scoring.error_clues import Values

_FOLDS = 5
_RIDGE = 30.0
_MOST_BANDS, _FEWEST_A_BAND = 4, 100


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """A gamma regression of absolute errors on c clues, and how far real errors exceeded it.

    Attributes:
        limits: (2, c) The range of each clue in training. Beyond it, nothing is extrapolated.
        slopes: (c,) With the `intercept`, they give the logarithm of the expected error.
        intercept: See `slopes`.
        cuts: The scores that divide the training rows into equal bands of familiarity.
        ratios: For each band, real over expected error, out of fold and ascending.
        errors: The training rows' absolute errors, ascending.
    """

    limits: Values
    slopes: Values
    intercept: float
    cuts: Values
    ratios: list[Values]
    errors: Values

    @classmethod
    def fit(cls, clues: Values, errors: Values, scores: Values) -> "ErrorScale":
        """Learn from (n, c) clues, (n,) absolute errors and (n,) scores of unfamiliarity."""
        from sklearn.linear_model import GammaRegressor
        from sklearn.model_selection import cross_val_predict

        limits = np.quantile(clues, (0.002, 0.998), axis=0)
        clues = clues.clip(*limits)
        mean, spread, usual = clues.mean(0), clues.std(0), errors.mean()
        spread[limits[0] == limits[1]] = np.inf
        z, relative = (clues - mean) / spread, errors / usual + 1e-3
        regression = GammaRegressor(alpha=_RIDGE / len(errors))
        ratios = errors / (usual * cross_val_predict(regression, z, relative, cv=_FOLDS))
        slopes = regression.fit(z, relative).coef_ / spread
        intercept = float(regression.intercept_ + np.log(usual) - mean @ slopes)
        count = int(np.clip(len(errors) // _FEWEST_A_BAND, 1, _MOST_BANDS))
        cuts = np.quantile(scores, np.arange(1, count) / count)
        bands = np.searchsorted(cuts, scores)
        if np.bincount(bands, minlength=count).min() < _FEWEST_A_BAND // 2 and count > 1:
            cuts, bands, count = cuts[:0], 0 * bands, 1  # tied scores would leave a band too small
        by_band = [np.sort(ratios[bands == band]) for band in range(count)]
        return cls(limits, slopes, intercept, cuts, by_band, np.sort(errors))

    def expected(self, clues: Values) -> Values:
        """Return (n,) expected absolute errors."""
        return np.exp(self.intercept + clues.clip(*self.limits) @ self.slopes)

    def multiples(self, scores: Values, coverage: float) -> Values:
        """Return (n,) half-widths of the intervals, in expected errors.

        Each is the ⌈coverage · (m + 1)⌉-th smallest of the m ratios in the item's band, or of all
        ratios where a band has too few for this coverage.
        """
        check_rate("coverage", coverage)
        pooled = np.sort(np.concatenate(self.ratios))
        if _rank(coverage, len(pooled)) > len(pooled):
            raise ValueError(
                f"{len(pooled):,} training rows reach a coverage of "
                f"{math.floor(1e4 * len(pooled) / (len(pooled) + 1)) / 1e4:g} at most, not "
                f"{coverage:g}. Ask for less, or fit on more rows."
            )
        enough = all(_rank(coverage, len(band)) <= len(band) for band in self.ratios)
        bands = self.ratios if enough else [pooled] * len(self.ratios)
        multiples = np.array([band[_rank(coverage, len(band)) - 1] for band in bands])
        return multiples[np.searchsorted(self.cuts, scores)]

    def flat(self, coverage: float) -> float:
        """Return the half-width of conformal intervals that are the same for every item."""
        return float(self.errors[_rank(coverage, len(self.errors)) - 1])


def _rank(coverage: float, size: int) -> int:
    return max(math.ceil(coverage * (size + 1) - 1e-9), 1)
