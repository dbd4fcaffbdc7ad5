"""The pieces of `benchmarks.scale` that time each feature, in Python and as a command."""

import gzip
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from rdkit import Chem

import hyperood
from benchmarks.measure import side_by_side
from benchmarks.scale_inputs import call
from hyperood.data import pack
from hyperood.io import read_embeddings
from hyperood.io.node_tables import read_node_tables
from hyperood.report import write_report

GRAPH_SETS = ("DD", "REDDIT-BINARY")
once = partial(side_by_side, repeats=1, warmups=0)


def molecules(rows: int, data: Path) -> tuple[str, str]:
    frame = pd.read_csv(data / "moleculenet/zinc250k.csv", nrows=2 * rows)
    frame[:rows].to_csv("train.csv", index=False)
    frame[rows:].to_csv("test.csv", index=False)
    return "train.csv", "test.csv"


def graphs(name: str, data: Path) -> tuple[str, str]:
    """Write two random samples of 200 graphs, each as a table of edges."""
    records = hyperood.read_graphs(data / "tu" / name)
    rows = np.random.default_rng(0).choice(len(records), (2, 200), replace=False)
    for path, chosen in zip(("train.csv", "test.csv"), rows, strict=True):
        sample = pack(records[chosen])
        source, target = sample.edge_index
        edges = pd.DataFrame({"graph_id": sample.batch[source], "source": source, "target": target})
        edges[source < target].to_csv(path, index=False)
    return "train.csv", "test.csv"


def vectors(data: Path) -> tuple[str, str]:
    rng = np.random.default_rng(0)
    for path in ("train.npy", "test.npy"):
        np.save(path, rng.normal(size=(10_000, 128)).astype(np.float32))
    return "train.npy", "test.npy"


def features(write: Callable[[Path], tuple[str, str]], data: Path) -> dict:
    """Time every step from file to result."""
    train, test = write(data)
    if train.endswith(".npy"):
        detector, read = hyperood.EmbeddingDetector(), lambda path: read_embeddings(path).values
    else:
        detector, read = hyperood.GraphDetector(), hyperood.read_graphs
    write_report(detector.fit(read(train)[:100]), read(test)[:5], "out.html")  # loads libraries
    steps = {
        "fit": lambda: detector.fit(read(train)),
        "save": lambda: detector.save("model"),
        "load": lambda: hyperood.load("model"),
        "score": lambda: hyperood.score_file(detector, test, "out.csv"),
        "screen": lambda: detector.screen(read(test)),
        "audit": lambda: hyperood.audit(train),
        "report": lambda: write_report(detector, read(test), "out.html"),
    }
    steps["explain"] = partial(detector.explain, read(test)[0])
    commands = {
        "fit": ["fit", train, "-o", "model"],
        "score": ["score", "model", test, "-o", "out.csv"],
        "screen": ["screen", "model", test, "-o", "out.csv"],
        "audit": ["audit", train, "-o", "out.csv"],
    }
    calls = {name: partial(call, *arguments) for name, arguments in commands.items()}
    return {"python": once(steps), "command": once(calls)}


def supervised(frame: pd.DataFrame, fit: Callable, use: Callable, *options: str) -> dict:
    """Time `fit` on one half of a table, and `score` on the other."""
    train, test = frame[::2], frame[1::2]
    train.to_parquet("train.parquet", index=False)
    test.to_parquet("test.parquet", index=False)
    fitted = [fit(train[:200])]  # loads libraries
    steps = {"fit": lambda: fitted.append(fit(train)), "score": lambda: use(fitted[-1], test)}
    commands = {
        "fit": partial(call, "fit", "train.parquet", "-o", "model", *options),
        "score": partial(call, "score", "model", "test.parquet", "-o", "out.csv"),
    }
    return {"python": once(steps), "command": once(commands)}


def errors(data: Path) -> dict:
    frame = pd.read_csv(data / "moleculenet/lipo.csv")
    frame["predicted"] = frame["exp"] + np.random.default_rng(0).normal(size=len(frame))
    return supervised(
        frame,
        lambda rows: hyperood.ErrorModel().fit(rows["smiles"], rows["exp"], rows["predicted"]),
        lambda model, rows: model.table(rows["smiles"], rows["predicted"]),
        *("--value-column", "exp", "--prediction-column", "predicted"),
    )


def classes(data: Path) -> dict:
    rng, labels = np.random.default_rng(0), np.arange(20_000) // 2 % 20
    x = rng.normal(size=(20, 128))[labels] + 2 * rng.normal(size=(len(labels), 128))
    return supervised(
        pd.DataFrame(x.astype(np.float32)).add_prefix("x").assign(label=[f"c{n}" for n in labels]),
        lambda rows: hyperood.EmbeddingDetector().fit(rows.iloc[:, :-1], rows["label"]),
        lambda model, rows: model.assess(rows.iloc[:, :-1]),
        *("--label-column", "label"),
    )


def nodes(count: int, data: Path) -> dict:
    """Five communities with 64 features and 5 edges a node; a fifth of four of them is labelled."""
    rng, ids = np.random.default_rng(0), np.arange(count)
    source = np.repeat(ids, 5)
    steps = 5 * rng.integers(count // 5, size=len(source)) + (rng.random(len(source)) < 0.2)
    edges = pd.DataFrame({"source": source, "target": (source + steps) % count})
    x = rng.normal(size=(5, 64))[ids % 5] + 2 * rng.normal(size=(count, 64))
    labels = pd.DataFrame({"id": ids, "label": ids % 5})[(ids % 5 < 4) & (ids < count // 5)]
    edges.to_csv("edges.csv", index=False)
    pd.DataFrame(x.round(4)).add_prefix("x").to_csv("features.csv", index_label="id")
    labels.to_csv("labels.csv", index=False)

    def in_python() -> None:
        graph = read_node_tables("edges.csv", "features.csv", "labels.csv")
        detector = hyperood.NodeDetector().fit(graph)
        detector.classify(graph)

    command = ["nodes", "edges.csv", "--features", "features.csv", "--labels", "labels.csv"]
    return {
        "python": once({"nodes": in_python}),
        "command": once({"nodes": partial(call, *command)}),
    }


def readers(data: Path) -> dict:
    """Time `read_graphs` and `pack` on one core."""
    frame = pd.read_csv(data / "moleculenet/zinc250k.csv", nrows=5000)
    frame.to_csv("molecules.csv")
    frame.to_csv("molecules.smi", header=False, index=False)
    frame.to_excel("molecules.xlsx")
    frame.to_parquet("molecules.parquet")
    Path("molecules.csv.gz").write_bytes(gzip.compress(Path("molecules.csv").read_bytes()))
    with Chem.SDWriter("molecules.sdf") as writer:
        for smiles in frame["smiles"]:
            writer.write(Chem.MolFromSmiles(smiles))
    network = nx.barabasi_albert_graph(5000, 3, seed=0)
    nx.write_graphml(network, "graph.graphml")
    nx.write_gml(network, "graph.gml")
    nx.write_edgelist(network, "graph.edges", data=False)
    Path("graph.json").write_text(json.dumps(nx.node_link_data(network, edges="links")))
    paths = {
        path.name: path for path in sorted([*Path().glob("molecules.*"), *Path().glob("graph.*")])
    }
    paths |= {f"{name} (TU folder)": data / "tu" / name for name in GRAPH_SETS}
    sizes = {}

    def read(name: str) -> None:
        packed = pack(hyperood.read_graphs(paths[name]))
        sizes[name] = [len(packed), len(packed.neighbors) // 2]

    read("molecules.csv"), read("graph.gml")  # loads the kernels
    seconds = once({name: partial(read, name) for name in paths})
    return {"files": [[name, *sizes[name], seconds[name]] for name in paths]}


INPUTS: dict[str, tuple[str, Callable[[Path], dict]]] = {
    "molecules-small": ("500 molecules", partial(features, partial(molecules, 500))),
    "molecules-large": ("10,000 molecules", partial(features, partial(molecules, 10_000))),
    **{name: (f"200 of {name}", partial(features, partial(graphs, name))) for name in GRAPH_SETS},
    "vectors": ("10,000 vectors of 128", partial(features, vectors)),
    "classes": ("10,000 such vectors in 20 classes", classes),
    "errors": ("2,100 molecules, `ErrorModel`", errors),
    "nodes-small": ("2,000 nodes", partial(nodes, 2000)),
    "nodes-large": ("20,000 nodes", partial(nodes, 20_000)),
}
PIECES = {"readers": readers} | {piece: measure for piece, (_, measure) in INPUTS.items()}
