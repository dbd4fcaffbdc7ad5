import subprocess
import sys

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


def test_score_starts_without_scikit_learn_and_pandas(tmp_path):
    GraphDetector().fit(CHAINS).save(tmp_path / "model")
    (tmp_path / "one.smi").write_text("CCO\n")
    command = [sys.executable, "-c", COMMAND, "score", tmp_path / "model", tmp_path / "one.smi"]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "loaded:"
