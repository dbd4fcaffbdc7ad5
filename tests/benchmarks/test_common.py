import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.measure import run_command, side_by_side
from benchmarks.store import Results
from benchmarks.tables import mean_spread, table


def test_a_stored_row_is_not_measured_again(tmp_path):
    key = {"levels": (4, 2), "seed": np.int64(0)}
    first = Results("x", tmp_path).compute(key, lambda: {"auc": np.float32(0.1)})
    again = Results("x", tmp_path).compute(key, lambda: pytest.fail("measured twice"))
    assert first == again == {"levels": [4, 2], "seed": 0, "auc": 0.1}


def test_a_row_replaces_the_one_with_its_key(tmp_path):
    results = Results("x", tmp_path)
    for seed, auc in [(0, 1), (1, 2), (0, 3)]:
        results.add({"seed": seed}, {"auc": auc})
    assert results.rows() == [{"seed": 1, "auc": 2}, {"seed": 0, "auc": 3}]
    assert results.rows(seed=0) == [{"seed": 0, "auc": 3}]


def test_writers_at_once_lose_no_row(tmp_path):
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda n: Results("x", tmp_path).add({"n": n}, {}), range(12)))
    assert sorted(row["n"] for row in Results("x", tmp_path).rows()) == list(range(12))


def test_a_table_names_the_versions_behind_it(tmp_path):
    results = Results("x", tmp_path)
    results.add({}, {})
    results.write_table(table(["Set", "AUC"], [["a", mean_spread([1, 3])], ["b", mean_spread([])]]))
    text = (tmp_path / "x.md").read_text(encoding="utf-8")
    assert text.startswith("| Set | AUC |\n| --- | --: |\n| a | 2.0 ± 1.4 |\n| b | not run |\n")
    assert f"numpy {np.__version__}" in text


def test_calls_take_turns():
    order = []
    times = side_by_side({name: lambda name=name: order.append(name) for name in "ab"}, repeats=2)
    assert "".join(order) == "ababab"
    assert list(times) == ["a", "b"]


def test_peak_memory_is_the_commands_own():
    small = run_command([sys.executable, "-S", "-c", "pass"])["peak_mb"]
    large = run_command([sys.executable, "-S", "-c", "b'x' * 100_000_000"])["peak_mb"]
    assert small < 50 < 100 < large
    with pytest.raises(subprocess.CalledProcessError):
        run_command([sys.executable, "-S", "-c", "raise SystemExit(2)"])
