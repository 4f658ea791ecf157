"""Reduction of sums of roots of unity, such as 1 + 2 cos(2π/5) + 2 cos(4π/5) = 0.

A root exp(2πi·x) is a product of one root of prime-power order for each prime. For an odd prime p
the only relations are that the p roots x + j/p sum to zero, so a constant may be subtracted from
the weights of each such coset.
"""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from math import lcm
from typing import Any

from flint import fmpq, fmpz

from symfloq.algebra.coefficients import monomials, scalars
from symfloq.algebra.coefficients.monomials import IMAGINARY, ROOT_OF_UNITY, Monomial
from symfloq.algebra.coefficients.scalars import Scalar, TermKey

MAX_ORDER = 10_000
"""Roots of a higher order come from floats, and are not reduced."""

_Weights = dict[int, Any]
"""The weight of exp(2πi·k/order) for each k."""


def reduce_roots_of_unity(scalar: Scalar) -> Scalar:
    """Return an equal scalar with at most as many terms, in which rational sums are rational."""
    exponents = {k for _, monomial in scalar for base, k in monomial if base == ROOT_OF_UNITY}
    order = lcm(4, *(2 * exponent.denominator for exponent in exponents))
    if not exponents or order > MAX_ORDER:
        return scalar
    groups: dict[TermKey, _Weights] = defaultdict(lambda: defaultdict(int))
    for (basis, monomial), weight in scalar.items():
        index, rest = _split_root(monomial, order)
        groups[basis, rest][index] += weight
    total: Scalar = {}
    for (basis, rest), weights in groups.items():
        reduced = weights if len(weights) == 1 else _reduce_weights(weights, order)
        for index, weight in reduced.items():
            if not weight:
                continue
            root, sign = _create_root(index, order)
            scalars.accumulate(
                total, {(basis, monomials.multiply(rest, root)[0]): weight * fmpq(sign)}
            )
    return total if len(total) <= len(scalar) else scalar


def _split_root(monomial: Monomial, order: int) -> tuple[int, Monomial]:
    index, rest = 0, []
    for base, exponent in monomial:
        if base == ROOT_OF_UNITY:
            index += exponent.numerator * (order // (2 * exponent.denominator))
        elif base == IMAGINARY:
            index += order // 4
        else:
            rest.append((base, exponent))
    return index % order, tuple(rest)


@lru_cache(maxsize=2**12)
def _create_root(index: int, order: int) -> tuple[Monomial, int]:
    """Return exp(2πi·index/order) as ±1 or ±i times a root of the lowest order, near 1."""
    exponents = (
        (Fraction(2 * index, order) - Fraction(quarter, 2) + 1) % 2 - 1 for quarter in range(4)
    )
    quarter, exponent = min(
        enumerate(exponents), key=lambda x: (abs(x[1]) >= 0.5, x[1].denominator, abs(x[1]))
    )
    factor = scalars.from_power(ROOT_OF_UNITY, exponent) if exponent else scalars.ONE
    (((_, monomial), sign),) = scalars.multiply_by_phase(factor, quarter).items()
    return monomial, int(sign)


def _reduce_weights(weights: _Weights, order: int) -> _Weights:
    """Reduce to a unique form, and then shorten it. Both commute with complex conjugation."""
    factors = [(int(prime), int(prime) ** power) for prime, power in fmpz(order).factor()]
    (_, even_order), *odd_factors = factors
    folded: _Weights = defaultdict(int)
    for index, weight in weights.items():
        if index % even_order < even_order // 2:
            folded[index] += weight
        else:
            folded[(index + order // 2) % order] -= weight
    weights = {index: weight for index, weight in folded.items() if weight}
    # With one odd prime, shortening alone finds every rational sum.
    for is_shortening in (False, True) if len(odd_factors) > 1 else (True,):
        for prime, prime_power in odd_factors:
            weights = _shift_cosets(weights, order, prime, prime_power, is_shortening)
    return weights


def _shift_cosets(
    weights: _Weights, order: int, prime: int, prime_power: int, is_shortening: bool
) -> _Weights:
    """Subtract from each coset its most frequent weight, or else that of its central root."""
    step = order // prime
    shifted: _Weights = {}
    for start in {index % step for index in weights}:
        coset = {index: weights.get(index, 0) for index in range(start, order, step)}
        if is_shortening and 2 * sum(map(bool, coset.values())) <= prime:
            shifted |= {index: weight for index, weight in coset.items() if weight}
            continue
        members: dict[Any, list[int]] = defaultdict(list)
        distances = {index: min(index % prime_power, -index % prime_power) for index in coset}
        offset = coset[min(coset, key=distances.__getitem__)]
        if is_shortening:
            for index, weight in coset.items():
                members[weight.numerator, weight.denominator].append(distances[index])
            ranks = {w: (len(d), not w[0], sorted(d, reverse=True)) for w, d in members.items()}
            best = max(ranks.values())
            candidates = [weight for weight, rank in ranks.items() if rank == best]
            offset = fmpq(*candidates[0]) if len(candidates) == 1 else 0
        shifted |= {index: weight - offset for index, weight in coset.items() if weight != offset}
    return shifted
