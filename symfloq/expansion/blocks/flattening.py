"""Moves the fractions of weights into the keys of scalars, for the kernels of plain terms."""

from collections import Counter
from functools import cache
from typing import Any

from symfloq.algebra.coefficients import monomials
from symfloq.algebra.coefficients.monomials import Monomial
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.spaces.words import Terms
from symfloq.expansion.blocks.fraction_sums import FractionSum
from symfloq.expansion.blocks.ring import Denominator, FractionRing

_VARIABLE, _FACTOR = "\0variable ", "\0factor "
"""Prefixes of placeholder parameters, which the index of a variable or a factor follows."""


def flatten_weights(words: Terms) -> Terms:
    """Return terms with rational weights, and a placeholder for each variable and factor."""

    @cache
    def flatten_key(key: TermKey, denominator: Denominator, degrees: tuple[int, ...]) -> TermKey:
        powers = [(f"{_VARIABLE}{index}", int(k)) for index, k in enumerate(degrees) if k]
        powers += [(f"{_FACTOR}{index}", k) for index, k in Counter(denominator).items()]
        placeholders = sorted((monomials.get_parameter(name), k) for name, k in powers)
        return key[0], monomials.multiply(key[1], tuple(placeholders))[0]

    return {
        word: {
            flatten_key(key, denominator, degrees): rational
            for key, weight in scalar.items()
            for denominator, numerator in weight.fractions.items()
            for degrees, rational in numerator.terms()
        }
        for word, scalar in words.items()
    }


def restore_weights(ring: FractionRing, words: Terms) -> Terms:
    """Return the terms over `ring` that `words` stand for. This inverts `flatten_weights`."""

    @cache
    def split_monomial(monomial: Monomial) -> tuple[Monomial, Denominator, Any]:
        rest, denominator, numerator = [], [], ring.one
        for base, exponent in monomial:
            if (name := base.name or "").startswith(_FACTOR):
                denominator += [int(name.removeprefix(_FACTOR))] * int(exponent)
            elif name.startswith(_VARIABLE):
                numerator *= ring.context.gen(int(name.removeprefix(_VARIABLE))) ** exponent
            else:
                rest.append((base, exponent))
        return tuple(rest), tuple(sorted(denominator)), numerator

    def restore_scalar(scalar: Scalar) -> Scalar:
        groups: dict[TermKey, list[Any]] = {}
        for (basis, monomial), rational in scalar.items():
            rest, denominator, numerator = split_monomial(monomial)
            groups.setdefault((basis, rest), []).append((denominator, numerator * rational))
        return {key: FractionSum.from_fractions(ring, group) for key, group in groups.items()}

    return {word: restore_scalar(scalar) for word, scalar in words.items()}
