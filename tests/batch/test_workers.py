import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch

from hyperood.batch import workers
from hyperood.batch.workers import map_in_order


def slow_when_even(number):
    time.sleep(0.02 * (number % 2 == 0))
    return number, os.getpid(), torch.get_num_threads()


@pytest.mark.parametrize("fork", sorted({False, workers.FORK}))
def test_results_keep_their_order_and_come_from_one_thread_workers(fork, monkeypatch):
    monkeypatch.setattr(workers, "FORK", fork)
    numbers, pids, threads = zip(*map_in_order(slow_when_even, range(9), 2), strict=True)
    assert numbers == tuple(range(9))
    assert len(set(pids) - {os.getpid()}) == 2
    assert set(threads) == {1}
    assert not any(map(psutil.pid_exists, pids))


@pytest.mark.parametrize(("items", "count"), [([1], 2), ([1, 3], 1)])
def test_one_item_or_one_worker_starts_no_process(items, count):
    assert {pid for _, pid, _ in map_in_order(slow_when_even, items, count)} == {os.getpid()}


def test_workers_compute_after_the_parent_has_started_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        ones = torch.ones(500, 500)
        expected = (ones @ ones).exp2().isinf().sum()
        for count in (1, 2):
            sums = map_in_order(lambda _: int((ones @ ones).exp2().isinf().sum()), "ab", count)
            assert list(sums) == [expected] * 2
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_a_slow_item_does_not_let_the_reader_run_ahead():
    items = iter(range(1000))
    results = map_in_order(lambda number: time.sleep(0.2 * (number == 0)), items, 2)
    next(results)
    assert next(items) <= 5
    results.close()


def test_an_error_in_a_worker_is_raised_in_its_place():
    results = map_in_order(int, ["1", "2", "x", "4"], 2)
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_a_dead_worker_is_an_error():
    with pytest.raises(ChildProcessError, match="worker process died"):
        list(map_in_order(lambda number: number == 2 and os._exit(1), range(5), 2))


@pytest.mark.skipif(not workers.FORK, reason="a fresh interpreter for each worker is slow")
def test_workers_end_when_their_parent_is_killed():
    script = """
import itertools, os, signal
from hyperood.batch.workers import map_in_order
for count, _ in enumerate(map_in_order(bytes, itertools.repeat(10**6), 2)):
    if count == 3:
        os.kill(os.getpid(), signal.SIGKILL)
"""
    # The workers inherit the captured pipes, so this returns only once they have ended.
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, b"")
