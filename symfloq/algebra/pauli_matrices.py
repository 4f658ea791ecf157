"""The dense matrix of a long sum of Pauli words, by a Walsh-Hadamard transform.

A word with the bit masks x (of X and Y) and z (of Y and Z) has the entries
⟨s|word|s xor x⟩ = (-i)^|x and z| (-1)^|s and z|. The words that share x therefore fill one
generalized diagonal, which is the transform over z of their weights.
"""

from functools import cache

import numpy as np

from symfloq.algebra.arrays.selection import is_numba_loaded
from symfloq.algebra.arrays.storage import LETTER_BITS, LETTER_MASK, Sequences
from symfloq.algebra.register import Register

_STAGE_BITS = 4
"""The bits that one product with a Hadamard matrix transforms."""
_BLOCK_ENTRIES = 2**15
"""The entries that are transformed together, which fit in the processor's cache."""
_MAX_WORDS_PER_ROW = 4
"""Up to this many words for each row, a compiled loop over them is faster than the transform."""
_POWERS_OF_MINUS_I = np.array([1, -1j, -1, 1j])
_MASKS_BY_LETTER = np.array([0, 2**32, 2**32 + 1, 1])
"""x << 32 | z for the identity, X, Y and Z."""


@cache
def _build_hadamard(bit_count: int) -> np.ndarray:
    states = np.arange(2**bit_count)
    return 1.0 - 2 * (np.bitwise_count(states[:, None] & states) & 1)


def _compute_masks(register: Register, words: Sequences) -> list[np.ndarray]:
    """Return the masks x and z of each word."""
    sites, letters = words.entries >> LETTER_BITS, words.entries & LETTER_MASK
    if len(register.shape) == 2:
        sites = (sites >> 32) * register.shape[1] + (sites & (2**32 - 1))
    shifts = len(register.dims) - 1 - sites
    # Both masks are summed at once, in the halves of an integer. A dense matrix has under 31 bits.
    partial_sums = np.zeros(len(sites) + 1, np.int64)
    (_MASKS_BY_LETTER[letters] << shifts).cumsum(out=partial_sums[1:])
    boundaries = partial_sums[words.offsets]
    masks = boundaries[1:] - boundaries[:-1]
    return [masks >> 32, masks & (2**32 - 1)]


def _transform_columns(table: np.ndarray, bit_count: int) -> np.ndarray:
    """Return the Walsh-Hadamard transform over the first axis of a complex `table`."""
    parts = table.view(float)
    for start in range(0, bit_count, _STAGE_BITS):
        hadamard = _build_hadamard(min(_STAGE_BITS, bit_count - start))
        parts = hadamard @ parts.reshape(2**start, len(hadamard), -1)
    return parts.reshape(len(table), -1).view(complex)


def fill_pauli_matrix(
    matrix: np.ndarray, register: Register, words: Sequences, weights: np.ndarray
) -> None:
    """Write Σ weight·word into the zero `matrix`, for distinct words on a register of qubits."""
    flips, signs = _compute_masks(register, words)
    weights = weights * _POWERS_OF_MINUS_I[np.bitwise_count(flips & signs) & 3]
    if is_numba_loaded() and len(weights) <= _MAX_WORDS_PER_ROW * len(matrix):
        from symfloq.kernels.pauli_rows import add_words

        add_words(matrix, flips, signs, weights)
        return
    order = flips.astype(np.min_scalar_type(len(matrix))).argsort(kind="stable")
    flips, signs, weights = flips[order], signs[order], weights[order]
    is_first = np.concatenate(([True], flips[1:] != flips[:-1]))
    columns, distinct = is_first.cumsum() - 1, flips[is_first]
    size, width = len(matrix), max(_BLOCK_ENTRIES // len(matrix), 8)
    diagonal = np.arange(size)[:, None] * (size + 1)
    for first in range(0, len(distinct), width):
        block, rows = (
            distinct[first : first + width],
            slice(*columns.searchsorted([first, first + width])),
        )
        table = np.zeros((size, len(block)), complex)
        table[signs[rows], columns[rows] - first] = weights[rows]
        # The size is a power of two, so the mask changes only the column of a flat index.
        matrix.reshape(-1)[diagonal ^ block] = _transform_columns(table, len(register.dims))
