import networkx as nx
import pytest

CHAINS = ["C" * n + end for n in range(1, 11) for end in "ONS"]
RINGS = [f"c1ccccc1{'C' * n}{end}" for n in range(1, 6) for end in "ON"]


def write_tu(root, name, graphs, classes):
    raw = root / "tu" / name / "raw"
    raw.mkdir(parents=True)
    union = nx.disjoint_union_all(graphs).to_directed()
    files = {
        "A": [f"{a + 1}, {b + 1}" for a, b in union.edges],
        "graph_indicator": [number for number, graph in enumerate(graphs, 1) for _ in graph],
        "graph_labels": classes,
        "node_labels": [node % 2 for node in union],
        "node_attributes": [node / 8 for node in union],
    }
    for part, lines in files.items():
        (raw / f"{name}_{part}.txt").write_text("".join(f"{line}\n" for line in lines))


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """A data folder of made-up sets, under the names of real ones."""
    root = tmp_path_factory.mktemp("data")
    paths = [nx.path_graph(n) for n in range(3, 43)]
    wheels = [nx.wheel_graph(n) for n in range(50, 80)]
    write_tu(root, "BZR", paths, [-1] * 10 + [1] * 30)
    write_tu(root, "COX2", wheels + paths[:5], [1] * 35)
    write_tu(root, "Tox21_HSE_training", paths, [1] * 10 + [0] * 30)
    write_tu(root, "Tox21_HSE_testing", paths[:4] + wheels[:2], [0] * 4 + [1] * 2)
    (root / "moleculenet").mkdir()
    for name, smiles in {"esol": [*CHAINS, "C(C"], "muv": RINGS}.items():
        (root / "moleculenet" / f"{name}.csv").write_text("\n".join(["smiles", *smiles]))
    return root
