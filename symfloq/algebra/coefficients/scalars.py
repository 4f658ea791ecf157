"""Exact arithmetic on coefficients.

A scalar maps (time basis function, monomial) to a non-zero weight. The weights are FLINT rationals,
or FLINT polynomials while a `PolynomialPacking` is in use; the arithmetic is the same for both.
Scalars are shared, so a scalar must not be mutated after it is returned or passed on.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, reduce
from math import comb
from typing import Any

from flint import fmpq

from symfloq.algebra.coefficients import monomials, time_basis
from symfloq.algebra.coefficients.monomials import (
    IMAGINARY_MONOMIAL,
    Exponent,
    Indeterminate,
    IndeterminateKind,
    Monomial,
)
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.errors import TooLargeError

TermKey = tuple[TimeBasisFunction, Monomial]
Scalar = dict[TermKey, Any]

CONSTANT: TermKey = (CONSTANT_FUNCTION, ())
ONE: Scalar = {CONSTANT: fmpq(1)}
IMAGINARY_UNIT: Scalar = {(CONSTANT_FUNCTION, IMAGINARY_MONOMIAL): fmpq(1)}
"""The imaginary unit."""
MINUS_I: Scalar = {(CONSTANT_FUNCTION, IMAGINARY_MONOMIAL): fmpq(-1)}

MAX_PAIRS = 20_000_000
"""The maximum number of term pairs in one product. Two dense operators on six qubits fit."""
MAX_ESTIMATED_EXPONENT = 10_000
"""A higher power is estimated as this one, which is past the limit if its size grows at all."""


def check_pair_count(pair_count: int, operation: str = "product") -> None:
    """Raise `TooLargeError` if `operation` multiplies more than `MAX_PAIRS` pairs of terms."""
    if pair_count > MAX_PAIRS:
        raise TooLargeError(f"this {operation} is past the limit of {MAX_PAIRS:,} pairs of terms.")


def from_rational(numerator: int, denominator: int = 1) -> Scalar:
    """Return the scalar `numerator`/`denominator`."""
    return {CONSTANT: fmpq(numerator, denominator)} if numerator else {}


def from_power(base: Indeterminate, exponent: Exponent = 1) -> Scalar:
    """Return the scalar `base`**`exponent`."""
    return {(CONSTANT_FUNCTION, ((base, exponent),)): fmpq(1)}


def get_frequency(basis: TimeBasisFunction) -> Scalar:
    """Return the angular frequency of a time basis function."""
    return {(CONSTANT_FUNCTION, monomial): weight for monomial, weight in basis.frequency}


def accumulate(total: Scalar, scalar: Scalar, factor: Any = 1) -> None:
    """Add factor·scalar to `total`, in place. The factor is a non-zero rational."""
    is_unscaled = factor == 1
    if is_unscaled and not total:
        total.update(scalar)
        return
    for key, weight in scalar.items():
        if not is_unscaled:
            weight = weight * factor
        if key not in total or (weight := total[key] + weight):
            total[key] = weight
        else:
            del total[key]


def add(scalars: Iterable[Scalar]) -> Scalar:
    """Return the sum of `scalars`."""
    total: Scalar = {}
    for scalar in scalars:
        accumulate(total, scalar)
    return total


def scale(scalar: Scalar, factor: Any) -> Scalar:
    """Return `scalar` times the rational `factor`."""
    return {key: weight * factor for key, weight in scalar.items()} if factor else {}


@lru_cache(maxsize=2**15)
def _multiply_keys(left: TermKey, right: TermKey) -> list[tuple[TermKey, Any]]:
    monomial, factor = monomials.multiply(left[1], right[1])
    weights = ((basis, weight * factor) for basis, weight in time_basis.multiply(left[0], right[0]))
    return [((basis, monomial), None if weight == 1 else weight) for basis, weight in weights]


def multiply(left: Scalar, right: Scalar) -> Scalar:
    """Return the product of two scalars."""
    if len(left) == 1 and CONSTANT in left:
        if len(right) == 1:
            ((key, weight),) = right.items()
            return {key: weight * left[CONSTANT]}
        return scale(right, left[CONSTANT])
    if len(right) == 1 and CONSTANT in right:
        return scale(left, right[CONSTANT])
    if (pair_count := len(left) * len(right)) > MAX_PAIRS:
        check_pair_count(pair_count)
    total: Scalar = {}
    for left_key, left_weight in left.items():
        for right_key, right_weight in right.items():
            product = left_weight * right_weight
            for key, factor in _multiply_keys(left_key, right_key):
                weight = product if factor is None else product * factor
                if key not in total or (weight := total[key] + weight):
                    total[key] = weight
                else:
                    del total[key]
    return total


def multiply_all(factors: Iterable[Scalar]) -> Scalar:
    """Return the product of one or more scalars, checking its size before computing it."""
    factors = list(factors)
    sums = [factor for factor in factors if len(factor) > 1]
    if len(sums) > 2:
        size = 1
        used: set[Indeterminate] = set()
        for factor in sums:
            size *= max(1, _count_independent_terms(factor, used))
            used |= collect_indeterminates(factor)
        check_pair_count(size)
    return reduce(multiply, factors)


def _count_independent_terms(scalar: Scalar, used: set[Indeterminate]) -> int:
    """Return a lower bound on the number of terms whose products are all distinct.

    It counts the terms with a parameter that is neither in another term nor in `used`, plus one.
    """
    counts = Counter(base for _, monomial in scalar for base, _ in monomial)
    unique = {
        base
        for base, count in counts.items()
        if count == 1 and base.kind is IndeterminateKind.PARAMETER
    }
    count = sum(
        any(base in unique and base not in used for base, _ in monomial) for _, monomial in scalar
    )
    return min(count + 1, len(scalar))


def check_power(scalar: Scalar, exponent: int) -> None:
    """Raise `TooLargeError` if the last squaring of a power is past the limit."""
    if len(scalar) > 1 and exponent > 3:
        half = min(exponent // 2, MAX_ESTIMATED_EXPONENT)
        size = comb(_count_independent_terms(scalar, set()) + half - 1, half)
        check_pair_count(size**2, "power")


def average_product(left: Scalar, right: Scalar) -> Scalar:
    """Return the time average of left·right, by the orthogonality of the harmonics."""
    total: Scalar = {}
    for (basis, left_monomial), left_weight in left.items():
        for (right_basis, right_monomial), right_weight in right.items():
            if basis is right_basis:
                monomial, factor = monomials.multiply(left_monomial, right_monomial)
                weight = fmpq(factor, 1 if basis is CONSTANT_FUNCTION else 2)
                accumulate(
                    total, {(CONSTANT_FUNCTION, monomial): left_weight * right_weight}, weight
                )
    return total


def multiply_by_phase(scalar: Scalar, phase: int) -> Scalar:
    """Return `scalar` times i**phase."""
    scalar = multiply(scalar, IMAGINARY_UNIT) if phase & 1 else scalar
    return scale(scalar, -1) if phase & 2 else scalar


def raise_to_power(scalar: Scalar, exponent: int) -> Scalar:
    """Return `scalar` raised to a non-negative `exponent`."""
    if exponent < 2:
        return scalar if exponent else ONE
    check_power(scalar, exponent)
    half = raise_to_power(scalar, exponent // 2)
    square = multiply(half, half)
    return multiply(square, scalar) if exponent % 2 else square


def collect_indeterminates(keys: Iterable[TermKey]) -> set[Indeterminate]:
    """Return the indeterminates of the terms `keys`, including those of their frequencies."""
    indeterminates: set[Indeterminate] = set()
    for basis, monomial in keys:
        indeterminates |= basis.indeterminates
        for base, _ in monomial:
            indeterminates.add(base)
    return indeterminates


def is_static(scalar: Scalar) -> bool:
    """Return whether `scalar` is independent of time."""
    return all(
        basis is CONSTANT_FUNCTION and not monomials.depends_on_time(monomial)
        for basis, monomial in scalar
    )


def get_constant_part(scalar: Scalar) -> Scalar:
    """Return the terms whose time basis function is constant."""
    return {key: weight for key, weight in scalar.items() if key[0] is CONSTANT_FUNCTION}


def group_by_time_basis(scalar: Scalar) -> dict[TimeBasisFunction, Scalar]:
    """Return the amplitude of each time basis function."""
    amplitudes: dict[TimeBasisFunction, Scalar] = {}
    for (basis, monomial), weight in scalar.items():
        amplitudes.setdefault(basis, {})[CONSTANT_FUNCTION, monomial] = weight
    return amplitudes


def build_oscillation(frequency: Scalar, sine: bool, power: int = 0) -> Scalar:
    """Return t^power·cos(frequency·t), or the sine, for a real, static `frequency`."""
    parts = ((monomial, weight) for (_, monomial), weight in frequency.items())
    return {
        (basis, ()): fmpq(sign) for basis, sign in time_basis.build_oscillation(power, parts, sine)
    }


def from_time_basis(basis: TimeBasisFunction) -> Scalar:
    """Return a time basis function as a scalar of unit amplitude."""
    return {(basis, ()): fmpq(1)}
