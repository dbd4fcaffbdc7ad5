"""Which nodes are to blame: how far each one's hidden state is from those seen in training."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from hyperood.manifolds import Euclidean, nearest
from hyperood.scoring.whitening import Whitener

_BANK = 4096


@dataclass(frozen=True)
class NodeNovelty:
    """A sample of training nodes' whitened states."""

    whitener: Whitener
    bank: Tensor

    @classmethod
    def fit(cls, states: Tensor) -> "NodeNovelty":
        """Learn from the (N, d) node states of some training graphs."""
        whitener, distinct = Whitener.fit(states, ridge=0.01), states.unique(dim=0)
        return cls(whitener, whitener(distinct[:: 1 + len(distinct) // _BANK]))

    def __call__(self, states: Tensor) -> Tensor:
        """Return (N,) log(1 + distance to the nearest training node): the tail is long."""
        return nearest(self.whitener(states), self.bank, Euclidean())[0][:, 0].log1p()

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {"whitener": vars(self.whitener), "bank": self.bank}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "NodeNovelty":
        """Restore what `get_state` returned."""
        return cls(Whitener(**state["whitener"]), state["bank"])
