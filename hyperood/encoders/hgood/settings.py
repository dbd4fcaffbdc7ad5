"""The hyperparameters that `HGOODEncoder` and `HGOODD` share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from hyperood.manifolds import Manifold

_LEAST_COUNTS = {"epochs": 0, "batch_size": 2, "width": 1, "layers": 1, "dimension": 2}
_POSITIVE = ("learning_rate", "clip", "temperature", "gate_temperature", "score_temperature")
_NOT_NEGATIVE = ("curvature", "alpha", "beta", "drop_penalty", "prototype_weight")


@dataclass(kw_only=True, eq=False, repr=False)
class HGOODSettings:
    """HGOOD-D's hyperparameters. Equation numbers are the paper's.

    Attributes:
        epochs: The most passes over the training graphs.
        max_steps: The most gradient steps, which bounds the time on any set: a large one gives a
            random sample. 0 leaves the network untrained, and None sets no bound.
        batch_size: The most graphs in a step. Large or dense graphs get smaller batches.
        learning_rate: Adam's rate at the first step.
        manifold: "poincare", "lorentz", "euclidean" or "sphere"; or such an object, which has its
            own curvature.
        curvature: c, for a curvature of -c. 0 is flat space.
        clip: r, the largest norm before the exponential map (Eq. 15).
        levels: The number of prototypes at each level, finest first.
        temperature: τ of the contrastive losses in training (Eq. 10 and 19).
        gate_temperature: τ of the edge gate (Eq. 6).
        score_temperature: τ of the two losses in `contrastive_score` (Eq. 23).
        alpha: How strongly the loss weights adapt (Eq. 22).
        beta: The weight of superfluous information (Eq. 9).
        drop_penalty: The weight of the share of edges that the gate drops.
        prototype_weight: The weight of the prototype term in Eq. 23; the instance term has 1.
        width: The width of each GIN layer.
        layers: The depth of each GIN.
        dimension: d, the dimension of the embeddings.
        subgraph: False leaves out the bottleneck extractor.
        prototypes: False leaves out the hierarchy and its loss.
        adaptive: False gives both losses a weight of 1, and adds them unstandardised in Eq. 23.
        device: Where the network runs.
        random_state: The seed.
    """

    epochs: int = 150
    max_steps: int | None = 400
    batch_size: int = 128
    learning_rate: float = 3e-3
    manifold: Manifold | str = "poincare"
    curvature: float = 0.01
    clip: float = 2.3
    levels: Sequence[int] = (10, 5)
    temperature: float = 0.5
    gate_temperature: float = 1.0
    score_temperature: float = 2.0
    alpha: float = 1.0
    beta: float = 0.01
    drop_penalty: float = 0.01
    prototype_weight: float = 0.25
    width: int = 16
    layers: int = 5
    dimension: int = 128
    subgraph: bool = True
    prototypes: bool = True
    adaptive: bool = True
    device: str = "cpu"
    random_state: int | None = 0

    def _check_settings(self) -> None:
        counts = _LEAST_COUNTS | ({} if self.max_steps is None else {"max_steps": 0})
        for name, least in counts.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise ValueError(f"{name} must be an integer of {least} or more, not {value!r}.")
        for name in _POSITIVE + _NOT_NEGATIVE:
            value, positive = getattr(self, name), name in _POSITIVE
            number = float(value) if isinstance(value, Real) else math.nan
            if not 0 <= number < math.inf or (positive and not number):
                bound = "above 0" if positive else "of 0 or more"
                raise ValueError(f"{name} must be a number {bound}, not {value!r}.")
        levels = list(self.levels) if isinstance(self.levels, Sequence) else []
        whole = all(isinstance(size, Integral) and size > 0 for size in levels)
        if not (levels and whole and levels == sorted(levels, reverse=True)):
            raise ValueError(
                f"levels must be counts from fine to coarse, as (10, 5), not {self.levels!r}."
            )
