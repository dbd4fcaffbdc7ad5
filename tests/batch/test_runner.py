import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from hyperood import (
    EmbeddingDetector,
    GraphDetector,
    demo_molecules,
    load,
    score_chunks,
    score_file,
)
from hyperood.batch import feeding, journal, runner
from hyperood.detectors.graph import FAST_ENCODERS
from hyperood.encoders.hgood import HGOODEncoder

TRAIN, FAMILIAR, NOVEL = demo_molecules(train=120, test=50)
SMILES = [*FAMILIAR, *["C(C"] * 20, *NOVEL]  # one chunk holds nothing readable
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it forks, or limits file sizes")


@pytest.fixture(scope="module")
def detector():
    return GraphDetector([HGOODEncoder(max_steps=0), *FAST_ENCODERS]).fit(TRAIN)


@pytest.fixture
def unbroken(detector, tmp_path, monkeypatch):
    """The bytes of one process's output for in.smi, in 12 chunks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(feeding, "CHUNK_SIZE", 10)
    Path("in.smi").write_text("\n".join(SMILES))
    score_file(detector, "in.smi", "unbroken.csv", workers=1)
    return Path("unbroken.csv").read_bytes()


def interrupt(done, total):
    if done > 60:
        raise KeyboardInterrupt


def assert_resumes(detector, unbroken):
    assert not Path("out.csv").exists()
    seen = []
    summary = score_file(
        detector, "in.smi", "out.csv", resume=True, progress=lambda done, _: seen.append(done)
    )
    assert seen[0] > 10
    assert (summary.rows, summary.unreadable) == (120, 20)
    assert Path("out.csv").read_bytes() == unbroken
    assert not Path("out.csv.partial").exists()


def test_chunks_agree_with_the_detector_and_with_any_number_of_workers(detector, unbroken):
    score_file(detector, "in.smi", "out.csv", workers=3)
    assert Path("out.csv").read_bytes() == unbroken
    frame = pd.concat(map(pd.DataFrame, score_chunks(detector, iter(SMILES), workers=2)))
    assert frame["row"].tolist() == list(range(1, 121))
    expected = detector.decision_function(SMILES, on_error="keep")
    np.testing.assert_allclose(frame["score"], expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(frame["ood"], detector.predict(SMILES, on_error="keep"))


def test_for_another_device_workers_parse_and_this_process_scores(detector, unbroken, monkeypatch):
    sizes = []

    def assess(graphs, on_error, real=detector.assess):
        sizes.append(len(graphs.labels))
        return real(graphs, on_error=on_error)

    monkeypatch.setattr(detector, "device", "cuda")  # its fitted parts stay on the CPU
    monkeypatch.setitem(vars(detector), "assess", assess)
    score_file(detector, "in.smi", "out.csv", workers=2)
    assert len(sizes) == 12
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv("unbroken.csv"), rtol=1e-4)


def test_vectors_stream_too():
    vectors = np.random.default_rng(0).normal(size=(100, 3))
    detector = EmbeddingDetector().fit(vectors)
    (table,) = score_chunks(detector, vectors)
    np.testing.assert_allclose(table["score"], detector.decision_function(vectors))


@linux_only
def test_a_killed_run_resumes_with_the_saved_model(detector, unbroken):
    def kill(done, total):
        if done > 60:
            os.kill(os.getpid(), signal.SIGKILL)

    run = multiprocessing.get_context("fork").Process(
        target=lambda: score_file(detector, "in.smi", "out.csv", workers=2, progress=kill)
    )
    run.start()
    run.join()
    assert run.exitcode == -signal.SIGKILL
    detector.save("model")
    assert_resumes(load("model"), unbroken)


@linux_only
def test_a_run_whose_worker_died_resumes(detector, unbroken, monkeypatch):
    def dying(detector, alpha, records, intervals, score=runner.score_chunk):
        return os._exit(1) if records.rows[0] > 80 else score(detector, alpha, records)

    with monkeypatch.context() as patch, pytest.raises(ChildProcessError, match="resume"):
        patch.setattr(runner, "score_chunk", dying)
        score_file(detector, "in.smi", "out.csv", workers=2)
    assert_resumes(detector, unbroken)


@linux_only
def test_a_run_that_filled_the_disk_resumes(detector, unbroken):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            score_file(detector, "in.smi", "out.csv", workers=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_resumes(detector, unbroken)


def test_resume_refuses_another_model_input_or_option(detector, unbroken):
    with pytest.raises(KeyboardInterrupt):
        score_file(detector, "in.smi", "out.csv", progress=interrupt)
    other = clone(detector).set_params(random_state=1).fit(TRAIN)
    Path("other.smi").write_text("\n".join(SMILES[::-1]))
    with pytest.raises(ValueError, match="the model changed"):
        score_file(other, "in.smi", "out.csv", resume=True)
    with pytest.raises(ValueError, match="the input changed"):
        score_file(detector, "other.smi", "out.csv", resume=True)
    with pytest.raises(ValueError, match="the options changed"):
        score_file(detector, "in.smi", "out.csv", resume=True, alpha=0.1)
    assert_resumes(detector, unbroken)


def test_a_second_run_on_one_output_is_refused(detector, unbroken, monkeypatch):
    monkeypatch.setattr(journal, "_PATIENCE", 0)
    before = set(Path().iterdir())

    def second_run(done, total):
        with pytest.raises(BlockingIOError, match=r"Another run is writing out\.csv"):
            score_file(detector, "in.smi", "out.csv", resume=done > 60)

    score_file(detector, "in.smi", "out.csv", resume=True, workers=1, progress=second_run)
    assert Path("out.csv").read_bytes() == unbroken
    assert set(Path().iterdir()) - before == {Path("out.csv")}


@pytest.mark.parametrize(("changed", "kept"), [(None, 110), (34, 30)])
def test_chunks_before_a_bad_line_are_kept(detector, unbroken, monkeypatch, changed, kept):
    monkeypatch.setattr("hyperood.io.sources.MAX_LINE_LENGTH", 1000)
    monkeypatch.setattr("hyperood.io.sources.Source.peek", lambda *_: ["CCO\n"])
    lines = ["CCO" if index == changed else line for index, line in enumerate(SMILES)]
    Path("in.smi").write_text("\n".join([*lines[:115], "C" * 2000]))
    with pytest.raises(ValueError, match=r"line 116: over the limit(.|\n)*110 rows are kept"):
        score_file(detector, "in.smi", "out.csv", workers=2)
    Path("in.smi").write_text("\n".join(SMILES))
    seen = []
    score_file(detector, "in.smi", "out.csv", resume=True, progress=lambda n, _: seen.append(n))
    assert seen[0] == kept + 10
    assert Path("out.csv").read_bytes() == unbroken


def test_scoring_from_several_threads_changes_no_global_setting(detector, monkeypatch):
    def settings():
        pools = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return torch.get_default_dtype(), pools

    def watched(*arguments, real=detector.scorer_.assess):
        seen.append(settings())
        return real(*arguments)

    def scores(_):
        return next(score_chunks(detector, NOVEL[:5], workers=1))["score"]

    expected, seen = scores(0), []
    monkeypatch.setitem(vars(detector.scorer_), "assess", watched)
    torch.set_default_dtype(torch.float64)
    try:
        with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as threads:
            before = settings()
            found = list(threads.map(scores, range(6)))
            assert [*seen, settings()] == [before] * 7
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_allclose(found, [expected] * 6, rtol=1e-5)


def test_dask_gives_the_same_rows_when_a_worker_is_killed(detector, unbroken):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe as dd

    from hyperood.detectors.distributed import score_dataframe

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        frame = pd.DataFrame({"smiles": SMILES, "score": 1}, index=np.arange(120) * 2)
        scored = score_dataframe(detector, dd.from_pandas(frame, npartitions=3)).compute()
        victim = min(client.run(os.getpid).values())

        def kill(done, total):
            if done == 20:
                os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        score_file(
            detector, "in.smi", "out.csv", scheduler=cluster.scheduler_address, progress=kill
        )
        assert victim not in client.run(os.getpid).values()

        client.run(lambda: setattr(__import__("hyperood"), "__version__", "0.0.1"))
        with pytest.raises(ValueError, match=r"A Dask worker has hyperood 0\.0\.1"):
            score_file(detector, "in.smi", "other.csv", scheduler=client)

    assert Path("out.csv").read_bytes() == unbroken
    expected = pd.read_csv("unbroken.csv")
    assert scored.index.equals(frame.index) and (scored["input_score"] == 1).all()
    for column in ("score", "p_value", "ood"):
        np.testing.assert_allclose(scored[column].astype(float), expected[column], rtol=1e-5)
