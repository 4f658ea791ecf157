"""Superoperators ρ → Σ c AρB, held as operators on two copies of each site.

Site s has the ket copy 2s, on which A acts, and the bra copy 2s + 1, on which the transpose of B
acts. Composition is then the product of operators, so one arithmetic serves both. For an odd B the
image has a further factor i, which compensates for the anticommutation of the two copies.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from symfloq.algebra import supports, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.lattices import Chain, Lattice, Square
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.sites.couplings import reject_open_size
from symfloq.algebra.spaces import ALL_TO_ALL, Space, TranslationInvariantSpace
from symfloq.algebra.spaces.words import Terms, Word, has_imaginary_phase, is_odd, multiply_words

WordPair = tuple[Word, Word]
"""The words (A, B) of the superoperator ρ → AρB."""


class Superoperator(Operator):
    """An operator on the doubled sites. As a generator of dissipation it is not Hermitian."""

    def require_hermitian(self, name: str = "") -> None:
        """Accept any superoperator."""


def to_superoperator(operator: Operator, is_right: bool = False) -> Operator:
    """Return the superoperator ρ → operator·ρ, or ρ → ρ·operator if `is_right`."""
    if operator.space is ALL_TO_ALL:
        reject_open_size()

    def convert_terms(words: Terms) -> Terms:
        if not is_right:
            return {_copy_word(word, 0): scalar for word, scalar in words.items()}
        return {
            _copy_word(word, 1): scalars.multiply_by_phase(scalar, _get_bra_phase(word))
            for word, scalar in words.items()
        }

    metadata = operator.metadata
    algebras = {copy: a for site, a in metadata.site_algebras.items() for copy in _double([site])}
    metadata = replace(
        metadata, site_algebras=algebras, sites=_double(metadata.sites), geometries=frozenset()
    )
    products = {_double(sites): convert_terms(part) for sites, part in operator.supports.items()}
    return Operator(
        _scale_space(operator.space, 2), convert_terms(operator.words), metadata, products
    )


def record_whole_support(superoperator: Operator) -> Operator:
    """Return a finite superoperator that an open lattice translates as a whole."""
    words = superoperator.words
    sites = _double(site // 2 for site in supports.get_sites(words, superoperator.supports))
    return Operator(
        superoperator.space, words, superoperator.metadata, {sites: words} if sites else {}
    )


def split_superoperator(superoperator: Operator) -> dict[WordPair, Scalar]:
    """Return the coefficient of each AρB, in words of the original sites."""
    coefficients = {}
    for word, scalar in superoperator.words.items():
        left, right = (tuple((s // 2, a) for s, a in word if s % 2 == copy) for copy in (0, 1))
        ((_, sign, is_imaginary),) = multiply_words(_copy_word(left, 0), _copy_word(right, 1))
        phase = _get_bra_phase(right) + is_imaginary + (1 - sign)
        coefficients[left, right] = scalars.multiply_by_phase(scalar, -phase)
    return coefficients


def create_base_operator(superoperator: Operator, pairs: Iterable[tuple[Word, Scalar]]) -> Operator:
    """Return the sum of `pairs`, on the original sites of `superoperator` and with its symbols."""
    space, metadata = _scale_space(superoperator.space, 0.5), superoperator.metadata
    algebras = {site // 2: algebra for site, algebra in metadata.site_algebras.items()}
    sites = (
        metadata.sites
        if space.is_infinite
        else metadata.sites | supports.get_sites(superoperator.words)
    )
    metadata = replace(metadata, site_algebras=algebras, sites=frozenset(s // 2 for s in sites))
    words = terms.collect_terms((space.canonicalize(word), scalar) for word, scalar in pairs)
    return Operator(space, words, metadata.unsimplified)


def double_lattice(lattice: Lattice) -> Lattice:
    """Return the lattice of the ket and bra copies of the sites of `lattice`."""
    shape: Any = [2 * length for length in lattice.shape] if lattice.shape else (None, None)
    if len(lattice.cell) == 1:
        return Chain(shape[0], periodic=lattice.periodic[0], cell=2 * lattice.cell[0])
    periodic, cell = lattice.periodic, lattice.cell
    return Square(
        shape[0], shape[1], periodic=(periodic[0], periodic[1]), cell=(2 * cell[0], 2 * cell[1])
    )


def _copy_word(word: Word, copy: int) -> Word:
    return tuple((2 * site + copy, letter) for site, letter in word)


def _double(sites: Iterable[int]) -> frozenset[int]:
    return frozenset(2 * site + copy for site in sites for copy in (0, 1))


def _scale_space(space: Space, factor: float) -> Space:
    if not isinstance(space, TranslationInvariantSpace):
        return space
    return TranslationInvariantSpace(tuple(int(factor * length) for length in space.cell))


def _get_bra_phase(word: Word) -> int:
    """Return the power of i with which a word acts on the bra copies.

    A Hermitian word's transpose is the word itself if its matrix is real, and else its negative.
    """
    imaginary_count = has_imaginary_phase(word) + sum(_is_imaginary(letter) for _, letter in word)
    return 2 * imaginary_count + is_odd(word)


@lru_cache(maxsize=2**14)
def _is_imaginary(letter: int) -> bool:
    algebra = get_site_algebra(letter)
    if algebra.dimension is None:  # The letter is i times a real matrix if its monomials are.
        return bool(algebra.to_monomials(letter)[0][2] % 2)
    return bool(algebra.get_matrix(letter, algebra.dimension).imag.any())
