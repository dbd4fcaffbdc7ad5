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

    Each item's prediction leaves that item out, so it does not depend on the item's own side.

    Attributes:
        gamma: The kernel is the weighted mean over views of exp(−gamma (d / median d) ** power).
        power: 1 for a Laplace kernel, 2 for a Gaussian one.
        ridge: The penalty on the regression.
        landmarks: The number of Nyström landmarks.
        lone_weight: In `scores`, what an item's score alone still counts for if the sides separate.
        separation: The learned score's weight rises from 0 to 1 over this range of the gap, in
            standard deviations, that it opens between unlabelled items and the bank.
        anchor: In `screen`, the further weight of an item's rarity alone, beside all that is
            learned. It helps where scores alone are good, and familiar items drift a little.
    """

    gamma: float = 1.0
    power: float = 2.0
    ridge: float = 2.0
    landmarks: int = 768
    lone_weight: float = 0.15
    separation: tuple[float, float] = (0.1, 0.3)
    anchor: float = 0.0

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
        if (~known).sum() < 2:
            return lone
        lone, scores = standardized(lone, ~known), self.contrast(views, ~known, random_state, True)
        trust = float(np.interp(effect_size(scores, ~known), self.separation, (0, 1)))
        scores = standardized(smooth(scores) if smooth else scores, ~known)
        return trust * scores + (1 - trust * (1 - self.lone_weight)) * lone

    @torch.no_grad()
    def contrast(
        self,
        views: Views,
        sides: NDArray[np.bool_],
        random_state: int | None,
        balanced: bool = False,
    ) -> Scores:
        """Return (n,) predictions of the items' (n,) `sides`, each from the other items.

        With `balanced`, both sides weigh the same. A prediction then depends a little on the item's
        own side, so only items of one side can be compared.
        """
        rng = np.random.default_rng(random_state)
        order = rng.permutation(len(sides))
        halves = (order[~sides[order]], order[sides[order]])
        fitted = np.sort(np.concatenate([half[:_FITTED_ROWS] for half in halves]))
        features = _Nystrom(select(views, order[: self.landmarks]), self.gamma, self.power)
        scores = np.empty(len(sides))
        scores[fitted], coefficients, mean = _ridge(
            features(select(views, fitted)), sides[fitted], self.ridge, balanced
        )
        weights = torch.linalg.solve_triangular(features.root.T, coefficients[:, None], upper=True)
        others = np.setdiff1d(order, fitted)
        for start in range(0, len(others), _BLOCK):
            rows = others[start : start + _BLOCK]
            scores[rows] = (
                features.kernel(select(views, rows)) @ weights[:, 0] - mean @ coefficients
            )
        return scores


def standardized(scores: Scores, rows: NDArray[np.bool_] | slice = slice(None)) -> Scores:
    """Centre and scale by quantiles of `rows`, which one extreme item cannot move."""
    low, middle, high = np.quantile(scores[rows], (0.1, 0.5, 0.9))
    return (scores - middle) / ((high - low) / 2.56 or 1)


def effect_size(scores: Scores, side: NDArray[np.bool_]) -> float:
    """Return how much higher one side scores than the other, in standard deviations."""
    ours, theirs = scores[side], scores[~side]
    return float((ours.mean() - theirs.mean()) / np.sqrt((ours.var() + theirs.var()) / 2 + 1e-12))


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

    def kernel(self, views: Views) -> Tensor:
        return self._kernel(self._distances(views))

    def __call__(self, views: Views) -> Tensor:
        features = torch.empty(count(views), self.width)
        for start in range(0, len(features), _BLOCK):
            rows = slice(start, start + _BLOCK)
            kernel = self.kernel(select(views, rows))
            features[rows] = torch.linalg.solve_triangular(self.root, kernel.T, upper=False).T
        return features


def _ridge(
    features: Tensor, unlabelled: NDArray[np.bool_], ridge: float, balanced: bool
) -> tuple[Scores, Tensor, Tensor]:
    """Regress the sides on the features, in place.

    Returns each row's prediction from all the other rows, the coefficients and the features' mean.
    """
    share = unlabelled.mean()
    balancing = 2 * np.where(unlabelled, 1 - share, share)
    weights = torch.from_numpy(
        balancing if balanced else np.full(len(balancing), balancing.mean())
    ).float()
    targets = torch.from_numpy(unlabelled - (0.5 if balanced else share)).float()
    mean, scale = weights @ features / weights.sum(), weights.sqrt()
    features.sub_(mean).mul_(scale[:, None])
    root = torch.linalg.cholesky(features.T @ features + ridge * torch.eye(features.shape[1]))
    basis = torch.linalg.solve_triangular(root, features.T, upper=False)
    solution, leverage = basis @ (scale * targets), basis.norm(dim=0).square()
    left_out = (solution @ basis / scale - leverage * targets) / (1 - leverage)
    coefficients = torch.linalg.solve_triangular(root.T, solution[:, None], upper=True)
    return left_out.double().numpy(), coefficients[:, 0], mean
