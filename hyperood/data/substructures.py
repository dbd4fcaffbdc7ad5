"""A part that most molecules of a family share."""

import numpy as np
from rdkit import Chem

from hyperood.data.graphs import Graphs
from hyperood.data.molecules import to_molecule

_SAMPLE = 24
_SUPPORT = 2 / 3
_FEWEST_BONDS, _MOST_BONDS = 4, 80


def shared_substructure(molecules: Graphs, typical: int) -> str:
    """Return the SMILES of a large part of the `typical` one that two thirds of them have, or "".

    The part grows from a ring or bond, by whole rings and single bonds, while it is still shared.
    That is quick and always gives the same answer, where a search for the largest part is neither.
    """
    if not molecules.smiles[typical]:
        return ""
    sample = list(map(to_molecule, molecules.smiles[:: 1 + (len(molecules) - 1) // _SAMPLE]))
    model = to_molecule(molecules.smiles[typical])
    for atom in model.GetAtoms():  # so that a cut leaves no radical, and a salt matches its base
        if not atom.GetIsAromatic():
            protonation = atom.GetTotalNumHs() or atom.GetDegree() == 1
            atom.SetFormalCharge(0 if protonation else atom.GetFormalCharge())
            atom.SetNumExplicitHs(0)
            atom.SetNoImplicit(False)
    atoms = set(molecules[typical].source_nodes.tolist())
    ends = [{bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()} for bond in model.GetBonds()]
    rings = [frozenset(ring) for ring in model.GetRingInfo().BondRings()]
    pieces = [*rings, *(frozenset([bond]) for bond in range(len(ends)))]
    pieces = [piece for piece in pieces if all(ends[bond] <= atoms for bond in piece)]

    def is_shared(bonds: frozenset[int]) -> bool:
        part = Chem.PathToSubmol(model, sorted(bonds))
        return bool(np.mean([other.HasSubstructMatch(part) for other in sample]) >= _SUPPORT)

    def grown(part: frozenset[int]) -> frozenset[int]:
        waiting = list(pieces)
        while len(part) < _MOST_BONDS:
            reached = set().union(*(ends[bond] for bond in part))
            piece = next((p for p in waiting if any(ends[bond] & reached for bond in p)), None)
            if piece is None:
                break
            waiting.remove(piece)
            # A bond of an aromatic ring means nothing without that ring.
            whole = len(piece) > 1 or not model.GetBondWithIdx(min(piece)).GetIsAromatic()
            if whole and not piece <= part and is_shared(part | piece):
                part |= piece
        return part

    best, seen = frozenset[int](), frozenset[int]()
    for piece in pieces[: len(rings) + _MOST_BONDS]:
        aromatic_bond = len(piece) == 1 and model.GetBondWithIdx(min(piece)).GetIsAromatic()
        if not piece <= seen and not aromatic_bond and is_shared(piece):
            seen |= (part := grown(piece))
            best = max(best, part, key=len)
    if len(best) < _FEWEST_BONDS:
        return ""
    shared = Chem.PathToSubmol(model, sorted(best))
    shared.UpdatePropertyCache(strict=False)
    return Chem.MolToSmiles(shared, isomericSmiles=False)
