"""SMILES, InChI, molfile blocks and RDKit molecules as labelled graphs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase

from hyperood.data.assembly import RawGraphs, assemble, spread
from hyperood.data.atom_tables import STEREOCENTER, atom_tables
from hyperood.data.chemistry.charges import neutralize
from hyperood.data.chemistry.metals import disconnect_metals
from hyperood.data.chemistry.parents import parent_atoms
from hyperood.data.chemistry.tautomers import USUAL_STEPS, to_one_form
from hyperood.data.graphs import Graphs, offsets

MAX_ATOMS = 10_000
MAX_RINGS = 1_000
MAX_SMILES_LENGTH = 100_000
MAX_FRAGMENTS = 1_000
MAX_FUSED_ATOMS = 1_000
_SMALL_SYSTEM = 30
# About 4,000 ordinary molecules, so that the working arrays stay small.
_BLOCK_BYTES = 1_500_000

_PARSER = Chem.SmilesParserParams()
_PARSER.sanitize = _PARSER.removeHs = _PARSER.parseName = False  # type: ignore[assignment]
# Most SMILES are one fragment of common elements, and can skip the search for salts and metals.
_UNUSUAL_ATOM = re.compile(r"\[(?![CNOSPcnos]@{0,2}H?\d?[+-]?\])")
_PROTONATED = re.compile(r"\[([Nn])@*H([23]?)\+\]")
_HEAVY_ATOM = Chem.MolFromSmarts("[!#1]")
_ANY_BOND = Chem.MolFromSmarts("*~*")
_BOUND_HYDROGEN = Chem.MolFromSmarts("[#1;D1;$(*~[!#1])]")
_EVERY_HYDROGEN = Chem.RemoveHsParameters()
for _kind in (
    "Isotopes",
    "DummyNeighbors",
    "DefiningBondStereo",
    "WithQuery",
    "Hydrides",
    "NontetrahedralNeighbors",
):
    setattr(_EVERY_HYDROGEN, f"remove{_kind}", True)
_ATOM_ORDER = re.compile(r" \|\$_AV:(n\d+(?:;n\d+)*)\$\|$")


@dataclass(frozen=True)
class MolBlock:
    """The text of one molfile, and the line of its file where it starts."""

    text: str
    line: int
    kind: ClassVar[str] = "molfile"

    def parse(self) -> Chem.Mol | None:
        """Return the molecule with every atom and unsanitised, or None."""
        return Chem.MolFromMolBlock(self.text, sanitize=False, removeHs=False, strictParsing=False)


class Mol2Block(MolBlock):
    """The text of one Tripos mol2 record, and the line of its file where it starts."""

    kind = "mol2 record"

    def parse(self) -> Chem.Mol | None:
        """Return the molecule with every atom and unsanitised, or None."""
        mol = Chem.MolFromMol2Block(self.text, sanitize=False, removeHs=False)
        if mol is not None and mol.GetNumHeavyAtoms() == mol.GetNumAtoms():
            for atom in mol.GetAtoms():  # RDKit expects every hydrogen to be listed
                atom.SetNoImplicit(False)
        return mol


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
    errors, smiles = np.full(len(items), "", object), np.full(len(items), "", object)
    parts, block, standardize = [], _Block(), form != Form.AS_DRAWN
    with rdBase.BlockLogs():
        for index, item in enumerate(items):
            try:
                if isinstance(item, str) and not (text := item.strip()).startswith("InChI="):
                    smiles[index] = text
                    if standardize and "." not in text and not _UNUSUAL_ATOM.search(text):
                        block.add(_prepare_plain(text))
                    else:
                        block.add(*_prepare(parse_smiles(text), standardize))
                else:
                    mol = _load(item)
                    smiles[index] = _ordered_smiles(mol)
                    block.add(*_prepare(mol, standardize))
            except (ValueError, RuntimeError) as error:  # RDKit raises both
                errors[index] = " ".join(str(error).split())
            if block.bytes > _BLOCK_BYTES:
                parts.append(block.graphs(form))
                block = _Block()
        parts.append(block.graphs(form))
    graphs = Graphs.concat(parts) if len(parts) > 1 else parts[0]
    return replace(spread(graphs, errors), smiles=smiles)


def to_molecule(smiles: str) -> Chem.Mol:
    """Rebuild a molecule from an entry of `Graphs.smiles`, numbered as the user gave it.

    Explicit hydrogens, charges and counter-ions are all there, so `Graphs.source_nodes` are atom
    indices of the result.
    """
    with rdBase.BlockLogs():
        mol = _as_given(smiles)
        Chem.SanitizeMol(mol, catchErrors=True)
        Chem.AssignStereochemistry(mol, cleanIt=True)
    return mol


def dropped_fragments(graphs: Graphs) -> NDArray[np.object_]:
    """Return (G,) the SMILES of what standardising left out of each molecule, or "".

    Example:
        >>> from hyperood.data import pack
        >>> dropped_fragments(pack(["CCN", "CC(=O)O[Na].O"])).tolist()
        ['', 'O.[Na]']
    """
    dropped = np.full(len(graphs), "", object)
    for row, smiles in enumerate(graphs.smiles):
        if ("." in smiles or _UNUSUAL_ATOM.search(smiles)) and not graphs.errors[row]:
            mol = _as_given(smiles)
            kept = graphs.source_nodes[graphs.node_ptr[row] : graphs.node_ptr[row + 1]]
            heavy = mol.GetSubstructMatches(_HEAVY_ATOM, uniquify=False, maxMatches=MAX_ATOMS)
            if left := {index for (index,) in heavy}.difference(kept.tolist()):
                mol.UpdatePropertyCache(strict=False)
                text = Chem.MolFragmentToSmiles(mol, left, isomericSmiles=False, canonical=False)
                dropped[row] = ".".join(sorted(set(text.split("."))))
    return dropped


def _as_given(smiles: str) -> Chem.Mol:
    order = _ATOM_ORDER.search(smiles)
    if not order:
        return parse_smiles(smiles)
    sources = [int(value[1:]) for value in order[1].split(";")]
    return Chem.RenumberAtoms(parse_smiles(smiles[: order.start()]), np.argsort(sources).tolist())


def parse_smiles(text: str) -> Chem.Mol:
    """Parse the syntax of a SMILES or CXSMILES, keeping every atom. Does not sanitise."""
    if not text:
        raise ValueError("the structure is empty")
    if len(text) > MAX_SMILES_LENGTH:
        raise ValueError(f"the SMILES is longer than the limit of {MAX_SMILES_LENGTH:,} characters")
    # RDKit stops quietly at a line break or a character beyond ASCII.
    mol = Chem.MolFromSmiles(text, _PARSER) if text.isascii() and text.isprintable() else None
    if mol is None:
        raise ValueError(f"not a valid SMILES: {_quoted(text)}")
    return mol if len(text) < MAX_RINGS else _within_limits(mol)


def _load(item: Molecule) -> Chem.Mol:
    if isinstance(item, Chem.Mol):
        return _within_limits(Chem.Mol(item, quickCopy=True))
    if isinstance(item, str):
        text = item.strip()
        mol = Chem.MolFromInchi(text, sanitize=False, removeHs=False) if text.isascii() else None
        if mol is None:
            raise ValueError(f"not a valid InChI: {_quoted(text)}")
        return _within_limits(mol)
    mol = item.parse()
    if mol is None:
        raise ValueError(f"the {item.kind} that starts at line {item.line} is damaged")
    mol.RemoveAllConformers()
    return _within_limits(mol)


def _quoted(text: str) -> str:
    return f"{text[:60]!r}{'...' * (len(text) > 60)}"


def _within_limits(mol: Chem.Mol) -> Chem.Mol:
    atoms = mol.GetNumAtoms()
    if atoms == 0:
        raise ValueError("the molecule has no atoms")
    if atoms > MAX_ATOMS or mol.GetNumBonds() - atoms >= MAX_RINGS:
        raise ValueError(f"over the limit of {MAX_ATOMS:,} atoms or {MAX_RINGS:,} rings")
    if atoms > MAX_FRAGMENTS and len(Chem.GetMolFrags(mol)) > MAX_FRAGMENTS:
        raise ValueError(f"over the limit of {MAX_FRAGMENTS:,} fragments")
    if atoms > MAX_FUSED_ATOMS and _atoms_in_large_ring_systems(mol) > MAX_FUSED_ATOMS:
        raise ValueError(
            f"over the limit of {MAX_FUSED_ATOMS:,} atoms in ring systems of more than "
            f"{_SMALL_SYSTEM} atoms"
        )
    return mol


def _atoms_in_large_ring_systems(mol: Chem.Mol) -> int:
    """RDKit's search for rings takes memory that grows with the square of a ring system."""
    import networkx as nx

    bonds = mol.GetSubstructMatches(_ANY_BOND, uniquify=False, maxMatches=2 * mol.GetNumBonds())
    graph = nx.Graph(bonds)
    graph.remove_edges_from(list(nx.bridges(graph)))
    return sum(len(part) for part in nx.connected_components(graph) if len(part) > _SMALL_SYSTEM)


def _prepare(mol: Chem.Mol, standardize: bool) -> tuple[Chem.Mol, NDArray | None, bool]:
    """Return a sanitised molecule, its atoms' old indices or None, and whether it has parts."""
    size, sources = mol.GetNumAtoms(), None
    if mol.GetNumHeavyAtoms() < size:
        folded = mol.GetSubstructMatches(_BOUND_HYDROGEN, uniquify=False, maxMatches=size)
        sources = np.delete(np.arange(size), [index for (index,) in folded])
        mol = Chem.RemoveHs(mol, _EVERY_HYDROGEN, sanitize=False)
        if mol.GetNumAtoms() != len(sources):
            raise ValueError("RDKit cannot fold one of its hydrogen atoms into a count")
    if not standardize:
        Chem.SanitizeMol(mol)
        Chem.AssignStereochemistry(mol, cleanIt=True)
        return mol, sources, False
    Chem.RemoveStereochemistry(mol)  # a tag such as @SP1 would set the hybridisation
    mol = neutralize(disconnect_metals(mol))
    Chem.SanitizeMol(mol)
    return mol, sources, len(Chem.GetMolFrags(mol)) > 1


def _prepare_plain(text: str) -> Chem.Mol:
    """As `_prepare`, with only the steps that one fragment of common elements calls for."""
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
    Chem.SanitizeMol(mol, USUAL_STEPS)
    return mol


def _ordered_smiles(mol: Chem.Mol) -> str:
    """Write a SMILES. If it reorders the atoms, their indices follow as CXSMILES atom values."""
    mol.UpdatePropertyCache(strict=False)
    smiles = Chem.MolToSmiles(mol, canonical=False)
    order = re.findall(r"\d+", mol.GetProp("_smilesAtomOutputOrder"))
    if order == sorted(order, key=int):
        return smiles
    return f"{smiles} |$_AV:n{';n'.join(order)}$|"


class _Block:
    """Sanitised molecules that wait to become graphs together."""

    def __init__(self) -> None:
        self.binaries: list[bytes] = []
        self.sources: dict[int, NDArray] = {}
        self.in_parts: list[int] = []
        self.bytes = 0

    def add(self, mol: Chem.Mol, sources: NDArray | None = None, in_parts: bool = False) -> None:
        if sources is not None:
            self.sources[len(self.binaries)] = sources
        if in_parts:
            self.in_parts.append(len(self.binaries))
        self.binaries.append(mol.ToBinary(0))
        self.bytes += len(self.binaries[-1])

    def graphs(self, form: Form) -> Graphs:
        binaries = self.binaries
        if form == Form.AS_DRAWN:
            atom_ptr, bond_ptr, atoms, bonds = atom_tables(binaries)
        else:
            atom_ptr, bond_ptr, atoms, bonds = to_one_form(binaries, form == Form.ONE_TAUTOMER)
            atoms[:, STEREOCENTER] = 0
        sources = np.arange(len(atoms)) - np.repeat(atom_ptr[:-1], np.diff(atom_ptr))
        for index, own in self.sources.items():
            sources[atom_ptr[index] : atom_ptr[index + 1]] = own
        keep = np.ones(len(atoms), bool)
        for index in self.in_parts:
            own = keep[atom_ptr[index] : atom_ptr[index + 1]]
            own[:] = False
            own[parent_atoms(Chem.Mol(binaries[index]))] = True  # type: ignore[call-overload]
        first_atoms = np.repeat(atom_ptr[:-1], np.diff(bond_ptr))
        ends = bonds[:, :2] + first_atoms[:, None]
        positions, kept_bonds = offsets(keep), keep[ends[:, 0]]
        raw = RawGraphs(
            np.diff(positions[atom_ptr]),
            np.diff(offsets(kept_bonds)[bond_ptr]),
            (positions[ends] - positions[first_atoms, None]).compress(kept_bonds, axis=0),
            bonds[kept_bonds, 2],
            atoms.compress(keep, axis=0),
            np.empty((positions[-1], 0)),
        )
        return assemble(raw, sources[keep])
