"""Remove the charges that depend on pH or on the drawing, without renumbering atoms."""

from rdkit import Chem

USUAL_VALENCE = {6: 4, 7: 3, 8: 2, 9: 1, 15: 3, 16: 2, 17: 1, 34: 2, 35: 1, 53: 1}
_CHARGED = Chem.MolFromSmarts("[!+0]")
_HYPERVALENT = frozenset((15, 16, 33, 34))
# The other resonance form of an azide, a diazo compound or nitrous oxide.
_DIAZONIUM_YLIDE = Chem.MolFromSmarts("[#6,#7,#8;-]-[N+]#[N;+0]")


def neutralize(mol: Chem.Mol) -> Chem.Mol:
    """Add or remove protons wherever that removes a charge, on a molecule not yet sanitised.

    Each site is judged alone, so that an inner salt and its hydrochloride end up the same.
    """
    charged = mol.GetSubstructMatches(_CHARGED, uniquify=False, maxMatches=mol.GetNumAtoms())
    if not charged:
        return mol
    mol.UpdatePropertyCache(strict=False)
    for anion, cation, last in mol.GetSubstructMatches(_DIAZONIUM_YLIDE):
        for index, charge in ((anion, 0), (last, -1)):
            atom = mol.GetAtomWithIdx(index)
            set_atom(atom, charge, atom.GetTotalNumHs())
            mol.GetBondBetweenAtoms(index, cation).SetBondType(Chem.BondType.DOUBLE)
    for (index,) in charged:
        atom = mol.GetAtomWithIdx(index)
        charge, element = atom.GetFormalCharge(), atom.GetAtomicNum()
        if charge == 0 or element not in USUAL_VALENCE:
            continue
        if charge < 0:
            _neutralize_anion(mol, atom)
        elif (
            charge == 1 and element != 6 and atom.GetTotalNumHs() and not _opposite_neighbors(atom)
        ):
            set_atom(atom, 0, atom.GetTotalNumHs() - 1)
    return mol


def set_atom(atom: Chem.Atom, charge: int, hydrogens: int) -> None:
    """Fix an atom's formal charge and its count of hydrogens."""
    atom.SetFormalCharge(charge)
    atom.SetNoImplicit(True)
    atom.SetNumExplicitHs(hydrogens)
    atom.SetNumRadicalElectrons(0)


def _opposite_neighbors(atom: Chem.Atom) -> list[Chem.Atom]:
    charge = atom.GetFormalCharge()
    return [other for other in atom.GetNeighbors() if other.GetFormalCharge() * charge < 0]


def _neutralize_anion(mol: Chem.Mol, atom: Chem.Atom) -> None:
    charge, hydrogens = atom.GetFormalCharge(), atom.GetTotalNumHs()
    cations = _opposite_neighbors(atom)
    if not cations:
        if atom.GetTotalDegree() - charge <= USUAL_VALENCE[atom.GetAtomicNum()]:
            set_atom(atom, 0, hydrogens - charge)
        return
    cation = cations[0]
    bond = mol.GetBondBetweenAtoms(atom.GetIdx(), cation.GetIdx())
    if cation.GetAtomicNum() in _HYPERVALENT and bond.GetBondType() == Chem.BondType.SINGLE:
        # A sulfoxide, phosphine oxide or ylide that was drawn with separate charges.
        bond.SetBondType(Chem.BondType.DOUBLE)
        set_atom(cation, cation.GetFormalCharge() - 1, cation.GetTotalNumHs())
        set_atom(atom, charge + 1, hydrogens)
    elif atom.GetAtomicNum() == 8 and _has_spare_anion(cation):
        set_atom(atom, 0, hydrogens - charge)


def _has_spare_anion(cation: Chem.Atom) -> bool:
    """True for nitrate, and false for a nitro group, which keeps its charged oxygen."""
    return len(_opposite_neighbors(cation)) > cation.GetFormalCharge()
