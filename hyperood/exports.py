"""Where each top-level name lives. Names load on first use, so `--help` does not wait for torch."""

from importlib import import_module
from typing import Any

HOMES = {
    "HGOODD": "detectors.hgoodd",
    "LMN": "detectors.lmn",
    "EmbeddingDetector": "detectors.embedding",
    "ErrorModel": "detectors.errors",
    "GraphDetector": "detectors.graph",
    "GraphEncoder": "encoders",
    "NodeDetector": "detectors.node",
    "PyGEncoder": "encoders",
    "Scorer": "scoring",
    "View": "scoring",
    "audit": "batch.audit",
    "check_encoder": "encoders",
    "demo_molecules": "data.demo",
    "explanation_html": "report.notebook",
    "load": "detectors.loading",
    "read_graphs": "io",
    "score_chunks": "batch.runner",
    "score_dataframe": "batch.distributed",
    "score_file": "batch.runner",
    "write_report": "report",
}


def resolve(name: str) -> Any:
    """Return the top-level object of this name."""
    if name not in HOMES:
        raise AttributeError(f"module 'hyperood' has no attribute {name!r}")
    return getattr(import_module(f"hyperood.{HOMES[name]}"), name)
