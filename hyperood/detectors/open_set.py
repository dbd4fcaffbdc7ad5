"""What the node detectors share: reading a graph, and turning scores into flags and classes."""

import sys
from collections.abc import Mapping, Sequence
from copy import copy
from textwrap import shorten
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyperood.detectors.base import Detector
from hyperood.detectors.modes import usual_modes
from hyperood.nodes import FeatureMap, Labels, NodeGraph, read_network
from hyperood.nodes.graph import as_array
from hyperood.nodes.groups import group_points
from hyperood.nodes.reach import REGION, Reach


class OpenSetDetector(Detector):
    """Classifies the familiar nodes of one large graph, and flags the others.

    `data` is a NetworkX graph, or a PyG `Data` with `edge_index` and perhaps `x` and `edge_weight`.
    Only `fit` reads labels. Each result has one entry a node, in the graph's own order.

    Attributes:
        classes_: (C,) The known classes, in the order of `class_proba`'s columns.
        class_names_: Their names, if the labels were text or the fitted `data` had a list
            `class_names`; otherwise None.
        feature_names_: The node keys that were read, the fitted `data`'s list `feature_names`,
            or None.
        weighted_: Whether the fitted graph's edges differed in weight.
        n_calibration_: The number of calibration nodes, n. No p-value is below 1 / (n + 1).
    """

    weight: str | None
    calibration: float
    device: str
    random_state: int | None

    @usual_modes()
    def fit(
        self,
        data: Any,
        labels: str | Mapping[Any, Any] | None = None,
        *,
        features: str | Sequence[str] | None = None,
    ) -> Self:
        """Learn the classes of the labelled nodes.

        Args:
            data: A PyG `Data`, whose `y` is read under `train_mask` and `val_mask`, and whose
                weights are `edge_weight`. Or a NetworkX graph, whose weights are the edge key
                `weight`.
            labels: For a NetworkX graph: the node key that holds the classes, or a mapping from
                nodes to classes. Nodes without a class are the unlabelled ones.
            features: For a NetworkX graph: the node keys that hold numbers or vectors. None takes
                a vector under a key like `x`, or else all numbers but classes, masks and ids.
        """
        if _is_networkx(data):
            if labels is None:
                raise ValueError(
                    "Say where the classes are, as in fit(graph, labels='club') for a node key, "
                    "or with a mapping from nodes to classes."
                )
            data = read_network(data, labels, features, self.weight)
        elif labels is not None or features is not None:
            raise ValueError(
                "labels and features are for a NetworkX graph; a PyG Data holds them as y and x."
            )
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**32) if seed is None else seed)
        graph = NodeGraph.from_data(data, self.device, self.weight)
        known = Labels.from_data(data, len(graph), self.calibration, seed)
        classes, columns = (getattr(data, f"{kind}_names", None) for kind in ("class", "feature"))
        draft = copy(self)  # so that an error leaves this detector as it was
        draft.features_, draft.classes_ = FeatureMap.fit(graph, seed), known.classes
        draft.class_names_ = None if classes is None else [str(classes[c]) for c in known.classes]
        draft.feature_names_ = None if columns is None else list(map(str, columns))
        draft.weighted_ = graph.weights is not None
        draft.n_labelled_ = int((known.targets >= 0).sum())
        draft.n_calibration_ = len(known.calibration)
        draft._learn(graph, known, seed)
        self.__dict__.update(draft.__dict__)
        return self

    @usual_modes()
    def decision_function(self, data: Any) -> NDArray[np.float64]:
        """Return (N,) scores from each node's neighbourhood. Higher is more unfamiliar.

        Args:
            data: A graph of N nodes: the fitted one, or another with the same features.
        """
        return self._scores(self._graph(data))

    @usual_modes()
    def p_values(self, data: Any) -> NDArray[np.float64]:
        """Return (N,) conformal p-values: about the share of familiar nodes that score as high.

        Args:
            data: A graph of N nodes: the fitted one, or another with the same features.
        """
        self._require_calibration()
        return self._p_values(self._graph(data))

    def predict(self, data: Any, alpha: float = 0.05) -> NDArray[np.int64]:
        """Return (N,) flags, 1 for OOD. About `alpha` of the familiar nodes get one."""
        return self.flag(self.p_values(data), alpha).astype(np.int64)

    @usual_modes()
    def class_proba(self, data: Any) -> NDArray[np.float64]:
        """Return (N, C) probabilities of `classes_`, supposing that each node is familiar.

        Args:
            data: A graph of N nodes: the fitted one, or another with the same features.
        """
        return self._logits(self._graph(data)).double().softmax(1).numpy(force=True)

    def classify(self, data: Any, alpha: float = 0.05) -> NDArray[np.int64]:
        """Return (N,) each node's likeliest known class, or -1 where `predict` flags it.

        Args:
            data: A graph of N nodes: the fitted one, or another with the same features.
            alpha: The false-alarm rate.

        Returns:
            Numbers from `classes_`. For labels that are text, they index `class_names_`.
        """
        return np.where(
            self.predict(data, alpha), -1, self.classes_[self.class_proba(data).argmax(1)]
        )

    @usual_modes()
    def group(
        self, data: Any, flagged: ArrayLike | None = None, n_groups: int | None = None
    ) -> NDArray[np.int64]:
        """Sort the flagged nodes into candidate new classes, by k-means on a sphere.

        Args:
            data: The graph.
            flagged: (N,) Which nodes to sort, such as `screen`'s. None takes those of `predict`.
            n_groups: How many groups to make. None takes the clearest number, from 1 to 12.

        Returns:
            (N,) Each flagged node's group, from 0 for the largest, and -1 for the other nodes.
        """
        graph = self._graph(data)
        flags = as_array(self.predict(data) if flagged is None else flagged)
        if flags.shape != (len(graph),) or not np.isin(flags, (0, 1)).all():
            raise ValueError(
                f"flagged must hold one True or False for each of the {len(graph):,} nodes."
            )
        groups, nodes = np.full(len(graph), -1), np.flatnonzero(flags)
        if len(nodes):
            reaches = self._group_reaches().items()
            points = [self.features_.directions(graph, r)[nodes] * w**0.5 for r, w in reaches]
            groups[nodes] = group_points(torch.cat(points, 1), n_groups, self.random_state)
        return groups

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        columns = len(self.features_.scale)
        names = shorten(", ".join(self.feature_names_ or ()), 200) if columns else ""
        return {
            "detector": type(self).__name__,
            "input": f"nodes with {columns} features" if columns else "nodes without features",
            **({"features": names} if names else {}),
            "edges": self._edge_facts(),
            "edge weights": "yes" if self.weighted_ else "no",
            "classes": ", ".join(self.class_names_ or map(str, self.classes_)),
            "labelled nodes": self.n_labelled_,
            **self._calibration_facts(),
            "seed": self.random_state,
        }

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "features": vars(self.features_),
            "classes": self.classes_,
            "names": (self.class_names_, self.feature_names_),
            "counts": (self.n_labelled_, self.n_calibration_),
            "weighted": self.weighted_,
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.features_, self.classes_ = FeatureMap(**state["features"]), state["classes"]
        self.class_names_, self.feature_names_ = state["names"]
        self.n_labelled_, self.n_calibration_ = state["counts"]
        self.weighted_ = state["weighted"]
        return self

    def _learn(self, graph: NodeGraph, labels: Labels, seed: int) -> None:
        """Fit the model, once `features_` and `classes_` are set."""
        raise NotImplementedError

    def _is_new(self, graph: NodeGraph) -> bool:
        """Whether this is not the fitted graph, so that p-values need their other calibration.

        Calibration nodes have training nodes for neighbours, and so look more familiar than those
        of another graph can. For that case they are scored again, with such edges cut.
        """
        return graph.fingerprint != self.features_.fingerprint

    def _graph(self, data: Any) -> NodeGraph:
        self._require_fit()
        if _is_networkx(data):
            unnamed = () if self.features_.kind == "positions" else None
            data = read_network(data, None, self.feature_names_ or unnamed, self.weight)
        return NodeGraph.from_data(data, self.device, self.weight)

    def _edge_facts(self) -> str:
        """Say how the edges are used."""
        raise NotImplementedError

    def _group_reaches(self) -> dict[Reach, float]:
        """Return the weight of each reach in which `group` compares nodes."""
        return {REGION: 1.0}

    def _scores(self, graph: NodeGraph) -> NDArray[np.float64]:
        raise NotImplementedError

    def _p_values(self, graph: NodeGraph) -> NDArray[np.float64]:
        raise NotImplementedError

    def _logits(self, graph: NodeGraph) -> Tensor:
        raise NotImplementedError


def _is_networkx(data: Any) -> bool:
    return "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph)
