"""The views of raw vectors: what `EmbeddingDetector` learns before it measures distances."""

from hyperood.encoders.vectors.encoder import Points, VectorEncoder
from hyperood.encoders.vectors.recipe import Recipe, Scaling

__all__ = ["Points", "Recipe", "Scaling", "VectorEncoder"]
