import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom

from hyperood.data import ATOM_COLUMNS, atom_tables, pack, to_molecule
from hyperood.data.molecules import Mol2Block, MolBlock
from hyperood.data.similarity import tanimoto

TOSYLATE = "Cc1ccc(cc1)S(=O)(=O)[O-]"
PAMOATE = "[O-]C(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C([O-])=O)c1O"
MOLECULES = [
    "C",
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "C[C@H](N)C(=O)O",
    "C/C=C/c1ccc2[nH]ccc2c1",
    "O=[N+]([O-])c1ccccc1",
    "C[N+](C)(C)CCO",
    "C12C3C4C1C5C2C3C45",
    "[13CH3]S(=O)(=O)N1CCOCC1",
    "N[Pt@SP1](N)(Cl)Cl",
    "[CH2]c1ccccc1",
]


def as_networkx(graphs):
    graph = nx.Graph()
    graph.add_nodes_from((i, {"row": tuple(row)}) for i, row in enumerate(graphs.labels))
    for (u, v), label in zip(graphs.edge_index.T, graphs.edge_labels, strict=True):
        graph.add_edge(u, v, label=label)
    return graph


def same(first, second, **options):
    a, b = (as_networkx(pack([item], **options)) for item in (first, second))
    return nx.is_isomorphic(a, b, dict.__eq__, dict.__eq__)


def test_labels_and_bond_types():
    graphs = pack("OCc1ccncc1")
    assert ATOM_COLUMNS[-1] == "stereocenter"
    assert graphs.labels[[0, 1, 5]].tolist() == [
        [8, 2, 0, 1, 4, 0, 0, 0],
        [6, 4, 0, 2, 4, 0, 0, 0],
        [7, 2, 0, 0, 3, 1, 1, 0],
    ]
    assert sorted(graphs.edge_labels) == [1] * 4 + [12] * 12


def test_tables_agree_with_rdkits_getters():
    rare = ["[CH3:1][OH:200]", "*CC", "C" * 300, "[NH3]->[Cu+2]", "[2H][O-]"]
    mols = [Chem.MolFromSmiles(smiles) for smiles in MOLECULES + rare]
    _, _, atoms, bonds = atom_tables.atom_tables([mol.ToBinary(0) for mol in mols])
    assert list(map(tuple, atoms)) == [atom_tables._atom_row(a) for m in mols for a in m.GetAtoms()]
    assert bonds.tolist() == [
        [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()]
        for mol in mols
        for bond in mol.GetBonds()
    ]


def test_ordinary_molecules_need_no_call_for_each_atom(monkeypatch):
    monkeypatch.delattr(atom_tables, "_atom_row")
    assert pack(MOLECULES).sizes.min() == pack(MOLECULES, standardize=False).sizes.min() == 1


@pytest.mark.parametrize("smiles", MOLECULES)
def test_every_spelling_gives_the_same_graph(smiles):
    mol = Chem.MolFromSmiles(smiles)
    kekule, mapped = Chem.Mol(mol), Chem.Mol(mol)
    Chem.Kekulize(kekule, clearAromaticFlags=True)
    for atom in mapped.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
        atom.SetIsotope(2 * atom.GetAtomicNum() + 1)
    for spelling in (
        mol,
        Chem.MolToSmiles(kekule),
        Chem.MolToSmiles(mapped),
        Chem.MolToSmiles(Chem.AddHs(mol)),
        Chem.MolToSmiles(mol, isomericSmiles=False),
        *Chem.MolToRandomSmilesVect(mol, 3, randomSeed=1),
        MolBlock(Chem.MolToMolBlock(Chem.AddHs(mol)), 1),
        MolBlock(Chem.MolToV3KMolBlock(mol), 1),
        f"Cl.{smiles}.O",
    ):
        assert same(smiles, spelling), spelling


@pytest.mark.parametrize(
    ("parent", "form"),
    [
        ("C[C@H](N)C(=O)O", "N[C@@H](C)C(=O)O"),
        ("CC(N)C(=O)O", "CC([NH3+])C(=O)[O-]"),
        ("CCN(C)c1ccccc1", "CC[N@@H+](C)c1ccccc1"),
        ("c1ccncc1", "c1cc[nH+]cc1"),
        ("CN", "[H][N+]([H])([H])C"),
        ("Cc1nnn[nH]1", "Cc1nnn[n-]1"),
        ("CC(=O)O", "CC(=O)[O-]"),
        ("CC(=O)O", "CC(=O)O[Na]"),
        ("CC(=O)O", "CC(=O)[O-].CC(=O)[O-].[Ca+2]"),
        ("C1=CC=CC1", "[cH-]1cccc1.[Na+]"),
        ("CS(C)=O", "C[S+](C)[O-]"),
        ("CS(C)(=O)=O", "C[S+2](C)([O-])[O-]"),
        ("C[N+](=O)[O-]", "CN(=O)=O"),
        ("O[N+](=O)[O-].[K+]", "[O-][N+](=O)[O-].[K+]"),
        ("C[N+](C)(C)CC(=O)[O-]", "C[N+](C)(C)CC(=O)O.[Cl-]"),
        ("NCCc1cnc[nH]1", f"[NH3+]CCc1cnc[nH]1.{TOSYLATE}"),
        ("OC(=O)c1ccccc1", f"{TOSYLATE}.OC(=O)c1ccccc1"),
        ("CN1CCCN=C1C=Cc1cccs1", f"{PAMOATE}.CN1CCCN=C1C=Cc1cccs1"),
        ("C1CNCCN1", f"{PAMOATE}.C1C[NH2+]CC[NH2+]1"),
        ("NCCS", "NCCS.OC(=O)C(O)C(O)C(O)=O"),
        ("NCCS", "NCCS.CCCCCCCCCCCCOS(=O)(=O)O"),
        ("NCCS", "NCCS.OS(=O)(=O)c1cccc2c1cccc2S(=O)(=O)O"),
        ("NCCS", "NCCS.[CH3:1]C(=O)[O:2][H]"),
        ("CCCC(CCC)C(=O)O", "CNCC(O)C(O)C(O)C(O)CO.CCCC(CCC)C(=O)[O-]"),
        ("CCCS.CCCN", "CCCN.CCCS"),
        ("[Na+].[Cl-]", "[Cl-].[Na+]"),
    ],
)
def test_a_molecule_is_its_neutral_parent(parent, form):
    assert same(parent, form)
    assert same(parent, Chem.AddHs(Chem.MolFromSmiles(form)))


def test_without_standardizing_salts_charges_and_stereocentres_stay():
    graphs = pack("C[C@H]([NH3+])C(=O)O.[Cl-]", standardize=False)
    assert graphs.labels[:, 2].tolist() == [0, 0, 1, 0, 0, 0, -1]
    assert graphs.labels[:, -1].tolist() == [0, 1, 0, 0, 0, 0, 0]
    assert same("C[C@H](N)O", "C[C@@H](N)O", standardize=False)
    assert same("C[C@H](C)O", "CC(C)O", standardize=False)
    assert not same("C[C@H](N)O", "CC(N)O", standardize=False)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_molfile_marks_its_stereocentres(dimensions):
    mol = Chem.AddHs(Chem.MolFromSmiles("C[C@H](N)C(=O)O"))
    if dimensions == 3:
        rdDistGeom.EmbedMolecule(mol, randomSeed=1)
    block = MolBlock(Chem.MolToMolBlock(mol), 1)
    assert same("C[C@H](N)C(=O)O", block, standardize=False)
    redrawn = Chem.RemoveHs(to_molecule(pack([block]).smiles[0]))
    assert Chem.MolToSmiles(redrawn) == "C[C@H](N)C(=O)O"


def test_source_nodes_are_the_users_atoms():
    graphs = pack("[Cl-].[H]OC[N+]([H])([H])[H]")
    assert graphs.source_nodes.tolist() == [2, 3, 4]
    mol = Chem.AddHs(Chem.MolFromSmiles("Br.OC(=O)c1ccsc1N"))
    mol = Chem.RenumberAtoms(mol, np.random.default_rng(0).permutation(16).tolist())
    before = mol.ToBinary()
    graphs = pack([mol, MolBlock(Chem.MolToMolBlock(mol), 1)])
    assert mol.ToBinary() == before
    elements = np.array([atom.GetAtomicNum() for atom in mol.GetAtoms()])
    assert np.array_equal(elements[graphs.source_nodes], graphs.labels[:, 0])
    for smiles in graphs.smiles:
        redrawn = to_molecule(smiles)
        assert [atom.GetAtomicNum() for atom in redrawn.GetAtoms()] == elements.tolist()
        assert np.array_equal(Chem.GetAdjacencyMatrix(redrawn), Chem.GetAdjacencyMatrix(mol))


def test_tiny_and_unusual_molecules_are_graphs():
    graphs = pack(["C", "N[Pt@SP1](N)(Cl)Cl", "[H][H]", "CCO |$;;R$|", " CC\n", "[Na+].[Cl-]"])
    assert graphs.sizes.tolist() == [1, 3, 2, 3, 2, 2]


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ("C(C", "not a valid SMILES: 'C(C'"),
        ("C([O-]", "'C([O-]'"),
        ("NO DATA", "not a valid"),
        ("CCé", "not a valid"),
        ("CC\nO", "not a valid"),
        ("CN(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("", "empty"),
        (None, "empty"),
        (float("nan"), "empty"),
        (Chem.Mol(), "no atoms"),
        pytest.param("C" * 10_001, "limit", id="atoms"),
        pytest.param("C1CC1" * 1001, "limit", id="rings"),
        ("InChI=1S/C2H6O/x", "not a valid InChI"),
        (Mol2Block("@<TRIPOS>MOLECULE", 7), "mol2 record that starts at line 7"),
        pytest.param(f"C1{'C' * 1000}1", "ring systems", id="one large ring"),
        pytest.param(f"C1{'C' * 99}1" * 11, "ring systems", id="many large rings"),
        pytest.param("C." * 1000 + "C", "fragments", id="fragments"),
        pytest.param("C" * 100_001, "limit", id="characters"),
    ],
)
def test_an_unreadable_molecule_keeps_its_place(item, reason, capfd):
    graphs = pack(["CC", item, "CCO", item], on_error="keep")
    assert graphs.sizes.tolist() == [2, 0, 3, 0]
    assert [reason in error for error in graphs.errors] == [False, True, False, True]
    assert capfd.readouterr().err == ""
    with pytest.raises(ValueError, match="record 2 is unreadable"):
        pack(["CC", item])


def test_packing_in_blocks_changes_nothing(monkeypatch):
    items = ["C(C", "C(C", *MOLECULES]
    whole = pack(items, on_error="keep")
    monkeypatch.setattr("hyperood.data.molecules._BLOCK_BYTES", 200)
    for name, values in vars(pack(items, on_error="keep")).items():
        assert np.array_equal(values, getattr(whole, name)), name


def test_rdkits_log_is_left_on(capfd):
    pack(["C(C"], on_error="keep")
    Chem.MolFromSmiles("C(C")
    assert "SMILES Parse Error" in capfd.readouterr().err


def test_a_long_chain_of_small_rings_is_within_the_limits():
    assert pack("c1ccc(cc1)" * 200).sizes.tolist() == [1200]


def test_a_mol2_record_without_hydrogens_gets_them():
    atoms = "1 C1 0 0 0 C.3\n2 C2 1.5 0 0 C.3\n3 O1 2 1.4 0 O.3"
    text = f"@<TRIPOS>MOLECULE\nx\n3 2\nSMALL\nNO_CHARGES\n\n@<TRIPOS>ATOM\n{atoms}\n"
    assert same("CCO", Mol2Block(f"{text}@<TRIPOS>BOND\n1 1 2 1\n2 2 3 1\n", 1))


def test_tanimoto_counts_shared_environments():
    known = pack(["CCO", "C" * 200, "c1ccccc1"])
    found = tanimoto(pack(["OCC", "CCN", "C" * 100, "N"]), known, np.array([0, 0, 1, 2]))
    assert found.tolist() == [1, 3 / 15, 0.5, 0]
