"""The algebra of a site with finitely many levels, whose monomials are the transitions |m⟩⟨n|."""

from dataclasses import dataclass

import numpy as np
import sympy

from symfloq.algebra.sites.site_algebra import IDENTITY, create_sympy_operator
from symfloq.algebra.sites.two_index import INDEX_BITS, TwoIndexAlgebra

MAX_LEVELS = 1000


@dataclass(frozen=True)
class Qudit(TwoIndexAlgebra, kind=3):
    """A site with `levels` states. The identity replaces |0⟩⟨0| in the basis."""

    levels: int

    def __str__(self) -> str:
        return f"a qudit with {self.levels} levels"

    @classmethod
    def from_letter(cls, letter: int) -> Qudit:
        return cls(cls.get_payload(letter) >> 2 * INDEX_BITS)

    @property
    def dimension(self) -> int:
        return self.levels

    def encode(self, m: int, n: int) -> int:
        payload = (self.levels << INDEX_BITS | m) << INDEX_BITS | n
        return self.encode_letter(payload) if m or n else IDENTITY

    def expand_transition(self, ket: int, bra: int) -> list[tuple[int, int]]:
        """Return |ket⟩⟨bra| as pairs (monomial, weight)."""
        if ket or bra:
            return [(self.encode(ket, bra), 1)]
        return [(self.encode(level, level), -1 if level else 1) for level in range(self.levels)]

    def multiply_monomials(self, left: int, right: int) -> list[tuple[int, int]]:
        (m, n), (p, q) = self.get_indices(left), self.get_indices(right)
        return self.expand_transition(m, q) if n == p else []

    def get_monomial_matrix(self, monomial: int, dimension: int) -> np.ndarray:
        matrix = np.zeros((dimension, dimension))
        matrix[self.get_indices(monomial)] = 1
        return matrix

    def list_generators(self) -> list[int]:
        return [self.encode(*pair) for k in range(1, self.levels) for pair in ((k, 0), (0, k))]

    def get_eigenvalues(self, letter: int) -> set[int]:
        m, n = self.get_indices(letter)
        return {0, 1} if m == n else {-1, 0, 1} if self.levels > 2 else {-1, 1}

    def format_text(self, monomial: int, coordinates: tuple[int, ...]) -> str:
        (ket, bra), site = self.get_indices(monomial), ", ".join(map(str, coordinates))
        text = f"Transition({site}, ket={ket}, bra={bra}, levels={self.levels})"
        return text + "**0" * (monomial == IDENTITY)

    def format_latex(self, monomial: int, subscript: str) -> str:
        ket, bra = self.get_indices(monomial)
        return f"|{ket}\\rangle\\langle {bra}|_{{{subscript}}}"

    def to_sympy(self, monomial: int, coordinates: tuple[int, ...]) -> sympy.Expr:
        if monomial == IDENTITY:
            return create_sympy_operator("QuditId", *coordinates, self.levels)
        indices = self.get_indices(monomial)
        return create_sympy_operator("Transition", *coordinates, *indices, self.levels)
