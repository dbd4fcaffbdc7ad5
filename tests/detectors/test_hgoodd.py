import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.base import clone

from hyperood import HGOODD, load
from hyperood.encoders.hgood import score
from hyperood.losses import hierarchical_loss, info_nce

CHAINS = ["C" * length + end for length in range(2, 22) for end in ("C", "N", "O", "(C)C")]
POOL = ["CCCCCCCCO", "c1ccccc1Br", "C", "[Na+].[Cl-]", "CC(C)CCN", "C1CC1"]


@pytest.fixture(scope="module")
def detector():
    return HGOODD(max_steps=10).fit(CHAINS)


def test_arguments_reach_the_encoder():
    detector = clone(HGOODD(max_steps=0, levels=(4, 2), manifold="lorentz", calibration=0))
    encoder = detector.fit(CHAINS).encoders_["hgood-d"]
    assert [level.shape for level in encoder.hierarchies_[0]] == [(4, 129), (2, 129)]
    assert not detector.n_calibration_


def test_the_contrastive_score_is_the_sum_of_two_standardised_losses(detector):
    encoder = detector.encoders_["hgood-d"]
    shared = encoder.manifold_, encoder.score_temperature

    def losses(graphs):
        other, part = encoder.embed(graphs)
        instance = info_nce(part, other, *shared) - np.log(len(part))
        return torch.stack(
            [instance, hierarchical_loss(other, part, *encoder.hierarchies_, *shared)], 1
        )

    known = losses(detector.bank_)
    z = (losses(detector._pack(POOL, "raise")) - known.mean(0)) / known.std(0, correction=0)
    expected = z[:, 0] + encoder.prototype_weight * z[:, 1]
    np.testing.assert_allclose(detector.contrastive_score(POOL), expected, atol=1e-3)


def test_a_large_pool_is_scored_the_same_in_any_order(detector, monkeypatch):
    monkeypatch.setattr(score, "MAX_NEGATIVES", 16)
    forward, backward = (detector.contrastive_score(CHAINS[::step]) for step in (1, -1))
    np.testing.assert_allclose(forward, backward[::-1], atol=1e-3)


def test_an_unreadable_graph_keeps_its_place_and_is_no_negative(detector):
    scores = detector.contrastive_score([POOL[0], "C(C", *POOL[1:]], on_error="keep")
    assert np.isnan(scores[1])
    np.testing.assert_array_equal(np.delete(scores, 1), detector.contrastive_score(POOL))


def test_a_lone_graph_is_no_pool(detector):
    with pytest.raises(ValueError, match="decision_function"):
        detector.contrastive_score(["CCO"])


def test_a_saved_model_gives_the_same_numbers(detector, tmp_path):
    detector.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    for ask in (
        lambda model: model.contrastive_score(POOL),
        lambda model: model.decision_function(POOL),
        lambda model: model.explain(POOL[1]).node_scores,
        lambda model: model.explain(POOL[1]).edge_weights,
    ):
        np.testing.assert_array_equal(ask(loaded), ask(detector))


def test_an_unseen_element_is_blamed(detector):
    assert detector.explain("CCCCCCCCCBr").node_scores.argmax() == 9


def test_another_process_gets_the_same_scores(detector):
    fit = f"from hyperood import HGOODD; d = HGOODD(max_steps=10).fit({CHAINS})"
    code = f"{fit}; print(*d.decision_function({POOL}))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    np.testing.assert_array_equal(
        np.array(printed.split(), float), detector.decision_function(POOL)
    )
