"""k-means, prototype hierarchies and trees on any geoopt manifold."""

from hyperood.cluster.hierarchy import HierarchicalKMeans
from hyperood.cluster.kmeans import KMeans
from hyperood.cluster.tree import Tree

__all__ = ["HierarchicalKMeans", "KMeans", "Tree"]
