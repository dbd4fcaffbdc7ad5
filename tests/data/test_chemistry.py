import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem

from hyperood.data import pack
from hyperood.data.atom_tables import atom_tables
from hyperood.data.chemistry import tautomers
from hyperood.data.chemistry.matching import augment
from hyperood.data.colors import graph_keys
from hyperood.data.molecules import MolBlock, dropped_fragments

DRUG = "CC(N)Cc1ccccc1"
# Each entry lists drawings of one compound, and no two entries are the same compound.
TAUTOMERS = [
    "O=c1cccc[nH]1 Oc1ccccn1",
    "O=c1cc[nH]cc1 Oc1ccncc1",
    "Oc1cccnc1",
    "CC(=O)NC CC(O)=NC C=C(O)NC",
    "CNC(N)=S CN=C(N)S CNC(=N)S",
    "Cc1c[nH]cn1 Cc1cnc[nH]1 Cc1c[nH+]c[nH]1 Cc1c[nH]c[nH+]1",
    "Cc1nnn[nH]1 Cc1nn[nH]n1 Cc1nn[n-]n1",
    "Clc1ccc2[nH]c(C)nc2c1 Clc1ccc2nc(C)[nH]c2c1",
    "Nc1ncnc2[nH]ccc12 Nc1nc[nH]c2nccc12 N=c1[nH]cnc2[nH]ccc12",
    "Nc1nc2[nH]cnc2c(=O)[nH]1 Nc1nc(O)c2[nH]cnc2n1 N=c1[nH]c(O)c2ncnc2[nH]1",
    "O=c1[nH]c(=O)c2[nH]c(=O)[nH]c2[nH]1 Oc1nc(O)c2nc(O)[nH]c2n1 Oc1nc(O)c2[nH]c(O)nc2n1",
    "CN(C)C(=N)NC(N)=N CN(C)C(N)=NC(N)=N CN(C)C(=N)N=C(N)N",
    "CCC(=O)CC(C)=O CCC(O)=CC(C)=O CCC(=O)C=C(C)O CCC(=O)[CH-]C(C)=O",
    "CC(C)=O C=C(C)O",
    "CC1=NN(C)C(=O)C1 Cc1cc(O)n(C)n1 Cc1cc(=O)n(C)[nH]1",
    "O=C1CC(=O)NC(=O)N1 Oc1cc(O)nc(O)n1",
    "Cc1c(O)c2ccccc2oc1=O Cc1c(O)oc2ccccc2c1=O CC1C(=O)Oc2ccccc2C1=O",
    "O=C1Cc2ccccc2N1 Oc1cc2ccccc2[nH]1 OC1=Nc2ccccc2C1",
    "Oc1ccccc1 O=C1CC=CC=C1 O=C1C=CCC=C1",
    "c1ccc2[nH]ccc2c1 C1C=Nc2ccccc12",
    "Cc1cc(C)[nH]n1 CC1=NN=C(C)C1",
    "CC(=O)C=C(C)NC CC(=O)CC(C)=NC CC(O)=CC(C)=NC",
    "CC(C)=NC C=C(C)NC",
    "CC(C)=NO CC(C)N=O",
    "CC=NNc1ccccc1 CCN=Nc1ccccc1",
    "O=Nc1ccc(O)cc1 ON=C1C=CC(=O)C=C1",
    "CC[N+](=O)[O-] CC=[N+](O)[O-] CC=[N+]([O-])[O-]",
    "CNS(C)(=O)=O CN=S(C)(O)=O",
    "COP(O)OC CO[PH](=O)OC",
    "On1ccccc1=S [O-][n+]1ccccc1S",
    "CCC=C",
    "CC=CC",
    "CC=CC(C)=O",
    "C=CCC(C)=O",
    "Oc1ccc(O)cc1",
    "O=C1C=CC(=O)C=C1",
    "Cn1cnc(C)c1",
    "Cn1cncc1C",
]
RESONANCE_FORMS = [
    "CN(C)c1ccncc1 CN(C)c1cc[nH+]cc1 C[N+](C)=C1C=CNC=C1",
    "CCn1cc[n+](C)c1 CC[n+]1ccn(C)c1",
    "CN(C)c1cc[n+](C)cc1 C[N+](C)=C1C=CN(C)C=C1",
    "CN(C)c1ccc2nc3ccc(cc3[s+]c2c1)N(C)C CN(C)c1ccc2N=C3C=CC(C=C3Sc2c1)=[N+](C)C",
    "CN(C)c1ccc(cc1)[C+](C)C C[N+](C)=C1C=CC(C=C1)=C(C)C",
    "CN(C)C(C)=O C[N+](C)=C(C)[O-]",
    "Cn1ccc(=O)cc1 C[n+]1ccc([O-])cc1",
    "CN=[N+]=[N-] C[N-][N+]#N",
    "C=P(C)(C)C [CH2-][P+](C)(C)C",
]
PORPHYRIN = "C1=CC2=CC3=CC=C(N3{})C=C3C=CC(=N3{})C=C3C=CC(N3{})=CC1=N2{}"
COMPLEXES = [
    "Cl[Ca]Cl [Ca+2].[Cl-].[Cl-] O.O.Cl[Ca]Cl",
    "[Na+].[Cl-] [Na]Cl",
    "N.N.Cl[Pt]Cl [NH3][Pt]([NH3])(Cl)Cl [NH3]->[Pt](<-[NH3])(Cl)Cl [NH3+][Pt-2]([NH3+])(Cl)Cl "
    "N.N.[Pt+2].[Cl-].[Cl-] N[Pt@SP1](N)(Cl)Cl",
    "c1ccc(nc1)-c1ccccn1.Cl[Pt]Cl Cl[Pt]1(Cl)<-n2ccccc2-c2ccccn->12 Cl[Pt]1(Cl)n2ccccc2-c2ccccn12 "
    "Cl[Pt-2]1(Cl)[n+]2ccccc2-c2cccc[n+]12",
    "c1ccc(nc1)-c1ccccn1",
    "CN1(C)CCN(C)(C)[Zn]1(Cl)Cl CN(C)CCN(C)C.[Zn+2].[Cl-].[Cl-] CN1(C)CCN(C)(C)->[Zn]<-1(Cl)Cl",
    "CC(=O)[O-].CC(=O)[O-].[Pb+2] CC(=O)O[Pb]OC(C)=O",
    "CC(=O)O CC(=O)O[Na]",
    "CC1=CC(C)=O[Cu]2(O1)OC(C)=CC(C)=O2 CC(=O)C=C(C)[O-].CC(=O)[CH-]C(C)=O.[Cu+2]",
    "[Fe+2].c1cc[cH-]c1.C[c-]1cccc1 [Fe+2].c1cc[cH-]c1.Cc1cc[cH-]c1 "
    "CC12C3C4C5C1[Fe]23451234C5C1C2C3C45",
    "[Fe].[C-]#[O+].[C-]#[O+] O=C=[Fe]=C=O [O+]#C[Fe-2]C#[O+]",
    "CCCC[Sn](CCCC)(CCCC)Cl CCCC[Sn+](CCCC)CCCC.[Cl-]",
    "CCCC[Sn](Cl)(Cl)CCCC",
    "[Ag+].[O-][N+](=O)[O-] [Ag]O[N+](=O)[O-]",
    PORPHYRIN.format(*[""] * 4) + " C1=CC2=CC3=CC=C(N3)C=C3C=CC(N3)=CC3=NC(C=C3)=CC1=N2",
    f"{PORPHYRIN.format(4, 5, 6, 7)}.[Mg]4567 {PORPHYRIN.format(4, '', 5, '')}.[Mg]45 "
    "[Mg+2].c1cc2cc3ccc([n-]3)cc3ccc(n3)cc3ccc([n-]3)cc1n2 "
    "c1cc2cc3ccc(n34)cc3ccc(n35)cc3ccc(n36)cc1n27.[Mg]4567",
]


def keys(items, **options):
    return graph_keys(pack(items, **options))


def spellings(smiles):
    """The drawing in other atom orders, as a molfile, and with its hydrogens as atoms."""
    mol = Chem.MolFromSmiles(smiles)
    if mol is None:  # a ligand that RDKit alone finds over its valence
        return [smiles]
    shuffled = Chem.MolToRandomSmilesVect(mol, 3, randomSeed=1)
    return [smiles, *shuffled, Chem.AddHs(mol), MolBlock(Chem.MolToMolBlock(mol), 1)]


@pytest.mark.parametrize("compound", TAUTOMERS + RESONANCE_FORMS + COMPLEXES)
def test_every_drawing_of_a_compound_gives_one_graph(compound):
    drawings = [spelling for smiles in compound.split() for spelling in spellings(smiles)]
    found = keys(drawings)
    assert [item for item, key in zip(drawings, found, strict=True) if key != found[0]] == []


def test_different_compounds_stay_apart():
    compounds = [compound.split()[0] for compound in TAUTOMERS + RESONANCE_FORMS + COMPLEXES]
    assert len(set(keys(compounds))) == len(compounds)


def test_inchi_moves_hydrogens_but_changes_no_graph():
    compounds = [compound.split()[0] for compound in TAUTOMERS]
    inchis = [Chem.MolToInchi(Chem.MolFromSmiles(smiles)) for smiles in compounds]
    assert np.array_equal(keys(inchis), keys(compounds))
    assert (keys(inchis, merge_tautomers=False) != keys(compounds, merge_tautomers=False)).any()


def test_the_usual_drawing_is_the_preferred_one():
    usual = """
        CC(=O)Nc1ccc(O)cc1 Nc1ccccn1 Oc1cccc2cccnc12 Oc1ccc(cc1)-c1ccncc1 OC(=O)c1ccccc1O
        c1ccc2[nH]ncc2c1 c1cnc2[nH]ccc2c1 O=c1[nH]cnc2ccccc12 O=C1CNC(=O)N1 CC(=O)Nc1nccs1
        CC1=C(C(=O)OC)CC(C(=O)OC)=C(C)N1 O=c1cc(C)oc2cccc(O)c12 Nc1ccc(cc1)[N+](=O)[O-]
    """.split()  # noqa: SIM905
    assert np.array_equal(keys(usual), keys(usual, standardize=False))


def test_without_merging_tautomers_differ_and_resonance_forms_do_not():
    for compound in ("O=c1cccc[nH]1 Oc1ccccn1", "Cc1c[nH]cn1 Cc1cnc[nH]1", "CC(C)=O C=C(C)O"):
        forms = compound.split()
        assert np.array_equal(keys(forms, merge_tautomers=False), keys(forms, standardize=False))
    for compound in RESONANCE_FORMS + COMPLEXES[:8]:
        assert len(set(keys(compound.split(), merge_tautomers=False))) == 1, compound


def test_the_cheap_test_passes_every_shift_and_no_ordinary_molecule():
    def passes(smiles):
        return tautomers._may_shift(*atom_tables([Chem.MolFromSmiles(smiles).ToBinary(0)]))[0]

    used = set()
    for smiles in " ".join(TAUTOMERS).split():
        mol = Chem.MolFromSmiles(smiles)
        Chem.Kekulize(mol)
        for index, (pattern, _) in enumerate(tautomers._PATTERNS):
            if mol.HasSubstructMatch(pattern):
                used.add(index)
                assert passes(smiles), smiles
    assert len(used) == len(tautomers._PATTERNS)
    assert not any(map(passes, ["CC(=O)Nc1ccc(O)cc1", "CC(C)=NNC(C)=O", "CC=CC(=O)O", DRUG]))


@pytest.mark.parametrize(
    "partner",
    [
        "ClCCSCCCl",
        "[Pt+2]",
        "[Zn+2]",
        "NN",
        "O[As](O)O",
        "OC(=O)c1ccc(cc1)C(O)=O",
        "OC(=O)CN(CCN(CC(O)=O)CC(O)=O)CC(O)=O",
        "CCCCCCCCCCCCc1ccc(cc1)S(O)(=O)=O",
    ],
)
def test_an_unknown_partner_stays(partner):
    graphs = pack([f"{DRUG}.{partner}.Cl.O", DRUG, partner])
    assert graphs.sizes[0] == graphs.sizes[1:].sum()
    assert dropped_fragments(graphs).tolist() == ["Cl.O", "", ""]


def test_a_known_partner_is_dropped_in_any_tautomer_and_copies_count_once():
    saccharins = [f"{DRUG}.O=C1NS(=O)(=O)c2ccccc12", f"{DRUG}.OC1=NS(=O)(=O)c2ccccc12"]
    assert len(set(keys([DRUG, *saccharins, f"{DRUG}.{DRUG}.OS(O)(=O)=O", f"[Cl].{DRUG}"]))) == 1
    assert len(set(keys(["Oc1ccccn1", "[O-]c1ccccn1.O=c1cccc[n-]1.[Mg+2]"]))) == 1


def test_dropped_fragments_are_named_as_the_user_drew_them():
    salt = Chem.RenumberAtoms(Chem.MolFromSmiles("[Br-].CC[NH3+]"), [1, 0, 3, 2])
    items = ["CC(=O)O[Na]", salt, "[2H]OC", "[Na+].[Cl-]", "C(.C"]
    assert dropped_fragments(pack(items, on_error="keep")).tolist() == ["[Na]", "[Br-]", "", "", ""]
    assert not dropped_fragments(pack(items[:2], standardize=False)).any()


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=22))
def test_augmenting_from_each_node_gives_a_largest_matching(edges):
    graph = nx.empty_graph(12)
    graph.add_edges_from((u, v) for u, v in edges if u != v)
    neighbors, mate = np.full((12, 12), -1), np.full(12, -1)
    for node in graph:
        neighbors[node, : len(graph[node])] = list(graph[node])
    for node in graph:
        if mate[node] < 0:
            assert augment(neighbors, np.ones(12, bool), mate, node) == (mate[node] >= 0)
    pairs = {(u, v) for u, v in enumerate(mate.tolist()) if u < v}
    assert nx.is_matching(graph, pairs)
    assert len(pairs) == len(nx.max_weight_matching(graph))
