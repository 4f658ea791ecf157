"""Derivatives and integrals of scalars with respect to time."""

from collections.abc import Callable
from functools import cache, lru_cache

from flint import fmpq

from symfloq.algebra.coefficients import from_sympy, monomials, scalars
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.errors import InputError


def map_time_basis(scalar: Scalar, function: Callable[[TimeBasisFunction], Scalar]) -> Scalar:
    """Return `scalar` with `function` applied to each time basis function."""
    return scalars.add(
        scalars.multiply(amplitude, function(basis))
        for basis, amplitude in scalars.group_by_time_basis(scalar).items()
    )


def differentiate(scalar: Scalar) -> Scalar:
    """Return the time derivative of `scalar`."""
    total = map_time_basis(scalar, _differentiate_time_basis)
    for (basis, monomial), weight in scalar.items():
        for power in monomial:
            if TIME in power[0].names:
                factor_derivative = from_sympy.from_real(
                    power[0].raise_to_power(power[1]).diff(get_real_symbol(TIME))
                )
                remaining_factors = tuple(other for other in monomial if other != power)
                scalars.accumulate(
                    total, scalars.multiply({(basis, remaining_factors): weight}, factor_derivative)
                )
    return total


def integrate(scalar: Scalar) -> Scalar:
    """Return the integral from 0 to t. `scalar` must pass `require_time_basis`."""
    return map_time_basis(scalar, _integrate_time_basis)


def require_time_basis(scalar: Scalar, purpose: str) -> None:
    """Raise `InputError` unless time enters only through time basis functions."""
    for _, monomial in scalar:
        if monomials.depends_on_time(monomial):
            factor = next(base.raise_to_power(k) for base, k in monomial if TIME in base.names)
            raise InputError(
                f"cannot {purpose} {factor}: only powers of t times sines and cosines of "
                "frequency*t have a closed form here."
            )


def evaluate_at_zero(scalar: Scalar) -> Scalar:
    """Return the value at t = 0. `scalar` must pass `require_time_basis`."""
    return map_time_basis(scalar, lambda basis: {} if basis.power or basis.sine else scalars.ONE)


def create_time_evaluator(time: Scalar) -> Callable[[Scalar], Scalar]:
    """Return a function that evaluates the time basis functions of a scalar at `time`."""
    substitute = Substitution({TIME: time})
    evaluate = cache(lambda basis: substitute(scalars.from_time_basis(basis)))
    return lambda scalar: map_time_basis(scalar, evaluate)


@lru_cache(maxsize=2**12)
def _differentiate_time_basis(basis: TimeBasisFunction) -> Scalar:
    total: Scalar = {}
    if basis.power:
        lower_power_basis = TimeBasisFunction(basis.power - 1, basis.frequency, basis.sine)
        scalars.accumulate(total, scalars.from_time_basis(lower_power_basis), basis.power)
    if basis.frequency:
        trigonometric_derivative = scalars.multiply(
            scalars.from_time_basis(basis.quadrature), scalars.get_frequency(basis)
        )
        scalars.accumulate(total, trigonometric_derivative, 1 if basis.sine else -1)
    return total


@lru_cache(maxsize=2**12)
def _integrate_time_basis(basis: TimeBasisFunction) -> Scalar:
    if not basis.frequency:
        return scalars.scale(
            scalars.from_time_basis(TimeBasisFunction(basis.power + 1)), fmpq(1, basis.power + 1)
        )
    # By parts: ∫ t^k cos = (t^k sin - k ∫ t^(k-1) sin)/ω, and likewise for the sine.
    total = scalars.from_time_basis(basis.quadrature)
    if basis.power:
        lower_power_integral = _integrate_time_basis(
            TimeBasisFunction(basis.power - 1, basis.frequency, not basis.sine)
        )
        scalars.accumulate(total, lower_power_integral, -basis.power)
    elif basis.sine:
        scalars.accumulate(total, scalars.from_time_basis(CONSTANT_FUNCTION), -1)
    inverse_frequency = from_sympy.invert_scalar(scalars.get_frequency(basis))
    return scalars.scale(scalars.multiply(total, inverse_frequency), -1 if basis.sine else 1)
