"""Molecules and graphs in a few hundred bytes each, for the page to draw when they are asked for.

A finished picture of a molecule takes five times the bytes, and four times as long to make.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from hyperood.batch.workers import map_in_order
from hyperood.data import Graphs, to_molecule
from hyperood.report.depiction import excerpt, fits_a_formula, heat_of

Sketch: TypeAlias = dict[str, Any]

_CHUNK = 256
_BOND_LENGTH = 100 / 1.5  # RDKit's bonds are 1.5 long, and the page's 100
_BONDS = {
    Chem.BondType.DOUBLE: "=",
    Chem.BondType.TRIPLE: "#",
    Chem.BondType.AROMATIC: ":",
    Chem.BondType.DATIVE: ">",
    Chem.BondType.ZERO: ">",
}
_WEDGES = {Chem.BondDir.BEGINWEDGE: "w", Chem.BondDir.BEGINDASH: "h"}
# Every atom but a plain carbon with a neighbour.
_LABELLED = Chem.MolFromSmarts("[!#6,!+0,!0,D0,!v4,$(*(=*)=*)]")


def sketches(
    graphs: Graphs, scores: NDArray[np.float64] | None = None, workers: int | None = None
) -> list[Sketch]:
    """Sketch each of the graphs, on all cores, and shade them by their (N,) nodes' `scores`."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(graphs), _CHUNK)]
    scores = np.zeros(len(graphs.labels)) if scores is None else scores
    parts = map_in_order(partial(_sketch_chunk, graphs, scores), chunks, workers)
    return [sketch for part in parts for sketch in part]


def _sketch_chunk(graphs: Graphs, scores: NDArray[np.float64], chunk: slice) -> list[Sketch]:
    found = []
    for row in range(len(graphs))[chunk]:
        nodes = slice(*graphs.node_ptr[row : row + 2])
        heat, smiles = heat_of(scores[nodes]), graphs.smiles[row]
        if smiles and fits_a_formula(given := to_molecule(smiles)):
            atoms = np.zeros(given.GetNumAtoms())
            atoms[graphs.source_nodes[nodes]] = heat
            found.append(molecule_sketch(given, atoms))
        else:
            found.append(_graph_sketch(graphs[row], heat))
    return found


def molecule_sketch(given: Chem.Mol, heat: NDArray[np.float64] | None = None) -> Sketch:
    """Lay out a structural formula.

    Returns:
        `xy`, two numbers an atom; `ends`, two atoms a bond, and `bonds`, a character each; `rings`;
        `labels`, each an atom with its symbol, hydrogens, charge, isotope and lone electrons; and
        `heat`, a digit an atom.
    """
    from rdkit.Chem import rdDepictor
    from rdkit.Chem.Draw import rdMolDraw2D

    heat = np.zeros(0) if heat is None else heat
    with rdBase.BlockLogs():
        mol = given
        if given.GetNumHeavyAtoms() < given.GetNumAtoms():
            for atom, value in zip(given.GetAtoms(), heat, strict=False):
                atom.SetDoubleProp("heat", value)
            mol = Chem.RemoveHs(given, sanitize=False)
            Chem.SanitizeMol(mol, catchErrors=True)
            heat = np.array([atom.GetPropsAsDict().get("heat", 0) for atom in mol.GetAtoms()])
        rdDepictor.Compute2DCoords(mol, useRingTemplates=True)
        rdDepictor.StraightenDepiction(mol)
        # This adds the hydrogens that a ring junction needs to show its stereo, after all atoms.
        mol = rdMolDraw2D.PrepareMolForDrawing(mol)
    bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
    labelled = mol.GetSubstructMatches(_LABELLED, maxMatches=mol.GetNumAtoms())
    places = mol.GetConformer().GetPositions()[:, :2] * (_BOND_LENGTH, -_BOND_LENGTH)
    return {
        "xy": (places - places.min(0)).round().astype(int).ravel().tolist(),
        "ends": [end for b in bonds for end in (b.GetBeginAtomIdx(), b.GetEndAtomIdx())],
        "bonds": "".join(
            _BONDS.get(b.GetBondType()) or _WEDGES.get(b.GetBondDir(), "-") for b in bonds
        ),
        "rings": mol.GetRingInfo().AtomRings(),
        "labels": [_label(mol.GetAtomWithIdx(index)) for (index,) in labelled],
        "heat": _digits(heat),
    }


def _label(atom: Chem.Atom) -> list:
    return [
        atom.GetIdx(),
        atom.GetSymbol(),
        atom.GetTotalNumHs(),
        atom.GetFormalCharge(),
        atom.GetIsotope(),
        atom.GetNumRadicalElectrons(),
    ]


def _graph_sketch(graph: Graphs, heat: NDArray[np.float64]) -> Sketch:
    """Give each node's earlier neighbours. The page lays them out, which here would take long."""
    nodes, shown = excerpt(graph, int(heat.argmax()))
    return {
        "links": [np.flatnonzero(row[:index]).tolist() for index, row in enumerate(shown)],
        "numbers": graph.source_nodes[nodes].tolist() if heat.any() else [],
        "heat": _digits(heat[nodes]),
        "size": len(graph.labels),
    }


def _digits(heat: NDArray[np.float64]) -> str:
    return (np.rint(9 * heat) + ord("0")).astype(np.uint8).tobytes().decode().rstrip("0")
