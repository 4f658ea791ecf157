"""The text of a long sum of Pauli words with real numbers, without sorting or grouping."""

from functools import cache
from itertools import starmap

from flint import fmpq

from symfloq.algebra.arrays.decimals import DecimalTerms
from symfloq.algebra.coefficients.scalars import CONSTANT
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import QUBIT
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.words import Terms, decode_site
from symfloq.algebra.terms import disable_gc
from symfloq.algebra.text.scalar_forms import has_long_decimals

_MIN_WORD_COUNT = 200
"""A shorter operator is stored as it prints, which is easier to read."""
_MAX_BIT_COUNT = 700
"""Of a numerator or a denominator. Longer numbers may be past the parser's limits."""


@disable_gc
def format_numeric_sum(operator: Operator) -> str | None:
    """Return text that `parse` reads back, or None if `operator` is short or of another kind."""
    space, words, metadata = operator.space, operator.words, operator.metadata
    is_pauli = type(space) is FiniteSpace and not metadata.site_algebras
    if not is_pauli or metadata.digits or len(words) < _MIN_WORD_COUNT:
        return None
    if isinstance(words, DecimalTerms):
        numbers: list[str] | None = list(map(repr, words.floats.values()))
    else:
        numbers = _format_numbers(words, metadata.style.has_floats)
    if numbers is None:
        return None

    @cache
    def format_factor(site: int, letter: int) -> str:
        return "*" + QUBIT.format_text(letter, decode_site(site, space.dimension))

    pairs = zip(numbers, words, strict=True)
    terms = [number + "".join(starmap(format_factor, word)) for number, word in pairs]
    return " + ".join(terms).replace(" + -", " - ")


def _format_numbers(words: Terms, has_floats: bool) -> list[str] | None:
    """Return each coefficient exactly, or None unless all are rational."""
    numbers, get_decimal_scale = [], cache(_get_decimal_scale)
    for scalar in words.values():
        if len(scalar) > 1 or (weight := scalar.get(CONSTANT)) is None:
            return None
        if weight.height_bits() > _MAX_BIT_COUNT:
            return None
        multiplier, count = get_decimal_scale(int(weight.q), has_floats)
        if count:
            digits = str(int(weight.p) * multiplier).zfill(count + 1 + (weight < 0))
            numbers.append(f"{digits[:-count]}.{digits[-count:]}")
        else:
            numbers.append(str(weight))
    return numbers


def _get_decimal_scale(denominator: int, has_floats: bool) -> tuple[int, int]:
    """Return (m, k) with m·`denominator` = 10^k, or k = 0 if the fraction is written as such."""
    is_float = has_floats or has_long_decimals({CONSTANT: fmpq(1, denominator)})
    if not is_float or 10 ** denominator.bit_length() % denominator:
        return 1, 0
    count = next(k for k in range(denominator.bit_length()) if 10**k % denominator == 0)
    return 10**count // denominator, count
