"""torch modules. Those for graphs are imported from their own files."""

from hyperood.nn.embedding import ManifoldEmbedding
from hyperood.nn.head import PrototypeHead
from hyperood.nn.logistic import HyperbolicLogisticRegression
from hyperood.nn.prototypes import Prototypes

__all__ = ["HyperbolicLogisticRegression", "ManifoldEmbedding", "PrototypeHead", "Prototypes"]
