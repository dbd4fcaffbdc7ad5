"""The default detector for the nodes of one large graph."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.data.assembly import row_ids
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.open_set import OpenSetDetector
from hyperood.manifolds import Sphere
from hyperood.nodes import Classifier, Labels, NodeGraph
from hyperood.scoring import Plan, PoolLearner, Scorer, Screening, Split, View, Views
from hyperood.scoring.conformal import ood_share
from hyperood.scoring.measures import usual_measures
from hyperood.scoring.pool import Smoother
from hyperood.scoring.screening import check_pool
from hyperood.scoring.views import concat

# The most labelled nodes that others are compared with. It keeps the time linear in the graph.
MAX_BANK = 4096
_VIEW = "neighborhood"
_LEARNER = PoolLearner(
    gamma=0.5,
    power=2,
    ridge=5,
    landmarks=512,
    lone_weight=0.4,
    separation=(0.2, 0.4),
)


class NodeDetector(OpenSetDetector):
    """Classifies the nodes of known classes, and flags those of classes that nobody has labelled.

    Each node becomes a point on a sphere: the direction in which its neighbourhood's features
    differ from the graph's mean. A `Scorer` scores that point against the class prototypes
    and the nearest labelled nodes, and the scores are diffused over the graph.

    Scores and classes use every label. P-values and flags come from a second scorer that treats
    the calibration nodes as unlabelled, so they follow the scores closely but not exactly.

    Args:
        calibration: The share of the validation nodes that is held out for p-values; 0 gives none.
            Without a `val_mask`, two thirds of the labelled nodes count as validation nodes.
        device: Where features are diffused and distances computed.
        random_state: The seed of the split and of `screen`'s landmarks.

    Attributes:
        scorer_: The `Scorer` behind the scores.
        tester_: The one behind the p-values.
        split_: The nodes in `tester_`'s bank, and the calibration nodes.
    """

    def __init__(
        self, *, calibration: float = 0.5, device: str = "cpu", random_state: int | None = 0
    ) -> None:
        self.calibration = calibration
        self.device = device
        self.random_state = random_state

    @usual_modes()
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
        ids, errors = row_ids(0, len(graph)), np.full(len(graph), "", object)
        return screen(views, smooth, fdr).among(ids, errors)

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return super().get_state() | {
            "classifier": vars(self.classifier_),
            "labelled": self.labelled_,
            "split": tuple(self.split_),
            "scorers": [self.scorer_.get_state(), self.tester_.get_state()],
            "apart": self.apart_,
        }

    @usual_modes()
    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.classifier_, self.labelled_ = Classifier(**state["classifier"]), state["labelled"]
        self.split_, self.apart_ = Split(*state["split"]), state["apart"]
        self.scorer_, self.tester_ = (self._new_scorer().set_state(s) for s in state["scorers"])
        return super().set_state(state)

    def _learn(self, graph: NodeGraph, labels: Labels, seed: int) -> None:
        views, y, ids = self._views(graph), labels.targets, row_ids(0, len(graph))
        taught, held = np.concatenate([labels.train, labels.validation]), labels.calibration
        self.split_, self.labelled_ = Split(taught[:MAX_BANK], held), y >= 0
        self.scorer_, self.tester_ = (
            self._new_scorer().fit(
                views, Plan.of_split(split, np.arange(len(y))), classes=y, ids=ids
            )
            for split in (Split(np.append(taught, held)[:MAX_BANK], held[:0]), self.split_)
        )
        scores = self.tester_.score(views)[0]
        self.tester_.calibrate(_smoother(graph)(scores)[held])
        self.apart_ = _smoother(graph.cut(self.split_.bank))(scores)[held]
        self.classifier_ = Classifier.fit(views[_VIEW].dense(), graph, labels)

    def _screen_fitted(self, views: Views, smooth: Smoother, fdr: float) -> Screening:
        unlabelled = ~self.labelled_
        if not unlabelled.any():
            raise ValueError("Every node is labelled, so there is none to screen.")
        found = self.tester_.screen_within(views, self.split_, fdr, smooth)
        alone, nearest = self.scorer_.score(views)
        # Labelled nodes beyond MAX_BANK were in the pool too, though they are known to be familiar.
        pooled = len(unlabelled) - sum(map(len, self.split_))
        return replace(
            found,
            scores=self.scorer_.learn(views, self.labelled_, smooth(alone), smooth),
            nearest=nearest,
            known=self.labelled_,
            flagged=found.flagged & unlabelled,
            ood_share=min(found.ood_share * pooled / unlabelled.sum(), 1.0),
        )

    def _screen_new(self, views: Views, smooth: Smoother, fdr: float) -> Screening:
        alone, nearest = self.scorer_.score(views)
        bank = self.scorer_.banks_[_VIEW].view
        scores = self.scorer_.learn(
            concat([{_VIEW: bank}, views]),
            np.arange(len(bank) + len(alone)) < len(bank),
            np.concatenate([np.zeros(len(bank)), smooth(alone)]),
            lambda both: np.concatenate([both[: len(bank)], smooth(both[len(bank) :])]),
        )
        tester, tested = Scorer().calibrate(self.apart_), smooth(self.tester_.score(views)[0])
        p_values = tester.p_values(tested)
        return Screening(
            scores=scores[len(bank) :],
            p_values=p_values,
            nearest=nearest,
            known=np.zeros(len(alone), bool),
            flagged=tester.discover(tested, fdr),
            ood_share=ood_share(p_values),
        )

    def _new_scorer(self) -> Scorer:
        return Scorer(
            n_neighbors=10,
            measures=usual_measures(prototype_weight=2 / 3),
            learner=_LEARNER,
            device=self.device,
            random_state=self.random_state,
        )

    def _views(self, graph: NodeGraph) -> Views:
        return {_VIEW: View(self.features_.directions(graph), Sphere())}

    def _scores(self, graph: NodeGraph) -> NDArray[np.float64]:
        return _smoother(graph)(self.scorer_.score(self._views(graph))[0])

    def _p_values(self, graph: NodeGraph) -> NDArray[np.float64]:
        tester = Scorer().calibrate(self.apart_) if self._is_new(graph) else self.tester_
        return tester.p_values(_smoother(graph)(self.tester_.score(self._views(graph))[0]))

    def _logits(self, graph: NodeGraph) -> Tensor:
        return self.classifier_.logits(self.features_.directions(graph), graph)


def _smoother(graph: NodeGraph) -> Smoother:
    return lambda scores: graph.diffuse(torch.from_numpy(scores)).numpy()
