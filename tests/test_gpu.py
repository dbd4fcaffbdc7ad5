import networkx as nx
import numpy as np
import pytest
import torch

from hyperood import HGOODD, EmbeddingDetector, GraphDetector, load
from hyperood.cluster import HierarchicalKMeans, KMeans
from hyperood.data import pack
from hyperood.encoders import HGOODEncoder
from hyperood.encoders.hgood import training
from hyperood.losses import info_nce
from hyperood.manifolds import cdist, midpoint, nearest, rebuild, to_manifold

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

KINDS = ["poincare", "lorentz", "euclidean", "sphere"]
TREES = [nx.random_labeled_tree(8 + seed % 13, seed=seed) for seed in range(200)]
POOL = [nx.gnp_random_graph(14, 0.2, seed=seed) for seed in range(30)] + [nx.empty_graph(1)]


def vectors(rows, seed=0):
    return torch.randn(rows, 16, generator=torch.Generator().manual_seed(seed)) / 4


@pytest.mark.parametrize("kind", KINDS)
def test_the_core_agrees_with_the_cpu(kind):
    manifold = rebuild({"kind": kind, "c": 1.0})

    def results(device):
        z = vectors(300).to(device).requires_grad_()
        x, y = to_manifold(z, manifold), to_manifold(vectors(300, 1).to(device), manifold)
        (grad,) = torch.autograd.grad(info_nce(x, y, manifold).sum(), z)
        kmeans = KMeans(5, manifold=manifold, init=y[:5]).fit(y)
        tree = HierarchicalKMeans((6, 2), manifold=manifold).fit(y)
        found = [grad, cdist(x, y, manifold), midpoint(y, manifold), *nearest(y, y, manifold, k=3)]
        return [*found, kmeans.cluster_centers_, kmeans.labels_, tree.paths_]

    for found, expected in zip(results("cuda"), results("cpu"), strict=True):
        assert found.is_cuda
        torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_replayed_steps_equal_steps_that_are_launched_one_by_one(kind, monkeypatch):
    def weights():
        encoder = HGOODEncoder(max_steps=9, batch_size=64, manifold=kind, device="cuda")
        return encoder.fit(pack(TREES)).get_state()["network"]

    replayed = weights()
    torch.testing.assert_close(weights(), replayed, atol=0, rtol=0)
    monkeypatch.setattr(training, "_EAGER_STEPS", 99)
    torch.testing.assert_close(weights(), replayed, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("switch", ["subgraph", "prototypes", "adaptive"])
def test_each_ablation_learns(switch):
    graphs = pack(TREES)

    def matched(steps):
        encoder = HGOODEncoder(max_steps=steps, device="cuda", **{switch: False}).fit(graphs)
        return info_nce(*encoder.embed(graphs), encoder.manifold_).mean()

    assert matched(40) < matched(0) - 0.5


@pytest.mark.parametrize(("fitted_on", "loaded_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_scores_the_same_on_the_other_device(fitted_on, loaded_on, tmp_path):
    encoders = HGOODEncoder(max_steps=20, device=fitted_on), "counts", "moments"
    fused = GraphDetector(encoders, device=fitted_on)
    for detector in (fused, HGOODD(max_steps=20, device=fitted_on)):
        detector.fit(TREES).save(tmp_path / "model")
        moved = load(tmp_path / "model", device=loaded_on)
        for ask in (
            lambda model: model.decision_function(POOL),
            lambda model: model.screen(POOL, fdr=0.5).scores,
            lambda model: model.explain(POOL[0]).edge_weights,
            lambda model: model.explain(POOL[0]).node_scores,
        ):
            np.testing.assert_allclose(ask(moved), ask(detector), rtol=1e-3, atol=1e-3)
    found, expected = moved.contrastive_score(POOL), detector.contrastive_score(POOL)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_embeddings_score_the_same():
    found, expected = (
        EmbeddingDetector(device=device).fit(vectors(300)).decision_function(vectors(50, 1))
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(found, expected, rtol=1e-4)
