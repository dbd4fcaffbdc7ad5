"""Find the graphs, molecules or nodes that are unlike the ones you trained on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperood.data.demo import demo_molecules
    from hyperood.detectors.embedding import EmbeddingDetector
    from hyperood.detectors.graph import GraphDetector
    from hyperood.detectors.hgoodd import HGOODD
    from hyperood.detectors.lmn import LMN
    from hyperood.detectors.loading import load
    from hyperood.detectors.node import NodeDetector
    from hyperood.detectors.runner import score_chunks, score_file
    from hyperood.encoders import GraphEncoder, PyGEncoder, check_encoder
    from hyperood.io import read_graphs
    from hyperood.report import write_report
    from hyperood.scoring import View

__version__ = "0.1.0"
__all__ = [
    "HGOODD",
    "LMN",
    "EmbeddingDetector",
    "GraphDetector",
    "GraphEncoder",
    "NodeDetector",
    "PyGEncoder",
    "View",
    "check_encoder",
    "demo_molecules",
    "load",
    "read_graphs",
    "score_chunks",
    "score_file",
    "write_report",
]

# Loaded on first use, so that `hyperood --help` does not wait for torch.
_HOMES = {
    "HGOODD": "detectors.hgoodd",
    "LMN": "detectors.lmn",
    "EmbeddingDetector": "detectors.embedding",
    "GraphDetector": "detectors.graph",
    "GraphEncoder": "encoders",
    "NodeDetector": "detectors.node",
    "PyGEncoder": "encoders",
    "View": "scoring",
    "check_encoder": "encoders",
    "demo_molecules": "data.demo",
    "load": "detectors.loading",
    "read_graphs": "io",
    "write_report": "report",
    "score_chunks": "detectors.runner",
    "score_file": "detectors.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hyperood' has no attribute {name!r}")
    return getattr(import_module(f"hyperood.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
