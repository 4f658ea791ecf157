"""The largest terms of matrices, for a figure or a table."""

import numpy as np

from symfloq.algebra import Operator, Register
from symfloq.algebra.word_basis import WordBasis


class WordGroup(tuple[Operator, ...]):
    """Words that have the same letters and the same coefficient."""

    __slots__ = ()

    def __str__(self) -> str:
        return (
            " + ".join(map(str, self)) if len(self) <= 3 else f"{self[0]} + {len(self) - 1} alike"
        )


def find_leading_terms(
    register: Register, matrices: np.ndarray, count: int, cutoff: float = 1e-10
) -> list[tuple[WordGroup, np.ndarray]]:
    """Return the largest terms of Hermitian matrices, as (words, coefficient in each matrix).

    Words with the same letters and coefficients are one term. Terms below `cutoff` times the
    largest are omitted, and so is the identity, which only changes a global phase.
    """
    basis = WordBasis(register)
    weights = basis.compute_coefficients(matrices).real.T
    magnitudes = np.abs(weights).max(axis=1)
    remaining = np.flatnonzero(magnitudes > cutoff * magnitudes.max())
    remaining = remaining[remaining > 0]  # Element 0 is the identity.
    terms: list[tuple[WordGroup, np.ndarray]] = []
    while len(remaining) and len(terms) < count:
        first = remaining[magnitudes[remaining].argmax()]
        differences = np.abs(weights[remaining] - weights[first]).max(axis=1)
        is_equal = differences <= 1e-6 * magnitudes[first]
        letters = _get_letters(basis, first)
        is_equal[is_equal] = [_get_letters(basis, k) == letters for k in remaining[is_equal]]
        words = sorted(map(basis.get_operator, remaining[is_equal]), key=str)
        terms.append((WordGroup(words), weights[first]))
        remaining = remaining[~is_equal]
    return terms


def _get_letters(basis: WordBasis, index: int) -> list[int]:
    return sorted(letter for _, letter in basis.get_word(index))
