"""Other detectors, run under the same protocol. None of them sees the rest of the pool."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from benchmarks.graphs.harness import Scorer, method
from hyperood.data import Graphs
from hyperood.data.colors import hash_rows
from hyperood.encoders.features import NodeFeatures

# GraKeL builds dense kernel matrices, and the propagation kernel's in a Python loop.
WL_GRAPHS = 2000
PROPAGATION_GRAPHS = 300


@method("Node count")
def node_count(train: Graphs, seed: int) -> Scorer:
    """Larger graphs are OOD."""
    return lambda pool: {"": pool.sizes}


@method("Morgan and Tanimoto")
def tanimoto(train: Graphs, seed: int) -> Scorer:
    """Mean Tanimoto distance to the three nearest training molecules; radius 2, 2,048 bits."""
    from rdkit import Chem, DataStructs, rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    def fingerprints(graphs: Graphs) -> list:
        morgan = GetMorganGenerator(radius=2, fpSize=2048)
        with rdBase.BlockLogs():
            return [morgan.GetFingerprint(Chem.MolFromSmiles(text)) for text in graphs.smiles]

    def score(pool: Graphs) -> dict[str, np.ndarray]:
        similar = [DataStructs.BulkTanimotoSimilarity(bits, bank) for bits in fingerprints(pool)]
        return {"": 1 - np.partition(similar, -3)[:, -3:].mean(1)}

    bank = fingerprints(train)
    return score


@method("WL kernel")
def wl_kernel(train: Graphs, seed: int) -> Scorer:
    """The Weisfeiler-Lehman subtree kernel (Shervashidze et al. 2011), with three rounds."""
    from grakel import WeisfeilerLehman

    return _kernel_detectors(WeisfeilerLehman(n_iter=3, normalize=True), train, WL_GRAPHS, seed)


@method("Propagation kernel")
def propagation_kernel(train: Graphs, seed: int) -> Scorer:
    """The propagation kernel (Neumann et al. 2016), with three rounds."""
    from grakel import Propagation

    kernel = Propagation(t_max=3, normalize=True, random_state=seed)
    return _kernel_detectors(kernel, train, PROPAGATION_GRAPHS, seed)


@method("OCGIN")
def ocgin(train: Graphs, seed: int, steps: int = 300) -> Scorer:
    """A bias-free GIN that draws the training graphs to one centre (Zhao and Akoglu 2021)."""
    from torch_geometric.nn import MLP, GINConv, global_mean_pool

    def embed(graphs: Graphs) -> torch.Tensor:
        degree_bins = graphs.structure[:, 16:]
        states = [torch.from_numpy(np.hstack([features.transform(graphs), degree_bins]))]
        edge_index = torch.from_numpy(graphs.edge_index)
        for layer in layers:
            states.append(layer(states[-1], edge_index).relu())
        return global_mean_pool(torch.cat(states[1:], 1), torch.from_numpy(graphs.batch))

    def distances(graphs: Graphs) -> torch.Tensor:
        return (embed(graphs) - centre).square().sum(1)

    features, rng = NodeFeatures().fit(train), np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = torch.nn.ModuleList(
            GINConv(MLP([width, 32, 32], bias=False, norm_kwargs={"affine": False}))
            for width in (features.width + 16, 32, 32)
        )
    with torch.no_grad():
        centre = embed(train).mean(0)
    optimizer = torch.optim.Adam(layers.parameters(), lr=1e-3, weight_decay=5e-4)
    for _ in range(steps):
        optimizer.zero_grad()
        distances(train[rng.permutation(len(train))[:64]]).mean().backward()
        optimizer.step()
    layers.eval().requires_grad_(False)
    return lambda pool: {"": distances(pool)}


def _kernel_detectors(kernel: Any, train: Graphs, limit: int, seed: int) -> Scorer:
    """Fit three detectors on the kernel between up to `limit` training graphs."""
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import LocalOutlierFactor
    from sklearn.svm import OneClassSVM

    def apart(similarity: np.ndarray) -> np.ndarray:
        # The offset keeps densities finite among identical graphs.
        return np.sqrt(2 - 2 * similarity.clip(max=1)) + 1e-3

    def score(pool: Graphs) -> dict[str, np.ndarray]:
        similarity = kernel.transform(_to_grakel(pool, known))
        return {
            "LOF": -lof.score_samples(apart(similarity)),
            "one-class SVM": -svm.score_samples(similarity),
            "isolation forest": -forest.score_samples(similarity),
        }

    sample = train[np.random.default_rng(seed).permutation(len(train))[:limit]]
    # GraKeL's propagation kernel mixes up graphs whose labels it was not fitted on, so unseen
    # labels share one value with the rarest label of the sample.
    labels, counts = np.unique(_node_labels(sample), return_counts=True)
    known = np.delete(labels, counts.argmin())
    gram = kernel.fit_transform(_to_grakel(sample, known))
    lof = LocalOutlierFactor(metric="precomputed", novelty=True).fit(apart(gram))
    svm = OneClassSVM(kernel="precomputed", nu=0.1).fit(gram)
    forest = IsolationForest(random_state=seed).fit(gram)
    return score


def _node_labels(graphs: Graphs) -> np.ndarray:
    """Return one (N,) label a node. Where there are none, degrees stand in."""
    return hash_rows(graphs.labels).view(np.int64) if graphs.labels.size else graphs.degrees


def _to_grakel(graphs: Graphs, known: np.ndarray) -> list[list]:
    """Return each graph's adjacency matrix and labels, with -1 for a label that is not known."""
    labels = _node_labels(graphs)
    labels = np.where(np.isin(labels, known), labels, -1)
    adjacency = csr_array(
        (np.ones(len(graphs.neighbors)), graphs.neighbors, graphs.edge_ptr), (len(labels),) * 2
    )
    return [
        [adjacency[start:end, start:end].toarray(), dict(enumerate(labels[start:end].tolist()))]
        for start, end in pairwise(graphs.node_ptr)
    ]
