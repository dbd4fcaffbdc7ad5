"""All that the page's script reads, as gzipped JSON in base64, which no id can break out of."""

import gzip
import json
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.io.output import FORMULA
from hyperood.report.cards import Deck
from hyperood.report.findings import Findings

# A browser holds at most twice this in one string.
MAX_TEXT = 250_000_000
# Each result's kind, which says how it is shown, and its heading. Without one, it is only exported.
_RESULTS = {
    "row": ("row", "Row"),
    "id": ("id", "ID"),
    "ood": ("result", "Result"),
    "family": ("kin", "Family"),
    "score": ("score", "Score"),
    "p_value": ("p", "p-value"),
    "expected_error": ("estimate", "Expected error"),
    "low": ("estimate", "Low"),
    "high": ("estimate", "High"),
    "nearest": ("nearest", "Closest known"),
    "similarity": ("similarity", "Similarity"),
    "error": ("problem", "Problem"),
    "near_copy": ("mark", "Near copy"),
    "discovery": ("mark", "Discovery"),
    "duplicates": ("count", "Duplicates"),
    "duplicate_of": ("exported", ""),
    "known": ("exported", ""),
    "nearest_smiles": ("exported", ""),
    "reason": ("text", ""),
    "dropped": ("text", ""),
    "smiles": ("smiles", "SMILES"),
}


def payload(findings: Findings, deck: Deck, with_training: bool, **facts: str) -> str:
    """Return the table's columns, the deck, and some `facts`.

    Args:
        findings: The table.
        deck: The cards and tiles.
        with_training: Whether the SMILES of training molecules may be in the page.
        **facts: Further words for the script.
    """
    table, kept = findings.table, findings.kept
    columns = [
        _column(name, "kept", name, values) if name in kept else _result(name, values)
        for name, values in table.items()
        if with_training or name != "nearest_smiles"
    ]
    if any(smiles := findings.smiles):
        own = _result("smiles", np.array(smiles, object))
        while own["name"] in table:
            own["name"] = f"input_{own['name']}"
        columns.append(own)
    if findings.rule == "ranks":
        next(column for column in columns if column["kind"] == "nearest")["label"] = "Closest other"
    pool = findings.pool
    stored = facts | {
        "columns": columns,
        "formula": FORMULA.pattern.replace(r"\Z", "$"),
        "branch": pool.branch.tolist() if pool else [],
        "detailOfRow": deck.detail_of_row,
        **{name: values for name, values in vars(deck).items() if name != "detail_of_row"},
    }
    text = json.dumps(stored, separators=(",", ":"), allow_nan=False).encode()
    if len(text) > MAX_TEXT:
        raise ValueError(
            f"A report holds at most {MAX_TEXT // 10**6} MB of text, and this one has "
            f"{len(text) // 10**6}. Keep fewer columns, or use `hyperood score`."
        )
    return b64encode(gzip.compress(text, 4, mtime=0)).decode()


def _result(name: str, values: NDArray) -> dict[str, Any]:
    kind, label = _RESULTS.get(name, ("text", name.replace("_", " ").capitalize()))
    column = _column(name, kind, label, values) | {"role": name}
    if all(value in (None, "") for value in column.get("values", [0])):
        column["label"] = ""
    return column


def _column(name: str, kind: str, label: str, values: NDArray) -> dict[str, Any]:
    """Store row numbers as steps, and a column that repeats itself as distinct values and codes."""
    column = {"name": name, "kind": kind, "label": label}
    if kind == "row":
        return column | {"steps": np.diff(values, prepend=0).tolist()}
    cells = (np.ma.masked_invalid(values) if values.dtype.kind == "f" else values).tolist()
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(cell, len(numbers)) for cell in cells]
    repeats = 2 * len(numbers) <= len(cells)
    stored = list(numbers) if repeats else cells
    if values.dtype.kind == "f":  # to the digits of the CSV
        stored = [value and float(f"{value:.7g}") for value in stored]
    return column | {"values": stored} | ({"codes": codes} if repeats else {})
