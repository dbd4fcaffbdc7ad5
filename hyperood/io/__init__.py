"""Read molecules, graphs and embeddings from files."""

from hyperood.io.embeddings import Embeddings, holds_embeddings, read_embeddings
from hyperood.io.reading import read_chunks, read_graphs
from hyperood.io.sources import FORMATS
from hyperood.io.tables import read_table

__all__ = [
    "FORMATS",
    "Embeddings",
    "holds_embeddings",
    "read_chunks",
    "read_embeddings",
    "read_graphs",
    "read_table",
]
