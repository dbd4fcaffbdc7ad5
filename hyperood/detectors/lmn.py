"""Learning to Mix Neighbors (Huang, Wang, Fang and Chen), as an estimator."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperood.detectors.modes import usual_modes
from hyperood.detectors.open_set import OpenSetDetector
from hyperood.nodes import Backbone, Labels, MixingNetwork, NetworkInput, NodeGraph, train_network
from hyperood.scoring import Scorer


class LMN(OpenSetDetector):
    """A graph network that learns which neighbours to mix, and thereby which nodes are unfamiliar.

    A predictor gives each edge a probability of being in distribution, which weighs it in the
    backbone. Both minimise the negative ELBO: the backbone on the training nodes, and the
    predictor on the validation nodes. A node's score is the entropy of its label.

    Args:
        backbone: "gcnii" or "appnp".
        hidden: The width of the hidden states.
        layers: How many times neighbours are aggregated.
        prior: The prior probability of being in distribution. None leaves out the predictor and
            the latent variable, which gives the plain backbone.
        epochs: The number of training steps, each on the whole graph.
        learning_rate: Adam's, for the backbone.
        bilevel: False trains the predictor on the training nodes instead.
        weight: The edge key or attribute with the weights; see `fit`. None ignores weights.
        calibration: The share of the validation nodes that is held out for p-values; 0 gives none.
            Without a `val_mask`, two thirds of the labelled nodes count as validation nodes.
        device: Where the network trains and runs.
        random_state: The seed of the split, the first weights and the dropout.

    Attributes:
        network_: The trained `MixingNetwork`.
        history_: Lists of `epoch`, and of the `train` and `validation` cross-entropy there.

    Example:
        >>> import networkx as nx
        >>> graph = nx.karate_club_graph()
        >>> LMN(epochs=10).fit(graph, labels="club").class_proba(graph).shape
        (34, 2)
    """

    def __init__(
        self,
        backbone: str = "gcnii",
        *,
        hidden: int = 32,
        layers: int = 8,
        prior: float | None = 0.5,
        epochs: int = 100,
        learning_rate: float = 0.02,
        bilevel: bool = True,
        weight: str | None = "weight",
        calibration: float = 0.5,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.backbone = backbone
        self.hidden = hidden
        self.layers = layers
        self.prior = prior
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.bilevel = bilevel
        self.weight = weight
        self.calibration = calibration
        self.device = device
        self.random_state = random_state

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return super().get_state() | {
            "network": dict(self.network_.state_dict()),
            "history": self.history_,
            "calibration_scores": [scorer.calibration_scores_ for scorer in self.scorers_],
        }

    @usual_modes()
    def set_state(self, state: dict[str, Any]) -> Self:
        """Restore what `get_state` returned."""
        super().set_state(state)
        self.history_ = state["history"]
        self.scorers_ = [Scorer().calibrate(scores) for scores in state["calibration_scores"]]
        self.network_ = self._new_network(0)
        self.network_.load_state_dict(state["network"])
        return self

    def _learn(self, graph: NodeGraph, labels: Labels, seed: int) -> None:
        if min(self.hidden, self.layers, self.epochs) < 1:
            raise ValueError("hidden, layers and epochs must each be at least 1.")
        if len(labels.classes) < 2:
            raise ValueError("LMN needs labels of two classes or more; NodeDetector does with one.")
        self.network_, features = self._new_network(seed), self.features_.transform(graph)
        inputs, cut = (NetworkInput(each, features) for each in (graph, graph.cut(labels.train)))
        self.history_ = train_network(
            self.network_,
            inputs,
            labels,
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            bilevel=self.bilevel,
            seed=seed,
        )
        # For the fitted graph, and then for any other.
        self.scorers_ = [
            Scorer().calibrate(self._entropy(each)[labels.calibration]) for each in (inputs, cut)
        ]

    def _new_network(self, seed: int) -> MixingNetwork:
        sizes = len(self.features_.center), len(self.classes_)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            backbone = Backbone(*sizes, self.backbone, self.hidden, self.layers)
            if self.prior is None:
                return MixingNetwork(backbone).to(self.device)
            return MixingNetwork.with_gate(backbone, self.prior).to(self.device)

    def _inputs(self, graph: NodeGraph) -> NetworkInput:
        return NetworkInput(graph, self.features_.transform(graph))

    @torch.no_grad()
    def _entropy(self, inputs: NetworkInput) -> NDArray[np.float64]:
        return self.network_.scores(inputs, *self.network_(inputs)).numpy(force=True)

    def _edge_facts(self) -> str:
        return "mixed by the network"

    def _scores(self, graph: NodeGraph) -> NDArray[np.float64]:
        return self._entropy(self._inputs(graph))

    def _p_values(self, graph: NodeGraph) -> NDArray[np.float64]:
        return self.scorers_[self._is_new(graph)].p_values(self._scores(graph))

    @torch.no_grad()
    def _logits(self, graph: NodeGraph) -> Tensor:
        return self.network_(self._inputs(graph))[0]
