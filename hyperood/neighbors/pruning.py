"""An exact search among sets of weighted parts, which reads little of the bank.

It suits sparse vectors in which a column has about one value wherever it occurs, as the counts of
substructures do. Rare columns hold most of the weight and have few rows, so their share of each
product is added up in full. The commonest columns could add little, which rules out most rows.
For the rest, a few bit counts bound that share, then a sum over the shared bits does, and only
the best are multiplied out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperood.jit import kernel

WORDS = 8
# Up to this many rows, a common column is faster to add to them all than to bound.
SMALL_BANK = 20_000
_COMMON_SHARE = 0.03
_BLOCK = 128
_LEVELS = 32_000


class Bounds(NamedTuple):
    """A bank of m rows, in the order of their norms, so that a block's rows are alike in size.

    Attributes:
        order: (m,) The bank's row at each place.
        peaks: (d,) Each column's largest value.
        bits: (d,) A common column's bit, or -1.
        masks: (m, WORDS) The common columns of each place.
        rows: In a small bank, (c, m): which places have each common column. Otherwise empty.
        posting_ptr: (d + 1,) The boundaries of each rare column's places in `postings`.
        postings: The places.
        ranking: (m, 3) Neighbours rank by u ‖x‖² + v − w x·y.
        blocks: (m / _BLOCK, 3) The least u and v, and the largest w, in each block.
    """

    order: NDArray[np.int64]
    peaks: NDArray[np.float32]
    bits: NDArray[np.int16]
    masks: NDArray[np.uint64]
    rows: NDArray[np.uint8]
    posting_ptr: NDArray[np.int64]
    postings: NDArray[np.uint32]
    ranking: NDArray[np.float64]
    blocks: NDArray[np.float64]

    @classmethod
    def of(
        cls, bank: tuple, slots: NDArray[np.int32], squares: NDArray, ranking: NDArray
    ) -> "Bounds | None":
        """Prepare a CSR bank whose columns have the numbers `slots`; None if bounds are loose."""
        row_ptr, _, values = bank
        peaks, counts = _columns(slots, values, int(slots.max(initial=0)) + 1)
        if values.min(initial=0) < 0 or peaks @ counts > 1.1 * values.sum(dtype=float):
            return None
        common = np.argpartition(-counts, min(64 * WORDS, len(counts)) - 1)[: 64 * WORDS]
        common = common[counts[common] > _COMMON_SHARE * min(len(squares), 50_000)]
        bits = np.full(len(counts), -1, np.int16)
        # Columns of like values share a word, so that one weight bounds them all closely.
        bits[common[np.argsort(peaks[common])]] = np.arange(len(common))
        counts[common] = 0
        order, posting_ptr = np.argsort(squares), np.append(0, counts.cumsum())
        masks, postings = _invert(row_ptr, slots, order, bits, posting_ptr)
        ranking, starts = ranking.T[order], np.arange(0, len(order), _BLOCK)
        blocks = np.minimum.reduceat(ranking * [1, 1, -1], starts) * [1, 1, -1]
        small = masks[: len(masks) * (len(masks) <= SMALL_BANK)].astype("<u8").view(np.uint8)
        rows = np.unpackbits(small, 1, len(common), "little").T.copy()
        return cls(order, peaks, bits, masks, rows, posting_ptr, postings, ranking, blocks)


@kernel(nogil=True)
def _columns(slots: NDArray, values: NDArray, width: int) -> tuple[NDArray, NDArray]:
    peaks, counts = np.zeros(width, np.float32), np.zeros(width, np.int64)
    for entry in range(len(slots)):
        slot = np.uint32(slots[entry])
        peaks[slot] = max(peaks[slot], values[entry])
        counts[slot] += 1
    return peaks, counts


@kernel(nogil=True)
def _invert(
    row_ptr: NDArray, slots: NDArray, order: NDArray, bits: NDArray, posting_ptr: NDArray
) -> tuple[NDArray, NDArray]:
    masks = np.zeros((len(order), WORDS), np.uint64)
    postings, ends = np.empty(posting_ptr[-1], np.uint32), posting_ptr.copy()
    for place, row in enumerate(order):
        for slot in slots[row_ptr[row] : row_ptr[row + 1]]:
            if bits[slot] >= 0:
                masks[place, bits[slot] >> 6] |= np.uint64(1) << np.uint64(bits[slot] & 63)
            else:
                postings[ends[slot]] = place
                ends[slot] += 1
    return masks, postings


@kernel(inline="always")
def _bit_count(word: np.uint64) -> np.uint64:
    """LLVM turns this into one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel(nogil=True)
def _product(columns: NDArray, values: NDArray, others: NDArray, weights: NDArray) -> float:
    """Multiply two rows whose columns ascend."""
    total, here, there = 0.0, np.uint64(0), np.uint64(0)
    while here < len(columns) and there < len(others):
        ours, theirs = columns[here], others[there]
        total += np.float64(values[here]) * weights[there] * (ours == theirs)
        here += np.uint64(ours <= theirs)
        there += np.uint64(theirs <= ours)
    return total


@kernel(nogil=True)
def _offer(
    key: float, row: int, product: float, best: NDArray, rows: NDArray, products: NDArray
) -> None:
    """Keep the least keys in order. Of equal ones, the lower row comes first."""
    place = len(best)
    while place and (key < best[place - 1] or (key == best[place - 1] and row < rows[place - 1])):
        place -= 1
    if place < len(best) and not (place and rows[place - 1] == row):
        for later in range(len(best) - 1, place, -1):
            best[later], rows[later], products[later] = (
                best[later - 1],
                rows[later - 1],
                products[later - 1],
            )
        best[place], rows[place], products[place] = key, row, product


@kernel(nogil=True)
def _add_rare(
    slots: NDArray, values: NDArray, bounds: Bounds, sums: NDArray, mask: NDArray, terms: NDArray
) -> float:
    """Add one query's rare columns into `sums`, and note its common ones in `mask` and `terms`.

    Returns the unit that every term was rounded up to.
    """
    total = 1e-30
    for entry, slot in enumerate(slots):
        if slot >= 0:
            total += max(values[entry], 0) * bounds.peaks[slot]
    unit, postings = total / _LEVELS, bounds.postings
    for entry, slot in enumerate(slots):
        if slot < 0 or values[entry] <= 0:
            continue
        term, bit = (
            np.uint16(1 + np.float64(values[entry]) * bounds.peaks[slot] / unit),
            bounds.bits[slot],
        )
        if bit >= 0 and bounds.rows.size:
            row = bounds.rows[bit]
            for place in range(len(row)):
                sums[place] += term * row[place]
        elif bit >= 0:
            mask[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
            terms[bit >> 6, bit & 63] = term
        for at in range(
            np.uint64(bounds.posting_ptr[slot]), np.uint64(bounds.posting_ptr[slot + 1])
        ):
            sums[postings[at]] += term
    return unit


# Beyond this many entries in a query, the terms' rounding could overflow 16 bits.
MAX_ENTRIES = 2**16 - 1 - _LEVELS


@kernel(nogil=True)
def search(
    queries: tuple, slots: NDArray, squares: NDArray, bank: tuple, bounds: Bounds, k: int
) -> tuple[NDArray, NDArray]:
    """Return the (n, k) products with the best bank rows, and those rows.

    `queries` and `bank` are each a CSR matrix's boundaries, columns and values.
    """
    order, masks, ranking, blocks = bounds.order, bounds.masks, bounds.ranking, bounds.blocks
    products, rows = np.zeros((len(squares), k)), np.full((len(squares), k), len(order))
    flat, tops = np.zeros(len(blocks) * _BLOCK, np.uint16), np.empty(len(blocks), np.uint16)
    sums, best, hopes = flat.reshape(-1, _BLOCK), np.empty(k), np.empty(len(blocks))
    mask, heaviest = np.empty(WORDS, np.uint64), np.empty(WORDS, np.uint64)
    terms = np.empty((WORDS, 64), np.uint16)
    for query, square in enumerate(squares):
        own = slice(queries[0][query], queries[0][query + 1])
        columns, values = queries[1][own], queries[2][own]
        mask[:], terms[:], best[:] = 0, 0, np.inf
        unit = _add_rare(slots[own], values, bounds, flat, mask, terms)
        common = np.int64(terms.sum())
        for word in range(WORDS):
            heaviest[word] = terms[word].max()
        for block in range(len(blocks)):
            top = np.uint16(0)
            for member in range(_BLOCK):
                top = max(top, sums[block, member])
            tops[block] = top
            u, v, w = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            hopes[block] = u * square + v - w * unit * (top + common)
        # The likeliest blocks come first, and only their best rows, to set a bar for the others.
        for step in range(-k - 1, len(blocks)):
            block = int(hopes.argmin()) if step < 0 else step
            u, v, w = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            needed = (u * square + v - best[k - 1]) / (w * unit) - 1
            least = np.int64(tops[block] if step < 0 else max(needed - common, -1.0))
            hopes[block] = np.inf
            if tops[block] < least:
                continue
            for place in range(
                np.uint64(block * _BLOCK), np.uint64(min((block + 1) * _BLOCK, len(order)))
            ):
                if flat[place] < least:
                    continue
                shared = np.uint64(flat[place])
                for word in range(WORDS):
                    shared += heaviest[word] * _bit_count(masks[place, word] & mask[word])
                if shared < needed:
                    continue
                shared = np.uint64(flat[place])
                for word in range(WORDS):
                    both = masks[place, word] & mask[word]
                    while both:
                        below = both - np.uint64(1)
                        shared += terms[word, _bit_count(below & ~both)]
                        both &= below
                apart = ranking[place, 0] * square + ranking[place, 1]
                if apart - ranking[place, 2] * unit * (shared + 1) > best[k - 1]:
                    continue
                row = order[place]
                there = slice(bank[0][row], bank[0][row + 1])
                product = _product(columns, values, bank[1][there], bank[2][there])
                key = apart - ranking[place, 2] * product
                _offer(key, row, product, best, rows[query], products[query])
                needed = (u * square + v - best[k - 1]) / (w * unit) - 1
        flat[:] = 0
    return products, rows
