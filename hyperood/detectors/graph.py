"""The default detector of graphs and molecules."""

from collections.abc import Sequence
from typing import Any, Self

from hyperood.detectors.graph_base import BaseGraphDetector
from hyperood.encoders import GraphEncoder, catalog
from hyperood.manifolds import Manifold
from hyperood.scoring.plan import Share

FAST_ENCODERS = ("counts", "moments")
MAX_BANK = 1_000_000
_SHARED_SETTINGS = ("levels", "manifold", "device", "random_state")


class GraphDetector(BaseGraphDetector):
    """Finds the graphs or molecules that are unlike the training ones, by fusing encoders.

    Args:
        encoders: Each is "counts", "moments", "hgood-d" or a `GraphEncoder`, which is copied.
        n_neighbors: How many training neighbours count.
        levels: The number of prototypes at each level, where there are no class labels.
        manifold: Where the counts and the network's points lie, as an object or a name. An encoder
            that is given as an instance keeps its own.
        calibration: "auto" calibrates on every graph, in ten folds; with a trained network, on a
            tenth. A share, such as 0.1, is held out instead, and 0 gives no p-values.
        standardize: Reduce each molecule to its neutral parent, without stereochemistry.
        merge_tautomers: When standardising, also treat a compound's tautomers as one.
        max_bank: More training graphs than this are reduced to a sample to compare with.
        device: Where networks run and dense distances are computed.
        random_state: The seed.

    Example:
        >>> chains = ["C" * length + end for length in range(2, 40) for end in "CNO"]
        >>> detector = GraphDetector().fit(chains)
        >>> detector.predict(["CCCCCCCCO", "c1ccccc1Br"])
        array([0, 1])
    """

    def __init__(
        self,
        encoders: Sequence[str | GraphEncoder] = FAST_ENCODERS,
        *,
        n_neighbors: int = 2,
        levels: Sequence[int] = (10, 5),
        manifold: Manifold | str = "poincare",
        calibration: Share = "auto",
        standardize: bool = True,
        merge_tautomers: bool = True,
        max_bank: int = MAX_BANK,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.encoders = encoders
        self.n_neighbors = n_neighbors
        self.levels = levels
        self.manifold = manifold
        self.calibration = calibration
        self.standardize = standardize
        self.merge_tautomers = merge_tautomers
        self.max_bank = max_bank
        self.device = device
        self.random_state = random_state

    def _items(self) -> list[str | GraphEncoder]:
        items = self.encoders
        return list(items) if isinstance(items, list | tuple) else [items]  # type: ignore[list-item]

    def _new_encoders(self) -> list[GraphEncoder]:
        if not self._items():
            raise ValueError(f"Give at least one encoder, such as {', '.join(catalog.BUILT_IN)}.")
        settings = {name: getattr(self, name) for name in _SHARED_SETTINGS}
        return [catalog.build(item, **settings) for item in self._items()]

    def _export_params(self, params: dict[str, Any]) -> dict[str, Any]:
        names = [item if isinstance(item, str) else None for item in self._items()]
        return params | {"encoders": names}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], own: dict[str, Any]) -> Self:
        detector = cls(**params).set_state(state, own)
        items = zip(params["encoders"], detector.encoders_.values(), strict=False)
        return detector.set_params(encoders=tuple(name or fitted for name, fitted in items))
