import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rdkit import Chem

from hyperood.data import pack
from hyperood.io import Input, holds_embeddings, read_chunks, read_graphs

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

SMILES = ["CCO", "c1ccccc1", "CC(=O)N"]
NAMES = ["007", "=1+1", "é <b>x</b>"]
CSV = "name,smiles,logp\n007,CCO,1.5\n=1+1,c1ccccc1,2.5\né <b>x</b>,CC(=O)N,3.5\n"
SMI = "".join(f"{smiles} {name}\n" for smiles, name in zip(SMILES, NAMES, strict=True))
PAIRS = "".join(map("{},{}\n".format, NAMES, SMILES))


def sdf(write=Chem.MolToMolBlock, titles=NAMES):
    blocks = [write(Chem.AddHs(Chem.MolFromSmiles(smiles))) for smiles in SMILES]
    return "".join(
        f"{title}{block}>  <Compound ID>  (1)\nc{i}\n\n> <logp>\n{i}.5\n\n$$$$\n"
        for i, (title, block) in enumerate(zip(titles, blocks, strict=True))
    )


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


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
    "translated.csv": "Bezeichnung,Molekül\n" + PAIRS,
    "made-up.csv": "V1,V2\n" + PAIRS,
    "pandas.csv": "0,1\n" + PAIRS,
    "r.txt": "smiles id\n" + "".join(map('{} {} "{}"\n'.format, "456", SMILES, NAMES)),
    "no-header.csv": CSV.partition("\n")[2],
    "numbered.csv": "#,name,smiles\n#1,007,CCO\n#2,=1+1,c1ccccc1\n#3,é <b>x</b>,CC(=O)N\n",
    "trailing.csv": CSV.replace("\n", ",\n"),
    "quoted.csv": '"' + CSV.replace(",", '";"').replace("\n", '"\n"')[:-1],
    "r.csv": "name,smiles\n1,007,CCO\n2,=1+1,c1ccccc1\n3,é <b>x</b>,CC(=O)N\n",
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.smi.bz2": bz2.compress(SMI.encode()),
    "packed.csv.XZ": lzma.compress(CSV.encode()),
    "packed.zip": zipped({"hits/a.sdf": sdf(), "__MACOSX/hits/._a.sdf": "x"}),
    "excel.txt": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "joined.csv": CSV.replace("\n=", "\nname,smiles,logp\n="),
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
    "header", ["", "smiles\n", "Hits\nSMILES\n", "Mol\n", "x\n", "0\n", "Canonical SMILES\n"]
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


@pytest.mark.parametrize("first", ["xyz,sample", "xyz,a,n.d.", "xyz,a,>10 uM"])
def test_a_bad_first_row_may_have_words_of_a_header(read, first):
    text = f"{first}\nCC(C)O,b,1.5\nc1ccccc1O,c,2.5\n"
    with pytest.warns(UserWarning, match="took the row with 'xyz' for a record"):
        assert len(read("a.csv", text)) == 3
    assert len(read("a.csv", text, structure_column="xyz")) == 2


def test_a_first_molecule_may_have_rising_values(read):
    rows = ["CC(C)O," + ",".join(map(str, range(10)))] + ["CC(C)CCN" + ",1.5" * 10] * 10
    assert len(read("a.csv", "\n".join(rows))) == 11


def test_a_name_may_hold_the_delimiter_in_every_row(read):
    records = read("a.smi", "smiles name\nCC(C)O lot 1\nc1ccccc1O lot 2\n")
    assert (records.items[0], records.ids[0]) == ("CC(C)O", "lot 1")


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


@pytest.mark.parametrize(
    "header", ["parent_smiles,smiles", "InChI,SMILES", "Connectivity SMILES,Isomeric SMILES"]
)
def test_of_two_spellings_the_likelier_is_taken_and_named(read, header):
    other = "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3" if "InChI" in header else "CCO"
    text = f'mol_id,compound_id,{header}\na,b,"{other}",CCO.Cl\n'
    with pytest.warns(UserWarning, match=f"took the structures from '{header.split(',')[1]}'"):
        records = read("a.csv", text)
    assert (records.items[0], records.ids[0]) == ("CCO.Cl", "a")
    records = read("a.csv", text, structure_column=header.split(",")[0].upper(), id_column="2")
    assert (records.items[0], records.ids[0]) == (other, "b")


def test_two_columns_of_different_molecules_are_refused(read):
    with pytest.raises(ValueError, match=r"'solute_smiles' and 'solvent_smiles'.*--structure-col"):
        read("a.csv", "solute_smiles,solvent_smiles\nc1ccccc1O,CCO\nCC(=O)N,CCO\n")


@pytest.mark.parametrize("first", ["N/A", "#N/A", "", "failed", "not available", "C(C"])
@pytest.mark.parametrize("names", [("cpd1", "cpd2", "cpd3"), ("aspirin", "ethanol", "phenol")])
def test_a_bad_first_row_is_no_header(read, first, names):
    records = read("a.csv", "{},{}\nCCO,{}\nc1ccccc1O,{}\n".format(first, *names))
    assert records.ids.tolist() == list(names)
    assert (records.errors != "").tolist() == [True, False, False]


@pytest.mark.parametrize(
    "notes",
    [('"', '"', "x"), ('"about', "x", '12"'), ('"Big" one', "x", '"'), ("x", "y", '"unclosed')],
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_stray_quotation_mark_swallows_no_row(read, notes, delimiter):
    rows = [("note", "smiles", "name"), *zip(notes, SMILES, NAMES, strict=True)]
    for order in (1, -1):
        text = "".join(delimiter.join(row[::order]) + "\n" for row in rows)
        records = read("a.csv", text, keep_columns=["note"])
        assert_molecules(records)
        assert records.columns["note"].tolist() == list(notes)


def test_a_cell_may_be_long_or_have_several_lines(read):
    limit, notes = csv.field_size_limit(), ["one, two\nthree, four, five", "x" * 200_000, "\n"]
    text = pd.DataFrame({"name": NAMES, "smiles": SMILES, "note": notes}).to_csv(index=False)
    records = read("a.csv", text, keep_columns=["note"])
    assert_molecules(records)
    assert records.columns["note"].tolist() == [note.strip() for note in notes]
    assert csv.field_size_limit() == limit == 131_072


@pytest.mark.parametrize("value", [">10 <LOD>", "> <LOD>", "low\n>10 <LOD>", "$$$$ dear"])
def test_an_sdf_value_may_look_like_markup(read, value):
    records = read("a.sdf", sdf().replace("\n1.5\n", f"\n{value}\n"), keep_columns=["logp"])
    assert_molecules(records)
    assert records.columns["logp"].tolist() == ["0.5", value, "2.5"]


def test_inchi_is_not_passed_over_for_descriptors(read):
    inchis = [Chem.MolToInchi(Chem.MolFromSmiles(smiles)) for smiles in ("CCO", "c1ccccc1", "CCN")]
    expected = pack(["CCO", "c1ccccc1", "CCN"]).labels
    table = pd.DataFrame({"a": inchis, "mw": [46.1, 78.1, 45.1], "logp": [0.1, 2.1, 0.2]})
    for name, text in [
        ("a.csv", table.to_csv()),
        ("a.csv", table.to_csv(header=False)),
        ("a.tsv", table.to_csv(sep="\t")),
        ("a.csv", "\n".join(inchis)),
        ("a.inchi", " x\n".join(inchis)),
    ]:
        assert sorted(pack(read(name, text)).labels.tolist()) == sorted(expected.tolist())
    with pytest.raises(ValueError, match="quotes around each InChI"):
        read("a.csv", "".join(f"m{i},{inchi}\n" for i, inchi in enumerate(inchis)))


def test_mol2(read):
    atoms = "".join(f"{i} {a}{i} {i}.0 {i % 2}.0 0.0 {a}.3\n" for i, a in enumerate("CCO", 1))
    block = "# docked\n@<TRIPOS>MOLECULE\n{}\n3 2\nSMALL\nNO_CHARGES\n\n@<TRIPOS>ATOM\n"
    block += atoms + "@<TRIPOS>BOND\n1 1 2 1\n2 2 3 1\n"
    records = read("a.mol2", block.format("a") + block.format("b")[:70] + "\n" + block.format("c"))
    assert records.ids.tolist() == ["a", "b", "c"]
    assert (records.errors != "").tolist() == [False, True, False]
    assert np.array_equal(pack(records[2]).labels, pack("CCO").labels)


def test_datawarrior_tables(read, tmp_path):
    top = '<datawarrior-fileinfo>\n<version="3.3">\n</datawarrior-fileinfo>\n'
    end = "<detail data>\nAAAA\n</detail data>\n"
    with pytest.warns(UserWarning, match="Skipped 6 DataWarrior settings"):
        assert_molecules(read("a.dwar", top + CSV.replace(",", "\t") + end))
    (tmp_path / "a.dwar").write_text(top + "Structure\tmw\tlogp\nxy@@\t1.5\t2.5\nxz@@\t2.5\t3.5\n")
    with pytest.raises(ValueError, match="idcodes"):
        Input(tmp_path / "a.dwar")
    assert Input(tmp_path / "a.dwar", ignore_columns=["structure"]).schema.kind == "vectors"


def test_sdf_fields(read):
    assert_molecules(read("a.sdf", sdf(), id_column="compound id"), ["c0", "c1", "c2"])
    for text in (sdf(titles=[""] * 3), sdf(titles=[""] * 3).replace("$$$$\n\n", "$$$$\n")[1:]):
        records = read("a.sdf", text, keep_columns=["logp"])
        assert_molecules(records, ["c0", "c1", "c2"])
        assert records.columns["logp"].tolist() == ["0.5", "1.5", "2.5"]
    assert_molecules(read("a.sdf", sdf(titles=["123456", "2", "3"])), ["123456", "2", "3"])


def test_an_empty_sdf_record_is_counted(read):
    with pytest.warns(UserWarning, match="Skipped 3 empty records"):
        assert_molecules(read("a.sdf", sdf().replace("$$$$\n", "$$$$\n\n$$$$\n")))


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
        ("a.csv", 'id,smiles,n\na,CCO,"1\nb,N/A,2"\nc,CCN,\n', {}, "line 2: a quotation mark may"),
        ("a.pdb", "ATOM 1", {}, r"\.pdb is not a format that can be read"),
        ("a.csv", gzip.compress(CSV.encode()), {}, "not text"),
        ("a.zip", CSV, {}, "zip archive is damaged"),
        ("a.smi.bz2", CSV, {}, "damaged"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], {}, "cut short"),
        ("a.xlsx", CSV, {}, "not a readable .xlsx"),
        ("a.parquet", CSV, {}, "not a readable Parquet"),
        ("a.csv", CSV, {"format": "doc"}, "unknown format"),
        ("a.smi", "C" * 4_000_001, {}, "line 1: over the limit"),
        ("a.smi", "C C ( = O ) N C\nC C ( = O ) O C\n", {}, "SMILES with spaces in them"),
        ("a.smi", " ".join(SMILES * 2), {}, "SMILES with spaces in them"),
        ("a.sdf", sdf().replace("$$$$\n", "").replace(" V2000", ""), {}, "two molfiles have no"),
    ],
    ids=range(20),
)
def test_one_clear_line(read, name, content, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(name, content, **options)
    assert "\n" not in str(caught.value)


def test_bytes_that_are_not_utf8_stay_visible(read):
    assert_molecules(read("a.csv", CSV.encode("cp1252")), [*NAMES[:2], "\\xe9 <b>x</b>"])


def test_chunks_are_numbered_through_the_file_and_read_on_demand(tmp_path):
    (tmp_path / "a.csv").write_text("smiles,n\n" + "CCO,1\n" * 2500 + "C" * 4_000_001)
    chunks = read_chunks(tmp_path / "a.csv", 1000, keep_columns=["n"])
    next(chunks)
    second = next(chunks)
    assert (second.rows[0], second.ids[-1], len(second.columns["n"])) == (1001, "2000", 1000)
    with pytest.raises(ValueError, match="line 2502"):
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


@pytest.mark.parametrize("name", ["a.smi.gz", "a.zip"])
def test_a_small_file_cannot_expand_without_bound(read, monkeypatch, name):
    monkeypatch.setattr("hyperood.io.sources.FREE_BYTES", 1_000_000)
    text = (b"C" * 200_000 + b"\n") * 100
    with pytest.raises(ValueError, match="expands to over 400 times"):
        read(name, gzip.compress(text) if name.endswith("gz") else zipped({"a.smi": text}))


def test_copies_of_a_short_line_cannot_fill_the_memory(read, monkeypatch, tmp_path):
    monkeypatch.setattr("hyperood.io.sources.FREE_BYTES", 100_000)
    with pytest.raises(ValueError, match="expands to over 400 times"):
        read("a.smi.gz", gzip.compress(b"CCO\nCCN\n" * 5000))
    assert sum(map(len, read_chunks(tmp_path / "a.smi.gz"))) == 10_000


def test_a_library_may_compress_well(read, monkeypatch):
    monkeypatch.setattr("hyperood.io.sources.FREE_BYTES", 400_000)
    lines = ["".join(atoms) + "\n" for atoms in product("CN", repeat=13)]
    assert len(read("a.smi.xz", lzma.compress("".join(lines).encode()))) == len(lines)
    assert len(read("a.sdf.xz", lzma.compress(sdf().encode() * 100))) == 300


def test_several_files_are_read_in_order(tmp_path):
    paths = [tmp_path / name for name in ("b.smi", "a.sdf", "edges.csv")]
    for path, text in zip(paths, ["CCO\nCCN x\n", sdf(), "source,target\n1,2\n"], strict=True):
        path.write_text(text)
    records = read_graphs(paths[:2])
    assert (records.ids.tolist(), records.rows[-1]) == (["b/1", "x", *NAMES], 5)
    with pytest.raises(ValueError, match=r"edges\.csv: it holds graphs, but .* molecules"):
        read_graphs(paths)


def test_a_schema_is_described_and_later_files_are_read_by_it(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("name,drawn,parent,exp\na,CCO.Cl,CCO,1.5\n")
    schema = Input(path, structure_column="parent").schema
    assert schema.describe(4200) == (
        "4,200 molecules from `parent`, ids from `name`; ignoring `drawn`, `exp`"
    )
    path.write_text("id,smiles,Parent,Name\n1,CCN.Cl,CCN,b\n")
    records = Input(path, schema=schema).records()
    assert (records.items[0], records.ids[0]) == ("CCN", "b")
    path.write_text(CSV)
    assert_molecules(Input(path, schema=schema).records())
