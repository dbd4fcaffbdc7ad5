import numpy as np
import pytest
import torch

from hyperood import load
from hyperood.io import model_file
from hyperood.io.atomic import atomic_write
from hyperood.io.model_file import read_model, write_model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.hyperood"


def test_every_kind_of_value_comes_back(path):
    shared = torch.arange(6.0).view(2, 3)
    arrays = [np.array(v) for v in ([128, -1], [-(2**63), 2**63 - 1], [0.5], [True])]
    arrays += [np.array(["=1+1", "é\x00"], object), np.zeros((0, 3), np.int64)]
    plain = {"tensor": (1, [None, "a"], 0.5)}
    write_model(path, {"arrays": arrays, "tensors": [shared, shared.T], "plain": plain})
    state = read_model(path)
    for before, after in zip(arrays, state["arrays"], strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
    torch.testing.assert_close(state["tensors"], [shared, shared.T])
    assert state["plain"] == plain


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: data[:-4], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1] + b"\xff", "checksum"),
        (lambda data: data.replace(b'"hyperood"', b'"whatever"'), "not a hyperood model"),
    ],
)
def test_a_damaged_file_is_refused(path, damage, message):
    write_model(path, {"x": torch.zeros(4)})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        write_model(path, {})
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        load(path)


def test_no_name_in_a_file_is_imported(path):
    write_model(path, {"kind": "os.system", "params": {}, "state": {}})
    with pytest.raises(ValueError, match="unknown kind"):
        load(path)


def test_an_interrupted_write_leaves_the_earlier_file_whole(path):
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_writing_follows_a_link_and_keeps_private_files_private(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
