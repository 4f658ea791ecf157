"""Simplifications that scalar arithmetic does not apply, such as (a - b)/(a - b) = 1."""

import cmath
import zlib
from collections.abc import Iterable
from functools import lru_cache
from math import floor, prod
from typing import Any

import sympy
from sympy.polys.polyerrors import NotAlgebraic

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.cyclotomic import reduce_roots_of_unity
from symfloq.algebra.coefficients.from_sympy import from_real, is_inverse_trigonometric, to_exact
from symfloq.algebra.coefficients.monomials import (
    TIME,
    Exponent,
    Indeterminate,
    IndeterminateKind,
    depends_on_time,
)
from symfloq.algebra.coefficients.packing import MAX_VARIABLES, PolynomialPacking
from symfloq.algebra.coefficients.rational_functions import combine_fractions
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.to_sympy import convert_time_basis, to_rational, to_real

_MAX_COMMON_DENOMINATORS = 4
"""The numerator over a common denominator grows exponentially with their number."""
_SAMPLE_TOLERANCE = 1e-11
"""A floating-point sum above this fraction of its terms' magnitudes is not zero."""


def requires_simplification(keys: Iterable[scalars.TermKey]) -> bool:
    """Return whether `simplify_coefficient` might shorten a scalar that has these keys."""
    return any(base.needs_simplification for base in scalars.collect_indeterminates(keys))


def simplify_coefficient(scalar: Scalar) -> Scalar:
    """Return an equal scalar with at most as many terms; empty if it is provably zero."""
    if not requires_simplification(scalar):
        return scalar
    total: Scalar = {}
    scalar = reduce_roots_of_unity(_expand_sum_powers(scalar))
    for basis, amplitude in scalars.group_by_time_basis(scalar).items():
        amplitude = scalars.add(map(_cancel_denominators, _split_independent_parts(amplitude)))
        if not _is_zero(amplitude):
            total.update(scalars.multiply(amplitude, scalars.from_time_basis(basis)))
    # With other functions of time the basis is linearly dependent: cos t·tan t = sin t.
    is_mixed = (
        any(depends_on_time(monomial) for _, monomial in total)
        and len(scalars.group_by_time_basis(total)) > 1
    )
    return {} if is_mixed and _is_zero(total) else total


def _is_sum(base: Indeterminate) -> bool:
    return base.kind is IndeterminateKind.OPAQUE and not base.expr.is_Function


def _expand_sum_powers(scalar: Scalar) -> Scalar:
    """Expand integer powers of sums, such as the result of √(a + b)·√(a + b)."""
    total: Scalar = {}
    for (basis, monomial), weight in scalar.items():
        term = {(basis, monomial): weight}
        for base, exponent in monomial:
            if exponent >= 1 and _is_sum(base):
                integer_part = floor(exponent)
                term = scalars.multiply(term, scalars.from_power(base, -integer_part))
                term = scalars.multiply(
                    term, scalars.raise_to_power(from_real(base.expr), integer_part)
                )
        scalars.accumulate(total, term)
    return total


def _split_independent_parts(scalar: Scalar) -> list[Scalar]:
    """Group the terms by their factors that occur in no sum. The groups cancel separately."""
    sums = {b for b in scalars.collect_indeterminates(scalar) if _is_sum(b) and b.expr.is_Add}
    if not sums:
        return [scalar]
    shared = sums.union(*(scalars.collect_indeterminates(from_real(b.expr)) for b in sums))
    groups: dict[Any, Scalar] = {}
    for key, weight in scalar.items():
        groups.setdefault(tuple(p for p in key[1] if p[0] not in shared), {})[key] = weight
    return list(groups.values())


def _cancel_denominators(scalar: Scalar) -> Scalar:
    """Return `scalar` over a common static denominator in lowest terms, unless that is longer."""
    degrees: dict[Indeterminate, int] = {}
    for _, monomial in scalar:
        for base, exponent in monomial:
            if exponent <= -1 and TIME not in base.names:
                degrees[base] = max(degrees.get(base, 0), floor(-exponent))
    sums = {base: from_real(base.expr) for base in degrees if base.expr.is_Add and _is_sum(base)}
    if len(scalar) < 2 or not 0 < len(sums) <= _MAX_COMMON_DENOMINATORS:
        return scalar
    variables = set().union(*map(scalars.collect_indeterminates, sums.values()))
    variables = {
        base
        for base in variables
        if base.kind in (IndeterminateKind.PARAMETER, IndeterminateKind.OPAQUE)
    }
    if len(variables) > MAX_VARIABLES:
        return scalar
    degrees = {base: k for base, k in degrees.items() if base in sums or base in variables}
    numerator = scalar
    for base, degree in degrees.items():
        numerator = scalars.multiply(numerator, scalars.from_power(base, degree))
    packing = PolynomialPacking([(base, 1) for base in variables])
    packed = packing.pack(_expand_sum_powers(numerator))
    for base, divisor in sums.items():
        divisor = packing.pack(divisor)
        while variables and degrees[base] and divisor.keys() == {scalars.CONSTANT}:
            parts = {key: divmod(part, divisor[scalars.CONSTANT]) for key, part in packed.items()}
            if any(remainder for _, remainder in parts.values()):
                break
            packed = {key: quotient for key, (quotient, _) in parts.items()}
            degrees[base] -= 1
    result = packing.unpack({(): packed}).get((), {})
    for base, degree in degrees.items():
        result = scalars.multiply(result, scalars.from_power(base, -degree)) if degree else result
    return result if len(result) <= len(scalar) else scalar


def _is_zero(scalar: Scalar) -> bool:
    """Return whether `scalar` is provably zero. Numerical samples reject most scalars early."""
    if len(scalar) < 2:
        return not scalar
    try:
        terms = [
            float(weight)
            * _sample_expr(convert_time_basis(basis))
            * prod(map(_sample_power, monomial))
            for (basis, monomial), weight in scalar.items()
        ]
        if abs(sum(terms)) > _SAMPLE_TOLERANCE * sum(map(abs, terms)):
            return False
    except OverflowError:
        pass
    if not combine_fractions(scalar):
        return True
    expr = to_real(scalar)
    point = {symbol: to_exact(_get_generic_value(symbol.name)) for symbol in expr.free_symbols}
    point |= {d: d for d in expr.atoms(sympy.Derivative)}  # Its variable must stay a symbol.
    precise = [term.xreplace(point).evalf(80) for term in sympy.Add.make_args(expr)]
    size = sympy.Add(*map(abs, precise))
    if size.is_Float and abs(sum(precise)) > size / 10**70:
        return False
    return (
        _is_algebraic_zero(scalar)
        or bool(expr.equals(0) if expr.is_number else sympy.simplify(expr) == 0)
        or sympy.simplify(sympy.expand_trig(expr.rewrite(sympy.cos))) == 0
    )


def _is_algebraic_zero(scalar: Scalar) -> bool:
    """Return whether the algebraic numbers cancel, as in cos(acos(1/8)/2) - 3/4."""
    groups: dict[Any, sympy.Expr] = {}
    for (basis, monomial), weight in scalar.items():
        numbers = {power: value for power in monomial if (value := _to_algebraic(*power))}
        key = basis, tuple(power for power in monomial if power not in numbers)
        groups[key] = groups.get(key, 0) + to_rational(weight) * sympy.Mul(*numbers.values())
    try:
        return all(sympy.minimal_polynomial(total).is_Symbol for total in groups.values())
    except NotAlgebraic, NotImplementedError:
        return False


def _to_algebraic(base: Indeterminate, exponent: Exponent) -> sympy.Expr | None:
    """Return `base`**`exponent` in radicals and roots of unity, or None if not algebraic."""
    value, angle = base.raise_to_power(exponent), base.expr
    if base.kind is IndeterminateKind.PHASE and is_inverse_trigonometric(angle):
        value = (sympy.cos(angle) + sympy.I * sympy.sin(angle)) ** sympy.Rational(exponent)
    return value if value.is_number and value.is_algebraic else None


@lru_cache(maxsize=2**14)
def _sample_power(power: tuple[Indeterminate, Exponent]) -> complex:
    """Return the value of a power of an indeterminate at the generic point."""
    value = _sample_expr(power[0].raise_to_power(power[1]))
    return value if cmath.isfinite(value) else _get_generic_value(power[0]) ** float(power[1])


@lru_cache(maxsize=2**12)
def _sample_expr(expr: sympy.Expr) -> complex:
    point = {symbol: sympy.Float(_get_generic_value(symbol.name)) for symbol in expr.free_symbols}
    try:
        return complex(expr.xreplace(point))
    except TypeError, ValueError:  # an undefined function, or its derivative
        return cmath.nan


def get_generic_point(names: Iterable[str]) -> dict[str, float]:
    """Return deterministic pseudo-random values for `names`, which avoid special points."""
    return {name: _get_generic_value(name) for name in names}


def _get_generic_value(name: str) -> float:
    return 0.3 + zlib.crc32(name.encode()) / 2**32
