"""Find the graphs, molecules or nodes that are unlike the ones you trained on."""

from typing import TYPE_CHECKING

from hyperood.exports import resolve as __getattr__  # noqa: F401
from hyperood.version import __version__ as __version__

if TYPE_CHECKING:
    from hyperood.batch.audit import audit
    from hyperood.batch.runner import score_chunks, score_file
    from hyperood.data.demo import demo_molecules
    from hyperood.detectors.embedding import EmbeddingDetector
    from hyperood.detectors.errors import ErrorModel
    from hyperood.detectors.graph import GraphDetector
    from hyperood.detectors.hgoodd import HGOODD
    from hyperood.detectors.lmn import LMN
    from hyperood.detectors.loading import load
    from hyperood.detectors.node import NodeDetector
    from hyperood.encoders import GraphEncoder, PyGEncoder, check_encoder
    from hyperood.io import read_graphs
    from hyperood.report import write_report
    from hyperood.scoring import Scorer, View

__all__ = [
    "HGOODD",
    "LMN",
    "EmbeddingDetector",
    "ErrorModel",
    "GraphDetector",
    "GraphEncoder",
    "NodeDetector",
    "PyGEncoder",
    "Scorer",
    "View",
    "audit",
    "check_encoder",
    "demo_molecules",
    "load",
    "read_graphs",
    "score_chunks",
    "score_file",
    "write_report",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
