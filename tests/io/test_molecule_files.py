import gzip
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rdkit import Chem

from hyperood.data import pack
from hyperood.io import holds_embeddings, read_chunks, read_graphs

SMILES = ["CCO", "c1ccccc1", "CC(=O)N"]
NAMES = ["007", "=1+1", "é <b>x</b>"]
CSV = "name,smiles,logp\n007,CCO,1.5\n=1+1,c1ccccc1,2.5\né <b>x</b>,CC(=O)N,3.5\n"
SMI = "".join(f"{smiles} {name}\n" for smiles, name in zip(SMILES, NAMES, strict=True))


def sdf(write=Chem.MolToMolBlock, titles=NAMES):
    blocks = [write(Chem.AddHs(Chem.MolFromSmiles(smiles))) for smiles in SMILES]
    return "".join(
        f"{title}{block}>  <Compound ID>  (1)\nc{i}\n\n> <logp>\n{i}.5\n\n$$$$\n"
        for i, (title, block) in enumerate(zip(titles, blocks, strict=True))
    )


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graphs(tmp_path / name, **options)

    return write_and_read


def assert_molecules(records, ids=NAMES):
    assert records.ids.tolist() == ids
    assert records.rows.tolist() == [1, 2, 3]
    assert np.array_equal(pack(records).labels, pack(SMILES).labels)


SAVED = {
    "clean.csv": CSV,
    "semicolons.csv": CSV.replace(",", ";").replace(".", ","),
    "hint.csv": "sep=;\n" + CSV.replace(",", ";"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "tabs.txt": CSV.replace(",", "\t"),
    "titled-tabs.txt": "The hits, by rank\n" + CSV.replace(",", "\t"),
    "titled-tabs.smi": "The hits, by rank\n" + CSV.replace(",", "\t"),
    "pipes.txt": CSV.replace(",", "|"),
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "title.csv": "SMILES of the hits\nExported:,2024-01-02\n\n" + CSV,
    "padded-title.csv": "Hits,,\n,,\n" + CSV,
    "blank-rows.csv": CSV.replace("\n", "\n\n,,\n"),
    "comments.csv": "# a note\n" + CSV + "# the end",
    "case.csv": CSV.replace("name,smiles", " NAME , Canonical_SMILES "),
    "unknown-names.csv": CSV.replace("name,smiles", "No,Verbindung"),
    "no-header.csv": CSV.partition("\n")[2],
    "numbered.csv": "#,name,smiles\n#1,007,CCO\n#2,=1+1,c1ccccc1\n#3,é <b>x</b>,CC(=O)N\n",
    "trailing.csv": CSV.replace("\n", ",\n"),
    "quoted.csv": '"' + CSV.replace(",", '";"').replace("\n", '"\n"')[:-1],
    "r.csv": "name,smiles\n1,007,CCO\n2,=1+1,c1ccccc1\n3,é <b>x</b>,CC(=O)N\n",
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "clean.smi": SMI,
    "header.smi": "SMILES Name\n" + SMI,
    "tabs.smi": SMI.replace(" ", "\t", 2).replace("N é", "N\té"),
    "commas.smi": CSV,
    "extended.cxsmiles": SMI.replace("CCO", "CCO |atomProp:0.a.1,Sg:n:1:n:ht|"),
    "extended.tsv": CSV.replace(",", "\t").replace("CCO", "CCO |atomProp:0.a.1,Sg:n:1:n:ht|"),
    "v2000.sdf": sdf(),
    "v3000.sdf": sdf(Chem.MolToV3KMolBlock),
    "windows.sdf": "\ufeff" + sdf().replace("\n", "\r\n"),
    "no-last-mark.sdf": sdf().removesuffix("$$$$\n"),
    "no-marks.sdf": sdf().replace("$$$$\n", ""),
    "no-blank-after-field.sdf": sdf().replace("\n\n$$$$", "\n$$$$").replace("\n\n> <", "\n> <"),
    "no-blank-lines.sdf": sdf().replace("\n\n", "\n"),
    "extra-blank-lines.sdf": "\n" + sdf().replace("$$$$\n", "$$$$\n\n"),
    "packed.sdf.gz": gzip.compress(sdf().encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, tmp_path, name):
    assert_molecules(read(name, SAVED[name]))
    assert not holds_embeddings(tmp_path / name)


@pytest.mark.parametrize(
    "header", ["", "smiles\n", "Hits\nSMILES\n", "Mol\n", "Canonical SMILES\n"]
)
@pytest.mark.parametrize("name", ["a.csv", "a.smi", "a.txt"])
def test_a_lone_column(read, name, header):
    assert_molecules(read(name, header + "\n".join(SMILES)), ["1", "2", "3"])


@pytest.mark.parametrize("text", [CSV, SMI, sdf()], ids=["csv", "smi", "sdf"])
def test_standard_input(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert not holds_embeddings("-")
    assert_molecules(read_graphs("-"))
    assert not sys.stdin.closed


def test_parquet_and_excel(tmp_path):
    table = pd.DataFrame({"name": NAMES, "smiles": SMILES, "n": [1, 2, 3]}, index=[5, 3, 4])
    table.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Hits"], "By": ["us"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Hits", startrow=2, startcol=1)
    for name in ("a.parquet", "a.xlsx"):
        records = read_graphs(tmp_path / name, keep_columns=["N"])
        assert_molecules(records)
        assert records.columns["N"].tolist() == ["1", "2", "3"]


def test_excel_ids_read_as_shown_and_two_sheets_are_named(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "smiles"], [7, "CCO"], [12.0, "c1ccccc1"], ["1e5", "CC(=O)N"]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert_molecules(read_graphs(tmp_path / "a.xlsx"), ["007", "12", "1e5"])
    book.copy_worksheet(book.active)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="'Sheet' and 'Sheet Copy'"):
        read_graphs(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("name", "header"), [("a.smi", ""), ("a.csv", ""), ("a.csv", "smiles\n")])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_bad_smiles_keeps_its_row(read, name, header, position):
    lines = [*SMILES[:position], "C(C", *SMILES[position:]]
    records = read(name, header + "\n".join(lines))
    assert records.items.tolist() == lines
    assert np.flatnonzero(records.errors != "").tolist() == [position]


def test_faulty_rows_keep_their_place(read):
    records = read("a.csv", "name,smiles\na,\n1,2-diol,OCCO\nc\nd,CCO\n")
    assert [error[:18] for error in records.errors] == [
        "the structure is e",
        "line 3 has 3 cells",
        "the structure is e",
        "",
    ]
    assert len(read("a.csv", 'smiles\nCCO\n""\n  \nCCN\n')) == 3
    assert len(read("a.csv", "smiles\nmissing smiles\nCCO\nCCN\n")) == 3
    assert len(read("a.csv", "smiles_1,CCO\nsmiles_2,CCN\nsmiles_3,CCS\n")) == 3
    assert len(read("a.smi", "not_a_smiles a\nCCO b\nCCN c\n")) == 3


def test_an_export_with_many_id_columns(read):
    header = "Molecule ChEMBL ID;Molecule Name;Smiles;Type;Assay ChEMBL ID;Source ID\n"
    rows = "".join(f"CHEMBL{i};;{smiles};F;CHEMBL9;1\n" for i, smiles in enumerate(SMILES))
    assert_molecules(read("a.csv", header + rows), ["CHEMBL0", "CHEMBL1", "CHEMBL2"])


def test_two_candidates_are_named_and_flags_settle_them(read):
    text = "mol_id,compound_id,smiles,parent_smiles\na,b,CCO.Cl,CCO\n"
    with pytest.raises(ValueError, match=r"'smiles' and 'parent_smiles'.*--structure-column"):
        read("a.csv", text)
    with pytest.raises(ValueError, match=r"'mol_id' and 'compound_id'.*--id-column"):
        read("a.csv", text, structure_column="smiles")
    records = read("a.csv", text, structure_column="Parent SMILES", id_column="2")
    assert (records.items[0], records.ids[0]) == ("CCO", "b")


def test_sdf_fields(read):
    assert_molecules(read("a.sdf", sdf(), id_column="compound id"), ["c0", "c1", "c2"])
    for text in (sdf(titles=[""] * 3), sdf(titles=[""] * 3).replace("$$$$\n\n", "$$$$\n")[1:]):
        records = read("a.sdf", text, keep_columns=["logp"])
        assert_molecules(records, ["c0", "c1", "c2"])
        assert records.columns["logp"].tolist() == ["0.5", "1.5", "2.5"]
    assert_molecules(read("a.sdf", sdf(titles=["123456", "2", "3"])), ["123456", "2", "3"])


def test_a_damaged_molfile_is_named_with_its_line(read):
    text = sdf()
    start = text[: text.rindex("é")].count("\n") + 1
    errors = read("a.sdf", text[:-400]).errors
    assert errors.tolist() == ["", "", f"the molfile that starts at line {start} is damaged"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", {}, "a.csv: there are no records"),
        ("a.csv", "name,smiles\n", {}, "no records"),
        ("a.smi", "\n\n", {}, "no records"),
        ("a.sdf", "\n", {}, "no records"),
        ("a.csv", "name,logp\nwater,1.5\nether,2.5\n", {}, "no SMILES column.*'name', 'logp'"),
        ("a.csv", CSV, {"keep_columns": ["pKa"]}, "no column 'pKa'.*'logp'"),
        ("a.sdf", sdf(), {"id_column": "pKa"}, "no field 'pKa'.*'logp'"),
        ("a.csv", CSV.replace("=1", '"=1'), {}, "line 3: a quotation mark"),
        ("a.csv", CSV.encode("utf-16"), {}, "save it as UTF-8"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], {}, "cut short"),
        ("a.xlsx", CSV, {}, "not a readable .xlsx"),
        ("a.parquet", CSV, {}, "not a readable Parquet"),
        ("a.csv", CSV, {"format": "doc"}, "unknown format"),
        ("a.smi", "C" * 16_000_001, {}, "line 1: over the limit"),
    ],
    ids=range(14),
)
def test_one_clear_line(read, name, content, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(name, content, **options)
    assert "\n" not in str(caught.value)


def test_bytes_that_are_not_utf8_stay_visible(read):
    assert_molecules(read("a.csv", CSV.encode("cp1252")), [*NAMES[:2], "\\xe9 <b>x</b>"])


def test_chunks_are_numbered_through_the_file_and_read_on_demand(tmp_path):
    (tmp_path / "a.csv").write_text("smiles,n\n" + "CCO,1\n" * 500 + '"CCO')
    chunks = read_chunks(tmp_path / "a.csv", 200, keep_columns=["n"])
    next(chunks)
    second = next(chunks)
    assert (second.rows[0], second.ids[-1], len(second.columns["n"])) == (201, "400", 200)
    with pytest.raises(ValueError, match="line 502"):
        next(chunks)


def test_reading_molecules_imports_no_heavy_library(read, tmp_path):
    names = ["clean.csv", "clean.smi", "v2000.sdf"]
    for name in names:
        read(name, SAVED[name])
    code = (
        "import sys; from hyperood.data import pack; from hyperood.io import read_graphs\n"
        "for path in sys.argv[1:]: pack(read_graphs(path))\n"
        "print({'torch', 'pandas', 'networkx', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, *(tmp_path / name for name in names)]
    assert subprocess.check_output(command, text=True).strip() == "set()"
