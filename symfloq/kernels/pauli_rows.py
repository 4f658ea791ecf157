"""The dense matrix of Pauli words, row by row, so that each row is written in the cache."""

import numpy as np

from symfloq.kernels.simd import compile_kernel, load, store

_WIDTH = (0, 0)
"""The two parts of a complex number are added as one vector."""


@compile_kernel
def add_words(
    matrix: np.ndarray, flips: np.ndarray, signs: np.ndarray, weights: np.ndarray
) -> None:
    """Add weight·(-1)^|s & sign mask| to matrix[s, s ^ flip mask], for every word and row s."""
    size, entries = len(matrix), matrix.view(np.float64)
    signed_weights = np.stack((weights, -weights), axis=1).view(np.float64)
    parities = np.zeros(size, np.uint8)
    for state in range(1, size):
        parities[state] = 1 - parities[state & (state - 1)]
    for state in range(size):
        diagonal_index = state * (size + 1)
        for k in range(len(weights)):
            weight = load(signed_weights, 2 * k + parities[np.uint64(state & signs[k])], _WIDTH)
            index = diagonal_index ^ flips[k]
            store(entries, index, load(entries, index, _WIDTH) + weight)
