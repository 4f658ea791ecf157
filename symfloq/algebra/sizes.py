"""The sizes of products, powers and commutators, estimated before any term is formed."""

from typing import Any, NamedTuple

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION
from symfloq.algebra.terms import Space, Terms, count_monomials, summarize_words


class FactorSize(NamedTuple):
    """The size of a factor. The sizes of factors that share no variable multiply exactly."""

    size: int
    variables: frozenset[Any]
    """An operator's sites or abstract letters, or the indeterminates of a scalar."""


def measure_factor(space: Space, words: Terms) -> FactorSize:
    """Return the size of a finite operator in words, or of a scalar in monomials."""
    if len(words) != 1 or () not in words:
        return FactorSize(len(words), space.get_variables(summarize_words(words)))
    if len(scalar := words[()]) == 1:
        return FactorSize(1, frozenset())
    time = {TIME} if any(function is not CONSTANT_FUNCTION for function, _ in scalar) else set()
    return FactorSize(len(scalar), frozenset(scalars.collect_indeterminates(scalar) | time))


def check_product(left: Terms, right: Terms) -> None:
    """Raise `TooLargeError` if the product multiplies too many pairs of monomials."""
    scalars.check_pair_count(count_monomials(left) * count_monomials(right))


def check_power(space: Space, words: Terms, exponent: int) -> None:
    """Raise `TooLargeError` if the last squaring of a power is past the limit."""
    if len(words) == 1:
        scalars.check_power(next(iter(words.values())), exponent)
    else:
        half = min(exponent // 2, scalars.MAX_ESTIMATED_EXPONENT)
        scalars.check_pair_count(space.count_power_words(words, half) ** 2, "power")


def check_bracket(space: Space, left: Terms, right: Terms) -> None:
    """Raise `TooLargeError` if too many pairs of words may fail to commute."""
    if len(left) * len(right) > scalars.MAX_PAIRS:
        scalars.check_pair_count(space.count_pairs(left, right), "commutator")
