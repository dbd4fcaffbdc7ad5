import numpy as np
import pytest
import torch
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric.data import Data

from hyperood import HGOODD, EmbeddingDetector, GraphDetector, GraphEncoder, View, load
from hyperood.data import pack
from hyperood.data.demo import demo_molecules
from hyperood.data.scaffolds import scaffold_names
from hyperood.encoders import CountsEncoder, MomentsEncoder
from hyperood.manifolds import Euclidean, Lorentz, describe

TRAIN, FAMILIAR, NOVEL = demo_molecules(train=200, test=40)


def test_the_order_of_the_training_rows_changes_nothing():
    order = np.random.default_rng(0).permutation(200)
    one, other = (GraphDetector().fit(rows) for rows in (TRAIN, np.array(TRAIN)[order]))
    np.testing.assert_array_equal(other.decision_scores_, one.decision_scores_[order])
    for method in (lambda d: d.assess(FAMILIAR + NOVEL), lambda d: d.screen(FAMILIAR + NOVEL)):
        np.testing.assert_array_equal(method(other).scores, method(one).scores)
        np.testing.assert_array_equal(method(other).p_values, method(one).p_values)


@pytest.mark.parametrize("settings", [{}, {"max_bank": 30}, {"calibration": 0.3}])
def test_every_training_item_is_known_and_never_flagged(settings, tmp_path):
    GraphDetector(**settings).fit([*TRAIN, "[Xe]"]).save(tmp_path / "model")
    detector, pool = load(tmp_path / "model"), [f"{s}.Cl" for s in TRAIN] + ["[Xe]", *NOVEL]
    alone, together = detector.assess(pool), detector.screen(pool, 0.5)
    assert alone.known.tolist() == together.known.tolist() == [True] * 201 + [False] * 40
    assert (alone.p_values[:201] == 1).all() and not together.flagged[:201].any()
    assert detector.decision_scores_.argmax() == 200


def test_an_encoder_never_calibrates_on_what_it_learned_from():
    class Memory(GraphEncoder):
        def fit(self, graphs):
            self.sizes_ = graphs.sizes
            return self

        def transform(self, graphs):
            seen = np.isin(graphs.sizes, self.sizes_)
            return {"seen": View(torch.tensor(seen[:, None] * 1.0), Euclidean())}

    chains = ["C" * length + end for length in range(3, 33) for end in "NOS"]
    grouped = GraphDetector([Memory()]).fit(chains, groups=list(map(len, chains)))
    assert grouped.n_calibration_ == 90 and not grouped.predict(["C" * 50])
    assert GraphDetector([Memory()]).fit(chains).predict(["C" * 50])


@pytest.mark.parametrize("encoder", [CountsEncoder(), MomentsEncoder()])
def test_a_quick_refit_measures_what_a_whole_one_does(encoder):
    graphs, fitted, others = pack(TRAIN[:50] + NOVEL), np.arange(50), np.arange(50, 90)
    distances = []
    for refitter in (encoder.refitter(graphs), GraphEncoder.refitter(encoder, graphs)):
        (bank,), (new,) = (refitter(fitted)(rows).values() for rows in (fitted, others))
        distances.append(bank.distances_to()(new.points))
    np.testing.assert_allclose(*distances, rtol=1e-4)


def test_scaffolds_group_molecules_as_rdkit_does():
    smiles = [*TRAIN, "CCO", "CCN", "O=C1CCCC1C", "C1CCCC1C", "C1CCCC1C(=O)O"]
    ours, theirs = scaffold_names(pack(smiles)), list(map(MurckoScaffoldSmiles, smiles))
    assert len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))
    assert ours[-5] == ""


def test_scaffold_groups_make_new_series_familiar():
    ends = ("C", "CC", "CCC", "OC", "NC")
    cores = [smiles for smiles in map(MurckoScaffoldSmiles, TRAIN[:90]) if smiles[:2] == "c1"]
    series = [[end + core for end in ends] for core in sorted(set(cores))]
    train, new = ([s for members in series[half::2] for s in members] for half in (0, 1))
    plain, grouped = (GraphDetector().fit(train, groups=groups) for groups in (None, "scaffold"))
    assert grouped.predict(new).mean() < 0.2 < 0.5 < plain.predict(new).mean()


@pytest.mark.parametrize("manifold", ["lorentz", Lorentz(c=0.5)])
@pytest.mark.parametrize("kind", [GraphDetector, HGOODD, EmbeddingDetector])
def test_every_detector_takes_the_same_geometry(kind, manifold, tmp_path):
    quick = {"max_steps": 2} if kind is HGOODD else {}
    train = np.sin(np.arange(180).reshape(60, 3) ** 2) if kind is EmbeddingDetector else TRAIN[:60]
    detector = kind(n_neighbors=4, levels=(6, 3, 2), manifold=manifold, **quick).fit(train)
    detector.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert describe(loaded.atlas().manifold)["kind"] == "lorentz"
    assert list(map(len, loaded.atlas().centers)) == [6, 3, 2]
    assert {bank.n_neighbors for bank in loaded.scorer_.banks_.values()} == {4}
    np.testing.assert_array_equal(*(d.decision_function(train) for d in (loaded, detector)))


def test_a_small_set_leans_on_the_counts_unless_only_the_moments_see_its_attributes():
    def weight(graphs):
        return GraphDetector().fit(graphs).views(graphs)["moments/moments"].weight

    edges = torch.tensor([[0], [1]])
    assert weight(TRAIN[:20]) == pytest.approx(0.001)
    assert weight([Data(x=torch.full((2, 1), i / 7), edge_index=edges) for i in range(20)]) == 1


def test_a_small_set_flags_an_element_that_it_lacks(tmp_path):
    train = demo_molecules(train=80, test=1).train
    odd = [f"O=C(Nc1ccccc1)c1ccc(cc1){group}" for group in ("[Si](C)(C)C", "B(O)O", "C")]
    GraphDetector().fit(train).save(tmp_path / "model")
    assert load(tmp_path / "model").predict(odd).tolist() == [1, 1, 0]


def test_an_element_that_only_one_group_has_is_new_to_that_group():
    train = demo_molecules(train=60, test=1).train
    silanes = [f"O=C(N{'C' * length})c1ccc(cc1)[Si](C)(C)C" for length in (1, 2)]
    together, apart = (
        GraphDetector().fit([*silanes, *train], groups=groups).decision_scores_[:2]
        for groups in ([0, *range(61)], None)
    )
    assert apart.max() < 4 <= together.min()
