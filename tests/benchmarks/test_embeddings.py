import numpy as np

from benchmarks.embeddings.__main__ import main
from benchmarks.embeddings.baselines import standard_scores
from benchmarks.store import Results


def test_a_folder_of_adbench_files_becomes_tables(tmp_path):
    novel = np.arange(200) >= 170
    rows = np.random.default_rng(0).normal(size=(200, 4)) + 9 * novel[:, None]
    (folder := tmp_path / "adbench" / "Classical").mkdir(parents=True)
    np.savez(folder / "1_far.npz", X=rows, y=novel)
    main([str(tmp_path), "--cases", "default", "--seeds", "0", "--results", str(tmp_path)])
    (row,) = Results("embeddings", tmp_path).rows(family="Tables")
    assert row["auc"] == row["true"] == 100
    assert "| 100.0 |" in (tmp_path / "embeddings_scores.md").read_text()


def test_every_standard_score_is_higher_between_the_classes():
    classes = np.arange(200) % 2
    train = np.random.default_rng(0).normal(size=(200, 2)) + 12 * np.eye(2)[classes]
    scores = standard_scores(train, classes, np.array([[12.0, 0.0], [6.0, 6.0]]))
    assert len(scores) == 7
    assert all(between > inside for inside, between in scores.values())
