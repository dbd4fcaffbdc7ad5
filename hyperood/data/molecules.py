"""SMILES, molfile blocks and RDKit molecules as labelled graphs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from hyperood.data.assembly import RawGraphs, assemble, row_ids, spread
from hyperood.data.atom_tables import ELEMENT, HYDROGENS, STEREOCENTER, atom_tables
from hyperood.data.graphs import Graphs, offsets
from hyperood.data.parents import disconnect_metals, neutralize, parent_atoms

MAX_ATOMS = 10_000
MAX_RINGS = 1_000
MAX_SMILES_LENGTH = 100_000
_BLOCK = 4096

_PARSER = Chem.SmilesParserParams()
_PARSER.sanitize = _PARSER.removeHs = _PARSER.parseName = False  # type: ignore[assignment]
# Most SMILES are one fragment of common elements, and can skip the search for salts and metals.
_UNUSUAL_ATOM = re.compile(r"\[(?![CNOSPcnos]@{0,2}H?\d?[+-]?\])")
_USUAL_STEPS = Chem.SANITIZE_ALL ^ Chem.SANITIZE_CLEANUP_ORGANOMETALLICS
_PROTONATED = re.compile(r"\[([Nn])@*H([23]?)\+\]")
_ATOM_ORDER = re.compile(r" \|\$_AV:(n\d+(?:;n\d+)*)\$\|$")


@dataclass(frozen=True)
class MolBlock:
    """The text of one molfile, and the line of its file where it starts."""

    text: str
    line: int


Molecule = str | MolBlock | Chem.Mol


class Form(IntEnum):
    """How far a molecule is standardised. Each step includes those before it."""

    AS_DRAWN = 0
    PARENT = 1
    ONE_TAUTOMER = 2

    @classmethod
    def of(cls, standardize: bool, merge_tautomers: bool) -> "Form":
        """Return the form that `pack`'s two settings ask for."""
        if not standardize:
            return cls.AS_DRAWN
        return cls.ONE_TAUTOMER if merge_tautomers else cls.PARENT


def pack_molecules(items: Sequence[Molecule], form: Form) -> Graphs:
    """Pack molecules, with hydrogens as counts. One that cannot be read becomes an error record."""
    if len(items) > _BLOCK:  # so that the working arrays stay small
        blocks = [items[start : start + _BLOCK] for start in range(0, len(items), _BLOCK)]
        graphs = Graphs.concat([pack_molecules(block, form) for block in blocks])
        return replace(graphs, ids=row_ids(1, len(items)))
    errors, smiles = np.full(len(items), "", object), np.full(len(items), "", object)
    binaries: list[bytes] = []
    parents, standardize = {}, form != Form.AS_DRAWN
    with rdBase.BlockLogs():
        for index, item in enumerate(items):
            try:
                if isinstance(item, str):
                    smiles[index] = text = item.strip()
                    mol, parent = _prepare_smiles(text, standardize)
                else:
                    mol = _load(item)
                    smiles[index] = _ordered_smiles(mol)
                    mol, parent = _prepare(mol, standardize)
            except (ValueError, RuntimeError) as error:  # RDKit raises both
                errors[index] = " ".join(str(error).split())
                continue
            if parent:
                parents[len(binaries)] = parent
            binaries.append(mol.ToBinary(0))
        graphs = _heavy_atom_graphs(*atom_tables(binaries), parents)
    if standardize:
        graphs.labels[:, STEREOCENTER] = 0
    return replace(spread(graphs, errors), smiles=smiles)


def to_molecule(smiles: str) -> Chem.Mol:
    """Rebuild a molecule from an entry of `Graphs.smiles`, numbered as the user gave it.

    Explicit hydrogens, charges and counter-ions are all there, so `Graphs.source_nodes` are atom
    indices of the result.
    """
    order = _ATOM_ORDER.search(smiles)
    with rdBase.BlockLogs():
        mol = parse_smiles(smiles[: order.start()] if order else smiles)
        if order:
            sources = [int(value[1:]) for value in order[1].split(";")]
            mol = Chem.RenumberAtoms(mol, np.argsort(sources).tolist())
        Chem.SanitizeMol(mol, catchErrors=True)
        Chem.AssignStereochemistry(mol, cleanIt=True)
    return mol


def parse_smiles(text: str) -> Chem.Mol:
    """Parse the syntax of a SMILES or CXSMILES, keeping every atom. Does not sanitise."""
    if not text:
        raise ValueError("the structure is empty")
    if len(text) > MAX_SMILES_LENGTH:
        raise ValueError(f"the SMILES is longer than the limit of {MAX_SMILES_LENGTH:,} characters")
    # RDKit stops quietly at a line break or a character beyond ASCII.
    mol = Chem.MolFromSmiles(text, _PARSER) if text.isascii() and text.isprintable() else None
    if mol is None:
        raise ValueError(f"not a valid SMILES: {text[:60]!r}{'...' * (len(text) > 60)}")
    return mol if len(text) < MAX_RINGS else _within_limits(mol)


def _load(item: MolBlock | Chem.Mol) -> Chem.Mol:
    if isinstance(item, Chem.Mol):
        return _within_limits(Chem.Mol(item, quickCopy=True))
    mol = Chem.MolFromMolBlock(item.text, sanitize=False, removeHs=False, strictParsing=False)
    if mol is None:
        raise ValueError(f"the molfile that starts at line {item.line} is damaged")
    mol.RemoveAllConformers()
    return _within_limits(mol)


def _within_limits(mol: Chem.Mol) -> Chem.Mol:
    atoms = mol.GetNumAtoms()
    if atoms == 0:
        raise ValueError("the molecule has no atoms")
    if atoms > MAX_ATOMS or mol.GetNumBonds() - atoms >= MAX_RINGS:
        raise ValueError(f"over the limit of {MAX_ATOMS:,} atoms or {MAX_RINGS:,} rings")
    return mol


def _prepare(mol: Chem.Mol, standardize: bool) -> tuple[Chem.Mol, tuple[int, ...] | None]:
    """Return the sanitised molecule, and the atoms to keep where that is not all of them."""
    if not standardize:
        Chem.SanitizeMol(mol)
        Chem.AssignStereochemistry(mol, cleanIt=True)
        return mol, None
    Chem.RemoveStereochemistry(mol)  # a tag such as @SP1 would set the hybridisation
    mol = neutralize(disconnect_metals(mol))
    Chem.SanitizeMol(mol)
    return mol, parent_atoms(mol)


def _prepare_smiles(text: str, standardize: bool) -> tuple[Chem.Mol, tuple[int, ...] | None]:
    """As `_prepare`, with only the steps that the text calls for."""
    if not standardize or "." in text or _UNUSUAL_ATOM.search(text):
        return _prepare(parse_smiles(text), standardize)
    # With charges of one sign, no site has a partner, and the commonest are quicker done as text.
    neutral = text
    if "+" not in text:
        neutral = text.replace("[O-]", "[OH]")
    elif "-]" not in text:
        neutral = _PROTONATED.sub(lambda m: f"[{m[1]}H{int(m[2] or 1) - 1}]", text)
    try:
        mol = parse_smiles(neutral)
    except ValueError:
        mol = parse_smiles(text)  # fails too, and quotes what the user wrote
    if "+" in neutral or "-]" in neutral:
        mol = neutralize(mol)
    Chem.SanitizeMol(mol, _USUAL_STEPS)
    return mol, None


def _ordered_smiles(mol: Chem.Mol) -> str:
    """Write a SMILES. If it reorders the atoms, their indices follow as CXSMILES atom values."""
    mol.UpdatePropertyCache(strict=False)
    smiles = Chem.MolToSmiles(mol, canonical=False)
    order = re.findall(r"\d+", mol.GetProp("_smilesAtomOutputOrder"))
    if order == sorted(order, key=int):
        return smiles
    return f"{smiles} |$_AV:n{';n'.join(order)}$|"


def _heavy_atom_graphs(
    atom_ptr: NDArray,
    bond_ptr: NDArray,
    atoms: NDArray,
    bonds: NDArray,
    parents: dict[int, tuple[int, ...]],
) -> Graphs:
    """Drop the atoms outside each parent, and fold hydrogen atoms into their neighbours' counts."""
    keep = np.ones(len(atoms), bool)
    for index, parent in parents.items():
        own = keep[atom_ptr[index] : atom_ptr[index + 1]]
        own[:] = False
        own[list(parent)] = True
    first_atoms = np.repeat(atom_ptr[:-1], np.diff(bond_ptr))
    ends = bonds[:, :2] + first_atoms[:, None]
    hydrogen = atoms[:, ELEMENT] == 1
    if hydrogen.any():
        terminal = hydrogen & (np.bincount(ends.ravel(), minlength=len(atoms)) == 1)
        for light, heavy in (ends.T, ends.T[::-1]):
            folded = terminal[light] & ~hydrogen[heavy]
            np.add.at(atoms[:, HYDROGENS], heavy[folded], 1)
            keep[light[folded]] = False
    positions, kept_bonds = offsets(keep), keep[ends[:, 0]] & keep[ends[:, 1]]
    sizes = np.diff(positions[atom_ptr])
    raw = RawGraphs(
        sizes,
        np.diff(offsets(kept_bonds)[bond_ptr]),
        (positions[ends] - positions[first_atoms, None]).compress(kept_bonds, axis=0),
        bonds[kept_bonds, 2],
        atoms.compress(keep, axis=0),
        np.empty((positions[-1], 0)),
    )
    return assemble(raw, np.flatnonzero(keep) - np.repeat(atom_ptr[:-1], sizes))
