"""Ridge regressions that each read the edges in one way, and their mix by cross-validation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.nodes.classifier import Classifier
from hyperood.nodes.graph import NodeGraph
from hyperood.nodes.reach import Reach

MAX_EXAMPLES = 16_384
_FOLDS = 5
# Enough held-out nodes to weigh the experts on. Further folds are not fitted.
_TRIALS = 1024
# Each expert is fitted with both, on points whose mean squared length is 1.
_PENALTIES = (1.0, 4.0)
# The inverse of the logistic regression's penalty.
_SLACK = 10.0
_BLOCK = 128


class Expert(NamedTuple):
    """A regression of the classes on the points in `learns`, applied to those in `reads`."""

    learns: Reach
    reads: Reach


@dataclass(frozen=True, eq=False)
class Mix:
    """How much each expert counts.

    Attributes:
        weights: For each expert, one weight of at least 0 for each penalty.
        bias: (C,) added to the logits.
        support: (trials, C) the held-out nodes' logits, without the bias.
        loss: The cross-entropy of the held-out nodes, in nats, summed.
    """

    weights: dict[Expert, NDArray[np.float64]]
    bias: NDArray[np.float64]
    support: NDArray[np.float64]
    loss: float


class Panel:
    """Tries experts on labelled nodes that they have not learned from. Each is fitted once.

    Args:
        points: (N, d) each node's own point.
        graph: The N nodes.
        nodes: (n,) The labelled nodes, in random order.
        targets: (n,) Their class numbers. Every class is among the first `n_train`.
        n_train: Only the first so many of `nodes` take part in the trials.
    """

    def __init__(
        self,
        points: Tensor,
        graph: NodeGraph,
        nodes: NDArray[np.int64],
        targets: NDArray[np.int64],
        n_train: int,
    ) -> None:
        self.points, self.graph = points, graph
        self.nodes, self.n_train = nodes[:MAX_EXAMPLES], min(n_train, MAX_EXAMPLES)
        self.classes = torch.nn.functional.one_hot(torch.from_numpy(targets[:MAX_EXAMPLES])).float()
        # Each class is dealt out evenly: a fold that took more of one would seem to predict less.
        folds = np.argsort(targets[: self.n_train], kind="stable").argsort() % _FOLDS
        count = min(-(-_TRIALS * _FOLDS // self.n_train), _FOLDS, self.n_train)
        self.folds = [np.flatnonzero(folds == fold) for fold in range(count)]
        self.truth = targets[np.concatenate(self.folds)]
        self._ridges: dict[Reach, _Ridge] = {}
        self._fold_weights: dict[Reach, list[Tensor]] = {}
        self._outputs: dict[Expert, NDArray[np.float32]] = {}

    def mix(self, experts: Sequence[Expert]) -> Mix:
        """Weigh the experts to suit the held-out nodes. No experts give the classes' shares."""
        shape = len(experts) * len(_PENALTIES), len(self.truth), self.classes.shape[1]
        outputs = np.array([self._held_out(expert) for expert in experts], "f").reshape(shape)
        units = outputs.std((1, 2), np.float64)
        units[units < 1e-6] = np.inf
        weights, bias, loss = _stack(outputs / units[:, None, None], self.truth)
        shares = dict(zip(experts, (weights / units).reshape(-1, len(_PENALTIES)), strict=True))
        return Mix(shares, bias, np.tensordot(weights / units, outputs, 1), loss)

    def classifier(self, mix: Mix, everything: bool = False) -> Classifier:
        """Fit the experts of `mix` on the training nodes, or on all labelled ones."""
        used = {expert: shares for expert, shares in mix.weights.items() if shares.any()}
        fitted = {
            reach: self._ridge(reach).fit(len(self.nodes) if everything else self.n_train)
            for reach in {expert.learns for expert in used}
        }
        weights = {
            expert.reads: torch.from_numpy(shares).float() @ fitted[expert.learns]
            for expert, shares in used.items()
        }
        return Classifier(weights, torch.from_numpy(mix.bias).float())

    def logistic_classifier(self, mix: Mix) -> Classifier:
        """Fit one logistic regression on all labelled nodes, within the reaches that `mix` uses.

        In few dimensions it beats ridge regression, for which a class between others is hidden.
        """
        from sklearn.linear_model import LogisticRegression

        shares: Counter[Reach] = Counter()
        for expert, weights in mix.weights.items():
            shares[expert.learns] += weights.sum()
        scales = {
            reach: float(share / shares.total() / self._ridge(reach).unit) ** 0.5
            for reach, share in shares.items()
            if share
        }
        if not scales or self.classes.shape[1] == 1:
            return self.classifier(mix)
        rows = torch.cat([scale * self._ridge(reach).rows for reach, scale in scales.items()], 1)
        model = LogisticRegression(C=_SLACK, max_iter=1000)
        model.fit(rows.numpy(), self.classes.argmax(1).numpy())
        weight, bias = model.coef_.T, model.intercept_
        if len(bias) == 1:  # scikit-learn gives only the second logit less the first
            weight, bias = weight * [-0.5, 0.5], bias * [-0.5, 0.5]
        parts = torch.from_numpy(weight).float().split(self.points.shape[1])
        terms = {r: scale * part for (r, scale), part in zip(scales.items(), parts, strict=True)}
        return Classifier(terms, torch.from_numpy(bias).float())

    def _ridge(self, reach: Reach) -> "_Ridge":
        if reach not in self._ridges:
            blocks = self.points.split(_BLOCK, 1)
            rows = [self.graph.diffuse(b.contiguous(), *reach)[self.nodes] for b in blocks]
            self._ridges[reach] = _Ridge(torch.cat(rows, 1).cpu(), self.classes, self.n_train)
        return self._ridges[reach]

    def _held_out(self, expert: Expert) -> NDArray[np.float32]:
        """Return (penalties, trials, C): each node's outputs when its fold is left out."""
        if expert not in self._outputs:
            ridge = self._ridge(expert.learns)
            if expert.learns not in self._fold_weights:
                self._fold_weights[expert.learns] = [
                    ridge.fit(self.n_train, fold).flatten(1) for fold in self.folds
                ]
            parts = torch.cat(list(self._fold_outputs(expert, ridge)))
            self._outputs[expert] = parts.unflatten(1, (len(_PENALTIES), -1)).swapaxes(0, 1).numpy()
        return self._outputs[expert]

    def _fold_outputs(self, expert: Expert, ridge: "_Ridge") -> Iterator[Tensor]:
        weights = self._fold_weights[expert.learns]
        if expert.reads == expert.learns:
            yield from (ridge.rows[f] @ w for f, w in zip(self.folds, weights, strict=True))
            return
        # Several folds share one pass over the graph, unless there are many classes.
        width = weights[0].shape[1]
        step = max(1, _BLOCK // width)
        for start in range(0, len(weights), step):
            joined = torch.cat(weights[start : start + step], 1).to(self.points.device)
            outputs = self.graph.diffuse(self.points @ joined, *expert.reads).split(width, 1)
            for fold, output in zip(self.folds[start:], outputs, strict=False):
                yield output[self.nodes[fold]].cpu()


class _Ridge:
    """Ridge regression without an intercept, through the smaller of the two Gram matrices."""

    def __init__(self, rows: Tensor, targets: Tensor, n_train: int) -> None:
        self.rows, self.targets, self.n_train = rows, targets, n_train
        self.unit = rows[:n_train].square().sum(1).mean().item() or 1.0
        self.wide = n_train < rows.shape[1]
        self.gram = (
            rows[:n_train] @ rows[:n_train].T if self.wide else rows[:n_train].T @ rows[:n_train]
        )

    def fit(self, count: int, without: NDArray[np.int64] | None = None) -> Tensor:
        """Return (d, penalties, C) weights, from the first `count` rows but those in `without`."""
        without = np.zeros(0, np.int64) if without is None else without
        kept = np.delete(np.arange(count), without)
        rows, targets = self.rows[kept], self.targets[kept]
        if self.wide:
            gram = self.gram[kept][:, kept] if count == self.n_train else rows @ rows.T
            return (rows.T @ self._solve(gram, targets).flatten(1)).unflatten(
                1, (len(_PENALTIES), -1)
            )
        added, removed = self.rows[self.n_train : count], self.rows[without]
        gram = torch.addmm(self.gram, added.T, added).addmm_(removed.T, removed, alpha=-1)
        return self._solve(gram, rows.T @ targets)

    def _solve(self, gram: Tensor, right: Tensor) -> Tensor:
        solutions = []
        for penalty in _PENALTIES:
            penalised = gram.clone()
            penalised.diagonal().add_(penalty * self.unit)
            solutions.append(torch.cholesky_solve(right, torch.linalg.cholesky(penalised)))
        return torch.stack(solutions, 1)


def _stack(outputs: NDArray, truth: NDArray[np.int64]) -> tuple[NDArray, NDArray, float]:
    """Minimise the cross-entropy of `weights · outputs + bias`, given (k, n, C) outputs.

    The weights are at least 0. A Gaussian prior draws them towards 1 / k, and the bias towards 0,
    so that few labels give the experts' mean.
    """
    from scipy.optimize import minimize

    count, size, classes = outputs.shape
    flat, right = outputs.reshape(count, size * classes), (np.arange(size), truth)
    prior = np.concatenate([np.ones(count) / max(count, 1), np.zeros(classes)])

    def objective(values: NDArray) -> tuple[float, NDArray]:
        logits = (values[:count] @ flat).reshape(size, classes) + values[count:]
        logits -= logits.max(1, keepdims=True)
        slopes = np.exp(logits)
        totals = slopes.sum(1, keepdims=True)
        slopes /= totals
        slopes[right] -= 1
        loss = np.log(totals).sum() - logits[right].sum() + np.square(values - prior).sum() / 2
        return loss, np.concatenate([flat @ slopes.ravel(), slopes.sum(0)]) + values - prior

    bounds = [(0, None)] * count + [(None, None)] * classes
    best = minimize(objective, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x[:count], best.x[count:], best.fun
