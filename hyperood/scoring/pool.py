"""Learn what sets a pool apart from the training set, as AdaDetect does (Marandon et al. 2024)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.scoring.views import Views, count, select

Scores = NDArray[np.float64]
Smoother = Callable[[Scores], Scores]

# The most rows of each side that the regression is fitted on; the others are only predicted.
_FITTED_ROWS = 16_000
_BLOCK = 1024
# Keeps the landmarks' kernel positive definite, which no manifold promises.
_JITTER = 0.01


@dataclass(frozen=True)
class PoolLearner:
    """Kernel ridge regression that tells unlabelled items from the bank, in linear time.

    The unlabelled items are calibration and pool together. Nothing here can tell the two apart,
    which is what keeps conformal p-values on the result valid.

    Attributes:
        gamma: The kernel is the weighted mean over views of exp(−gamma (d / median d) ** power).
        power: 1 for a Laplace kernel, 2 for a Gaussian one.
        ridge: The penalty on the regression.
        landmarks: The number of Nyström landmarks.
        lone_weight: What the score of each item alone still counts for in a pool that separates.
        separation: The learned score's weight rises from 0 to 1 over this range of the gap, in
            standard deviations, that it opens between unlabelled items and the bank.
    """

    gamma: float = 1.0
    power: float = 1.0
    ridge: float = 2.0
    landmarks: int = 1536
    lone_weight: float = 0.15
    separation: tuple[float, float] = (0.0, 0.3)

    @torch.no_grad()
    def scores(
        self,
        views: Views,
        known: NDArray[np.bool_],
        lone: Scores,
        random_state: int | None,
        smooth: Smoother | None = None,
    ) -> Scores:
        """Return (n,) scores. Only those of unlabelled items can be compared with each other.

        Args:
            views: The n items.
            known: (n,) Which of them are the bank.
            lone: (n,) Each item's score alone; the bank's are not read.
            random_state: The seed that picks landmarks.
            smooth: Applied to the learned scores before they are blended with `lone`.
        """
        rng = np.random.default_rng(random_state)
        sides = [rng.permutation(np.flatnonzero(side))[:_FITTED_ROWS] for side in (known, ~known)]
        if len(sides[1]) < 2:
            return lone
        lone = _standard(lone, ~known)
        fitted = rng.permutation(np.concatenate(sides))
        unlabelled = ~known[fitted]
        features = _Nystrom(select(views, fitted[: self.landmarks]), self.gamma, self.power)
        learned, coefficients, mean = _ridge(
            features(select(views, fitted)), unlabelled, self.ridge
        )
        ours, theirs = learned[~unlabelled], learned[unlabelled]
        effect = (theirs.mean() - ours.mean()) / np.sqrt((theirs.var() + ours.var()) / 2 + 1e-12)
        trust = float(np.interp(effect, self.separation, (0, 1)))
        if not trust:
            return lone

        scores = np.empty(len(known))
        scores[fitted] = learned
        others = np.setdiff1d(np.arange(len(known)), fitted)
        for start in range(0, len(others), _BLOCK):
            rows = others[start : start + _BLOCK]
            scores[rows] = (features(select(views, rows)) - mean) @ coefficients
        scores = _standard(smooth(scores) if smooth else scores, ~known)
        return trust * scores + (1 - trust * (1 - self.lone_weight)) * lone


def _standard(scores: Scores, rows: NDArray[np.bool_]) -> Scores:
    """Centre and scale by quantiles of `rows`, which one extreme item cannot move."""
    low, middle, high = np.quantile(scores[rows], (0.1, 0.5, 0.9))
    return (scores - middle) / ((high - low) / 2.56 or 1)


class _Nystrom:
    """Features whose inner products approximate the kernel, from distances to landmarks."""

    def __init__(self, landmarks: Views, gamma: float, power: float) -> None:
        self.gamma, self.power, self.width = gamma, power, count(landmarks)
        self.measures = {name: view.distances_to() for name, view in landmarks.items()}
        total = sum(view.weight for view in landmarks.values())
        self.shares = {name: view.weight / total for name, view in landmarks.items()}
        distances = self._distances(landmarks)
        samples = {name: apart[:64].flatten() for name, apart in distances.items()}
        self.medians = {name: d[d > 0].median().nan_to_num(1.0) for name, d in samples.items()}
        kernel, jitter = self._kernel(distances), _JITTER
        while (root := torch.linalg.cholesky_ex(kernel + jitter * torch.eye(self.width))).info:
            jitter *= 4
        self.root = root.L

    def _distances(self, views: Views) -> dict[str, Tensor]:
        return {name: to(views[name].points).float().cpu() for name, to in self.measures.items()}

    def _kernel(self, distances: dict[str, Tensor]) -> Tensor:
        terms = [
            (apart / self.medians[name]).pow_(self.power).mul_(-self.gamma).exp_()
            * self.shares[name]
            for name, apart in distances.items()
        ]
        return sum(terms[1:], terms[0])

    def __call__(self, views: Views) -> Tensor:
        features = torch.empty(count(views), self.width)
        for start in range(0, len(features), _BLOCK):
            rows = slice(start, start + _BLOCK)
            kernel = self._kernel(self._distances(select(views, rows)))
            features[rows] = torch.linalg.solve_triangular(self.root, kernel.T, upper=False).T
        return features


def _ridge(
    features: Tensor, unlabelled: NDArray[np.bool_], ridge: float
) -> tuple[Scores, Tensor, Tensor]:
    """Regress ±½ on the features, in place, with both sides weighing the same.

    Returns each row's prediction from all the other rows, the coefficients and the features' mean.
    """
    share = unlabelled.mean()
    weights = torch.from_numpy(2 * np.where(unlabelled, 1 - share, share)).float()
    targets = torch.from_numpy(unlabelled - 0.5).float()
    mean, scale = weights @ features / weights.sum(), weights.sqrt()
    features.sub_(mean).mul_(scale[:, None])
    root = torch.linalg.cholesky(features.T @ features + ridge * torch.eye(features.shape[1]))
    basis = torch.linalg.solve_triangular(root, features.T, upper=False)
    solution, leverage = basis @ (scale * targets), basis.norm(dim=0).square()
    left_out = (solution @ basis / scale - leverage * targets) / (1 - leverage)
    coefficients = torch.linalg.solve_triangular(root.T, solution[:, None], upper=True)
    return left_out.double().numpy(), coefficients[:, 0], mean
