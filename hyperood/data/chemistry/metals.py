"""One drawing of a metal complex: the bare metal, beside its ligands as neutral molecules.

RDKit's `MetalDisconnector` turns each bond into a pair of charges, so it gives ionic, covalent and
dative drawings different results, and fails on an amine whose fourth bond is to the metal.
"""

from itertools import chain, combinations, islice

from rdkit import Chem

from hyperood.data.chemistry.charges import USUAL_VALENCE, set_atom

METALS = frozenset(
    (3, 4, 11, 12, 13, *range(19, 32), *range(37, 52), *range(55, 85), *range(87, 113))
)
# Their bonds to carbon are covalent, as in tributyltin, and nobody draws them as ions.
_ORGANOMETALLIC = frozenset((13, 31, 49, 50, 51, 80, 81, 82, 83, 84))
_METAL = Chem.MolFromSmarts(f"[{','.join(f'#{number}' for number in sorted(METALS))}]")
_CYANIDE = Chem.MolFromSmarts("[#6]#[#7]")
_CARBONYL = Chem.MolFromSmarts("[#6;D1]=,#[#8;D1]")
_FIVE_CARBONS = Chem.MolFromSmarts("{0}1~{0}~{0}~{0}~{0}1".format("[#6;x2;!$(*=!@*)]"))
# The inner ring of a porphyrin or phthalocyanine, which holds even Mg as part of the compound.
TETRAPYRROLE = Chem.MolFromSmarts("[#7]1~[#6]~*~[#6]" + "~[#7]~[#6]~*~[#6]" * 3 + "1")
_FLAT_RING_ATOM = Chem.MolFromSmarts("[#6,#7;R;!X4;!$(*=!@*);!$([#7;D3])]")
# Bounds the search for a large molecule, as trials times atoms.
_TRIAL_ATOMS = 20_000


def disconnect_metals(mol: Chem.Mol) -> Chem.Mol:
    """Cut the metals of an unsanitised molecule from their ligands, and drop their charges."""
    found = mol.GetSubstructMatches(_METAL, uniquify=False, maxMatches=mol.GetNumAtoms())
    if not found:
        return mol
    mol.UpdatePropertyCache(strict=False)
    mol = Chem.RWMol(mol)
    cyanides = {carbon for carbon, _ in mol.GetSubstructMatches(_CYANIDE)}
    cut, donors = set(), set()
    for (index,) in found:
        metal = mol.GetAtomWithIdx(index)
        hydrogens = 0
        for atom in metal.GetNeighbors():
            organic = atom.GetAtomicNum() == 6 and atom.GetIdx() not in cyanides
            if organic and metal.GetAtomicNum() in _ORGANOMETALLIC:
                hydrogens = metal.GetNumExplicitHs()
            else:
                cut.add((index, atom.GetIdx()))
                donors.add(atom.GetIdx())
        set_atom(metal, 0, hydrogens)
    mol.BeginBatchEdit()
    for ends in cut:
        mol.RemoveBond(*ends)
    mol.CommitBatchEdit()
    mol.UpdatePropertyCache(strict=False)
    Chem.GetSSSR(mol)
    donors -= _redraw_carbonyls(mol, donors)
    if any(mol.GetAtomWithIdx(index).GetAtomicNum() > 20 for (index,) in found):
        donors -= _redraw_cyclopentadienyls(mol, donors)
    _loosen_porphyrins(mol, donors)
    aromatic = [index for index in sorted(donors) if _saturate(mol.GetAtomWithIdx(index))]
    return _with_pyrrole_hydrogens(mol, aromatic)


def _saturate(atom: Chem.Atom) -> bool:
    """Put hydrogens where the metal was. True for an aromatic N, whose ring must decide."""
    valence = USUAL_VALENCE.get(atom.GetAtomicNum())
    if valence is None:
        return False
    if atom.GetIsAromatic():
        charge, hydrogens = atom.GetFormalCharge(), atom.GetNumExplicitHs()
        if atom.GetAtomicNum() == 6 and not hydrogens:
            set_atom(atom, 0, int(atom.GetDegree() == 2))
        elif atom.GetAtomicNum() == 7 and atom.GetDegree() == 2 and charge >= 0:
            set_atom(atom, 0, hydrogens)
            return not charge and not hydrogens and atom.IsInRingSize(5)
        return False
    bonded = round(sum(bond.GetValenceContrib(atom) for bond in atom.GetBonds()))
    paired = any(other.GetFormalCharge() > 0 for other in atom.GetNeighbors())
    if paired and bonded == valence - 1:  # as in a nitrate or an N-oxide
        set_atom(atom, -1, 0)
    elif bonded <= valence:
        set_atom(atom, 0, valence - bonded)
    return False


def _with_pyrrole_hydrogens(mol: Chem.RWMol, nitrogens: list[int]) -> Chem.Mol:
    """Give hydrogens to as many of these as the rings need: two in a porphyrin, which allows 0."""
    if not nitrogens:
        return mol
    counts = sorted(range(len(nitrogens) + 1), key=lambda count: abs(count - len(nitrogens) / 2))
    choices = chain.from_iterable(combinations(nitrogens, count) for count in counts)
    for chosen in islice(choices, 1 + _TRIAL_ATOMS // mol.GetNumAtoms()):
        trial = Chem.Mol(mol)
        for index in chosen:
            set_atom(trial.GetAtomWithIdx(index), 0, 1)
        if not Chem.SanitizeMol(trial, catchErrors=True):
            return trial
    for index in nitrogens:
        set_atom(mol.GetAtomWithIdx(index), 0, 1)
    return mol


def _loosen_porphyrins(mol: Chem.RWMol, donors: set[int]) -> None:
    """Mark a bound porphyrin as aromatic. Drawn with four covalent bonds, it would get four NH."""
    for ring in mol.GetSubstructMatches(TETRAPYRROLE):
        flat = {index for (index,) in mol.GetSubstructMatches(_FLAT_RING_ATOM)}
        if not (donors.issuperset(ring[::4]) and flat.issuperset(ring)):
            continue
        system = list(ring)
        for index in system:
            atom = mol.GetAtomWithIdx(index)
            atom.SetIsAromatic(True)
            if index in ring[::4]:
                set_atom(atom, 0, 0)
            for bond in atom.GetBonds():
                if (other := bond.GetOtherAtomIdx(index)) in flat and bond.IsInRing():
                    bond.SetBondType(Chem.BondType.AROMATIC)
                    bond.SetIsAromatic(True)
                    if other not in system:
                        system.append(other)


def _redraw_carbonyls(mol: Chem.RWMol, donors: set[int]) -> set[int]:
    """Make each bound CO carbon monoxide, and return its atoms."""
    redrawn = set()
    for carbon, oxygen in mol.GetSubstructMatches(_CARBONYL):
        if carbon in donors:
            set_atom(mol.GetAtomWithIdx(carbon), -1, 0)
            set_atom(mol.GetAtomWithIdx(oxygen), 1, 0)
            mol.GetBondBetweenAtoms(carbon, oxygen).SetBondType(Chem.BondType.TRIPLE)
            redrawn |= {carbon, oxygen}
    return redrawn


def _redraw_cyclopentadienyls(mol: Chem.RWMol, donors: set[int]) -> set[int]:
    """Saturate a metallocene's rings, whose double bonds are drawn anywhere; return their atoms."""
    redrawn = set()
    for ring in mol.GetSubstructMatches(_FIVE_CARBONS):
        atoms = [mol.GetAtomWithIdx(index) for index in ring]
        bonds = [mol.GetBondBetweenAtoms(ring[i - 1], ring[i]) for i in range(5)]
        diene = sum(bond.GetBondTypeAsDouble() for bond in bonds) >= 7
        flat = all(atom.GetTotalDegree() == 3 for atom in atoms)
        if donors.issuperset(ring) or (diene and (flat or donors.intersection(ring))):
            for atom, bond in zip(atoms, bonds, strict=True):
                bond.SetBondType(Chem.BondType.SINGLE)
                bond.SetIsAromatic(False)
                atom.SetIsAromatic(False)
                set_atom(atom, 0, 4 - atom.GetDegree())
            redrawn.update(ring)
    return redrawn
