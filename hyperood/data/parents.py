"""Reduce a molecule to its neutral parent, without ever renumbering its atoms."""

from collections.abc import Sequence
from functools import cache

from rdkit import Chem
from rdkit.Chem import rdqueries

_CHARGED = Chem.MolFromSmarts("[!+0]")
_SALT_BOND = Chem.MolFromSmarts("[Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba,Al,Zn,Ag]~[#7,#8,#16,F,Cl,Br,I]")
_CARBON = Chem.MolFromSmarts("[#6]")
_SULFONIC = Chem.MolFromSmarts("[SX4](=O)(=O)[OH]")
_OTHER_HETEROATOM = Chem.MolFromSmarts("[!#6;!#1;!$(S(=O)(=O)[OH]);!$(O~[SX4](~O)~O)]")
_MAPPED = Chem.RWMol()
_MAPPED.AddAtom(rdqueries.HasPropQueryAtom("molAtomMapNumber"))
_USUAL_VALENCE = {6: 4, 7: 3, 8: 2, 9: 1, 15: 3, 16: 2, 17: 1, 34: 2, 35: 1, 53: 1}
_HYPERVALENT = frozenset((15, 16, 33, 34))

# When every fragment is listed, the one in the latest group is the parent.
_SOLVENTS = """
    CO CCO CC(C)O CCCO CCCCO CC(O)CO CC(C)=O CC#N CS(C)=O CN(C)C=O CC(=O)N(C)C CCOC(C)=O CCOCC
    C1CCOC1 C1COCCO1 ClCCl ClC(Cl)Cl Cc1ccccc1
"""
_ACIDS = """
    OP(O)(O)=O O[N+]([O-])=O
    OC=O CC(O)=O CCC(O)=O OC(O)=O OC(=O)C(F)(F)F OC(=O)C(Cl)Cl OC(=O)C(Cl)(Cl)Cl OCC(O)=O
    CC(O)C(O)=O CC(=O)C(O)=O CC(C)(C)C(O)=O OC(=O)C(O)=O OC(=O)CC(O)=O OC(=O)CCC(O)=O
    OC(=O)CCCC(O)=O OC(=O)CCCCC(O)=O OC(=O)CCCCCCCCC(O)=O OC(=O)C=CC(O)=O OC(=O)CC(O)C(O)=O
    OC(=O)C(O)C(O)C(O)=O OC(=O)CC(O)(CC(O)=O)C(O)=O OC(=O)CCC(=O)C(O)=O
    OC(=O)C(OC(=O)c1ccccc1)C(OC(=O)c1ccccc1)C(O)=O
    OC(=O)C(OC(=O)c1ccc(C)cc1)C(OC(=O)c1ccc(C)cc1)C(O)=O
    OCC(O)C(O)C(O)C(O)C(O)=O OCC(O)C(O)C(O)C(O)C(O)C(O)=O OC(=O)C(O)C(O)C(O)C(O)C(O)=O
    O=CC(O)C(O)C(O)C(O)C(O)=O OC1OC(C(O)=O)C(O)C(O)C1O OCC(O)C1OC(=O)C(O)=C1O
    OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(O)=O OCC(O)COP(O)(O)=O
    NC(CC(O)=O)C(O)=O NC(CCC(O)=O)C(O)=O OC(=O)C1CCC(=O)N1 CC(=O)NCC(O)=O
    OC(=O)c1ccccc1 OC(=O)c1ccccc1O OC(=O)c1cc(O)ccc1O OC(=O)c1ccccc1C(O)=O OC(=O)C(O)c1ccccc1
    OC(=O)C=Cc1ccccc1 OC(=O)CNC(=O)c1ccccc1 CC(=O)Nc1ccc(cc1)C(O)=O OC(=O)c1cccnc1
    OC(=O)c1cc(=O)[nH]c(=O)[nH]1 OC(=O)c1ccc2ccccc2c1O OC(=O)c1cc2ccccc2cc1O
    OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(O)=O)c1O OC(=O)c1ccccc1C(=O)c1ccc(O)cc1
    OC(=O)c1ccccc1C(=O)c1ccc(O)c(c1)-c1ccccc1 OC(=O)C(c1ccccc1)(c1ccccc1)c1ccccc1
    CC1(C)C(CCC1(C)C(O)=O)C(O)=O CCCCCCCCC=CCCCCCCCC(O)=O C=CCCCCCCCCC(O)=O
    OCCS(O)(=O)=O OS(=O)(=O)C(F)(F)F OS(=O)(=O)c1ccc(Cl)cc1 OS(=O)(=O)NC1CCCCC1
    CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2 CCCCC(CC)COC(=O)CC(C(=O)OCC(CC)CCCC)S(O)(=O)=O
    O=C1NS(=O)(=O)c2ccccc12 CC1=CC(=O)NS(=O)(=O)O1 FC(F)(F)S(=O)(=O)NS(=O)(=O)C(F)(F)F
    Oc1c(cc(cc1[N+]([O-])=O)[N+]([O-])=O)[N+]([O-])=O Cn1c(=O)n(C)c2nc(Cl)[nH]c2c1=O
    c1ccc(cc1)[B-](c1ccccc1)(c1ccccc1)c1ccccc1
"""
_BASES = """
    CCNCC CCN(CC)CC CC(C)N CC(C)(C)N CCN(C(C)C)C(C)C NCCO OCCNCCO OCCN(CCO)CCO CN(C)CCO CCN(CC)CCO
    OCCN1CCCC1 NCCN C1CNCCN1 C1COCCN1 NC1CCCCC1 C1CCC(CC1)NC1CCCCC1 NC(CO)(CO)CO
    CNCC(O)C(O)C(O)C(O)CO NCCCCC(N)C(O)=O NC(CCCNC(N)=N)C(O)=O NC(CCCN=C(N)N)C(O)=O
    C(CNCc1ccccc1)NCc1ccccc1 C[N+](C)(C)CCO C[N+](C)(C)C CC[N+](CC)(CC)CC CCCC[N+](CCCC)(CCCC)CCCC
"""
_FATTY_ACIDS = " ".join("C" * length + "C(O)=O" for length in range(3, 22))
_SOLVENT, _SULFONIC_ACID, _ACID, _BASE, _UNLISTED = range(5)


def disconnect_metals(mol: Chem.Mol) -> Chem.Mol:
    """Redraw salts that were drawn with bonds, such as CC(=O)O[Na], as ions."""
    bonds = mol.GetSubstructMatches(_SALT_BOND, maxMatches=mol.GetNumBonds())
    if not bonds:
        return mol
    mol.UpdatePropertyCache(strict=False)
    for metal, other in bonds:
        atom = mol.GetAtomWithIdx(other)
        order = round(mol.GetBondBetweenAtoms(metal, other).GetValenceContrib(atom))
        _set(atom, atom.GetFormalCharge() - order, atom.GetTotalNumHs())
    return _without_bonds(mol, bonds)


def neutralize(mol: Chem.Mol) -> Chem.Mol:
    """Add or remove protons wherever that removes a charge, on a molecule not yet sanitised.

    Each site is judged alone, so that an inner salt and its hydrochloride end up the same.
    """
    charged = mol.GetSubstructMatches(_CHARGED, uniquify=False, maxMatches=mol.GetNumAtoms())
    if not charged:
        return mol
    mol.UpdatePropertyCache(strict=False)
    loose = []  # protons that are atoms of their own
    for (index,) in charged:
        atom = mol.GetAtomWithIdx(index)
        charge, element = atom.GetFormalCharge(), atom.GetAtomicNum()
        if charge == 0 or element not in _USUAL_VALENCE:
            continue
        if charge < 0:
            _neutralize_anion(mol, atom)
        elif charge == 1 and element != 6 and not _opposite_neighbors(atom):
            if hydrogens := atom.GetTotalNumHs():
                _set(atom, 0, hydrogens - 1)
            elif protons := [n.GetIdx() for n in atom.GetNeighbors() if n.GetAtomicNum() == 1]:
                _set(atom, 0, 0)
                _set(mol.GetAtomWithIdx(protons[0]), 1, 0)
                loose.append((index, protons[0]))
    return _without_bonds(mol, loose)


def parent_atoms(mol: Chem.Mol) -> tuple[int, ...] | None:
    """Return the atoms of the main fragment of a sanitised molecule, or None if it has only one."""
    fragments = Chem.GetMolFrags(mol)
    if len(fragments) == 1:
        return None
    pieces = Chem.GetMolFrags(mol, asMols=True, sanitizeFrags=False)
    organic = [i for i, piece in enumerate(pieces) if piece.HasSubstructMatch(_CARBON)]
    if len(organic) == 1:
        return fragments[organic[0]]
    return fragments[max(organic or range(len(pieces)), key=lambda i: _rank(pieces[i]))]


def _without_bonds(mol: Chem.Mol, bonds: Sequence[tuple[int, int]]) -> Chem.Mol:
    if bonds:
        mol = Chem.RWMol(mol)
        for ends in bonds:
            mol.RemoveBond(*ends)
    return mol


def _set(atom: Chem.Atom, charge: int, hydrogens: int) -> None:
    atom.SetFormalCharge(charge)
    atom.SetNoImplicit(True)
    atom.SetNumExplicitHs(hydrogens)


def _opposite_neighbors(atom: Chem.Atom) -> list[Chem.Atom]:
    charge = atom.GetFormalCharge()
    return [other for other in atom.GetNeighbors() if other.GetFormalCharge() * charge < 0]


def _neutralize_anion(mol: Chem.Mol, atom: Chem.Atom) -> None:
    charge, hydrogens = atom.GetFormalCharge(), atom.GetTotalNumHs()
    cations = _opposite_neighbors(atom)
    if not cations:
        if atom.GetTotalDegree() - charge <= _USUAL_VALENCE[atom.GetAtomicNum()]:
            _set(atom, 0, hydrogens - charge)
    elif atom.GetAtomicNum() in (8, 16) and cations[0].GetAtomicNum() in _HYPERVALENT:
        # A sulfoxide or phosphine oxide that was drawn with separate charges.
        cation = cations[0]
        mol.GetBondBetweenAtoms(atom.GetIdx(), cation.GetIdx()).SetBondType(Chem.BondType.DOUBLE)
        _set(cation, cation.GetFormalCharge() - 1, cation.GetTotalNumHs())
        _set(atom, charge + 1, hydrogens)
    elif atom.GetAtomicNum() == 8 and _has_spare_anion(cations[0]):
        _set(atom, 0, hydrogens - charge)


def _has_spare_anion(cation: Chem.Atom) -> bool:
    """True for nitrate, and false for a nitro group, which keeps its charged oxygen."""
    return len(_opposite_neighbors(cation)) > cation.GetFormalCharge()


def _rank(fragment: Chem.Mol) -> tuple[int, int, str]:
    """Order fragments by role, then size. The canonical SMILES settles ties."""
    fragment = Chem.RemoveAllHs(fragment, sanitize=False)
    fragment.UpdatePropertyCache(strict=False)
    smiles, size = _plain_smiles(fragment), fragment.GetNumHeavyAtoms()
    role = _roles().get(smiles, _UNLISTED if size > 1 else _SOLVENT)
    if fragment.HasSubstructMatch(_SULFONIC) and not fragment.HasSubstructMatch(_OTHER_HETEROATOM):
        role = _SULFONIC_ACID  # of a hydrocarbon: tosylate and its many relatives
    return role, size, smiles


def _plain_smiles(mol: Chem.Mol) -> str:
    for (index,) in mol.GetSubstructMatches(_MAPPED):
        mol.GetAtomWithIdx(index).SetAtomMapNum(0)
    return Chem.MolToSmiles(mol, isomericSmiles=False)


@cache
def _roles() -> dict[str, int]:
    groups = {_SOLVENT: _SOLVENTS, _ACID: _ACIDS + _FATTY_ACIDS, _BASE: _BASES}
    return {
        _plain_smiles(Chem.MolFromSmiles(smiles)): role
        for role, group in groups.items()
        for smiles in group.split()
    }
