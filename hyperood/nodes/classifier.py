"""A classifier of the known classes: logistic regression, then diffusion of its logits."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from hyperood.nodes.graph import NodeGraph
from hyperood.nodes.labels import Labels

_MAX_EXAMPLES = 16_384
# The inverse of the penalty on the weights, for points of length 1.
_SLACK = 10.0
# Diffusion blurs the logits, so they are scaled by the one of these that suits held-out nodes.
_SHARPNESS = np.geomspace(0.5, 4, 13).tolist()


@dataclass(frozen=True, eq=False)
class Classifier:
    """A linear map from d coordinates to the logits of C classes: (d, C) and (C,)."""

    weight: Tensor
    bias: Tensor

    @classmethod
    def fit(cls, points: Tensor, graph: NodeGraph, labels: Labels) -> "Classifier":
        """Learn from all labelled nodes, given the (N, d) points of `graph`."""
        taught, held = np.concatenate([labels.train, labels.validation]), labels.calibration
        model, sharpness = cls._regress(points, labels, taught), 1.0
        if len(held):
            logits = model.logits(points, graph)[held].cpu()
            truth = torch.from_numpy(labels.targets[held])
            sharpness = min(_SHARPNESS, key=lambda s: cross_entropy(s * logits, truth).item())
            if len(taught) < _MAX_EXAMPLES:
                model = cls._regress(points, labels, np.concatenate([taught, held]))
        return cls(sharpness * model.weight, sharpness * model.bias)

    def logits(self, points: Tensor, graph: NodeGraph) -> Tensor:
        """Return (N, C) logits for the (N, d) points of `graph`."""
        own = points @ self.weight.to(points.device) + self.bias.to(points.device)
        return graph.diffuse(own, restart=0.3)

    @classmethod
    def _regress(cls, points: Tensor, labels: Labels, nodes: NDArray[np.int64]) -> "Classifier":
        from sklearn.linear_model import LogisticRegression

        if len(labels.classes) == 1:
            return cls(torch.zeros(points.shape[1], 1), torch.zeros(1))
        nodes = nodes[:_MAX_EXAMPLES]
        x, y = points[nodes].cpu().double().numpy(), labels.targets[nodes]
        model = LogisticRegression(C=_SLACK, max_iter=1000).fit(x, y)
        weight, bias = model.coef_.T, model.intercept_
        if len(labels.classes) == 2:  # scikit-learn gives only the second logit less the first
            weight, bias = weight * [-0.5, 0.5], bias * [-0.5, 0.5]
        return cls(torch.from_numpy(weight).float(), torch.from_numpy(bias).float())
