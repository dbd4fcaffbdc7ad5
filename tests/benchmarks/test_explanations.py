import networkx as nx
import numpy as np
from rdkit import Chem

from benchmarks.explanations import plant_group, plant_house, without_nodes
from hyperood.data import pack


def test_a_house_follows_the_hosts_nodes():
    planted, size = plant_house(pack(nx.path_graph(4)), np.random.default_rng(0))
    assert nx.is_connected(planted)
    assert nx.is_isomorphic(planted.subgraph(range(size, len(planted))), nx.house_graph())


def test_a_group_replaces_one_hydrogen():
    rng = np.random.default_rng(0)
    found = {Chem.MolToSmiles(plant_group(pack(["FC(F)F"]), rng)[0]) for _ in range(30)}
    groups = ("S(F)(F)(F)(F)F", "B(O)O", "[Si](C)(C)C", "N=[N+]=[N-]")
    assert found == {Chem.CanonSmiles(f"FC(F)(F){group}") for group in groups}


def test_removed_nodes_leave_a_graph_or_a_real_molecule():
    assert list(without_nodes(nx.path_graph(5), [1]).edges) == [(2, 3), (3, 4)]
    pyrrole = Chem.MolFromSmiles("Cn1cccc1")
    assert Chem.MolToSmiles(without_nodes(pyrrole, [0])) == Chem.CanonSmiles("[nH]1cccc1")
    assert Chem.MolToSmiles(without_nodes(pyrrole, [0, 1])) == "C=CC=C"
    assert Chem.MolToSmiles(without_nodes(Chem.MolFromSmiles("CCCCOC"), [4])) == "CCCC"
