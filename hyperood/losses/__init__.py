"""Contrastive losses on any geoopt manifold. Each gives one value a row."""

from hyperood.losses.contrastive import (
    bottleneck_loss,
    hierarchical_loss,
    info_nce,
    prototype_nce,
    supervised_contrastive,
)
from hyperood.losses.weights import adaptive_weights

__all__ = [
    "adaptive_weights",
    "bottleneck_loss",
    "hierarchical_loss",
    "info_nce",
    "prototype_nce",
    "supervised_contrastive",
]
