"""The algebra of a bosonic mode, whose monomials are the normal-ordered b†^m b^n."""

from dataclasses import dataclass
from math import comb, perm, sqrt

import numpy as np
import sympy

from symfloq.algebra.sites.site_algebra import IDENTITY, SiteAlgebra, create_sympy_operator
from symfloq.algebra.sites.two_index import INDEX_BITS, TwoIndexAlgebra
from symfloq.errors import TooLargeError

MAX_POWER = 1000


@dataclass(frozen=True)
class BosonMode(TwoIndexAlgebra, kind=1):
    """A harmonic oscillator. Products are exact: `levels` truncates only its matrices."""

    levels: int | None = None

    def __str__(self) -> str:
        return "a boson" + (f" with {self.levels} levels" if self.levels else "")

    @classmethod
    def from_letter(cls, letter: int) -> BosonMode:
        return cls()

    @property
    def dimension(self) -> int | None:
        return self.levels

    def join(self, other: SiteAlgebra) -> SiteAlgebra | None:
        if not isinstance(other, BosonMode):
            return None
        return (
            other if self.levels is None else self if other.levels in (None, self.levels) else None
        )

    def encode(self, m: int, n: int) -> int:
        if max(m, n) > MAX_POWER:
            raise TooLargeError(f"a boson's power {max(m, n)} is past the limit of {MAX_POWER}.")
        return self.encode_letter(m << INDEX_BITS | n) if m or n else IDENTITY

    def multiply_monomials(self, left: int, right: int) -> list[tuple[int, int]]:
        # Wick's theorem: k of the left annihilators contract with k of the right creators.
        (m, n), (p, q) = self.get_indices(left), self.get_indices(right)
        contractions = range(min(n, p) + 1)
        return [(self.encode(m + p - k, n + q - k), comb(n, k) * perm(p, k)) for k in contractions]

    def get_monomial_matrix(self, monomial: int, dimension: int) -> np.ndarray:
        m, n = self.get_indices(monomial)
        matrix = np.zeros((dimension, dimension))
        for level in range(dimension - max(m, n)):  # the level between annihilation and creation
            matrix[level + m, level + n] = sqrt(perm(level + m, m) * perm(level + n, n))
        return matrix

    def split_monomial(self, monomial: int) -> tuple[int, int]:
        m, n = self.get_indices(monomial)
        return self.encode(m, 0), self.encode(0, n)

    def format_text(self, monomial: int, coordinates: tuple[int, ...]) -> str:
        m, n = self.get_indices(monomial)
        name = f"{'bdag' if m else 'b'}({', '.join(map(str, coordinates))})"
        return name if m + n == 1 else f"{name}**{m + n}"

    def format_latex(self, monomial: int, subscript: str) -> str:
        m, n = self.get_indices(monomial)
        exponent = "\\dagger " * bool(m) + str(m + n) * (m + n > 1)
        return f"b_{{{subscript}}}" + (f"^{{{exponent.strip()}}}" if exponent else "")

    def to_sympy(self, monomial: int, coordinates: tuple[int, ...]) -> sympy.Expr:
        from sympy.physics.quantum.boson import BosonOp  # Slow to import, and seldom needed.

        if monomial == IDENTITY:
            return create_sympy_operator("BosonId", *coordinates)
        m, n = self.get_indices(monomial)
        return BosonOp("b_" + "_".join(map(str, coordinates)), not m) ** (m + n)
