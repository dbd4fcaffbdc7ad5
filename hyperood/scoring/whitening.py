"""Whitening: a linear map under which no direction of the training data dominates."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Whitener:
    """The map x -> (x - mean) @ matrix. Save it with `vars`, and rebuild it from those fields."""

    mean: Tensor
    matrix: Tensor

    @classmethod
    def fit(cls, x: Tensor, ridge: float = 0.1, floor: float = 0.01) -> "Whitener":
        """Standardise the columns of x (n, d), then whiten their correlations.

        Args:
            x: The training vectors.
            ridge: Added to each eigenvalue of the correlations; larger values whiten less.
            floor: Added to each column's spread, as a share of the mean spread. A column that is
                constant in training then counts heavily when it moves, but not infinitely.
        """
        x = x.detach().cpu().double()
        mean, spread = x.mean(0), x.std(0, correction=0)
        varies = spread > 1e-5 * x.abs().mean(0)  # by more than rounding
        typical = spread[varies].mean().nan_to_num(1.0)
        spread = spread + floor * typical
        standard = (x - mean) / spread
        values, vectors = torch.linalg.eigh(standard.T @ standard / len(x))
        return cls(mean, vectors / (values.clamp(min=0) + ridge).sqrt() / spread[:, None])

    def __call__(self, x: Tensor) -> Tensor:
        """Return (n, d) float32. The product is in float64, so the batch cannot change it."""
        return ((x.double() - self.mean.to(x.device)) @ self.matrix.to(x.device)).float()
