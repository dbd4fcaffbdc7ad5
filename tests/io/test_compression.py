import numpy as np
import pytest
from scipy.sparse import csr_array

from hyperood.io.model_file import read_model, write_model

RNG = np.random.default_rng(0)
SIZE = 70_000
ARRAYS = {
    "hashes": RNG.integers(-(2**63), 2**63 - 1, SIZE),
    "rising": RNG.integers(4, size=SIZE).cumsum(),
    "steps that wrap around": np.tile(np.array([2**15 - 1, 1 - 2**15], np.int16), SIZE),
    "columns first": RNG.integers(-5, 300, (SIZE, 3)).T,
    "floats": np.append(RNG.normal(size=SIZE), [np.nan, -np.inf]).astype(np.float32),
    "flags": RNG.random(SIZE) < 0.5,
    "unsigned": np.full(SIZE, 2**64 - 1, np.uint64),
    "text": np.array([f"é{i}\0" for i in range(SIZE)], object),
}


def saved_and_read(value, path):
    write_model(path, {"value": value})
    return read_model(path)["value"]


@pytest.mark.parametrize("name", ARRAYS)
def test_a_large_array_comes_back_whole(name, tmp_path):
    found = saved_and_read(ARRAYS[name], tmp_path / "model")
    np.testing.assert_array_equal(found, ARRAYS[name], strict=True)
    assert found.flags.writeable


def test_boundaries_take_under_a_byte_each(tmp_path):
    saved_and_read(ARRAYS["rising"], tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < SIZE / 2


@pytest.mark.parametrize("rows", [0, 3, 3000])
@pytest.mark.parametrize("values", ["one a column", "any"])
def test_a_sparse_matrix_comes_back_whole(rows, values, tmp_path):
    dense = (RNG.random((rows, 40)) < 0.3) * RNG.random((rows if values == "any" else 1, 40))
    found = saved_and_read(csr_array(dense), tmp_path / "model")
    np.testing.assert_array_equal(found.toarray(), dense, strict=True)
