import numpy as np

from benchmarks.graphs.methods import SCORE_SETTINGS, paper
from benchmarks.graphs.protocols import pair_split
from hyperood.encoders import HGOODEncoder


def test_one_fit_gives_the_scores_of_encoders_fitted_with_each_setting(root):
    train, pool, _ = pair_split(root, "BZR+COX2", 100)
    scores = paper(train, 100, max_steps=3)(pool)
    for name, (tau, weight) in SCORE_SETTINGS.items():
        encoder = HGOODEncoder(
            max_steps=3, score_temperature=tau, prototype_weight=weight, random_state=100
        )
        expected = encoder.fit(train).contrastive_score(pool)
        np.testing.assert_allclose(scores[name], expected, rtol=1e-3, atol=1e-3)
