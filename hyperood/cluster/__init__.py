"""k-means and prototype hierarchies on any geoopt manifold."""

from hyperood.cluster.hierarchy import HierarchicalKMeans
from hyperood.cluster.kmeans import KMeans

__all__ = ["HierarchicalKMeans", "KMeans"]
