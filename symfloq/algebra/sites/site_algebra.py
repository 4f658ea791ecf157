"""The protocol for a kind of site, and the encoding of its letters.

A letter is a Hermitian basis operator of one site, encoded as a non-negative integer of any size.
0 is the identity of every kind. Bit 24 is the fermion parity, bits 25 to 31 hold the kind, and
the other bits belong to the kind.

A monomial is an element of the basis that users see, such as b†²b, and need not be Hermitian. It is
encoded like a letter. By default the monomials are the letters.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import sympy

IDENTITY = 0
ODD_BIT = 1 << 24
"""Letters with this bit anticommute with each other on different sites."""

LetterProducts = list[tuple[int, Any, int]]
"""Triples (letter, rational weight, power of i)."""

_KIND_SHIFT, _PAYLOAD_SHIFT = 25, 32
_CLASS_BY_KIND: dict[int, type[SiteAlgebra]] = {}


class SiteAlgebra(ABC):
    """The operators of one site. A subclass is a frozen dataclass with a unique `kind` below 128.

    Declare it as `class BosonMode(SiteAlgebra, kind=1)`, and import it in `sites/__init__.py`. Its
    `str` names it in error messages.
    """

    kind: ClassVar[int]

    def __init_subclass__(cls, kind: int | None = None) -> None:
        if kind is not None:
            cls.kind, _CLASS_BY_KIND[kind] = kind, cls

    @classmethod
    def encode_letter(cls, payload: int, is_odd: bool = False) -> int:
        """Return the letter of this kind for a non-negative `payload`."""
        return payload << _PAYLOAD_SHIFT | cls.kind << _KIND_SHIFT | ODD_BIT * is_odd

    @staticmethod
    def get_payload(letter: int) -> int:
        """Return the `payload` that was given to `encode_letter`."""
        return letter >> _PAYLOAD_SHIFT

    @classmethod
    @abstractmethod
    def from_letter(cls, letter: int) -> SiteAlgebra:
        """Return the smallest algebra that contains `letter`."""

    @property
    @abstractmethod
    def dimension(self) -> int | None:
        """The number of states, or None if it is infinite and a register has to truncate it."""

    @abstractmethod
    def multiply(self, left: int, right: int) -> LetterProducts:
        """Return the exact product of two letters of this kind. Neither is the identity."""

    @abstractmethod
    def get_matrix(self, letter: int, dimension: int) -> np.ndarray:
        """Return the letter's read-only matrix on `dimension` states. It is real or imaginary."""

    @abstractmethod
    def get_basis(self, dimension: int) -> list[int]:
        """Return dimension² letters with linearly independent matrices, the identity first."""

    @abstractmethod
    def format_text(self, monomial: int, coordinates: tuple[int, ...]) -> str:
        """Return text that `parse` reads as the monomial, or as the identity, on this site."""

    @abstractmethod
    def format_latex(self, monomial: int, subscript: str) -> str:
        """Return the monomial's LaTeX, with `subscript` as its site."""

    @abstractmethod
    def to_sympy(self, monomial: int, coordinates: tuple[int, ...]) -> sympy.Expr:
        """Return an expression that `from_sympy` reads as the monomial, or as the identity."""

    def list_generators(self) -> list[int]:
        """Return letters whose products span the algebra."""
        return self.get_basis(self.dimension or 2)[1:]

    def get_eigenvalues(self, letter: int) -> set[Any] | None:
        """Return the letter's eigenvalues, or None unless they are finitely many rationals."""
        return None

    def to_monomials(self, letter: int) -> LetterProducts:
        """Return a letter as a sum of monomials."""
        return [(letter, 1, 0)]

    def to_letters(self, monomial: int) -> LetterProducts:
        """Return a monomial as a sum of letters."""
        return [(monomial, 1, 0)]

    def split_monomial(self, monomial: int) -> tuple[int, int]:
        """Return the monomials of the creators and of the annihilators, which print separately."""
        return monomial, IDENTITY

    def join(self, other: SiteAlgebra) -> SiteAlgebra | None:
        """Return the algebra of a site that has the letters of both, or None if they conflict."""
        return self if self == other else None

    def get_parities(self) -> np.ndarray | None:
        """Return the fermion parity ±1 of each state, or None if no letter is odd."""
        return None

    def arises_from_elimination(self, letter: int) -> bool:
        """Return whether the letter arises, with the identity, from eliminating another product.

        Sx² does, from Sy² = S(S+1) - Sx² - Sz². This makes the edges of open lattices ambiguous.
        """
        return False


class DisplayLetter(int):
    """A monomial that is only printed, such as σ+, n or S·S. It belongs to no `SiteAlgebra`."""

    text: str
    latex: str
    """Templates in which @0 stands for the site, and @1 and @2 for `other_sites`."""
    other_sites: tuple[int, ...]
    vector: str = ""
    """For the component `axis` of a spin, the text of that spin."""
    axis: int
    projected_algebra: SiteAlgebra | None = None
    """For a projector |k⟩⟨k|, the algebra of its site."""


@lru_cache(maxsize=2**14)
def get_site_algebra(letter: int) -> SiteAlgebra:
    """Return the smallest algebra that contains `letter`."""
    return _CLASS_BY_KIND[letter % (1 << _PAYLOAD_SHIFT) >> _KIND_SHIFT].from_letter(letter)


def create_sympy_operator(name: str, *arguments: Any) -> sympy.Expr:
    """Return a non-commutative undefined function, for an operator that SymPy has no class for."""
    return sympy.Function(name, commutative=False)(*arguments)
