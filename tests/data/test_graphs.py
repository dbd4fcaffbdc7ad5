import numpy as np

from hyperood.data import pack


def test_a_selection_from_compact_graphs_is_that_from_the_wide_ones():
    graphs = pack(["C" * 60 + "[N+](C)(C)C", "c1ccccc1O", "[Cl-]", "C" * 50] * 2)
    compact = graphs.compact()
    assert compact.labels.dtype == np.int8
    for found, expected in (compact[[7, 2, 0]], graphs[[7, 2, 0]]), (compact.widened(), graphs):
        for name, values in expected.get_state().items():
            np.testing.assert_array_equal(found.get_state()[name], values, strict=True)
