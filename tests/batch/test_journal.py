import numpy as np
import pytest

from hyperood.batch.journal import Journal, content_digest

RUN = {"model": "a", "input": "b"}
TABLE = {"row": np.arange(2), "id": np.array(["a\n", ""], object), "p": np.array([1 / 3, np.nan])}


def interrupted(path):
    with (
        pytest.raises(KeyboardInterrupt, match="4 rows are kept"),
        Journal(path, RUN, False) as new,
    ):
        new.append(TABLE)
        new.append(TABLE)
        raise KeyboardInterrupt
    return path.read_bytes()


def test_a_journal_cut_at_any_byte_resumes_from_its_last_whole_chunk(tmp_path):
    path = tmp_path / "a.partial"
    whole = interrupted(path)
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        with Journal(path, RUN, resume=True) as journal:
            assert journal.chunks == max(whole[:length].count(b"\n") - 1, 0)
            while journal.chunks < 3:
                journal.append(TABLE)
            np.testing.assert_equal(list(journal), [TABLE] * 3)
        assert not path.exists()


def test_another_run_is_refused_and_the_journal_kept(tmp_path):
    path = tmp_path / "a.partial"
    whole = interrupted(path)
    with pytest.raises(ValueError, match="the input changed"):
        Journal(path, RUN | {"input": "c"}, resume=True)
    assert path.read_bytes() == whole
    with Journal(path, RUN | {"input": "c"}, resume=False) as journal:
        assert list(journal) == []


def test_a_folders_digest_follows_its_names_and_bytes(tmp_path):
    (tmp_path / "a").write_text("1")
    digests = {content_digest(tmp_path)}
    (tmp_path / "a").write_text("2")
    digests.add(content_digest(tmp_path))
    (tmp_path / "a").rename(tmp_path / "b")
    assert len(digests | {content_digest(tmp_path)}) == 3
