"""Which fragments of a record are judged: all but the known counter-ions and solvents."""

from functools import cache

from rdkit import Chem
from rdkit.Chem import rdqueries

from hyperood.data.chemistry.metals import METALS, TETRAPYRROLE
from hyperood.data.chemistry.tautomers import to_one_form

_MAPPED = Chem.RWMol()
_MAPPED.AddAtom(rdqueries.HasPropQueryAtom("molAtomMapNumber"))

# Neutral forms, each as `neutralize` leaves it. Single atoms go by their element alone.
_WATER_ELEMENTS = frozenset((1, 8))
_ALKALINE_EARTHS = frozenset((12, 20))
_ION_ELEMENTS = frozenset((3, 11, 19, 37, 55, 7, 9, 17, 35, 53)) | _ALKALINE_EARTHS
_INORGANIC_IONS = """
    OS(O)(=O)=O OS(O)=O NS(O)(=O)=O OP(O)(O)=O O[N+]([O-])=O OC(O)=O SC#N N=C=S OB(O)O
    O[Cl+3]([O-])([O-])[O-] F[B-](F)(F)F F[P-](F)(F)(F)(F)F
"""
_SOLVENTS = """
    CO CCO CC(C)O CCCO CCCCO CC(O)CO CC(C)=O CC#N CS(C)=O CN(C)C=O CC(=O)N(C)C CCOC(C)=O CCOCC
    C1CCOC1 C1COCCO1 ClCCl ClC(Cl)Cl Cc1ccccc1
"""
_ACIDS = """
    OC=O CC(O)=O CCC(O)=O OC(=O)C(F)(F)F OC(=O)C(Cl)Cl OC(=O)C(Cl)(Cl)Cl OCC(O)=O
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
_SULFONIC_ACIDS = """
    CS(O)(=O)=O CCS(O)(=O)=O OS(=O)(=O)CS(O)(=O)=O OS(=O)(=O)CCS(O)(=O)=O OS(=O)(=O)CCCCS(O)(=O)=O
    COS(O)(=O)=O CCOS(O)(=O)=O CCCCCCCCCCCCOS(O)(=O)=O OS(=O)(=O)c1ccccc1 Cc1ccc(cc1)S(O)(=O)=O
    Cc1cc(C)c(c(C)c1)S(O)(=O)=O OS(=O)(=O)c1cccc2ccccc12 OS(=O)(=O)c1ccc2ccccc2c1
    OS(=O)(=O)c1cccc2c1cccc2S(O)(=O)=O OS(=O)(=O)c1ccc2cc(ccc2c1)S(O)(=O)=O
"""
_FATTY_ACIDS = " ".join("C" * length + "C(O)=O" for length in range(3, 22))
# Where every fragment is listed, the latest role is the compound.
_WATER, _ION, _SOLVENT, _SULFONIC_ACID, _ACID, _BASE, _UNLISTED, _METAL = range(8)


def parent_atoms(mol: Chem.Mol) -> list[int]:
    """Return the atoms to judge of a sanitised, neutral molecule in several fragments.

    They are one copy of each metal, and of each fragment that is no known counter-ion or solvent.
    Where only known ones remain, the likeliest compound stays: of sodium acetate the acid, and of
    an inorganic salt every part but its water.
    """
    fragments = Chem.GetMolFrags(mol)
    distinct = dict(zip(fragment_smiles(mol), fragments, strict=True))
    roles = {smiles: _role(mol, smiles, atoms) for smiles, atoms in distinct.items()}
    best = max((role for role in roles.values() if role != _METAL), default=_METAL)
    kept = [smiles for smiles, role in roles.items() if role == best]
    if _ION < best < _UNLISTED:
        kept = [max(kept, key=lambda smiles: (len(distinct[smiles]), smiles))]
    metals = [smiles for smiles, role in roles.items() if role == _METAL]
    if metals and best in (_WATER, _METAL):
        kept = []
    return sorted(index for smiles in kept + metals for index in distinct[smiles])


def fragment_smiles(mol: Chem.Mol) -> list[str]:
    """Return each fragment's canonical SMILES, without isotopes, stereochemistry or atom maps."""
    for (index,) in mol.GetSubstructMatches(_MAPPED, maxMatches=mol.GetNumAtoms()):
        mol.GetAtomWithIdx(index).SetAtomMapNum(0)
    pieces = Chem.GetMolFrags(mol, asMols=True, sanitizeFrags=False)
    return [Chem.MolToSmiles(piece, isomericSmiles=False) for piece in pieces]


def _role(mol: Chem.Mol, smiles: str, atoms: tuple[int, ...]) -> int:
    element = mol.GetAtomWithIdx(atoms[0]).GetAtomicNum()
    if smiles == "[H][H]" or (len(atoms) == 1 and element in _WATER_ELEMENTS):
        return _WATER
    if len(atoms) > 1:
        return _roles().get(smiles, _UNLISTED)
    if element in _ALKALINE_EARTHS and mol.HasSubstructMatch(TETRAPYRROLE):
        return _METAL
    return _ION if element in _ION_ELEMENTS else _METAL if element in METALS else _UNLISTED


@cache
def _roles() -> dict[str, int]:
    groups = {
        _ION: _INORGANIC_IONS,
        _SOLVENT: _SOLVENTS,
        _SULFONIC_ACID: _SULFONIC_ACIDS,
        _ACID: _ACIDS + _FATTY_ACIDS,
        _BASE: _BASES,
    }
    listed = [(role, smiles) for role, group in groups.items() for smiles in group.split()]
    drawn = [Chem.MolFromSmiles(smiles).ToBinary(0) for _, smiles in listed]
    merged = list(drawn)
    to_one_form(merged, tautomers=True)
    return {
        Chem.MolToSmiles(Chem.Mol(binary)): role
        for forms in (drawn, merged)
        for (role, _), binary in zip(listed, forms, strict=True)
    }
