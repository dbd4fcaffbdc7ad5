"""HGOOD-D: hyperbolic hierarchical contrast between a bottleneck subgraph and a structure view."""

from hyperood.encoders.hgood.encoder import HGOODEncoder

__all__ = ["HGOODEncoder"]
