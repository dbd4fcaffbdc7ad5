"""Packed graphs, and their conversion from molecules, PyG, OGB and NetworkX objects."""

from hyperood.data.atom_tables import ATOM_COLUMNS
from hyperood.data.graphs import Graphs
from hyperood.data.molecules import to_molecule
from hyperood.data.records import Records, pack
from hyperood.data.schema import GraphSchema

__all__ = ["ATOM_COLUMNS", "GraphSchema", "Graphs", "Records", "pack", "to_molecule"]
