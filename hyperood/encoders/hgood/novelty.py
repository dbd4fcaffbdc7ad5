"""Which nodes are to blame: how far each one's hidden state is from those seen in training."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hyperood.manifolds import Euclidean, nearest
from hyperood.scoring.whitening import Whitener

# Deeper layers would spread the blame over a node's whole surroundings.
_LAYERS = 2
_BANK = 4096


@dataclass(frozen=True)
class NodeNovelty:
    """A sample of training nodes' whitened states. States are (2, N, layers, width) throughout."""

    whitener: Whitener
    bank: Tensor

    @classmethod
    def fit(cls, states: Tensor) -> "NodeNovelty":
        """Learn from the nodes of some training graphs."""
        x = _shallow(states)
        whitener, distinct = Whitener.fit(x), x.unique(dim=0)
        return cls(whitener, whitener(distinct[:: 1 + len(distinct) // _BANK]))

    def __call__(self, states: Tensor) -> Tensor:
        """Return (N,) log(1 + distance to the nearest training node): the tail is long."""
        return nearest(self.whitener(_shallow(states)), self.bank, Euclidean())[0][:, 0].log1p()

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {"whitener": vars(self.whitener), "bank": self.bank}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "NodeNovelty":
        """Restore what `get_state` returned."""
        return cls(Whitener(**state["whitener"]), state["bank"])


def _shallow(states: Tensor) -> Tensor:
    return torch.cat(states[:, :, :_LAYERS].flatten(2).unbind(), 1)
