"""Sums of products of one-site matrices: words after the Jordan-Wigner transformation."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Self

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites import IDENTITY, ODD_BIT, SiteAlgebra
from symfloq.algebra.spaces.words import has_imaginary_phase
from symfloq.symmetry.detection import Factors, Terms


def expand_word(word: Factors, register: Register) -> tuple[float, dict[int, np.ndarray]]:
    """Return a word as a sign times a product of Hermitian matrices, by ascending position."""
    letters, matrices = dict(word), {}
    phase, odd_count = 1j ** has_imaginary_phase(word), sum(bool(a & ODD_BIT) for _, a in word)
    for position in range(0 if odd_count % 2 else word[0][0], word[-1][0] + 1) if word else ():
        letter, algebra = letters.get(position, IDENTITY), register.algebras[position]
        odd_count -= bool(letter & ODD_BIT)
        has_parity = odd_count % 2 == 1 and algebra.get_parities() is not None
        if letter or has_parity:
            matrices[position] = _get_matrix(algebra, register.dims[position], letter, has_parity)
            phase *= -1j if has_parity and letter & ODD_BIT else 1
    return phase.real, matrices


@cache
def _get_matrix(algebra: SiteAlgebra, dim: int, letter: int, has_parity: bool) -> np.ndarray:
    """Return the letter times the site's parity, and times i if those anticommute."""
    matrix = algebra.get_matrix(letter, dim)
    if has_parity:
        matrix = matrix * algebra.get_parities() * (1j if letter & ODD_BIT else 1)
    return matrix if matrix.imag.any() else matrix.real


@dataclass(frozen=True, eq=False)
class SiteTerms:
    """Σ weight·product. A product holds pairs (position, index in `matrices`), all Hermitian."""

    weights: Mapping[Factors, float]
    matrices: list[np.ndarray]

    @classmethod
    def from_words(cls, terms: Terms, register: Register) -> Self:
        """Expand the real `terms`, without the words that vanish in a truncated space."""
        weights: dict[Factors, float] = {}
        indexed: dict[int, tuple[int, np.ndarray]] = {}
        for word, c in terms.items():
            sign, factors = expand_word(word, register)
            if all(matrix.any() for matrix in factors.values()):
                product = tuple(
                    (position, indexed.setdefault(id(matrix), (len(indexed), matrix))[0])
                    for position, matrix in factors.items()
                )
                weights[product] = sign * c.real
        return cls(weights, [matrix for _, matrix in indexed.values()])

    @property
    def norm_bound(self) -> float:
        """The sum of the norms of the terms."""
        return sum(self.compute_norms().values())

    @property
    def site_norm_bound(self) -> float:
        """The largest sum of the norms of the terms that act on one site."""
        totals: dict[int, float] = defaultdict(float)
        for word, norm in self.compute_norms().items():
            for position, _ in word:
                totals[position] += norm
        return max(totals.values(), default=0.0)

    def compute_norms(self) -> dict[Factors, float]:
        """Return the norm of each term."""
        norms = [float(np.linalg.norm(matrix, 2)) for matrix in self.matrices]
        return {word: abs(c) * prod(norms[k] for _, k in word) for word, c in self.weights.items()}

    @property
    def is_diagonal(self) -> bool:
        """Whether every matrix is diagonal."""
        return not any(np.triu(matrix, 1).any() for matrix in self.matrices)
