"""HGOOD-D: hyperbolic hierarchical contrast between a bottleneck subgraph and a structure view."""

from hyperood.encoders.hgood.encoder import HGOODEncoder
from hyperood.encoders.hgood.settings import HGOODSettings

__all__ = ["HGOODEncoder", "HGOODSettings"]
