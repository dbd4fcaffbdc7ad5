import pytest
import torch
from numpy.testing import assert_allclose

from benchmarks.nodes.datasets import auroc, synthetic
from hyperood import LMN, NodeDetector, load

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(params=["dense", "sparse", "none"])
def data(request):
    data = synthetic(800, 8000, features=96, classes=5)
    data.x = {"dense": data.x, "sparse": (data.x > 1).to_sparse(), "none": None}[request.param]
    return data


def test_node_detector_agrees_with_the_cpu(data):
    here, there = NodeDetector().fit(data), NodeDetector(device="cuda").fit(data.clone().cuda())
    assert_allclose(there.decision_function(data), here.decision_function(data), rtol=1e-4)
    assert_allclose(there.screen(data).scores, here.screen(data).scores, atol=1e-2)
    assert_allclose(there.p_values(data), here.p_values(data), atol=0.03)  # a rank may swap
    assert_allclose(there.class_proba(data), here.class_proba(data), atol=1e-2)


def test_lmn_learns_there_and_loads_here(data, tmp_path):
    there = LMN(device="cuda").fit(data)
    there.save(tmp_path / "model")
    scores = there.decision_function(data)
    assert auroc(data, scores) > 65
    assert_allclose(load(tmp_path / "model").decision_function(data), scores, atol=1e-4)
