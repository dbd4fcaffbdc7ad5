import csv
import io
from typing import NamedTuple

import pytest

from hyperood import demo_molecules
from hyperood.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: list[str]

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def command(capsys):
    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(status, out, err.splitlines())

    return call


@pytest.fixture(scope="session")
def molecule_files(tmp_path_factory):
    """A folder with train.smi, familiar.smi, novel.smi, and a fast model of the first."""
    folder = tmp_path_factory.mktemp("molecules")
    for name, smiles in demo_molecules(train=300, test=40)._asdict().items():
        (folder / f"{name}.smi").write_text("\n".join(smiles))
    assert run(["fit", f"{folder}/train.smi", "-o", f"{folder}/model", "--fast"]) == 0
    return folder
