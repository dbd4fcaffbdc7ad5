"""The numbers behind the page's histogram. The page draws it itself, to follow its theme."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperood.report.findings import Findings
from hyperood.report.plots import bin_shares, score_bins, score_threshold


@dataclass(frozen=True, eq=False)
class Histogram:
    """The input's scores in b bins, each as a share of its own set.

    Attributes:
        edges: (b + 1,) The bins.
        passed: (b,) Items that are not flagged.
        flagged: (b,) Items that are.
        reference: (b,) The calibration items; empty unless they have the scores' own scale.
        threshold: Flags begin above this score; None where there is no such line.
        overflows: Whether the last bin holds scores beyond it.
    """

    edges: NDArray[np.float64]
    passed: NDArray[np.float64]
    flagged: NDArray[np.float64]
    reference: NDArray[np.float64]
    threshold: float | None
    overflows: bool

    @classmethod
    def of(cls, findings: Findings) -> "Histogram":
        """Bin the scores."""
        detector, readable = findings.detector, findings.readable
        scores, flags = findings.table["score"][readable], findings.flagged[readable]
        known, threshold = np.zeros(0), None
        if findings.rule == "score":
            known = detector.scorer_.calibration_scores_
            if findings.summary.flagged is not None:
                threshold = score_threshold(detector, findings.rate)
        elif flags.any():
            # A known item has no flag, however much it resembles the pool.
            passed = scores[~flags & (findings.table["known"][readable] == 0)]
            threshold = float(passed.max()) if len(passed) else None
        edges = score_bins([scores, known], threshold)
        passed, flagged = (
            bin_shares(scores[rows], edges) * rows.mean() for rows in (~flags, flags)
        )
        reference = bin_shares(known, edges) if len(known) else known
        return cls(edges, passed, flagged, reference, threshold, scores.max() > edges[-1])

    @property
    def tallest(self) -> float:
        """The largest share in a bin."""
        return float(np.append(self.passed + self.flagged, self.reference).max())

    @property
    def ticks(self) -> tuple[list[float], list[float]]:
        """Round numbers along the scores, and along the shares."""
        return _round_steps(self.edges[0], self.edges[-1]), _round_steps(0, self.tallest)


def _round_steps(low: float, high: float) -> list[float]:
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 6))
    step = steps[(high - low) / steps <= 6.001][0]
    return (step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0).tolist()
