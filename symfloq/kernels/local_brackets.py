"""i[K, ·] on translation-invariant words as a graph, applied to several times at once.

A mode is a qubit or a fermionic mode, with two generators that anticommute and square to 1. A word
is two 64-bit masks, of the first and of the second generators. It stands for their product in bit
order, times i^`_compute_reversal_count`. The bits form rows of `stride` bits.

An edge (K word a, word b, word c > b) says that i[a, b] contains ±2c, and so i[a, c] contains ∓2b.
"""

from typing import Any

import numpy as np
from numba import types

from symfloq.kernels.interning import HASH_MULTIPLIER, compile_inline, compile_without_allocation
from symfloq.kernels.simd import broadcast, intrinsic, load, store

LANE_COUNT = 8
_LANES = (0,) * LANE_COUNT
_MAX_EDGES_PER_CALL = 2**22
"""A fraction of a second of work, after which Python may handle an interrupt."""


@intrinsic
def _count_bits(typing: Any, mask: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@compile_inline
def _count_trailing_zeros(mask: Any) -> int:
    return _count_bits(~mask & mask - np.uint64(1))


@compile_inline
def _compute_reversal_count(first: Any, second: Any, fermions: Any) -> int:
    """Return the number of sign changes that reversing the word's generators takes."""
    odd_count = _count_bits((first ^ second) & fermions)
    return _count_bits(first & second) + (odd_count * (odd_count - 1) >> 1)


@compile_inline
def _compute_product_phase(x1: Any, y1: Any, x2: Any, y2: Any, fermions: Any) -> int:
    """Return the power of i in the product of two words."""
    swap_count = _count_bits(y1 & x2)
    odd_modes = (x2 ^ y2) & fermions
    while odd_modes:
        lower_bits = odd_modes - np.uint64(1)
        swap_count += _count_bits((x1 ^ y1) & fermions & ~(odd_modes ^ lower_bits))
        odd_modes &= lower_bits
    return (
        2 * swap_count
        + _compute_reversal_count(x1, y1, fermions)
        + _compute_reversal_count(x2, y2, fermions)
        - _compute_reversal_count(x1 ^ x2, y1 ^ y2, fermions)
    )


@compile_inline
def _find_canonical_shift(support: Any, stride: int, cell_rows: int, cell_bits: int) -> Any:
    """Return the right shift that moves the word's bounding box into the first cell."""
    lowest = np.uint32(_count_trailing_zeros(support))
    if stride == 64:
        return np.uint64(lowest if cell_bits == 1 else lowest - lowest % np.uint32(cell_bits))
    row, columns = np.int64(lowest // np.uint32(stride)), np.uint64(0)
    while support:
        columns |= support
        support >>= np.uint64(stride)
    column = _count_trailing_zeros(columns)
    return np.uint64((row - row % cell_rows) * stride + column - column % cell_bits)


@compile_inline
def _find_slot(words: Any, slots: Any, first: Any, second: Any) -> Any:
    """Return the slot that holds 1 + the word's index, or the empty slot where it belongs."""
    multiplier, mask = np.uint64(HASH_MULTIPLIER), np.uint64(len(slots) - 1)
    state = first * multiplier
    state = ((state ^ state >> np.uint64(32)) + second) * multiplier
    position = state >> np.uint64(34) & mask
    while slots[position]:
        index = np.uintp(slots[position] - 1)
        if words[index, 0] == first and words[index, 1] == second:
            break
        position = (position + np.uint64(1)) & mask
    return position


@compile_without_allocation
def index_words(queries: Any, words: Any, count: int, slots: Any, indices: Any) -> int:
    """Write each query's index in `words`, appending new ones after `count`. Return the count."""
    for k in range(len(queries)):
        position = _find_slot(words, slots, queries[k, 0], queries[k, 1])
        if not slots[position]:
            words[count, 0], words[count, 1] = queries[k, 0], queries[k, 1]
            slots[position] = count = count + 1
        indices[k] = slots[position] - 1
    return count


@compile_without_allocation
def append_edges(
    start: int,
    word_count: int,
    kicks: Any,
    sources: Any,
    layout: tuple[int, int, int, int],
    fermions: Any,
    words: Any,
    slots: Any,
    offsets: Any,
    edges: Any,
) -> tuple[int, int, bool, float]:
    """Append the edges of the words from `start` on, and the new words at their ends.

    Args:
        start: The first word.
        word_count: The number of words so far.
        kicks: The masks, the extents (rows, bits) and the weights of the words of K.
        sources: For the first words, the extents, the weights and the number of K words to use.
        layout: The rows of the window, its stride, and the rows and the bits of a cell.
        fermions: The mask of the fermionic modes.
        words: The masks of all words, of shape (capacity, 2).
        slots: The hash table of `words`.
        offsets: The first edge of each word.
        edges: The rows (2·a + whether the sign is negative, c), of shape (capacity, 2).

    Returns:
        The next word, the number of words, whether an array is full, and the squared weight of
        the products that do not fit the window.
    """
    kick_words, kick_extents, kick_weights = kicks
    extents, weights, kick_counts = sources
    row_count, stride, cell_rows, cell_bits = layout
    count, overflow = offsets[start], 0.0
    for b in range(start, len(kick_counts)):
        if count - offsets[start] > _MAX_EDGES_PER_CALL:
            return b, word_count, False, overflow
        rows, bits, word_overflow = extents[b, 0], extents[b, 1], 0.0
        for a in range(kick_counts[b]):
            if count + 256 > len(edges) or word_count + 256 > len(words):
                return b, word_count, True, overflow
            kick_rows, kick_bits = kick_extents[a, 0], kick_extents[a, 1]
            for row in range(-((kick_rows - 1) // cell_rows) * cell_rows, rows, cell_rows):
                for bit in range(-((kick_bits - 1) // cell_bits) * cell_bits, bits, cell_bits):
                    left_row, left_bit = max(row, 0), max(bit, 0)
                    right_row, right_bit = left_row - row, left_bit - bit
                    if (
                        max(left_row + kick_rows, right_row + rows) > row_count
                        or max(left_bit + kick_bits, right_bit + bits) > stride
                    ):
                        word_overflow += (kick_weights[a] * weights[b]) ** 2
                        continue
                    left = np.uint64(left_row * stride + left_bit)
                    right = np.uint64(right_row * stride + right_bit)
                    x1, y1 = kick_words[a, 0] << left, kick_words[a, 1] << left
                    x2, y2 = words[b, 0] << right, words[b, 1] << right
                    # Both words have even fermion parity, so only shared modes count.
                    odd_modes = (x1 ^ y1) & (x2 ^ y2) & fermions
                    if not _count_bits(x1 & y2 ^ y1 & x2 ^ odd_modes) & 1:
                        continue
                    x, y = x1 ^ x2, y1 ^ y2
                    shift = _find_canonical_shift(x | y, stride, cell_rows, cell_bits)
                    position = _find_slot(words, slots, x >> shift, y >> shift)
                    if not slots[position]:
                        words[word_count, 0], words[word_count, 1] = x >> shift, y >> shift
                        slots[position] = word_count = word_count + 1
                    if slots[position] - 1 > b:
                        phase = _compute_product_phase(x1, y1, x2, y2, fermions) + 1
                        edges[count, 0] = 2 * a + (phase >> 1 & 1)
                        edges[count, 1] = slots[position] - 1
                        count += 1
        offsets[b + 1], overflow = count, overflow + word_overflow
    return len(kick_counts), word_count, False, overflow


@compile_without_allocation
def add_bracket(
    offsets: Any, edges: Any, kick: Any, scale: Any, term: Any, result: Any, total: Any, norm: Any
) -> None:
    """Add scale·i[K, term] to `result`, then that to `total`, and its squares to `norm`.

    Each array has one row of `LANE_COUNT` times for each word. `kick` has the two rows ±2K.
    """
    factor, squares = broadcast(scale, _LANES), load(norm, 0, _LANES)
    zero = factor - factor
    for b in range(len(term)):
        source, gathered = load(term, b, _LANES) * factor, zero
        for edge in range(np.uintp(offsets[b]), np.uintp(offsets[b + 1])):
            weight, c = load(kick, edges[edge, 0], _LANES), edges[edge, 1]
            store(result, c, load(result, c, _LANES) + weight * source)
            gathered = gathered + weight * load(term, c, _LANES)
        value = load(result, b, _LANES) - gathered * factor  # final, as later edges end above b
        store(result, b, value)
        store(total, b, load(total, b, _LANES) + value)
        squares = squares + value * value
    store(norm, 0, squares)


@compile_without_allocation
def add_bracket_adjoint(
    offsets: Any, edges: Any, kick: Any, scale: Any, term: Any, adjoint: Any, outputs: Any
) -> None:
    """From the `adjoint` of scale·i[K, term], add those of `term` and `kick` to `outputs`."""
    term_adjoint, kick_adjoint = outputs
    factor = broadcast(scale, _LANES)
    zero = factor - factor
    for b in range(len(term)):
        if offsets[b] == offsets[b + 1]:
            continue
        source, gathered = load(term, b, _LANES) * factor, zero
        source_adjoint = load(adjoint, b, _LANES) * factor
        for edge in range(np.uintp(offsets[b]), np.uintp(offsets[b + 1])):
            a, c = edges[edge, 0], edges[edge, 1]
            weight, target_adjoint = load(kick, a, _LANES), load(adjoint, c, _LANES)
            store(term_adjoint, c, load(term_adjoint, c, _LANES) - weight * source_adjoint)
            gathered = gathered + weight * target_adjoint
            change = target_adjoint * source - source_adjoint * load(term, c, _LANES)
            store(kick_adjoint, a, load(kick_adjoint, a, _LANES) + change)
        store(term_adjoint, b, load(term_adjoint, b, _LANES) + gathered * factor)
