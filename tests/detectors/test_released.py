"""Models that earlier releases saved must keep their results.

`python tests/detectors/test_released.py` adds the files of the current format, if they are missing.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from hyperood import HGOODD, LMN, EmbeddingDetector, GraphDetector, NodeDetector, load, write_report
from hyperood.encoders import HGOODEncoder
from hyperood.io.model_file import FORMAT_VERSION

FOLDER = Path(__file__).with_name("released")
SMALL = {"max_steps": 5, "layers": 2, "dimension": 8}
MOLECULES = ["C" * length + end for length in range(1, 6) for end in ("N", "C(=O)O", "c1ccccc1")]
WAVES = np.sin(np.outer(np.arange(1, 61), [1, 2.3, 3.7]))
NODES = SimpleNamespace(
    x=WAVES + np.arange(60)[:, None] // 20,
    edge_index=np.array([range(59), range(1, 60)]),
    y=np.arange(60) // 20,
    train_mask=np.arange(60) < 36,
)
# For each kind: a detector, what it is fitted on, and what it scores.
CASES = {
    "molecules": (
        GraphDetector([HGOODEncoder(**SMALL), "counts", "moments"]),
        MOLECULES,
        ["CCCCCCN.Cl", "CCC(=O)[O-]", "Brc1ccncc1", "C#C"],
    ),
    "graphs": (
        HGOODD(**SMALL),
        [nx.path_graph(size) for size in range(2, 14)],
        [nx.path_graph(15), nx.wheel_graph(6), nx.star_graph(3)],
    ),
    "vectors": (EmbeddingDetector(), WAVES[:40], WAVES[40:] * 1.5),
    "nodes": (NodeDetector(), NODES, NODES),
    "lmn": (LMN(epochs=5), NODES, NODES),
}


def results(path):
    detector, queries = load(path), CASES[path.stem][2]
    found = {
        name: getattr(detector, name)(queries)
        for name in ("decision_function", "p_values", "class_proba", "contrastive_score")
        if hasattr(detector, name)
    }
    if hasattr(detector, "encoders_"):
        found["node_scores"] = detector.explain(queries[0]).node_scores
    return found


@pytest.mark.parametrize("version", sorted(path.name for path in FOLDER.iterdir()))
@pytest.mark.parametrize("kind", CASES)
def test_a_released_model_gives_its_released_results(version, kind):
    path = FOLDER / str(version) / f"{kind}.hyperood"
    found = results(path)
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.filterwarnings("ignore::hyperood.scoring.CalibrationWarning")
@pytest.mark.parametrize("kind", ["molecules", "graphs", "vectors"])
def test_a_format_1_model_screens_explains_reports_and_saves(kind, tmp_path):
    detector, (_, train, queries) = load(FOLDER / "1" / f"{kind}.hyperood"), CASES[kind]
    assert detector.assess(train).known.all()
    assert np.isfinite(detector.screen(queries).scores).all()
    assert detector.explain(queries[0]).neighbors
    assert write_report(detector, queries, tmp_path / "page.html").rows == len(queries)
    detector.save(tmp_path / "model")
    again = load(tmp_path / "model")
    np.testing.assert_equal(vars(again.assess(queries)), vars(detector.assess(queries)))


if __name__ == "__main__":
    for kind, (detector, train, _) in CASES.items():
        path = FOLDER / str(FORMAT_VERSION) / f"{kind}.hyperood"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            detector.fit(train).save(path)
            rounded = {name: values.round(6).tolist() for name, values in results(path).items()}
            path.with_suffix(".json").write_text(json.dumps(rounded) + "\n")
