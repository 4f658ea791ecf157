"""The Pauli coefficients of a dense matrix, by a Walsh-Hadamard transform, and their rounding.

The word with the bit masks (z, x) is i^|x & z| X^x Z^z, and site 0 is the highest bit. The kernels
use the floating-point operations of `WordBasis` and `round_to_ratios`, so the results are equal.
"""

import numpy as np

from symfloq.kernels.simd import compile_kernel

_CONVERGENT_COUNT = 8
"""As in `round_to_ratios`. The loop is unrolled only for a constant."""
_BLOCK_SIZE = 128
"""The number of values that are rounded to decimals together."""


@compile_kernel
def transform_matrix(matrix: np.ndarray, sums: np.ndarray) -> float:
    """Set sums[z, x] = Σ_r (-1)^|z & r| matrix[r, r ^ x], and return the largest squared entry."""
    size = len(matrix)
    squares = np.zeros(size)
    for row in range(size):
        source, target = matrix[row], sums[row]
        for x in range(size):
            target[x] = source[np.uint64(row ^ x)]
        for x in range(size):
            squares[x] = max(squares[x], source[x].real ** 2 + source[x].imag ** 2)
    parts, step = sums.view(np.float64).reshape(-1), size * size
    while step >= 4 * size:  # Two stages in each pass, which halves the memory traffic.
        for start in range(0, len(parts), 2 * step):
            block, width = parts[start : start + 2 * step], step // 2
            a, b, c, d = block[:width], block[width:], block[step:], block[step + width :]
            for k in range(width):
                p, q, r, s = a[k] + c[k], b[k] + d[k], a[k] - c[k], b[k] - d[k]
                a[k], b[k], c[k], d[k] = p + q, p - q, r + s, r - s
        step //= 4
    if step == 2 * size:
        for start in range(0, len(parts), 2 * step):
            a, b = parts[start:], parts[start + step :]
            for k in range(step):
                a[k], b[k] = a[k] + b[k], a[k] - b[k]
    return squares.max()


@compile_kernel
def count_words(sums: np.ndarray, threshold: float) -> np.ndarray:
    """Return, for each z, the number of `sums` with a part above `threshold`."""
    counts = np.empty(len(sums), np.int64)
    for z in range(len(sums)):
        row, count = sums[z], 0
        for x in range(len(row)):
            count += (abs(row[x].real) > threshold) | (abs(row[x].imag) > threshold)
        counts[z] = count
    return counts


@compile_kernel
def list_terms(
    sums: np.ndarray, counts: np.ndarray, threshold: float, site_count: int, letter_bits: int
) -> tuple[np.ndarray, ...]:
    """Return the entries and offsets of the words, and the offsets, parts and values of the rows.

    A row is the real (part 0) or imaginary (part 1) coefficient of a sum above `threshold`.
    """
    word_count, size = counts.sum(), len(sums)
    entries = np.empty(word_count * site_count + 1, np.int64)
    offsets, row_offsets = np.zeros(word_count + 1, np.int64), np.zeros(word_count + 1, np.int64)
    parts, values = np.empty(2 * word_count + 1, np.int32), np.empty(2 * word_count + 1)
    # `spread_bits` has the bit of site k at position 2k, so one integer holds a word's letters.
    spread_bits, bit_counts = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for mask in range(1, size):
        spread_bits[mask] = spread_bits[mask >> 1] >> 2 | (mask & 1) << 2 * (site_count - 1)
        bit_counts[mask] = bit_counts[mask >> 1] + (mask & 1)
    one, site_codes = np.uint64(1), np.arange(site_count) << letter_bits
    word = entry = row = np.uint64(0)  # Unsigned indices need no check for negative values.
    for z in np.flatnonzero(counts):
        for x in range(size):
            real, imaginary = sums[z, x].real, sums[z, x].imag
            if abs(real) <= threshold and abs(imaginary) <= threshold:
                continue
            letters = spread_bits[x] ^ 3 * spread_bits[z]
            for site_code in site_codes:
                letter, letters = letters & 3, letters >> 2
                entries[entry] = site_code | letter
                entry += np.uint64(letter != 0)
            phase = bit_counts[np.uint64(x & z)]
            factor = (1 - (phase & 2)) / size
            values[row], parts[row] = factor * (-imaginary if phase & 1 else real), 0
            row += np.uint64(abs(imaginary if phase & 1 else real) > threshold)
            values[row], parts[row] = factor * (real if phase & 1 else imaginary), 1
            row += np.uint64(abs(real if phase & 1 else imaginary) > threshold)
            word += one
            offsets[word], row_offsets[word] = entry, row
    return entries[:entry], offsets, row_offsets, parts[:row], values[:row]


@compile_kernel
def round_in_place(
    values: np.ndarray, error: float, powers: np.ndarray, max_errors: np.ndarray
) -> np.ndarray:
    """Overwrite `values` with integers, and return each one's denominator, or 0 for a decimal.

    Args:
        values: Floats above `error` in size, whose memory becomes that of int64 numerators.
        error: The error to allow in each.
        powers: Consecutive powers of 10. A decimal is a multiple of the first.
        max_errors: For each denominator, the error below which it is accepted.
    """
    numerators, denominators = values.view(np.int64), np.empty(len(values), np.uint16)
    for k in range(len(values)):  # Without branches, so that the loop is vectorized.
        remainder = values[k] - np.rint(values[k])
        previous = 0.0
        current = best = 1.0
        for _ in range(_CONVERGENT_COUNT):
            inverse = 1 / remainder
            quotient = np.rint(inverse)
            remainder = inverse - quotient
            following = quotient * current + previous
            previous = current
            current = following
            best = current if abs(current) < len(max_errors) else best
        denominators[k] = np.int32(abs(best))
    multiples, factors = np.empty(_BLOCK_SIZE), np.empty(_BLOCK_SIZE, np.int64)
    for start in range(0, len(values), _BLOCK_SIZE):
        block = values[start : start + _BLOCK_SIZE]
        _round_to_decimals(block, error, powers, multiples, factors)
        for k in range(len(block)):
            row = np.uint64(start + k)
            value, denominator = block[k], denominators[row]
            multiple = np.rint(value * denominator)
            is_near = abs(multiple - value * denominator) <= error * denominator
            if is_near and error < max_errors[denominator]:
                numerators[row] = np.int64(multiple)
            else:
                numerators[row], denominators[row] = np.int64(multiples[k]) * factors[k], 0
    return denominators


@compile_kernel
def _round_to_decimals(
    values: np.ndarray, error: float, powers: np.ndarray, multiples: np.ndarray, factors: np.ndarray
) -> None:
    """Write the shortest decimal within `error` of value k as multiples[k]·factors[k]·powers[0]."""
    for k in range(len(values)):
        multiples[k], factors[k] = np.rint(values[k] / powers[0]), 1
    factor = 1
    for power in powers[1:]:
        accepted_count = 0
        for k in range(len(values)):  # Without branches, so that the loop is vectorized.
            coarser = np.rint(values[k] / power)
            is_accepted = (factors[k] == factor) & (abs(coarser * power - values[k]) <= error)
            multiples[k] = coarser if is_accepted else multiples[k]
            factors[k] = 10 * factor if is_accepted else factors[k]
            accepted_count += is_accepted
        if not accepted_count:
            break
        factor *= 10
