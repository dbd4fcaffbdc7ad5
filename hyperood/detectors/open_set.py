"""What the node detectors share: reading a graph, and turning scores into flags and classes."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hyperood.detectors.base import Detector
from hyperood.detectors.modes import usual_modes
from hyperood.nodes import FeatureMap, Labels, NodeGraph


class OpenSetDetector(Detector):
    """Classifies the familiar nodes of one large graph, and flags the others.

    `data` is a PyG `Data` with `edge_index` and, if there are features, `x`. Only `fit` reads
    labels, and only those under `train_mask` and `val_mask`. Each result has one entry a node.

    Attributes:
        classes_: (C,) The known classes, in the order of `class_proba`'s columns.
        class_names_: Their names, if the fitted `data` had a list `class_names`; otherwise None.
        feature_names_: The fitted `data`'s list `feature_names`, or None.
        n_calibration_: The number of calibration nodes, n. No p-value is below 1 / (n + 1).
    """

    calibration: float
    device: str
    random_state: int | None

    @usual_modes()
    def fit(self, data: Any) -> Self:
        """Learn the classes that are labelled under `data.train_mask` and `data.val_mask`."""
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**32) if seed is None else seed)
        graph = NodeGraph.from_data(data, self.device)
        labels = Labels.from_data(data, len(graph), self.calibration, seed)
        classes, features = (getattr(data, f"{kind}_names", None) for kind in ("class", "feature"))
        draft = copy(self)  # so that an error leaves this detector as it was
        draft.features_, draft.classes_ = FeatureMap.fit(graph, seed), labels.classes
        draft.class_names_ = None if classes is None else [str(classes[c]) for c in labels.classes]
        draft.feature_names_ = None if features is None else list(map(str, features))
        draft.n_labelled_ = int((labels.targets >= 0).sum())
        draft.n_calibration_ = len(labels.calibration)
        draft._learn(graph, labels, seed)
        self.__dict__.update(draft.__dict__)
        return self

    @usual_modes()
    def decision_function(self, data: Any) -> NDArray[np.float64]:
        """Return (N,) scores from each node's neighbourhood. Higher is more unfamiliar."""
        return self._scores(self._graph(data))

    @usual_modes()
    def p_values(self, data: Any) -> NDArray[np.float64]:
        """Return (N,) conformal p-values: about the share of familiar nodes that score as high."""
        self._require_calibration()
        return self._p_values(self._graph(data))

    def predict(self, data: Any, alpha: float = 0.05) -> NDArray[np.int64]:
        """Return (N,) flags, 1 for OOD. About `alpha` of the familiar nodes get one."""
        return self.flag(self.p_values(data), alpha).astype(np.int64)

    @usual_modes()
    def class_proba(self, data: Any) -> NDArray[np.float64]:
        """Return (N, C) probabilities of `classes_`, supposing that each node is familiar."""
        return self._logits(self._graph(data)).double().softmax(1).numpy(force=True)

    def classify(self, data: Any, alpha: float = 0.05) -> NDArray[np.int64]:
        """Return (N,) each node's likeliest known class, or -1 where `predict` flags it."""
        return np.where(
            self.predict(data, alpha), -1, self.classes_[self.class_proba(data).argmax(1)]
        )

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        columns = len(self.features_.scale)
        return {
            "detector": type(self).__name__,
            "input": f"nodes with {columns} features" if columns else "nodes without features",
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
        }

    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        self.features_, self.classes_ = FeatureMap(**state["features"]), state["classes"]
        self.class_names_, self.feature_names_ = state["names"]
        self.n_labelled_, self.n_calibration_ = state["counts"]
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
        return NodeGraph.from_data(data, self.device)

    def _scores(self, graph: NodeGraph) -> NDArray[np.float64]:
        raise NotImplementedError

    def _p_values(self, graph: NodeGraph) -> NDArray[np.float64]:
        raise NotImplementedError

    def _logits(self, graph: NodeGraph) -> Tensor:
        raise NotImplementedError
