"""Write records in any form that people use, and read them back: the same, or a refusal."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood.data import pack
from hyperood.io import Input

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

GOOD = ["CCO", "c1ccccc1O", "CC(=O)N", "CCN.Cl", "C[C@H](N)C(=O)O |&1:1|"]
TEXT = st.text("ab01 ,;|\"'#%=é\n\t", max_size=8).map(str.strip)
IDS = st.sampled_from(["", "m", "#", "%", "é ", '"', "a,b", "a="])


@st.composite
def forms(draw):
    return {
        "kind": draw(st.sampled_from(["csv"] * 4 + ["txt", "xlsx", "parquet"])),
        "delimiter": draw(st.sampled_from(",;\t|")),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        "line_end": draw(st.sampled_from(["\n", "\r\n", "\r"])),
        "encoding": draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])),
        "packing": draw(st.sampled_from(["", "", ".gz", ".bz2", ".xz", ".zip"])),
        "case": draw(st.sampled_from([str.lower, str.upper, str.title])),
        "titles": draw(st.lists(st.sampled_from(["The hits of May", "# By us", ""]), max_size=2)),
        "blank": draw(st.booleans()),
        "reverse": draw(st.booleans()),
    }


def write(folder, header, records, form):
    """Return the file, and how many rows it has beside the header."""
    order = -1 if form["reverse"] else 1
    header, records = list(map(form["case"], header))[::order], [row[::order] for row in records]
    rows = [[title] if title else [] for title in form["titles"]]
    rows += [header, *[[]] * form["blank"], *records]
    buffer, name = io.BytesIO(), f"a.{form['kind']}"
    if form["kind"] == "parquet":
        pd.DataFrame(records, columns=header).to_parquet(buffer)
        rows = [header, *records]
    elif form["kind"] == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(buffer)
    else:
        options = {key: form[key] for key in ("delimiter", "quoting")}
        csv.writer(text := io.StringIO(), lineterminator="\n", **options).writerows(rows)
        buffer.write(text.getvalue().replace("\n", form["line_end"]).encode(form["encoding"]))
    path = folder / (name + form["packing"])
    if form["packing"] == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, buffer.getvalue())
    else:
        compress = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
        path.write_bytes(compress.get(form["packing"], bytes)(buffer.getvalue()))
    return path, len(rows) - 1


def check(strategies, test, examples=150):
    """Run a property that returns whether the file was read. A refusal must be the exception."""
    outcomes = Counter()

    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(st.tuples(*strategies))
    def run(arguments):
        try:
            test(*arguments)
            outcomes["read"] += 1
        except ValueError:
            outcomes["refused"] += 1

    run()
    assert outcomes["read"] >= 19 * outcomes["refused"]


def test_molecules(tmp_path):
    def round_trip(form, prefix, cells):
        cells = [*cells, (GOOD[1], "")]
        written = [[f"{prefix}{i}", smiles, note] for i, (smiles, note) in enumerate(cells)]
        path, rows = write(tmp_path, ["id", "smiles", "note"], written, form)
        source = Input(path, keep_columns=["note"])
        records = source.records()
        found = zip(records.ids, records.items, records.columns["note"], strict=True)
        assert list(map(list, found)) == written
        assert len(records) + source.skips.total() == rows

    structures = st.sampled_from([*GOOD, "", "N/A", "C(C", "failed"])
    check([forms(), IDS, st.lists(st.tuples(structures, TEXT), max_size=6)], round_trip)


def test_vectors(tmp_path):
    def round_trip(form, prefix, values, mark):
        values = np.array([*values, [1, 2, 3]]) + 0.25
        ids = [f"{prefix}v{i}" for i in range(len(values))]
        cells = [[str(value).replace(".", mark) for value in row] for row in values.tolist()]
        written = [[name, *row] for name, row in zip(ids, cells, strict=True)]
        path, rows = write(tmp_path, ["id", "e0", "e1", "e2"], written, form)
        source = Input(path)
        table = source.vectors()
        assert table.ids.tolist() == ids
        assert np.array_equal(table.values[:, np.argsort(table.names)], values)
        assert len(table) + source.skips.total() == rows

    vectors = st.lists(st.lists(st.integers(-2000, 2000), min_size=3, max_size=3), max_size=6)
    check([forms(), IDS, vectors, st.sampled_from(".,")], round_trip)


def test_edges(tmp_path):
    def round_trip(form, prefix, triples):
        written = [[f"g{g}", f"{prefix}{u}", f"{prefix}{u + step}"] for g, u, step in triples]
        path, rows = write(tmp_path, ["graph", "source", "target"], written, form)
        source = Input(path)
        graphs = pack(source.records())
        edges = {name: set() for name, *_ in written}
        for name, *ends in written:
            edges[name].add(tuple(ends))
        assert graphs.ids.tolist() == list(edges)
        assert graphs.edge_counts.tolist() == [2 * len(own) for own in edges.values()]
        assert graphs.sizes.tolist() == [len(set().union(*own)) for own in edges.values()]
        assert len(written) + source.skips.total() == rows

    triple = st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(1, 3))
    check([forms(), IDS, st.lists(triple, min_size=1, max_size=8)], round_trip)
