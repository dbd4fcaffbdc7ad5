"""Read the atoms and bonds of many RDKit molecules into arrays.

RDKit has no bulk getter for atoms, and a call for each atom costs several times the parsing. Its
binary form (Code/GraphMol/MolPickler.cpp) holds all that we need, so one compiled pass reads that.
Molecules with rarer parts, such as query atoms, go through the getters.
"""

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


def atom_tables(binaries: list[bytes]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Read sanitised molecules from their `ToBinary` form.

    Returns:
        (G + 1,) atom boundaries, (G + 1,) bond boundaries, (N, 8) `ATOM_COLUMNS`, and (E, 3) for
        each bond's two atoms, numbered within the molecule, and its `Chem.BondType`.
    """
    data = np.frombuffer(b"".join(binaries), np.uint8)
    starts = offsets(np.fromiter(map(len, binaries), np.int64, len(binaries)))[:-1]
    counts = data[starts[:, None] + np.arange(20, 28)].view("<i4")
    atom_ptr, bond_ptr = offsets(counts[:, 0]), offsets(counts[:, 1])
    atoms = np.zeros((atom_ptr[-1], len(ATOM_COLUMNS)), np.int64)
    bonds = np.zeros((bond_ptr[-1], 3), np.int64)
    for index in np.flatnonzero(~_decode_all(data, starts, atom_ptr, bond_ptr, atoms, bonds)):
        mol = Chem.Mol(binaries[index])  # type: ignore[call-overload]
        atoms[atom_ptr[index] : atom_ptr[index + 1]] = [_atom_row(a) for a in mol.GetAtoms()]
        for row, bond in enumerate(mol.GetBonds(), bond_ptr[index]):
            bonds[row] = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), int(bond.GetBondType())
    return atom_ptr, bond_ptr, atoms, bonds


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
    starts: NDArray,
    atom_ptr: NDArray,
    bond_ptr: NDArray,
    atoms: NDArray,
    bonds: NDArray,
) -> NDArray:
    decoded = np.zeros(len(starts), np.bool_)
    for i in range(len(starts)):
        decoded[i] = _decode(
            data[starts[i] :],
            atoms[atom_ptr[i] : atom_ptr[i + 1]],
            bonds[bond_ptr[i] : bond_ptr[i + 1]],
        )
    return decoded


@kernel()
def _decode(data: NDArray, atoms: NDArray, bonds: NDArray) -> bool:
    """Fill one molecule's rows. Returns False on meeting anything that it does not know."""
    if data[8] != _FORMAT_VERSION or len(atoms) > 255:  # more atoms take wider indices
        return False
    at = 30
    for atom in atoms:
        flags, fields = data[at + 1], data[at + 2]
        if flags & ~0x60 or fields & 1 or data[at + 3] > 1 or data[at + 4] or data[at + 5]:
            return False
        atom[ELEMENT], atom[AROMATIC], atom[HYBRIDIZATION] = data[at], flags >> 6, _SP3
        isotope_bytes = 4 * data[at + 3]
        at += 6
        # One byte follows for each field that differs from its default.
        for field in range(1, 8):
            if fields >> field & 1:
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
    if data[at] != _BEGIN_BONDS:
        return False
    at += 1
    for bond in bonds:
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
    if data[at] != _BEGIN_RINGS or data[at + 2] or data[at + 3] or data[at + 4]:
        return False
    rings = data[at + 1]
    at += 5
    for _ in range(rings):
        for member in data[at + 1 : at + 1 + data[at]]:
            if member >= len(atoms):
                return False
            atoms[member, IN_RING] = 1
        at += 1 + data[at]
    return True
