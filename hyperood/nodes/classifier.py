"""A classifier of the known classes: linear maps of the nodes' points, each spread over edges."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from hyperood.nodes.features import FeatureMap
from hyperood.nodes.graph import NodeGraph
from hyperood.nodes.reach import Reach


@dataclass(frozen=True, eq=False)
class Classifier:
    """Logits of C classes: the sum over some reaches of `diffuse(points @ weight)`, plus a bias.

    Attributes:
        weights: For each reach, a (d, C) matrix.
        bias: (C,).
        reads: None if the points are the nodes' own `offsets`, or else the reach of the
            `directions` that stand in for them.
    """

    weights: dict[Reach, Tensor]
    bias: Tensor
    reads: Reach | None = None

    def points(self, features: FeatureMap, graph: NodeGraph) -> Tensor:
        """Return the (N, d) points that this classifier reads."""
        return features.directions(graph, self.reads) if self.reads else features.offsets(graph)

    def support(self, points: Tensor, graph: NodeGraph) -> Tensor:
        """Return (N, C) logits without the bias. A node that is like no class has no high one."""
        total = points.new_zeros(len(points), len(self.bias))
        for reach, weight in self.weights.items():
            total += graph.diffuse(points @ weight.to(points.device), *reach)
        return total

    def logits(self, points: Tensor, graph: NodeGraph) -> Tensor:
        """Return (N, C) logits for the (N, d) points of `graph`."""
        return self.support(points, graph) + self.bias.to(points.device)

    def get_state(self) -> dict[str, Any]:
        """Return the classifier as JSON values and arrays."""
        terms = [(tuple(reach), weight) for reach, weight in self.weights.items()]
        return {"terms": terms, "bias": self.bias, "reads": self.reads and tuple(self.reads)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Classifier":
        """Rebuild the classifier that gave `state`."""
        weights = {Reach(*reach): weight for reach, weight in state["terms"]}
        return cls(weights, state["bias"], state["reads"] and Reach(*state["reads"]))
