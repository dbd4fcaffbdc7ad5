"""Bemis-Murcko scaffolds of packed molecules."""

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data.assembly import RawGraphs, assemble
from hyperood.data.atom_tables import AROMATIC, ELEMENT
from hyperood.data.colors import graph_keys
from hyperood.data.graphs import Graphs, offsets


def scaffold_atoms(molecules: Graphs) -> NDArray[np.bool_]:
    """Return (N,): the atoms of rings, of their linkers, and those doubly bonded to either."""
    near, far = molecules.edge_index
    core = np.ones(len(molecules.labels), bool)
    while (tips := core & (np.bincount(near, core[far], len(core)) < 2)).any():
        core &= ~tips
    core[near[core[far] & (molecules.edge_labels == int(Chem.BondType.DOUBLE))]] = True
    return core


def scaffold_names(molecules: Graphs) -> NDArray[np.object_]:
    """Return (G,) text that is equal for equal scaffolds, and blank where there is no ring."""
    if len(molecules) and not any(molecules.smiles):
        raise ValueError("Only molecules have scaffolds; give other items a group each.")
    return np.concatenate([_names(part) for part in molecules.chunks()])


def _names(molecules: Graphs) -> NDArray[np.object_]:
    atoms, (near, far) = scaffold_atoms(molecules), molecules.edge_index
    places, bonds = offsets(atoms), atoms[near] & atoms[far]
    node_ptr = places[molecules.node_ptr]
    edges = places[np.stack([near, far], 1)] - node_ptr[molecules.batch[near], None]
    raw = RawGraphs(
        np.diff(node_ptr),
        np.diff(offsets(bonds)[molecules.edge_ptr[molecules.node_ptr]]),
        edges[bonds],
        molecules.edge_labels[bonds],
        molecules.labels[atoms][:, [ELEMENT, AROMATIC]],
        molecules.attributes[atoms],
    )
    return np.where(raw.sizes > 0, graph_keys(assemble(raw)).astype(str), "").astype(object)
