"""`Operator.average`: the exact mean of an operator over a period."""

from typing import Any

import sympy

from symfloq.algebra import switching
from symfloq.algebra.coefficients import from_sympy, periodicity
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.errors import InputError


def compute_average(operator: Any, period: Any) -> Any:
    """Return the mean of a time-dependent `Operator` over `period`, or over its own if None."""
    if period is None:
        frequencies = periodicity.list_frequencies(operator, periodic=False)
        if not frequencies:
            raise InputError("the operator has no frequency. Give the period to average over.")
        frequency, multiples = periodicity.find_fundamental(frequencies)
        if switching.find_switches(operator):
            integrals, start = [], sympy.S.Zero
            for step, duration in switching.split_at_switches(operator, frequency):
                integral, end = step.integrate(), start + duration
                integrals.append(integral.subs({TIME: end}) - integral.subs({TIME: start}))
                start = end
            return operator.sum_operators(integrals) / start
        if not any(function.power for function in operator.time_basis_functions):
            max_harmonic = max(map(abs, multiples))
            return operator.map_coefficients(
                lambda scalar: periodicity.average_over_period(scalar, max_harmonic)
            )
        period = operator.create_sympy_converter()(from_sympy.from_real(2 * sympy.pi / frequency))
    return operator.integrate().subs({TIME: period}) / period
