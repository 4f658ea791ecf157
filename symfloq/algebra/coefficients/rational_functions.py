"""Exact sums of fractions with many different polynomial denominators."""

from collections import Counter
from typing import Any

from flint import fmpq_mpoly_ctx

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.from_sympy import from_real
from symfloq.algebra.coefficients.monomials import Indeterminate, IndeterminateKind
from symfloq.algebra.coefficients.scalars import Scalar

_Fraction = tuple[Any, Counter[Indeterminate]]
"""A polynomial numerator, and the power of each factor of the denominator."""


def combine_fractions(scalar: Scalar) -> Scalar:
    """Return `scalar` as one reduced fraction for each product of the other factors.

    Those are the factors that occur in no polynomial denominator. A rational function that is zero
    gives the empty scalar.
    """
    sums = {
        base: polynomial
        for base in scalars.collect_indeterminates(scalar)
        if base.kind is IndeterminateKind.OPAQUE
        and base.expr.is_Add
        and _is_polynomial(polynomial := from_real(base.expr))
    }
    variables = sorted(set().union(*map(scalars.collect_indeterminates, sums.values())))
    if not variables:
        return scalar
    ring = fmpq_mpoly_ctx.get(("x", len(variables)), "lex")
    factors = dict(zip(variables, ring.gens(), strict=True))

    def convert_product(weight: Any, powers: Any) -> Any:
        product = ring.constant(weight)
        for base, exponent in powers:
            product *= factors[base] ** int(exponent)
        return product

    for base, polynomial in sums.items():
        factors[base] = sum(convert_product(w, monomial) for (_, monomial), w in polynomial.items())
    groups: dict[Any, dict[Any, Any]] = {}
    for (basis, monomial), weight in scalar.items():
        powers = [(base, k) for base, k in monomial if base in factors and k.denominator == 1]
        numerators = groups.setdefault((basis, *(p for p in monomial if p not in powers)), {})
        denominator = tuple((base, -int(k)) for base, k in reversed(powers) if k < 0)
        numerator = convert_product(weight, [power for power in powers if power[1] > 0])
        numerators[denominator] = numerators.get(denominator, 0) + numerator
    total: Scalar = {}
    for (basis, *others), group in groups.items():
        fractions = [(group[key], Counter(dict(key))) for key in sorted(group)]
        numerator, common = _add_fractions(fractions, factors)
        for degrees, weight in numerator.terms():
            exponents = Counter(dict(others))
            exponents.update(dict(zip(variables, map(int, degrees), strict=True)))
            exponents.subtract(common)
            monomial = tuple(sorted(power for power in exponents.items() if power[1]))
            scalars.accumulate(total, {(basis, monomial): weight})
    return total


def _is_polynomial(scalar: Scalar) -> bool:
    return scalars.is_static(scalar) and all(
        base.kind is IndeterminateKind.PARAMETER and k > 0 and k.denominator == 1
        for _, monomial in scalar
        for base, k in monomial
    )


def _add_fractions(fractions: list[_Fraction], factors: dict[Indeterminate, Any]) -> _Fraction:
    """Add neighbors first, which share most factors, and cancel after each sum."""
    if len(fractions) == 1:
        return fractions[0]
    middle = len(fractions) // 2
    halves = [_add_fractions(half, factors) for half in (fractions[:middle], fractions[middle:])]
    common, total = halves[0][1] | halves[1][1], 0 * halves[0][0]
    for numerator, denominator in halves:
        for base, exponent in (common - denominator).items():
            numerator = numerator * factors[base] ** exponent
        total += numerator
    if not total:
        return total, Counter()
    for base in halves[0][1] & halves[1][1]:
        while common[base] and not (division := divmod(total, factors[base]))[1]:
            total, common[base] = division[0], common[base] - 1
    return total, +common
