import pytest
from rdkit import Chem

from hyperood.data import pack
from hyperood.data.substructures import have_substructure, shared_substructure

HETEROARYLS = ["n1cccc1", "n1ccnc1", "n1cncn1", "n1ccc2ccccc21"]
CHAINS = ["C", "F", "Cl", "N", "O", "S"]


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        # No aromatic atom without its ring.
        ([f"OCC2OC(C(O)C2O){ring.replace('2', '3')}" for ring in HETEROARYLS], "OCC1OCC(O)C1O"),
        # A nitrogen that loses its substituent gets a hydrogen, and a pyridone keeps its oxygen.
        ([f"{chain}n1ccccc1=O" for chain in CHAINS], "O=c1cccc[nH]1"),
        # Rings of several sizes are not passed off as a chain.
        ([f"O=C1O{'C' * size}C1N(C)S(C)(=O)=O" for size in range(9, 15)], "CN(C)S(C)(=O)=O"),
        # A nitro group keeps both of its charges.
        ([f"{chain}c1ccccc1[N+](=O)[O-]" for chain in CHAINS], "c1ccccc1[N+](=O)[O-]"),
        # Toluene describes nothing.
        ([f"c1ccccc1C{chain}" for chain in CHAINS], ""),
        # Copies don't make a majority.
        (["CCOc1ccncc1"] * 20 + ["CCCCS", "NC1CC1", "OP(O)O"], ""),
    ],
)
def test_the_shared_part_is_a_molecule_that_a_chemist_would_name(family, expected):
    found = shared_substructure(pack(family), 0)
    assert found == (expected and Chem.CanonSmiles(expected))
    assert not found or have_substructure(pack(family), found).all()
