"""The default detector for the nodes of one large graph."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.detectors.embedding import EmbeddingDetector, check_pool
from hyperood.detectors.open_set import OpenSetDetector
from hyperood.manifolds import Sphere
from hyperood.nodes import Classifier, Labels, NodeGraph
from hyperood.scoring import PoolLearner, Screening, Split, View, Views
from hyperood.scoring.conformal import discoveries, ood_share
from hyperood.scoring.pool import Smoother
from hyperood.scoring.views import concat

# The most labelled nodes that others are compared with. It keeps the time linear in the graph.
MAX_BANK = 4096
_VIEW = "neighborhood"
_LEARNER = PoolLearner(
    gamma=0.5,
    power=2,
    ridge=5,
    landmarks=512,
    relabel=True,
    lone_weight=0.4,
    separation=(0.52, 0.62),
)


class NodeDetector(OpenSetDetector):
    """Classifies the nodes of known classes, and flags those of classes that nobody has labelled.

    Each node becomes a point on a sphere: the direction in which its neighbourhood's features
    differ from the graph's mean. `EmbeddingDetector` scores that point against the class prototypes
    and the nearest labelled nodes, and the scores are diffused over the graph.

    Scores and classes use every label. P-values and flags come from a second detector that treats
    the calibration nodes as unlabelled, so they follow the scores closely but not exactly.

    Args:
        calibration: The share of the validation nodes that is held out for p-values; 0 gives none.
            Without a `val_mask`, two thirds of the labelled nodes count as validation nodes.
        device: Where features are diffused and distances computed.
        random_state: The seed of the split and of `screen`'s landmarks.
    """

    def __init__(
        self, *, calibration: float = 0.5, device: str = "cpu", random_state: int | None = 0
    ) -> None:
        self.calibration = calibration
        self.device = device
        self.random_state = random_state

    def screen(self, data: Any, fdr: float = 0.1) -> Screening:
        """Judge the unlabelled nodes together, so that on average at most `fdr` of flags are false.

        It learns what sets them apart from the labelled nodes, which sharpens the scores when many
        are unfamiliar. A labelled node of the fitted graph is never flagged. In any other graph
        every node counts as unlabelled, and the p-values are those of `p_values`.

        Returns:
            One entry for each node. `ids` and `nearest` are node numbers.
        """
        graph = self._graph(data)
        check_pool(len(graph), fdr)
        views, smooth = self._views(graph), _smoother(graph)
        screen = self._screen_new if self._is_new(graph) else self._screen_fitted
        return replace(screen(views, smooth, fdr), ids=_numbers(graph))

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return super().get_state() | {
            "classifier": vars(self.classifier_),
            "labelled": self.labelled_,
            "split": tuple(self.split_),
            "cores": {role: core.get_state() for role, core in self.cores_.items()},
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.classifier_, self.labelled_ = Classifier(**state["classifier"]), state["labelled"]
        self.split_ = Split(*state["split"])
        self.cores_ = {role: self._core().set_state(core) for role, core in state["cores"].items()}
        return super().set_state(state)

    def _learn(self, graph: NodeGraph, labels: Labels, seed: int) -> None:
        def fit_core(graph: NodeGraph, views: Views, split: Split) -> EmbeddingDetector:
            # Smoothing scores every node, which only calibration nodes call for.
            smooth = _smoother(graph) if len(split.calibration) else None
            ids = _numbers(graph)
            return self._core().fit(views, labels.targets, ids=ids, split=split, smooth=smooth)

        taught, held = np.concatenate([labels.train, labels.validation]), labels.calibration
        self.split_, self.labelled_ = Split(taught[:MAX_BANK], held), labels.targets >= 0
        self.cores_ = {}
        if self.features_.portable:
            # The cut thins the calibration nodes' edges, which costs power: so keep it small.
            bank = self.split_.bank[: max(len(graph) // 5, len(labels.classes), 2)]
            apart = graph.cut(bank)
            self.cores_["new"] = fit_core(apart, self._views(apart), Split(bank, held))
        views = self._views(graph)
        self.cores_["fitted"] = fit_core(graph, views, self.split_)
        everything = Split(np.concatenate([taught, held])[:MAX_BANK], held[:0])
        self.cores_["scores"] = fit_core(graph, views, everything)
        self.classifier_ = Classifier.fit(views[_VIEW].dense(), graph, labels)

    def _screen_fitted(self, views: Views, smooth: Smoother, fdr: float) -> Screening:
        unlabelled = ~self.labelled_
        if not unlabelled.any():
            raise ValueError("Every node is labelled, so there is none to screen.")
        found = self.cores_["fitted"].screen_within(views, self.split_, fdr, smooth)
        lone = self.cores_["scores"].assess(views, smooth=smooth).scores
        # Labelled nodes beyond MAX_BANK were in the pool too, though they are known to be familiar.
        pooled = len(unlabelled) - sum(map(len, self.split_))
        return replace(
            found,
            scores=_LEARNER.scores(views, self.labelled_, lone, self.random_state, smooth),
            flagged=found.flagged & unlabelled,
            ood_share=min(found.ood_share * pooled / unlabelled.sum(), 1.0),
        )

    def _screen_new(self, views: Views, smooth: Smoother, fdr: float) -> Screening:
        alone = self.cores_["scores"].assess(views, smooth=smooth)
        bank = self.cores_["scores"].banks_[_VIEW].view
        scores = _LEARNER.scores(
            concat([{_VIEW: bank}, views]),
            np.arange(len(bank) + len(alone.scores)) < len(bank),
            np.concatenate([np.zeros(len(bank)), alone.scores]),
            self.random_state,
            lambda both: np.concatenate([both[: len(bank)], smooth(both[len(bank) :])]),
        )
        p_values = self.cores_["new"].assess(views, smooth=smooth).p_values
        return Screening(
            **vars(alone) | {"scores": scores[len(bank) :], "p_values": p_values},
            flagged=discoveries(p_values, fdr, self.n_calibration_),
            ood_share=ood_share(p_values),
        )

    def _core(self) -> EmbeddingDetector:
        return EmbeddingDetector(
            n_neighbors=10,
            prototype_weight=2 / 3,
            learner=_LEARNER,
            device=self.device,
            random_state=self.random_state,
        )

    def _views(self, graph: NodeGraph) -> Views:
        return {_VIEW: View(self.features_.directions(graph), Sphere())}

    def _scores(self, graph: NodeGraph) -> NDArray[np.float64]:
        return self.cores_["scores"].assess(self._views(graph), smooth=_smoother(graph)).scores

    def _p_values(self, graph: NodeGraph) -> NDArray[np.float64]:
        core = self.cores_["new" if self._is_new(graph) else "fitted"]
        return core.assess(self._views(graph), smooth=_smoother(graph)).p_values

    def _logits(self, graph: NodeGraph) -> Tensor:
        return self.classifier_.logits(self.features_.directions(graph), graph)


def _smoother(graph: NodeGraph) -> Smoother:
    return lambda scores: graph.diffuse(torch.from_numpy(scores)).numpy()


def _numbers(graph: NodeGraph) -> NDArray[np.object_]:
    return np.arange(len(graph)).astype(str).astype(object)
