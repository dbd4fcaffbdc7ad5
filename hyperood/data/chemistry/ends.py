"""Which atoms of a conjugated system have first claim on a hydrogen, or on being neutral.

Nothing here reads what differs between tautomers: bond orders, or the hydrogens of an end.
"""

import numpy as np
from numpy.typing import NDArray

from hyperood.data.atom_tables import DEGREE, ELEMENT, HYDROGENS, IN_RING
from hyperood.jit import kernel

CARBON, NITROGEN, OXYGEN = 6, 7, 8
# An atom is never in a movable double bond, always in one, or an end that may be either.
INERT, INNER, HYDROGEN_END, CHARGE_END = range(4)

# Later kinds of end are freed first. The order gives the forms that chemists usually draw.
(
    _CHAIN_O,
    _RING_O,
    _THIOL,
    _CHAIN_N,
    _RING_N,
    _ARYL_HYDRAZINE,
    _AZOLE_N,
    _LACTAM_N,
    _CYCLIC_AMINE,
    _PHENOL,
    _OXIME,
    _ARYL_AMINE,
    _AMIDE_N,
    _N_OXIDE,
    _TERTIARY_RING_N,
    _TERTIARY_CHAIN_N,
    _ETHER,
) = range(17)


@kernel()
def end_rank(atoms: NDArray, neighbors: NDArray, kinds: NDArray, end: int) -> int:
    """Rank by the kind of end, then prefer a crowded N (1H-indazole) or an uncrowded O."""
    crowding = 0
    for other in neighbors[end]:
        if other >= 0:
            crowding += min(atoms[other, DEGREE] - atoms[other, HYDROGENS], 4)
    if atoms[end, ELEMENT] == NITROGEN:
        return 32 * _nitrogen_kind(atoms, neighbors, kinds, end) + crowding
    if kinds[end] == CHARGE_END or neighbors[end, 0] < 0:
        return 32 * _ETHER
    carrier = neighbors[end, 0]
    kind = (
        _THIOL
        if atoms[end, ELEMENT] != OXYGEN
        else _RING_O
        if atoms[carrier, IN_RING]
        else _CHAIN_O
    )
    crowding, carbons = 0, 0
    for other in neighbors[carrier]:
        if other >= 0:
            carbons += atoms[other, ELEMENT] == CARBON
            for beyond in neighbors[other]:
                crowding += beyond >= 0 and kinds[beyond] == INNER and atoms[beyond, IN_RING] == 1
    if atoms[carrier, ELEMENT] == NITROGEN and carbons == 1 and neighbors[carrier, 2] < 0:
        kind = _OXIME
    elif carbons == 2 and _in_conjugated_ring(atoms, neighbors, kinds, carrier, 6, True):
        kind = _PHENOL
    return 32 * kind + 16 - crowding


@kernel()
def _nitrogen_kind(atoms: NDArray, neighbors: NDArray, kinds: NDArray, end: int) -> int:
    in_ring = atoms[end, IN_RING]
    if kinds[end] == CHARGE_END:
        if terminal_chalcogens(atoms, neighbors, end):
            return _N_OXIDE
        return _TERTIARY_RING_N if in_ring else _TERTIARY_CHAIN_N
    acyl = aryl = hetero = False
    for other in neighbors[end]:
        if other >= 0:
            carbon = atoms[other, ELEMENT] == CARBON
            oxo = terminal_chalcogens(atoms, neighbors, other) > 0
            acyl |= carbon and oxo and kinds[other] == INNER
            aryl |= carbon and kinds[other] == INNER and atoms[other, IN_RING] == 1
            hetero |= atoms[other, ELEMENT] == NITROGEN or atoms[other, ELEMENT] == OXYGEN
    if not in_ring:
        if acyl:
            return _AMIDE_N
        return _CHAIN_N if not aryl else _ARYL_HYDRAZINE if hetero else _ARYL_AMINE
    if acyl:
        return _LACTAM_N
    if _in_conjugated_ring(atoms, neighbors, kinds, end, 5, False):
        return _AZOLE_N
    if hetero or _in_conjugated_ring(atoms, neighbors, kinds, end, 6, False):
        return _RING_N
    return _CYCLIC_AMINE


@kernel()
def _in_conjugated_ring(
    atoms: NDArray, neighbors: NDArray, kinds: NDArray, start: int, size: int, carbons: bool
) -> bool:
    """Whether `start` is in a ring of `size` atoms, none inert, and perhaps all carbons."""
    path, tried, depth = np.full(size, start), np.zeros(size, np.int64), 0
    while depth >= 0:
        if tried[depth] == 4:
            depth -= 1
            continue
        atom = neighbors[path[depth], tried[depth]]
        tried[depth] += 1
        if depth == size - 1:
            if atom == start:
                return True
        elif atom >= 0 and atoms[atom, IN_RING] and kinds[atom] != INERT:
            fits = not carbons or atoms[atom, ELEMENT] == CARBON
            for step in range(depth):
                fits &= path[step] != atom
            if fits:
                depth += 1
                path[depth], tried[depth] = atom, 0
    return False


@kernel()
def terminal_chalcogens(atoms: NDArray, neighbors: NDArray, atom: int) -> int:
    """Count an atom's neighbours such as =O, -OH and =S."""
    count = 0
    for other in neighbors[atom]:
        if other >= 0 and is_chalcogen(atoms[other, ELEMENT]):
            count += atoms[other, DEGREE] - atoms[other, HYDROGENS] == 1
    return count


@kernel()
def is_chalcogen(element: int) -> bool:
    """Whether an atomic number is that of O, S, Se or Te."""
    return element == OXYGEN or element == 16 or element == 34 or element == 52
