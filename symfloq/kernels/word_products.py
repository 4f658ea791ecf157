"""The products and brackets of all pairs of words of two operators, without their coefficients.

A factor is site << LETTER_BITS | letter index, and a word is a sorted sequence of factors. Letters
multiply through a table, so one kernel serves every kind of site. The result is a list of
contributions (product word, left word, right word, 2·weight + whether the weight is imaginary).
"""

from typing import Any

import numpy as np

from symfloq.kernels.interning import (
    HASH_MULTIPLIER,
    compile_inline,
    compile_without_allocation,
    has_capacity,
    hash_entry,
    intern_tail,
)

LETTER_BITS = 14
_LETTER_MASK = 2**LETTER_BITS - 1
_ODD_BIT = 2 ** (LETTER_BITS - 1)
_MAX_PAULI = 3
_MAX_CONTRIBUTIONS_PER_CALL = 2**22
"""About half a second of work, after which Python may handle an interrupt."""


@compile_inline
def _get_canonical_shift(site: int, cell: Any) -> int:
    """Return the translation that moves `site` into the first cell, of shape `cell`."""
    if cell[0] <= 1 and cell[1] <= 1:
        return -site * cell[0]
    if not cell[1]:
        return site % cell[0] - site
    x = (site + 2**31) >> 32
    return ((x % cell[0]) << 32) + (site - (x << 32)) % cell[1] - site


@compile_inline
def _merge_words(
    left: Any, a: int, shift: int, right: Any, b: int, letters: Any, merged: Any, overlaps: Any
) -> tuple[int, int, int]:
    """Write the sorted factors of left word a, translated, and right word b to `merged`.

    A shared site gets a row of `overlaps`: its position, and the first, current and end row of its
    letter products. Returns the length, the overlap count and the power of i from odd letters.
    """
    left_rows, right_columns, table_offsets = letters[:3]
    j, j_end = right[1][b], right[1][b + 1]
    length = overlap_count = swap_count = left_odd = right_odd = shared_odd = 0
    for i in range(left[1][a], left[1][a + 1] + 1):
        # The last pass copies the right factors that follow all left ones.
        is_last = i == left[1][a + 1]
        first = 2**63 - 1 if is_last else left[0][np.uintp(i)] + (shift << LETTER_BITS)
        while j < j_end and right[0][np.uintp(j)] < first & ~_LETTER_MASK:
            merged[np.uintp(length)] = right[0][np.uintp(j)]
            right_odd += right[0][np.uintp(j)] >> (LETTER_BITS - 1) & 1
            j, length = j + 1, length + 1
        if is_last:
            break
        is_left_odd = first >> (LETTER_BITS - 1) & 1
        swap_count, left_odd = swap_count + right_odd * is_left_odd, left_odd + is_left_odd
        if j < j_end and right[0][np.uintp(j)] <= first | _LETTER_MASK:
            second, row = right[0][np.uintp(j)], np.uintp(overlap_count)
            is_right_odd = second >> (LETTER_BITS - 1) & 1
            entry = np.uintp(left_rows[first & _LETTER_MASK] + right_columns[second & _LETTER_MASK])
            overlaps[row, 0], overlaps[row, 3] = length, table_offsets[entry + np.uintp(1)]
            overlaps[row, 1] = overlaps[row, 2] = table_offsets[entry]
            right_odd, shared_odd = (
                right_odd + is_right_odd,
                shared_odd + is_left_odd * is_right_odd,
            )
            j, overlap_count = j + 1, overlap_count + 1
        merged[np.uintp(length)] = first
        length += 1
    product_odd = left_odd + right_odd - 2 * shared_odd
    phase = 2 * swap_count + (left_odd >> 1 & 1) + (right_odd >> 1 & 1) - (product_odd >> 1 & 1)
    return length, overlap_count, phase


@compile_inline
def _find_candidates(right: Any, b: int, index: Any, candidates: Any, slots: Any) -> int:
    """List the rows (left word, shift, flags, slot) that may not commute with right word b.

    Bit 0 of the flags: an odd number of Pauli letters anticommute. Bit 1: other letters overlap.
    """
    starts, ends, left_factors, left_words, odd_words, left_masks, right_masks = index
    count, mask, parity = 0, len(slots) - 1, 0
    for j in range(right[1][b], right[1][b + 1]):
        parity ^= right[0][j] & _ODD_BIT
    # The last pass adds the odd words, which anticommute with an odd word on any sites.
    for j in range(right[1][b], right[1][b + 1] + (parity != 0)):
        is_parity_pass = j == right[1][b + 1]
        factor = 0 if is_parity_pass else right[0][j]
        for k in range(len(odd_words)) if is_parity_pass else range(starts[j], ends[j]):
            if is_parity_pass:
                a, shift, letter = odd_words[k], 0, _ODD_BIT
            else:
                other = left_factors[np.uintp(k)]
                a, letter = left_words[np.uintp(k)], other & _LETTER_MASK
                shift = (factor >> LETTER_BITS) - (other >> LETTER_BITS)
                if letter == factor & _LETTER_MASK and not letter & _ODD_BIT:
                    continue
            if not left_masks[np.uintp(a)] & right_masks[b]:
                continue
            position = ((shift * 1_000_003 + a) * HASH_MULTIPLIER >> 32) & mask
            while slots[np.uintp(position)]:
                other_row = np.uintp(slots[np.uintp(position)] - 1)
                if candidates[other_row, 0] == a and candidates[other_row, 1] == shift:
                    break
                position = (position + 1) & mask
            if not slots[np.uintp(position)]:
                candidates[count, 0], candidates[count, 1] = a, shift
                candidates[count, 2], candidates[count, 3] = 0, position
                slots[np.uintp(position)] = count = count + 1
            row = np.uintp(slots[np.uintp(position)] - 1)
            flags = candidates[row, 2]
            candidates[row, 2] = flags ^ 1 if letter <= _MAX_PAULI else flags | 2
    for k in range(count):
        slots[candidates[k, 3]] = 0
    return count


@compile_without_allocation
def multiply_words(
    start: int,
    count: int,
    left: Any,
    right: Any,
    is_bracket: bool,
    cell: tuple[int, int],
    letters: Any,
    index: Any,
    scratch: Any,
    table: Any,
    indices: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, int, bool]:
    """Append the contributions of left·right, or of (i/2)[left, right], to those before `count`.

    Args:
        start: The first right word.
        count: The number of contributions so far.
        left: The pair (factors, offsets) of the left words.
        right: The same for the right words.
        is_bracket: Whether to compute the bracket.
        cell: The unit cell, padded with zeros. It is (0, 0) in a finite space.
        letters: The offset of each left and each right letter in the table offsets; those offsets;
            the rows (letter, integer weight, power of i); and a weight for each overlap count,
            which puts all products over one denominator.
        index: For each right factor, the range of the left factors that it can overlap; those
            factors; their words; the odd left words; and a mask for each left and each right word.
            Words whose masks share no bit have coefficients with a zero product.
        scratch: Arrays for the merged word, the overlaps, the candidates and their hash slots.
        table: The table of product words.
        indices: The output rows (product word, left word, right word).
        weights: The output weights.

    Returns:
        The next right word, the number of contributions, and whether an output array is full.
    """
    merged, overlaps, candidates, slots = scratch
    products, paddings = letters[3:]
    entries, offsets, _, word_count = table
    max_count = count + _MAX_CONTRIBUTIONS_PER_CALL
    for b in range(start, len(right[1]) - 1):
        checkpoint = count
        if count > max_count:
            return b, count, False
        pair_count = len(left[1]) - 1
        if is_bracket:
            pair_count = _find_candidates(right, b, index, candidates, slots)
        for pair in range(pair_count):
            a, shift = (candidates[pair, 0], candidates[pair, 1]) if is_bracket else (pair, 0)
            if is_bracket and not candidates[pair, 2]:
                continue
            length, overlap_count, exchange_phase = _merge_words(
                left, a, shift, right, b, letters, merged, overlaps
            )
            has_choice = True
            for k in range(overlap_count):
                has_choice &= overlaps[k, 1] < overlaps[k, 3]
            while has_choice:
                phase, weight = exchange_phase, paddings[overlap_count]
                for k in range(overlap_count):
                    position, row = np.uintp(overlaps[k, 0]), np.uintp(overlaps[k, 2])
                    merged[position] = merged[position] & ~_LETTER_MASK | products[row, 0]
                    weight, phase = weight * products[row, 1], phase + products[row, 2]
                if phase & 1 or not is_bracket:
                    if count == len(weights) or not has_capacity(table, length):
                        return b, checkpoint, True
                    end = tail = offsets[word_count[0]]
                    offset = state = 0
                    for k in range(length):
                        if merged[k] & _LETTER_MASK:
                            if end == tail:
                                offset = _get_canonical_shift(merged[k] >> LETTER_BITS, cell)
                            entries[np.uintp(end)] = factor = merged[k] + (offset << LETTER_BITS)
                            end, state = end + 1, state + hash_entry(factor)
                    phase += is_bracket
                    indices[count, 0] = intern_tail(table, end - tail, state)
                    indices[count, 1], indices[count, 2] = a, b
                    weights[count] = 2 * (-weight if phase & 2 else weight) + (phase & 1)
                    count += 1
                has_choice = False
                for k in range(overlap_count):
                    overlaps[k, 2] += 1
                    has_choice = overlaps[k, 2] < overlaps[k, 3]
                    if has_choice:
                        break
                    overlaps[k, 2] = overlaps[k, 1]
    return len(right[1]) - 1, count, False


@compile_without_allocation
def link_contributions(
    indices: np.ndarray, weights: np.ndarray, heads: np.ndarray, norms: np.ndarray
) -> None:
    """Chain the contributions to each word from `heads`, through column 0 of `indices`.

    `heads` starts as -1, which ends a chain. `norms` receives each word's sum of |weight|.
    """
    for k in range(len(weights) - 1, -1, -1):
        word = indices[k, 0]
        indices[k, 0], heads[word] = heads[word], k
        norms[word] += abs(weights[k] >> 1)


@compile_without_allocation
def copy_words_with_rows(
    words: Any, row_offsets: np.ndarray, entries: np.ndarray, offsets: np.ndarray
) -> int:
    """Copy the `words` that have rows to (`entries`, `offsets`), and return their count.

    `row_offsets` is compacted in place.
    """
    count = end = offsets[0] = 0
    for word in range(len(row_offsets) - 1):
        if row_offsets[word + 1] > row_offsets[count]:
            for k in range(np.uintp(words[1][word]), np.uintp(words[1][word + 1])):
                entries[np.uintp(end)] = words[0][k]
                end += 1
            count += 1
            offsets[count], row_offsets[count] = end, row_offsets[word + 1]
    return count
