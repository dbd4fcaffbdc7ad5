"""From the GINs' hidden states to the views that a detector measures distances in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from hyperood.data.colors import scramble
from hyperood.data.graphs import Graphs
from hyperood.encoders.tally import Coloring, Tally, copies
from hyperood.jit import kernel
from hyperood.manifolds import Euclidean, Manifold
from hyperood.scoring.views import View, Views, concat
from hyperood.scoring.whitening import Whitener

_BITS = 24
# A pattern fades out within this many deviations of a plane, so that rounding cannot flip it.
_FADE = 0.01
_WEIGHTS = {"patterns": 1.5, "hidden": 0.5}


class States(NamedTuple):
    """Some graphs, and their nodes' (N, layers * width) states in each GIN, first layer first."""

    graphs: Graphs
    features: Tensor
    structure: Tensor


@dataclass(frozen=True)
class Planes:
    """Random hyperplanes through whitened node states. A node's sides of them are its pattern.

    There are four sets, which see ever more layers, so a node has patterns from coarse to fine.
    """

    normals: Tensor
    offsets: Tensor

    @classmethod
    def fit(cls, sample: States, width: int, generator: torch.Generator) -> "Planes":
        """Place the planes among the states of a sample of training nodes."""
        states = torch.cat(sample[1:], 1).cpu()
        layer = torch.arange(sample.features.shape[1]) // width
        depths = ((1, 0), (2, 0), (3, 1), (len(layer), len(layer)))
        normals = torch.zeros(states.shape[1], len(depths), _BITS, dtype=states.dtype)
        for number, (of_features, of_structure) in enumerate(depths):
            seen = torch.cat([layer < of_features, layer < of_structure])
            matrix = Whitener.fit(states[:, seen], ridge=0.3).matrix.float()
            directions = torch.randn(len(matrix), _BITS, generator=generator, dtype=states.dtype)
            normals[seen, number] = matrix @ directions / len(matrix) ** 0.5
        normals = normals.flatten(1)
        spread, mean = torch.std_mean(states @ normals, 0, correction=0)
        spread = spread.clamp(min=0.1)
        # Off centre, so that nodes which are all alike do not lie on every plane.
        shift = 0.2 * torch.randn(len(mean), generator=generator, dtype=states.dtype)
        return cls(normals / spread, shift - mean / spread)

    def __call__(self, states: States) -> Coloring:
        """Return each node's patterns."""
        for_features, for_structure = self.normals.to(states.features.device).chunk(2)
        sides = (states.features @ for_features).addmm_(states.structure, for_structure).cpu()
        return Coloring(states.graphs.node_ptr, *_patterns(sides.add_(self.offsets).numpy()))


@kernel(nogil=True)
def _patterns(sides: NDArray[np.float32]) -> tuple[NDArray, NDArray]:
    shape = len(sides), sides.shape[1] // _BITS
    colors, strengths = np.empty(shape, np.uint64), np.empty(shape, np.float32)
    for node in range(shape[0]):
        for number in range(shape[1]):
            code, margin = number, _FADE
            for side in sides[node, number * _BITS : (number + 1) * _BITS]:
                code, margin = 2 * code + (side > 0), min(margin, abs(side))
            colors[node, number] = scramble(np.uint64(code))
            strengths[node, number] = margin / _FADE
    return colors, strengths


@dataclass(frozen=True)
class HiddenViews:
    """Two views of a graph.

    "patterns" counts the patterns of its nodes, as the counts encoder counts neighbourhoods.
    "hidden" sums the early layers' states, divides by the root of the size, and whitens.
    """

    planes: Planes
    tally: Tally
    whitener: Whitener
    width: int

    @classmethod
    def fit(cls, sample: States, parts: Iterable[States], width: int, seed: int) -> "HiddenViews":
        """Learn from a sample of the training graphs, and then from all of them."""
        planes, pooled = Planes.fit(sample, width, torch.Generator().manual_seed(seed)), []

        def counts() -> Iterator[csr_array]:
            for states in parts:
                pooled.append(_pooled(states, width))
                yield copies(planes(states))

        tally = Tally.fit(counts())
        return cls(planes, tally, Whitener.fit(torch.cat(pooled), floor=0.05), width)

    def __call__(self, parts: Iterable[States], manifold: Manifold) -> Views:
        """Return the views, with the patterns on `manifold`."""
        return concat([self._views(states, manifold) for states in parts])

    def _views(self, states: States, manifold: Manifold) -> Views:
        hidden = self.whitener(_pooled(states, self.width))
        patterns = self.tally(copies(self.planes(states)))
        return {
            "patterns": View(patterns, manifold, _WEIGHTS["patterns"]),
            "hidden": View(hidden, Euclidean(), _WEIGHTS["hidden"]),
        }

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        parts = {"planes": vars(self.planes), "whitener": vars(self.whitener)}
        return parts | {"tally": self.tally.get_state(), "width": self.width}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "HiddenViews":
        """Restore what `get_state` returned."""
        planes, whitener = Planes(**state["planes"]), Whitener(**state["whitener"])
        return cls(planes, Tally(**state["tally"]), whitener, state["width"])


def _pooled(states: States, width: int) -> Tensor:
    early = torch.cat([states.features[:, : 2 * width], states.structure[:, :width]], 1)
    sums, sizes = states.graphs.pool(early.cpu().numpy()), states.graphs.sizes[:, None]
    return torch.from_numpy(np.hstack([sums / np.sqrt(sizes), np.log(sizes)]))
