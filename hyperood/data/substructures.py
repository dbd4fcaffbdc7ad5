"""A part that most molecules of a family share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from hyperood.data.graphs import Graphs
from hyperood.data.molecules import to_molecule

Bonds: TypeAlias = frozenset[int]

_SAMPLE = 60
_FEWEST_BONDS, _MOST_BONDS = 4, 80
# A hydrocarbon with fewer, such as toluene, is in so many molecules that it describes no family.
_FEWEST_HYDROCARBON_BONDS = 10


def shared_substructure(molecules: Graphs, typical: int) -> str:
    """Return the SMILES of a large part of the `typical` one that two thirds of them have, or "".

    The part grows by whole rings and by the bonds outside rings, while it is still shared. That is
    quick and always gives the same answer, where a search for the largest part is neither. Copies
    count once, and of more than 60 molecules a sample counts.
    """
    if not molecules.smiles[typical]:
        return ""
    distinct = sorted(set(molecules.smiles))
    sample = list(map(to_molecule, distinct[:: 1 + (len(distinct) - 1) // _SAMPLE]))
    model = _without_protons(to_molecule(molecules.smiles[typical]))
    ends = [{bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()} for bond in model.GetBonds()]
    atoms = set(molecules[typical].source_nodes.tolist())
    pieces = {piece: set().union(*(ends[bond] for bond in piece)) for piece in _pieces(model)}
    pieces = {piece: own for piece, own in pieces.items() if own <= atoms}

    def holders(bonds: Bonds, among: list[Chem.Mol]) -> list[Chem.Mol]:
        """Return those that have the part, or none if they are too few."""
        part, found = Chem.PathToSubmol(model, sorted(bonds)), []
        spare = len(among) - 2 * len(sample) / 3
        for tried, other in enumerate(among, 1):
            if other.HasSubstructMatch(part):
                found.append(other)
            elif tried - len(found) > spare:
                return []
        return found

    def grown(part: Bonds, among: list[Chem.Mol]) -> Bonds:
        waiting, reached = list(pieces), set(pieces[part])
        while len(part) < _MOST_BONDS:
            piece = next((piece for piece in waiting if pieces[piece] & reached), None)
            if piece is None:
                break
            waiting.remove(piece)
            if not piece <= part and (left := holders(part | piece, among)):
                part, among, reached = part | piece, left, reached | pieces[piece]
        return part

    parts: list[Bonds] = []
    for piece in list(pieces)[: 2 * _MOST_BONDS]:
        if not any(piece <= part for part in parts) and (among := holders(piece, sample)):
            parts.append(grown(piece, among))
    written = (_telling_smiles(model, part) for part in sorted(parts, key=len, reverse=True))
    return next(filter(None, written), "")


def have_substructure(molecules: Graphs, smiles: str) -> NDArray[np.bool_]:
    """Return (G,) whether each molecule holds this result of `shared_substructure`."""
    part = Chem.MolFromSmiles(smiles)
    return np.array([to_molecule(own).HasSubstructMatch(part) for own in molecules.smiles], bool)


def _without_protons(mol: Chem.Mol) -> Chem.Mol:
    """Free the hydrogens, so that a cut leaves no radical, and a salt matches its base."""
    for atom in mol.GetAtoms():
        atom.SetIsotope(0)
        if not atom.GetIsAromatic():
            paired = any(other.GetFormalCharge() > 0 for other in atom.GetNeighbors())  # as in NO2
            protonation = (atom.GetTotalNumHs() or atom.GetDegree() == 1) and not paired
            atom.SetFormalCharge(0 if protonation else atom.GetFormalCharge())
            atom.SetNumExplicitHs(0)
            atom.SetNoImplicit(False)
    return mol


def _pieces(mol: Chem.Mol) -> list[Bonds]:
    """Return the rings, and the bonds outside rings, each with any aromatic system that it touches.

    Half an aromatic system, or a pyridone without its oxygen, would be no molecule.
    """
    systems: dict[int, Bonds] = {}  # of each aromatic atom
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
    for index, bond in enumerate(mol.GetBonds()):
        aromatic = bond.GetBeginAtom().GetIsAromatic() or bond.GetEndAtom().GetIsAromatic()
        if aromatic and bond.GetBondType() in (Chem.BondType.AROMATIC, Chem.BondType.DOUBLE):
            joined = frozenset([index]).union(*(systems.get(end, ()) for end in ends[index]))
            systems |= {end: joined for other in joined for end in ends[other]}
    chains = [(bond.GetIdx(),) for bond in mol.GetBonds() if not bond.IsInRing()]
    pieces = (
        frozenset(bonds).union(*(systems.get(end, ()) for bond in bonds for end in ends[bond]))
        for bonds in [*mol.GetRingInfo().BondRings(), *chains]
    )
    return list(dict.fromkeys(pieces))


def _telling_smiles(mol: Chem.Mol, bonds: Bonds) -> str:
    """Return the part's SMILES, or "" if it says too little or is no molecule."""
    kept: dict[int, int] = {}
    part = Chem.PathToSubmol(mol, sorted(bonds), atomMap=kept)
    for source, index in kept.items():
        atom = part.GetAtomWithIdx(index)
        if atom.GetIsAromatic() and atom.GetAtomicNum() != 6:  # as the N of an N-methylpyrrole
            cut = mol.GetAtomWithIdx(source).GetDegree() - atom.GetDegree()
            atom.SetNumExplicitHs(atom.GetNumExplicitHs() + cut)
    hydrocarbon = all(atom.GetAtomicNum() == 6 for atom in part.GetAtoms())
    if len(bonds) < (_FEWEST_HYDROCARBON_BONDS if hydrocarbon else _FEWEST_BONDS):
        return ""
    part.UpdatePropertyCache(strict=False)
    smiles = Chem.MolToSmiles(part, isomericSmiles=False)
    with rdBase.BlockLogs():
        return smiles if Chem.MolFromSmiles(smiles) else ""
