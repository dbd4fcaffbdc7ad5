"""The parts of open-set node classification, from a checked graph to a trained network."""

from hyperood.nodes.backbone import Backbone
from hyperood.nodes.bilevel import outer_loss, train_network
from hyperood.nodes.classifier import Classifier
from hyperood.nodes.features import FeatureMap
from hyperood.nodes.graph import NodeGraph
from hyperood.nodes.inputs import NetworkInput
from hyperood.nodes.labels import Labels
from hyperood.nodes.mixing import MixingNetwork
from hyperood.nodes.networks import read_network

__all__ = [
    "Backbone",
    "Classifier",
    "FeatureMap",
    "Labels",
    "MixingNetwork",
    "NetworkInput",
    "NodeGraph",
    "outer_loss",
    "read_network",
    "train_network",
]
