"""What a file holds, what the user and the model ask of it, and what every reader returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOLECULES, GRAPHS, VECTORS = KINDS = "molecules", "graphs", "vectors"


@dataclass(frozen=True)
class Schema:
    """How an input was read. `fit` stores it in the model, and later commands read by it.

    A column with no name of its own is called "column 3".

    Attributes:
        kind: "molecules", "graphs" or "vectors".
        columns: The columns that make an item: its structure, its edges or its coordinates.
        id: The column of ids, or "".
        ignored: The other columns, apart from the kept ones.
        excluded: Those of them that the user asked to ignore.
        width: The number of columns of a table with no header, and 0 for any other input.
    """

    kind: str
    columns: tuple[str, ...] = ()
    id: str = ""
    ignored: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    width: int = 0

    def describe(self, count: int | None = None) -> str:
        """Say it in one line: 4,200 molecules from `smiles`, ids from `name`; ignoring `exp`."""
        text = (
            self.kind if count is None else f"{count:,} {self.kind[: -1 if count == 1 else None]}"
        )
        text += f" from {_listed(self.columns)}" if self.columns else ""
        text += f", ids from {_listed([self.id])}" if self.id else ""
        return text + (f"; ignoring {_listed(self.ignored)}" if self.ignored else "")


@dataclass(frozen=True)
class Choices:
    """What is settled before a file is opened. Columns go by name, or by number from 1.

    Attributes:
        structure: The column of structures, or of whole vectors.
        id: The column of ids.
        keep: The columns to carry along.
        ignore: The columns to pass over.
        kinds: The kinds of item that will do.
        fitted: How the model's training file was read.
    """

    structure: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    kinds: tuple[str, ...] = KINDS
    fitted: Schema | None = None

    @property
    def named(self) -> list[str]:
        """The columns that the user named."""
        return [name for name in (self.structure, self.id, *self.keep, *self.ignore) if name]

    def fitted_on(self, kind: str) -> Schema:
        """Return the model's schema if it is of this kind, and else one that names no column."""
        return self.fitted if self.fitted and self.fitted.kind == kind else Schema(kind)


class Entry(NamedTuple):
    """One record: something that `pack` takes, its id or "", and its kept values.

    A reader may yield a plain tuple of the three.
    """

    item: Any
    id: str = ""
    kept: Sequence[str] = ()


class Vectors(NamedTuple):
    """The (n, d) vectors of one file, their d names, their n ids or "", and each kept column."""

    values: NDArray[np.floating]
    names: list[str] | None = None
    ids: list[str] | None = None
    kept: Sequence[list[str]] = ()


class Contents(NamedTuple):
    """An opened file. Molecules and graphs come one by one, and vectors all at once."""

    schema: Schema
    records: Iterator[Entry] | Vectors


def _listed(names: Sequence[str], most: int = 8) -> str:
    shown = [name if name.startswith("column ") else f"`{name}`" for name in names]
    if len(shown) > most:
        return f"{', '.join(shown[: most - 2])} and {len(shown) - most + 2:,} more"
    return ", ".join(shown)
