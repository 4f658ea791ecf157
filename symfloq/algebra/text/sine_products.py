"""Recovers the products of sines and cosines that a coefficient holds multiplied out."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy
from flint import fmpq

from symfloq.algebra.coefficients import from_sympy, monomials, scalars
from symfloq.algebra.coefficients.monomials import IndeterminateKind
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.time_basis import (
    CONSTANT_FUNCTION,
    LINEAR_FUNCTION,
    TimeBasisFunction,
)

_Angle = frozenset[tuple[TermKey, Any]]
"""The items of a real scalar."""
_Series = dict[_Angle, Scalar]
"""Σ weight·exp(i·angle), with complex rational weights."""

_MAX_EXPONENTIALS = 256
"""A longer sum is not searched for factors."""
_HALF = fmpq(1, 2)


def convert_with_products(
    scalar: Scalar, angles: Iterable[_Angle], convert: Callable[[Scalar], sympy.Expr]
) -> sympy.Expr:
    """Return `convert(scalar)`, with each part that is a product of sines of `angles` as such."""
    # Larger angles come first, so that sin 2θ is not taken for 2 sin θ cos θ where both occur.
    angles = sorted(angles, key=lambda a: (-sum(abs(w) for _, w in a), convert(dict(a)).sort_key()))
    groups: dict[TermKey, Scalar] = {}
    for (basis, monomial), weight in scalar.items():
        oscillating = tuple(power for power in monomial if _is_oscillating(power[0]))
        rest = tuple(power for power in monomial if power not in oscillating)
        amplitude = groups.setdefault((TimeBasisFunction(basis.power), rest), {})
        amplitude[TimeBasisFunction(0, basis.frequency, basis.sine), oscillating] = weight
    products, pending = [], list(groups.items())
    remainder: Scalar = {}
    while pending:
        key, part = pending.pop()
        if factored := 1 < len(part) <= _MAX_EXPONENTIALS and _factor_series(part, angles):
            weight, factors = factored
            product = sympy.Mul(*(function(convert(dict(angle))) for function, angle in factors))
            amplitudes = sympy.Add.make_args(convert(scalars.multiply({key: fmpq(1)}, weight)))
            products += [amplitude * product for amplitude in amplitudes]
        elif len(summands := _split_by_symbols(part)) > 1:
            pending += [(key, summand) for summand in summands]
        else:
            scalars.accumulate(remainder, scalars.multiply({key: fmpq(1)}, part))
    return sympy.Add(convert(remainder), *products)


def _split_by_symbols(part: Scalar) -> list[Scalar]:
    """Group the terms by the symbols of their angles, as in sin θ sin φ + cos θ."""
    groups: dict[frozenset[Any], Scalar] = {}
    for key, weight in part.items():
        symbols = scalars.collect_indeterminates([key]) - {monomials.IMAGINARY}
        groups.setdefault(frozenset(symbols), {})[key] = weight
    return list(groups.values())


def has_oscillations(scalar: Scalar) -> bool:
    """Return whether `scalar` has a sine, a cosine or a phase of a parameter."""
    return any(
        basis.frequency or any(base.kind is IndeterminateKind.PHASE for base, _ in monomial)
        for basis, monomial in scalar
    )


def _is_oscillating(base: monomials.Indeterminate) -> bool:
    is_phase = base.kind is IndeterminateKind.PHASE and bool(base.names)
    return is_phase or base.kind is IndeterminateKind.IMAGINARY


def _add_term(series: _Series, angle: Scalar | _Angle, weight: Scalar, factor: Any = 1) -> None:
    key = angle if isinstance(angle, frozenset) else frozenset(angle.items())
    if total := scalars.add([series.pop(key, {}), scalars.scale(weight, factor)]):
        series[key] = total


def _to_series(part: Scalar) -> _Series:
    series: _Series = {}
    for (basis, monomial), number in part.items():
        weight = scalars.multiply_by_phase(
            {scalars.CONSTANT: number}, monomials.is_imaginary(monomial)
        )
        phase = scalars.add(
            scalars.scale(from_sympy.from_real(base.expr), fmpq(k.numerator, k.denominator))
            for base, k in monomial
            if base.kind is IndeterminateKind.PHASE
        )
        rotation = {(LINEAR_FUNCTION, rate): k for rate, k in basis.frequency}
        for sign in (1, -1):
            half = scalars.multiply_by_phase(weight, -sign * basis.sine)
            _add_term(series, scalars.add([phase, scalars.scale(rotation, sign)]), half, _HALF)
    return series


def _divide_series(series: _Series, angle: _Angle, is_sine: bool) -> _Series | None:
    """Return `series` over the sine or the cosine of `angle`, or None if it is not divisible."""
    key, step = next(iter(angle))

    def count_steps(exponent: _Angle) -> Any:
        return dict(exponent).get(key, 0) / step

    remainder = dict(series)
    quotient: _Series = {}
    lowest, backward = min(map(count_steps, series)), scalars.scale(dict(angle), -1)
    for _ in range(_MAX_EXPONENTIALS):
        if not remainder:
            return quotient
        if count_steps(leading := max(remainder, key=count_steps)) < lowest + 2:
            break
        weight, middle = remainder.pop(leading), scalars.add([dict(leading), backward])
        _add_term(quotient, middle, scalars.multiply_by_phase(weight, is_sine), 2)
        _add_term(remainder, scalars.add([middle, backward]), weight, 1 if is_sine else -1)
    return None


def _factor_series(
    part: Scalar, angles: list[_Angle]
) -> tuple[Scalar, list[tuple[Any, _Angle]]] | None:
    """Return `part` as a number and pairs (sin or cos, angle), or None if it is no such product."""
    series, factors = _to_series(part), []
    # A single harmonic stays sin 2Ωt, and is not written as 2 sin Ωt cos Ωt.
    if len(series) == 2 and any(basis.frequency for basis, _ in part):
        angles = [angle for angle in angles if angle in series]
    for angle in angles:
        for function in (sympy.sin, sympy.cos):
            while series and (quotient := _divide_series(series, angle, function is sympy.sin)):
                series = quotient
                factors.append((function, angle))
    if len(series) != 1 or not factors:
        return None
    ((exponent, weight),) = series.items()
    if any(basis is not CONSTANT_FUNCTION for (basis, _), _ in exponent):
        return None
    return scalars.multiply(weight, from_sympy.from_phase(dict(exponent))), factors
