import pytest
from rdkit import Chem

from hyperood.data import to_molecule
from hyperood.report.sketches import molecule_sketch

ORDERS = {"=": Chem.BondType.DOUBLE, "#": Chem.BondType.TRIPLE}
WEDGES = {"w": Chem.BondDir.BEGINWEDGE, "h": Chem.BondDir.BEGINDASH}


def as_a_chemist_reads(sketch):
    """Rebuild a molecule from the drawing alone, whose y grows downwards."""
    places = list(zip(sketch["xy"][::2], sketch["xy"][1::2], strict=True))
    mol, paper = Chem.RWMol(), Chem.Conformer(len(places))
    labels = {atom: rest for atom, *rest in sketch["labels"]}
    for index, (x, y) in enumerate(places):
        atom = Chem.Atom(labels[index][0] if index in labels else "C")
        if index in labels:
            _, hydrogens, charge, isotope, _ = labels[index]
            atom.SetNoImplicit(True)
            atom.SetNumExplicitHs(hydrogens)
            atom.SetFormalCharge(charge)
            atom.SetIsotope(isotope)
        paper.SetAtomPosition(mol.AddAtom(atom), (x / 67, -y / 67, 0))
    for a, b, kind in zip(sketch["ends"][::2], sketch["ends"][1::2], sketch["bonds"], strict=True):
        mol.AddBond(a, b, ORDERS.get(kind, Chem.BondType.SINGLE))
        mol.GetBondBetweenAtoms(a, b).SetBondDir(WEDGES.get(kind, Chem.BondDir.NONE))
    paper.Set3D(False)
    mol.AddConformer(paper)
    Chem.SanitizeMol(mol)
    Chem.AssignChiralTypesFromBondDirs(mol)
    Chem.DetectBondStereochemistry(mol)
    Chem.AssignStereochemistry(mol, cleanIt=True)
    return Chem.RemoveHs(mol)


@pytest.mark.parametrize(
    "smiles",
    [
        "N[C@@H](C)C(=O)O",
        "[H]N([H])[C@]([H])(C)C(=O)[O-].[Na+]",
        "C/C=C/C=C\\C#N",
        "C[C@]12CC[C@H]3[C@@H](CCC4=CC(=O)CC[C@]34C)[C@@H]1CC[C@@H]2O",
        "[2H]C([2H])([18F])[13CH2]c1ccc2[nH]ccc2c1[N+](=O)[O-]",
        "C[CH]C.C.[CH3-]",
    ],
)
def test_a_drawing_reads_as_the_molecule_that_was_given(smiles):
    sketch = molecule_sketch(to_molecule(smiles))
    read = as_a_chemist_reads(sketch)
    assert Chem.MolToSmiles(read) == Chem.CanonSmiles(smiles)
