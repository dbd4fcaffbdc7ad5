import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hyperood.io import output
from hyperood.io.output import check_output, check_table, write_table

READERS = {
    "a.csv": pd.read_csv,
    "a.CSV.gz": pd.read_csv,
    "a.tsv": pd.read_table,
    "a.xlsx": pd.read_excel,
    "a.parquet": pd.read_parquet,
}


def text(*values):
    return np.array(values, dtype=object)


@pytest.mark.parametrize("name", READERS)
def test_batches_become_one_table_with_blanks_for_missing_numbers(name, tmp_path):
    batches = [
        {"id": text('é,\t"x'), "score": np.array([np.nan]), "ood": np.ma.masked_all(1, bool)},
        {"id": text("a\nb", "c\rd"), "score": np.array([0.5, -2]), "ood": np.array([True, False])},
    ]
    write_table(tmp_path / name, batches)
    frame = READERS[name](tmp_path / name)
    assert [cell.replace("\r", "\n") for cell in frame["id"]] == ['é,\t"x', "a\nb", "c\nd"]
    np.testing.assert_array_equal(frame[["score", "ood"]], [[np.nan] * 2, [0.5, 1], [-2, 0]])


def test_formulas_are_quoted_in_csv_and_numbers_are_not(capsys):
    write_table(None, [{"=h": text("=1+1", " @a", "-1+1", "+x", "-1.5e3", "a=b")}])
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["'=h", "'=1+1", "' @a", "'-1+1", "'+x", "-1.5e3", "a=b"]


def test_text_stays_text_in_excel(tmp_path):
    write_table(tmp_path / "a.xlsx", [{"id": text("=1+1", "007", "#N/A", "a\x01")}])
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["id", "=1+1", "007", "#N/A", "a\ufffd"]
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.parametrize("name", READERS)
def test_a_failure_leaves_the_earlier_file(name, tmp_path):
    def batches():
        yield {"id": text("a")}
        raise OSError("No space left")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        write_table(tmp_path / name, batches())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_what_a_format_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"one of \.csv"):
        check_table("scores.sdf")
    with pytest.raises(ValueError, match="32,767 characters"):
        write_table(tmp_path / "a.xlsx", [{"id": text("C" * 40_000)}])
    monkeypatch.setattr(output, "EXCEL_ROWS", 2)
    check_table("a.xlsx", rows=2)
    with pytest.raises(ValueError, match="holds 2 rows"):
        write_table(tmp_path / "a.xlsx", [{"row": np.arange(3)}])


def test_an_input_is_never_the_output_under_any_name(tmp_path):
    source = tmp_path / "graphs" / "a.csv"
    source.parent.mkdir()
    source.write_text("C")
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    for name in ("graphs/../graphs/a.csv", "soft.csv", "hard.csv"):
        with pytest.raises(ValueError, match="overwrite the input"):
            check_output(tmp_path / name, None, source)
    with pytest.raises(ValueError, match="overwrite the input"):
        check_output(source, source.parent)
    with pytest.raises(OSError, match="missing"):
        check_output(tmp_path / "nowhere" / "b.csv", source)


def test_a_negative_number_with_a_decimal_comma_is_no_formula(capsys):
    write_table(None, [{"a": text("-2,5", "-", "-5%", "-2,5+A1", "-e1")}])
    assert capsys.readouterr().out.split() == ["a", '"-2,5"', "-", "-5%", '"\'-2,5+A1"', "'-e1"]


def test_a_terminal_gets_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_table(None, [{"\x07": text("\x1b[2Jé\x9b\n")}])
    assert capsys.readouterr().out == "\\x07\n\\x1b[2Jé\\x9b\\n\n"


def test_a_workbook_opens_whatever_its_text(tmp_path):
    write_table(tmp_path / "a.xlsx", [{"id": text("a\ufffeb", "\udce9", "=_x000D_")}])
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["id", "a\ufffdb", "\ufffd", "=_x000D_"]


def test_two_gzipped_outputs_have_the_same_bytes(tmp_path, monkeypatch):
    write_table(tmp_path / "a.csv.gz", [{"id": text("x")}])
    monkeypatch.setattr("time.time", lambda: 86_400)
    write_table(tmp_path / "b.csv.gz", [{"id": text("x")}])
    assert (tmp_path / "a.csv.gz").read_bytes() == (tmp_path / "b.csv.gz").read_bytes()
