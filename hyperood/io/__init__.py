"""Read molecules, graphs and embeddings from files."""

from hyperood.io.formats import FORMATS
from hyperood.io.opening import Embeddings, Input
from hyperood.io.reading import (
    holds_embeddings,
    read_chunks,
    read_embeddings,
    read_graphs,
    read_table,
)
from hyperood.io.schema import Schema

__all__ = [
    "FORMATS",
    "Embeddings",
    "Input",
    "Schema",
    "holds_embeddings",
    "read_chunks",
    "read_embeddings",
    "read_graphs",
    "read_table",
]
