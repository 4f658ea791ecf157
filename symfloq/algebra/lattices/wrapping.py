"""The product of a word's letters after a periodic edge has moved them, perhaps onto one site."""

from collections.abc import Sequence
from itertools import combinations, product as cartesian
from typing import Any

from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import ODD_BIT, LetterProducts, get_site_algebra
from symfloq.algebra.terms import Space, Terms

_POWERS_OF_I = (
    scalars.ONE,
    scalars.IMAGINARY_UNIT,
    scalars.scale(scalars.ONE, -1),
    scalars.scale(scalars.IMAGINARY_UNIT, -1),
)


def multiply_wrapped_letters(
    space: Space, factors: Sequence[tuple[Any, int]], scalar: Scalar
) -> Terms:
    """Return `scalar` times the product of the pairs (site, letter) in `factors`.

    Where sites coincide, creators are moved to the left and annihilators to the right. A hop
    around the whole ring, c†_i c_j + h.c., is then 2n, and n_i n_j is n².
    """
    if len(dict(factors)) == len(factors):
        return _multiply_sums(space, [(site, [(letter, 1, 0)]) for site, letter in factors], scalar)
    parts = []
    for choice in cartesian(*(get_site_algebra(a).to_monomials(a) for _, a in factors)):
        monomials = [monomial for monomial, _, _ in choice]
        order = sorted(range(len(factors)), key=lambda k: _rank_monomial(monomials[k]))
        odd_indices = [k for k in order if monomials[k] & ODD_BIT]
        phase = 2 * sum(left > right for left, right in combinations(odd_indices, 2))
        coefficient = scalar
        for _, weight, power in choice:
            coefficient, phase = scalars.scale(coefficient, weight), phase + power
        sums = [
            (factors[k][0], get_site_algebra(monomials[k]).to_letters(monomials[k]))
            for k in order
            if monomials[k]
        ]
        coefficient = scalars.multiply(coefficient, _POWERS_OF_I[phase % 4])
        parts.append(_multiply_sums(space, sums, coefficient))
    return terms.add_terms(parts)


def _rank_monomial(monomial: int) -> int:
    """Return -1 for a product of creators, 1 for one of annihilators, and otherwise 0."""
    creators, annihilators = get_site_algebra(monomial).split_monomial(monomial)
    return bool(annihilators) - bool(creators)


def _multiply_sums(space: Space, sums: list[tuple[int, LetterProducts]], scalar: Scalar) -> Terms:
    product: Terms = {(): scalar}
    for site, letters in sums:
        factor = terms.collect_terms(
            (((site, letter),) if letter else (), scalars.scale(_POWERS_OF_I[power % 4], weight))
            for letter, weight, power in letters
        )
        product = terms.multiply_terms(space, product, factor)
    return product
