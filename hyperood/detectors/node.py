"""The default detector for the nodes of one large graph."""

from dataclasses import replace
from functools import partial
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
from hyperood.nodes.choice import VIEWS, EdgeUse, check_kind, choose
from hyperood.nodes.experts import Panel
from hyperood.nodes.reach import Reach
from hyperood.scoring import Plan, PoolLearner, Scorer, Screening, Split, View, Views
from hyperood.scoring.conformal import ood_share
from hyperood.scoring.measures import usual_measures
from hyperood.scoring.pool import Scores
from hyperood.scoring.screening import check_pool, screen_rows
from hyperood.scoring.views import concat

# The most labelled nodes that others are compared with. It keeps the time linear in the graph.
MAX_BANK = 4096
_LEARNER = PoolLearner(
    gamma=0.5,
    power=2,
    ridge=5,
    landmarks=512,
    lone_weight=0.4,
    separation=(0.2, 0.4),
)
# From this many columns on, a new class lies in directions that the known ones leave free.
_WIDE = 256
# The classifier's support counts from the first of these standard errors, and fully at the second.
_EVIDENCE = (2, 4)
# Among three classes or more it always counts this much; between two it may mark only their border.
_LEAST_TRUST = 0.5


class NodeDetector(OpenSetDetector):
    """Classifies the nodes of known classes, and flags those of classes that nobody has labelled.

    Cross-validation on the labelled nodes decides how the edges are used: whether features and
    scores are diffused, whether neighbours are read apart from the node, and whether direction
    counts. A node's score adds how far it lies from the labelled nodes and the class prototypes,
    on a sphere, to how little the classifier supports any class.

    Scores and classes use every label. P-values and flags come from a second model that treats
    the calibration nodes as unlabelled, so they follow the scores closely but not exactly.

    Args:
        edges: "auto" lets the labels decide. "diffuse", "light", "apart" and "ignore" insist.
        weight: The edge key or attribute with the weights; see `fit`. None ignores weights.
        calibration: The share of the validation nodes that is held out for p-values; 0 gives none.
            Without a `val_mask`, two thirds of the labelled nodes count as validation nodes.
        device: Where features are diffused and distances computed.
        random_state: The seed of the split, of `screen`'s landmarks and of `group`.

    Attributes:
        edge_use_: The `EdgeUse` that was chosen.
        scorer_: The `Scorer` of the distances behind the scores.
        tester_: The one behind the p-values.
        new_graph_scores_: The calibration nodes' scores with their edges to the bank cut, which
            the p-values of any other graph compare with.
        split_: The nodes in `tester_`'s bank, and the calibration nodes.

    Example:
        >>> import networkx as nx
        >>> graph = nx.Graph(nx.planted_partition_graph(3, 80, 0.2, 0.005, seed=0).edges)
        >>> labels = {node: node // 80 for node in range(0, 160, 2)}  # none in the third block
        >>> classes = dict(zip(graph, NodeDetector().fit(graph, labels).classify(graph).tolist()))
        >>> classes[0], classes[80], classes[200]
        (0, 1, -1)
    """

    def __init__(
        self,
        *,
        edges: str = "auto",
        weight: str | None = "weight",
        calibration: float = 0.5,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.edges = edges
        self.weight = weight
        self.calibration = calibration
        self.device = device
        self.random_state = random_state

    def predict(self, data: Any, alpha: float = 0.05) -> NDArray[np.int64]:
        """Flag each node alone, so that about `alpha` of the unlabelled familiar ones get a flag.

        Args:
            data: A graph of N nodes.
            alpha: The false-alarm rate.

        Returns:
            (N,) 1 for OOD, and 0 otherwise. A node that is `known` is never flagged.
        """
        return super().predict(data, alpha) * ~self.known(data)

    @usual_modes()
    def known(self, data: Any) -> NDArray[np.bool_]:
        """Return (N,) which nodes of `data` were labelled in `fit`; in another graph, none."""
        graph = self._graph(data)
        return np.zeros(len(graph), bool) if self._is_new(graph) else self.labelled_.copy()

    @usual_modes()
    def screen(self, data: Any, fdr: float = 0.1) -> Screening:
        """Judge the unlabelled nodes together, so that on average at most `fdr` of flags are false.

        It learns what sets them apart from the labelled nodes, which sharpens the scores when many
        are unfamiliar. A labelled node of the fitted graph is never flagged. In any other graph
        every node counts as unlabelled, and the p-values are those of `p_values`.

        Args:
            data: A graph of N nodes, at most 2,000,000.
            fdr: The false discovery rate.

        Returns:
            One entry for each node. `ids` and `nearest` are node numbers, from 0.
        """
        graph = self._graph(data)
        check_pool(len(graph), fdr)
        screen = self._screen_new if self._is_new(graph) else self._screen_fitted
        ids, errors = row_ids(0, len(graph)), np.full(len(graph), "", object)
        return screen(graph, self._views(graph), fdr).among(ids, errors)

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return super().get_state() | {
            "edge_use": vars(self.edge_use_),
            "labelled": self.labelled_,
            "split": tuple(self.split_),
            "scorers": [self.scorer_.get_state(), self.tester_.get_state()],
            "classifiers": [self.classifier_.get_state(), self.test_classifier_.get_state()],
            "support_weight": self.support_weight_,
            "apart": self.new_graph_scores_,
        }

    @usual_modes()
    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.edge_use_, self.support_weight_ = EdgeUse(**state["edge_use"]), state["support_weight"]
        self.labelled_, self.new_graph_scores_ = state["labelled"], state["apart"]
        self.split_ = Split(*state["split"])
        self.scorer_, self.tester_ = (self._new_scorer().set_state(s) for s in state["scorers"])
        self.classifier_, self.test_classifier_ = map(Classifier.from_state, state["classifiers"])
        return super().set_state(state)

    def _learn(self, graph: NodeGraph, labels: Labels, seed: int) -> None:
        check_kind(self.edges)
        train, held = np.concatenate([labels.train, labels.validation]), labels.calibration
        everything, y = np.append(train, held), labels.targets
        self.split_, self.labelled_ = Split(train[:MAX_BANK], held), y >= 0
        cut = graph.cut(self.split_.bank)

        panel = Panel(self.features_.offsets(graph), graph, everything, y[everything], len(train))
        self.edge_use_, mix = choose(panel, self.edges, seed)
        width, for_tests = panel.points.shape[1], panel.classifier(mix)
        logistic = width < _WIDE and len(everything) >= 4 * width
        for_scores = panel.logistic_classifier(mix) if logistic else panel.classifier(mix, True)
        self.classifier_, self.test_classifier_ = for_scores, for_tests
        support, cut_support = (_support(for_tests, panel.points, each) for each in (graph, cut))
        trust = _trust(mix.support, np.delete(support, train, 0)) if width >= _WIDE else 0.0
        del panel  # its points are as large as a view

        views, keys, ids = self._views(graph), np.arange(len(y)), row_ids(0, len(y))
        self.scorer_, self.tester_ = (
            self._new_scorer().fit(views, Plan.of_split(split, keys), classes=y, ids=ids)
            for split in (Split(everything[:MAX_BANK], held[:0]), Split(self.split_.bank, held[:0]))
        )
        distances = self.tester_.score(views)[0]
        spread, unit = (_spread(self._smooth(graph, each)) for each in (distances, support.max(1)))
        self.support_weight_ = trust * spread / unit if unit else 0.0
        self.tester_.calibrate(self._fused(graph, distances, support)[held])
        self.new_graph_scores_ = self._fused(cut, distances, cut_support)[held]

    def _screen_fitted(self, graph: NodeGraph, views: Views, fdr: float) -> Screening:
        unlabelled, smooth = ~self.labelled_, partial(self._smooth, graph)
        if not unlabelled.any():
            raise ValueError("Every node is labelled, so there is none to screen.")
        alone, nearest = self._score_nodes(graph, views)
        in_bank = np.isin(np.arange(len(graph)), self.split_.bank)
        tested = self._score_nodes(graph, views, test=True)[0]
        tested = self.tester_.learn(views, in_bank, tested, smooth)
        found = screen_rows(tested, nearest, self.split_, fdr)
        # Labelled nodes beyond MAX_BANK were in the pool too, though they are known to be familiar.
        pooled = len(unlabelled) - sum(map(len, self.split_))
        return replace(
            found,
            scores=self.scorer_.learn(views, self.labelled_, alone, smooth),
            known=self.labelled_,
            flagged=found.flagged & unlabelled,
            ood_share=min(found.ood_share * pooled / unlabelled.sum(), 1.0),
        )

    def _screen_new(self, graph: NodeGraph, views: Views, fdr: float) -> Screening:
        scorer, (alone, nearest) = self.scorer_, self._score_nodes(graph, views)
        size = len(scorer.bank_ids_)
        scores = scorer.learn(
            concat([{name: bank.view for name, bank in scorer.banks_.items()}, views]),
            np.arange(size + len(alone)) < size,
            np.concatenate([np.zeros(size), alone]),
            lambda both: np.concatenate([both[:size], self._smooth(graph, both[size:])]),
        )
        tester, tested = self._calibrated(graph), self._score_nodes(graph, views, test=True)[0]
        p_values = tester.p_values(tested)
        return Screening(
            scores=scores[size:],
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

    def _graph(self, data: Any) -> NodeGraph:
        graph = super()._graph(data)
        if self.edge_use_.directed and graph.has_edges and graph.outgoing is None:
            raise ValueError(
                "This model uses the direction of the edges, but here every edge goes both ways. "
                "Give the directed graph, or fit again on an undirected one."
            )
        return graph

    def _views(self, graph: NodeGraph) -> Views:
        return {
            name: View(self.features_.directions(graph, VIEWS[name]), Sphere(), weight)
            for name, weight in self.edge_use_.views.items()
        }

    def _smooth(self, graph: NodeGraph, scores: Scores) -> Scores:
        return graph.diffuse(torch.from_numpy(scores), *self.edge_use_.smoothing).numpy()

    def _score_nodes(
        self, graph: NodeGraph, views: Views | None = None, test: bool = False
    ) -> tuple[Scores, NDArray[np.object_]]:
        """Return (N,) scores, and the number of each node's nearest labelled node."""
        classifier = self.test_classifier_ if test else self.classifier_
        scorer, support = self.tester_ if test else self.scorer_, np.zeros((len(graph), 1))
        if self.support_weight_:
            support = _support(classifier, classifier.points(self.features_, graph), graph)
        distances, nearest = scorer.score(views or self._views(graph))
        return self._fused(graph, distances, support), nearest

    def _fused(self, graph: NodeGraph, distances: Scores, support: NDArray) -> Scores:
        return self._smooth(graph, distances - self.support_weight_ * support.max(1))

    def _calibrated(self, graph: NodeGraph) -> Scorer:
        return Scorer().calibrate(self.new_graph_scores_) if self._is_new(graph) else self.tester_

    def _scores(self, graph: NodeGraph) -> Scores:
        return self._score_nodes(graph)[0]

    def _p_values(self, graph: NodeGraph) -> Scores:
        return self._calibrated(graph).p_values(self._score_nodes(graph, test=True)[0])

    def _logits(self, graph: NodeGraph) -> Tensor:
        classifier = self.classifier_
        return classifier.logits(classifier.points(self.features_, graph), graph)

    def _edge_facts(self) -> str:
        return str(self.edge_use_)

    def _group_reaches(self) -> dict[Reach, float]:
        if self.edge_use_.kind == "diffuse":
            return super()._group_reaches()
        return {VIEWS[name]: weight for name, weight in self.edge_use_.views.items()}


def _support(classifier: Classifier, points: Tensor, graph: NodeGraph) -> NDArray[np.float64]:
    return classifier.support(points, graph).double().numpy(force=True)


def _trust(held_out: NDArray, others: NDArray) -> float:
    """Up to 1: how clearly labelled nodes have more support, over all classes, than the others.

    They do if the graph holds many nodes of new classes.
    """
    least = _LEAST_TRUST if others.shape[1] > 2 else 0.0
    if min(len(held_out), len(others)) < 2:
        return least
    ours, theirs = held_out.sum(1), others.sum(1)
    error = np.sqrt(ours.var() / len(ours) + theirs.var() / len(theirs))
    evidence = (ours.mean() - theirs.mean()) / (error or np.inf)
    return max(least, float(np.interp(evidence, _EVIDENCE, (0, 1))))


def _spread(scores: Scores) -> float:
    """The width of the middle four fifths, which a few extreme nodes cannot move."""
    return float(np.ptp(np.quantile(scores, (0.1, 0.9))))
