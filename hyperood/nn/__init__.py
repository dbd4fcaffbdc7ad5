"""torch modules. Those for graphs are imported from their own files."""

from hyperood.nn.embedding import ManifoldEmbedding
from hyperood.nn.prototypes import Prototypes

__all__ = ["ManifoldEmbedding", "Prototypes"]
