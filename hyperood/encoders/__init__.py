"""Graph encoders: adapters that turn graphs into named views of points on manifolds."""

from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.checks import check_encoder
from hyperood.encoders.counts import CountsEncoder
from hyperood.encoders.hgood import HGOODEncoder
from hyperood.encoders.hgood.settings import HGOODSettings
from hyperood.encoders.moments import MomentsEncoder
from hyperood.encoders.pyg import PyGEncoder

__all__ = [
    "CountsEncoder",
    "GraphEncoder",
    "HGOODEncoder",
    "HGOODSettings",
    "MomentsEncoder",
    "PyGEncoder",
    "check_encoder",
]
