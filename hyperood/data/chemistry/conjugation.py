"""Where the mobile hydrogens and positive charges of a conjugated system belong.

The double bonds of a molecule are a matching. An *end* is an N, O, S or Se that can be in a double
bond or out of one: out of it, the end holds one more hydrogen or, if it has no room for one, is
neutral in place of positive. Two tautomers or resonance forms then differ by alternating paths
between ends. Each end in turn is freed of its double bond if a later end can take one, in an order
that depends only on the skeleton, so that every drawing leads to the same form.

RDKit's `TautomerEnumerator` lists the forms and scores each, which takes milliseconds. This takes
microseconds, and its choice does not change with RDKit's version.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.atom_tables import AROMATIC, CHARGE, DEGREE, ELEMENT, HYDROGENS
from hyperood.data.chemistry.ends import (
    CARBON,
    CHARGE_END,
    HYDROGEN_END,
    INERT,
    INNER,
    NITROGEN,
    end_rank,
    is_chalcogen,
    terminal_chalcogens,
)
from hyperood.data.chemistry.matching import augment
from hyperood.data.colors import scramble
from hyperood.jit import kernel

SINGLE, DOUBLE, TRIPLE, AROMATIC_BOND = 1, 2, 3, 12
# The search can take time cubic in the size, so a larger molecule keeps its drawn form.
MAX_REDRAWN_ATOMS = 1_000
# Ends whose surroundings agree this many bonds out count as equivalent.
_RADIUS = 24


@kernel(nogil=True)
def preferred_forms(
    atom_ptr: NDArray, bond_ptr: NDArray, atoms: NDArray, bonds: NDArray, tautomers: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """Find the preferred form of each molecule of `atom_tables`.

    Without `tautomers` only charges move, and a cation that can lose a proton through its
    conjugated system loses it.

    Returns:
        (G,) which molecules change; and for those, (N, 2) each atom's charge and hydrogens, and
        (E,) each bond's order in a Kekulé form.
    """
    changed = np.zeros(len(atom_ptr) - 1, np.bool_)
    protonation, orders = np.zeros((len(atoms), 2), np.int64), np.zeros(len(bonds), np.int64)
    for i in range(len(changed)):
        own, links = slice(atom_ptr[i], atom_ptr[i + 1]), slice(bond_ptr[i], bond_ptr[i + 1])
        if atom_ptr[i + 1] - atom_ptr[i] <= MAX_REDRAWN_ATOMS:
            changed[i] = _prefer(
                atoms[own], bonds[links], tautomers, protonation[own], orders[links]
            )
    return changed, protonation, orders


@kernel()
def _prefer(
    atoms: NDArray, bonds: NDArray, tautomers: bool, protonation: NDArray, orders: NDArray
) -> bool:
    size = len(atoms)
    neighbors, mate, kinds = _sites(atoms, bonds, tautomers)
    usable = np.zeros(size, np.bool_)
    for atom in range(size):
        usable[atom] = mate[atom] < 0 and _lacks_double_bond(atoms, atom) and kinds[atom] != INERT
    for first, second, order in bonds:
        unmatched = mate[first] < 0 and mate[second] < 0
        if order == AROMATIC_BOND and unmatched and usable[first] and usable[second]:
            mate[first], mate[second] = second, first
    for atom in range(size):
        if usable[atom] and mate[atom] < 0 and not augment(neighbors, usable, mate, atom):
            return False  # an aromatic atom whose valence is not known here
    drawn = mate.copy()
    for atom in range(size):
        usable[atom] = kinds[atom] != INERT
    for atom in range(size):
        if atoms[atom, ELEMENT] == CARBON and atoms[atom, CHARGE] == 1 and atoms[atom, DEGREE] == 3:
            usable[atom] = True
            usable[atom] = augment(neighbors, usable, mate, atom)
    _free_ends(atoms, bonds, neighbors, kinds, usable, mate, tautomers)

    changed = False
    for atom in range(size):
        freed = int(mate[atom] < 0) - int(drawn[atom] < 0)
        changed |= freed != 0
        charge, hydrogens = atoms[atom, CHARGE], atoms[atom, HYDROGENS]
        if kinds[atom] == HYDROGEN_END:
            hydrogens += freed
        elif freed:
            charge = int(kinds[atom] == CHARGE_END and freed < 0)
        protonation[atom, 0], protonation[atom, 1] = charge, hydrogens
    for bond in range(len(bonds)):
        first, second, order = bonds[bond]
        movable = drawn[first] == second or order == AROMATIC_BOND
        orders[bond] = DOUBLE if mate[first] == second else SINGLE if movable else order
    return changed


@kernel()
def _sites(atoms: NDArray, bonds: NDArray, tautomers: bool) -> tuple[NDArray, NDArray, NDArray]:
    """Return (n, 4) neighbours, (n,) partners in written double bonds, and (n,) kinds of atom."""
    size = len(atoms)
    neighbors, mate = np.full((size, 4), -1), np.full(size, -1)
    counts = np.zeros((3, size), np.int64)
    degrees, extra_bonds, kinds = counts[0], counts[1], counts[2]
    systems = _aromatic_systems(size, bonds)
    for first, second, order in bonds:
        # A double bond between two aromatic rings would cost both their aromaticity.
        biaryl = order == SINGLE and systems[first] != systems[second]
        biaryl &= _is_aryl(atoms, first) and _is_aryl(atoms, second)
        for atom, other in ((first, second), (second, first)):
            neighbors[atom, min(degrees[atom], 3)] = -1 if biaryl else other
            degrees[atom] += 1
            if order != SINGLE and order != AROMATIC_BOND:
                extra_bonds[atom] += 1 if order == DOUBLE else 2
                mate[atom] = other
    for atom in range(size):
        other = mate[atom]
        fixed = other >= 0 and (extra_bonds[other] > 1 or degrees[other] > 4)
        if fixed or extra_bonds[atom] > 1 or degrees[atom] > 4:
            mate[atom] = -1
            continue
        element, charge = atoms[atom, ELEMENT], atoms[atom, CHARGE]
        unsaturated = other >= 0 or _lacks_double_bond(atoms, atom)
        kinds[atom] = INNER if unsaturated else INERT
        if element != NITROGEN and not is_chalcogen(element):
            continue
        valence = _valence(element, 0)
        if atoms[atom, DEGREE] + unsaturated != valence + charge:
            continue
        if degrees[atom] < valence and charge == 0:
            kinds[atom] = HYDROGEN_END
        elif degrees[atom] == valence and charge == unsaturated:
            oxides = terminal_chalcogens(atoms, neighbors, atom)
            # An N-oxide is neutral, and becomes its N-hydroxy tautomer. A nitro group stays.
            if oxides == 0 or (oxides == 1 and tautomers):
                kinds[atom] = CHARGE_END
    return neighbors, mate, kinds


@kernel()
def _aromatic_systems(size: int, bonds: NDArray) -> NDArray:
    """Return (n,) the first atom that aromatic bonds join each atom to."""
    systems, settled = np.arange(size), False
    while not settled:
        settled = True
        for first, second, order in bonds:
            if order == AROMATIC_BOND and systems[first] != systems[second]:
                systems[first] = systems[second] = min(systems[first], systems[second])
                settled = False
    return systems


@kernel()
def _free_ends(
    atoms: NDArray,
    bonds: NDArray,
    neighbors: NDArray,
    kinds: NDArray,
    usable: NDArray,
    mate: NDArray,
    tautomers: bool,
) -> None:
    """Free the ends in order of rank. One that is free for good stops being `usable`."""
    ranks, cations, unclaimed = np.full(len(atoms), -1), 0, 0
    for atom in range(len(atoms)):
        cations += kinds[atom] == CHARGE_END and mate[atom] >= 0
    for atom in range(len(atoms)):
        if kinds[atom] == CHARGE_END and not cations:
            usable[atom] = False
        unclaimed += kinds[atom] > INNER and usable[atom] and mate[atom] < 0
    for atom in range(len(atoms) if unclaimed else 0):
        mobile = tautomers or mate[atom] < 0 or kinds[atom] == CHARGE_END
        if kinds[atom] > INNER and usable[atom] and mobile:
            ranks[atom] = end_rank(atoms, neighbors, kinds, atom)
    while unclaimed:
        top, contested = ranks.max(), False
        for atom in range(len(atoms)):
            if ranks[atom] == top and mate[atom] >= 0:
                if _free(neighbors, usable, mate.copy(), atom):
                    contested = True
                    break
                ranks[atom] = -1
        chosen = -1
        if contested:
            chosen = _first_of_equals(atoms, bonds, kinds, usable, mate, ranks == top)
            if mate[chosen] >= 0:
                _free(neighbors, usable, mate, chosen)
        for atom in range(len(atoms)):
            if ranks[atom] == top and (atom == chosen or not contested):
                usable[atom], ranks[atom] = mate[atom] >= 0, -1
                unclaimed -= mate[atom] < 0


@kernel()
def _free(neighbors: NDArray, usable: NDArray, mate: NDArray, end: int) -> bool:
    """Pass an end's double bond on to a free end, if one is in reach."""
    partner = mate[end]
    mate[end], mate[partner], usable[end] = -1, -1, False
    passed = augment(neighbors, usable, mate, partner)
    usable[end] = True
    if not passed:
        mate[end], mate[partner] = partner, end
    return passed


@kernel()
def _first_of_equals(
    atoms: NDArray, bonds: NDArray, kinds: NDArray, usable: NDArray, mate: NDArray, equals: NDArray
) -> int:
    """Choose by the nearest difference in the skeleton, so that analogues choose alike."""
    colors, around = np.empty(len(atoms), np.uint64), np.empty(len(atoms), np.uint64)
    for atom in range(len(atoms)):
        hydrogens = atoms[atom, HYDROGENS]
        state = int(usable[atom]) if kinds[atom] > INNER else 2 + hydrogens
        heavy_degree = atoms[atom, DEGREE] - hydrogens
        colors[atom] = scramble(np.uint64(atoms[atom, ELEMENT] << 32 | heavy_degree << 16 | state))
    left: Any = np.flatnonzero(equals)
    for _ in range(_RADIUS):
        if len(left) == 1:
            break
        around[:] = 0
        for first, second, _order in bonds:
            around[first] += colors[second]
            around[second] += colors[first]
        for atom in range(len(atoms)):
            colors[atom] = scramble(scramble(colors[atom]) ^ around[atom])
        best, kept = np.uint64(0), 0
        for atom in left:
            if colors[atom] > best:
                best, kept = colors[atom], 0
            if colors[atom] == best:
                left[kept] = atom
                kept += 1
        left = left[:kept]
    for atom in left:
        if mate[atom] < 0:  # of truly equivalent ends, the one that needs no redrawing
            return atom
    return left[0]


@kernel(inline="always")
def _lacks_double_bond(atoms: NDArray, atom: int) -> bool:
    """Whether an aromatic atom's bonds, all counted as single, leave it short of its valence."""
    valence = _valence(atoms[atom, ELEMENT], atoms[atom, CHARGE])
    return (atoms[atom, AROMATIC] == 1) & (atoms[atom, DEGREE] < valence)


@kernel(inline="always")
def _is_aryl(atoms: NDArray, atom: int) -> bool:
    return (atoms[atom, AROMATIC] == 1) & (atoms[atom, ELEMENT] == CARBON)


@kernel()
def _valence(element: int, charge: int) -> int:
    if is_chalcogen(element):
        return 2 + charge
    if element == 5:
        return 3 - charge
    return 3 + charge if element == NITROGEN or element == 15 or element == 33 else 4 - abs(charge)
