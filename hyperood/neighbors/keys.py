"""A hash table of 64-bit keys."""

import numpy as np
from numpy.typing import NDArray

from hyperood.jit import kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class KeyTable:
    """Finds the positions of int64 keys among distinct ones, in constant time each."""

    def __init__(self, keys: NDArray[np.int64]) -> None:
        self.keys = np.ascontiguousarray(keys, np.int64)
        self._slots = _table(self.keys, 2 << len(keys).bit_length())

    @classmethod
    def numbering(cls, keys: NDArray[np.int64]) -> tuple["KeyTable", NDArray[np.int32]]:
        """Return the table of the distinct ones among `keys`, and each key's position in it."""
        table = cls.__new__(cls)
        table.keys, table._slots, positions = _number(np.ascontiguousarray(keys, np.int64))
        return table, positions

    def find(self, keys: NDArray[np.int64]) -> NDArray[np.int32]:
        """Return each key's position, or -1 for one that is absent."""
        return _find(self._slots, self.keys, np.ascontiguousarray(keys, np.int64))


@kernel(inline="always")
def _slot(slots: NDArray, known: NDArray, key: np.int64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = ((np.uint64(key) * GOLDEN) >> np.uint64(32)) & mask
    while slots[slot] >= 0 and known[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel(nogil=True)
def _table(keys: NDArray, size: int) -> NDArray[np.int32]:
    slots = np.full(size, -1, np.int32)
    for position, key in enumerate(keys):
        slots[_slot(slots, keys, key)] = position
    return slots


@kernel(nogil=True)
def _find(slots: NDArray, known: NDArray, keys: NDArray) -> NDArray[np.int32]:
    found = np.empty(len(keys), np.int32)
    for position in range(len(keys)):
        found[position] = slots[_slot(slots, known, keys[position])]
    return found


@kernel(nogil=True)
def _number(keys: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    known, positions = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32)
    count, done, size = 0, 0, 1024
    while True:
        slots = _table(known[:count], size)
        count, done = _insert(slots, known, count, keys, done, positions)
        if done == len(keys):
            return known[:count].copy(), slots, positions
        size *= 4


@kernel(nogil=True)
def _insert(
    slots: NDArray, known: NDArray, count: int, keys: NDArray, done: int, positions: NDArray
) -> tuple[int, int]:
    """Number further keys until the table is half full."""
    while done < len(keys) and 2 * count < len(slots):
        slot = _slot(slots, known, keys[done])
        if slots[slot] < 0:
            slots[slot], known[count] = count, keys[done]
            count += 1
        positions[done] = slots[slot]
        done += 1
    return count, done
