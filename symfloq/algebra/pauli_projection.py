"""Projection of a matrix of qubits on arrays of terms, in compiled kernels."""

import math

import numpy as np
from flint import fmpq

from symfloq.algebra.arrays.selection import POLICY, is_numba_loaded
from symfloq.algebra.arrays.storage import LETTER_BITS, Sequences, TermArray
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.rounding import MAX_FRACTION_ERRORS

PART_KEYS = (*scalars.ONE, *scalars.IMAGINARY_UNIT)
"""The keys of the real and of the imaginary part of a scalar."""

_MAX_NUMERATOR = 2**62
_MAX_SQUARE = 1e280
"""Outside this range and its inverse, the squares of entries could overflow or underflow."""
_DECIMAL_COUNT = 18
"""A coefficient is less than 10^17 times its first, finest decimal place."""
_CONSTANT_MONOMIAL = Sequences(np.empty(0, np.int64), np.zeros(2, np.int64))


def prefers_kernels() -> bool:
    """Return whether numba is loaded, or the algebra would have saved the cost of that."""
    return POLICY.load_cost <= 0 or is_numba_loaded()


def project_on_paulis(
    matrix: np.ndarray, precision: float, tolerance: float, max_word_count: int
) -> TermArray | None:
    """Return the terms that `project` finds, or None if the general method has to find them.

    That is the case for no words, more than `max_word_count`, or numerators above 62 bits.
    """
    from symfloq.kernels import pauli_coefficients as kernels

    size, sums = len(matrix), np.empty(matrix.shape, complex)
    max_square = kernels.transform_matrix(np.ascontiguousarray(matrix), sums)
    if not 1 / _MAX_SQUARE < max_square < _MAX_SQUARE:
        return None
    error = float(max(precision * math.sqrt(max_square), tolerance))
    counts = kernels.count_words(sums, size * error)
    if not 0 < counts.sum() <= max_word_count:
        return None
    entries, offsets, row_offsets, parts, values = kernels.list_terms(
        sums, counts, size * error, size.bit_length() - 1, LETTER_BITS
    )
    exponent = math.floor(math.log10(error))
    powers = np.array([10.0**k for k in range(exponent, exponent + _DECIMAL_COUNT)])
    denominators = kernels.round_in_place(values, error, powers, MAX_FRACTION_ERRORS)
    numerators = values.view(np.int64)
    if (scale := _apply_common_scale(numerators, denominators, fmpq(10) ** exponent)) is None:
        return None
    return TermArray(
        words=Sequences(entries, offsets),
        row_offsets=row_offsets,
        basis_indices=parts,
        monomial_indices=np.zeros(len(parts), np.int32),
        numbers=numerators[:, None],
        basis=PART_KEYS,
        monomials=_CONSTANT_MONOMIAL,
        scale=scale,
        bit_count=int(max(numerators.max(), -numerators.min())).bit_length(),
    )


def _apply_common_scale(
    numerators: np.ndarray, denominators: np.ndarray, unit: fmpq
) -> fmpq | None:
    """Rescale `numerators` to one factor and return it. The denominator 0 stands for 1/`unit`."""
    if not denominators.any():
        return unit
    distinct = np.bincount(denominators).nonzero()[0].tolist()
    units = [fmpq(1, denominator) if denominator else unit for denominator in distinct]
    common = math.lcm(*(int(entry.denominator) for entry in units))
    multipliers = [int(entry * common) for entry in units]
    if max(multipliers) > _MAX_NUMERATOR:
        return None
    table = np.zeros(distinct[-1] + 1, np.int64)
    table[distinct] = multipliers
    factors = table.take(denominators)
    if np.abs(np.multiply(numerators, factors, dtype=float)).max() > _MAX_NUMERATOR:
        return None
    numerators *= factors
    return fmpq(1, common)
