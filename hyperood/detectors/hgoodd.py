"""HGOOD-D as a detector."""

from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hyperood.detectors.base import OnError
from hyperood.detectors.graph_base import BaseGraphDetector
from hyperood.detectors.modes import usual_modes
from hyperood.encoders import GraphEncoder, HGOODEncoder
from hyperood.encoders.hgood.settings import HGOODSettings
from hyperood.scoring.plan import MAX_BANK, Share


@dataclass(kw_only=True, eq=False, repr=False)
class HGOODD(HGOODSettings, BaseGraphDetector):
    """The hyperbolic hierarchical detector of the HGOOD-D paper.

    `decision_function` judges each graph alone, from the network's hidden states.
    `contrastive_score` is the paper's score, which looks at a whole pool. The keyword arguments
    are those of `HGOODSettings`, and these five of `GraphDetector`.

    Attributes:
        n_neighbors: How many training neighbours count.
        calibration: The share of distinct graphs that is held out for p-values; 0 gives none.
            "auto" is a tenth, but up to a quarter of a small set.
        standardize: Reduce each molecule to its neutral parent, without stereochemistry.
        merge_tautomers: When standardising, also treat a compound's tautomers as one.
        max_bank: More training graphs than this are reduced to a sample.

    Example:
        >>> chains = ["C" * length + end for length in range(2, 40) for end in "CNO"]
        >>> detector = HGOODD(max_steps=10).fit(chains)
        >>> detector.predict(["CCCCCCCCO", "c1ccccc1Br"])
        array([0, 1])
    """

    n_neighbors: int = 2
    calibration: Share = "auto"
    standardize: bool = True
    merge_tautomers: bool = True
    max_bank: int = MAX_BANK

    @usual_modes()
    def contrastive_score(self, pool: Any, *, on_error: OnError = "raise") -> NDArray[np.float64]:
        """Return (n,) scores by Eq. 23, with the pool's other graphs as each one's negatives.

        Higher is more unfamiliar. A score depends on the rest of the pool, so it ranks that pool
        only and has no p-value; `screen` gives both. Unreadable graphs, if kept, get NaN.

        Args:
            pool: n graphs or molecules, at least two.
            on_error: "keep" gives an unreadable item NaN, where "raise" stops.
        """
        graphs = self._pack(pool, on_error)
        readable = graphs.errors == ""
        if readable.sum() < 2:
            raise ValueError(
                "contrastive_score needs a pool of two readable graphs or more; "
                "decision_function scores a graph alone."
            )
        scores, encoder = np.full(len(graphs), np.nan), self.encoders_["hgood-d"]
        scores[readable] = cast(HGOODEncoder, encoder).contrastive_score(graphs[readable])
        return scores

    def _new_encoders(self) -> list[GraphEncoder]:
        names = (field.name for field in fields(HGOODSettings))
        return [HGOODEncoder(**{name: getattr(self, name) for name in names})]
