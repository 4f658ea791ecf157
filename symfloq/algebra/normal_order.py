"""Conversion between words of Hermitian letters and normal-ordered words of monomials.

A normal-ordered word has the layout of a word, with a monomial of its `SiteAlgebra` on each site.
It stands for the product of all creators by ascending site, and then all annihilators by descending
site, so that c†0 c†1 c1 c0 is n0 n1. The monomials of a spin are its letters.
"""

from collections.abc import Callable
from functools import lru_cache

from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import IDENTITY, ODD_BIT, LetterProducts, get_site_algebra
from symfloq.algebra.sites.site_algebra import DisplayLetter
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Terms, Word, has_imaginary_phase
from symfloq.limits import require_memory

_BYTES_PER_TERM = 600

FactorConversion = Callable[[int, int], list[tuple[int, Scalar]]]
"""Maps a site and a code to pairs (code, weight) of the same parity."""


def to_normal_order(space: Space, words: Terms, convert: FactorConversion | None = None) -> Terms:
    """Return the coefficient of each normal-ordered word, of monomials or of `convert`'s images."""
    convert = convert or (lambda _, letter: list_monomials(letter))
    return _convert_terms(space, words, convert, to_monomials=True)


def from_normal_order(space: Space, normal_words: Terms) -> Terms:
    """Return the coefficient of each word of letters. This inverts `to_normal_order`."""
    return _convert_terms(space, normal_words, lambda _, m: _list_letters(m), to_monomials=False)


def list_ordered_factors(normal_word: Word) -> list[tuple[int, int]]:
    """Return the pairs (site, monomial) of a normal-ordered word in the order of its product."""
    halves = [(site, *_split_monomial(m)) for site, m in normal_word]
    creators = [(site, monomial) for site, monomial, _ in halves if monomial]
    return creators + [(site, monomial) for site, _, monomial in reversed(halves) if monomial]


@terms.disable_gc
def _convert_terms(
    space: Space, words: Terms, convert: FactorConversion, to_monomials: bool
) -> Terms:
    # One site at a time: converting each word whole would turn n0 n1 ... n19, which has 2^20
    # words of letters, into 3^20 terms before they cancel.
    def get_phase(word: Word, is_normal: bool) -> int:
        return _get_nesting_phase(word) if is_normal else has_imaginary_phase(word)

    pending = {
        (word, 0): scalars.multiply_by_phase(scalar, get_phase(word, not to_monomials))
        for word, scalar in words.items()
    }
    finished = []
    while pending:
        require_memory(len(pending) * _BYTES_PER_TERM, "normal ordering")
        pairs = []
        for (word, index), scalar in pending.items():
            if index == len(word):
                finished.append((word, scalar))
                continue
            site, code = word[index]
            for image, weight in convert(site, code):
                factor = ((site, image),) if image else ()
                key = word[:index] + factor + word[index + 1 :], index + len(factor)
                pairs.append((key, scalars.multiply(scalar, weight)))
        pending = terms.collect_terms(pairs)  # type: ignore[arg-type,assignment]
    return {
        word: scalars.multiply_by_phase(scalar, -get_phase(word, to_monomials))
        for word, scalar in space.canonicalize_terms(terms.collect_terms(finished)).items()
    }


@lru_cache(maxsize=2**14)
def list_monomials(letter: int) -> list[tuple[int, Scalar]]:
    """Return a letter as pairs (monomial, weight)."""
    return _convert_weights(get_site_algebra(letter).to_monomials(letter))


@lru_cache(maxsize=2**14)
def _list_letters(monomial: int) -> list[tuple[int, Scalar]]:
    return _convert_weights(get_site_algebra(monomial).to_letters(monomial))


def _convert_weights(products: LetterProducts) -> list[tuple[int, Scalar]]:
    return [
        (code, scalars.multiply_by_phase(scalars.scale(scalars.ONE, weight), phase))
        for code, weight, phase in products
    ]


def _split_monomial(monomial: int) -> tuple[int, int]:
    if type(monomial) is DisplayLetter:
        return monomial, IDENTITY
    return get_site_algebra(monomial).split_monomial(monomial)


def _get_nesting_phase(normal_word: Word) -> int:
    """Return the power of i between a normal-ordered word and its monomials in site order."""
    swap_count = odd_count = 0
    for _, monomial in reversed(normal_word):
        if odd_count and _split_monomial(monomial)[1] & ODD_BIT:
            swap_count += odd_count
        odd_count += bool(monomial & ODD_BIT)
    return 2 * swap_count
