"""The shared arithmetic of sites whose monomials M(m, n) have the adjoint M(n, m).

Such are b†^m b^n of a boson and |m⟩⟨n| of a qudit. The Hermitian letter (m, n) is M(m, m) for
m = n, M(m, n) + M(n, m) for m > n, and i(M(n, m) - M(m, n)) for m < n.
"""

from abc import abstractmethod
from collections import defaultdict
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from flint import fmpq

from symfloq.algebra.sites.site_algebra import IDENTITY, LetterProducts, SiteAlgebra

INDEX_BITS = 16
_HALF = fmpq(1, 2)


class TwoIndexAlgebra(SiteAlgebra):
    """A site algebra that is defined by the products and matrices of its monomials."""

    @abstractmethod
    def encode(self, m: int, n: int) -> int:
        """Return the code of the letter or monomial (m, n). That of (0, 0) is the identity."""

    @abstractmethod
    def multiply_monomials(self, left: int, right: int) -> list[tuple[int, int]]:
        """Return the product of two monomials as pairs (monomial, integer weight)."""

    @abstractmethod
    def get_monomial_matrix(self, monomial: int, dimension: int) -> np.ndarray:
        """Return the real matrix of a monomial on `dimension` states."""

    def get_indices(self, code: int) -> tuple[int, int]:
        """Return the (m, n) of a letter or a monomial."""
        return divmod(self.get_payload(code) % (1 << 2 * INDEX_BITS), 1 << INDEX_BITS)

    def to_monomials(self, letter: int) -> LetterProducts:
        m, n = self.get_indices(letter)
        if m == n:
            return [(letter, 1, 0)]
        adjoint = self.encode(n, m)
        return [(letter, 1, 0), (adjoint, 1, 0)] if m > n else [(letter, 1, 3), (adjoint, 1, 1)]

    def to_letters(self, monomial: int) -> LetterProducts:
        m, n = self.get_indices(monomial)
        if m == n:
            return [(monomial, 1, 0)]
        symmetric, antisymmetric = (
            self.encode(max(m, n), min(m, n)),
            self.encode(min(m, n), max(m, n)),
        )
        return [(symmetric, _HALF, 0), (antisymmetric, _HALF, 3 if m > n else 1)]

    @lru_cache(maxsize=2**16)  # noqa: B019 (there are few site algebras)
    def multiply(self, left: int, right: int) -> LetterProducts:
        total: dict[tuple[int, int], Any] = defaultdict(int)
        for left_monomial, _, left_phase in self.to_monomials(left):
            for right_monomial, _, right_phase in self.to_monomials(right):
                for monomial, count in self.multiply_monomials(left_monomial, right_monomial):
                    for letter, weight, phase in self.to_letters(monomial):
                        phase += left_phase + right_phase
                        total[letter, phase & 1] += count * (-weight if phase & 2 else weight)
        return [(letter, weight, phase) for (letter, phase), weight in total.items() if weight]

    def get_matrix(self, letter: int, dimension: int) -> np.ndarray:
        if letter == IDENTITY:
            return np.eye(dimension)
        parts = self.to_monomials(letter)
        return reduce(np.add, [1j**k * self.get_monomial_matrix(m, dimension) for m, _, k in parts])

    def get_basis(self, dimension: int) -> list[int]:
        return [self.encode(m, n) for m in range(dimension) for n in range(dimension)]
