"""Read the atoms and bonds of many RDKit molecules into arrays.

RDKit has no bulk getter for atoms, and a call for each atom costs several times the parsing. Its
binary form (Code/GraphMol/MolPickler.cpp) holds all that we need, so one compiled pass reads that.
Molecules with rarer parts, such as query atoms, go through the getters, and so do all molecules if
this RDKit's binary form of a few probes does not read as the getters do.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from hyperood.data.graphs import offsets
from hyperood.jit import kernel

ATOM_COLUMNS = (
    "atomic_number",
    "degree",
    "charge",
    "hydrogens",
    "hybridization",
    "aromatic",
    "in_ring",
    "stereocenter",
)
ELEMENT, DEGREE, CHARGE, HYDROGENS, HYBRIDIZATION, AROMATIC, IN_RING, STEREOCENTER = range(8)

_FORMAT_VERSION = 16
_SP3, _SINGLE = 4, 1
_BEGIN_BONDS, _BEGIN_RINGS = 11, 66
_HEADER_BYTES = 30
# Between them, they have every field that `_decode` reads or steps over.
_PROBES = ("C[C@H](N)C(=O)[O-].[Na+]", "[13CH3]/C=C/c1cc[nH]c1", "N#CC1CC1[N+](C)(C)C", "[CH3]")


def atom_tables(binaries: list[bytes]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Read sanitised molecules from their `ToBinary` form.

    Returns:
        (G + 1,) atom boundaries, (G + 1,) bond boundaries, (N, 8) `ATOM_COLUMNS`, and (E, 3) for
        each bond's two atoms, numbered within the molecule, and its `Chem.BondType`.
    """
    return _read(binaries) if _decoder_agrees() else _by_getters(binaries)


@cache
def _decoder_agrees() -> bool:
    binaries = [Chem.MolFromSmiles(smiles).ToBinary(0) for smiles in _PROBES]
    expected = _by_getters(binaries)
    counts = _counts(*_joined(binaries))
    if not np.array_equal(counts.T, np.diff(expected[:2])):  # they size the arrays
        return False
    return all(map(np.array_equal, _read(binaries), expected))


def _joined(binaries: list[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    lengths = np.fromiter(map(len, binaries), np.int64, len(binaries))
    return np.frombuffer(b"".join(binaries), np.uint8), offsets(lengths)


def _counts(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> NDArray[np.int32]:
    """Return each molecule's number of atoms and of bonds."""
    return data.take(bounds[:-1, None] + np.arange(20, 28), mode="clip").view("<i4")


def _read(binaries: list[bytes]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    data, bounds = _joined(binaries)
    atom_ptr, bond_ptr = map(offsets, _counts(data, bounds).T)
    atoms = np.zeros((atom_ptr[-1], len(ATOM_COLUMNS)), np.int64)
    bonds = np.zeros((bond_ptr[-1], 3), np.int64)
    for i in np.flatnonzero(~_decode_all(data, bounds, atom_ptr, bond_ptr, atoms, bonds)):
        *_, own_atoms, own_bonds = _by_getters([binaries[i]])
        atoms[atom_ptr[i] : atom_ptr[i + 1]] = own_atoms
        bonds[bond_ptr[i] : bond_ptr[i + 1]] = own_bonds
    return atom_ptr, bond_ptr, atoms, bonds


def _by_getters(binaries: list[bytes]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    mols = [Chem.Mol(binary) for binary in binaries]  # type: ignore[call-overload]
    atoms = [_atom_row(atom) for mol in mols for atom in mol.GetAtoms()]
    bonds = [
        (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), int(bond.GetBondType()))
        for mol in mols
        for bond in mol.GetBonds()
    ]
    return (
        offsets([mol.GetNumAtoms() for mol in mols]),
        offsets([mol.GetNumBonds() for mol in mols]),
        np.array(atoms, np.int64).reshape(-1, len(ATOM_COLUMNS)),
        np.array(bonds, np.int64).reshape(-1, 3),
    )


def _atom_row(atom: Chem.Atom) -> tuple[int, ...]:
    return (
        atom.GetAtomicNum(),
        atom.GetTotalDegree(),
        atom.GetFormalCharge(),
        atom.GetTotalNumHs(),
        int(atom.GetHybridization()),
        atom.GetIsAromatic(),
        atom.IsInRing(),
        atom.GetChiralTag() != Chem.ChiralType.CHI_UNSPECIFIED,
    )


@kernel()
def _decode_all(
    data: NDArray,
    bounds: NDArray,
    atom_ptr: NDArray,
    bond_ptr: NDArray,
    atoms: NDArray,
    bonds: NDArray,
) -> NDArray:
    decoded = np.zeros(len(bounds) - 1, np.bool_)
    for i in range(len(decoded)):
        decoded[i] = _decode(
            data[bounds[i] : bounds[i + 1]],
            atoms[atom_ptr[i] : atom_ptr[i + 1]],
            bonds[bond_ptr[i] : bond_ptr[i + 1]],
        )
    return decoded


@kernel()
def _decode(data: NDArray, atoms: NDArray, bonds: NDArray) -> bool:
    """Fill one molecule's rows. Returns False on meeting anything that it does not know."""
    at, end = _HEADER_BYTES, len(data)  # Numba checks no index, so each read is checked here
    if end < at or data[8] != _FORMAT_VERSION or len(atoms) > 255:  # more take wider indices
        return False
    for atom in atoms:
        if at + 6 > end:
            return False
        flags, fields = data[at + 1], data[at + 2]
        if flags & ~0x60 or fields & 1 or data[at + 3] > 1 or data[at + 4] or data[at + 5]:
            return False
        atom[ELEMENT], atom[AROMATIC], atom[HYBRIDIZATION] = data[at], flags >> 6, _SP3
        isotope_bytes = 4 * data[at + 3]
        at += 6
        # One byte follows for each field that differs from its default.
        for field in range(1, 8):
            if fields >> field & 1:
                if at >= end:
                    return False
                if field == 1:
                    atom[CHARGE] = np.int8(data[at])
                elif field == 2:
                    atom[STEREOCENTER] = 1
                elif field == 3:
                    atom[HYBRIDIZATION] = data[at]
                elif field == 4 or field == 6:  # explicit and implicit hydrogens
                    atom[HYDROGENS] += data[at]
                at += 1
        atom[DEGREE] = atom[HYDROGENS]
        at += isotope_bytes
    if at >= end or data[at] != _BEGIN_BONDS:
        return False
    at += 1
    for bond in bonds:
        if at + 7 > end:  # the rings follow, so even the shortest bond has these bytes after it
            return False
        bond[0], bond[1], bond[2], flags = data[at], data[at + 1], _SINGLE, data[at + 2]
        if flags & ~0x6E or max(bond[0], bond[1]) >= len(atoms):
            return False
        atoms[bond[0], DEGREE] += 1
        atoms[bond[1], DEGREE] += 1
        at += 3
        if flags & 8:
            bond[2] = data[at]
            at += 1
        if flags & 4:  # a direction
            at += 1
        if flags & 2:  # a stereo type, then a counted list of atoms
            at += 2 + data[at + 1]
    if at + 5 > end or data[at] != _BEGIN_RINGS or data[at + 2] or data[at + 3] or data[at + 4]:
        return False
    rings = data[at + 1]
    at += 5
    for _ in range(rings):
        if at >= end or at + 1 + data[at] > end:
            return False
        for member in data[at + 1 : at + 1 + data[at]]:
            if member >= len(atoms):
                return False
            atoms[member, IN_RING] = 1
        at += 1 + data[at]
    return True
