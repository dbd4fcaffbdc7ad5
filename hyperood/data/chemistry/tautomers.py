"""Redraw molecules as one tautomer and one resonance form, without renumbering their atoms."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data.atom_tables import (
    AROMATIC,
    CHARGE,
    DEGREE,
    ELEMENT,
    HYBRIDIZATION,
    HYDROGENS,
    IN_RING,
    atom_tables,
)
from hyperood.data.chemistry.charges import neutralize, set_atom
from hyperood.data.chemistry.conjugation import (
    AROMATIC_BOND,
    DOUBLE,
    MAX_REDRAWN_ATOMS,
    SINGLE,
    preferred_forms,
)
from hyperood.data.graphs import gather_ranges
from hyperood.jit import kernel

Tables = tuple[NDArray, NDArray, NDArray, NDArray]

# The other steps concern metals and stereochemistry, which a standardised molecule is without.
USUAL_STEPS = (
    Chem.SANITIZE_ALL
    ^ Chem.SANITIZE_CLEANUP_ORGANOMETALLICS
    ^ Chem.SANITIZE_CLEANUPATROPISOMERS
    ^ Chem.SANITIZE_CLEANUPCHIRALITY
)
_SP3 = int(Chem.HybridizationType.SP3)
_ACTIVATED = "$(*-[$(C=O),$(C#N),$([N+](=O)[O-])])"
# Shifts that `preferred_forms` leaves out, since a carbon, S or P takes part. Each goes one way
# only, so that isomers such as the butenes stay apart. A hydrogen moves from the first numbered
# atom to the last, and the bonds between them swap. They are matched on the Kekulé form.
_SHIFTS = {
    "enol": "[O,S;H1:1]-[C:2]=[C:3]",
    "hydroxy group on a five-ring": "[OH:1]-[c;r5:2]=[c:3]",
    "4-hydroxy-2-pyrone or -pyridone": "[OH:1]-[c:2]1=[c:3]-c(=O)~a~a~a1",
    "activated imine": f"[CX4;!H0;{_ACTIVATED}:1]-[C:2]=[NX2;R,!$(*-[#7,#8]):3]",
    "plain enamine": "[NX3;!H0;!$(N-[!#6]);!$(N-C=[O,S,N]):1]-[C:2]=[C;!$(*-[!$([CX4])]):3]",
    "2,4-cyclohexadienone": "[CX4;!H0:1]1-[C:2](=[O,NX2:3])-C=C-C=C1",
    "2,5-cyclohexadienone": "[CX4;!H0:1]1-[C:2]=[C:3]-[C:4](=[O,NX2:5])-C=C1",
    "3H-indole": "[CX4;!H0:1]1-[C:2]=[NX2:3]-c~c1",
    "3H-pyrrole or 4H-azole": "[CX4;!H0:1]1-[C:2]=[NX2:3]-[C,N]=[C,N]1",
    "nitroso or azo alkane": "[CX4;!H0:1]-[NX2:2]=[O,$(N-c):3]",
    "aci-nitro group": "[OH:1]-[N+;$(*-[O-]):2]=[C:3]",
    "sulfonimidic acid": "[OH:1]-[SX4:2]=[NX2:3]",
    "phosphite": "[OH:1]-[PX3:2]",
}
_MAX_ROUNDS = 32


def _compiled(smarts: str) -> tuple[Chem.Mol, list[int]]:
    pattern = Chem.MolFromSmarts(smarts)
    return pattern, [atom.GetIdx() for atom in pattern.GetAtoms() if atom.GetAtomMapNum()]


_PATTERNS = [_compiled(smarts) for smarts in _SHIFTS.values()]


def to_one_form(binaries: list[bytes], tautomers: bool) -> Tables:
    """Put neutralised molecules into their preferred form, and return their `atom_tables`.

    Only those that a test on the arrays picks out are opened in RDKit again.

    Args:
        binaries: Each molecule's `ToBinary`. Entries are replaced in place.
        tautomers: Whether hydrogens move too, or only charges.
    """
    whole = tables = atom_tables(binaries)
    pending = np.arange(len(binaries))
    for _ in range(_MAX_ROUNDS):
        pending = pending[_step(binaries, pending.tolist(), tables, tautomers)]
        if not len(pending):
            break
        tables = atom_tables([binaries[index] for index in pending])
        for ptr, rows, redrawn in zip(whole[:2], whole[2:], tables[2:], strict=True):
            rows[gather_ranges(ptr, pending)[0]] = redrawn
    return whole


def _step(binaries: list[bytes], indices: list[int], tables: Tables, tautomers: bool) -> list[int]:
    """Redraw each of `binaries[indices]` once, and return the positions of those that changed."""
    atom_ptr, bond_ptr, atoms, bonds = tables
    changed, protonation, orders = preferred_forms(*tables, tautomers)
    redrawn = []
    for row in np.flatnonzero(changed | _may_shift(*tables) if tautomers else changed).tolist():
        mol = Chem.Mol(binaries[indices[row]])  # type: ignore[call-overload]
        try:
            if changed[row]:
                own, links = slice(*atom_ptr[row : row + 2]), slice(*bond_ptr[row : row + 2])
                mol = _redraw(mol, atoms[own], protonation[own], bonds[links, 2], orders[links])
            elif not _shift(mol):
                continue
            Chem.SanitizeMol(mol, USUAL_STEPS)
        except Chem.MolSanitizeException:
            continue  # RDKit accepts no other form of this molecule, so it stays as drawn
        binaries[indices[row]] = mol.ToBinary(0)
        redrawn.append(row)
    return redrawn


def _redraw(
    mol: Chem.Mol, atoms: NDArray, after: NDArray, old_orders: NDArray, orders: NDArray
) -> Chem.Mol:
    """Give atoms their new charges and hydrogens, and bonds their new orders."""
    before = atoms[:, CHARGE : HYDROGENS + 1]
    Chem.RemoveStereochemistry(mol)
    Chem.Kekulize(mol, clearAromaticFlags=True)
    for index in np.flatnonzero((before != after).any(1)).tolist():
        set_atom(mol.GetAtomWithIdx(index), *after[index].tolist())
    for index in np.flatnonzero(old_orders != orders).tolist():
        mol.GetBondWithIdx(index).SetBondType(Chem.BondType.values[orders[index]])
    return mol if np.array_equal(before[:, 0], after[:, 0]) else neutralize(mol)


def _shift(mol: Chem.Mol) -> bool:
    """Make the first of `_SHIFTS` that applies, if any does."""
    kekule = Chem.Mol(mol)
    Chem.Kekulize(kekule)
    for pattern, numbered in _PATTERNS:
        if kekule.HasSubstructMatch(pattern):
            matches = kekule.GetSubstructMatches(pattern, uniquify=False)
            paths = [[match[index] for index in numbered] for match in matches]
            break
    else:
        return False
    Chem.RemoveStereochemistry(mol)
    ranks = Chem.CanonicalRankAtoms(mol, includeIsotopes=False, includeAtomMaps=False)
    path = min(paths, key=lambda path: [ranks[index] for index in path])
    Chem.Kekulize(mol, clearAromaticFlags=True)
    for index, gain in ((path[0], -1), (path[-1], 1)):
        atom = mol.GetAtomWithIdx(index)
        set_atom(atom, atom.GetFormalCharge(), atom.GetTotalNumHs() + gain)
    for step, ends in enumerate(pairwise(path)):
        order = Chem.BondType.SINGLE if step % 2 else Chem.BondType.DOUBLE
        mol.GetBondBetweenAtoms(*ends).SetBondType(order)
    return True


@kernel(nogil=True)
def _may_shift(atom_ptr: NDArray, bond_ptr: NDArray, atoms: NDArray, bonds: NDArray) -> NDArray:
    """Return (G,): False for nearly all molecules that none of `_SHIFTS` matches, and no others."""
    found = np.zeros(len(atom_ptr) - 1, np.bool_)
    for i in range(len(found)):
        own, links = atoms[atom_ptr[i] : atom_ptr[i + 1]], bonds[bond_ptr[i] : bond_ptr[i + 1]]
        if len(own) > MAX_REDRAWN_ATOMS:
            continue
        partner = np.full(len(own), -1)
        for first, second, order in links:
            if order == DOUBLE:
                partner[first], partner[second] = second, first
        # Neighbours across single bonds: those in a written double bond, and any that conjugate.
        doubled, unsaturated = np.zeros(len(own), np.int64), np.zeros(len(own), np.int64)
        for first, second, order in links:
            for atom, other in ((first, second), (second, first)):
                if order == SINGLE:
                    flat = own[other, ELEMENT] == 6 and own[other, HYBRIDIZATION] != _SP3
                    doubled[atom] += partner[other] >= 0
                    unsaturated[atom] += flat or partner[other] >= 0
        for first, second, order in links:
            for giver, center in ((first, second), (second, first)):
                if order != SINGLE or own[giver, HYDROGENS] == 0:
                    continue
                element, middle = own[giver, ELEMENT], own[center, ELEMENT]
                far = own[partner[center], ELEMENT] if partner[center] >= 0 else 0
                alkene = middle == 6 and far == 6
                if element > 7:
                    found[i] |= alkene or middle > 8 or own[center, CHARGE] > 0
                    found[i] |= own[center, AROMATIC] == 1 and _near_heterocycle(own, links, center)
                elif element == 7:
                    found[i] |= alkene and unsaturated[partner[center]] == 0
                elif own[giver, DEGREE] == 4 and far:
                    found[i] |= far == 7 and unsaturated[giver] > 1
                    found[i] |= alkene and doubled[giver] > 1 and own[giver, IN_RING] == 1
                    found[i] |= middle == 7 and far != 6
    return found


@kernel()
def _near_heterocycle(atoms: NDArray, bonds: NDArray, start: int) -> bool:
    """Whether an aromatic atom is within three aromatic bonds of one that is not a carbon."""
    steps = np.full(len(atoms), 4)
    steps[start] = 0
    for _ in range(3):
        for first, second, order in bonds:
            if order == AROMATIC_BOND:
                for atom, other in ((first, second), (second, first)):
                    steps[other] = min(steps[other], steps[atom] + 1)
                    if steps[other] < 4 and atoms[other, ELEMENT] != 6:
                        return True
    return False
