"""Indexes over a bank of points, dense or sparse."""

from hyperood.neighbors.index import Points, distances_to, index_over

__all__ = ["Points", "distances_to", "index_over"]
