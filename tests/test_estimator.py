import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

from hyperood import GraphDetector
from hyperood.estimator import PlainEstimator

CHAINS = ["C" * length + end for length in range(2, 20) for end in "CNO"]
COMMAND = """
import atexit, sys
from hyperood.cli import main
atexit.register(lambda: print("loaded:", *sorted({"sklearn", "pandas"} & sys.modules.keys())))
main()
"""


def test_a_plain_estimator_has_the_parameters_of_scikit_learn():
    plain = type("Plain", (PlainEstimator,), {"__init__": GraphDetector.__init__})(max_bank=7)
    assert isinstance(GraphDetector(), BaseEstimator)
    assert clone(plain).get_params() == GraphDetector(max_bank=7).get_params()
    with pytest.raises(ValueError, match="no parameter 'size'"):
        plain.set_params(size=1)


@pytest.mark.parametrize("name", ["chains.smi", "vectors.npy"])
def test_fit_and_score_start_without_scikit_learn_and_pandas(name, tmp_path):
    (tmp_path / "chains.smi").write_text("\n".join(CHAINS))
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(40, 3)))
    for arguments in (["fit", name, "-o", "model"], ["score", "model", name]):
        command = [sys.executable, "-c", COMMAND, *arguments]
        said = subprocess.check_output(command, text=True, cwd=tmp_path)
        assert said.splitlines()[-1] == "loaded:"
