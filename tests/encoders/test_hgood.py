import networkx as nx
import numpy as np
import pytest
import torch

from hyperood.data import pack
from hyperood.encoders import HGOODEncoder, check_encoder
from hyperood.encoders.hgood.batches import Batch
from hyperood.encoders.hgood.objective import Objective
from hyperood.encoders.hgood.training import Schedule
from hyperood.losses import info_nce

TREES = pack([nx.random_labeled_tree(6 + seed % 9, seed=seed) for seed in range(60)])


@pytest.fixture(scope="module")
def trained():
    return HGOODEncoder(max_steps=40).fit(TREES)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_steps": 0},
        {"manifold": "lorentz", "curvature": 10.0},
        {"manifold": "sphere", "subgraph": False},
        {"curvature": 0, "prototypes": False, "adaptive": False},
        {"width": 5, "layers": 1, "dimension": 2, "levels": (100, 5, 2), "beta": 0},
    ],
    ids=str,
)
def test_every_variant_keeps_the_encoder_contract(settings):
    check_encoder(HGOODEncoder(**{"max_steps": 3} | settings))


def test_training_brings_the_two_views_together(trained):
    untrained = HGOODEncoder(max_steps=0).fit(TREES)
    before, after = (info_nce(*e.embed(TREES), e.manifold_).mean() for e in (untrained, trained))
    assert after < before - 0.5


def test_embeddings_stay_within_the_clip(trained):
    assert trained.embed(TREES).norm(dim=2).max() <= np.tanh(0.1 * 2.3) / 0.1 + 1e-5


def test_the_drop_penalty_keeps_edges():
    free, held = (
        HGOODEncoder(max_steps=15, drop_penalty=penalty).fit(TREES).edge_weights(TREES)
        for penalty in (0, 100)
    )
    assert free.shape == TREES.neighbors.shape
    assert 1 >= held.mean() > free.mean()


def test_the_seed_decides_the_model_and_global_randomness_is_left_alone():
    state = torch.get_rng_state()
    first, again, other = (
        HGOODEncoder(max_steps=3, random_state=seed).fit(TREES).embed(TREES) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_fit_works_where_gradients_are_switched_off(mode):
    with mode():
        inside = HGOODEncoder(max_steps=2).fit(TREES)
    assert torch.equal(inside.embed(TREES), HGOODEncoder(max_steps=2).fit(TREES).embed(TREES))


def test_a_cut_batch_is_the_batch_of_those_graphs(trained):
    rows = np.array([7, 0, 59, 7])
    expected = Batch.of(TREES[rows], trained.features_, "cpu")
    totals = len(expected.groups), len(expected.adjacency.neighbors)
    found = Batch.of(TREES, trained.features_, "cpu").take(torch.tensor(rows), *totals)
    for name in ("features", "structure", "node_ptr", "groups"):
        assert torch.equal(getattr(found, name), getattr(expected, name))
    for name in ("edge_ptr", "neighbors", "rows", "reverse"):
        assert torch.equal(getattr(found.adjacency, name), getattr(expected.adjacency, name))


def test_padding_changes_neither_the_loss_nor_its_gradient():
    encoder = HGOODEncoder(max_steps=0, drop_penalty=1).fit(TREES)
    encoder.objective_ = Objective(encoder, encoder.manifold_, len(TREES), 0)
    data, schedule = Batch.of(TREES, encoder.features_, "cpu"), Schedule.plan(TREES, 8, 2, None, 0)
    rows, (most_nodes, most_edges) = next(schedule.epochs())[:1], schedule.capacity()
    nodes, edges = schedule.totals(rows)[0].tolist()
    noise = torch.linspace(0.1, 0.9, most_edges)
    assert most_edges > edges

    def outcome(batch):
        loss = encoder.batch_loss(batch, noise[: len(batch.adjacency.neighbors)])
        return loss, *torch.autograd.grad(loss, encoder.network_.train().parameters())

    encoder.network_.train()
    exact = data.take(torch.tensor(rows[0]), nodes, edges)
    padded = data.padded(most_nodes).take(torch.tensor(rows[0]), most_nodes, most_edges)
    assert torch.equal(padded.adjacency.rows, padded.adjacency.neighbors[padded.adjacency.reverse])
    for found, expected in zip(outcome(padded), outcome(exact), strict=True):
        assert (found - expected).abs().max() <= 1e-2 * expected.abs().max()


@pytest.mark.parametrize("manifold", ["poincare", "lorentz", "euclidean", "sphere"])
def test_a_padded_step_reads_no_value_back_from_its_device(manifold):
    # Tensors on the meta device have no values, so whatever would make a GPU wait raises here.
    encoder = HGOODEncoder(max_steps=0, manifold=manifold, layers=2).fit(TREES)
    encoder.objective_ = Objective(encoder, encoder.manifold_, len(TREES), 0).to("meta")
    parameters = list(encoder.network_.to("meta").train().parameters())
    data = Batch.of(TREES, encoder.features_, "meta").padded(200)
    batch = data.take(torch.arange(8, device="meta"), 200, 300)
    loss = encoder.batch_loss(batch, torch.empty(300, device="meta"))
    assert all(grad.is_meta for grad in torch.autograd.grad(loss, parameters))


def test_an_epoch_covers_every_graph_and_steps_are_bounded():
    first, *_, last = Schedule.plan(TREES, 16, epochs=9, max_steps=10, seed=0).epochs()
    assert first.shape == (4, 15)
    assert set(first.flat) == set(range(60))
    assert len(last) == 2


def test_dense_graphs_get_smaller_batches():
    cliques = pack([nx.complete_graph(60)])[np.zeros(128, int)]
    assert next(Schedule.plan(cliques, 128, 1, None, 0).epochs()).shape[1] <= 32


def test_a_large_set_is_sampled_and_progress_counts_the_steps():
    seen, calls = [], []

    class Watching(HGOODEncoder):
        def batch_loss(self, batch, noise):
            seen.append(self.objective_.losses.shape[1])
            return super().batch_loss(batch, noise)

    many = TREES[np.arange(6000) % 60]
    Watching(max_steps=2, batch_size=8).fit(many, lambda *counts: calls.append(counts))
    assert calls == [(1, 2), (2, 2)]
    assert max(seen) <= 64 * 8


def test_graphs_without_edges_train_and_huge_ones_stay_finite():
    encoder = HGOODEncoder(max_steps=2).fit(pack([nx.empty_graph(n) for n in (1, 2, 3)]))
    strange = pack([nx.star_graph(30_000), nx.complete_graph(100), nx.empty_graph(1)])
    assert all(view.dense().isfinite().all() for view in encoder.transform(strange).values())
    assert np.isfinite(encoder.contrastive_score(strange)).all()


def test_node_scores_point_at_a_planted_clique(trained):
    graph = nx.disjoint_union(nx.path_graph(12), nx.complete_graph(4))
    graph.add_edge(5, 12)
    assert set(trained.node_scores(pack([graph])).argsort()[-4:]) == {12, 13, 14, 15}


@pytest.mark.parametrize(
    "settings",
    [
        {"max_steps": -1},
        {"batch_size": 1},
        {"epochs": 1.5},
        {"temperature": 0},
        {"beta": float("nan")},
        {"levels": (2, 5)},
        {"levels": 5},
        {"manifold": "torus"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        HGOODEncoder(**settings).fit(TREES)


def test_fit_works_where_float64_is_the_default():
    torch.set_default_dtype(torch.float64)
    try:
        check_encoder(HGOODEncoder(max_steps=3))
    finally:
        torch.set_default_dtype(torch.float32)
