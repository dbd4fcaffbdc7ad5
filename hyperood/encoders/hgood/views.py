"""From pooled hidden states to the views that a detector measures distances in."""

from typing import Any

import torch
from torch import Tensor

from hyperood.manifolds import Euclidean
from hyperood.scoring.views import View, Views
from hyperood.scoring.whitening import Whitener

NAMES = ("features", "structure")


class HiddenViews:
    """Each GIN's hidden states, summed over a graph, divided by the root of its size, whitened."""

    def __init__(self, whiteners: list[Whitener]) -> None:
        self.whiteners = whiteners

    @classmethod
    def fit(cls, sums: Tensor, sizes: Tensor) -> "HiddenViews":
        """Learn from the training graphs' (2, G, layers * width) sums and (G,) node counts."""
        return cls([Whitener.fit(x) for x in _scaled(sums, sizes)])

    def __call__(self, sums: Tensor, sizes: Tensor) -> Views:
        """Return a view for each GIN."""
        parts = zip(NAMES, self.whiteners, _scaled(sums, sizes), strict=True)
        return {name: View(whiten(x), Euclidean()) for name, whiten, x in parts}

    def get_state(self) -> list[dict[str, Any]]:
        """Return what `fit` learned."""
        return [vars(whitener) for whitener in self.whiteners]

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> "HiddenViews":
        """Restore what `get_state` returned."""
        return cls([Whitener(**fields) for fields in state])


def _scaled(sums: Tensor, sizes: Tensor) -> Tensor:
    sizes = sizes.clamp(min=1).float()[:, None]
    return torch.cat([sums / sizes.sqrt(), sizes.log().expand(len(sums), -1, 1)], 2)
